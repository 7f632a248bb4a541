"""The tables of a run's file. See docs/reference/runs.md."""

import contextlib
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

# A file of format 1 is read as it is, and becomes one of format 2 only when it is written to.
FORMAT = 2

_FIRST = """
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
# The first release wrote format 1 without what follows, and without the setting `invocations`.
_ADDED = f"""
CREATE TABLE IF NOT EXISTS topics (task TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS conditions (
    name TEXT NOT NULL, task TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, task));
CREATE TABLE IF NOT EXISTS pieces (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, text TEXT, parts BLOB);
PRAGMA user_version = {FORMAT};
"""
_INSTANCES = """TABLE instances (
    task TEXT NOT NULL, seed INTEGER NOT NULL, trials INTEGER NOT NULL, PRIMARY KEY (task, seed))"""
# An attempt's `seed` is null unless its task has rows in `instances`.
_SEEDS = f"""
ALTER TABLE attempts ADD COLUMN seed INTEGER;
CREATE INDEX attempts_by_instance ON attempts (task, seed, trial, status);
CREATE {_INSTANCES};
"""


def create(file: Path) -> None:
    """Under another name first, so that an empty file is always a damaged one."""
    for suffix in (".new", ".new-journal", "-wal", "-journal"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(new := Path(f"{file}.new"))) as db:
        db.executescript(f"BEGIN; {_FIRST} {_ADDED} {_SEEDS} COMMIT;")
    new.replace(file)


def _lacks_seeds(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM main.sqlite_master WHERE name = 'instances'").fetchall()


def adapt(db: sqlite3.Connection) -> None:
    """Lets today's queries read an older file, which stays as it is."""
    if _lacks_seeds(db):
        db.executescript(f"""PRAGMA temp_store = MEMORY; CREATE TEMP {_INSTANCES};
            CREATE TEMP VIEW attempts AS SELECT *, NULL AS seed FROM main.attempts;""")


def extend(db: sqlite3.Connection) -> None:
    """Adds what an older file lacks, before it is written to."""
    db.executescript("DROP VIEW IF EXISTS temp.attempts; DROP TABLE IF EXISTS temp.instances;")
    db.executescript(f"BEGIN; {_ADDED} {_SEEDS if _lacks_seeds(db) else ''} COMMIT;")


def add_instances(db: sqlite3.Connection, seeds: Mapping[str, Sequence[int]], trials: int) -> None:
    """Plans `trials` of each task at each of its seeds. What it has played so far is kept."""
    for task, chosen in seeds.items():
        if not db.execute("SELECT 1 FROM instances WHERE task = ? LIMIT 1", [task]).fetchall():
            sql = "UPDATE attempts SET seed = json_extract(head, '$.seed') WHERE task = ?"
            db.execute(sql, [task])
            db.execute(
                """INSERT INTO instances SELECT DISTINCT task, seed, trials FROM attempts
                JOIN tasks ON tasks.id = task WHERE task = ?""",
                [task],
            )
        db.executemany(
            "INSERT INTO instances VALUES (?, ?, ?) ON CONFLICT (task, seed) DO UPDATE"
            " SET trials = max(trials, excluded.trials)",
            [(task, seed, trials) for seed in chosen],
        )
