"""What this machine has room for: processors, memory and file descriptors."""

import contextlib
import os
import resource
from pathlib import Path

from harness.errors import UsageError
from harness.guest import clock

SANDBOX_MB = 512  # what we reckon that one uses as it computes; its limit is higher
# An episode holds its sandbox's four and its model's connection, and more as it starts and ends.
_DESCRIPTORS_AN_EPISODE, _OTHER_DESCRIPTORS = 8, 64
# An embedded sandbox inherits our limit, and its guest uses numbers up to the least.
_LEAST_DESCRIPTORS, _USUAL_DESCRIPTORS = 400, 1024
_CGROUPS = Path("/sys/fs/cgroup")


def machine_slots() -> int:
    """How many episodes can compute at once: two a core, as memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(2 * (cores or 1), _physical_mb() // (2 * SANDBOX_MB), 64))


def _physical_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def memory_mb() -> int:
    """The machine's memory, or the limit of our container or batch job if that is lower."""
    limits = [_physical_mb()]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, names, path = line.split(":", 2)
            file = "memory.limit_in_bytes" if names else "memory.max"
            for group in (Path(path), *Path(path).parents) if names in ("", "memory") else ():
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    limits.append(int(Path(f"{_CGROUPS / names}{group}", file).read_text()) >> 20)
    return min(limits)


def free_mb() -> int:
    """The memory that programs could still take without swapping. All of it, if that is unknown."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) >> 10
    return _physical_mb()


def descriptors_for(episodes: int) -> int:
    """The limit on open files that this many episodes at once need."""
    return _OTHER_DESCRIPTORS + _DESCRIPTORS_AN_EPISODE * episodes


def make_room(episodes: int) -> int:
    """Raises the limit on open files as far as `episodes` need. Gives how many of them fit.

    It goes no higher, as programs that we start inherit it, and old ones fail past 1,024.
    """
    limit = _raise_limit(descriptors_for(episodes))
    return max(0, min(episodes, (limit - _OTHER_DESCRIPTORS) // _DESCRIPTORS_AN_EPISODE))


def make_room_for_guests() -> None:
    """Gives embedded sandboxes the usual limit on open files. Too low a one is a UsageError."""
    if (limit := _raise_limit(_USUAL_DESCRIPTORS)) < _LEAST_DESCRIPTORS:
        raise UsageError(
            f"An embedded sandbox needs a limit of {_LEAST_DESCRIPTORS} open files, and the hard "
            f"limit is {limit}: raise `ulimit -Hn`, or pass --sandbox docker."
        )


def _raise_limit(needed: int) -> int:
    """Gives how many of the `needed` descriptors the soft limit then allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return needed
    with contextlib.suppress(ValueError, OSError):  # macOS has a lower limit than it reports
        wanted = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    return soft


def is_busy() -> bool:
    """Whether other threads want every processor at this moment. False where that is unknown."""
    try:
        runnable = int(clock.read("/proc/loadavg").split()[3].partition(b"/")[0])
    except OSError:
        return False
    return runnable > (os.cpu_count() or 1)  # this thread is one of them
