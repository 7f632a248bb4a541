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
from harness.errors import Skipped, Unbuildable, UsageError
from harness.messages import counted
from harness.sandbox import base, machine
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
        with contextlib.suppress(Skipped, Unbuildable):  # its episodes will say so
            for one in (task, *tool_tasks(task).values()):
                preparation.check(one, backend)
    return replace(options, sandbox=backend.name)


def within_limits(episodes: int, chosen: bool) -> int:
    """How many of them the limit on open files has room for, once it is raised.

    If the user has `chosen` the number, it is all of them, or else a UsageError.
    """
    spares = min(episodes, machine.machine_slots())
    room = machine.make_room(episodes + spares)
    fit = max(room - spares, room // 2)
    if fit < (episodes if chosen else 1):
        other = f", or pass --workers {fit}" if fit else ""
        raise UsageError(
            f"{counted(episodes, 'episode')} at once may need "
            f"{machine.descriptors_for(episodes + spares)} open files, which is over this "
            f"machine's hard limit: raise `ulimit -Hn`{other}."
        )
    return min(episodes, fit)


def in_parallel(
    tasks: Sequence[Task],
    options: Options,
    workers: int | None,
    jobs: Iterable[Job],
    work: Callable[[Env, Job], Result],
) -> Generator[Result, None, None]:
    """`in_threads`, with an env for each worker."""
    count = within_limits(workers or machine.machine_slots(), chosen=bool(workers))
    return in_threads(lambda: Env(tasks, options), count, jobs, work, threading.Event())


def in_threads(
    place: Callable[[], AbstractContextManager[Place]],
    workers: int,
    jobs: Iterable[Job],
    work: Callable[[Place, Job], Result],
    stop: threading.Event,
    inbox: queue.SimpleQueue[Any] | None = None,
) -> Generator[Result, None, None]:
    """`work`'s results as they come. An exception or Ctrl-C stops all, as does an exception that
    is put into `inbox`.

    `jobs` may hold the next one back until there is room for it. Threads start as they are needed.
    """
    pending, taking, counting = iter(jobs), threading.Lock(), threading.Lock()
    results: queue.SimpleQueue[tuple[Result] | BaseException | None] = inbox or queue.SimpleQueue()
    started = busy = ended = 0

    def add_worker() -> None:
        nonlocal started
        started += 1  # first, as its end may be counted at once
        try:  # a daemon, since it may be stuck waiting for a model
            threading.Thread(target=worker, daemon=True).start()
        except RuntimeError:
            raise UsageError(f"Cannot start thread {started}: pass fewer --workers.") from None

    def do(own: Place, job: Job) -> Result:
        nonlocal busy
        with counting:
            busy += 1
            if busy == started < workers:
                add_worker()
        result = work(own, job)
        with counting:
            busy -= 1
        return result

    def worker() -> None:
        try:
            with place() as own:
                while not stop.is_set():
                    with taking:
                        job = next(pending, None)
                    if job is None or stop.is_set():
                        break
                    results.put((do(own, job),))
        except BaseException as error:
            stop.set()  # at once, or the others would each take another job
            results.put(error)
        finally:
            results.put(None)

    try:
        add_worker()
        while ended < started:
            item = results.get()
            if isinstance(item, BaseException):
                raise item
            if item:
                yield item[0]
            else:
                ended += 1
    finally:
        stop.set()
        if ended < started:
            base.close_all()
