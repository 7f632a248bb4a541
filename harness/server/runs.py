"""The registry of runs. Each is an ordinary run folder, and has an owner."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.runs.store import Store
from harness.server.accounts import Caller
from harness.server.errors import Rejected
from harness.server.settings import Settings
from harness.server.state import State, new_id

_SELECT = "SELECT runs.*, users.name AS owner FROM runs JOIN users ON users.id = user"


@dataclass(frozen=True)
class Run:
    """A run's entry in the registry. Its episodes are in `folder`."""

    id: str
    api: str  # bench, episodes, corral or mcp
    user: int
    owner: str  # that user's name
    token: str | None
    agent: str
    model: str | None  # as the client named it
    name: str | None  # by which its owner finds it again
    created: float
    folder: Path

    @property
    def self_reported(self) -> bool:
        """The agent ran elsewhere, so its calls and tokens are its own word."""
        return self.api == "bench"

    def open_to(self, caller: Caller | None) -> bool:
        """A token reaches its own runs, a login its user's, and an operator all."""
        if not caller:
            return False
        if caller.token:
            return caller.token == self.token
        return caller.operator or caller.user == self.user


@dataclass
class _Writer:
    lock: threading.Lock
    store: Store | None = None
    users: int = 0


class Runs:
    """Makes and finds runs, and shares each one's store among those who write to it."""

    def __init__(self, state: State, settings: Settings) -> None:
        self._state, self._settings = state, settings
        self._writers: dict[str, _Writer] = {}
        self._naming = threading.Lock()

    def create(
        self,
        caller: Caller,
        api: str,
        model: str | None = None,
        seed: int = 0,
        name: str | None = None,
    ) -> Run:
        """A run with no tasks yet: `plan` adds them."""
        agent = caller.agent or caller.name
        row = {"id": new_id("run"), "api": api, "user": caller.user, "token": caller.token}
        row |= {"agent": agent, "model": model, "name": name, "created": time.time()}
        run = self._run(row | {"owner": caller.name})
        fixed = {"agent": {"name": agent}, "model": model, "protocol": None, "seed": seed}
        selectors = list(self._settings.selectors)
        with self.writing(run) as store:  # the folder first, so that every listed run has one
            store.plan({**fixed, **self._settings.options.stored(), "api": api}, selectors, {}, 1)
        self._state.query("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row.values())
        return run

    def named(self, caller: Caller, api: str, name: str, model: str | None = None) -> Run:
        """The caller's run of that name, which is made on first use."""
        sql = f"{_SELECT} WHERE user = ? AND token IS ? AND api = ? AND runs.name = ?"
        with self._naming:
            row = self._state.one(sql, caller.user, caller.token, api, name)
            return self._run(row) if row else self.create(caller, api, model, name=name)

    def plan(self, run: Run, hashes: Mapping[str, str], trials: int = 1) -> None:
        """Add {task id: content hash}, or raise those tasks' trials. A report shows only these."""
        with self.writing(run) as store:
            store.plan({}, [], hashes, trials)

    def get(self, caller: Caller | None, run_id: str) -> Run:
        """The run. Raises Rejected with 404 if it is unknown, or 403 if it is another's."""
        if not (run := self.find(run_id)):
            raise Rejected(404, "There is no such run.")
        if not run.open_to(caller):
            raise Rejected(403, "This run is not yours.")
        return run

    def find(self, run_id: str) -> Run | None:
        """Whoever owns it."""
        row = run_id.isascii() and self._state.one(f"{_SELECT} WHERE runs.id = ?", run_id)
        return self._run(row) if row else None

    def all(self) -> list[Run]:
        """Everyone's, newest first."""
        return [self._run(row) for row in self._state.query(f"{_SELECT} ORDER BY runs.rowid DESC")]

    def of(self, caller: Caller | None) -> list[Run]:
        """The runs that this caller may read."""
        return [run for run in self.all() if run.open_to(caller)]

    @contextlib.contextmanager
    def writing(self, run: Run) -> Iterator[Store]:
        """A folder takes one writer, so all threads share it while any holds it."""
        writer = self._writers.setdefault(run.id, _Writer(threading.Lock()))
        with writer.lock:
            store = writer.store = writer.store or Store(run.folder, write=True)
            writer.users += 1
        try:
            yield store
        finally:
            with writer.lock:
                writer.users -= 1
                if not writer.users:
                    writer.store = None
                    store.__exit__()

    def _run(self, row: Mapping[str, Any]) -> Run:
        return Run(**row, folder=self._settings.store / "runs" / row["id"])
