"""The agent's time, which `Limits.seconds` bounds and `Submission.seconds` reports.

It is the time of its steps by the sandbox's clock (harness.guest.clock), and the time that its own
code takes between them. A wait for a model, a processor or the harness is no part of it.
"""

import contextlib
import resource
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.guest import clock


class _Skipped(threading.local):
    """How much of each of `_counters` this thread has run up inside `waiting`."""

    amounts: tuple[float, ...] = (0.0, 0.0, 0.0)


_skipped = _Skipped()


def _counters() -> tuple[float, float, float]:
    return time.monotonic(), _held_up(), time.thread_time()


def _held_up() -> float:
    """At most how long this thread has waited for a processor or for Python's lock."""
    if sys.platform != "linux":
        return 0.0
    # A thread that wants the lock wakes once in each switch interval. One that sleeps wakes once.
    waited = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw * sys.getswitchinterval()
    with contextlib.suppress(OSError):  # a kernel may be built without these counts
        waited += int(clock.read("/proc/thread-self/schedstat").split()[1]) / 1e9
    return waited


@dataclass(frozen=True)
class Moment:
    """A reading of one thread's clocks. All but `wall` stand still inside `waiting`."""

    thread: threading.Thread
    wall: float
    passed: float
    held_up: float
    computed: float

    @classmethod
    def now(cls) -> "Moment":
        raw = _counters()
        net = (a - b for a, b in zip(raw, _skipped.amounts, strict=True))
        return cls(threading.current_thread(), raw[0], *net)

    def since(self, earlier: "Moment", excused: float = 0) -> float:
        """The agent's seconds in between. `excused` is a wait that may overlap `waiting`."""
        passed = max(0, self.wall - earlier.wall - excused)
        if self.thread is not earlier.thread:
            return passed
        passed = min(passed, self.passed - earlier.passed)
        computed = min(passed, self.computed - earlier.computed)
        return max(0, computed, passed - (self.held_up - earlier.held_up))


@contextlib.contextmanager
def waiting() -> Iterator[Moment]:
    """What this thread does meanwhile is no agent's time, in any episode that it is playing."""
    began = Moment.now()
    try:
        yield began
    finally:
        net = began.passed, began.held_up, began.computed
        _skipped.amounts = tuple(a - b for a, b in zip(_counters(), net, strict=True))


@dataclass
class Stopwatch:
    """Runs between the steps of one episode, and is told how long each step took."""

    seconds: float = 0.0  # until it last stopped
    least_pause: float = 0.0  # a shorter one between two steps does not count
    _started: Moment | None = None
    _excused: float = 0.0

    def start(self, moment: Moment | None = None) -> None:
        """If it is running already, the time since it started is dropped."""
        self._started, self._excused = moment or Moment.now(), 0.0

    def excuse(self, seconds: float) -> None:
        """A model's call took this much of the time since the start."""
        self._excused += seconds

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """For the harness's own work."""
        with waiting() as now:
            pause = now.since(self._started, self._excused) if self._started else 0
            self.seconds += pause if pause >= self.least_pause else 0
            self._started = None
            try:
                yield
            finally:
                self.start(replace(now, wall=time.monotonic()))
