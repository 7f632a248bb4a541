"""Mark what a process creates, so that a later one can remove what a dead one left."""

import functools
import hashlib
import os
import socket
from pathlib import Path


def _place() -> str:
    """Process ids mean something only on one machine, in one namespace."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        namespace = ""
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:8]


def _started(pid: int) -> str | None:
    """When a live process started, which tells it from a later one with its id."""
    try:
        os.kill(pid, 0)
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except ProcessLookupError:
        return None
    except OSError:  # someone else's, or no /proc
        return "0"
    return None if fields[0] == "Z" else fields[19]


def token() -> str:
    """Names this process, in a form that a reused pid does not match."""
    return _token(os.getpid())


@functools.lru_cache(maxsize=1)
def _token(pid: int) -> str:
    return f"{_place()}.{pid}.{_started(pid)}"


def is_dead(owner: str) -> bool:
    """False whenever we cannot be sure."""
    place, _, rest = owner.partition(".")
    pid, _, started = rest.partition(".")
    return place == _place() and pid.isdigit() and _started(int(pid)) not in (started, "0")
