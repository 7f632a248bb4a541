"""From episodes to figures. Reports, pages, the leaderboard and benchmarks' tables all use this.

Every task weighs the same, and so does every instance within its task.
An undecided episode counts as 0, and a skipped one is left out.
A missing one leaves a range open, from all of them scoring 0 to all scoring 1: long or failing
episodes meet more errors, so the mean of the others can be far from the run's.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from statistics import fmean

from harness.reports import statistics
from harness.runs.rows import Row, reward

Range = tuple[float, float]
_TOKENS = ("tokens", "prompt_tokens", "completion_tokens")
_GAPS = ("unpriced_calls", "unseen_usage", "cut_replies", "dropped_history")
_USAGE = (*_TOKENS, *_GAPS, "steps", "tool_errors")
_STATUSES = {"scored": "scored", "errors": "error", "skipped": "skipped"}
_COUNTS = ("episodes", *_STATUSES, "undecided", "unfinished", "missing", "passed", *_USAGE)


class Tally:
    """One task's episodes in the order of trials, the unfinished ones too.

    `value` gives what an episode counts as, or None if it is missing.
    """

    mean: float | None
    range: Range | None

    def __init__(self, rows: list[Row], value: Callable[[Row], float | None] = reward) -> None:
        self.rows = rows
        self.finished = [row for row in rows if row["status"] != "unfinished"]
        self._values = [value(row) for row in rows if row["status"] != "skipped"]
        self._known = [one for one in self._values if one is not None]
        self.missing = len(self._values) - len(self._known)
        total, size = math.fsum(self._known), len(self._values)
        self.mean = total / len(self._known) if self._known else None
        self.range = (total / size, (total + self.missing) / size) if size else None
        parts = defaultdict(list)
        for row in rows:
            parts[row.get("instance")].append(row)
        self._parts: list[Tally] = []
        if len(parts) > 1:
            self._parts = [Tally(some, value) for some in parts.values()]
            means = [one.mean for one in self._parts if one.mean is not None]
            self.mean = fmean(means) if means else None
            self.range = _means([one.range for one in self._parts])

    @property
    def instances(self) -> "list[Tally]":
        """A tally for each of its instances."""
        return self._parts or [self]

    @cached_property
    def unofficial(self) -> set[str]:
        """Why its scores cannot be compared with published ones."""
        return {row["unofficial"] for row in self.finished if row["unofficial"]}

    @cached_property
    def dependent(self) -> bool:
        """Whether a trial read an earlier one."""
        return any(row["dependent"] and not row.get("forked") for row in self.finished)

    @cached_property
    def forked(self) -> int:
        """How many of its episodes share their first steps with another. They have no order."""
        return sum(bool(row.get("forked")) for row in self.finished)

    @cached_property
    def counts(self) -> Row:
        """Its episodes by outcome, and the sums of their usage."""
        rows, statuses = self.finished, Counter(row["status"] for row in self.finished)
        return {
            "episodes": len(rows),
            **{name: statuses[status] for name, status in _STATUSES.items()},
            **{name: sum(row[name] or 0 for row in rows) for name in ("undecided", *_USAGE)},
            "unfinished": len(self.rows) - len(rows),
            "missing": self.missing,
            "passed": self._known.count(1),
            "cost": math.fsum(row["cost"] or 0 for row in rows),
        }

    def chances(self, k: int, missing: float | None = None) -> tuple[float, float] | None:
        """pass@k and pass^k, if it has k trials. Missing ones score `missing`, or are left out."""
        if self._parts:
            return _means([one.chances(k, missing) for one in self._parts])
        scores = [missing if one is None else one for one in self._values]
        passes = [score == 1 for score in scores if score is not None]
        if len(passes) < k:
            return None
        if self.dependent:  # a later trial had help, so only the order counts
            return float(any(passes[:k])), float(all(passes[:k]))
        counts = len(passes), sum(passes), k
        return statistics.pass_at_k(*counts), statistics.pass_hat_k(*counts)


def _means(pairs: Iterable[Range | None]) -> Range | None:
    known = [one for one in pairs if one]
    return (fmean(one[0] for one in known), fmean(one[1] for one in known)) if known else None


def _units(tallies: Iterable[Tally]) -> list[Tally]:
    """What gives one value each to an interval: the tasks, or a lone task's instances."""
    played = [one for one in tallies if one.range]
    return played[0].instances if len(played) == 1 else played


def grouped(rows: Iterable[Row], names: Callable[[Row], Iterable[str]]) -> dict[str, list[Row]]:
    """The rows under each of their `names`, in order."""
    groups = defaultdict(list)
    for row in rows:
        for name in names(row):
            groups[name].append(row)
    return groups


def by_task(rows: Iterable[Row], value: Callable[[Row], float | None] = reward) -> dict[str, Tally]:
    """A `Tally` for each task that has a row."""
    tasks = grouped(rows, lambda row: [row["task"]])
    return {task: Tally(some, value) for task, some in tasks.items()}


def figures(name: str, known: Sequence[float], ranges: Sequence[Range]) -> Row:
    """A mean over tasks: of what is `known`, its range, and a 95% interval around that range."""
    lows, highs = [low for low, _ in ranges], [high for _, high in ranges]
    interval = [statistics.interval(lows)[0], statistics.interval(highs)[1]] if known else None
    return {
        name: fmean(known) if known else None,
        f"{name}_range": [fmean(lows), fmean(highs)] if ranges else None,
        f"{name}_interval": interval,
    }


