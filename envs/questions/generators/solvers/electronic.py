"""Defect levels, effective masses and band gaps."""

import json
from pathlib import Path
from typing import Any

import numpy as np


def defect_levels(poor: float, fermi: float, dopant: str) -> dict[str, Any]:
    """The lower envelope of each defect's formation energies."""
    data = json.loads(Path("supercells.json").read_text())
    perfect, host = data["perfect"], data["perfect"]["atoms"]
    mu = {"O": data["O2"]["energy"] / 2 - poor, dopant: data["chemical_potential"][dopant]}
    (metal,) = host.keys() - {"O"}
    mu[metal] = (perfect["energy"] - host["O"] * mu["O"]) / host[metal]
    defects: dict[str, dict[int, float]] = {}
    for cell in data["cells"]:
        added = sum((n - host.get(one, 0)) * mu[one] for one, n in cell["atoms"].items())
        energy = cell["energy"] + cell["correction"] - perfect["energy"] - added
        q = cell["charge"]
        defects.setdefault(cell["defect"], {})[q] = energy + q * perfect["vbm"]
    rows = {}
    for name, states in defects.items():
        top = min(states, key=states.__getitem__)
        rows[name] = {
            "formation_energy": min(energy + q * fermi for q, energy in states.items()),
            "level": min((states[q] - states[top]) / (top - q) for q in states if q < top),
        }
    return rows


def effective_masses(a: float) -> dict[str, Any]:
    """Each line's curvature at the minimum mixes the two inverse masses."""
    data = np.loadtxt("band.csv", delimiter=",", skiprows=1)
    reciprocal = 2 * np.pi * np.linalg.inv(a / 2 * (1 - np.eye(3)))
    centre = data[data[:, 4].argmin(), 1:4] @ reciprocal
    axis = centre / np.linalg.norm(centre)
    mixtures, inverse_masses = [], []
    for line in (data[data[:, 0] == n] for n in (1, 2)):
        k = line[:, 1:4] @ reciprocal - centre
        direction = k[-1] / np.linalg.norm(k[-1])
        inverse_masses.append(np.polyfit(k @ direction, line[:, 4], 6)[-3] / 3.809982)
        mixtures.append([(direction @ axis) ** 2, 1 - (direction @ axis) ** 2])
    along, across = 1 / np.linalg.solve(mixtures, inverse_masses)
    valleys = 6 if abs(axis).max() > 0.99 else 4  # on the way to X, or at L
    dos = (valleys**2 * along * across**2) ** (1 / 3)
    return {"longitudinal": along, "transverse": across, "dos": dos}


def band_edges() -> dict[str, Any]:
    """The highest full and the lowest empty level, for each k-point and spin."""
    rows = {}
    for path in sorted(Path("bands").glob("*/EIGENVAL")):
        lines = [line.split() for line in path.read_text().splitlines()]
        _, points, bands = map(int, lines[5])
        table = np.array([one for one in lines[6:] if len(one) == 5], float)
        table = table.reshape(points, bands, 5)
        energies, occupied = table[..., 1:3], table[..., 3:] > 0.5
        full = np.where(occupied, energies, -np.inf).max(1)
        empty = np.where(occupied, np.inf, energies).min(1)
        optical = (empty - full).min()
        rows[path.parent.name] = {"gap": empty.min() - full.max(), "optical_gap": optical}
    return rows
