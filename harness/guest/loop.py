"""The guest's one place to wait. Whatever it waits for, it also drains output, reaps children and
watches the channel, so that the sandbox ends the moment that the host goes away.

Every `seconds` here is by the sandbox's clock, which leaves out waits for a processor.
"""

from __future__ import annotations

import os
import select
import time

from harness.guest import frames
from harness.guest.clock import Clock
from harness.guest.light import signal
from harness.guest.timers import Timers, let_pass

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TICK_SECONDS = 0.05
_LEAST_SECONDS = 0.01
_BEAT_SECONDS = 2.0  # between two signs of life
_BEAT_CPU_SECONDS = 0.05  # between two chances to give one, while the guest itself computes
_BEAT = frames.pack({"alive": True})
_THREADS_TOO = 0x40000000  # __WALL


class Loop:
    """Polls the watched descriptors. `inbox` has what the host sent."""

    def __init__(self) -> None:
        self.inbox = frames.Inbox()
        self.clock = Clock()
        self._timers = Timers(self.clock)
        self._next_beat = self._cpu_allowed = 0.0
        self.exits: dict[int, int | None] = {}  # children that someone will ask about
        self.on_status: Callable[[int, int], None] = let_pass  # until the agent's turn begins
        self.on_tick: Callable[[], None] = lambda: None
        self._next_tick = 0.0
        self._poll = select.poll()
        self._readers: dict[int, Callable[[bytes], None]] = {}
        self._wakers: dict[int, int] = {}
        wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        self.watch(wake, lambda data: self.reap())
        self.watch(0, self.inbox.data.extend)
        signal.signal(signal.SIGPROF, lambda number, frame: self._beat())
        signal.setitimer(signal.ITIMER_PROF, _BEAT_CPU_SECONDS, _BEAT_CPU_SECONDS)

    def begin(self, patience: float) -> None:
        """An operation starts. The host hears that it goes on, however slow the machine is, until
        the guest blocks or has itself computed for `patience` seconds."""
        self.clock.begin()
        self._next_beat = time.monotonic() + _BEAT_SECONDS
        self._cpu_allowed = time.thread_time() + patience

    def end(self) -> None:
        """Marks the end of a request, so that no heartbeat is sent until the next."""
        self._cpu_allowed = 0.0
        self.clock.rest()

    def _beat(self) -> None:
        if time.monotonic() >= self._next_beat and time.thread_time() < self._cpu_allowed:
            self._next_beat = time.monotonic() + _BEAT_SECONDS
            frames.write(1, _BEAT)

    def watch(self, fd: int, reader: Callable[[bytes], None]) -> None:
        """Hand `reader` whatever arrives on `fd`, and close `fd` once the other end has."""
        self._readers[fd] = reader
        self._poll.register(fd, select.POLLIN)

    def wake_on(self, fds: dict[int, int]) -> None:
        """Also end a turn for these {descriptor: poll events}, in place of the last such ones."""
        self._wakers = fds

    def reap(self) -> None:
        """Collects children's statuses without waiting, for `exits` and `on_status`."""
        for _ in range(1000):  # bounded, or a traced fork bomb would keep us here
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | _THREADS_TOO)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in self.exits and not os.WIFSTOPPED(status):
                self.exits[pid] = os.waitstatus_to_exitcode(status)
            if not self._timers.holds(pid, status):
                self.on_status(pid, status)
        signal.raise_signal(signal.SIGCHLD)

    def turn(self, seconds: float) -> None:
        """Handle what is ready, waiting no longer than `seconds` for it."""
        for fd, events in self._wakers.items():
            self._poll.register(fd, events)
        ready = self._poll.poll(max(0, min(seconds, self.clock.due())) * 1000)
        for fd in self._wakers:
            self._poll.unregister(fd)
        ready = [one for one in ready if one[0] not in self._wakers]
        began = time.thread_time()
        for fd, _ in ready:
            if data := os.read(fd, 1 << 16):
                self._readers[fd](data)
            elif fd == 0:
                os._exit(0)
            else:
                del self._readers[fd]
                self._poll.unregister(fd)
                os.close(fd)
        if ready:
            self.clock.serving += time.thread_time() - began
        if self.clock.due() <= 0:
            self._timers.look()
        if time.monotonic() >= self._next_tick:
            self._next_tick = float("inf")  # a tick may itself wait
            self._beat()
            self._timers.release()
            self.on_tick()
            self._next_tick = time.monotonic() + TICK_SECONDS

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Whether `done()` came true in time."""
        deadline = self.clock.now() + seconds
        while not done():
            if self.clock.now() >= deadline:  # so far that is an estimate
                self._timers.look()
                if self.clock.counted() >= deadline:
                    self.turn(0)  # news may have come while the guest waited for a processor
                    return bool(done())
            self.turn(min(max(deadline - self.clock.now(), _LEAST_SECONDS), TICK_SECONDS))
        return True

    def send(self, fd: int, data: bytes, pid: int, seconds: float) -> bool:
        """Write to a child through a non-blocking `fd`. The child may be dead, stopped or deaf."""
        view, deadline = memoryview(data), self.clock.now() + seconds
        while view:
            try:
                view = view[os.write(fd, view) :]
            except BlockingIOError:
                if self.exits.get(pid) is not None or self.clock.now() > deadline:
                    return False
                self.turn(0.001)
            except BrokenPipeError:
                return False
        return True
