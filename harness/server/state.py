"""The server's own SQLite file: who may do what, and what is still to be graded."""

import contextlib
import fcntl
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.errors import UsageError

FORMAT = 2
FILE = "server.db"
_FORMAT_1 = """
CREATE TABLE server (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE users (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, password TEXT,
    operator INTEGER NOT NULL, created REAL NOT NULL);
CREATE TABLE logins (
    hash TEXT PRIMARY KEY, user INTEGER NOT NULL REFERENCES users, expires REAL NOT NULL);
CREATE TABLE tokens (
    id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, user INTEGER NOT NULL REFERENCES users,
    agent TEXT NOT NULL, created REAL NOT NULL, revoked REAL);
CREATE TABLE runs (
    id TEXT PRIMARY KEY, api TEXT NOT NULL, user INTEGER NOT NULL REFERENCES users,
    token TEXT REFERENCES tokens, agent TEXT NOT NULL, model TEXT, name TEXT,
    created REAL NOT NULL);
CREATE INDEX runs_by_user ON runs (user);
CREATE TABLE episodes (
    user INTEGER NOT NULL REFERENCES users, task TEXT NOT NULL, created REAL NOT NULL);
CREATE INDEX episodes_by_task ON episodes (user, task, created);
CREATE TABLE banks (
    id TEXT PRIMARY KEY COLLATE NOCASE, user INTEGER NOT NULL REFERENCES users, name TEXT NOT NULL,
    description TEXT NOT NULL, created REAL NOT NULL);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, bank TEXT NOT NULL REFERENCES banks, folder TEXT NOT NULL,
    bytes INTEGER NOT NULL);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, token TEXT NOT NULL REFERENCES tokens, model TEXT NOT NULL,
    created REAL NOT NULL);
CREATE TABLE session_runs (
    run TEXT PRIMARY KEY REFERENCES runs, session TEXT NOT NULL REFERENCES sessions,
    legacy INTEGER NOT NULL, catalog TEXT NOT NULL);
CREATE INDEX session_runs_by_session ON session_runs (session);
CREATE TABLE run_tasks (
    run TEXT NOT NULL REFERENCES runs, task TEXT NOT NULL, hash TEXT NOT NULL, started REAL,
    PRIMARY KEY (run, task));
CREATE TABLE submissions (
    id TEXT PRIMARY KEY, job TEXT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs,
    task TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL, seconds REAL NOT NULL,
    status TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0, error TEXT, result TEXT,
    created REAL NOT NULL, updated REAL NOT NULL, UNIQUE (run, task, key));
CREATE INDEX submissions_by_status ON submissions (status);
CREATE INDEX submissions_by_task ON submissions (task, created);
"""
# Format 1 did not record who issued a token. It took them all for an operator's, but for those of
# users who had registered, and the same guess keeps each leaderboard as it was.
_FORMAT_2 = """
ALTER TABLE users ADD COLUMN anonymous INTEGER NOT NULL DEFAULT 0;
UPDATE users SET anonymous = 1 WHERE name LIKE 'guest-%' OR name LIKE '(%';
ALTER TABLE tokens ADD COLUMN hint TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN by_operator INTEGER NOT NULL DEFAULT 0;
UPDATE tokens SET by_operator = 1 WHERE user IN
    (SELECT id FROM users WHERE (password IS NULL OR operator) AND NOT anonymous);
ALTER TABLE submissions ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN dry_run INTEGER NOT NULL DEFAULT 0;
CREATE TABLE wrong_passwords (name TEXT NOT NULL COLLATE NOCASE, created REAL NOT NULL);
CREATE INDEX tokens_by_user ON tokens (user);
CREATE INDEX runs_by_token ON runs (token);
CREATE INDEX sessions_by_token ON sessions (token);
"""
_UPGRADES = _FORMAT_1, _FORMAT_2  # a new store takes the same steps as an old one


class State:
    """One connection for all threads. What a transaction wrote is on the disk when it ends."""

    def __init__(self, folder: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise UsageError("The server needs SQLite 3.35, and this Python has an older one.")
        self.lock = threading.RLock()  # held for each query, and throughout a transaction
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (folder / FILE).exists():  # closing it would drop this process's locks on it
                os.close(os.open(folder / FILE, os.O_CREAT | os.O_WRONLY, 0o600))
            self._db = sqlite3.connect(
                folder / FILE, timeout=30, check_same_thread=False, isolation_level=None
            )
            self._db.row_factory = sqlite3.Row
            self._prepare(folder / FILE)
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"Cannot open the server's store in {folder}: {error}.") from None
        self.key = bytes.fromhex(self.query("SELECT value FROM server WHERE key = 'key'")[0][0])

    def _prepare(self, file: Path) -> None:
        with self.transaction():
            version = self.query("PRAGMA user_version")[0][0]
            if not self.query("SELECT 1 FROM sqlite_master"):
                version = 0
            elif version > FORMAT:
                raise UsageError(f"{file} has format {version}: upgrade mat-harness to use it.")
            elif version < 1:
                raise UsageError(f"{file} is not the state of a mat-harness server.")
            for number, script in enumerate(_UPGRADES[version:], version + 1):
                for statement in [*script.split(";"), f"PRAGMA user_version = {number}"]:
                    self.query(statement)
            if not version:
                self.query("INSERT INTO server VALUES ('key', ?)", secrets.token_hex(32))
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            self.query(f"PRAGMA {pragma}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """The queries within are all written, or none. One within another joins it."""
        with self.lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def query(self, sql: str, *values: object) -> list[Any]:
        """Runs one statement, and gives all its rows."""
        with self.lock:
            return self._db.execute(sql, values).fetchall()

    def one(self, sql: str, *values: object) -> Any:
        """The first row, or None."""
        return next(iter(self.query(sql, *values)), None)

    def close(self) -> None:
        """Waits for a running transaction, and closes the file."""
        with self.lock:
            self._db.close()


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Two servers on one store would each grade its submissions."""
    State(folder).close()
    with open(folder / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another server is using {folder}: pass --store-dir.") from None
        yield


def new_id(prefix: str) -> str:
    """An id that cannot be guessed, such as `ses_` and 24 hex digits."""
    return f"{prefix}_{secrets.token_hex(12)}"


def iso(moment: float) -> str:
    """A Unix time in ISO 8601, in UTC."""
    return datetime.fromtimestamp(moment, UTC).isoformat()
