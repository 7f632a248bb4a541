"""A budget of processor seconds for everything in the sandbox, background jobs included.

A processor does less in a second while another shares its core or cache, and some are faster than
others. So each second is charged by the speed at which that processor runs a small fixed job.
"""

from __future__ import annotations

import os
import time

from harness.guest.processes import Processes

GAUGE = "/tmp/cpu_seconds_left"  # for the agent's programs to read
USAGE = "/run/cpu_usage"  # where the embedded sandbox shows its cgroup's count
# /proc rounds each of a process's four times down to 10 ms, until it is reaped. That hides little
# in a few processes, but a crowd of brief ones could hide all their work.
_FEW, _ROUNDED_OFF = 16, 0.02
# A cgroup's count misses nothing, but includes some of the kernel's work for the harness.
_SURELY_THE_AGENTS = 0.9
STANDARD_SECONDS = 150e-6  # of one sort of `standard_job()`. This defines the budget's unit.
_SLOWEST = 0.2  # a lower reading says that the job was interrupted


class Meter:
    """Counts from now, and ends the agent's processes once `seconds` are used.

    `exempt` is a process that works for the harness meanwhile, or 0.
    """

    def __init__(self, procs: Processes, seconds: float, exempt: int) -> None:
        self._procs, self._clock, self._exempt = procs, procs.loop.clock, exempt
        self._exempted = 0.0
        self._job, self._cgroup = standard_job(), cgroup_file()
        self._timed = self._work = 0.0  # plain seconds whose speed is known, and their worth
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
        whole = _seconds_in(self._cgroup) - time.process_time() - self._exempted
        return seen, _SURELY_THE_AGENTS * whole

    def _charge(self) -> float:
        now = self._used()
        plain = max(now[0] - self._start[0], now[1] - self._start[1])
        if plain > self._timed:
            self._work += (plain - self._timed) * speed(self._job, self._clock.census.busy)
            self._timed = plain
        # The count falls again when a crowd's real times replace the estimate.
        return self._work * plain / self._timed if self._timed else 0.0

    def check(self) -> float:
        """The seconds that were left at the clock's last look."""
        left = max(0.0, self._seconds - self._charge())
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.pwrite(self._gauge, f"{left:<12.2f}\n".encode(), 0)
        except OSError:  # the disk is full
            pass
        if not left:
            self._procs.end_agent()
        return left


def standard_job() -> list[float]:
    """Numbers to sort. Sorting slows down under contention much as simulation codes do."""
    return [n * 7919 % 1009 / 7 for n in range(2500)]


def speed(job: list[float], busy: list[int]) -> float:
    """Of one of the processors in `busy`, or else of the guest's own. The standard one's is 1."""
    allowed = os.sched_getaffinity(0)
    if shared := [one for one in busy if one in allowed]:
        os.sched_setaffinity(0, [shared[os.urandom(1)[0] % len(shared)]])
    sorted(job)  # so that what the agent left in the cache does not count
    began = time.thread_time()
    sorted(job)
    took = time.thread_time() - began
    os.sched_setaffinity(0, allowed)
    return max(_SLOWEST, STANDARD_SECONDS / took) if took else 1.0


def cgroup_file() -> int | None:
    """The open file that counts all the sandbox's processor time, or None if it has no cgroup.

    Only this counts children that nobody waits for, whose time reaches no process's account.
    """
    if os.path.ismount(USAGE):  # and so not a file that the agent left before a fork
        return os.open(USAGE, os.O_RDONLY)
    with open("/proc/self/cgroup") as file:
        version_2 = file.read() == "0::/\n"  # and the top folder is the container's own
    path = f"/sys/fs/cgroup/{'cpu.stat' if version_2 else 'cpuacct/cpuacct.usage'}"
    return os.open(path, os.O_RDONLY) if os.path.ismount("/sys") and os.path.exists(path) else None


def _seconds_in(cgroup: int | None) -> float:
    words = os.pread(cgroup, 64, 0).split() if cgroup is not None else [b"0"]
    return int(words[1]) / 1e6 if words[0] == b"usage_usec" else int(words[0]) / 1e9
