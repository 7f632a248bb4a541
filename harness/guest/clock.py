"""The sandbox's own time: what a wall clock would show if the sandbox had the machine to itself.

It is the time in which no thread of the sandbox wants a processor, plus the processor time that
they use, divided among the processors that they may use. Waiting for a processor is in neither
term. Contention that a sandbox makes for itself is in the second, so it buys no time.

Both terms come from /proc, which every sandbox has. Cgroup counters would need a cgroup.
"""

from __future__ import annotations

import mmap
import os
import struct
import time

from harness.guest import kernel
from harness.guest.light import signal

_SHORTEST, _LONGEST, _AT_REST = 0.01, 0.25, 1.0  # seconds between two looks at the processes
_SLOWEST = 1 / 500  # of the wall clock, so that every limit is reached in the end
_MAX_CARRY = 1.0
_INTERRUPTED = 0.005
_JIFFY = 1 / os.sysconf("SC_CLK_TCK")
_FORKS = (b"56", b"58", b"435") if os.uname().machine == "x86_64" else (b"220", b"435")
_READING = struct.Struct("4d")


def read(path: str) -> bytes:
    """A small file of /proc."""
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096)
    finally:
        os.close(fd)


def _awaits_child(pid: str, tid: str) -> bool:
    """A parent in vfork looks blocked for as long as its child chooses."""
    return read(f"/proc/{pid}/task/{tid}/syscall").split()[0] in _FORKS


class Census:
    """Every process but the guest, at one moment."""

    def __init__(self) -> None:
        self.names: dict[int, bytes] = {}
        self.asleep: set[int] = set()
        self.used: dict[int, tuple[int, int]] = {}  # pid: jiffies, its own and its ended children's
        self.threads: dict[str, tuple[int, int]] = {}  # tid: nanoseconds run, and waited to run
        self.careless: set[int] = set()  # they ignore SIGCHLD, so inherit no child's time
        self.unaccountable: set[int] = set()  # their runnable children
        self.blocked: set[str] = set()  # threads that wait for the disk or a lock of the kernel's
        self.busy: list[int] = []  # the processor of each thread that runs or waits to
        self.runnable = self.traced = self.guest_waited = 0
        began = time.monotonic() - time.thread_time()
        self.torn = False  # work may have passed from one process to another unseen
        for name in os.listdir("/proc"):
            if name.isdigit():
                try:
                    self._add(name)
                except (OSError, IndexError, ValueError):
                    self.torn = True
        self.torn |= time.monotonic() - time.thread_time() - began > _INTERRUPTED

    def _add(self, pid: str) -> None:
        head, _, tail = read(f"/proc/{pid}/stat").rpartition(b")")
        fields = tail.split()
        own, children = int(fields[11]) + int(fields[12]), int(fields[13]) + int(fields[14])
        if pid == "1":
            self.used[1] = 0, children
            self.guest_waited = int(read("/proc/1/schedstat").split()[1])
            return
        self.used[int(pid)] = own, children
        if int(fields[30]) >> signal.SIGCHLD - 1 & 1:
            self.careless.add(int(pid))
        if fields[0] == b"R" and int(fields[1]) in self.careless:
            self.unaccountable.add(int(pid))
        if fields[0] == b"S":
            self.asleep.add(int(pid))
        self.names[int(pid)] = head.partition(b"(")[2]
        for tid in [pid] if fields[17] == b"1" else os.listdir(f"/proc/{pid}/task"):
            if tid != pid:
                fields = read(f"/proc/{pid}/task/{tid}/stat").rpartition(b")")[2].split()
            if fields[0] == b"R":
                self.runnable += 1
                self.busy.append(int(fields[36]))
            self.traced += fields[0] == b"t"  # stopped until the guest lets it go on
            if fields[0] == b"D" and not _awaits_child(pid, tid):
                self.blocked.add(tid)
            ran, waited, _ = read(f"/proc/{pid}/task/{tid}/schedstat").split()
            self.threads[tid] = int(ran), int(waited)

    def seconds_of(self, pid: int) -> float:
        """Processor seconds of a living process and its ended children, or 0."""
        return sum(self.used.get(pid, ())) * _JIFFY

    def waited_since(self, earlier: Census) -> float:
        """The seconds that threads have waited for a processor since then, summed."""
        waits = (now[1] - earlier.threads.get(tid, (0, 0))[1] for tid, now in self.threads.items())
        return sum(max(0, wait) for wait in waits) / 1e9

    def used_since(self, earlier: Census) -> tuple[float, float]:
        """Processor seconds of the living, and of those that have ended since.

        The second is negative if a process has vanished and no parent accounts for it.
        """
        living = ended = 0
        for pid, (own, children) in self.used.items():
            own_before, children_before = earlier.used.get(pid, (0, 0))
            living += max(0, own - own_before)
            ended += children - children_before
        ended -= sum(sum(used) for pid, used in earlier.used.items() if pid not in self.used)
        return living * _JIFFY, ended * _JIFFY


