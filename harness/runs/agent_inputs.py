"""Which files an agent's own code reads, such as its prompt, and what they held at the time."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from harness import keys
from harness.runs.fingerprint import is_core, is_library

_MAX_FILES = 100
_MAX_HASHED_BYTES = 16 << 20
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/")


@dataclass
class _Log:
    read: dict[str, str]
    written: set[str] = field(default_factory=set)


_log: ContextVar[_Log | None] = ContextVar("log", default=None)


@contextlib.contextmanager
def watched() -> Iterator[dict[str, str]]:
    """Fills {"file PATH": digest} from this thread's reads, less the files that it writes."""
    _listen()
    token = _log.set(log := _log.get() or _Log({}))  # an agent that loads another has one log
    try:
        yield log.read
    finally:
        _log.reset(token)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not (log := _log.get()) or isinstance(arguments[0], int):
        return
    if not _is_the_agents(sys._getframe().f_back):
        return
    name = f"file {(path := os.fsdecode(arguments[0]))}"
    if arguments[2] & (os.O_WRONLY | os.O_RDWR):
        log.written.add(name)
        log.read.pop(name, None)
    elif name not in log.written and name not in log.read and len(log.read) < _MAX_FILES:
        with contextlib.suppress(OSError, ValueError):  # the agent's own call will report that
            if _is_input(Path(path).absolute()):
                log.read[name] = digest(path)


def _is_the_agents(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside libraries is not ours. Imports are not reads."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        if is_core(module) or "importlib._bootstrap" in frame.f_code.co_filename:
            return False
        if not is_library(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False


def _is_input(path: Path) -> bool:
    secret = path.name.startswith((".env", ".netrc")) or keys.is_secret(path.stem.lstrip("."))
    ambient = str(path).startswith(_SYSTEM) or is_library(str(path))
    return not (secret or ambient) and path.is_file()


def digest(path: str | Path) -> str:
    """Of a file's contents; of a large file, of its size and time."""
    status = os.stat(path)
    if status.st_size > _MAX_HASHED_BYTES:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
