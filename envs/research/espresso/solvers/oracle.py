"""Our tuned method: a compiled plane-wave code, at the highest fidelity that the time allows.

The time goes where a model of cost and error says it pays most.
"""

import numpy as np

from ...inside.budget import spent
from ..inside.pw import Array
from . import dft, files
from .dft import Fidelity

_HARDNESS = {"B": 1.4, "As": 1.4, "Si": 1.1, "Al": 0.5, "Mg": 0.2}  # a formula's is their mean
# A fidelity, its typical seconds, and its error in meV/Å for a unit of hardness.
_LADDER = (
    (Fidelity(4, 1e-2, (1,), False, 1.3), 0.0045, 620),
    (Fidelity(4, 2e-3, (2,), False, 1.3), 0.006, 290),
    (Fidelity(5, 5e-4, (1, 2), False, 1.3), 0.0095, 105),
    (Fidelity(5, 3e-4, (1, 1, 2), True, 1.6), 0.017, 34),
    (Fidelity(6, 1.5e-4, (1, 2, 3), True, 1.7), 0.023, 16),
    (Fidelity(8, 1e-5, (2, 2, 2, 3)), 0.04, 6),
)
_SECONDS, _ERRORS = np.array([rung[1:] for rung in _LADDER]).T
_BATCH = 16  # structures between two plans


def act() -> None:
    """Label every structure, and plan the rest again after each batch."""
    job = files.Job()
    groups = job.formulas()
    formulas = [job.structures[names[0]]["symbols"] for names in groups]
    dft.prepare({one for formula in formulas for one in formula})
    hardness = np.array([np.mean([_HARDNESS[one] for one in formula]) for formula in formulas])
    todo = np.array([len(names) for names in groups], float)
    errors = (hardness / todo)[:, None] * _ERRORS
    taken, expected = np.full((2, len(groups)), 0.05)
    # The formulas take turns, so that the pace of each is known early.
    turns = sorted(
        (n / len(all_), g, name) for g, all_ in enumerate(groups) for n, name in enumerate(all_)
    )
    for first in range(0, len(turns), _BATCH):
        rungs = _rungs((taken / expected)[:, None] * _SECONDS, errors, todo, job.left())
        for _, group, name in turns[first : first + _BATCH]:
            began, (fidelity, seconds, _) = spent(), _LADDER[rungs[group]]
            job.hand_in(name, dft.label(job.structures[name], job.cutoff, job.spacing, fidelity))
            todo[group] -= 1
            taken[group] = 0.95 * taken[group] + spent() - began
            expected[group] = 0.95 * expected[group] + seconds
        job.save()
        if job.left() < -0.15:
            return


def _rungs(costs: Array, errors: Array, todo: Array, seconds: float) -> list[int]:
    """Each formula's rung, at the lowest price of a second at which all that is left fits."""
    prices = np.geomspace(0.1, 1e6, 200)[:, None, None]
    chosen = (errors + prices * costs).argmin(axis=2)
    fits = costs[np.arange(len(costs)), chosen] @ todo <= seconds
    return [*chosen[fits.argmax() if fits.any() else -1]]
