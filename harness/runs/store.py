"""A run folder: one SQLite file, written as the episodes go. docs/runs.md has the format."""

import contextlib
import fcntl
import functools
import json
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from harness.errors import HarnessError, UsageError
from harness.runs.record import ModelCall, ProducedFile, Step, Trajectory

FORMAT = 1
FILE = "run.db"
_SCHEMA = """
CREATE TABLE run (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tasks (id TEXT PRIMARY KEY, hash TEXT NOT NULL, trials INTEGER NOT NULL);
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, task TEXT NOT NULL, trial INTEGER NOT NULL,
    status TEXT, summary TEXT, head TEXT NOT NULL);
CREATE INDEX attempts_by_episode ON attempts (task, trial);
CREATE TABLE events (attempt INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX events_by_attempt ON events (attempt);
CREATE TABLE files (
    attempt INTEGER NOT NULL, path BLOB NOT NULL, size INTEGER NOT NULL, content BLOB);
CREATE INDEX files_by_attempt ON files (attempt);
"""
# An episode is its last finished attempt. Earlier and broken-off ones stay, and are not counted.
_EPISODES = """
SELECT attempts.id, summary FROM attempts JOIN tasks ON tasks.id = task WHERE attempts.id IN
    (SELECT max(id) FROM attempts WHERE status IS NOT NULL {} GROUP BY task, trial)
ORDER BY tasks.rowid, trial
"""


class StoreError(HarnessError):
    """The run cannot be written, so it stops."""


def load_run(folder: str | os.PathLike[str]) -> Iterator[Trajectory]:
    """A stored run's episodes, one at a time."""
    with Store(Path(folder)) as store:
        yield from store.trajectories()


class Store:
    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.folder, self._write = folder, write
        self._lock = threading.RLock()
        self._exit = contextlib.ExitStack()
        if not write and not (folder / FILE).is_file():
            raise UsageError(f"{folder} is not a run folder: it has no {FILE}.")
        try:
            self._open()
        except BaseException as error:
            self._exit.close()
            if isinstance(error, OSError | sqlite3.Error):
                raise UsageError(f"Cannot open the run in {folder}: {error}.") from None
            raise

    def _open(self) -> None:
        if self._write:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = self._exit.enter_context(open(self.folder / "lock", "w"))  # noqa: SIM115
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"Another run is writing to {self.folder}: use another --out."
                ) from None
            # Closing is not enough, while a child that is being started has a copy.
            self._exit.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        address = (self.folder / FILE).absolute().as_uri() + ("" if self._write else "?mode=ro")
        self._db = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
        self._exit.callback(self._db.close)
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        empty = not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if self._write and empty:
            self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
        elif version > FORMAT:
            raise UsageError(
                f"{self.folder} has run format {version}: upgrade mat-harness to read it."
            )
        elif version != FORMAT:
            raise UsageError(f"{self.folder / FILE} is not a run of mat-harness.")
        if self._write:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            if self._write:  # back to one file, which opens from a read-only copy too
                with contextlib.suppress(sqlite3.Error):
                    self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
            self._exit.close()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot use {self.folder / FILE}: {error}. Once that is mended, the run resumes."
            ) from None

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(sql, values).fetchall()

    def settings(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self._query("SELECT key, value FROM run")}

    def plan(
        self, fixed: Mapping[str, Any], selectors: list[str], hashes: Mapping[str, str], trials: int
    ) -> None:
        """Record what is to be run, unless the folder has scores of another kind."""
        stored = self.settings()
        if fixed and self._query("SELECT 1 FROM attempts WHERE status = 'scored' LIMIT 1"):
            for key, value in json.loads(json.dumps(fixed)).items():
                if stored.get(key) != value:
                    was, now = json.dumps(stored.get(key)), json.dumps(value)
                    raise UsageError(
                        f"{self.folder} has the {key} {was}, not {now}: use another --out."
                    )
        changed = """SELECT 1 FROM tasks WHERE id = ?1 AND hash != ?2 AND EXISTS
            (SELECT 1 FROM attempts WHERE task = ?1 AND status = 'scored')"""
        for task, digest in hashes.items():
            if self._query(changed, task, digest):
                raise UsageError(
                    f"{task} or its grader has changed since {self.folder} ran: restore the "
                    "variables and data that it ran with, or use another --out."
                )
        values = {
            **fixed,
            "id": stored.get("id") or uuid.uuid4().hex,
            "selectors": list(dict.fromkeys(stored.get("selectors", []) + selectors)),
        }
        with self._transaction() as db:
            db.executemany(
                "REPLACE INTO run VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()]
            )
            db.executemany(
                "INSERT INTO tasks VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
                " SET hash = excluded.hash, trials = max(trials, excluded.trials)",
                [(task, digest, trials) for task, digest in hashes.items()],
            )

    def planned(self) -> int:
        return int(self._query("SELECT total(trials) FROM tasks")[0][0])

    def scored(self) -> set[tuple[str, int]]:
        return set(self._query("SELECT task, trial FROM attempts WHERE status = 'scored'"))

    def begin(self, trajectory: Trajectory) -> int:
        row = trajectory.task, trajectory.trial, _head(trajectory)
        with self._transaction() as db:
            return (
                db.execute(
                    "INSERT INTO attempts (task, trial, head) VALUES (?, ?, ?)", row
                ).lastrowid
                or 0
            )

    def append(self, attempt: int, event: ModelCall | Step) -> None:
        self._query("INSERT INTO events VALUES (?, ?)", attempt, json.dumps(event.model_dump()))

    def finish(self, attempt: int, trajectory: Trajectory) -> None:
        files = [(attempt, os.fsencode(f.path), f.size, f.content) for f in trajectory.files]
        row = (
            trajectory.status,
            json.dumps(summarise(trajectory) | {"finished": time.time()}, default=str),
            _head(trajectory),
            attempt,
        )
        with self._transaction() as db:
            db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", files)
            db.execute("UPDATE attempts SET status = ?, summary = ?, head = ? WHERE id = ?", row)

    def episodes(self) -> list[dict[str, Any]]:
        return [self._row(n, json.loads(text)) for n, text in self._query(_EPISODES.format(""))]

    def _row(self, attempt: int, summary: dict[str, Any]) -> dict[str, Any]:
        """A summary is only a cache: one that lacks some of today's fields is made again."""
        try:
            return {field: summary[field] for field in _fields()}
        except KeyError:
            return summarise(self._load(attempt))

    def hashes(self) -> dict[str, str]:
        return dict(self._query("SELECT id, hash FROM tasks ORDER BY rowid"))

    def lost_cost(self) -> float:
        """What the attempts that do not count have cost: retried, broken off or still running."""
        counted = "SELECT max(id) FROM attempts WHERE status IS NOT NULL GROUP BY task, trial"
        sql = f"""SELECT total(json_extract(body, '$.cost')) FROM events WHERE attempt IN
            (SELECT id FROM attempts WHERE id NOT IN ({counted}))"""
        return float(self._query(sql)[0][0])

    def trajectories(self, task: str | None = None, files: bool = True) -> Iterator[Trajectory]:
        condition, values = ("AND task = ?", [task]) if task else ("", [])
        for attempt in [row[0] for row in self._query(_EPISODES.format(condition), *values)]:
            yield self._load(attempt, files)

    def _load(self, attempt: int, files: bool = False) -> Trajectory:
        head = json.loads(self._query("SELECT head FROM attempts WHERE id = ?", attempt)[0][0])
        events = self._query("SELECT body FROM events WHERE attempt = ? ORDER BY rowid", attempt)
        sql = "SELECT path, size, content FROM files WHERE attempt = ? ORDER BY rowid"
        kept = self._query(sql, attempt) if files else []
        return Trajectory(
            **head,
            events=[json.loads(body) for (body,) in events],
            files=[ProducedFile(path=os.fsdecode(p), size=s, content=c) for p, s, c in kept],
        )


