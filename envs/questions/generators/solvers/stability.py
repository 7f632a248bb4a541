"""Convex hulls, cluster expansions and particle shapes."""

import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np


def hull_distance(system: str, names: str) -> dict[str, Any]:
    """The hull's energy is that of the cheapest mixture, a linear programme."""
    from scipy.optimize import linprog

    def counts(formula: str) -> list[int]:
        found = dict(re.findall(r"([A-Z][a-z]?)(\d*)", formula))
        return [int(found.get(one, 0) or one in found) for one in system.split("-")]

    entries = [line.split(",") for line in Path("entries.csv").read_text().split()[1:]]
    atoms = np.array([counts(formula) for formula, _ in entries])
    energies = np.array([float(energy) for _, energy in entries]) / atoms.sum(1)
    shares = atoms / atoms.sum(1, keepdims=True)
    formation = energies - shares @ [energies[column == 1].min() for column in shares.T]
    rows = {}
    for name in names.split(", "):
        place = np.array(counts(name)) / sum(counts(name))
        own = np.isclose(shares, place).all(1)
        rivals = ~own
        hull = linprog(formation[rivals], A_eq=shares[rivals].T, b_eq=place).fun
        energy = formation[own].min()
        rows[name] = {"formation_energy": energy, "above_hull": 1000 * (energy - hull)}
    return rows


def cluster_expansion() -> dict[str, Any]:
    """Fit the correlation functions of spins, whose values in each ordering are known."""
    side, sites = float(Path("sites.txt").read_text().split()[4]), np.loadtxt("sites.txt")
    offsets = sites[:, None] - sites
    offsets -= side * np.round(offsets / side)
    distances = np.linalg.norm(offsets, axis=2).round(3)
    shells = [distances == one for one in np.unique(distances)[1:3]]
    terms, energies = [], []
    for line in Path("training.csv").read_text().split()[1:]:
        letters, energy = line.split(",")
        spins = np.array([1 if letter == "A" else -1 for letter in letters])
        terms.append([1, spins.mean(), *(np.outer(spins, spins)[one].mean() for one in shells)])
        energies.append(1000 * float(energy) / len(spins))
    pairs = np.linalg.lstsq(np.array(terms), np.array(energies), rcond=None)[0][2:]
    correlations = {"L10": (-1 / 3, 1), "L11": (0, -1), "random": (0, 0)}
    return {name: pairs @ (np.array(one) - 1) for name, one in correlations.items()}


def wulff_shape(a: float) -> dict[str, Any]:
    """Twice the surface energy is the intercept of thick slabs' energy against thickness."""
    from scipy.spatial import ConvexHull, HalfspaceIntersection

    rows = [line.replace("x", ",").split(",") for line in Path("slabs.csv").read_text().split()[1:]]
    table, gamma = np.array(rows, float), {}
    for facet, area in ((111, 3**0.5 / 4 * a * a), (100, a * a / 2)):
        slabs = table[table[:, 0] == facet]
        _, n, m, layers, energy = slabs[-4:].T
        gamma[facet] = np.polyfit(layers, energy / (n * m), 1)[1] / (2 * area) * 16.021766
    planes = [[*one, -gamma[111] * 3**0.5] for one in itertools.product((-1, 1), repeat=3)]
    planes += [[*one, -gamma[100]] for one in (*np.eye(3), *-np.eye(3))]
    hull = ConvexHull(HalfspaceIntersection(np.array(planes), np.zeros(3)).intersections)
    p, q, r = hull.points[hull.simplices].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(q - p, r - p), axis=1)
    share = areas[abs(hull.equations[:, :3]).max(1) > 0.99].sum() / areas.sum()
    return {"gamma_111": gamma[111], "gamma_100": gamma[100], "share_100": share}
