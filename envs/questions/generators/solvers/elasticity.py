"""Elastic constants, and the films that they shape."""

from pathlib import Path
from typing import Any

import numpy as np


def hexagonal_stiffness(axis: str, convention: str) -> dict[str, Any]:
    """Fit the whole stiffness matrix with an offset, and average it and its inverse."""
    table = np.loadtxt("stresses.csv", delimiter=",", skiprows=1)
    gpa = -0.1 if "VASP" in convention else -1e-4 if "LAMMPS" in convention else 160.21766
    strains = np.column_stack([table[:, :6] * [1, 1, 1, 2, 2, 2], np.ones(len(table))])
    c = np.linalg.lstsq(strains, table[:, 6:] * gpa, rcond=None)[0][:6]
    s = np.linalg.inv(c)
    bulk = c[:3, :3].sum() / 9, 1 / s[:3, :3].sum()
    voigt = (3 * c[:3, :3].trace() - c[:3, :3].sum()) / 30 + c[3:, 3:].trace() / 5
    reuss = 15 / (6 * s[:3, :3].trace() - 2 * s[:3, :3].sum() + 3 * s[3:, 3:].trace())
    k = "xyz".index(axis)
    i, j = (k + 1) % 3, (k + 2) % 3
    return {
        "normal": [c[i, i], c[i, j], c[i, k], c[k, k]],
        "C44": c[3 + k, 3 + k],
        "K": sum(bulk) / 2,
        "G": (voigt + reuss) / 2,
    }


def epitaxial_strain(
    substrate: float, c11: float, c12: float, c44: float, first: str, second: str
) -> None:
    """Stretch the cell to fit, and then let it go along the normal until that carries no stress."""
    lines = Path("bulk.vasp").read_text().splitlines()
    cell = np.loadtxt(lines[2:5])
    stretch = (substrate / (2 * cell.max()) - 1) * np.eye(3)
    anisotropy = c11 - c12 - 2 * c44
    for face in (first, second):
        normal = np.array([*map(float, face)]) / face.count("1") ** 0.5
        release = np.outer(normal, normal)
        stresses = [
            c12 * e.trace() * np.eye(3) + 2 * c44 * e + anisotropy * np.diag(e.diagonal())
            for e in (stretch, release)
        ]
        held, freed = (normal @ stress @ normal for stress in stresses)
        strained = cell @ (np.eye(3) + stretch - held / freed * release)
        rows = [" ".join(map(str, vector)) for vector in strained]
        Path(f"film_{face}.vasp").write_text("\n".join([*lines[:2], *rows, *lines[5:], ""]))
