"""A budget of processor seconds for everything in the sandbox, background jobs included."""

from __future__ import annotations

import os

from harness.guest.processes import Processes

GAUGE = "/tmp/cpu_seconds_left"  # for the agent's programs to read
# /proc rounds each of a process's four times down to 10 ms, until it is reaped. That hides little
# in a few processes, but a crowd of brief ones could hide all their work.
_FEW, _ROUNDED_OFF = 16, 0.02


class Meter:
    """Counts from now, and ends the agent's processes once `seconds` are used.

    `exempt` is a process that works for the harness meanwhile, or 0.
    """

    def __init__(self, procs: Processes, seconds: float, exempt: int) -> None:
        self._procs, self._clock, self._exempt = procs, procs.loop.clock, exempt
        self._exempted = 0.0
        self._clock.look()
        self._end = self._used() + seconds
        try:
            if os.path.lexists(GAUGE):  # a fork has its parent's
                os.unlink(GAUGE)
            self._gauge = os.open(GAUGE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)
        except OSError:  # the agent has put something else there
            self._gauge = procs.null
        self.check()

    def _used(self) -> float:
        self._exempted = max(self._exempted, self._clock.census.seconds_of(self._exempt))
        crowd = max(0, len(self._clock.census.used) - _FEW)
        return self._clock.processor - self._exempted + crowd * _ROUNDED_OFF

    def check(self) -> float:
        """The seconds that were left at the clock's last look."""
        left = max(0.0, self._end - self._used())
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.pwrite(self._gauge, f"{left:<12.2f}\n".encode(), 0)
        except OSError:  # the disk is full
            pass
        if not left:
            self._procs.end_agent()
        return left
