"""A run's episodes, written as they go and read back. See docs/reference/runs.md."""

import functools
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.runs import damage, events, rows
from harness.runs.experiment import Experiment
from harness.trajectory import ModelCall, ProducedFile, Step, Trajectory

# An episode is its last finished attempt. Earlier and broken-off ones stay, and are not counted.
_LAST = "SELECT max(id) FROM attempts WHERE status IS NOT NULL {} GROUP BY task, seed, trial"
_EPISODES = f"""SELECT attempts.id, summary FROM attempts JOIN tasks ON tasks.id = task
    WHERE attempts.id IN ({_LAST}) ORDER BY tasks.rowid, seed, trial"""
# A generator's instances are among the conditions, under names that begin alike.
_GENERATED = """SELECT id FROM tasks WHERE (EXISTS (SELECT 1 FROM instances WHERE task = id)
    OR EXISTS (SELECT 1 FROM conditions WHERE name
        BETWEEN 'instance of ' || id || ' from' AND 'instance of ' || id || ' from~'))"""


def load_run(folder: str | os.PathLike[str]) -> Iterator[Trajectory]:
    """A stored run's episodes, one at a time. A damaged run raises before it yields any."""
    with Store(Path(folder), check=True) as store:
        yield from store.trajectories()


class Store(Experiment):
    """A run folder: its experiment, and every attempt at its episodes."""

    def _check(self) -> None:
        super()._check()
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


@functools.cache
def _fields() -> list[str]:
    return list(rows.summarise(Trajectory(task="", env="", task_hash="", seed=0)))


def _head(trajectory: Trajectory) -> str:
    return json.dumps(trajectory.model_dump(exclude={"events", "files"}), default=str)
