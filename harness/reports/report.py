"""What runs came to, and how they compare. docs/reference/reports.md defines the figures."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.errors import UsageError
from harness.reports import statistics, totals
from harness.reports.changes import agent_changes
from harness.reports.totals import grouped
from harness.runs.rows import is_missing, reward, unfinished
from harness.runs.store import FILE, Store
from harness.tasks import catalog

Row = dict[str, Any]

_BREAKDOWNS: dict[str, Callable[[Row], Iterable[str]]] = {
    "by_env": lambda row: [row["env"]] if row["env"] else [],
    "by_capability": lambda row: row["capabilities"],
    "by_task": lambda row: [row["task"]],
}


def report(folders: Sequence[Path], ks: Sequence[int] = ()) -> Row:
    """The document that `--json` prints. `ks` defaults to 1 and the number of trials."""
    stored = [_read(folder) for folder in {f.resolve(): f for f in folders}.values()]
    everything = [row for _, rows, _ in stored for row in rows]
    trials = min(max((row["trial"] + 1 for row in rows), default=1) for _, rows, _ in stored)
    ks = sorted(set(ks or (1, trials)))
    runs = [facts | _described(rows, ks) | sections(facts, rows) for facts, rows, _ in stored]
    summary = _described(everything, ks) | {
        "lost_cost": sum(run["lost_cost"] for run in runs),
        "runs": runs,
        "comparisons": [
            {"a": a["run"], "b": b["run"], "same_seed": a["seed"] == b["seed"]}
            | compare(a_rows, b_rows, *versions(a_tasks, b_tasks))
            for (a, a_rows, a_tasks), (b, b_rows, b_tasks) in itertools.combinations(stored, 2)
        ],
    }
    keys = ("run", "task", "env", "capabilities", "trial", "status")
    waiting = [{k: row[k] for k in keys} for row in everything if row["status"] == "unfinished"]
    return {"summary": summary, "episodes": _finished(everything), "unfinished": waiting}


def exit_code(summary: Row, strict: bool) -> int:
    """1 for an error or no score at all, and if `strict` for a missing episode. Else 0."""
    lacking = summary["skipped"] or summary["unfinished"]
    return int(bool(summary["errors"] or not summary["scored"] or (strict and lacking)))


def _read(folder: Path) -> tuple[Row, list[Row], dict[str, Row]]:
    """The run's settings, a row for each planned episode, and each task's `identities`."""
    with Store(folder, check=True) as store:
        finished, settings = store.episodes(), store.settings()
        if not settings:
            raise UsageError(f"{folder / FILE} holds no run: it is damaged, or never started.")
        by_task, topics = grouped(finished, lambda row: [row["task"]]), store.topics()
        rows = [
            row | {"run": str(folder)}
            for task, count in store.trials().items()
            for row in planned(task, count, by_task.get(task, []), topics)
        ]
        settings.pop("fixed", None)
        facts = {"lost_cost": store.lost_cost(), "agent_changes": agent_changes(finished)}
        return {"run": str(folder), **settings, **facts}, rows, identities(store)


def planned(task: str, trials: int, rows: list[Row], topics: Mapping[str, Row]) -> list[Row]:
    """A task's finished rows, and one for each trial that has not finished, in order."""
    if len(rows) >= trials:
        return rows
    own = {key: rows[0][key] for key in ("env", "capabilities", "labels")} if rows else {}
    known, about = {row["trial"]: row for row in rows}, topics.get(task, own)
    return [known.get(trial) or unfinished(task, trial, about) for trial in range(trials)]


def _finished(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] != "unfinished"]


def identities(store: Store) -> dict[str, Row]:
    """By task, its content hash and those of the instances that were played."""
    conditions = store.conditions()
    return {
        task: {"": digest}
        | {k: v for k, v in conditions.get(task, {}).items() if k.startswith("instance of ")}
        for task, digest in store.hashes().items()
    }


def versions(a: Mapping[str, Row], b: Mapping[str, Row]) -> tuple[dict[str, str], dict[str, str]]:
    """Two runs' `identities`, as texts that are equal if all that both runs played is equal."""
    shared = {task: sorted(a[task].keys() & b[task].keys()) for task in a.keys() & b.keys()}
    left, right = (
        {task: " ".join(one[task][key] for key in names) for task, names in shared.items()}
        for one in (a, b)
    )
    return left, right


