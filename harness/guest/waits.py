"""Keep the timers of a grader or a tool to the sandbox's clock.

In a worker, `time.monotonic` is that clock. It never runs ahead of the wall's, so the kernel can
only end a wait too early, and each wait here is taken up again until its time has really come.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

from harness.guest.importer import PathFinder
from harness.guest.light import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

_LEAST_SECONDS = 0.001
_CANCELLED = float("inf")
_sleep, _signal, _getsignal = time.sleep, signal.signal, signal.getsignal
_setitimer, _getitimer = signal.setitimer, signal.getitimer


def install() -> None:
    """For this process and its forks."""
    alarm = _Alarm()
    os.register_at_fork(after_in_child=alarm.forget)
    vars(time)["sleep"] = sleep
    vars(signal).update(signal=alarm.signal, getsignal=alarm.getsignal)
    for module in (signal, sys.modules.get("signal", signal)):  # the Python half copies these
        vars(module).update(alarm=alarm.alarm, setitimer=alarm.setitimer, getitimer=alarm.getitimer)
    for name in _ADAPTERS.keys() & sys.modules.keys():
        _ADAPTERS[name](sys.modules[name])
    sys.meta_path.insert(0, _AdaptOnImport())


def _stretches(seconds: float) -> Iterator[float]:
    """Wall seconds to wait, one after another, until `seconds` have passed in the sandbox."""
    began = time.monotonic()
    yield seconds  # as it was given, so that a bad value raises as usual
    while seconds > 0 and (left := began + seconds - time.monotonic()) > 0:
        yield max(left, _LEAST_SECONDS)


def sleep(seconds: float, /) -> None:
    """`time.sleep`, by the sandbox's clock."""
    for stretch in _stretches(seconds):
        _sleep(stretch)


class _Alarm:
    """Stands between SIGALRM and its handler, and sets an alarm again if it rings early.

    A thread could not do this, since a regular expression that runs away holds Python's lock.
    """

    def __init__(self) -> None:
        self._handler: Any = signal.SIG_DFL
        self.forget()

    def forget(self) -> None:
        self._due: float | None = None
        self._interval = 0.0

    def signal(self, number: int, handler: Any) -> Any:
        if number != signal.SIGALRM:
            return _signal(number, handler)
        earlier = self.getsignal(number)
        _signal(number, self._ring if callable(handler) or handler == signal.SIG_DFL else handler)
        self._handler = handler
        return earlier

    def getsignal(self, number: int) -> Any:
        handler = _getsignal(number)
        return self._handler if handler == self._ring else handler

    def alarm(self, seconds: int, /) -> int:
        left = self.setitimer(signal.ITIMER_REAL, seconds)[0]
        return max(1, round(left)) if left else 0

    def getitimer(self, which: int, /) -> tuple[float, float]:
        if which != signal.ITIMER_REAL or self._due is None or not self._guarded():
            return _getitimer(which)
        return max(self._due - time.monotonic(), _LEAST_SECONDS), self._interval

    def setitimer(self, which: int, seconds: float, interval: float = 0, /) -> tuple[float, float]:
        if which != signal.ITIMER_REAL:
            return _setitimer(which, seconds, interval)
        earlier = self.getitimer(which)
        self._due = _CANCELLED  # it may ring early at this very moment
        _setitimer(which, 0)
        self._due, self._interval = time.monotonic() + seconds if seconds else None, interval
        if seconds and _getsignal(signal.SIGALRM) == signal.SIG_DFL:
            try:  # noqa: SIM105 (contextlib is slow to import)
                self.signal(signal.SIGALRM, signal.SIG_DFL)
            except ValueError:  # only the main thread may
                pass
        _setitimer(which, seconds, 0 if self._guarded() else interval)
        return earlier

    def _guarded(self) -> bool:
        return _getsignal(signal.SIGALRM) == self._ring

    def _ring(self, number: int, frame: Any) -> None:
        if self._due == _CANCELLED:
            return
        # While the kernel's timer still runs, the signal is someone else's.
        if (due := self._due) is not None and not _getitimer(signal.ITIMER_REAL)[0]:
            if (left := due - time.monotonic()) > 0:
                _setitimer(signal.ITIMER_REAL, max(left, _LEAST_SECONDS))
                return
            self.setitimer(signal.ITIMER_REAL, self._interval, self._interval)
        if callable(self._handler):
            self._handler(number, frame)
        else:
            _signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


class _Waiter:
    """The lock on which a Condition waits, and so an Event, a Queue, a Semaphore or a future."""

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        return any(self._lock.acquire(blocking, stretch) for stretch in _stretches(timeout))

    def __enter__(self) -> bool:
        return self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)


def _adapt_threading(threading: Any) -> None:
    plain_join = threading.Thread.join

    def join(self: Any, timeout: float | None = None) -> None:
        if timeout is None:
            plain_join(self)
            return
        for stretch in _stretches(timeout):
            plain_join(self, stretch)
            if not self.is_alive():
                return

    threading.Thread.join = join
    threading._allocate_lock, threading._time = _Waiter, time.monotonic  # noqa: SLF001


def _adapt_queue(queue: Any) -> None:
    class SimpleQueue(queue.SimpleQueue):  # type: ignore[misc]
        def get(self, block: bool = True, timeout: float | None = None) -> Any:
            if not block or timeout is None:
                return super().get(block)
            for stretch in _stretches(timeout):
                try:
                    return super().get(True, stretch)
                except queue.Empty:
                    continue
            raise queue.Empty

    queue.SimpleQueue, queue.time = SimpleQueue, time.monotonic
    vars(sys.modules["_queue"])["SimpleQueue"] = SimpleQueue


_ADAPTERS: dict[str, Callable[[Any], None]] = {"threading": _adapt_threading, "queue": _adapt_queue}


class _AdaptOnImport:
    """Most graders need neither module, and importing them would slow every episode."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in _ADAPTERS else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                _ADAPTERS[name](module)

            vars(spec.loader)["exec_module"] = execute_and_adapt
        return spec
