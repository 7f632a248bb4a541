"""How much of the server's disk each user takes, and the limit on that."""

import collections
import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from harness.runs.store import Store
from harness.server.accounts import Caller
from harness.server.errors import Rejected
from harness.server.runs import Run, Runs
from harness.server.settings import Settings
from harness.server.state import State

_ROW_BYTES = 512  # above what a session or a token takes in server.db
_OUTSIDE_RUNS = f"""SELECT
    (SELECT total(bytes) FROM questions JOIN banks ON banks.id = bank WHERE user = ?1)
    + (SELECT total(bytes) FROM submissions CROSS JOIN runs ON runs.id = run
        WHERE status IN ('queued', 'running') AND user = ?1)
    + (SELECT total(1 + (SELECT count(*) FROM sessions WHERE token = tokens.id)) * {_ROW_BYTES}
        FROM tokens WHERE user = ?1)"""


class Storage:
    """Counts a user's runs, uploaded questions, waiting submissions, sessions and tokens."""

    def __init__(self, state: State, settings: Settings) -> None:
        self._state, self._runs = state, settings.store / "runs"
        self.limit = settings.max_stored_gib * 2**30
        self._uploads = settings.allow_uploads
        self._lock = threading.Lock()
        self._growing: collections.Counter[str] = collections.Counter()
        self._sizes: dict[str, int] = {}  # of runs at rest, which need no second look
        self._arriving: collections.Counter[int] = collections.Counter()

    def used(self, user: int) -> int:
        """In bytes."""
        runs = self._state.query("SELECT id FROM runs WHERE user = ?", user)
        rest = self._state.one(_OUTSIDE_RUNS, user)[0]
        return int(rest) + sum(self._size(row["id"]) for row in runs)

    def check(self, user: int, more: int = 0) -> None:
        """Raises Rejected if the user is at the limit, or `more` bytes would pass it."""
        if math.isfinite(self.limit):
            self._refuse_past(self.used(user), more)

    @contextlib.contextmanager
    def receiving(self, user: int, used: int) -> Iterator[Callable[[int], None]]:
        """A function to call with the size of each piece of an upload, before it is written.

        It raises Rejected once the user's uploads under way pass the limit, on top of `used`.
        """
        own = 0

        def count(size: int) -> None:
            nonlocal own
            with self._lock:
                own += size
                self._arriving[user] += size
                self._refuse_past(used, self._arriving[user])

        try:
            yield count
        finally:
            with self._lock:
                self._arriving[user] -= own

    @contextlib.contextmanager
    def growing(self, run_id: str) -> Iterator[None]:
        """While the block runs, the run's folder is measured anew each time."""
        with self._lock:
            self._sizes.pop(run_id, None)
            self._growing[run_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._growing[run_id] -= 1

    def _size(self, run_id: str) -> int:
        with self._lock:
            if (size := self._sizes.get(run_id)) is None:
                size = 0
                with contextlib.suppress(OSError), os.scandir(self._runs / run_id) as files:
                    for file in files:
                        with contextlib.suppress(OSError):  # SQLite's own files come and go
                            size += file.stat().st_size
                if not self._growing[run_id]:
                    self._sizes[run_id] = size
            return size

    def _refuse_past(self, used: int, more: int) -> None:
        if used + more >= self.limit:
            upload = ", too much for this upload" if used < self.limit else ""
            advice = "Withdraw questions that you uploaded, or ask" if self._uploads else "Ask"
            raise Rejected(
                413,
                f"A user may store {_amount(self.limit)} on this server, and you have "
                f"{_amount(used)}{upload}. Nothing was stored, and no attempt was used. "
                f"{advice} the operator to raise --max-stored-gib.",
            )


class MeteredRuns(Runs):
    """Runs that count towards their owners' limits."""

    def __init__(self, state: State, settings: Settings, storage: Storage) -> None:
        super().__init__(state, settings)
        self._storage = storage

    def create(self, caller: Caller, *arguments: Any, **options: Any) -> Run:
        """As `Runs.create`. Raises Rejected if the caller has no room."""
        self._storage.check(caller.user)
        return super().create(caller, *arguments, **options)

    @contextlib.contextmanager
    def writing(self, run: Run) -> Iterator[Store]:
        """As `Runs.writing`."""
        with self._storage.growing(run.id), super().writing(run) as store:
            yield store


def _amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.2f} MiB"
