"""A run folder: one SQLite file, written as the episodes go. See docs/reference/runs.md."""

import contextlib
import fcntl
import functools
import json
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness.errors import HarnessError, UsageError
from harness.messages import one_line
from harness.runs import damage, events, rows, schema
from harness.runs.layout import Layout
from harness.trajectory import ModelCall, ProducedFile, Step, Trajectory

FILE = "run.db"
SWEEP_FILE = "sweep.json"
_REQUIRED = ("agent", "model", "protocol", "seed")
_COUNTS = "(status = 'scored' OR (status = 'error' AND json_extract(summary, '$.undecided')))"
# An episode is its last finished attempt. Earlier and broken-off ones stay, and are not counted.
_LAST = "SELECT max(id) FROM attempts WHERE status IS NOT NULL {} GROUP BY task, seed, trial"
_EPISODES = f"""SELECT attempts.id, summary FROM attempts JOIN tasks ON tasks.id = task
    WHERE attempts.id IN ({_LAST}) ORDER BY tasks.rowid, seed, trial"""
# A generator's instances are among the conditions, under names that begin alike.
_GENERATED = """SELECT id FROM tasks WHERE (EXISTS (SELECT 1 FROM instances WHERE task = id)
    OR EXISTS (SELECT 1 FROM conditions WHERE name
        BETWEEN 'instance of ' || id || ' from' AND 'instance of ' || id || ' from~'))"""
_WAITS = (0.002,) * 25 + (0.05,) * 10  # seconds, for a page that is looking at the run just now


class StoreError(HarnessError):
    """The run cannot be written, so it stops."""


class Damaged(StoreError, UsageError):
    """The run's file is not as it was written, so no result is given from it."""


def load_run(folder: str | os.PathLike[str]) -> Iterator[Trajectory]:
    """A stored run's episodes, one at a time. A damaged run raises before it yields any."""
    with Store(Path(folder), check=True) as store:
        yield from store.trajectories()


