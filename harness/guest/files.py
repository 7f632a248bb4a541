"""Look at the sandbox's files. The agent made them, so nothing here follows a link or blocks."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from harness.guest.frames import Message

MAX_ENTRIES, _MAX_NAME_BYTES = 20_000, 2 << 20
OVERFLOW = ""  # the last entry of a listing that was cut
MAX_KEPT_FILES, MAX_KEPT_FILE_BYTES, MAX_KEPT_BYTES = 100, 1 << 20, 8 << 20
_NOT_OURS = ("/proc", "/sys", "/dev")


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Every entry under `top`, nearest first, leaving out folders that are mounted read-only."""
    folders: list[tuple[str, int | None]] = [(top, None)]
    for folder, parent_device in folders:
        try:
            device = os.stat(folder).st_dev
            if parent_device not in (None, device) and is_read_only(folder):
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        info = entry.stat(follow_symlinks=False)
                    except OSError:
                        continue
                    yield entry.path, info
                    if stat.S_ISDIR(info.st_mode) and entry.path not in _NOT_OURS:
                        folders.append((entry.path, device))
        except OSError:
            continue


def is_read_only(path: str) -> bool:
    """Whether the path is on a read-only mount."""
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def read(path: str, offset: int, size: int) -> bytes:
    """Up to `size` bytes from `offset`. Raises OSError for all but a regular file."""
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            raise OSError(f"{path} is not a regular file")
        return os.pread(fd, size, offset)
    finally:
        os.close(fd)


def digest(path: str) -> str | None:
    """A file's SHA-256, a link's target, "folder", or None if there is nothing to read."""
    import hashlib  # it loads OpenSSL, which an episode without input files never needs

    try:
        if os.path.islink(path):
            return "-> " + os.readlink(path)
        if os.path.isdir(path):
            return "folder"
        state, offset = hashlib.sha256(), 0
        while chunk := read(path, offset, 1 << 18):
            state.update(chunk)
            offset += len(chunk)
        return state.hexdigest()
    except OSError:
        return None


def write(path: str, data: bytes, offset: int, mode: int, owner: int) -> None:
    """Replaces a file, or appends if `offset` is not 0. New folders get `owner` too."""
    missing = []
    folder = os.path.dirname(path)
    while not os.path.isdir(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    for folder in reversed(missing):
        os.mkdir(folder)
        os.chown(folder, owner, owner)
    with open(path, "ab" if offset else "wb") as file:
        file.write(data)
    os.chmod(path, mode)
    os.chown(path, owner, owner)


def listing(top: str, before: Message | None) -> Message:
    """{relative path: {kind, size, sha256}}, cut at MAX_ENTRIES.

    Given an earlier listing, only the files that might be unchanged are hashed.
    """
    found: Message = {}
    name_bytes = 0
    for path, info in walk(top):
        name = path[len(top) + 1 :]
        name_bytes += len(name)
        if len(found) == MAX_ENTRIES or name_bytes > _MAX_NAME_BYTES:
            found[OVERFLOW] = {"kind": "special", "size": 0, "sha256": None}
            break
        kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
        kind = kinds.get(stat.S_IFMT(info.st_mode), "special")
        size = 0 if kind == "folder" else info.st_size
        worth_hashing = before is None or before.get(name, {}).get("size") == size
        sha256 = digest(path) if worth_hashing and kind in ("file", "link") else None
        found[name] = {"kind": kind, "size": size, "sha256": sha256}
    return found


def changed(before: Message, after: Message) -> list[str]:
    """The regular files that are new or changed between two listings."""
    return [n for n, entry in after.items() if entry["kind"] == "file" and entry != before.get(n)]


def produced(top: str, before: Message, after: Message) -> tuple[list[Message], bytes]:
    """The new and changed files, and the contents of those marked `kept`, end to end."""
    records, blob = [], bytearray()
    for name in changed(before, after)[:MAX_KEPT_FILES]:
        size = after[name]["size"]
        record = {"path": name, "size": size, "kept": False}
        if size <= MAX_KEPT_FILE_BYTES and len(blob) + size <= MAX_KEPT_BYTES:
            try:
                data = read(f"{top}/{name}", 0, size)
            except OSError:
                continue
            blob += data
            record.update(size=len(data), kept=True)
        records.append(record)
    return records, bytes(blob)


def changed_since(moment_ns: int) -> Iterator[tuple[str, os.stat_result]]:
    """Each path whose ctime is that moment or later, with its status."""
    return ((path, info) for path, info in walk("/") if info.st_ctime_ns >= moment_ns)


def touched(top: str, moment_ns: int) -> str | None:
    """The first path at or under `top` that has changed since then. A link or a gap is a change."""
    if os.path.realpath(top) != top or not os.path.isdir(top):
        return top
    entries = [(top, os.stat(top)), *walk(top)]
    return next((path for path, info in entries if info.st_ctime_ns >= moment_ns), None)


def make_folders(emptied: list[str], made: list[tuple[str, int]], kept: str) -> None:
    """Empty some folders of all but the folder `kept`, and make those whose names are free."""
    for top in emptied:
        for path, info in reversed(list(walk(top))):
            if not stat.S_ISDIR(info.st_mode):
                os.unlink(path)
            elif not f"{kept}/".startswith(f"{path}/"):
                os.rmdir(path)
    for path, mode in made:
        try:
            os.makedirs(path)
        except (FileExistsError, NotADirectoryError):
            continue
        os.chmod(path, mode)


def make_links(links: list[tuple[str, str]]) -> list[str]:
    """Gives those that were made: each whose name is free, and which leads to something."""
    made = []
    for path, target in links:
        if os.path.isdir(os.path.dirname(path)) and not os.path.lexists(path):
            os.symlink(target, path)
            made.append(path)
    dangling = {path for path in made if not os.path.exists(path)}
    for path in dangling:
        os.unlink(path)
    return [path for path in made if path not in dangling]


def tree(top: str) -> list[tuple[str, int, int | str]]:
    """(path, mode, size or a link's target) of `top` and of the files, folders and links under it.

    It is cut after MAX_ENTRIES.
    """
    if not os.path.lexists(top := os.path.normpath(top)):
        return []
    entries = [(top, os.stat(top)), *walk(top)] if os.path.isdir(top) else [(top, os.lstat(top))]
    found: list[tuple[str, int, int | str]] = []
    for path, info in entries:
        if stat.S_ISLNK(mode := info.st_mode):
            found.append((path, mode, os.readlink(path)))
        elif stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            found.append((path, mode, info.st_size if stat.S_ISREG(mode) else 0))
    return found[: MAX_ENTRIES + 1]
