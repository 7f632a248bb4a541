"""What runs came to, and how they compare. docs/reference/reports.md defines the figures."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.errors import UsageError
from harness.reports import bounds, statistics
from harness.reports.changes import agent_changes
from harness.runs.rows import is_missing, reward, unfinished
from harness.runs.store import FILE, Store
from harness.tasks import catalog

Row = dict[str, Any]

_SUMMED = ("tokens", "prompt_tokens", "completion_tokens", "unpriced_calls", "steps", "tool_errors")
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


def grouped(rows: list[Row], names: Callable[[Row], Iterable[str]]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        for name in names(row):
            groups[name].append(row)
    return groups


def _by_task(rows: list[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: [row["task"]])


def _task_means(rows: list[Row]) -> dict[str, float]:
    counted = _by_task([row for row in rows if reward(row) is not None])
    return {task: fmean(bounds.filled(trials, 0.0)) for task, trials in counted.items()}


def _task_bounds(rows: list[Row]) -> dict[str, bounds.Bounds]:
    return {task: one for task, some in _by_task(rows).items() if (one := bounds.of_task(some))}


def estimate(scores: Sequence[float], ranges: Sequence[bounds.Bounds] | None = None) -> Row:
    """The mean of one score for each task. `ranges` also has the tasks with missing episodes."""
    ranges = [(score, score) for score in scores] if ranges is None else ranges
    return {"tasks": len(scores), **bounds.figures("mean_score", scores, ranges)}


def _described(rows: list[Row], ks: Sequence[int]) -> Row:
    return _totals(rows, ks) | {
        title: {name: _totals(group, ks) for name, group in grouped(rows, names).items()}
        for title, names in _BREAKDOWNS.items()
    }


def _totals(everything: list[Row], ks: Sequence[int]) -> Row:
    """Every task weighs the same, however many of its trials were scored."""
    statuses, rows = Counter(row["status"] for row in everything), _finished(everything)
    scores = list(_task_means(rows).values())
    cost = math.fsum(row["cost"] or 0 for row in rows)
    tasks = list(_by_task(everything).values())
    by_k = {str(k): bounds.pass_figures(tasks, k) for k in ks}
    passes = [
        {key: row[key] for key in ("task", "status", "undecided")}
        | {"score": row["score"] and float(row["score"] == 1)}
        for row in everything
    ]
    successes = list(_task_means(passes).values()), list(_task_bounds(passes).values())
    return {
        "episodes": len(rows),
        "scored": statuses["scored"],
        "errors": statuses["error"],
        "undecided": sum(row["undecided"] for row in rows),
        "skipped": statuses["skipped"],
        "unfinished": statuses["unfinished"],
        "missing": sum(map(is_missing, everything)),
        "passed": sum(row["score"] == 1 for row in rows),
        **estimate(scores, list(_task_bounds(everything).values())),
        "standard_error": statistics.standard_error(scores),
        **bounds.figures("success_rate", *successes),
        **{name: {k: one[name] for k, one in by_k.items()} for name in by_k[str(ks[0])]},
        "independent_trials": not any(row["dependent"] for row in rows),
        **{name: sum(row[name] for row in rows) for name in _SUMMED},
        "cost": None if not cost and any(row["cost"] is None for row in rows) else cost,
        "endings": dict(Counter(row["ending"] for row in rows if row["status"] == "scored")),
        "seconds": round(math.fsum(row["seconds"] for row in rows), 3),
        "unofficial": sorted({row["unofficial"] for row in rows if row["unofficial"]}),
    }


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def compare(a: list[Row], b: list[Row], a_hashes: dict[str, str], b_hashes: dict[str, str]) -> Row:
    """B less A, paired on the tasks that both scored and that were the same in both.

    The ranges, the interval and `closest_p_value` allow for any score of each missing episode.
    """
    left, right = _task_means(a), _task_means(b)
    shared = [task for task in left if task in right]
    paired = [task for task in shared if a_hashes[task] == b_hashes[task]]
    differences = [right[task] - left[task] for task in paired]
    of_a, of_b = _task_bounds(a), _task_bounds(b)
    both = [task for task in of_a if task in of_b and a_hashes[task] == b_hashes[task]]
    least = [of_b[task][0] - of_a[task][1] for task in both]
    most = [of_b[task][1] - of_a[task][0] for task in both]
    nearest = least if math.fsum(least) > 0 else most if math.fsum(most) < 0 else []
    interval = statistics.difference_interval(least)[0], statistics.difference_interval(most)[1]
    tasks = set(both)

    def span(of: Mapping[str, bounds.Bounds]) -> list[float] | None:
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