class Store:
    """`check` reads the whole file first, and raises Damaged if any of it is lost or altered."""

    def __init__(self, folder: Path, *, write: bool = False, check: bool = False) -> None:
        self.folder, self._write = folder, write
        self._lock = threading.RLock()
        self._exit = contextlib.ExitStack()
        if not write and not (folder / FILE).is_file():
            raise UsageError(_no_run(folder))
        self._untouched = write
        try:
            self._open()
            if check:
                self._check()
        except BaseException as error:
            self._exit.close()
            if damage.is_sign(error):
                raise self._damaged(error) from None
            if isinstance(error, OSError | sqlite3.Error):
                raise UsageError(f"Cannot open the run in {folder / FILE}: {error}.") from None
            raise

    def _open(self) -> None:
        if self._write:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = self._exit.enter_context(open(self.folder / "lock", "w"))  # noqa: SIM115
            for wait in (*_WAITS, None):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if wait is None:
                    raise UsageError(f"Another run is writing to {self.folder}: use another --out.")
                time.sleep(wait)
            # Closing is not enough, while a child that is being started has a copy.
            self._exit.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            if not (self.folder / FILE).exists():
                schema.create(self.folder / FILE)
        address = (self.folder / FILE).absolute().as_uri() + ("" if self._write else "?mode=ro")
        self._db = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
        self._exit.callback(self._db.close)
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > schema.FORMAT:
            raise UsageError(
                f"{self.folder / FILE} has run format {version}: upgrade mat-harness to read it."
            )
        if version < 1:
            raise self._damaged("it is empty, or is not a run of mat-harness")
        if version == 1:
            schema.adapt(self._db)

    def _check(self) -> None:
        if fault := damage.find(self._db, self.folder / FILE):
            raise self._damaged(fault)
        with self._parsing():
            if fault := events.damage(self._db):
                raise self._damaged(fault)
        planned, settings = self.hashes(), self.settings()
        named = settings.get("fixed", _REQUIRED if settings.keys() & _REQUIRED else ())
        if planned and (lacking := {"selectors", *named} - settings.keys()):
            raise self._damaged(f"the setting {min(lacking)} is missing")
        if self.topics().keys() - self.hashes().keys():
            raise self._damaged("a task is missing")
        self.conditions()
        for (attempt,) in self._query("SELECT id FROM attempts WHERE status IS NOT NULL"):
            with self._parsing():
                self._check_attempt(attempt)
        self.lost_cost()  # reads the other attempts' events

    def _check_attempt(self, attempt: int) -> None:
        sql = "SELECT task, trial, status, seed, summary FROM attempts WHERE id = ?"
        *columns, seed, text = self._query(sql, attempt)[0]
        summary = json.loads(text)
        if "checksum" in summary:
            count, checksum = summary.pop("checksum")
            sound = checksum == damage.checksum(self._db, attempt, json.dumps(summary), count)
        else:  # of the first release: its summary can only be compared with its trajectory
            again = rows.summarise(self._load(attempt, files=True))
            sound = all(summary[key] == again[key] for key in ("score", "steps", "tokens"))
        sound = sound and seed in (None, summary["seed"])
        if not sound or columns != [summary[key] for key in ("task", "trial", "status")]:
            raise self._damaged(f"attempt {attempt} is not as it was written")

    def _damaged(self, cause: object) -> Damaged:
        return Damaged(
            f"{self.folder / FILE} is damaged: {one_line(cause, 200).rstrip('.')}. Restore it from "
            "a copy, or run again into another folder."
        )

    @contextlib.contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self._damaged(f"a row cannot be read ({type(error).__name__})") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            # Back to one file, which opens from a read-only copy too.
            for wait in (0, *_WAITS) if self._write else ():
                time.sleep(wait)
                with contextlib.suppress(sqlite3.Error):
                    self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
                    break
            self._exit.close()

    @contextlib.contextmanager
    def _transaction(self, writes: bool = True) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                if writes and self._untouched:  # no sooner, so that a refusal changes no byte
                    self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                    schema.extend(self._db)
                    self._untouched = False
                yield self._db
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if damage.is_sign(error):
                raise self._damaged(error) from None
            raise StoreError(
                f"Cannot use {self.folder / FILE}: {error}. Once that is mended, the run resumes."
            ) from None

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._transaction(writes=sql.startswith(("INSERT", "REPLACE"))) as db:
            return db.execute(sql, values).fetchall()

    def settings(self) -> dict[str, Any]:
        """What the run was started with."""
        with self._parsing():
            return {
                key: json.loads(text) for key, text in self._query("SELECT key, value FROM run")
            }

    def plan(
        self,
        fixed: Mapping[str, Any],
        selectors: list[str],
        hashes: Mapping[str, str],
        trials: int,
        conditions: Mapping[str, Mapping[str, str]] | None = None,
        topics: Mapping[str, rows.Row] | None = None,
        seeds: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """Record what is to be run, unless the folder has scores of another kind.

        `conditions`, `topics` and `seeds` are by task. The conditions of the whole run are under
        "". A task without `seeds` is played at the run's own.
        """
        stored, conditions = self.settings(), conditions or {}
        self.refuse_other(fixed, hashes, conditions)
        values = {
            **fixed,
            "id": stored.get("id") or uuid.uuid4().hex,
            "selectors": list(dict.fromkeys(stored.get("selectors", []) + selectors)),
        }
        if fixed:
            values |= {"invocations": stored.get("invocations", 0) + 1, "fixed": [*fixed]}
        sql, own = "SELECT 1 FROM instances WHERE task = ? LIMIT 1", (stored | values).get("seed")
        again = {task: [own] for task in hashes if own is not None and self._query(sql, task)}
        with self._transaction() as db:
            schema.add_instances(db, {**again, **(seeds or {})}, trials)
            db.executemany(
                "REPLACE INTO run VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()]
            )
            db.executemany(
                "INSERT INTO tasks VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
                " SET hash = excluded.hash, trials = max(trials, excluded.trials)",
                [(task, digest, trials) for task, digest in hashes.items()],
            )
            db.executemany(
                "REPLACE INTO conditions VALUES (?, ?, ?)",
                [(name, task, one[name]) for task, one in conditions.items() for name in one],
            )
            db.executemany(
                "REPLACE INTO topics VALUES (?, ?)",
                [(task, json.dumps(one, default=str)) for task, one in (topics or {}).items()],
            )

    def refuse_other(
        self,
        fixed: Mapping[str, Any],
        hashes: Mapping[str, str],
        conditions: Mapping[str, Mapping[str, str]],
    ) -> None:
        """Raises the UsageError that `plan` would, and writes nothing."""
        stored = self.settings()
        if fixed and "rescored_from" in stored.keys() - fixed.keys():
            raise UsageError(
                f"{self.folder} is a rescoring, and takes no new episodes: use another --out. "
                "With --from and --outcome missing, that plays the instances that were flagged."
            )
        resumed = bool(fixed and self._query(f"SELECT 1 FROM attempts WHERE {_COUNTS} LIMIT 1"))
        if resumed and conditions and "invocations" not in stored:
            raise UsageError(
                f"{self.folder} was run by an earlier mat-harness, which did not record enough to "
                "show that this is the same experiment: use another --out. The run still opens."
            )
        for key, value in json.loads(json.dumps(fixed if resumed else {})).items():
            if stored.get(key) != value:
                was, now = json.dumps(stored.get(key)), json.dumps(value)
                raise UsageError(
                    f"{self.folder} has the {key} {was}, not {now}: use another --out."
                )
        self._refuse_changes(hashes, conditions if self._has_added_tables() else {})

    def _refuse_changes(
        self, hashes: Mapping[str, str], conditions: Mapping[str, Mapping[str, str]]
    ) -> None:
        changed = f"""SELECT 1 FROM tasks WHERE id = ?1 AND hash != ?2 AND EXISTS
            (SELECT 1 FROM attempts WHERE task = ?1 AND {_COUNTS})"""
        for task, digest in hashes.items():
            if self._query(changed, task, digest):
                raise UsageError(
                    f"{task} or its grader has changed since {self.folder} ran: restore the "
                    "variables and data that it ran with, or use another --out. If only the "
                    "grader has, `harness rescore` applies it to the stored episodes."
                )
        other = f"""SELECT value FROM conditions AS this WHERE name = ? AND value != ? AND CASE
            WHEN task = '' THEN EXISTS (SELECT 1 FROM attempts WHERE {_COUNTS})
            ELSE EXISTS (SELECT 1 FROM attempts WHERE task = this.task AND {_COUNTS}) END LIMIT 1"""
        for name, now in dict.fromkeys(one for own in conditions.values() for one in own.items()):
            if was := self._query(other, name, now):
                raise UsageError(
                    f"{self.folder} ran with another {name}. It has changed from {was[0][0]} to "
                    f"{now}: restore it, or use another --out."
                )

    def conditions(self, task: str | None = None) -> dict[str, dict[str, str]]:
        """By task, as `plan` took them."""
        found: dict[str, dict[str, str]] = {}
        sql = "SELECT task, name, value FROM conditions WHERE task = coalesce(?, task)"
        for owner, name, value in self._query(sql, task) if self._has_added_tables() else ():
            found.setdefault(owner, {})[name] = value
        return found

    def topics(self) -> dict[str, rows.Row]:
        """The labels that reports group by, for each task. An older run has none."""
        found = self._query("SELECT task, body FROM topics") if self._has_added_tables() else ()
        with self._parsing():
            return {task: json.loads(body) for task, body in found}

    def _has_added_tables(self) -> bool:
        """Whether it has them, or should have."""
        sql = """SELECT 1 FROM run WHERE key = 'invocations'
            UNION SELECT 1 FROM sqlite_master WHERE name = 'topics'"""
        return bool(self._query(sql))

    def layout(self) -> Layout:
        """The episodes that the run is to have."""
        seeds: dict[str, dict[int, int]] = {}
        for task, seed, trials in self._query("SELECT * FROM instances ORDER BY task, seed"):
            seeds.setdefault(task, {})[seed] = trials
        by_task = dict(self._query("SELECT id, trials FROM tasks ORDER BY rowid"))
        return Layout(by_task, seeds, self.topics(), self.settings().get("seed"))

    def follow(self, layout: Layout) -> None:
        """Gives its tasks the seeds and trials that they have in another run."""
        with self._transaction() as db:
            for task, own in layout.seeds.items():
                for trials in set(own.values()):
                    schema.add_instances(db, {task: [s for s in own if own[s] == trials]}, trials)
            sql = "UPDATE tasks SET trials = max(trials, ?2) WHERE id = ?1"
            db.executemany(sql, layout.trials.items())

    def planned(self) -> int:
        """How many episodes the whole run is to have."""
        sql = """SELECT total(trials) + (SELECT total(trials) FROM instances) FROM tasks
            WHERE NOT EXISTS (SELECT 1 FROM instances WHERE task = id)"""
        return int(self._query(sql)[0][0])

    def scored(self) -> set[tuple[str, int, int]]:
        """(task, seed, trial) of each episode that is never played again: undecided ones too."""
        own: int = self.settings().get("seed", 0)
        found = self._query(f"SELECT task, seed, trial FROM attempts WHERE {_COUNTS}")
        return {(task, own if seed is None else seed, trial) for task, seed, trial in found}

    def note(self, task: str, conditions: Mapping[str, str]) -> None:
        """Records conditions that become known only as the task is played."""
        for name, value in conditions.items():
            self._query("REPLACE INTO conditions VALUES (?, ?, ?)", name, task, value)

    def begin(self, trajectory: Trajectory) -> int:
        """Opens an attempt, and gives its number for `append` and `finish`."""
        row = trajectory.task, trajectory.trial, _head(trajectory), str(trajectory.seed)
        sql = """INSERT INTO attempts (task, trial, head, seed)
            VALUES (?1, ?2, ?3, (SELECT seed FROM instances WHERE task = ?1 AND seed = ?4))"""
        with self._transaction() as db:
            return db.execute(sql, row).lastrowid or 0

    def append(self, attempt: int, event: ModelCall | Step) -> None:
        """Stores an event at once, so that a crash does not lose it."""
        row = events.as_row(event)
        with self._transaction() as db:
            events.insert(db, attempt, row)

    def finish(self, attempt: int, trajectory: Trajectory) -> None:
        """Stores the attempt's result, files and checksum in one transaction."""
        files = [(attempt, os.fsencode(f.path), f.size, f.content) for f in trajectory.files]
        summary = json.dumps(rows.summarise(trajectory) | {"finished": time.time()}, default=str)
        with self._transaction() as db:
            db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", files)
            db.execute("UPDATE attempts SET head = ? WHERE id = ?", (_head(trajectory), attempt))
            sql = "SELECT count(*) FROM events WHERE attempt = ?"
            (count,), fields = db.execute(sql, [attempt]).fetchone(), json.loads(summary)
            fields["checksum"] = count, damage.checksum(db, attempt, json.dumps(fields), count)
            row = trajectory.status, json.dumps(fields), attempt
            db.execute("UPDATE attempts SET status = ?, summary = ? WHERE id = ?", row)

    def episodes(self) -> list[rows.Row]:
        """The summary of the attempt that counts, for each trial that has ended."""
        return self._rows(self._query(_EPISODES.format("")))

    def _rows(self, stored: Sequence[tuple[int, str]], *more: str) -> list[rows.Row]:
        """From attempts and their summaries. `instance` is the seed, or None for a fixed task."""
        found = [self._row(attempt, text, *more) for attempt, text in stored]
        sql = f"{_GENERATED} AND id IN (SELECT value FROM json_each(?))"
        tasks = json.dumps([*{row["task"] for row in found}])
        generated = dict.fromkeys(self._query(sql, tasks)) if self._has_added_tables() else {}
        return [r | {"instance": r["seed"] if (r["task"],) in generated else None} for r in found]

    def _row(self, attempt: int, text: str, *more: str) -> rows.Row:
        """A summary is only a cache: one that lacks some of today's fields is made again."""
        with self._parsing():
            summary = rows.ADDED | json.loads(text)
        if not summary.keys() >= set(_fields()):
            summary |= rows.summarise(self._load(attempt))
        return {field: summary.get(field, 0) for field in (*_fields(), *more)}

    def hashes(self) -> dict[str, str]:
        """Each task's content hash, in the run's order."""
        return dict(self._query("SELECT id, hash FROM tasks ORDER BY rowid"))

    def lost_cost(self) -> float:
        """What the attempts that do not count have cost: retried, broken off or still running."""
        sql = f"""SELECT total(json_extract(body, '$.cost')) FROM events WHERE attempt IN
            (SELECT id FROM attempts WHERE id NOT IN ({_LAST.format("")}))"""
        return float(self._query(sql)[0][0])

    def trajectories(
        self, task: str | None = None, files: bool = True, seed: int | None = None
    ) -> Iterator[Trajectory]:
        """Loads the attempts that count, one at a time: all, a task's, or those at a seed of it."""
        condition, values = ("AND task = ?1", [task]) if task else ("", [])
        if task and seed is not None:
            condition, values = f"{condition} AND (seed = ?2 OR seed IS NULL)", [task, str(seed)]
        for attempt, summary in self._query(_EPISODES.format(condition), *values):
            if seed is None or self._row(attempt, summary)["seed"] == seed:
                yield self._load(attempt, files)

    def groups(self, files: bool = True) -> Iterator[list[Trajectory]]:
        """Loads the trials of one instance at a time. A fixed task is a single instance."""
        found: dict[tuple[str, int | None], list[int]] = {}
        stored = self._query(_EPISODES.format(""))
        for (attempt, _), row in zip(stored, self._rows(stored), strict=True):
            found.setdefault((row["task"], row["instance"]), []).append(attempt)
        for attempts in found.values():
            yield [self._load(attempt, files) for attempt in attempts]

    def _events(self, sql: str, values: list[int], whole: bool = True) -> list[ModelCall | Step]:
        """One body at a time, as each of format 1 holds the whole chat."""
        with self._transaction(writes=False) as db, self._parsing():
            return [events.parse(db, body, whole) for (body,) in db.execute(sql, values)]

    def _load(self, attempt: int, files: bool = False) -> Trajectory:
        head = self._query("SELECT head FROM attempts WHERE id = ?", attempt)[0][0]
        found = self._events("SELECT body FROM events WHERE attempt = ? ORDER BY rowid", [attempt])
        sql = "SELECT path, size, content FROM files WHERE attempt = ? ORDER BY rowid"
        kept = self._query(sql, attempt) if files else []
        with self._parsing():
            return Trajectory(
                **json.loads(head),
                events=found,
                files=[ProducedFile(path=os.fsdecode(p), size=s, content=c) for p, s, c in kept],
            )


def _no_run(folder: Path) -> str:
    if not (folder / SWEEP_FILE).is_file():
        return f"{folder} is not a run folder: it has no {FILE}."
    cells = ", ".join(sorted(file.parent.name for file in folder.glob(f"*/{FILE}")))
    return f"{folder} is a sweep, and this takes one run. Name a cell in it: {one_line(cells)}."


@functools.cache
def _fields() -> list[str]:
    return list(rows.summarise(Trajectory(task="", env="", task_hash="", seed=0)))


def _head(trajectory: Trajectory) -> str:
    return json.dumps(trajectory.model_dump(exclude={"events", "files"}), default=str)
