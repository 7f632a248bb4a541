"""A budget of processor seconds for everything in the sandbox, background jobs included."""

from __future__ import annotations

import os
import time

from harness.guest.processes import Processes

GAUGE = "/tmp/cpu_seconds_left"  # for the agent's programs to read
# /proc rounds each of a process's four times down to 10 ms, until it is reaped. That hides little
# in a few processes, but a crowd of brief ones could hide all their work.
_FEW, _ROUNDED_OFF = 16, 0.02
# A cgroup's count misses nothing, but includes some of the kernel's work for the harness.
_SURELY_THE_AGENTS = 0.9


class Meter:
    """Counts from now, and ends the agent's processes once `seconds` are used.

    `exempt` is a process that works for the harness meanwhile, or 0.
    """

    def __init__(self, procs: Processes, seconds: float, exempt: int) -> None:
        self._procs, self._clock, self._exempt = procs, procs.loop.clock, exempt
        self._exempted = 0.0
        self._clock.look()
        self._seconds, self._start = seconds, self._used()
        try:
            if os.path.lexists(GAUGE):  # a fork has its parent's
                os.unlink(GAUGE)
            self._gauge = os.open(GAUGE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)
        except OSError:  # the agent has put something else there
            self._gauge = procs.null
        self.check()

    def _used(self) -> tuple[float, float]:
        """By the processes' own accounts, and by the cgroup's."""
        self._exempted = max(self._exempted, self._clock.census.seconds_of(self._exempt))
        crowd = max(0, len(self._clock.census.used) - _FEW)
        seen = self._clock.processor - self._exempted + crowd * _ROUNDED_OFF
        whole = _cgroup_seconds() - time.process_time() - self._exempted
        return seen, _SURELY_THE_AGENTS * whole

    def check(self) -> float:
        """The seconds that were left at the clock's last look."""
        now = self._used()
        left = max(0.0, self._seconds - max(now[0] - self._start[0], now[1] - self._start[1]))
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.pwrite(self._gauge, f"{left:<12.2f}\n".encode(), 0)
        except OSError:  # the disk is full
            pass
        if not left:
            self._procs.end_agent()
        return left


def _cgroup_seconds() -> float:
    """Of the whole container, or 0 where it shows none. This also counts children that nobody
    waits for, whose time reaches no process's account."""
    try:
        with open("/proc/self/cgroup") as file:
            version_2 = file.read() == "0::/\n"  # and the top folder is the container's own
        with open(f"/sys/fs/cgroup/{'cpu.stat' if version_2 else 'cpuacct/cpuacct.usage'}") as file:
            return int(file.readline().split()[-1]) / (1e6 if version_2 else 1e9)
    except (OSError, ValueError, IndexError):
        return 0.0
