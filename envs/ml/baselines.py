"""The trivial predictors that an instance's limit is set against."""

import numpy as np

from .inside import grader
from .inside.chemistry import reduced, system_of
from .inside.learning import Array, features
from .problems import Drawn, Problem


def training_set(problem: Problem, drawn: Drawn) -> dict[str, float]:
    """The lowest energy of each composition of the family, from sound entries."""
    entries = [entry for entry in drawn.entries if drawn.family.has(system_of(entry[0]))]
    lowest: dict[str, float] = {}
    for formula, energy in entries[: problem.allowance]:
        name = reduced(formula)
        lowest[name] = min(energy, lowest.get(name, energy))
    return lowest


def loss_of(problem: Problem, drawn: Drawn, predicted: Array, residuals: Array) -> float:
    """Intervals have one width, from the residuals."""
    below, above = np.quantile(residuals, [grader.MISS / 2, 1 - grader.MISS / 2]).tolist()
    given = {
        formula: {"e_form": value, "low": value + below, "high": value + above}
        for formula, value in zip(drawn.labels, predicted.tolist(), strict=True)
    }
    return grader.loss(problem.metric, given, drawn.labels)


def losses(problem: Problem, drawn: Drawn) -> dict[str, float]:
    """Of the median, and of a ridge regression on the elements' shares of the atoms."""
    known = training_set(problem, drawn)
    x, unseen = (
        np.column_stack(list(features(list(one), "fractions").values()))
        for one in (known, drawn.labels)
    )
    y = np.array(list(known.values()))
    y -= (median := np.median(y))
    weights = np.linalg.solve(x.T @ x + 0.01 * np.eye(x.shape[1]), x.T @ y)
    return {
        "constant": loss_of(problem, drawn, np.full(len(unseen), median), y),
        "linear": loss_of(problem, drawn, unseen @ weights + median, y - x @ weights),
    }
