"""Limit an embedded sandbox's memory, processes and CPU with a cgroup, where we may make one."""

import contextlib
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

from harness.guest import kernel
from harness.sandbox import owner
from harness.sandbox.base import Spec

_TOP = Path("/sys/fs/cgroup")
_CONTROLLERS = ("memory", "pids", "cpu", "cpuacct")
_PREFIX = "mat-harness-"


@dataclass
class Group:
    """One sandbox's cgroup, with a folder in each hierarchy. An empty one limits nothing."""

    folders: list[str] = field(default_factory=list)
    join: list[str] = field(default_factory=list)  # the sandbox writes "0" to each
    controllers: set[str] = field(default_factory=set)
    oom_file: str | None = None
    usage_file: str | None = None  # counts the processor time of all that was ever in the group

    def remove(self) -> None:
        """Removes the folders that no process is in any more."""
        for folder in self.folders:
            with contextlib.suppress(OSError):
                os.rmdir(folder)


@functools.cache
def _parents() -> dict[Path, list[str]]:
    """{a cgroup that we may create children in: the controllers that they get}."""
    found: dict[Path, list[str]] = {}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, names, path = line.split(":", 2)
            own = _TOP / names / path.lstrip("/")
            offered = names.split(",")
            if not names and (_TOP / "cgroup.controllers").exists():
                # Version 2 gives controllers only to children of a cgroup without processes.
                own = own if own == _TOP else own.parent
                offered = (own / "cgroup.subtree_control").read_text().split()
            usable = [name for name in _CONTROLLERS if name in offered]
            if usable and os.access(own / "cgroup.procs", os.W_OK) and os.access(own, os.W_OK):
                found[own] = usable
    return found


def create(spec: Spec, name: str) -> Group:
    """A group with as many of the spec's limits as this machine lets us set."""
    memory, quota = spec.memory_mb << 20, spec.cpus * 100_000
    version_1: dict[str, dict[str, int]] = {
        "memory": {"memory.limit_in_bytes": memory, "memory.memsw.limit_in_bytes": memory},
        "pids": {"pids.max": spec.processes},
        "cpu": {"cpu.cfs_quota_us": quota},
        "cpuacct": {},
    }
    version_2 = {
        "memory": {"memory.max": memory, "memory.swap.max": 0},
        "pids": {"pids.max": spec.processes},
        "cpu": {"cpu.max": quota},
    }
    group, name = Group(), f"{_PREFIX}{owner.token()}-{name}"
    for parent, controllers in _parents().items():
        try:
            os.mkdir(folder := f"{parent}/{name}")
        except OSError:
            continue
        old = os.path.exists(f"{folder}/tasks")
        group.folders.append(folder)
        # Moving a lone thread through `tasks` spares a lock that takes milliseconds.
        group.join.append(f"{folder}/{'tasks' if old else 'cgroup.procs'}")
        for controller in controllers:
            with contextlib.suppress(OSError):  # a kernel may lack the second file, for swap
                for file, value in (version_1 if old else version_2)[controller].items():
                    kernel.write(f"{folder}/{file}", b"%d" % value)
                    group.controllers.add(controller)
        if "memory" in controllers:
            group.oom_file = f"{folder}/{'memory.oom_control' if old else 'memory.events'}"
        if "cpuacct" in controllers or not old:
            group.usage_file = f"{folder}/{'cpuacct.usage' if old else 'cpu.stat'}"
    return group


def reap() -> None:
    """Removes the groups that dead processes left."""
    for parent in _parents():
        for folder in parent.glob(_PREFIX + "*"):
            if owner.is_dead(folder.name.removeprefix(_PREFIX).partition("-")[0]):
                Group([str(folder)]).remove()
