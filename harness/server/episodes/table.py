"""The server's open episodes: who owns each, how many may run, and when they expire.

Only the event loop touches the table. Whatever waits for a sandbox or a disk goes to a thread.
"""

import asyncio
import collections
import contextlib
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from harness import sandbox
from harness.episodes.base import Info
from harness.episodes.env import Env
from harness.episodes.protocol import TextProtocol
from harness.errors import HarnessError, SandboxError, Skipped, UsageError
from harness.runs import conditions
from harness.runs.store import Store
from harness.sandbox.pool import machine_slots, pool_for
from harness.server import public
from harness.server.accounts import Caller
from harness.server.context import Server
from harness.server.episodes import quota
from harness.server.episodes.errors import Failed, fault
from harness.server.errors import Rejected
from harness.server.recorded import Recorded
from harness.server.runs import Run
from harness.tasks import preparation
from harness.tasks.task import Task
from harness.trajectory import Trajectory

T = TypeVar("T")
RETRY_AFTER_SECONDS = 1
_log = logging.getLogger("uvicorn.error")


@dataclass(eq=False)
class Entry:
    """One episode's place in the table. Hold `lock` while working on it."""

    key: Hashable  # holds its owner, so nobody else can name it
    run: Run | None = None
    episode: Recorded | None = None
    place: contextlib.ExitStack | None = None  # while it runs: its hold on the run's store
    last: tuple[int, object, Any] = (-1, None, None)  # a request's number, body and reply
    used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Table:
    """`entries` has the episodes by key. At most `capacity` of them hold a sandbox."""

    def __init__(self, server: Server) -> None:
        self.server, self.idle_seconds = server, server.settings.idle_seconds
        self.capacity = server.settings.max_episodes or 4 * machine_slots()
        self.entries: dict[Hashable, Entry] = {}
        self._taken = 0
        # A thread for each sandbox, so that long steps hold up no one.
        self._threads = ThreadPoolExecutor(self.capacity + 8)
        self._released: list[contextlib.ExitStack] = []
        self._trials: dict[str, collections.Counter[str]] = {}
        self._compared: set[tuple[str, str]] = set()  # runs and tasks
        self._enrolling = threading.Lock()
        self._hashes: dict[str, tuple[Task, dict[str, str]]] = {}

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Expires idle episodes while the block runs, and then breaks off all that are open."""
        pool = pool_for(sandbox.backend(self.server.settings.options.sandbox))
        pool.join()  # or its spares would go with each episode
        sweeper = asyncio.create_task(self._sweep())
        try:
            yield
        finally:
            sweeper.cancel()
            for entry in self.entries.values():
                if entry.episode:
                    entry.episode.break_off("The server stopped.")
                self._settle(entry)
            self._threads.shutdown(wait=False, cancel_futures=True)
            _close(self._released)
            pool.leave()

    async def caller(self, token: str) -> Caller:
        """Without the trip to a thread, unless another thread is using the database."""
        if (lock := self.server.state.lock).acquire(blocking=False):
            try:
                found = self.server.accounts.by_token(token)
            finally:
                lock.release()
        else:
            found = await self.work(self.server.accounts.by_token, token)
        if not found:
            raise Rejected(401, "The token is missing, unknown or revoked.")
        return found

    def task(self, task_id: str) -> Task:
        """The served task with this id. Raises Rejected if there is none."""
        if not (task := self.server.tasks.get(task_id)):
            raise Rejected(404, f"This server has no task {task_id[:100]!r}.")
        return task

    def env(self, task: Task, verbosity: str | None = None) -> Env:
        """An env of one served task. Hashing its files again for each episode would be slow."""
        chosen: Any = {"verbosity": verbosity} if verbosity else {}
        served, key = self.task(task.id), task.id
        if key not in self._hashes or self._hashes[key][0] is not served:
            self._hashes[key] = served, {}
        env = Env([task], replace(self.server.options(task), **chosen))
        env.hashes = self._hashes[key][1]
        return env

    def entry(self, key: Hashable) -> Entry:
        """The entry for a key, which is made empty if it is new."""
        return self.entries.setdefault(key, Entry(key))

    @contextlib.asynccontextmanager
    async def turn(self, entry: Entry) -> AsyncIterator[None]:
        """One request at a time for each episode."""
        async with entry.lock:
            if self.entries.setdefault(entry.key, entry) is not entry:
                raise Rejected(409, "Another request has replaced this episode meanwhile.")
            try:
                yield
            finally:
                entry.used = time.monotonic()
                self._settle(entry)
                if not entry.episode:
                    del self.entries[entry.key]

    async def work(self, job: Callable[..., T], *arguments: Any) -> T:
        """`job` in a thread. A fault's own words may quote a grader, so they stay here."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, job, *arguments)
        except Rejected:
            raise
        except Skipped as error:
            raise Failed(424, public.reason("skipped", str(error)) or "", Skipped) from None
        except Exception as error:
            _log.error("An episode failed: %s", error, exc_info=not isinstance(error, HarnessError))
            raise fault(error) from None

    @contextlib.contextmanager
    def room(self, count: int = 1) -> Iterator[None]:
        """Keeps places for sandboxes that are about to start."""
        if self._taken + count > self.capacity:
            detail = f"The server is at its limit of {self.capacity} episodes."
            raise Rejected(429, detail, retry_after=RETRY_AFTER_SECONDS)
        self._taken += count
        try:
            yield
        finally:
            self._taken -= count

    async def start(
        self,
        entry: Entry,
        run: Callable[[], Run],
        env: Env | TextProtocol,
        seed: int,
        options: Info,
    ) -> tuple[str, Info]:
        """In `entry`'s turn."""
        place = contextlib.ExitStack()

        def begin() -> tuple[Recorded, tuple[str, Info]]:
            entry.run = mine = run()
            store = place.enter_context(self.server.runs.writing(mine))
            episode = Recorded(env, store, lambda one: self._enrol(mine, store, one))
            with quota.charged(self.server, mine.user, options["task"]):
                try:
                    return episode, episode.reset(seed, options)
                except Skipped:
                    task = self.task(options["task"])
                    reason = public.skip(task, self.server.settings.options)
                    raise Failed(424, reason or public.skipped(task), Skipped) from None

        with self.room():
            try:
                entry.episode, opening = await self.work(begin)
            except BaseException:
                self._released.append(place)
                raise
        entry.place = place
        self._taken += 1
        return opening

    async def fork(self, entry: Entry, keys: list[Hashable]) -> None:
        """Copies a running episode into an entry for each key, within room and quota."""
        episode, run = entry.episode, entry.run
        assert episode and run

        def copy() -> list[Recorded]:
            with quota.charged(self.server, run.user, episode.task.id, len(keys)):
                try:
                    return episode.fork(len(keys))
                except preparation.Unforkable as error:
                    # It names a process, which an agent with a shell can see anyway.
                    if episode.task.bash:
                        raise Failed(409, str(error), SandboxError) from None
                    raise

        with self.room(len(keys)):
            branches = await self.work(copy)
        for key, branch in zip(keys, branches, strict=True):
            place = contextlib.ExitStack()
            place.enter_context(self.server.runs.writing(run))  # open already
            self.entries[key] = Entry(key, run, branch, place, last=(0, None, None))
            self._taken += 1

    async def end(self, entry: Entry, ending: str = "stopped") -> None:
        """In `entry`'s turn. What still runs is graded, so that leaving hides no bad score."""
        if entry.episode and not entry.episode.over:
            with contextlib.suppress(Rejected):  # the run has the fault
                await self.work(entry.episode.finish, ending)
        self._settle(entry)

    def _settle(self, entry: Entry) -> None:
        if entry.place and entry.episode and entry.episode.over:
            self._released.append(entry.place)  # not closed yet: the next episode is likely near
            entry.place = None
            self._taken -= 1

    def _enrol(self, run: Run, store: Store, trajectory: Trajectory) -> int:
        with self._enrolling:
            if run.id not in self._trials:
                rows = store.episodes()  # in the order of trials, so each task's last one stays
                self._trials[run.id] = collections.Counter(
                    {r["task"]: r["trial"] + 1 for r in rows}
                )
            trials, task = self._trials[run.id], trajectory.task
            given = {task: self._instances(run, store, trajectory)}
            try:
                store.plan({}, [], {task: trajectory.task_hash}, trials[task] + 1, given)
            except UsageError:
                detail = f"This run has scores for another version of {task}: name another run."
                raise Rejected(409, detail) from None
            self._compared.add((run.id, task))
            trials[task] += 1
            return trials[task] - 1

    def _instances(self, run: Run, store: Store, trajectory: Trajectory) -> dict[str, str]:
        """This episode's; and once after each start of the server, all that the run has played."""
        task, seeds = self.task(trajectory.task), [trajectory.seed]
        if task.instance and (run.id, task.id) not in self._compared:
            seeds += conditions.seeds_in(store.conditions(task.id).get(task.id, ()))
        return {k: v for seed in seeds for k, v in conditions.instance(task, seed)[1].items()}

    async def _sweep(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            while True:
                await asyncio.sleep(min(1, self.idle_seconds / 2))
                for entry in filter(self._is_idle, self.entries.values()):
                    jobs.create_task(self._expire(entry))
                if released := self._released:
                    self._released = []
                    self._threads.submit(_close, released)

    def _is_idle(self, entry: Entry) -> bool:
        # An ended one costs little, and is kept so that a late client learns what became of it.
        seconds = self.idle_seconds if entry.place else max(self.idle_seconds, 600)
        return not entry.lock.locked() and time.monotonic() - entry.used > seconds

    async def _expire(self, entry: Entry) -> None:
        if self._is_idle(entry) and self.entries.get(entry.key) is entry:
            async with self.turn(entry):
                if entry.place:
                    await self.end(entry, "expired")
                else:
                    entry.episode = None


def _close(places: list[contextlib.ExitStack]) -> None:
    for place in places:
        place.close()


async def _table(request: Request) -> Table:
    table: Table = request.app.state.episodes
    return table


TheTable = Annotated[Table, Depends(_table)]
