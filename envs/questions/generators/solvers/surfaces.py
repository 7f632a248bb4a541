"""Molecules on surfaces."""

from pathlib import Path

import numpy as np


def adsorbed_molecule(
    foot: str, head: str, bond: float, reach: float, first: str, second: str
) -> None:
    """An hcp hollow lies over the second layer, and an fcc hollow over the third."""
    lines = Path("slab.vasp").read_text().splitlines()
    cell, shares = np.loadtxt(lines[2:5]), np.loadtxt(lines[8:])
    layers = [shares[shares[:, 2] == z] for z in np.unique(shares[:, 2])[::-1]]
    sites = {"hcp": layers[1][0], "fcc": layers[2][0], "bridge": layers[0][:2].mean(0)}
    images = np.array([(i, j, 0) for i in (-1, 0, 1) for j in (-1, 0, 1)])
    for name in (first, second):
        u, v, z = sites[name][0], sites[name][1], layers[0][0, 2]
        aside = np.linalg.norm((layers[0] + images[:, None] - (u, v, z)) @ cell, axis=2).min()
        z += np.sqrt(reach**2 - aside**2) / cell[2, 2]
        species = [f"{lines[5]} {foot} {head}", f"{lines[6]} 1 1"]
        molecule = [f"{u} {v} {z}", f"{u} {v} {z + bond / cell[2, 2]}", ""]
        Path(f"{name}.vasp").write_text("\n".join([*lines[:5], *species, *lines[7:], *molecule]))
