"""Reads of a run whose cost does not grow with it: one attempt, or what is new since last time."""

import json
import os

from harness.runs.rows import Row
from harness.runs.store import Store
from harness.trajectory import ModelCall, ProducedFile, Step, Trajectory

# In format 1 each call repeats the whole chat, so a page of calls is read without their bulk.
_LEAN = """CASE WHEN body LIKE '{"kind": "model"%' AND json_valid(body) THEN json_remove(
    json_set(body, '$.request', json('{}')), '$.prompt_token_ids', '$.token_ids', '$.logprobs',
    '$.response.prompt_token_ids', '$.response.choices[0].logprobs') ELSE body END"""


class Reader(Store):
    """An attempt's number is its row's id. Events and files count from 0 within their attempt."""

    def head(self, attempt: int) -> Trajectory | None:
        """Without events and files."""
        found = self._query("SELECT head FROM attempts WHERE id = ?", attempt)
        with self._parsing():
            return Trajectory(**json.loads(found[0][0])) if found else None

    def row(self, attempt: int) -> Row | None:
        """The attempt's summary, or None if it has not finished."""
        (summary,) = self._query("SELECT summary FROM attempts WHERE id = ?", attempt)[0]
        return self._rows([(attempt, summary)])[0] if summary else None

    def last(self) -> int:
        """The newest attempt's number, or 0 in an empty run."""
        return int(self._query("SELECT max(id) FROM attempts")[0][0] or 0)

    def counted(self, task: str, trial: int, seed: int | None = None) -> int | None:
        """The attempt that stands for this episode."""
        sql = """SELECT max(id) FROM attempts WHERE task = ? AND trial = ? AND status IS NOT NULL
            AND (seed = ? OR seed IS NULL)"""
        return self._query(sql, task, trial, str(seed))[0][0]  # type: ignore[no-any-return]

    def event_count(self, attempt: int) -> int:
        """How many steps and model calls the attempt has stored so far."""
        return int(self._query("SELECT count(*) FROM events WHERE attempt = ?", attempt)[0][0])

    def steps_before(self, attempt: int, offset: int) -> int:
        """How many of the attempt's first `offset` events are steps."""
        sql = """SELECT total(step) FROM (SELECT body LIKE '{"kind": "step"%' AS step FROM events
            WHERE attempt = ? ORDER BY rowid LIMIT ?)"""
        return int(self._query(sql, attempt, offset)[0][0])

    def events(
        self, attempt: int, offset: int, limit: int, whole: bool = False
    ) -> list[ModelCall | Step]:
        """Up to `limit` events from `offset`. Unless `whole`, their bulk is left out."""
        sql = f"""SELECT {"body" if whole else _LEAN} FROM events WHERE attempt = ?
            ORDER BY rowid LIMIT ? OFFSET ?"""
        return self._events(sql, [attempt, limit, offset], whole)

    def files(
        self, attempt: int, offset: int = 0, limit: int = -1, first_bytes: int = 1 << 30
    ) -> list[ProducedFile]:
        """Up to `limit` files from `offset`, each cut to `first_bytes`."""
        sql = """SELECT path, size, coalesce(substr(content, 1, ?), content) FROM files
            WHERE attempt = ? ORDER BY rowid LIMIT ? OFFSET ?"""  # substr of no bytes is null
        found = self._query(sql, first_bytes, attempt, limit, offset)
        return [ProducedFile(path=os.fsdecode(p), size=s, content=c) for p, s, c in found]

    def since(self, last: int, waiting: list[int]) -> list[Row]:
        """The attempts after `last`, and those in `waiting`. An unfinished one has no status."""
        sql = """SELECT id, task, trial, seed, summary FROM attempts WHERE id > ?1
            UNION ALL SELECT id, task, trial, seed, summary FROM attempts
            WHERE id IN (SELECT value FROM json_each(?2))"""
        found = self._query(sql, last, json.dumps(waiting))
        finished = iter(self._rows([(one[0], one[-1]) for one in found if one[-1]], "finished"))
        rows = []
        for attempt, task, trial, seed, text in found:
            row = {"attempt": attempt, "task": task, "trial": trial, "instance": seed}
            row |= next(finished) if text else {"status": None}
            row.pop("sandbox", None)
            rows.append(row)
        return rows
