"""Whether a run that is not complete is still going on."""

import contextlib
import fcntl
import time
from pathlib import Path

from harness.reports import run_cache
from harness.runs.database import FILE

_QUIET_SECONDS = 300


def is_writing(folder: Path) -> bool:
    """Whether a process holds the run's lock, which the system frees however the process ends."""
    try:
        with open(folder / "lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(lock, fcntl.LOCK_UN)  # a child that is being started may have a copy
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def of(folder: Path, state: run_cache.RunState) -> str:
    """`running`, `stopped`, or "" for a run that is complete or a server's.

    A server's run has no writer between its client's requests, so the lock says nothing there.
    """
    if state.settings.get("api") or _is_complete(state):
        return ""
    if is_writing(folder):
        return "running"
    return "" if _is_complete(run_cache.current(folder)) else "stopped"  # it may just have ended


def _is_complete(state: run_cache.RunState) -> bool:
    return len(state.episodes) >= state.planned and not state.unfinished


def quiet_minutes(folder: Path) -> int:
    """For how long nothing has been written, or 0 if that is no longer than a slow step takes."""
    written = []
    for name in (FILE, f"{FILE}-wal"):
        with contextlib.suppress(OSError):
            written.append((folder / name).stat().st_mtime)
    seconds = time.time() - max(written, default=time.time())
    return int(seconds // 60) if seconds > _QUIET_SECONDS else 0
