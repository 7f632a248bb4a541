"""Turn a fresh container into the task's starting state: its files, services and setup."""

from __future__ import annotations

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness.convert.inside import state
from harness.guest import files


def main(folder: Path) -> None:
    """Does nothing the second time. The setup is deleted, since it may hold the answer."""
    if state.BEGUN.exists():
        return
    task = json.loads((folder / "task.json").read_text())
    workdir, agent = task["workdir"], pwd.getpwnam(task["user"])
    os.umask(0o022)
    if workdir != "/":
        os.chown(workdir, agent.pw_uid, agent.pw_gid)
    for name, mode in task["files"].items():
        data = (folder / "files" / name).read_bytes()
        files.write(os.path.join(workdir, name), data, 0, mode, agent.pw_uid)
    for start, ready in task["services"]:
        _serve(task, start, ready)
    for script in task["setup"]:
        with tempfile.TemporaryFile() as output:  # a job left running would hold a pipe open
            if code := _bash(task, script, task["user"], output).wait(task["seconds"]):
                output.seek(0)
                sys.exit(f"The task's setup exited with {code}: {output.read()[-2000:]!r}")
    shutil.rmtree(folder / "files", ignore_errors=True)
    (folder / "task.json").unlink()
    listing = {} if workdir == "/" else files.listing(workdir, None)
    running = [[pid, started] for pid, (_, started, _) in state.processes().items()]
    state.BEGUN.write_text(json.dumps({"listing": listing, "processes": running}))


def _serve(task: dict[str, Any], start: str, ready: str) -> None:
    service, deadline = _bash(task, start), time.monotonic() + task["seconds"]
    while _bash(task, ready).wait(task["seconds"]):
        if service.poll() or time.monotonic() > deadline:
            sys.exit("A service did not become ready.")
        time.sleep(0.05)


def _bash(
    task: dict[str, Any], script: str, name: str = "root", output: Any = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    user = pwd.getpwnam(name)
    return subprocess.Popen(
        ["bash", "-c", script],
        cwd=task["workdir"],
        env=os.environ | {"HOME": user.pw_dir, "USER": name},
        user=user.pw_uid,
        group=user.pw_gid,
        extra_groups=[],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
