"""Copy files from one sandbox into another. harness.sandbox.copies is the host's side.

The source describes its entries. The target makes its own equal to them but for the contents of
files, which then come in pieces: (path, offset, size).
"""

from __future__ import annotations

import os
import stat

from harness.guest import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message

    Pieces = list[tuple[str, int, int]]


def describe(path: str) -> Message | None:
    """What `path` is, without following a link, or None if it is absent."""
    if not os.path.lexists(path):
        return None
    info = os.lstat(path)
    entry: Message = {"mode": info.st_mode, "owner": [info.st_uid, info.st_gid]}
    entry |= {"size": info.st_size, "mtime_ns": info.st_mtime_ns}
    if stat.S_ISLNK(info.st_mode):
        return entry | {"target": os.readlink(path)}
    return entry | {"sha256": files.digest(path)} if stat.S_ISREG(info.st_mode) else entry


def matches(path: str, entry: Message | None) -> bool:
    """Whether `path` would load or run as `entry` does. Its owner and its times may differ."""
    if entry is None or not os.path.lexists(path):
        return entry is None and not os.path.lexists(path)
    info = os.lstat(path)
    if stat.S_IFMT(info.st_mode) != stat.S_IFMT(entry["mode"]):
        return False
    if "sha256" in entry:
        runs = bool(info.st_mode & 0o111) or not entry["mode"] & 0o111
        return runs and info.st_size == entry["size"] and files.digest(path) == entry["sha256"]
    return "target" not in entry or os.readlink(path) == entry["target"]


def remove(path: str) -> None:
    """Remove whatever is at `path`, and follow no link."""
    if os.path.isdir(path) and not os.path.islink(path):
        for inner, info in reversed(list(files.walk(path))):
            (os.rmdir if stat.S_ISDIR(info.st_mode) else os.unlink)(inner)
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def create(path: str, entry: Message | None) -> None:
    """Replace `path` by `entry`. A file is left empty."""
    mounted = path in mounts()  # as Docker's /etc/hosts is, which can only be written over
    if not mounted:
        remove(path)
    if entry is None:
        return
    if "target" in entry:
        os.symlink(entry["target"], path)
    elif stat.S_ISDIR(entry["mode"]):
        os.makedirs(path, exist_ok=True)
    elif mounted:
        os.truncate(path, 0)
    else:
        os.mknod(path, entry["mode"])
    os.lchown(path, *entry["owner"])
    if "target" not in entry:
        os.chmod(path, stat.S_IMODE(entry["mode"]))
    os.utime(path, ns=(entry["mtime_ns"],) * 2, follow_symlinks=False)


def pack(pieces: Pieces) -> bytes:
    """The pieces' bytes, joined. One that has shrunk is padded with zeros."""
    return b"".join(files.read(path, at, size).ljust(size, b"\0") for path, at, size in pieces)


def unpack(pieces: Pieces, data: bytes) -> None:
    """Writes what `pack` gave into files that exist, and keeps their times."""
    start = 0
    for path, offset, size in pieces:
        with open(path, "r+b") as file:
            mtime = os.fstat(file.fileno()).st_mtime_ns
            file.seek(offset)
            file.write(data[start : start + size])
        os.utime(path, ns=(mtime, mtime))
        start += size


def mounts(found: dict[str, str] = {}) -> dict[str, str]:  # noqa: B006 (a cache; none is ever added)
    """{mount point: its kind of file system}."""
    if not found:
        with open("/proc/self/mounts", "rb") as file:
            for line in file:
                _, point, kind = os.fsdecode(line).split(" ")[:3]
                found[point.replace("\\040", " ")] = kind
    return found
