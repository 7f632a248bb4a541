"""Finds a text in a run's finished episodes.

A stored model call repeats the whole chat, so the run's file is slow to scan, and it may not be
written to. Each passage is therefore copied once to a temporary database. The copy is made from
what the visitor may see, so that not even a count can tell of anything else.
"""

import functools
import re
import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.reports.run_cache import RunState
from harness.server.ui import formats, passages
from harness.server.ui.pages import Visitor, shown_events
from harness.server.ui.reading import PageReader

_KEPT_INDEXES, _KEPT_QUERIES, _CONTEXT = 8, 32, 60
BATCH = 40_000  # passages that one request copies, so that none waits long on a large run
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE passages (attempt INTEGER, kind TEXT, event INTEGER, label TEXT, text TEXT);
CREATE INDEX by_attempt ON passages (attempt);
"""
_MATCHES = r"""(:kind = '' OR kind = :kind) AND text LIKE :like ESCAPE '\'
    AND (NOT :words OR text REGEXP :pattern)"""


@dataclass(frozen=True)
class Query:
    """A literal text, in which the letters A to Z match either case."""

    text: str
    kind: str = ""  # of passage, or "" for all
    words: bool = False  # not as part of a longer word

    @property
    def pattern(self) -> str:
        """The same as a regular expression."""
        literal = f"(?ai:{re.escape(self.text)})"
        return rf"(?<!\w){literal}(?!\w)" if self.words else literal

    @property
    def parameters(self) -> dict[str, object]:
        """For `_MATCHES`."""
        like = "%" + re.sub(r"[\\%_]", r"\\\g<0>", self.text) + "%"
        return {"kind": self.kind, "like": like, "words": self.words, "pattern": self.pattern}


class Hit(NamedTuple):
    """A passage that matches, with the text around its first match."""

    event: int | None
    label: str
    before: str
    match: str
    after: str


class Index:
    """The passages of one run, for one kind of visitor."""

    def __init__(self) -> None:
        self.pending = 0  # episodes that are still to be copied
        self._lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # a file that goes with it
        self._db.executescript(_SCHEMA)
        self._db.create_function("regexp", 2, lambda pattern, text: bool(re.search(pattern, text)))
        self._copied: dict[int, float] = {}  # when each attempt finished
        self._counts: dict[Query, tuple[int, dict[int, int]]] = {}  # and up to which row

    def update(self, folder: Path, state: RunState, visitor: Visitor) -> None:
        """Copies a batch of the episodes that are new."""
        wanted = {row["attempt"]: row["finished"] for row in state.episodes}
        with self._lock:
            if any(self._copied.get(attempt, when) != when for attempt, when in wanted.items()):
                self._clear()  # the run was restored from a copy, and went another way
            if new := {one: when for one, when in wanted.items() if one not in self._copied}:
                try:
                    self._copy(folder, new, visitor)
                except sqlite3.Error as error:
                    self._clear()
                    raise HarnessError(f"Cannot write the search index: {error}.") from None
            self.pending = len(new.keys() - self._copied.keys())

    def _copy(self, folder: Path, new: dict[int, float], visitor: Visitor) -> None:
        room = BATCH
        with PageReader(folder) as reader:
            for attempt, finished in new.items():
                rows = [
                    (attempt, one.kind, one.event, one.label, formats.storable(one.text))
                    for one in _passages(reader, attempt, visitor)
                    if one.text
                ]
                self._db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", rows)
                self._copied[attempt] = finished
                if (room := room - len(rows)) <= 0:
                    break
        self._db.commit()

    def counts(self, query: Query) -> dict[int, int]:
        """How many passages match, by attempt. Asked again, it scans only those that are new."""
        sql = f"""SELECT attempt, count(*) FROM passages NOT INDEXED
            WHERE rowid > :seen AND {_MATCHES} GROUP BY attempt"""
        with self._lock:
            seen, counts = self._counts.pop(query, (0, {}))
            counts = counts | dict(self._db.execute(sql, query.parameters | {"seen": seen}))
            (last,) = self._db.execute("SELECT max(rowid) FROM passages").fetchone()
            self._counts[query] = last or 0, counts
            if len(self._counts) > _KEPT_QUERIES:
                del self._counts[next(iter(self._counts))]
        return counts

    def hits(self, query: Query, attempt: int, limit: int) -> list[Hit]:
        """The first passages of one attempt that match."""
        sql = f"""SELECT event, label, text FROM passages WHERE attempt = :attempt AND {_MATCHES}
            ORDER BY rowid LIMIT {limit:d}"""
        with self._lock:
            rows = self._db.execute(sql, query.parameters | {"attempt": attempt}).fetchall()
        return [Hit(event, label, *_around(query, text)) for event, label, text in rows]


def _passages(reader: PageReader, attempt: int, visitor: Visitor) -> Iterator[passages.Passage]:
    if head := reader.head(attempt):
        events = shown_events(visitor, head, enumerate(reader.spoken(attempt)))
        yield from passages.of(visitor.shown(head), events)


def _around(query: Query, text: str) -> tuple[str, str, str]:
    found = re.search(query.pattern, text)
    start, end = found.span() if found else (0, 0)
    before, after = text[max(start - _CONTEXT // 2, 0) : start], text[end : end + _CONTEXT]
    if len(before) < start:
        before = f"…{before}"
    return before, text[start:end], f"{after}…" if end + _CONTEXT < len(text) else after


@functools.lru_cache(maxsize=_KEPT_INDEXES)
def _index(folder: Path, identity: object, trusted: bool) -> Index:
    return Index()


def index(folder: Path, state: RunState, visitor: Visitor) -> Index:
    """The run's index for this kind of visitor, brought a batch nearer to `state`."""
    found = _index(folder, state.identity, visitor.trusted)
    found.update(folder, state, visitor)
    return found