def mean(tallies: Collection[Tally], name: str = "mean_score") -> Row:
    """`figures` of the tasks' means, and how many tasks have one."""
    units = _units(tallies)
    known = [one.mean for one in units if one.mean is not None]
    tasks = sum(one.mean is not None for one in tallies)
    return {"tasks": tasks} | figures(name, known, [one.range for one in units if one.range])


def _mean_of_groups(name: str, groups: Iterable[Sequence[Tally]]) -> Row:
    """As `figures`, but every group weighs the same, however many members it has."""
    known, ranges, weights = [], [], []
    for group in groups:
        if means := [one.mean for one in group if one.mean is not None]:
            known.append(fmean(means))
        own = [one.range for one in group if one.range]
        ranges += own
        weights += [1 / len(own) for _ in own]
    ends = [[one[end] for one in ranges] for end in (0, 1)]
    return {
        name: fmean(known) if known else None,
        f"{name}_range": [fmean(one, weights) for one in ends] if ranges else None,
        f"{name}_interval": [statistics.interval(ends[end], weights)[end] for end in (0, 1)]
        if known
        else None,
    }


def _over_envs(tallies: Iterable[Tally]) -> Row:
    envs = defaultdict(list)
    for one in _units(tallies):
        envs[one.rows[0]["env"]].append(one)
    return {"envs": len(envs)} | _mean_of_groups("mean_over_envs", envs.values())


def _over_seeds(tallies: Collection[Tally]) -> Row:
    """`seeds_interval` is of fresh instances of these very tasks, and not of other tasks."""
    played = [one.instances for one in tallies if one.range]
    several = any(len(some) > 1 for some in played)
    lone = several and len(played) == 1
    found = _mean_of_groups("seeds", played if several and not lone else ())
    return {
        "instances": sum(one.mean is not None for some in played for one in some),
        "unit": "instances" if lone else "tasks",
        "seeds_interval": found["seeds_interval"],
    }


def standard_error(tallies: Iterable[Tally]) -> float | None:
    """That of the mean score, or None for a single value."""
    return statistics.standard_error([one.mean for one in _units(tallies) if one.mean is not None])


def unofficial(tallies: Iterable[Tally]) -> list[str]:
    """Every reason why a score cannot be compared with published ones."""
    return sorted({reason for one in tallies for reason in one.unofficial})


def measures(tallies: Iterable[Tally]) -> list[Row]:
    """The mean of each raw measure, by its criterion and unit, over the episodes that have it.

    `unmeasured` counts those that have the criterion without a measure. A grader often has
    none for the worst work, so they must be shown with the mean.
    """
    found: dict[tuple[str, str], list[list[list[float]]]] = defaultdict(list)  # task, instance
    unmeasured = Counter[str]()
    for task in tallies:
        own: dict[tuple[str, str], dict[int | None, list[float]]] = defaultdict(dict)
        for row in task.finished:
            unmeasured.update(row["criteria"].keys() - row["measures"].keys())
            for name, one in row["measures"].items():
                own[name, one["unit"]].setdefault(row["instance"], []).append(one["value"])
        for key, instances in own.items():
            found[key].append(list(instances.values()))
    return [
        {
            "criterion": name,
            "unit": unit,
            "mean": _plain_mean([_plain_mean([*map(_plain_mean, task)]) for task in tasks]),
            "episodes": sum(len(values) for task in tasks for values in task),
            "unmeasured": unmeasured[name],
        }
        for (name, unit), tasks in found.items()
    ]


def _plain_mean(values: Sequence[float]) -> float:
    """Unlike `fmean`, it does not overflow."""
    return sum(one / len(values) for one in values)


def overall(tallies: Collection[Tally]) -> Row:
    """The counts of episodes, their usage, and the mean score. Tokens are None if unknown."""
    counts = [one.counts for one in tallies]
    sums = {name: sum(one[name] for one in counts) for name in _COUNTS}
    cost = math.fsum(one["cost"] for one in counts)
    return {
        **sums,
        **dict.fromkeys(_TOKENS if sums["unseen_usage"] else ()),
        **mean(tallies),
        **_over_envs(tallies),
        **_over_seeds(tallies),
        "cost": None if not cost and (sums["unpriced_calls"] or sums["unseen_usage"]) else cost,
        "independent_trials": not any(one.dependent or one.forked for one in tallies),
        "forked": sum(one.forked for one in tallies),
        "unofficial": unofficial(tallies),
    }


def trials(tallies: Iterable[Tally]) -> int:
    """The most trials that an instance has."""
    return max((len(part.rows) for one in tallies for part in one.instances), default=1)


def pass_rates(tallies: Collection[Tally], k: int) -> Row:
    """`figures` of pass@k and pass^k."""
    known, ends = [], []
    for one in _units(tallies):
        if found := one.chances(k):
            known.append(found)
        low, high = (one.chances(k, 0), one.chances(k, 1)) if one.missing else (found, found)
        if low and high:
            ends.append((low, high))
    result: Row = {"tasks_with_k": min(len(known), sum(bool(one.range) for one in tallies))}
    for n, name in enumerate(("pass_at_k", "pass_hat_k")):
        ranges = [(low[n], high[n]) for low, high in ends]
        result |= figures(name, [one[n] for one in known], ranges)
    return result
