"""Phonon thermodynamics, thermal expansion and saddle points."""

import re
from pathlib import Path
from typing import Any

import numpy as np

BOLTZMANN = 8.617333e-5  # eV/K
QUANTA = {"THz": 4.135668e-3, "cm-1": 1.239842e-4, "meV": 1e-3}  # in eV


def phonon_thermodynamics(formula: str, kelvin: float) -> dict[str, Any]:
    """A formula unit has three modes for each atom."""
    unit = Path("phonon_dos.dat").read_text().split()[1].removeprefix("frequency_")
    frequencies, dos = np.loadtxt("phonon_dos.dat", unpack=True)
    atoms = sum(int(n or 1) for n in re.findall(r"[A-Z](\d*)", formula))
    modes, x = 3 * atoms * dos / dos.sum(), frequencies * QUANTA[unit] / (2 * BOLTZMANN * kelvin)
    gas = 8.314463  # J/(mol K)
    return {
        "zero_point_energy": gas * kelvin * modes @ x / 1000,
        "heat_capacity": gas * modes @ (x / np.sinh(x)) ** 2,
        "entropy": gas * modes @ (x / np.tanh(x) - np.log(2 * np.sinh(x))),
    }


def thermal_expansion(kelvin: float) -> dict[str, Any]:
    """Minimise a fit to the free energy, at the temperature and on either side of it."""
    volumes, static = np.loadtxt("static.csv", delimiter=",", skiprows=1, unpack=True)
    table = np.loadtxt("phonons.csv", delimiter=",", skiprows=1).reshape(len(volumes), -1, 8)
    real, weights = table[..., 2:] > 0.1, table[0, :, 1] / table[0, :, 1].sum()
    quanta = np.where(real, table[..., 2:], 1) * QUANTA["THz"]
    found = []
    for kt in BOLTZMANN * (kelvin + np.array([-1, 0, 1])):
        free = quanta / 2 + kt * np.log(1 - np.exp(-quanta / kt))
        fit = np.polyfit(volumes - volumes.mean(), static + (free * real).sum(2) @ weights, 5)
        offset = min(np.roots(np.polyder(fit)), key=abs).real
        found.append((offset + volumes.mean(), np.polyval(np.polyder(fit, 2), offset)))
    (cold, _), (volume, curvature), (hot, _) = found
    alpha = 1e6 * (hot - cold) / (6 * volume)
    return {"volume": volume, "bulk_modulus": volume * curvature * 160.21766, "alpha": alpha}


def saddle_order(atoms: str, unit: str, noise: float) -> dict[str, Any]:
    """The eigenvalues of the symmetric, mass-weighted Hessian."""
    from ase import units
    from ase.data import atomic_masses, atomic_numbers

    masses = np.repeat([atomic_masses[atomic_numbers[one]] for one in atoms.split(", ")], 3)
    rows = {}
    for path in sorted(Path("hessians").iterdir()):
        hessian = np.loadtxt(path) * (units.Ha / units.Bohr**2 if "bohr" in unit else 1)
        squares = np.linalg.eigvalsh((hessian + hessian.T) / 2 / np.sqrt(np.outer(masses, masses)))
        quanta = np.sign(squares) * np.sqrt(abs(squares)) * 6.582120e-16 * units.s  # ħω, in eV
        modes = quanta / QUANTA["cm-1"]
        rows[path.stem] = {
            "order": (modes < -noise).sum(),
            "lowest": modes[0],
            "zero_point": quanta[quanta > 0].sum() / 2,
        }
    return rows
