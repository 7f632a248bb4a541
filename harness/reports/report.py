"""What runs came to, and how they compare. docs/reference/reports.md defines the figures."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.reports import rescored, totals
from harness.reports.changes import agent_changes
from harness.reports.comparison import compare as compare
from harness.reports.comparison import versions as versions
from harness.reports.totals import grouped
from harness.runs.database import FILE
from harness.runs.rows import is_missing, reward
from harness.runs.store import Store
from harness.tasks import catalog

Row = dict[str, Any]

_BREAKDOWNS: dict[str, Callable[[Row], Iterable[str]]] = {
    "by_env": lambda row: [row["env"]] if row["env"] else [],
    "by_capability": lambda row: row["capabilities"],
    "by_task": lambda row: [row["task"]],
}
_SCORES = ("mean_", "success_rate", "pass_at_k", "pass_hat_k", "standard_error", "seeds_interval")
_PLAYER = ("agent", "model", "protocol", "judge", "host_model", "tool_verbosity")


class _Stored(NamedTuple):
    facts: Row  # its settings
    rows: list[Row]  # one for each planned episode
    identities: dict[str, Row]
    player: list[object]  # equal for runs whose scores may be pooled


def report(folders: Sequence[Path], ks: Sequence[int] = (), baseline: Path | None = None) -> Row:
    """The document that `--json` prints. `ks` defaults to 1 and the number of trials.

    Every pair of runs is compared, or else each run with `baseline`, which is one of them.
    """
    stored = [_read(folder) for folder in {f.resolve(): f for f in folders}.values()]
    everything = [row for one in stored for row in one.rows]
    trials = min(totals.trials(totals.by_task(one.rows).values()) for one in stored)
    ks = sorted(set(ks or (1, trials)))
    described = [_described(one.rows, ks) for one in stored]
    runs = [
        one.facts | own | sections(one.facts, one.rows)
        for one, own in zip(stored, described, strict=True)
    ]
    pairs = list(itertools.combinations(stored, 2))
    if baseline:
        first = next(one for one in stored if one.facts["run"] == str(baseline))
        pairs = [(first, one) for one in stored if one is not first]
    summary = described[0] if len(stored) == 1 else _described(everything, ks)
    pooled = all(one.player == stored[0].player for one in stored)
    summary = (summary if pooled else _without_scores(summary)) | {
        "pooled": pooled,
        "lost_cost": sum(run["lost_cost"] for run in runs),
        "runs": runs,
        "comparisons": [_compared(a, b, len(pairs)) for a, b in pairs],
    }
    keys = ("run", "task", "env", "capabilities", "trial", "seed", "instance", "status")
    waiting = [{k: row[k] for k in keys} for row in everything if row["status"] == "unfinished"]
    return {"summary": summary, "episodes": _finished(everything), "unfinished": waiting}


def _compared(a: _Stored, b: _Stored, family: int) -> Row:
    left, right = versions(a.identities, b.identities, (a.facts, b.facts))
    names = {"a": a.facts["run"], "b": b.facts["run"]}
    return names | compare(a.rows, b.rows, left, right, family)


def _without_scores(figures: Row) -> Row:
    """Counts and usage add up over different players, but a mean of theirs would be nobody's."""
    found = {}
    for name, value in figures.items():
        if name in _BREAKDOWNS:
            value = {group: _without_scores(own) for group, own in value.items()}
        elif name.startswith(_SCORES):
            value = dict.fromkeys(value) if isinstance(value, dict) else None
        found[name] = value
    return found


def exit_code(summary: Row, strict: bool) -> int:
    """1 for an error or no score at all, and if `strict` for a missing episode. Else 0."""
    lacking = summary["skipped"] or summary["unfinished"]
    return int(bool(summary["errors"] or not summary["scored"] or (strict and lacking)))


def _read(folder: Path) -> _Stored:
    with Store(folder, check=True) as store:
        finished, settings = store.episodes(), store.settings()
        if not settings:
            raise UsageError(f"{folder / FILE} holds no run: it is damaged, or never started.")
        by_task, layout = grouped(finished, lambda row: [row["task"]]), store.layout()
        rows = [
            row | {"run": str(folder)}
            for task in layout.trials
            for row in layout.rows(task, by_task.get(task, []))
        ]
        settings.pop("fixed", None)
        facts = {"run": str(folder), **settings, "lost_cost": store.lost_cost()}
        facts["agent_changes"] = agent_changes(finished)
        facts["rescored"] = rescored.changes(finished) if "rescored_from" in settings else None
        player = [*map(settings.get, _PLAYER), store.conditions("")]
        player += [settings["id"]] if facts["rescored"] else []  # its graders are its own
        return _Stored(facts, rows, identities(store), player)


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
    return {
        **overall,
        "standard_error": totals.standard_error(tasks),
        **totals.mean(totals.by_task(rows, _passed).values(), "success_rate"),
        **{name: {k: one[name] for k, one in by_k.items()} for name in by_k[str(ks[0])]},
        "mean_measures": totals.measures(tasks),
        "endings": dict(Counter(row["ending"] for row in rows if row["status"] == "scored")),
        "seconds": round(math.fsum(row["seconds"] for row in finished), 3),
    }


def _passed(row: Row) -> float | None:
    return None if is_missing(row) else float(reward(row) == 1)
