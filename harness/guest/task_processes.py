"""The task's own processes: those of its services and its setup, which outlive the agent's."""

from __future__ import annotations

import os

from harness.guest import processes, sockets
from harness.guest.light import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_SETTLE_SECONDS = 2
_NO_EXEC_SINCE_FORK = 0x40  # PF_FORKNOEXEC


def command(pid: int) -> list[str]:
    """A process's arguments. There are none once it has ended."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return os.fsdecode(file.read(1 << 17)).rstrip("\0").split("\0")
    except OSError:
        return [""]


def is_plain_fork(pid: int) -> bool:
    """Whether it has started no program since its parent forked it."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return bool(int(file.read().rpartition(b")")[2].split()[6]) & _NO_EXEC_SINCE_FORK)
    except (OSError, IndexError):
        return False


def family(roots: Collection[int], live: dict[int, tuple[int, int, str]]) -> list[int]:
    """The live ones of `roots` and all their descendants, parents first."""
    found = [pid for pid in roots if pid in live]
    for parent in found:
        found += [pid for pid, row in live.items() if row[0] == parent and pid not in roots]
    return found


def ancestry(pid: int, live: dict[int, tuple[int, int, str]]) -> set[int]:
    """A process with all that led to it, as a `su` leads to the agent's shell."""
    found = set()
    while pid in live and pid not in found:
        found.add(pid)
        pid = live[pid][0]
    return found


class TaskProcesses:
    """Every process that is there when the agent's turn begins, but for its shell."""

    def __init__(self, procs: processes.Processes, shell_pid: int) -> None:
        self._procs, self._scripts = procs, ""
        if processes.pids() == {shell_pid}:
            return
        shell = ancestry(shell_pid, processes.table())

        def settled() -> bool:  # `cd site && server &` takes a moment to become the server
            return all(
                row[2] not in "RD" for pid, row in processes.table().items() if pid not in shell
            )

        procs.loop.wait(settled, _SETTLE_SECONDS)
        procs.protect(first := processes.pids() - shell)
        self._scripts = "\n".join(" ".join(command(pid)) for pid in first)

    def end_strangers(self) -> None:
        """End what the agent has had a resident start for it, such as a job sent to a server."""
        if not self._scripts:
            return
        self._procs.freeze()
        live = processes.table()
        roots = {p for p, at in self._procs.protected.items() if p in live and live[p][1] == at}
        strangers: set[int] = set()
        for pid in family(roots, live):
            if pid not in roots and (live[pid][0] in strangers or not self._belongs(pid)):
                strangers.add(pid)
        # The grader may need a server that the agent has had restarted.
        for pid in sockets.listeners(strangers):
            strangers -= set(family([pid], live))
            while (pid := live[pid][0]) in strangers:
                strangers.remove(pid)
        for pid in strangers:
            processes.send(pid, signal.SIGKILL)
        self._procs.thaw()

    def _belongs(self, pid: int) -> bool:
        """Whether it is a plain fork of its parent, or a command that the task itself spelt out."""
        program, *arguments = command(pid)
        words = map(os.path.basename, arguments or [program])
        return is_plain_fork(pid) or all(word in self._scripts for word in words)
