"""How code gets into a process: by the dynamic loader's cache, and by Python's imports."""

from __future__ import annotations

import os
import re
import struct
from importlib import machinery

from harness.guest import copies, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Library = tuple[str, str, int]  # its name, its path, and flags that say for which ABI it is

CACHE = "/etc/ld.so.cache"

# The layout is that of glibc's dl-cache.h.
_MAGIC, _OLD_MAGIC = b"glibc-ld.so.cache1.1", b"ld.so-1.7.0"
_HEADER, _ENTRY = struct.Struct("20sII20x"), struct.Struct("iII4xQ")
_MAX_CACHE_BYTES, _MAX_NAME_BYTES = 1 << 20, 4096


def read_cache() -> list[Library]:
    """The cache's libraries, less the variants for particular processors. None if it is damaged."""
    try:
        data = files.read(CACHE, 0, _MAX_CACHE_BYTES)
        if data.startswith(_OLD_MAGIC):  # before glibc 2.32, an older table comes first
            data = data[data.index(_MAGIC) :]
        magic, count, _ = _HEADER.unpack_from(data)
        table = data[_HEADER.size :][: count * _ENTRY.size] if magic == _MAGIC else b""

        def text(start: int) -> str:
            return os.fsdecode(data[start : data.index(0, start, start + _MAX_NAME_BYTES)])

        rows = _ENTRY.iter_unpack(table)
        return [(text(key), text(at), flags) for flags, key, at, variant in rows if not variant]
    except (OSError, ValueError, struct.error):
        return []


def write_cache(libraries: list[Library]) -> None:
    """Replaces the dynamic loader's cache with one that lists just these libraries."""
    table, strings = bytearray(), bytearray()
    start = _HEADER.size + len(libraries) * _ENTRY.size
    for name, path, flags in sorted(libraries, key=lambda one: rank(one[0]), reverse=True):
        key = start + len(strings)
        strings += os.fsencode(name) + b"\0"
        table += _ENTRY.pack(flags, key, start + len(strings), 0)
        strings += os.fsencode(path) + b"\0"
    copies.remove(CACHE)
    with open(CACHE, "wb") as file:
        file.write(_HEADER.pack(_MAGIC, len(libraries), len(strings)) + table + strings)


def rank(name: str) -> tuple[tuple[int, int], ...]:
    """How the loader compares names. To it, libc.so.06 is libc.so.6."""
    parts = re.findall(r"([0-9]+)|(.)", name, re.DOTALL)
    return tuple((1, int(number) % 2**32) if number else (0, ord(one)) for number, one in parts)


def editable_links(folder: str, line: bytes) -> dict[str, str]:
    """{link: target} that do what this line of a .pth does, if `pip install -e` wrote it.

    setuptools has the line run a finder, whose MAPPING says where each module lies.
    """
    finder = re.match(rb"import (__editable___\w+_finder);", line)
    try:
        text = files.read(f"{folder}/{finder[1].decode()}.py", 0, 1 << 16) if finder else b""
    except OSError:
        return {}
    mapping = os.fsdecode(b"".join(re.findall(rb"(?m)^MAPPING\b.*", text)))
    pairs = re.findall(r"'(\w{1,200})': '(/[^'\\\0]*)'", mapping)
    found = {f"{folder}/{name}{end}": path + end for name, path in pairs for end in ("", ".py")}
    return {link: target for link, target in found.items() if os.path.exists(target)}


def watch_imports(
    is_original: Callable[[str, os.stat_result], bool], changed_library: Callable[[], str | None]
) -> None:
    """From now on, this process and its forks import only files that pass `is_original`."""
    load_compiled = machinery.ExtensionFileLoader.create_module

    def get_data(loader: Any, path: str) -> bytes:
        with open(path, "rb") as file:
            data = file.read()
            if is_original(str(path), os.fstat(file.fileno())):  # after reading, so none can race
                return data
        if os.path.basename(os.path.dirname(path)) == "__pycache__":
            raise FileNotFoundError(path)  # Python then compiles the source
        raise _refusal(path)

    def create_module(loader: Any, spec: Any) -> Any:
        if not is_original(spec.origin, os.stat(spec.origin)):
            raise _refusal(spec.origin)
        if library := changed_library():
            raise _refusal(library)
        return load_compiled(loader, spec)

    for loader in (machinery.SourceFileLoader, machinery.SourcelessFileLoader):
        loader.get_data = get_data  # type: ignore[assignment, method-assign]
    machinery.ExtensionFileLoader.create_module = create_module  # type: ignore[assignment, method-assign]


def _refusal(path: str) -> ImportError:
    return ImportError(f"the agent wrote {path}, so no tool or grader imports it")
