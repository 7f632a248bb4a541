"""Do many jobs side by side, in threads."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

from harness import sandbox
from harness.episodes.env import Env
from harness.errors import Skipped
from harness.sandbox import base
from harness.sandbox.pool import machine_slots
from harness.tasks import preparation
from harness.tasks.options import Options
from harness.tasks.task import Task, tool_tasks

Job = TypeVar("Job")
Result = TypeVar("Result")
Place = TypeVar("Place")
Progress = Callable[[Iterable[Any], int], Iterable[Any]]  # passes on items, given their number


def prepare(tasks: Sequence[Task], options: Options) -> Options:
    """Choose the sandbox and build the images, so that what is wrong shows before any episode."""
    backend = sandbox.backend(options.sandbox)
    for task in (options.instance(task) for task in tasks if not options.skip(task)):
        with contextlib.suppress(Skipped):
            for one in (task, *tool_tasks(task).values()):
                preparation.check(one, backend)
    return replace(options, sandbox=backend.name)


def in_parallel(
    tasks: Sequence[Task],
    options: Options,
    workers: int | None,
    jobs: Iterable[Job],
    work: Callable[[Env, Job], Result],
) -> Generator[Result, None, None]:
    """`in_threads`, with an env for each worker."""
    count = workers or machine_slots()
    return in_threads(lambda: Env(tasks, options), count, jobs, work, threading.Event())


def in_threads(
    place: Callable[[], AbstractContextManager[Place]],
    workers: int,
    jobs: Iterable[Job],
    work: Callable[[Place, Job], Result],
    stop: threading.Event,
) -> Generator[Result, None, None]:
    """`work`'s results as they come. An exception or Ctrl-C stops all."""
    pending, lock = iter(jobs), threading.Lock()
    results: queue.SimpleQueue[tuple[Result] | BaseException | None] = queue.SimpleQueue()

    def worker() -> None:
        try:
            with place() as own:
                while not stop.is_set():
                    with lock:
                        job = next(pending, None)
                    if job is None:
                        break
                    results.put((work(own, job),))
        except BaseException as error:
            stop.set()  # at once, or the others would each take another job
            results.put(error)
        finally:
            results.put(None)

    running = workers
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
