"""Start harness.guest.jail, and map the ids of its user namespace."""

import contextlib
import marshal
import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import SandboxError
from harness.guest import frames, kernel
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
        """Whether there is more than one user, as su and chown need."""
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


def _inner_maps(ids: Ids) -> dict[str, bytes]:
    """The id maps of a namespace that has the same users as the one around it."""
    kinds = {"uid_map": ids.users, "gid_map": ids.groups} if ids.user_namespace else {}
    return {
        name: b"".join(b"%d %d %d\n" % (inside, inside, count) for inside, _, count in ranges)
        for name, ranges in kinds.items()
    }


class Jail:
    """A process of harness.guest.jail that carries out `plan`. Its pipes are the channel.

    `template` has a template fork it, in place of the launcher. `extra` is its descriptor 3.
    """

    def __init__(
        self,
        ids: Ids,
        plan: dict[str, Any],
        template: Callable[[list[int]], None] | None = None,
        extra: int | None = None,
    ) -> None:
        (stdin, self.stdin), (self.stdout, stdout), (self._stderr, stderr) = (
            os.pipe() for _ in "abc"
        )
        self._fds, self._lock, self._log = (
            [self.stdin, self.stdout, self._stderr],
            threading.Lock(),
            b"",
        )
        self._handle: int | None = None  # unlike an id, it can never name a later process
        plan = {"command": None, "view": False, "user_namespace": ids.user_namespace, **plan}
        data = marshal.dumps(plan | {"inner_ids": _inner_maps(ids)}, bundle.PORTABLE)
        try:
            try:
                (template or _request)([stdin, stdout, stderr, *filter(None, [extra])])
            finally:
                for fd in (stdin, stdout, stderr):
                    os.close(fd)
            frames.write(self.stdin, b"%10d" % len(data) + data)
            if not (readable(self.stdout, 60) and (words := os.read(self.stdout, 20))):
                raise OSError("no user namespace can be made")
            self.pid, self.guest_pid = int(words[:10]), int(words[10:] or 0)
            self._handle = kernel.call("syscall", kernel.PIDFD_OPEN, self.pid, 0)
            self._fds.append(self._handle)
            if ids.user_namespace and not template:
                _map(self.pid, ids)
            os.write(self.stdin, b"!")
        except (OSError, subprocess.SubprocessError) as error:
            message = one_line(f"Could not start a sandbox: {error} ({self.log().strip()}).")
            self.close()
            raise SandboxError(message) from None

    def log(self, seconds: float = 1) -> str:
        """The end of its standard error."""
        if self._fds and readable(self._stderr, seconds):
            self._log = (self._log + os.read(self._stderr, 1 << 16))[-2000:]
        return self._log.decode(errors="replace")

    def end_input(self) -> None:
        """Closes the jail's standard input. Call it once at most."""
        self._fds.remove(self.stdin)
        os.close(self.stdin)

    def terminate(self) -> None:
        """Asks the jail to end, without waiting. Harmless if it has ended."""
        with self._lock, contextlib.suppress(ProcessLookupError):
            if self._fds and self._handle:
                kernel.call("syscall", kernel.PIDFD_SIGNAL, self._handle, signal.SIGTERM, 0, 0)

    def close(self, seconds: float = 0) -> bool:
        """Whether it has ended, after waiting at most `seconds`."""
        ended = not self._handle or readable(self._handle, seconds)
        with self._lock:
            while self._fds:
                os.close(self._fds.pop())
        return ended


_launchers: dict[int, tuple["subprocess.Popen[bytes]", socket.socket]] = {}
_launcher_lock = threading.Lock()


def _request(streams: list[int]) -> None:
    """Have this process's launcher fork a jail, which is far quicker than starting Python."""
    with _launcher_lock:
        if os.getpid() not in _launchers or _launchers[os.getpid()][0].poll() is not None:
            _launchers[os.getpid()] = _start_launcher()
        socket.send_fds(_launchers[os.getpid()][1], [b"+"], streams)


def _after_fork() -> None:
    """A fork of the harness starts its own launcher, and another thread may have held the lock."""
    global _launcher_lock
    _launcher_lock = threading.Lock()
    for _, requests in _launchers.values():
        requests.close()


os.register_at_fork(after_in_child=_after_fork)


def _start_launcher() -> tuple["subprocess.Popen[bytes]", socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, *bundle.PYTHON_ARGUMENTS],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={k: v for k, v in os.environ.items() if k in ("PATH", "LD_LIBRARY_PATH")},
            start_new_session=True,  # Ctrl-C is for the harness, which then closes the channels
        )
    ours.sendall(bundle.program("harness.guest.jail"))
    return process, ours


def readable(fd: int, seconds: float) -> bool:
    """Waits up to `seconds`, and says whether a read would not block."""
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def as_owner(ids: Ids, command: list[str], feed: Iterable[bytes] = ()) -> None:
    """Run a silent host program with rights over every file that a sandbox can own."""
    jail = Jail(ids, {"command": command})
    try:
        with contextlib.suppress(BrokenPipeError):
            for chunk in feed:
                frames.write(jail.stdin, chunk)
        jail.end_input()
        deadline = time.monotonic() + 900
        while not readable(jail.stdout, 0.05) and time.monotonic() < deadline:
            jail.log(0)  # or its complaints would fill their pipe
        if not readable(jail.stdout, 0) or os.read(jail.stdout, 10) != b"0":
            raise SandboxError(one_line(f"{command[0]} failed: {jail.log()}"))
    finally:
        jail.close()
