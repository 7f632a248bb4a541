"""Two runs, paired task by task and instance by instance."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from harness.reports import statistics, totals
from harness.reports.totals import Tally
from harness.runs.rows import Row

Pair = tuple[Tally, Tally]


def versions(
    a: Mapping[str, Row], b: Mapping[str, Row], settings: Sequence[Row] = ()
) -> tuple[dict[str, str], dict[str, str]]:
    """Two runs' `identities`, as texts that are equal if all that both runs played is equal.

    If their `settings` show that they grade the same episodes, another grader is just what is
    being compared, so all texts are equal.
    """
    shared = {task: sorted(a[task].keys() & b[task].keys()) for task in a.keys() & b.keys()}
    origins = {one.get("origin") or one.get("id") for one in settings}
    if len(origins) == 1 and None not in origins:
        b = a
    left, right = (
        {task: " ".join(one[task][key] for key in names) for task, names in shared.items()}
        for one in (a, b)
    )
    return left, right


def compare(
    a: list[Row],
    b: list[Row],
    a_hashes: Mapping[str, str],
    b_hashes: Mapping[str, str],
    family: int = 1,
) -> Row:
    """B less A, paired on the tasks that both scored and that were the same in both.

    The ranges, the intervals, `better`, `worse` and every p-value but `p_value` allow for any score
    of each missing episode. The `adjusted_` and `seeds_` figures are corrected for `family`
    comparisons.
    """
    left, right = totals.by_task(a), totals.by_task(b)
    scored = [{t for t, one in side.items() if one.mean is not None} for side in (left, right)]
    same = [task for task in left if task in right and a_hashes[task] == b_hashes[task]]
    by_task = [found for task in same if (found := _instances(left[task], right[task]))]
    tasks = [_joined(pairs) for pairs in by_task]
    units = by_task[0] if len(by_task) == 1 else tasks
    means = [(x.mean, y.mean) for x, y in units if x.mean is not None and y.mean is not None]
    differences = [y - x for x, y in means]
    interval, closest = _test(units) if means else (None, None)
    adjusted = _test(units, family=family) if means else (None, None)
    instances = [pair for pairs in by_task for pair in pairs]
    weights = [1 / len(pairs) for pairs in by_task for _ in pairs]
    fresh = _test(instances, weights, family) if means and instances != units else (None, None)
    return {
        "tasks": sum(x.mean is not None and y.mean is not None for x, y in tasks) if means else 0,
        "instances": len(instances),
        "unit": "instances" if len(units) > len(tasks) else "tasks",
        "same_seed": all(_seeds(x) & _seeds(y) for x, y in tasks),
        "unpaired": len(scored[0] ^ scored[1]),
        "changed": len((scored[0] & scored[1]).difference(same)),
        "missing": sum(x.missing + y.missing for x, y in tasks),
        "mean_a": _mean([x for x, _ in means]),
        "mean_b": _mean([y for _, y in means]),
        "mean_a_range": totals.mean([x for x, _ in units])["mean_score_range"],
        "mean_b_range": totals.mean([y for _, y in units])["mean_score_range"],
        "difference": _mean(differences),
        "difference_range": [*map(fmean, _bounds(units))] if units else None,
        "interval": interval,
        "p_value": statistics.paired_p_value(differences) if means else None,
        "closest_p_value": closest,
        "family": family,
        "adjusted_interval": adjusted[0],
        "adjusted_p_value": adjusted[1],
        "seeds_interval": fresh[0],
        "seeds_p_value": fresh[1],
        "better": sum(least > 1e-12 for least in _bounds(units)[0]),
        "worse": sum(most < -1e-12 for most in _bounds(units)[1]),
    }


def _seeds(tally: Tally) -> set[int | None]:
    return {row["seed"] for row in tally.rows}


def _instances(a: Tally, b: Tally) -> list[Pair]:
    """A task's pairs: one for each seed that both runs have, or else the task as a whole."""
    pairs = [(a, b)]
    if len(a.instances) > 1 or len(b.instances) > 1:
        theirs = {one.rows[0]["seed"]: one for one in b.instances}
        own = {one.rows[0]["seed"]: one for one in a.instances}
        pairs = [(one, theirs[seed]) for seed, one in own.items() if seed in theirs] or pairs
    return [(x, y) for x, y in pairs if x.range and y.range]


def _joined(pairs: list[Pair]) -> Pair:
    if len(pairs) == 1:
        return pairs[0]
    a, b = (Tally([row for pair in pairs for row in pair[side].rows]) for side in (0, 1))
    return a, b


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _bounds(pairs: Sequence[Pair]) -> tuple[list[float], list[float]]:
    """The least and the most that each difference could be."""
    ranges = [(x.range, y.range) for x, y in pairs if x.range and y.range]
    return [y[0] - x[1] for x, y in ranges], [y[1] - x[0] for x, y in ranges]


def _test(
    pairs: Sequence[Pair], weights: Sequence[float] | None = None, family: int = 1
) -> tuple[list[float], float]:
    """An interval and a p-value that agree, both with Bonferroni's correction."""
    least, most = _bounds(pairs)
    alpha = statistics.ALPHA / family
    low = statistics.difference_interval(least, weights, alpha)[0]
    high = statistics.difference_interval(most, weights, alpha)[1]
    sums = [math.fsum(statistics.weighted(one, weights)) for one in (least, most)]
    if sums[0] <= 0 <= sums[1]:  # the missing episodes could make the runs equal
        return [min(low, 0.0), max(high, 0.0)], 1.0
    p_value = statistics.paired_p_value(least if sums[0] > 0 else most, weights)
    return [low, high], min(1.0, family * p_value)
