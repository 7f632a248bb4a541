"""A run's SQLite file: opening and locking it, transactions, and what its faults are raised as."""

import contextlib
import fcntl
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from harness.errors import HarnessError, UsageError
from harness.messages import one_line
from harness.runs import damage, events, schema

FILE = "run.db"
SWEEP_FILE = "sweep.json"
_WAITS = (0.002,) * 25 + (0.05,) * 10  # seconds, for a page that is looking at the run just now


class StoreError(HarnessError):
    """The run cannot be written, so it stops."""


class Damaged(StoreError, UsageError):
    """The run's file is not as it was written, so no result is given from it."""


class Database:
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


def _no_run(folder: Path) -> str:
    if not (folder / SWEEP_FILE).is_file():
        return f"{folder} is not a run folder: it has no {FILE}."
    cells = ", ".join(sorted(file.parent.name for file in folder.glob(f"*/{FILE}")))
    return f"{folder} is a sweep, and this takes one run. Name a cell in it: {one_line(cells)}."
