"""The agent's time, which `Limits.seconds` bounds and `Submission.seconds` reports.

It is the time of its steps by the sandbox's clock (harness.guest.clock), and the time that its own
code computes or sleeps between them. A wait for a model, a processor or the harness is no part of
it. Nor is any other wait, since an agent may call its model with any client, from any thread.
"""

import contextlib
import gc
import operator
import os
import resource
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

from harness.guest import clock

_LOOK_SECONDS = 0.025
agent_packages: set[str] = set()  # an agent's own code, even if it is installed like a library


class _Skipped(threading.local):
    """How much of each of `_counters` this thread has run up inside `waiting`."""

    amounts: tuple[float, ...] = (0.0, 0.0, 0.0)


class _Queued(threading.local):
    """This thread's wait for a processor, which cannot grow until the thread has left one."""

    seconds, switches = 0.0, (-1, -1)


_skipped, _queued = _Skipped(), _Queued()


def _counters() -> tuple[float, float, float]:
    return time.monotonic(), _held_up(), time.thread_time()


def _held_up() -> float:
    """At most how long this thread has waited for a processor or for Python's lock."""
    if sys.platform != "linux":
        return 0.0
    # A thread that wants the lock wakes once in each switch interval. One that sleeps wakes once.
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    if _queued.switches != (switches := (usage.ru_nvcsw, usage.ru_nivcsw)):
        with contextlib.suppress(OSError):  # a kernel may be built without these counts
            _queued.seconds = int(clock.read("/proc/thread-self/schedstat").split()[1]) / 1e9
        _queued.switches = switches
    return usage.ru_nvcsw * sys.getswitchinterval() + _queued.seconds


class Moment(NamedTuple):
    """A reading of one thread's clocks. All but `wall` stand still inside `waiting`."""

    thread: threading.Thread
    wall: float
    passed: float
    held_up: float
    computed: float

    @classmethod
    def now(cls) -> "Moment":
        """The calling thread's reading."""
        thread = threading.current_thread()
        if began := _waiting.get(thread):
            return began.later()
        raw = _counters()
        return cls(thread, raw[0], *map(operator.sub, raw, _skipped.amounts))

    def later(self) -> "Moment":
        """The reading now, if the thread has been inside `waiting` since."""
        return Moment(self.thread, time.monotonic(), *self[2:])

    def since(self, earlier: "Moment", excused: float = 0) -> float:
        """The agent's seconds in between. `excused` is a wait that may overlap `waiting`."""
        passed = max(0, self.wall - earlier.wall - excused)
        if self.thread is not earlier.thread:
            return passed
        passed = min(passed, self.passed - earlier.passed)
        computed = min(passed, self.computed - earlier.computed)
        return max(0, computed, passed - (self.held_up - earlier.held_up))


_waiting: dict[threading.Thread, Moment] = {}  # the threads inside `waiting`, and since when


@contextlib.contextmanager
def waiting() -> Iterator[Moment]:
    """What this thread does meanwhile is no agent's time, in any episode that it is playing."""
    began = Moment.now()
    outermost = _waiting.setdefault(began.thread, began) is began
    try:
        yield began
    finally:
        if outermost:
            del _waiting[began.thread]
            _skipped.amounts = tuple(map(operator.sub, _counters(), began[2:]))


@dataclass(eq=False)
class Stopwatch:
    """Runs between the steps of one episode, and is told how long each step took."""

    seconds: float = 0.0  # until it last stopped
    # Set for a client in another process. A pause of this length counts whole, a shorter one not.
    least_pause: float = 0.0
    _started: Moment | None = None
    _excused: float = 0.0
    _slept: float = 0.0

    def start(self, moment: Moment | None = None) -> None:
        """If it is running already, the time since it started is dropped."""
        self._started, self._excused = moment or Moment.now(), 0.0
        self._slept = 0.0
        if not self.least_pause:
            _lookout.watch(self)

    def excuse(self, seconds: float) -> None:
        """A model's call took this much of the time since the start."""
        self._excused += seconds

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """For the harness's own work."""
        with waiting() as now:
            self.seconds += self._pause(now)
            self._started = None
            try:
                yield
            finally:
                self.start(now.later())

    def _pause(self, now: Moment) -> float:
        if not (started := self._started):
            return 0
        pause = now.since(started, self._excused)
        if self.least_pause:
            return pause if pause >= self.least_pause else 0
        computed = now.computed - started.computed if now.thread is started.thread else 0
        return min(pause, max(0, computed) + self._slept)

    def is_with_agent(self) -> bool:
        """Whether its thread may be in the agent's own code. Few are, of hundreds in flight."""
        return (started := self._started) is not None and started.thread not in _waiting

    def look(self, frames: dict[int, FrameType], since: float, now: float) -> None:
        """A sample of what each thread is doing, which stands for the time since the last."""
        started = self._started
        if started and _sleeps(frames.get(started.thread.ident or 0)) and started.thread.is_alive():
            self._slept += max(0, now - max(since, started.wall))


def _sleeps(frame: FrameType | None) -> bool:
    """Whether a thread is in a function of the agent's that calls `time.sleep`, and in no deeper
    one. A library's sleep is not the agent's: a client waits so before it tries a call again."""
    if not frame:
        return False
    code, known = frame.f_code, frame.f_globals
    if not any(name == "sleep" or known.get(name) is time.sleep for name in code.co_names):
        return False
    package = str(known.get("__name__")).partition(".")[0]
    library = package in sys.stdlib_module_names or "-packages/" in code.co_filename
    return package != "harness" and (package in agent_packages or not library)


class _Lookout:
    """One thread that samples for all the stopwatches, for as long as there are any."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._watches: weakref.WeakSet[Stopwatch] = weakref.WeakSet()
        self._lock, self._running = threading.Lock(), False

    def watch(self, stopwatch: Stopwatch) -> None:
        with self._lock:
            self._watches.add(stopwatch)
            if not self._running:
                threading.Thread(target=self._run, name="stopwatch", daemon=True).start()
                self._running = True

    def _run(self) -> None:
        pause, since = threading.Event(), time.monotonic()
        while not pause.wait(_LOOK_SECONDS) and self._look(since, now := time.monotonic()):
            since = now

    def _look(self, since: float, now: float) -> bool:
        with self._lock:
            watches = [watch for watch in self._watches if watch.is_with_agent()]
            running = self._running = bool(self._watches)
        if not watches:
            return running
        collecting = gc.isenabled()
        gc.disable()  # before Python 3.11.9, a collection inside this call can deadlock
        frames = sys._current_frames()
        if collecting:
            gc.enable()
        del frames[threading.get_ident()]  # or this frame would refer to itself, and keep the rest
        for watch in watches:
            watch.look(frames, since, now)
        return True


_lookout = _Lookout()
