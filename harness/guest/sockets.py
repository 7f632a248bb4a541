"""Find out which processes are servers."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# {table in /proc/net: (a column, its value for a socket that accepts connections, inode's column)}
_TABLES = {"tcp": (3, b"0A", 9), "tcp6": (3, b"0A", 9), "unix": (3, b"00010000", 6)}


def listeners(pids: Collection[int]) -> list[int]:
    """Those of `pids` that hold a listening TCP or Unix socket."""
    servers = listening(_TABLES) if pids else set()
    return [pid for pid in pids if servers & set(descriptors(pid).values())]


def descriptors(pid: int) -> dict[int, str]:
    """What a process has open, by number. Nothing if it has ended."""
    found = {}
    try:
        for name in os.listdir(f"/proc/{pid}/fd"):
            found[int(name)] = os.readlink(f"/proc/{pid}/fd/{name}")
    except OSError:
        pass
    return found


def listening(tables: Collection[str]) -> set[str]:
    """The sockets of these kinds that accept connections, named as in /proc/PID/fd."""
    found = set()
    for table in tables:
        column, value, inode = _TABLES[table]
        if os.path.exists(path := f"/proc/net/{table}"):  # a kernel may lack IPv6
            with open(path, "rb") as file:
                rows = [row for line in file if len(row := line.split()) > inode]
            found |= {f"socket:[{os.fsdecode(row[inode])}]" for row in rows if row[column] == value}
    return found
