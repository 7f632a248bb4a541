"""A run's figures for the pages, kept in memory and brought up to date task by task."""

import math
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.reports import bounds, report
from harness.reports.changes import agent_changes
from harness.runs.paging import Reader
from harness.runs.rows import Row, is_missing, reward
from harness.runs.store import FILE

MAX_CACHED_ATTEMPTS = 200_000
_SETTLED_SECONDS = 3  # longer than a tick of any file system's clock
_SUMMED = (
    "scored",
    "errors",
    "undecided",
    "missing",
    "skipped",
    "passed",
    "tokens",
    "unpriced_calls",
)


class Tally(NamedTuple):
    """One task's episodes."""

    rows: list[Row]  # by trial
    planned: list[Row]  # those, and the trials that have not finished
    mean: float | None
    bounds: bounds.Bounds | None
    groups: tuple[tuple[str, str], ...]  # such as ("domain", "alloy")
    unofficial: frozenset[str]
    dependent: bool
    cost: float
    scored: int
    errors: int
    undecided: int
    missing: int
    skipped: int
    passed: int
    tokens: int
    unpriced_calls: int


def _tally(task: str, trials: int, attempts: Iterable[Row], topics: dict[str, Row]) -> Tally:
    last = {row["trial"]: row for row in sorted(attempts, key=lambda row: row["attempt"])}
    rows = [last[trial] for trial in sorted(last)]
    statuses = [row["status"] for row in rows]
    planned = report.planned(task, trials, rows, topics)
    counted = [row for row in rows if reward(row) is not None]
    scores, first = bounds.filled(counted, 0.0), (counted or planned)[0]
    labels = first["labels"]
    return Tally(
        rows=rows,
        planned=planned,
        mean=math.fsum(scores) / len(scores) if scores else None,
        bounds=bounds.of_task(planned),
        groups=(
            *[("environment", first["env"])] * bool(first["env"]),
            *[("capability", name) for name in first["capabilities"]],
            *[("domain", str(labels.get("domain")))] * bool(labels.get("domain")),
        ),
        unofficial=frozenset([row["unofficial"] for row in rows if row["unofficial"]]),
        dependent=any(row["dependent"] for row in rows),
        cost=sum([row["cost"] or 0 for row in rows]),
        scored=statuses.count("scored"),
        undecided=len(scores) - statuses.count("scored"),
        missing=sum(map(is_missing, planned)),
        errors=statuses.count("error"),
        skipped=statuses.count("skipped"),
        passed=scores.count(1),
        tokens=sum([row["tokens"] for row in rows]),
        unpriced_calls=sum([row["unpriced_calls"] for row in rows]),
    )


def estimate(tallies: list[Tally]) -> Row:
    means = [one.mean for one in tallies if one.mean is not None]
    reasons = {reason for one in tallies if one.unofficial for reason in one.unofficial}
    ranges = [one.bounds for one in tallies if one.bounds]
    return report.estimate(means, ranges) | {"unofficial": sorted(reasons)}


def breakdowns(tallies: Iterable[Tally]) -> dict[str, dict[str, Row]]:
    """{"domain": {"alloy": its estimate}}, and the same by environment and capability."""
    alike = defaultdict(list)
    members: dict[tuple[str, str], list[Tally]] = defaultdict(list)
    for one in tallies:
        alike[one.groups].append(one)
    for groups, some in alike.items():
        for group in groups:
            members[group] += some
    found: dict[str, dict[str, Row]] = {"environment": {}, "capability": {}, "domain": {}}
    for title, name in sorted(members):
        found[title][name] = estimate(members[title, name])
    return found


