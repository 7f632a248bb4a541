"""The guest's one place to wait. Whatever it waits for, it also drains output, reaps children and
watches the channel, so that the sandbox ends the moment that the host goes away."""

from __future__ import annotations

import os
import select
import signal
import time

from harness.guest import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TICK_SECONDS = 0.05
_THREADS_TOO = 0x40000000  # __WALL


class Loop:
    def __init__(self) -> None:
        self.inbox = frames.Inbox()
        self.exits: dict[int, int | None] = {}  # children that someone will ask about
        self.on_status: Callable[[int, int], None] = lambda pid, status: None
        self.on_tick: Callable[[], None] = lambda: None
        self._next_tick = 0.0
        self._poll = select.poll()
        self._readers: dict[int, Callable[[bytes], None]] = {}
        wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        self.watch(wake, lambda data: self.reap())
        self.watch(0, self.inbox.data.extend)

    def watch(self, fd: int, reader: Callable[[bytes], None]) -> None:
        """Hand `reader` whatever arrives on `fd`, and close `fd` once the other end has."""
        self._readers[fd] = reader
        self._poll.register(fd, select.POLLIN)

    def reap(self) -> None:
        for _ in range(1000):  # bounded, or a traced fork bomb would keep us here
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | _THREADS_TOO)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in self.exits and not os.WIFSTOPPED(status):
                self.exits[pid] = os.waitstatus_to_exitcode(status)
            self.on_status(pid, status)
        signal.raise_signal(signal.SIGCHLD)

    def turn(self, seconds: float) -> None:
        """Handle what is ready, waiting at most `seconds` for it."""
        for fd, _ in self._poll.poll(seconds * 1000):
            if data := os.read(fd, 1 << 16):
                self._readers[fd](data)
            elif fd == 0:
                os._exit(0)
            else:
                del self._readers[fd]
                self._poll.unregister(fd)
                os.close(fd)
        if time.monotonic() >= self._next_tick:
            self._next_tick = float("inf")  # a tick may itself wait
            self.on_tick()
            self._next_tick = time.monotonic() + TICK_SECONDS

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Whether `done()` came true in time."""
        deadline = time.monotonic() + seconds
        while not done():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self.turn(min(left, TICK_SECONDS))
        return True

    def send(self, fd: int, data: bytes, pid: int, seconds: float) -> bool:
        """Write to a child through a non-blocking `fd`. The child may be dead, stopped or deaf."""
        view, deadline = memoryview(data), time.monotonic() + seconds
        while view:
            try:
                view = view[os.write(fd, view) :]
            except BlockingIOError:
                if self.exits.get(pid) is not None or time.monotonic() > deadline:
                    return False
                self.turn(0.001)
            except BrokenPipeError:
                return False
        return True
