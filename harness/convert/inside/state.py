"""What the container was like when the agent began, and its processes since."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

HOME = "/var/lib/harness"  # closed to all but root
ANSWER = "/logs/artifacts/answer.txt"
LOGS = Path("/logs/verifier")
BEGUN = Path(HOME, "begun.json")


def begun() -> dict[str, Any]:
    """The workspace's `listing` and the task's `processes`. Exits outside a started container."""
    if not BEGUN.exists():
        sys.exit("The task was not started: its health check, in task.toml, does that.")
    return json.loads(BEGUN.read_text())  # type: ignore[no-any-return]


def processes() -> dict[int, tuple[int, int, str]]:
    """{pid: (its parent, when it started, its state)}"""
    found = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            found[int(name)] = int(fields[1]), int(fields[19]), fields[0].decode()
        except (OSError, IndexError):
            continue
    return found