@functools.cache
def _fields() -> list[str]:
    return list(summarise(Trajectory(task="", env="", task_hash="", seed=0)))


def _head(trajectory: Trajectory) -> str:
    return json.dumps(trajectory.model_dump(exclude={"events", "files"}), default=str)


def summarise(trajectory: Trajectory) -> dict[str, Any]:
    """An episode's row in a report."""
    score = trajectory.score
    weighed = [c for c in score.criteria if c.weight or c.axis == "grounding"] if score else []
    failed = [c for c in (*(score.contract if score else ()), *weighed) if not c.passed]
    policy = [call for call in trajectory.model_calls if call.role == "policy"]
    counted = [trajectory.reported] if trajectory.reported else policy
    unpriced = sum(call.cost is None for call in trajectory.model_calls)
    named = trajectory.labels.get("capabilities") or trajectory.labels.get("capability") or []
    return {
        "task": trajectory.task,
        "env": trajectory.env,
        "capabilities": [str(one) for one in (named if isinstance(named, list) else [named])],
        "trial": trajectory.trial,
        "dependent": trajectory.dependent,
        "seed": trajectory.seed,
        "status": trajectory.status,
        "score": score.score if score else None,
        "reason": trajectory.reason
        or (f"{failed[0].name}: {failed[0].reason}" if failed else None),
        "unofficial": score.unofficial if score else None,
        "formula": score.formula if score else None,
        "ending": trajectory.ending,
        "steps": len(trajectory.steps),
        "tool_errors": sum(step.failed for step in trajectory.steps),
        "tokens": trajectory.tokens,
        "prompt_tokens": sum(one.prompt_tokens for one in counted),
        "completion_tokens": sum(one.completion_tokens for one in counted),
        "cost": None if unpriced and not trajectory.cost else trajectory.cost,
        "unpriced_calls": unpriced,
        "seconds": round(sum(trajectory.timings.values()), 3),
        "sandbox": trajectory.sandbox,
        "labels": trajectory.labels,
        "criteria": {one.name: one.score for one in score.criteria} if score else {},
    }
