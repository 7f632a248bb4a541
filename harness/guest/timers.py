"""Keep the programs `sleep` and `timeout` to the sandbox's clock.

The kernel times them by the wall. On a busy machine, `timeout 60 pw.x` would thus cut a run short
and `pw.x & sleep 60` would wake before its end. Once the clock lags, the guest traces such a
process and holds it back. Unlike a stop by a signal, that does not show to its parent.
"""

from __future__ import annotations

import os

from harness.guest import kernel
from harness.guest.clock import Clock, read
from harness.guest.light import signal

_CONTINUE, _SEIZE, _INTERRUPT, _LISTEN = 7, 0x4206, 0x4207, 0x4208
_STOP_EVENT = 128
_NOTICEABLE = 0.1  # seconds of lag
_UNITS = {b"s": 1, b"m": 60, b"h": 3600, b"d": 86400}
_JOB_CONTROL = 1 << signal.SIGCONT - 1 | 1 << signal.SIGSTOP - 1


class _Timer:
    def __init__(self, name: bytes, began: float, lag: float) -> None:
        self.name, self.began, self.lag = name, began, lag
        self.traced = self.held = self.ringing = False
        self.until: float | None = None  # when to let it go, by the sandbox's clock


class Timers:
    """Holds back each `sleep` or `timeout` that the wall clock would wake too early."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._timers: dict[int, _Timer] = {}

    def look(self) -> None:
        """Advance the clock, and take hold of the timers that it has fallen behind."""
        clock = self._clock
        before = clock.counted(), clock.lag()
        clock.look()
        self._timers = {
            pid: self._timers.get(pid) or _Timer(name, *before)
            for pid, name in clock.census.names.items()
            # One that was held before it had set its timer would sleep its whole time afterwards.
            if name in (b"sleep", b"timeout")
            and (pid in self._timers or pid in clock.census.asleep)
        }
        for pid, timer in self._timers.items():
            if not timer.traced and clock.lag() - timer.lag > _NOTICEABLE:
                timer.traced = True
                _trace(_SEIZE, pid)  # it is traced already if the contract names a program
                if timer.name == b"sleep" and (seconds := _duration(pid)) > _NOTICEABLE:
                    timer.until = timer.began + seconds
                    _trace(_INTERRUPT, pid)

    def holds(self, pid: int, status: int) -> bool:
        """Whether this is a timer's stop, which nobody else is to act on."""
        timer = self._timers.get(pid)
        if not (timer and timer.traced and os.WIFSTOPPED(status)):
            return False
        event, number = status >> 16, os.WSTOPSIG(status)
        if timer.name == b"sleep":
            timer.held = (event, number) == (_STOP_EVENT, signal.SIGTRAP) and bool(timer.until)
            return timer.held
        if event or number != signal.SIGALRM:
            return False
        if timer.ringing:  # our own alarm; --kill-after may set another
            timer.ringing, timer.lag = False, self._clock.lag()
            return False
        timer.until = self._clock.counted() + self._clock.lag() - timer.lag
        _trace(_CONTINUE, pid)  # without the signal
        return True

    def release(self) -> None:
        """Let go of those whose time has come, and of a `sleep` that has been sent a signal."""
        for pid, timer in self._timers.items():
            if timer.until is None:
                continue
            over = self._clock.now() >= timer.until
            if timer.name == b"timeout" and over:
                timer.until, timer.ringing = None, True
                kernel.libc.kill(pid, signal.SIGALRM)  # unchecked, since it may have ended
            elif timer.held and (over or _is_signalled(pid)):
                timer.until, timer.held = None, False
                _trace(_CONTINUE, pid)


def let_pass(pid: int, status: int) -> None:
    """Hand a traced timer the signal at which it has stopped, as if it were not traced."""
    if os.WIFSTOPPED(status):
        event, number = status >> 16, os.WSTOPSIG(status)
        is_real = event == _STOP_EVENT and number != signal.SIGTRAP
        _trace(_LISTEN if is_real else _CONTINUE, pid, 0 if event else number)


def _trace(request: int, pid: int, number: int = 0) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        kernel.call("ptrace", request, pid, 0, number)
    except OSError:  # it has ended, or has another tracer
        pass


def _duration(pid: int) -> float:
    """The sum of `sleep`'s arguments, or 0 if they are not plain."""
    try:
        words = read(f"/proc/{pid}/cmdline").rstrip(b"\0").split(b"\0")[1:]
        return sum(float(word.rstrip(b"smhd")) * _UNITS.get(word[-1:], 1) for word in words)
    except (OSError, ValueError):
        return 0


def _is_signalled(pid: int) -> bool:
    try:
        pending = read(f"/proc/{pid}/status").partition(b"ShdPnd:")[2].split()[0]
    except (OSError, IndexError):
        return True
    return bool(int(pending, 16) & ~_JOB_CONTROL)
