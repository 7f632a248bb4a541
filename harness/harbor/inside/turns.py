"""Run the tests beside the agent's background processes, and know which of the two wrote what.

Both may be root in one file system, so no permission can keep the agent's out of the reward file.
Instead they take turns of a few milliseconds. What changes during the agent's turn is its doing.
"""

from __future__ import annotations

import os
import select
import signal
import struct
import time
from collections.abc import Callable, Collection, Iterable

from harness.guest import files, kernel, processes, task_processes

_TURN_SECONDS, _LOOK_SECONDS = 0.05, 0.004
_SUBREAPER = 36
_CONTENTS = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200  # inotify's: written, moved, made or removed
_ITSELF = 0x400 | 0x800
_EVENT = struct.Struct("iIII")


class Tampered(Exception):
    """A process of the agent's has changed this path."""


class Watch:
    """Hears of changes to the entries of `folders`, and of a move of `parents` themselves."""

    def __init__(self, folders: Iterable[str], parents: Iterable[str]) -> None:
        self._fd = kernel.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        masks = dict.fromkeys(parents, _ITSELF) | dict.fromkeys(folders, _CONTENTS | _ITSELF)
        self._folders = {
            kernel.call("inotify_add_watch", self._fd, os.fsencode(path), mask): path
            for path, mask in masks.items()
            if os.path.isdir(path)
        }

    def changed(self) -> str | None:
        """One of the paths that have changed since the last call."""
        path = None
        while select.select([self._fd], [], [], 0)[0]:
            data = os.read(self._fd, 1 << 16)
            number, _, _, size = _EVENT.unpack_from(data)
            name = os.fsdecode(data[_EVENT.size :][:size].rstrip(b"\0"))
            path = path or os.path.join(self._folders.get(number, "/"), name)
        return path


def folders_in(top: str) -> list[str]:
    """`top` and the folders under it."""
    return [top, *(path for path, info in files.walk(top) if info.st_mode & 0o170000 == 0o040000)]


def adopt_orphans() -> None:
    """From now on, all that this process starts stays among its descendants."""
    kernel.call("prctl", _SUBREAPER, 1, 0, 0, 0)


def sides() -> tuple[list[int], list[int]]:
    """This process's descendants, and all the others. Children come before their parents."""
    live = processes.table()
    own = task_processes.family([os.getpid()], live)
    return own[:0:-1], sorted(live.keys() - set(own), reverse=True)


def alternate(
    done: Callable[[], bool], seconds: float, watch: Watch, state: Callable[[], object]
) -> None:
    """Give each side turns until `done()` or the time is up. All are left paused.

    Raises Tampered if the others change what `watch` covers, or what `state` gives. That catches
    a write through a hard link or a mapping, which no folder hears of.
    """
    deadline = time.monotonic() + seconds
    own, others = _pause()
    while not done() and time.monotonic() < deadline:
        before = state()
        watch.changed()
        own, others = _turn(others)
        if (path := watch.changed()) or state() != before:
            raise Tampered(path or "the reward file")
        own, others = _turn(own)


def _turn(side: list[int]) -> tuple[list[int], list[int]]:
    """Let one side run until it has nothing to do, or its turn is over."""
    for pid in side:  # children first, so that no parent sees one stopped
        processes.send(pid, signal.SIGCONT)
    for _ in range(int(_TURN_SECONDS / _LOOK_SECONDS) if side else 0):
        select.select([], [], [], _LOOK_SECONDS)
        if not _is_busy(processes.pids()):
            break
    return _pause()


def _pause() -> tuple[list[int], list[int]]:
    processes.send(-1, signal.SIGSTOP)
    # A call that is under way ends first. The parent of a stopped vfork stays in D, so that state
    # is waited for only briefly.
    for attempt in range(10_000):
        if not _is_busy(processes.pids(), b"RD" if attempt < 100 else b"R"):
            break
        select.select([], [], [], 0.0005)
    return sides()


def _is_busy(pids: Collection[int], states: bytes = b"RD") -> bool:
    for pid in pids:
        try:
            for thread in os.listdir(f"/proc/{pid}/task") if pid != os.getpid() else ():
                with open(f"/proc/{pid}/task/{thread}/stat", "rb", buffering=0) as file:
                    if file.read().rpartition(b") ")[2][0] in states:
                        return True
        except (OSError, IndexError):
            continue
    return False
