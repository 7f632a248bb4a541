"""Run jobs on all cores, so that one that hangs or crashes takes only itself down."""

import contextlib
import multiprocessing
import os
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from harness.messages import one_line, say

Item = TypeVar("Item")
Result = TypeVar("Result")

_EXTRA_BYTES = 1536 << 20  # of address space, on top of what a worker starts with
_JOBS_A_WORKER = 8  # fewer do not repay its start


@dataclass(frozen=True)
class Failure:
    """Stands for the result of a job that hung or crashed."""

    reason: str


class Progress:
    """One line that counts up on a terminal, and a line every few seconds elsewhere."""

    def __init__(self, label: str, total: int, shown: bool) -> None:
        self._label, self._total, self._shown = label, total, shown
        self._done, self._last = 0, time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Counts finished jobs, and prints the line if it is due."""
        self._done += count
        terminal, finished = sys.stderr.isatty(), self._done >= self._total
        if self._shown and (finished or time.monotonic() - self._last > (0.1 if terminal else 5)):
            self._last, line = time.monotonic(), f"{self._label}: {self._done}/{self._total}"
            if terminal and not finished:
                print(line, end="\r", file=sys.stderr, flush=True)
            else:
                say(line)


@dataclass(frozen=True)
class Pool:
    """How many processes run jobs, and how long a job may take."""

    workers: int
    seconds: float  # of CPU for one job, so that a busy machine changes no result
    progress: bool = False

    def restart_clock(self) -> None:
        """In a job: allow it the full time again. The signals kill it even inside compiled code."""
        signal.setitimer(signal.ITIMER_PROF, self.seconds)
        signal.setitimer(signal.ITIMER_REAL, 60 + 20 * self.seconds)

    def map(
        self, label: str, job: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result | Failure]:
        """Workers are forks, so `job` may be a closure and only results are pickled."""
        results: dict[int, Result | Failure] = {}
        progress = Progress(label, len(items), self.progress)
        with contextlib.closing(self._results(lambda i: job(items[i]), len(items))) as done:
            for index, result in done:
                results[index] = result
                progress.advance()
        return [results[index] for index in range(len(items))]

    def _results(self, job: Callable[[int], Any], count: int) -> Any:
        todo = list(reversed(range(count)))
        most = min(self.workers, -(-count // _JOBS_A_WORKER))
        pids: dict[Any, int] = {}
        busy: dict[Any, int] = {}
        try:
            while todo or busy:
                while todo and len(busy) < most:
                    pipe = next(iter(pids.keys() - busy.keys()), None) or self._fork(job, pids)
                    busy[pipe] = todo.pop()
                    with contextlib.suppress(OSError):  # its death shows when it is read
                        pipe.send(busy[pipe])
                for ready in wait(list(busy)):
                    yield busy.pop(ready), self._receive(ready, pids)
        finally:
            for pipe, pid in pids.items():
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                pipe.close()

    def _receive(self, pipe: Any, pids: dict[Any, int]) -> Any:
        try:
            return pipe.recv()
        except (EOFError, OSError):
            pipe.close()
            code = os.waitstatus_to_exitcode(os.waitpid(pids.pop(pipe), 0)[1])
            if -code in (signal.SIGPROF, signal.SIGALRM):
                return Failure(f"it timed out after {self.seconds:g} s")
            return Failure(f"it crashed its process (status {code})")

    def _fork(self, job: Callable[[int], Any], pids: dict[Any, int]) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        if pid := os.fork():
            theirs.close()
            pids[ours] = pid
            return ours
        try:
            for pipe in (ours, *pids):  # so that a worker ends when its parent does
                pipe.close()
            self._serve(job, theirs)
        finally:
            os._exit(0)

    def _serve(self, job: Callable[[int], Any], pipe: Connection) -> None:
        for number in (signal.SIGPROF, signal.SIGALRM, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        warnings.simplefilter("ignore")
        for stream in (1, 2):  # spglib prints, and standard output is for results
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        _limit_memory()
        for index in _requests(pipe):
            self.restart_clock()
            try:
                result = job(index)
            except MemoryError:
                result = Failure("it needs too much memory")
            except Exception as error:
                plain = type(error) is ValueError
                result = Failure(one_line(error if plain else repr(error), 400))
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send(result)


def _requests(pipe: Connection) -> Iterator[int]:
    with contextlib.suppress(EOFError):
        while True:
            yield pipe.recv()


def _limit_memory() -> None:
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as file:
        limit = int(file.read().split()[0]) * resource.getpagesize() + _EXTRA_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def cores() -> int:
    """How many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
