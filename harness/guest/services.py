"""Tell whether a service may have learnt something since it became ready.

A fork starts each service anew. That is its parent's equal only if the service has a snapshot or a
restore, or has had nothing to remember.
"""

from __future__ import annotations

import os

from harness.guest import processes, sockets, task_processes

_SETTLE_SECONDS = 2


class Watch:
    """`pids` are the processes that the service had when it became ready."""

    def __init__(self, procs: processes.Processes, start: str, pids: set[int]) -> None:
        self.name, self._pids = " ".join(start.split())[:200], pids
        self._procs = procs
        self.start_over()

    def was_used(self) -> bool:
        """Whether the service shows any sign of activity since it became ready."""
        return self._look() != self._signs

    def start_over(self) -> None:
        """Let it finish what we have caused, by the check of its readiness or by a freeze."""
        self._procs.loop.wait(self._is_idle, _SETTLE_SECONDS)
        self._signs = self._look()

    def _threads(self) -> list[str]:
        tasks = (
            f"/proc/{pid}/task" for pid in task_processes.family(self._pids, processes.table())
        )
        return [f"{task}/{one}" for task in tasks for one in _entries(task)]

    def _is_idle(self) -> bool:
        return not any({"R", "D"} & {*_values(f"{t}/status", "State:")} for t in self._threads())

    def _look(self) -> list[object]:
        """Counters that use moves, and that an idle server's polling does not."""
        pids = sorted(task_processes.family(self._pids, processes.table()))
        traffic = [_values(f"/proc/{pid}/io", "rchar:", "wchar:") for pid in pids]
        signs: list[object] = [pids, traffic]
        held = {target for pid in pids for target in sockets.descriptors(pid).values()}
        if held & sockets.listening(["tcp", "tcp6"]):
            signs.append(_network_counter("Tcp", "PassiveOpens"))
        if held & _sockets("udp", "udp6"):
            signs.append(_network_counter("Udp", "InDatagrams"))
            signs.append(_values("/proc/net/snmp6", "Udp6InDatagrams"))
        # Nothing counts a Unix socket's clients, so any waking has to be taken for one.
        if held & sockets.listening(["unix"]) or not all(traffic):
            signs += [_values(f"{t}/status", "voluntary_ctxt_switches:") for t in self._threads()]
        return signs


def _values(path: str, *names: str) -> list[str]:
    """The second word of each line whose first is one of `names`."""
    rows = map(str.split, _read(path).split("\n"))
    return [row[1] for row in rows if row and row[0] in names]


def _network_counter(protocol: str, name: str) -> str:
    lines = _read("/proc/net/snmp").splitlines()
    names, values = (line.split() for line in lines if line.startswith(protocol + ":"))
    return values[names.index(name)]


def _sockets(*tables: str) -> set[str]:
    rows = (line for table in tables for line in _read(f"/proc/net/{table}").splitlines()[1:])
    return {f"socket:[{row.split()[9]}]" for row in rows}


def _entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
