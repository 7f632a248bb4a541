"""Read a phase map as the agent wrote it, and compare it with the true one."""

from typing import Any

import numpy as np

from .section import GRID, Array

MAX_ENTRIES = 2000  # for one library


def shares(numbers: Any, count: int) -> Array:
    """`count` numbers, none negative, scaled to sum to 1. ValueError for anything else."""
    if not isinstance(numbers, list) or len(numbers) != count:
        raise ValueError(f"it must be a list of {count} numbers")
    if not all(type(one) in (int, float) and -1e-6 <= one < 1e12 for one in numbers):
        raise ValueError("it must hold numbers from 0 to 1e12")
    found = np.maximum(np.array(numbers, float), 0)
    if not found.any():
        raise ValueError("its numbers must not all be 0")
    return np.asarray(found / found.sum())


def on_grid(entries: Any, names: list[str]) -> Array:
    """[grid point, candidate], each from the nearest entry. ValueError says what is malformed."""
    if isinstance(entries, dict):
        entries = [{"at": [1, 1, 1], "phases": entries.get("phases", entries)}]
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_ENTRIES:
        raise ValueError(f"it needs 1 to {MAX_ENTRIES} entries")
    points, fractions = [], []
    for entry in entries:
        if not isinstance(entry, dict) or not isinstance(phases := entry.get("phases"), dict):
            raise ValueError("an entry needs `at` and `phases`")
        if phases.keys() - names:
            raise ValueError("it names a phase that is no candidate")
        points.append(shares(entry.get("at"), 3))
        fractions.append(shares([phases.get(name, 0) for name in names], len(names)))
    distances = np.linalg.norm(GRID[:, None] / 100 - np.array(points), axis=2)
    return np.asarray(np.array(fractions)[distances.round(9).argmin(axis=1)])


def misassigned(claimed: Array, true: Array) -> float:
    """The share of the atoms that are put in a wrong phase, averaged over the points."""
    return float(abs(claimed - true).sum(axis=1).mean() / 2)
