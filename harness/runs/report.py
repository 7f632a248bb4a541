"""What runs came to, and how they compare. Errors and skips are counted, and never averaged."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import catalog
from harness.runs.store import Store
from harness.scoring import statistics

Row = dict[str, Any]

_SUMMED = ("tokens", "prompt_tokens", "completion_tokens", "unpriced_calls", "steps", "tool_errors")
_BREAKDOWNS: dict[str, Callable[[Row], Iterable[str]]] = {
    "by_env": lambda row: [row["env"]],
    "by_capability": lambda row: row["capabilities"],
    "by_task": lambda row: [row["task"]],
}


def report(folders: Sequence[Path], ks: Sequence[int] = ()) -> Row:
    """The document that `--json` prints. `ks` defaults to 1 and the number of trials."""
    stored = [_read(folder) for folder in {f.resolve(): f for f in folders}.values()]
    episodes = [row for _, rows, _ in stored for row in rows]
    trials = min(max((row["trial"] + 1 for row in rows), default=1) for _, rows, _ in stored)
    ks = sorted(set(ks or (1, trials)))
    runs = [facts | _described(rows, ks) | sections(facts, rows) for facts, rows, _ in stored]
    summary = _described(episodes, ks) | {
        "unfinished": sum(run["unfinished"] for run in runs),
        "lost_cost": sum(run["lost_cost"] for run in runs),
        "runs": runs,
        "comparisons": [
            {"a": a["run"], "b": b["run"], "same_seed": a["seed"] == b["seed"]}
            | compare(a_rows, b_rows, a_hashes, b_hashes)
            for (a, a_rows, a_hashes), (b, b_rows, b_hashes) in itertools.combinations(stored, 2)
        ],
    }
    return {"summary": summary, "episodes": episodes}


def exit_code(summary: Row, strict: bool) -> int:
    lacking = summary["skipped"] or summary["unfinished"]
    return int(bool(summary["errors"] or not summary["scored"] or (strict and lacking)))


def _read(folder: Path) -> tuple[Row, list[Row], dict[str, str]]:
    with Store(folder) as store:
        rows = [row | {"run": str(folder)} for row in store.episodes()]
        left = {"unfinished": store.planned() - len(rows), "lost_cost": store.lost_cost()}
        return {"run": str(folder), **store.settings(), **left}, rows, store.hashes()


def sections(run: Row, rows: list[Row]) -> Row:
    """A benchmark's own table, from each entry point of `harness.reports` that has one to give."""
    found = {name: make(run, rows) for name, make in _section_makers().items()}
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


def _scored_by_task(rows: list[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: [row["task"]] * (row["status"] == "scored"))


def _task_means(rows: list[Row]) -> dict[str, float]:
    return {
        task: math.fsum(row["score"] for row in trials) / len(trials)
        for task, trials in _scored_by_task(rows).items()
    }


def estimate(scores: Sequence[float]) -> Row:
    """The mean of one score for each task, with its interval."""
    return {
        "tasks": len(scores),
        "mean_score": _mean(scores),
        "mean_score_interval": _interval(scores),
    }


def _described(rows: list[Row], ks: Sequence[int]) -> Row:
    return _totals(rows, ks) | {
        title: {name: _totals(group, ks) for name, group in grouped(rows, names).items()}
        for title, names in _BREAKDOWNS.items()
    }


def _totals(rows: list[Row], ks: Sequence[int]) -> Row:
    """Every task weighs the same, however many of its trials were scored."""
    statuses, tasks = Counter(row["status"] for row in rows), list(_scored_by_task(rows).values())
    scores = [fmean(row["score"] for row in task) for task in tasks]
    successes = [fmean(row["score"] == 1 for row in task) for task in tasks]
    cost = math.fsum(row["cost"] or 0 for row in rows)
    by_k = {str(k): [chances for task in tasks if (chances := _chances(task, k))] for k in ks}
    return {
        "episodes": len(rows),
        "scored": statuses["scored"],
        "errors": statuses["error"],
        "skipped": statuses["skipped"],
        "passed": sum(row["score"] == 1 for row in rows),
        **estimate(scores),
        "standard_error": statistics.standard_error(scores),
        "success_rate": _mean(successes),
        "success_rate_interval": _interval(successes),
        "pass_at_k": {k: _mean([one[0] for one in found]) for k, found in by_k.items()},
        "pass_at_k_interval": {
            k: _interval([one[0] for one in found]) for k, found in by_k.items()
        },
        "pass_hat_k": {k: _mean([one[1] for one in found]) for k, found in by_k.items()},
        "pass_hat_k_interval": {
            k: _interval([one[1] for one in found]) for k, found in by_k.items()
        },
        "tasks_with_k": {k: len(found) for k, found in by_k.items()},
        "independent_trials": not any(row["dependent"] for row in rows),
        **{name: sum(row[name] for row in rows) for name in _SUMMED},
        "cost": None if not cost and any(row["cost"] is None for row in rows) else cost,
        "endings": dict(Counter(row["ending"] for row in rows if row["status"] == "scored")),
        "seconds": round(math.fsum(row["seconds"] for row in rows), 3),
        "unofficial": sorted({row["unofficial"] for row in rows if row["unofficial"]}),
    }


def _chances(task: list[Row], k: int) -> tuple[float, float] | None:
    """pass@k and pass^k, if the task has k scored trials."""
    passes = [row["score"] == 1 for row in task]
    if len(passes) < k:
        return None
    if any(row["dependent"] for row in task):  # a later trial had help, so only the order counts
        return float(any(passes[:k])), float(all(passes[:k]))
    counts = len(passes), sum(passes), k
    return statistics.pass_at_k(*counts), statistics.pass_hat_k(*counts)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _interval(values: Sequence[float]) -> list[float] | None:
    return list(statistics.interval(values)) if values else None


def compare(a: list[Row], b: list[Row], a_hashes: dict[str, str], b_hashes: dict[str, str]) -> Row:
    """B less A, paired on the tasks that both scored and that were the same in both."""
    left, right = _task_means(a), _task_means(b)
    shared = [task for task in left if task in right]
    paired = [task for task in shared if a_hashes[task] == b_hashes[task]]
    differences = [right[task] - left[task] for task in paired]
    return {
        "tasks": len(paired),
        "unpaired": len(left.keys() ^ right.keys()),
        "changed": len(shared) - len(paired),
        "mean_a": _mean([left[task] for task in paired]),
        "mean_b": _mean([right[task] for task in paired]),
        "difference": _mean(differences),
        "interval": list(statistics.difference_interval(differences)) if paired else None,
        "p_value": statistics.paired_p_value(differences) if paired else None,
        "better": sum(one > 1e-12 for one in differences),
        "worse": sum(one < -1e-12 for one in differences),
    }
