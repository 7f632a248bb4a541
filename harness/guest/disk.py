"""Hold a sandbox to its disk limit. Neither Docker's overlay nor ours has a quota."""

from __future__ import annotations

import os
import time

from harness.guest import files, processes

_FULL_BYTES = 1 << 20
_ENTRY_BYTES = 4096  # what an empty file counts as, since a disk runs out of inodes too
_MAX_PATH_BYTES = 4096 - 257


class Disk:
    def __init__(self, procs: processes.Processes, limit: int, since_ns: int, folder: str) -> None:
        self._procs, self._limit, self._since_ns = procs, limit, since_ns
        self._fd = os.open(folder, os.O_PATH)
        self._used = 0
        self.exceeded = False  # by this sandbox
        self.host_full = False
        self._free = self._free_now()

    def _free_now(self) -> int:
        usage = os.fstatvfs(self._fd)
        self.host_full |= usage.f_bavail * usage.f_frsize < _FULL_BYTES
        return usage.f_bavail * usage.f_frsize + usage.f_favail * _ENTRY_BYTES

    def check(self) -> None:
        """Cheap until the disk has lost enough room that this sandbox could be over its limit."""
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
