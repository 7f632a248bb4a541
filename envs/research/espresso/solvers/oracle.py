"""Label every structure with a NumPy code of its own, which is several times faster than pw.x.

It keeps the reference's mesh, lowers the cutoff and stops early, and adds what the rest of the
cutoff changes at a few k-points. The time goes where a model of cost and error says it pays most.
"""

import contextlib
import ctypes

import numpy as np

from ...inside.budget import spent
from ..inside.pw import Array
from . import dft, files, pseudo
from .dft import Fidelity

_HARDNESS = {"B": 1.5, "As": 0.8, "Si": 0.5, "Al": 0.3, "Mg": 0.2}  # each atom's part in the error
# A fidelity, its seconds, and its errors in meV/Å: for a unit of hardness, and from the k-points.
_LADDER = (
    (Fidelity(14, 1, 0.5, 1, 1, thinned=3), 0.014, 90, 400),
    (Fidelity(16, 1, 0.6, 2, 2, thinned=10), 0.032, 70, 200),
    (Fidelity(9, 1, 0.5, 2, 2, 22), 0.054, 56, 0),
    (Fidelity(12, 1, 0.55, 2, 2, 32), 0.07, 40, 0),
    (Fidelity(12, 2, 0.42, 2, 2, 32), 0.083, 27, 0),
    (Fidelity(16, 2, 0.5, 2, 3, 32), 0.11, 12, 0),
    (Fidelity(20, 3, 0.6, 3, 3, 32), 0.19, 4, 0),
    (Fidelity(32, 4, 0.7, 3, 3), 0.36, 0.5, 0),
)
_SECONDS, _BASIS, _SAMPLING = np.array([rung[1:] for rung in _LADDER]).T


def act() -> None:
    """Label every structure, and plan the rest again after each."""
    _keep_freed_memory()
    job = files.Job()
    groups = job.formulas()
    formulas = [job.structures[names[0]]["symbols"] for names in groups]
    for symbol in {one for formula in formulas for one in formula}:
        pseudo.scattering(symbol)  # now, so that making the tables is not taken for a slow pace
    hardness = np.array([sum(_HARDNESS[one] for one in formula) for formula in formulas])
    todo = np.array([len(names) for names in groups])
    errors = np.hypot(hardness[:, None] * _BASIS, _SAMPLING) / todo[:, None]
    taken, expected = np.full((2, len(groups)), 0.05)
    # The formulas take turns, so that the pace of each is known early.
    turns = [
        (n / len(all_), g, name) for g, all_ in enumerate(groups) for n, name in enumerate(all_)
    ]
    for _, group, name in sorted(turns):
        began, costs = spent(), (taken / expected)[:, None] * _SECONDS
        if (left := job.left()) < -0.15:
            return
        rung = _rungs(costs, errors, todo, left)[group]
        with contextlib.suppress(np.linalg.LinAlgError):
            job.hand_in(name, dft.label(job.structures[name], job.spacing, _LADDER[rung][0]))
        todo[group] -= 1
        taken[group] = 0.9 * taken[group] + spent() - began
        expected[group] = 0.9 * expected[group] + _SECONDS[rung]


def _rungs(costs: Array, errors: Array, todo: pseudo.Grid, seconds: float) -> pseudo.Grid:
    """Each formula's rung, at the lowest price of a second at which all that is left fits."""
    prices = np.geomspace(0.1, 1e5, 200)[:, None, None]
    chosen = (errors + prices * costs).argmin(axis=2)
    fits = costs[np.arange(len(costs)), chosen] @ todo <= seconds
    return np.asarray(chosen[fits.argmax() if fits.any() else -1])


def _keep_freed_memory() -> None:
    """Otherwise glibc hands each large array back, and the next one pays for its page faults."""
    ctypes.CDLL(None).mallopt(-1, 1 << 30)  # M_TRIM_THRESHOLD
    ctypes.CDLL(None).mallopt(-3, 1 << 25)  # M_MMAP_THRESHOLD