def sections(run: Row, rows: list[Row]) -> Row:
    """A benchmark's own table, from each entry point of `harness.reports` that has one to give.

    It gets the finished episodes, and the others as `run["unfinished_episodes"]`.
    """
    run = run | {"unfinished_episodes": [row for row in rows if row["status"] == "unfinished"]}
    found = {name: make(run, _finished(rows)) for name, make in _section_makers().items()}
    return {"sections": {name: section for name, section in found.items() if section}}


@functools.cache
def _section_makers() -> dict[str, Any]:
    names = sorted(entry_points(group="harness.reports").names)
    return {name: catalog.plugin("harness.reports", name) for name in names}


def _described(rows: list[Row], ks: Sequence[int]) -> Row:
    return _totals(rows, ks) | {
        title: {name: _totals(group, ks) for name, group in grouped(rows, names).items()}
        for title, names in _BREAKDOWNS.items()
    }


def _totals(rows: list[Row], ks: Sequence[int]) -> Row:
    tasks, finished = totals.by_task(rows).values(), _finished(rows)
    overall = totals.overall(tasks)
    by_k = {str(k): totals.pass_rates(tasks, k) for k in ks}
    unpriced = not overall["cost"] and any(row["cost"] is None for row in finished)
    return {
        **overall,
        "standard_error": statistics.standard_error([t.mean for t in tasks if t.mean is not None]),
        **totals.mean(totals.by_task(rows, _passed).values(), "success_rate"),
        **{name: {k: one[name] for k, one in by_k.items()} for name in by_k[str(ks[0])]},
        "cost": None if unpriced else overall["cost"],
        "endings": dict(Counter(row["ending"] for row in rows if row["status"] == "scored")),
        "seconds": round(math.fsum(row["seconds"] for row in finished), 3),
    }


def _passed(row: Row) -> float | None:
    return None if is_missing(row) else float(reward(row) == 1)


def _means_and_ranges(rows: list[Row]) -> tuple[dict[str, float], dict[str, totals.Range]]:
    tasks = totals.by_task(rows).items()
    means = {task: one.mean for task, one in tasks if one.mean is not None}
    return means, {task: one.range for task, one in tasks if one.range}


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def compare(a: list[Row], b: list[Row], a_hashes: dict[str, str], b_hashes: dict[str, str]) -> Row:
    """B less A, paired on the tasks that both scored and that were the same in both.

    The ranges, the interval and `closest_p_value` allow for any score of each missing episode.
    """
    (left, of_a), (right, of_b) = _means_and_ranges(a), _means_and_ranges(b)
    shared = [task for task in left if task in right]
    paired = [task for task in shared if a_hashes[task] == b_hashes[task]]
    differences = [right[task] - left[task] for task in paired]
    both = [task for task in of_a if task in of_b and a_hashes[task] == b_hashes[task]]
    least = [of_b[task][0] - of_a[task][1] for task in both]
    most = [of_b[task][1] - of_a[task][0] for task in both]
    nearest = least if math.fsum(least) > 0 else most if math.fsum(most) < 0 else []
    interval = statistics.difference_interval(least)[0], statistics.difference_interval(most)[1]
    tasks = set(both)

    def span(of: Mapping[str, totals.Range]) -> list[float] | None:
        return [fmean(of[task][end] for task in both) for end in (0, 1)] if both else None

    return {
        "tasks": len(paired),
        "unpaired": len(left.keys() ^ right.keys()),
        "changed": len(shared) - len(paired),
        "missing": sum(is_missing(row) for row in (*a, *b) if row["task"] in tasks),
        "mean_a": _mean([left[task] for task in paired]),
        "mean_b": _mean([right[task] for task in paired]),
        "mean_a_range": span(of_a),
        "mean_b_range": span(of_b),
        "difference": _mean(differences),
        "difference_range": [fmean(least), fmean(most)] if both else None,
        "interval": list(interval) if paired else None,
        "p_value": statistics.paired_p_value(differences) if paired else None,
        "closest_p_value": statistics.paired_p_value(nearest) if paired else None,
        "better": sum(one > 1e-12 for one in differences),
        "worse": sum(one < -1e-12 for one in differences),
    }