class Dial:
    """Reads a sandbox's clock. Until it is shown one, it reads the wall clock."""

    def __init__(self) -> None:
        self._wall = time.monotonic
        self._shared: bytearray | mmap.mmap = bytearray(_READING.pack(0, 0, float("inf"), 1))
        self._shown = 0.0

    def show(self, fd: int) -> None:
        """From now on, reads the clock that publishes its time in this file."""
        self._shared, self._shown = mmap.mmap(fd, _READING.size), 0.0

    def now(self) -> float:
        """Seconds since some moment. Between two looks, it keeps the pace of the last one."""
        known, looked, period, rate = _READING.unpack(self._shared)
        return float(known + min(self._wall() - looked, period) * rate)

    def monotonic(self) -> float:
        """As `now`, but it stands still where a look has put the estimate back."""
        self._shown = max(self._shown, self.now())
        return self._shown


class Clock(Dial):
    """Never runs ahead of the wall clock. Only the guest advances it; its workers can read it."""

    def __init__(self) -> None:
        super().__init__()
        self.cpus = len(os.sched_getaffinity(0))
        self.census = Census()
        self.serving = 0.0  # processor seconds that the guest has spent on the others' behalf
        self.processor = 0.0  # those that the others had used at the last look
        self.fd = kernel.memory_file(b"clock")
        os.ftruncate(self.fd, _READING.size)
        self.show(self.fd)
        self._time = self._looked = self._began = self._began_at = self._shown = self._wall()
        self._rate, self._period = 1.0, _SHORTEST
        self._carry = self._unaccounted = 0.0
        self._working = self._stale = False
        self._publish()

    def counted(self) -> float:
        """Its time at the last look."""
        return self._time

    def lag(self) -> float:
        """How far it had fallen behind the wall clock at the last look."""
        return self._looked - self._time

    def begin(self) -> None:
        """An operation starts. One that is over before the first look costs nothing to time."""
        self._time = self._began = self.now()
        self._looked = self._began_at = self._wall()
        self._rate, self._period, self._carry, self.serving = 1.0, _SHORTEST, 0.0, 0.0
        self._working = self._stale = True
        self._publish()

    def spent(self) -> float:
        """The sandbox's seconds since the current request began."""
        return self.now() - self._began

    def rest(self) -> None:
        """The operation is over. Only background jobs need timing until the next."""
        self._working, self._period = False, _LONGEST
        self._publish()

    def due(self) -> float:
        """Wall seconds until the next look."""
        return self._looked + self._period - self._wall()

    def look(self) -> None:
        """Count the time since the last look."""
        wall = self._wall()  # first, since the guest may be held up during the census
        before, after = self.census, Census()
        passed = max(wall - self._looked, 1e-6)
        # A thread that has been blocked since the last look waits for the machine, as for its disk.
        stalled = any(after.threads.get(tid) == before.threads.get(tid) for tid in after.blocked)
        wanting = after.runnable or stalled
        still = not (wanting or after.traced or self.serving) and after.threads == before.threads
        owed = self._carry + self._computing(before, after)
        if still:
            owed += passed
        elif after.unaccountable - before.used.keys():  # more may have come and gone unseen
            owed += min(passed, self._period)
            self.processor += min(passed, self._period)
        elif not (wanting or after.torn):
            # A look is a sample: what it finds stands for its period. While the guest waited for a
            # processor, though, others may have waited with it, or for it.
            watched = passed - (after.guest_waited - before.guest_waited) / 1e9
            owed += max(0, min(watched, self._period) - after.waited_since(before))
        counted = min(passed, max(owed, passed * _SLOWEST))
        # After `begin`, the last census is older than the time that is being counted.
        self._carry = 0 if self._stale else min(max(0, owed - counted), _MAX_CARRY)
        self._time += counted
        self.census, self._looked, self._rate, self._stale = after, wall, counted / passed, False
        if self._working:
            period = min(max((wall - self._began_at) / 4, _SHORTEST), _LONGEST)
        else:
            period = _AT_REST if still else _LONGEST
        self._period = period * (0.5 + os.urandom(1)[0] / 256)  # so nothing can keep step with it
        self._publish()

    def _computing(self, before: Census, after: Census) -> float:
        living, ended = after.used_since(before)
        # A child that ends during a census may reach its parent's account only in the next.
        theirs = living + max(0, ended + self._unaccounted)
        self.processor += theirs
        used = theirs + self.serving
        self._unaccounted, self.serving = min(0, ended), 0.0
        return used / min(max(before.runnable, after.runnable, 1), self.cpus)

    def _publish(self) -> None:
        self._shared[:] = _READING.pack(self._time, self._looked, self._period, self._rate)
