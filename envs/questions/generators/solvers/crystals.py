"""Read crystals: powder patterns, CIFs and the end points of a hop."""

import re
from pathlib import Path
from typing import Any

import numpy as np


def powder_pattern(wavelength: float, width: float) -> dict[str, Any]:
    """Fit a Gaussian to each of the first lines, and take the lattice that places them best."""
    angles, counts = np.loadtxt("pattern.xy", unpack=True)
    counts -= np.quantile(counts, 0.3)
    peaks = []
    for n in np.flatnonzero(counts > counts.max() / 8):
        near = slice(n - 12, n + 13)
        if counts[n] == counts[near].max() and counts[n] > counts[n - 1]:
            top = counts[near] > counts[n] / 5
            x, y = angles[near][top] - angles[n], counts[near][top]
            bend, slope, _ = np.polyfit(x, np.log(y), 2, w=np.sqrt(y))
            peaks.append((angles[n] - slope / (2 * bend), np.sqrt(-4 * np.log(2) / bend)))
    centres, widths = np.array(peaks[:8]).T
    series = {
        "P": [1, 2, 3, 4, 5, 6, 8, 9],
        "I": [2, 4, 6, 8, 10, 12, 14, 16],
        "F": [3, 4, 8, 11, 12, 16, 19, 20],
    }
    zeros = np.linspace(-0.5, 0.5, 10_001)
    sines, fits = np.sin(np.radians(centres - zeros[:, None]) / 2), []
    for centring, squares in series.items():
        roots = wavelength * np.sqrt(squares) / 2
        a = roots @ roots / (sines @ roots)
        misfits = ((sines - roots / a[:, None]) ** 2).sum(1)
        fits.append((misfits.min(), centring, a[misfits.argmin()], zeros[misfits.argmin()]))
    _, centring, best, zero = min(fits)
    own = np.radians(np.sqrt(widths**2 - width**2)) * np.cos(np.radians(centres - zero) / 2)
    return {"a": best, "centring": centring, "zero": zero, "size": 0.09 * wavelength / own.mean()}


def cif_densities() -> dict[str, Any]:
    """A site counts once for each distinct image, times its occupancy."""
    from ase.data import atomic_masses, atomic_numbers

    rows = {}
    for path in sorted(Path("cifs").iterdir()):
        cif = path.read_text()
        a, b, c, _, beta, _ = map(float, re.findall(r"_cell_\w+ (\S+)", cif))
        operations, atoms, mass = re.findall(r"(?m)^'(.*)'$", cif), 0.0, 0.0
        for line in cif.split("occupancy\n")[1].splitlines():
            _, symbol, *place, occupancy = line.split()
            site = dict(zip("xyz", map(float, place), strict=True))
            images = np.rint(1e4 * np.array([eval(one, site) for one in operations])) % 1e4
            count = len(np.unique(images, axis=0)) * float(occupancy)
            atoms, mass = atoms + count, mass + count * atomic_masses[atomic_numbers[symbol]]
        volume = a * b * c * np.sin(np.radians(beta))
        rows[path.stem] = {"atoms": atoms, "density": mass / 0.602214 / volume}
    return rows


def neb_endpoints() -> dict[str, Any]:
    """In each file, the hopping atom is the one that has no close partner in the other."""
    rows = {}
    for folder in sorted(Path("hops").iterdir()):
        first, last = (
            np.loadtxt(folder / f"{end}.vasp", skiprows=8) for end in ("initial", "final")
        )
        cell = np.loadtxt(folder / "initial.vasp", skiprows=2, max_rows=3)
        offsets = first[:, None] - last
        distances = np.linalg.norm((offsets - offsets.round()) @ cell, axis=2)
        i, j = distances.min(1).argmax(), distances.min(0).argmax()
        rows[folder.name] = {"initial": i + 1, "final": j + 1, "distance": distances[i, j]}
    return rows