@dataclass(frozen=True)
class Digest:
    """A run at one moment. Its figures are worked out once, when they are first asked for."""

    identity: object
    settings: Row = field(default_factory=dict)
    planned: int = 0
    hashes: dict[str, str] = field(default_factory=dict)
    attempts: list[Row] = field(default_factory=list)  # the finished ones, replaced ones too
    tasks: dict[str, Tally] = field(default_factory=dict)
    waiting: list[Row] = field(default_factory=list)  # running, or broken off
    last: int = 0
    identities: dict[str, Row] = field(default_factory=dict)

    @cached_property
    def tallies(self) -> list[Tally]:
        return list(filter(None, map(self.tasks.get, self.hashes)))

    @cached_property
    def episodes(self) -> list[Row]:
        """As `Store.episodes` has them."""
        return [row for one in self.tallies for row in one.rows]

    @cached_property
    def everything(self) -> list[Row]:
        """The episodes, and a row for each that has not finished."""
        return [row for one in self.tallies for row in one.planned]

    @cached_property
    def agent_changes(self) -> list[Row]:
        return agent_changes(self.episodes)

    @cached_property
    def unfinished(self) -> list[Row]:
        """The attempts that have begun, unless a later one has replaced them."""
        latest = {(row["task"], row["trial"]): row for row in self.waiting}
        for task in {task for task, _ in latest} & self.tasks.keys():
            for row in self.tasks[task].rows:
                if row["attempt"] > latest.get((task, row["trial"]), row)["attempt"]:
                    del latest[task, row["trial"]]
        return list(latest.values())

    @cached_property
    def totals(self) -> Row:
        """Named as in a report. With k the most trials, a task that counts has exactly k."""
        columns = dict(zip(Tally._fields, zip(*self.tallies, strict=True), strict=False))
        sums = {name: sum(columns.get(name, ())) for name in (*_SUMMED, "cost")}
        k = max(map(len, columns.get("planned", ())), default=1)
        passes = bounds.pass_figures(columns.get("planned", ()) if k > 1 else (), k)
        return {
            **estimate(self.tallies),
            **sums,
            "episodes": len(self.episodes),
            "k": k,
            **passes,
            "independent_trials": not any(columns.get("dependent", ())),
        }

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Row]]:
        return breakdowns(self.tallies)

    @cached_property
    def sections(self) -> list[Row]:
        return list(report.sections(self.settings, self.everything)["sections"].values())


_digests: OrderedDict[Path, tuple[object, Digest]] = OrderedDict()
_lock = threading.Lock()


def digest(folder: Path) -> Digest:
    """The run as it is now. Only attempts that are new since the last call are read."""
    stamp = _stamp(folder)
    with _lock:
        known, old = _digests.get(folder, (None, Digest(None)))
    new = old if stamp and stamp == known else _updated(old, folder)
    with _lock:
        _digests[folder] = stamp, new
        _digests.move_to_end(folder)
        held = sum(len(one.attempts) for _, one in _digests.values()) if new is not old else 0
        while held > MAX_CACHED_ATTEMPTS and len(_digests) > 1:
            held -= len(_digests.popitem(last=False)[1][1].attempts)
    return new


def _stamp(folder: Path) -> object:
    """Of a run at rest, which need not even be opened again until this changes. Else None."""
    try:
        writing, file = (folder / f"{FILE}-wal").exists(), (folder / FILE).stat()
    except OSError:
        return None
    resting = not writing and time.time() - file.st_ctime > _SETTLED_SECONDS
    return (file.st_ino, file.st_ctime_ns, file.st_size) if resting else None


def _updated(old: Digest, folder: Path) -> Digest:
    with Reader(folder, check=not old.last and not old.settings) as reader:
        settings = reader.settings()
        if old.identity != (identity := settings.get("id", "")) or old.last > reader.last():
            old = Digest(identity)  # the folder has been used again
        rows = reader.since(old.last, [row["attempt"] for row in old.waiting])
        finished = [row for row in rows if row["status"]]
        waiting = sorted((row for row in rows if not row["status"]), key=lambda r: r["attempt"])
        planned = reader.planned()
        if not finished and (settings, planned, waiting) == (
            old.settings,
            old.planned,
            old.waiting,
        ):
            return old
        hashes, trials, topics = reader.hashes(), reader.trials(), reader.topics()
        identities = report.identities(reader)
    tasks, new = dict(old.tasks), report.grouped(finished, lambda row: [row["task"]])
    for task, count in trials.items():
        known = tasks.get(task)
        if not known or task in new or len(known.planned) < count:
            earlier = known.rows if known else []
            tasks[task] = _tally(task, count, earlier + new.get(task, []), topics)
    last = max([old.last, *(row["attempt"] for row in rows)])
    attempts = old.attempts + finished
    return Digest(identity, settings, planned, hashes, attempts, tasks, waiting, last, identities)
