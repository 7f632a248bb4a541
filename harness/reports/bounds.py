"""The range that missing episodes leave open: a figure if they all score 0, and if all score 1.

Errors need not strike at random. Long or failing episodes meet more of them, so the mean of the
others can be far from the run's.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from harness.reports import statistics
from harness.runs.rows import Row, is_missing, reward

Bounds = tuple[float, float]


def filled(rows: Sequence[Row], value: float) -> list[float]:
    """The rows' rewards, with `value` for each missing one. Skipped episodes are left out."""
    found = (value if is_missing(row) else reward(row) for row in rows)
    return [one for one in found if one is not None]


def of_task(rows: Sequence[Row]) -> Bounds | None:
    """Of the mean of one task's trials. None if all were skipped."""
    if not (lows := filled(rows, 0.0)):
        return None
    return math.fsum(lows) / len(lows), math.fsum(filled(rows, 1.0)) / len(lows)


def figures(name: str, known: Sequence[float], bounds: Sequence[Bounds]) -> Row:
    """A mean over tasks: of what is `known`, its range, and a 95% interval around that range."""
    lows, highs = [low for low, _ in bounds], [high for _, high in bounds]
    interval = [statistics.interval(lows)[0], statistics.interval(highs)[1]] if known else None
    return {
        name: fmean(known) if known else None,
        f"{name}_range": [fmean(lows), fmean(highs)] if bounds else None,
        f"{name}_interval": interval,
    }


def chances(scores: Sequence[float], k: int, dependent: bool) -> Bounds | None:
    """pass@k and pass^k of one task, if it has k trials."""
    passes = [score == 1 for score in scores]
    if len(passes) < k:
        return None
    if dependent:  # a later trial had help, so only the order counts
        return float(any(passes[:k])), float(all(passes[:k]))
    counts = len(passes), sum(passes), k
    return statistics.pass_at_k(*counts), statistics.pass_hat_k(*counts)


def pass_figures(tasks: Sequence[Sequence[Row]], k: int) -> Row:
    """pass@k and pass^k over tasks, each given as its rows in the order of trials."""
    known, lows, highs = [], [], []
    for rows in tasks:
        dependent = any(row["dependent"] for row in rows)
        rewards = [one for one in map(reward, rows) if one is not None]
        if found := chances(rewards, k, dependent):
            known.append(found)
        low, high = (chances(filled(rows, value), k, dependent) for value in (0.0, 1.0))
        if low and high:
            lows.append(low)
            highs.append(high)
    result: Row = {"tasks_with_k": len(known)}
    for n, name in enumerate(("pass_at_k", "pass_hat_k")):
        bounds = [(low[n], high[n]) for low, high in zip(lows, highs, strict=True)]
        result |= figures(name, [one[n] for one in known], bounds)
    return result
