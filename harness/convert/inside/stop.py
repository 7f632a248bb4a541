"""End the agent's processes, which Harbor leaves running, and clear what they left as a reward."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

from harness.convert.inside import state

_ROUNDS = 1000


def main(folder: Path) -> None:
    """Before Harbor copies the tests in."""
    end_agent(state.begun()["processes"])
    clear("test-stdout.txt")


def clear(*also: str) -> None:
    """Removes the files that Harbor or the grader will read or write, whatever kind they are."""
    for name in ("reward.json", "reward.txt", "score.json", *also):
        shutil.rmtree(state.LOGS / name, ignore_errors=True)
        (state.LOGS / name).unlink(missing_ok=True)


def end_agent(own: list[list[int]]) -> None:
    """Kills all but the task's `own` processes with their descendants, and this one's ancestors."""
    try:
        for _ in range(_ROUNDS):
            _send(-1, signal.SIGSTOP)  # all at once, so that none can fork out of sight
            live = state.processes()
            roots = {pid for pid, started in own if pid in live and live[pid][1] == started} - {1}
            spared = {1, *_line(os.getpid(), live)}
            victims = [
                pid for pid in live if pid not in spared and roots.isdisjoint(_line(pid, live))
            ]
            for pid in victims:
                _send(pid, signal.SIGKILL)
            if all(live[pid][2] == "Z" for pid in victims):
                return
            time.sleep(0.01)
    finally:
        _send(-1, signal.SIGCONT)
    sys.exit("The agent's processes cannot be ended.")


def _line(pid: int, live: dict[int, tuple[int, int, str]]) -> list[int]:
    found: list[int] = []
    while pid in live and pid not in found:
        found.append(pid)
        pid = live[pid][0]
    return found


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
