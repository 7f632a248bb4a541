"""Overpotentials, voltage curves and cycling logs."""

import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np


def oer_overpotential() -> dict[str, Any]:
    """A proton and an electron together have the free energy of half an H2."""
    surfaces: dict[str, dict[str, float]] = {}
    for line in Path("energies.csv").read_text().split()[1:]:
        surface, species, energy, zpe, ts = line.split(",")
        surfaces.setdefault(surface, {})[species] = float(energy) + float(zpe) - float(ts)
    molecules, rows = surfaces.pop("none"), {}
    water, proton = molecules["H2O"], molecules["H2"] / 2
    for name, g in surfaces.items():
        steps = [
            g["OH*"] + proton - g["*"] - water,
            g["O*"] + proton - g["OH*"],
            g["OOH*"] + proton - g["O*"] - water,
        ]
        steps.append(4.92 - sum(steps))
        limiting = {"step": np.argmax(steps) + 1, "overpotential": max(steps) - 4.92 / 4}
        rows[name] = {"binding": steps[0], **limiting}
    return rows


def voltage_profile(ion: str, metal: str, cutoff: float) -> dict[str, Any]:
    """From each stable content, the next is the one that the lowest voltage reaches."""
    from ase.data import atomic_masses, atomic_numbers

    lowest: dict[float, float] = {}
    for line in Path("orderings.csv").read_text().split()[1:]:
        formula, energy = line.split(",")
        atoms = {one: int(n) for one, n in re.findall(r"([A-Z][a-z]?)(\d+)", formula)}
        if metal not in atoms:
            anode = float(energy) / atoms[ion]
            continue
        x = atoms.get(ion, 0) / atoms[metal]
        lowest[x] = min(lowest.get(x, np.inf), float(energy) / atoms[metal])
    x, plateaus, widths = 1.0, [], []
    while x > 0:
        volts = {y: (lowest[y] - lowest[x]) / (x - y) + anode for y in lowest if y < x}
        y = min(volts, key=volts.__getitem__)
        plateaus.append(volts[y])
        widths.append(x - y if volts[y] < cutoff else 0)
        x = y
    mass = sum(atomic_masses[atomic_numbers[one]] for one in (ion, metal, "O", "O"))
    mean = np.dot(plateaus, widths) / max(sum(widths), 1e-9)
    return {"plateaus": plateaus, "capacity": sum(widths) * 26801.48 / mass, "mean_voltage": mean}


def cycler_logs() -> dict[str, Any]:
    """A discharge is a stretch of current during which the voltage falls."""
    scales = {"s": 1 / 3600, "min": 1 / 60, "h": 1, "A": 1e3, "mA": 1, "uA": 1e-3, "V": 1}
    rows = {}
    for line in Path("electrodes.csv").read_text().split()[1:]:
        name, electrode, foil, active = line.split(",")
        header, *lines = Path(f"logs/{name}.csv").read_text().split()
        units = [scales[column.partition("_")[2]] for column in header.split(",")]
        hours, current, volts = (np.loadtxt(lines, delimiter=",") * units).T
        passed = np.diff(hours) * (current[1:] + current[:-1]) / 2
        charges: list[float] = []
        discharges: list[float] = []
        for sign, group in itertools.groupby(range(len(passed)), np.sign(passed).__getitem__):
            at = list(group)
            if sign:
                (charges if volts[at[-1]] > volts[at[0]] else discharges).append(
                    abs(passed[at].sum())
                )
        grams = (float(electrode) - float(foil)) * float(active) / 1e5
        rows[name] = {
            "capacity": discharges[0] / grams,
            "efficiency": 100 * discharges[0] / charges[0],
            "retention": 100 * discharges[-1] / discharges[0],
        }
    return rows
