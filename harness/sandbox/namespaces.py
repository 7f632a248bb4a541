"""Start harness.guest.jail, and map the ids of its user namespace."""

import contextlib
import marshal
import os
import pwd
import select
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.errors import SandboxError
from harness.guest import frames
from harness.messages import one_line
from harness.sandbox import bundle

_RANGE = 65536


@dataclass(frozen=True)
class Ids:
    """How the sandbox's user and group ids map to the host's, as (inside, outside, count)."""

    users: tuple[tuple[int, int, int], ...]
    groups: tuple[tuple[int, int, int], ...]
    user_namespace: bool = True

    @property
    def many(self) -> bool:
        return sum(count for _, _, count in self.users) > 1


def candidates() -> list[Ids]:
    """The mappings that this user might get, best first."""
    uid, gid = os.geteuid(), os.getegid()
    one = Ids(((0, uid, 1),), ((0, gid, 1),))
    if uid == 0:
        everything = ((0, 0, _RANGE),)
        return [Ids(everything, everything), Ids(everything, everything, False), one]
    users, groups = _subordinate("/etc/subuid"), _subordinate("/etc/subgid")
    if users and groups and shutil.which("newuidmap") and shutil.which("newgidmap"):
        return [Ids((*one.users, (1, users, _RANGE)), (*one.groups, (1, groups, _RANGE))), one]
    return [one]


def _subordinate(path: str) -> int | None:
    with contextlib.suppress(OSError, KeyError, ValueError):
        names = (str(os.geteuid()), pwd.getpwuid(os.geteuid()).pw_name)
        for line in Path(path).read_text().splitlines():
            name, *numbers = line.split(":")
            if name in names and int(numbers[1]) >= _RANGE:
                return int(numbers[0])
    return None


def launch(ids: Ids, plan: dict[str, Any]) -> "subprocess.Popen[bytes]":
    """A jail that is carrying out `plan`. Its pipes are the channel."""
    data = marshal.dumps({"command": None, "user_namespace": ids.user_namespace, **plan})
    process = subprocess.Popen(
        [sys.executable, *bundle.PYTHON_ARGUMENTS],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        cwd="/",
        env={k: v for k, v in os.environ.items() if k in ("PATH", "LD_LIBRARY_PATH")},
        start_new_session=True,  # Ctrl-C is for the harness, which then closes the channel
    )
    stdin, stdout, _ = pipes(process)
    try:
        frames.write(
            stdin.fileno(), bundle.program("harness.guest.jail") + b"%10d" % len(data) + data
        )
        if not readable(stdout, 60) or stdout.read(1) != b"?":
            raise OSError("user namespaces are forbidden")
        if ids.user_namespace:
            _map(process.pid, ids)
        stdin.write(b"!")
    except (OSError, subprocess.SubprocessError) as error:
        process.kill()
        last_words = process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
        raise SandboxError(one_line(f"Could not start a sandbox: {error}. {last_words}")) from None
    return process


def _map(pid: int, ids: Ids) -> None:
    if not ids.many:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for kind, ranges in (("uid", ids.users), ("gid", ids.groups)):
        if ids.many and os.geteuid():
            numbers = [str(number) for line in ranges for number in line]
            command = [f"new{kind}map", str(pid), *numbers]
            subprocess.run(command, check=True, capture_output=True, timeout=30)
        else:
            lines = "".join(f"{inside} {outside} {count}\n" for inside, outside, count in ranges)
            Path(f"/proc/{pid}/{kind}_map").write_text(lines)


def pipes(process: "subprocess.Popen[bytes]") -> tuple[IO[bytes], IO[bytes], IO[bytes]]:
    assert process.stdin and process.stdout and process.stderr
    return process.stdin, process.stdout, process.stderr


def readable(pipe: IO[bytes], seconds: float) -> bool:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def as_owner(ids: Ids, command: list[str], feed: Iterable[bytes] = ()) -> None:
    """Run a host program with rights over every file that a sandbox can own."""
    process = launch(ids, {"command": command})
    try:
        with contextlib.suppress(BrokenPipeError):
            for chunk in feed:
                frames.write(pipes(process)[0].fileno(), chunk)
        complaint = process.communicate(timeout=900)[1].decode(errors="replace")
    except BaseException:
        process.kill()
        process.wait()
        raise
    if process.returncode:
        raise SandboxError(one_line(f"{command[0]} failed: {complaint}"))
