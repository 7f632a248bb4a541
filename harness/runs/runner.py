"""Run many episodes side by side, into a store."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from harness import catalog, sandbox, staging
from harness.agent import AgentSource, Context
from harness.env import Env
from harness.errors import Skipped
from harness.model import Model
from harness.runs.attempt import attempt
from harness.runs.record import ModelCall, Step, Trajectory
from harness.runs.store import Store
from harness.sandbox import base
from harness.sandbox.pool import machine_slots
from harness.task import Task

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[Iterable[Any], int], Iterable[Any]]  # passes on items, given their number

# Before each retry of an episode whose sandbox failed. Together, enough for an engine to restart.
RETRY_SECONDS = (0.5, 2, 8)


def prepare(tasks: Sequence[Task], sandbox_name: str) -> str:
    """Choose the sandbox and build the images, so that what is wrong shows before any episode."""
    backend = sandbox.backend(sandbox_name)
    for task in tasks:
        with contextlib.suppress(Skipped):
            staging.check(task, backend)
    return backend.name


def in_parallel(
    tasks: Sequence[Task],
    sandbox_name: str,
    workers: int | None,
    jobs: Iterable[Job],
    work: Callable[[Env, Job], Result],
    stop: threading.Event | None = None,
) -> Generator[Result, None, None]:
    """`work`'s results as they come. Each worker has an env. An exception or Ctrl-C stops all."""
    pending, lock, stop = iter(jobs), threading.Lock(), stop or threading.Event()
    results: queue.SimpleQueue[tuple[Result] | BaseException | None] = queue.SimpleQueue()

    def worker() -> None:
        try:
            with Env(tasks, sandbox_name) as env:
                while not stop.is_set():
                    with lock:
                        job = next(pending, None)
                    if job is None:
                        break
                    results.put((work(env, job),))
        except BaseException as error:
            results.put(error)
        finally:
            results.put(None)

    running = workers or machine_slots()
    for _ in range(running):  # daemons, since one may be stuck waiting for a model
        threading.Thread(target=worker, daemon=True).start()
    try:
        while running:
            item = results.get()
            if isinstance(item, BaseException):
                raise item
            if item:
                yield item[0]
            else:
                running -= 1
    finally:
        stop.set()
        if running:
            base.close_all()


@dataclass
class Run:
    tasks: Sequence[Task]
    agent: AgentSource
    model: Model
    store: Store
    sandbox: str
    trials: int = 1
    seed: int = 0
    protocol: str | None = None

    def __post_init__(self) -> None:
        scored = self.store.scored()
        # Trial by trial, so that an agent that reads its earlier trials seldom has to wait.
        self.jobs = [
            (task, trial)
            for trial in range(self.trials)
            for task in self.tasks
            if (task.id, trial) not in scored
        ]
        self._unfinished = {(task.id, trial) for task, trial in self.jobs}
        self._progress, self._stop = threading.Condition(), threading.Event()

    def episodes(self, workers: int | None = None) -> Generator[Trajectory, None, None]:
        """Run what the store has not scored yet."""
        count = min(workers or machine_slots(), len(self.jobs) or 1)
        return in_parallel(self.tasks, self.sandbox, count, self.jobs, self._episode, self._stop)

    def _episode(self, env: Env, job: tuple[Task, int]) -> Trajectory:
        task, trial = job
        for wait in (*RETRY_SECONDS, None):
            trajectory, retry = self._attempt(env, task, trial)
            if not retry or wait is None or self._stop.wait(wait):
                break
        with self._progress:
            self._unfinished.discard((task.id, trial))
            self._progress.notify_all()
        return trajectory

    def _attempt(self, env: Env, task: Task, trial: int) -> tuple[Trajectory, bool]:
        row = 0

        def write(trajectory: Trajectory, event: ModelCall | Step | None) -> None:
            nonlocal row
            if event:
                self.store.append(row, event)
            else:
                trajectory.trial = trial
                row = self.store.begin(trajectory)

        env._listener = write
        wrapped = catalog.protocol_of([task], self.protocol)(env) if self.protocol else env
        context = Context(task.id, trial, lambda: self._earlier(task.id, trial))
        trajectory, retry = attempt(wrapped, task, self.seed, self.agent.make, self.model, context)
        if trajectory.status == "scored" or not self._stop.is_set():  # else we broke it off
            self.store.finish(row or self.store.begin(trajectory), trajectory)
        return trajectory, retry

    def _earlier(self, task: str, trial: int) -> list[Trajectory]:
        with self._progress:
            while not self._stop.is_set() and any(
                (task, n) in self._unfinished for n in range(trial)
            ):
                self._progress.wait(1)
        return [one for one in self.store.trajectories(task) if one.trial < trial]
