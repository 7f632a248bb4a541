"""Hold a sandbox to its disk limit. Neither Docker's overlay nor ours has a quota.

It also tells when the host's disk has less room than the limit promises, and a write may have
failed for that. A full disk can be empty again before the next check, so that takes evidence.
An agent can make such evidence at will, so the host is blamed only for a disk that is full without
the sandbox's help.
"""

from __future__ import annotations

import os
import time

from harness.guest import files, processes
from harness.guest.clock import read

_FULL_BYTES = 1 << 20
_COMPLAINTS = ("No space left on device", "Disk quota exceeded", "ENOSPC")
_ENTRY_BYTES = 4096  # what an empty file counts as, since a disk runs out of inodes too
_MAX_PATH_BYTES = 4096 - 257


class Disk:
    """Counts what the sandbox has written since `since_ns`, against `limit` bytes."""

    def __init__(self, procs: processes.Processes, limit: int, since_ns: int, folder: str) -> None:
        self._procs, self._limit, self._since_ns = procs, limit, since_ns
        self._fd = os.open(folder, os.O_PATH)
        self._used = 0
        self.exceeded = False  # by this sandbox
        self.short = False  # a write may have failed for lack of room that the limit promises
        self._blamed = False
        self._room = limit
        self._written: int | None = None  # counted only while the room is below the limit
        self._free = self._free_now()
        self.host_full = self._room < _FULL_BYTES  # and the agent cannot have filled it

    def _free_now(self) -> int:
        usage = os.fstatvfs(self._fd)
        room = usage.f_bavail * usage.f_frsize
        self._watch_room(min(room, usage.f_favail * _ENTRY_BYTES) if usage.f_files else room)
        return room + usage.f_favail * _ENTRY_BYTES

    def _watch_room(self, room: int) -> None:
        earlier, least, self._room = self._written, min(room, self._room), room
        self._written = _bytes_written() if room < self._limit else None
        if earlier is not None and self._written is not None:
            self._suspect(self._written - earlier > least - _FULL_BYTES)

    def hear(self, text: str) -> None:
        """Take note of a program's output. It counts only if the room is really short."""
        self._suspect(self._room < self._limit and any(word in text for word in _COMPLAINTS))

    def hear_command(self, command: str) -> None:
        """For an agent that may call fallocate, whose failure leaves no trace."""
        self._suspect(self._room < self._limit and "fallocate" in command)

    def _suspect(self, evidence: bool) -> None:
        if evidence and not (self.short or self.exceeded):
            self.short = self._room + self._measure() < self._limit

    def check(self) -> None:
        """Cheap until the disk has lost enough room that this sandbox could be over its limit."""
        self._hold_to_limit()
        if self._room < _FULL_BYTES and not (self._blamed or self.exceeded):
            self._blamed = self.short = True
            self._procs.end_agent()  # or it could move files, or hide them, while we count
            used = self._measure()
            self._free_now()
            self.host_full |= self._room + used < _FULL_BYTES

    def _hold_to_limit(self) -> None:
        free = self._free_now()
        self._free = max(self._free, free)
        if self.exceeded or self._used + self._free - free <= self._limit:
            return
        self._procs.freeze()  # or it would go on writing while we count
        time.sleep(0.01)
        used = self._measure()
        self._procs.thaw()
        # The margin keeps a neighbour's writes from making us count again and again.
        self._used, self._free = min(used, self._limit * 9 // 10), self._free_now()
        if used > self._limit:
            self.exceeded = True
            self._procs.end_agent()

    def failure(self) -> dict[str, str] | None:
        """The error that a lack of room makes of the episode, in the form of a worker's reply."""
        if self.host_full:
            detail = "the disk that holds the sandboxes is full: free some room."
            return {"failure": "SandboxError", "detail": detail}
        if self.short:
            detail = (
                "the disk that holds the sandboxes is full, or has less room than disk_mb, and "
                "the agent may have run out of it: free some room, or lower disk_mb."
            )
            return {"failure": "Undecided", "detail": detail}
        return None

    def _measure(self) -> int:
        blocks = {}
        for path, info in files.changed_since(self._since_ns):
            if len(os.fsencode(path)) > _MAX_PATH_BYTES:
                return self._limit + 1  # what lies deeper cannot be counted
            blocks[info.st_ino] = max(info.st_blocks, _ENTRY_BYTES // 512)
        for pid in processes.pids():  # deleted files take room for as long as they are open
            for path, _ in files.walk(f"/proc/{pid}/fd"):
                try:
                    info = os.stat(path)
                except OSError:
                    continue
                if not info.st_nlink:
                    blocks[info.st_ino] = info.st_blocks
        return 512 * sum(blocks.values())


def _bytes_written() -> int:
    """By every process so far, to files and pipes alike. A parent inherits its children's count."""
    total = 0
    for pid in (1, *sorted(processes.pids())):
        try:
            counts = read(f"/proc/{pid}/io").split()
            # A write of one byte can take a block, and posix_fallocate reserves room in that way.
            total += max(int(counts[3]), int(counts[7]) * _ENTRY_BYTES)
        except (OSError, IndexError):
            continue
    return total
