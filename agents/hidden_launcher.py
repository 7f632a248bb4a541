"""A script: cover some paths in a mount namespace of its own, and then become a command.

`python -I -S hidden_launcher.py PLAN [COMMAND...]`. PLAN is a JSON file with `paths`, and with
`kernel`, the file of harness.guest.kernel: the package itself may not be importable here.
"""

import contextlib
import importlib.util
import json
import os
import signal
import sys
from typing import Any

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _BIND, _RECURSIVE, _SLAVE = 1, 0x1000, 0x4000, 0x80000


def _load(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("kernel", path)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _leave_the_hosts_mounts(kernel: Any) -> None:
    try:
        kernel.call("unshare", _NEW_MOUNTS)  # root keeps its rights over other users' files
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        kernel.call("unshare", _NEW_MOUNTS | _NEW_USERS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    kernel.call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)


def _main(plan_file: str, *command: str) -> None:
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    _leave_the_hosts_mounts(kernel := _load(plan["kernel"]))
    for path in map(os.fsencode, plan["paths"]):
        with contextlib.suppress(FileNotFoundError):  # it lies in one that is covered, or has gone
            if os.path.isdir(path):
                kernel.call("mount", b"hidden", path, b"tmpfs", _READ_ONLY, None)
            else:
                kernel.call("mount", b"/dev/null", path, None, _BIND, None)
    # Now it can neither unmount, nor reach the host's mounts through /proc/PID/root.
    kernel.bound_capabilities(kernel.AGENT_CAPS)
    kernel.hold_capabilities(kernel.AGENT_CAPS)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    if command:
        os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"It cannot start: {error}")
