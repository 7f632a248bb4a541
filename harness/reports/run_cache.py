"""A run's figures for the pages, kept in memory and brought up to date task by task."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.reports import report, totals
from harness.reports.changes import agent_changes
from harness.reports.totals import Tally
from harness.runs.database import FILE
from harness.runs.layout import Layout
from harness.runs.paging import Reader
from harness.runs.rows import Row, reward

MAX_CACHED_ATTEMPTS = 200_000
_SETTLED_SECONDS = 3  # longer than a tick of any file system's clock


def _tally(task: str, attempts: Iterable[Row], layout: Layout) -> Tally:
    """Of each episode's last attempt."""
    return Tally(layout.rows(task, sorted(attempts, key=lambda row: row["attempt"])))


def breakdowns(tallies: Iterable[Tally]) -> dict[str, dict[str, Row]]:
    """{"domain": {"alloy": its mean}}, and the same by environment and capability."""
    members: dict[tuple[str, str], list[Tally]] = defaultdict(list)
    for one in tallies:
        row = next((row for row in one.rows if reward(row) is not None), one.rows[0])
        groups = [("environment", row["env"]), ("domain", str(row["labels"].get("domain") or ""))]
        for group in groups + [("capability", name) for name in row["capabilities"]]:
            members[group].append(one)
    found: dict[str, dict[str, Row]] = {"environment": {}, "capability": {}, "domain": {}}
    for (title, name), some in sorted(members.items()):
        if name:
            found[title][name] = totals.mean(some) | {"unofficial": totals.unofficial(some)}
    return found


@dataclass(frozen=True)
class RunState:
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
        """The tally of each task that has one, in the run's order."""
        return list(filter(None, map(self.tasks.get, self.hashes)))

    @cached_property
    def episodes(self) -> list[Row]:
        """As `Store.episodes` has them."""
        return [row for one in self.tallies for row in one.finished]

    @cached_property
    def everything(self) -> list[Row]:
        """The episodes, and a row for each that has not finished."""
        return [row for one in self.tallies for row in one.rows]

    @cached_property
    def agent_changes(self) -> list[Row]:
        """How the agent's inputs changed while the run went on."""
        return agent_changes(self.episodes)

    @cached_property
    def unfinished(self) -> list[Row]:
        """The attempts that have begun, unless a later one has replaced them."""
        latest = {(row["task"], row["instance"], row["trial"]): row for row in self.waiting}
        for task in {key[0] for key in latest} & self.tasks.keys():
            for row in self.tasks[task].finished:
                # Until it ends, an attempt has an instance only where the run chose the seeds.
                for key in ((task, one, row["trial"]) for one in (row["instance"], None)):
                    if row["attempt"] > latest.get(key, row)["attempt"]:
                        del latest[key]
        return list(latest.values())

    @cached_property
    def totals(self) -> Row:
        """Named as in a report. With k the most trials, a task that counts has exactly k."""
        k = totals.trials(self.tallies)
        passes = totals.pass_rates(self.tallies if k > 1 else (), k)
        return totals.overall(self.tallies) | passes | {"k": k}

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Row]]:
        """The mean score by environment, capability and domain."""
        return breakdowns(self.tallies)

    @cached_property
    def sections(self) -> list[Row]:
        """What the environments' own reports add."""
        return list(report.sections(self.settings, self.everything)["sections"].values())


_states: OrderedDict[Path, tuple[object, RunState]] = OrderedDict()
_lock = threading.Lock()


def current(folder: Path) -> RunState:
    """The run as it is now. Only attempts that are new since the last call are read."""
    stamp = _stamp(folder)
    with _lock:
        known, old = _states.get(folder, (None, RunState(None)))
    new = old if stamp and stamp == known else _updated(old, folder)
    with _lock:
        _states[folder] = stamp, new
        _states.move_to_end(folder)
        held = sum(len(one.attempts) for _, one in _states.values()) if new is not old else 0
        while held > MAX_CACHED_ATTEMPTS and len(_states) > 1:
            held -= len(_states.popitem(last=False)[1][1].attempts)
    return new


def _stamp(folder: Path) -> object:
    """Of a run at rest, which need not even be opened again until this changes. Else None."""
    try:
        writing, file = (folder / f"{FILE}-wal").exists(), (folder / FILE).stat()
    except OSError:
        return None
    resting = not writing and time.time() - file.st_ctime > _SETTLED_SECONDS
    return (file.st_ino, file.st_ctime_ns, file.st_size) if resting else None


def _updated(old: RunState, folder: Path) -> RunState:
    with Reader(folder, check=not old.last and not old.settings) as reader:
        settings = reader.settings()
        if old.identity != (identity := settings.get("id", "")) or old.last > reader.last():
            old = RunState(identity)  # the folder has been used again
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
        hashes, layout = reader.hashes(), reader.layout()
        identities = report.identities(reader)
    tasks, new = dict(old.tasks), totals.grouped(finished, lambda row: [row["task"]])
    for task in layout.trials:
        known = tasks.get(task)
        if not known or task in new or len(known.rows) != layout.size(task):
            earlier = known.finished if known else []
            tasks[task] = _tally(task, earlier + new.get(task, []), layout)
    last = max([old.last, *(row["attempt"] for row in rows)])
    attempts = old.attempts + finished
    return RunState(identity, settings, planned, hashes, attempts, tasks, waiting, last, identities)
