"""Reads of a run whose cost does not grow with it: one attempt, or what is new since last time."""

import json
import os
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from harness.runs import report
from harness.runs.record import Event, ModelCall, ProducedFile, Step, Trajectory
from harness.runs.report import Row
from harness.runs.store import FILE, Store

MAX_CACHED_ATTEMPTS = 200_000
_EVENT: TypeAdapter[ModelCall | Step] = TypeAdapter(Event)
# Each request repeats the whole chat, so a page of calls is read without them.
_LEAN = """CASE WHEN body LIKE '{"kind": "model"%' AND json_valid(body) THEN json_remove(
    json_set(body, '$.request', json('{}')), '$.prompt_token_ids', '$.token_ids', '$.logprobs')
    ELSE body END"""


class Reader(Store):
    """An attempt's number is its row's id. Events and files count from 0 within their attempt."""

    def head(self, attempt: int) -> Trajectory | None:
        """Without events and files."""
        found = self._query("SELECT head FROM attempts WHERE id = ?", attempt)
        return Trajectory(**json.loads(found[0][0])) if found else None

    def row(self, attempt: int) -> Row | None:
        (summary,) = self._query("SELECT summary FROM attempts WHERE id = ?", attempt)[0]
        return self._row(attempt, json.loads(summary)) if summary else None

    def last(self) -> int:
        return int(self._query("SELECT max(id) FROM attempts")[0][0] or 0)

    def counted(self, task: str, trial: int) -> int | None:
        """The attempt that stands for this episode."""
        sql = "SELECT max(id) FROM attempts WHERE task = ? AND trial = ? AND status IS NOT NULL"
        return self._query(sql, task, trial)[0][0]  # type: ignore[no-any-return]

    def event_count(self, attempt: int) -> int:
        return int(self._query("SELECT count(*) FROM events WHERE attempt = ?", attempt)[0][0])

    def steps_before(self, attempt: int, offset: int) -> int:
        sql = """SELECT total(step) FROM (SELECT body LIKE '{"kind": "step"%' AS step FROM events
            WHERE attempt = ? ORDER BY rowid LIMIT ?)"""
        return int(self._query(sql, attempt, offset)[0][0])

    def events(
        self, attempt: int, offset: int, limit: int, whole: bool = False
    ) -> list[ModelCall | Step]:
        sql = f"""SELECT {"body" if whole else _LEAN} FROM events WHERE attempt = ?
            ORDER BY rowid LIMIT ? OFFSET ?"""
        bodies = self._query(sql, attempt, limit, offset)
        return [_EVENT.validate_python(json.loads(body)) for (body,) in bodies]

    def files(
        self, attempt: int, offset: int = 0, limit: int = -1, first_bytes: int = 1 << 30
    ) -> list[ProducedFile]:
        sql = """SELECT path, size, coalesce(substr(content, 1, ?), content) FROM files
            WHERE attempt = ? ORDER BY rowid LIMIT ? OFFSET ?"""  # substr of no bytes is null
        found = self._query(sql, first_bytes, attempt, limit, offset)
        return [ProducedFile(path=os.fsdecode(p), size=s, content=c) for p, s, c in found]

    def since(self, last: int, waiting: list[int]) -> list[Row]:
        """The attempts after `last`, and those in `waiting`. An unfinished one has no status."""
        sql = """SELECT id, task, trial, summary FROM attempts WHERE id > ?1
            UNION ALL SELECT id, task, trial, summary FROM attempts
            WHERE id IN (SELECT value FROM json_each(?2))"""
        rows = []
        for attempt, task, trial, text in self._query(sql, last, json.dumps(waiting)):
            row: Row = {"attempt": attempt, "task": task, "trial": trial, "status": None}
            if text:
                summary = json.loads(text)
                row |= self._row(attempt, summary) | {"finished": summary.get("finished", 0)}
                del row["sandbox"]
            rows.append(row)
        return rows


@dataclass(frozen=True)
class Digest:
    """A run at one moment. Its figures are worked out once, when they are first asked for."""

    identity: object
    settings: Row = field(default_factory=dict)
    planned: int = 0
    hashes: dict[str, str] = field(default_factory=dict)
    attempts: dict[int, Row] = field(default_factory=dict)  # the finished ones
    waiting: list[Row] = field(default_factory=list)  # running, or broken off
    last: int = 0

    @cached_property
    def _counted(self) -> dict[tuple[str, int], Row]:
        rows = (self.attempts[number] for number in sorted(self.attempts))
        return {(row["task"], row["trial"]): row for row in rows if row["task"] in self.hashes}

    @cached_property
    def episodes(self) -> list[Row]:
        """As `Store.episodes` has them."""
        place = {task: number for number, task in enumerate(self.hashes)}
        return sorted(self._counted.values(), key=lambda row: (place[row["task"]], row["trial"]))

    @cached_property
    def unfinished(self) -> list[Row]:
        """The latest attempts that have begun, unless a later one has replaced them."""
        latest = {(row["task"], row["trial"]): row for row in self.waiting}
        return [
            row
            for key, row in latest.items()
            if row["attempt"] > self._counted.get(key, {"attempt": 0})["attempt"]
        ]

    @cached_property
    def totals(self) -> Row:
        trials = max((row["trial"] + 1 for row in self.episodes), default=1)
        return report.totals(self.episodes, [trials]) | {"k": str(trials)}

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Row]]:
        return report.breakdowns(self.episodes)

    @cached_property
    def sections(self) -> list[Row]:
        return list(report.sections(self.settings, self.episodes)["sections"].values())


_digests: OrderedDict[Path, Digest] = OrderedDict()
_lock = threading.Lock()


def digest(folder: Path) -> Digest:
    """The run as it is now. Only attempts that are new since the last call are read."""
    with Reader(folder) as reader:
        settings = reader.settings()
        identity: Any = settings.get("id"), (folder / FILE).stat().st_ino  # it may be made anew
        with _lock:
            old = _digests.get(folder)
        if not old or old.identity != identity:
            old = Digest(identity)
        rows = reader.since(old.last, [row["attempt"] for row in old.waiting])
        finished = {row["attempt"]: row for row in rows if row["status"]}
        waiting = sorted((row for row in rows if not row["status"]), key=lambda r: r["attempt"])
        planned = reader.planned()
        new = old
        if finished or (settings, planned, waiting) != (old.settings, old.planned, old.waiting):
            last = max([old.last, *(row["attempt"] for row in rows)])
            attempts = old.attempts | finished
            new = Digest(identity, settings, planned, reader.hashes(), attempts, waiting, last)
    with _lock:
        _digests[folder] = new
        _digests.move_to_end(folder)
        if new is not old:
            held = sum(len(one.attempts) for one in _digests.values())
            while held > MAX_CACHED_ATTEMPTS and len(_digests) > 1:
                held -= len(_digests.popitem(last=False)[1].attempts)
    return new
