"""A fork of the guest that runs a task's tools, or its grader.

It is forked and never calls exec, so its memory stays closed to the agent. The guest keeps the
tools' last snapshot, so a worker that the agent kills comes back as it was.
"""

from __future__ import annotations

import gc
import os
import site
import sys

from harness.guest import faults, frames, importer, processes, waits
from harness.guest.light import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from harness.guest.frames import Message

REQUESTS, REPLIES = 3, 4
_DECLARED = {  # errors that say whose fault a failure is
    "harness.errors.SandboxError": "SandboxError",
    "harness.errors.Unloadable": "Unloadable",
    "harness.errors.Undecided": "Undecided",
    "harness.guest.values.Unsent": "Undecided",
}
_packages_enabled = False


def enable_packages() -> None:
    """Put the installed packages on sys.path. The guest starts without them, which is faster."""
    global _packages_enabled
    if not _packages_enabled:
        _packages_enabled = True
        # The image's own folders count, unless they are ones that any agent may write.
        folders = os.environ.get("PYTHONPATH", "").split(":")
        sys.path[:0] = [path for path in folders if path.startswith(("/opt/", "/usr/"))]
        site.main()


class _PackagesOnDemand:
    """The last finder. Many graders need only the standard library, and `site` is slow."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if _packages_enabled:
            return None
        enable_packages()
        return next(filter(None, (one.find_spec(name, path) for one in sys.meta_path)), None)


class Worker:
    """The pipes to one worker process, which comes from `start` or `adopt`."""

    def __init__(self, procs: processes.Processes) -> None:
        self._procs, self._loop, self._inbox = procs, procs.loop, frames.Inbox()
        (requests, self._requests), (answers, replies) = os.pipe(), os.pipe()
        self._loop.watch(answers, self._inbox.data.extend)
        self._theirs = {REQUESTS: requests, REPLIES: replies}
        os.set_blocking(self._requests, False)
        self.pid = 0

    def start(self, user: processes.User, imports: list[str]) -> Worker:
        """Forks it, as `user`. It loads `imports` before its first request."""

        def body() -> None:
            prepare(user.env)
            load(imports)
            answer_all()

        try:
            # It starts in /, because some libraries read settings from the current folder.
            self.pid = self._procs.fork(user, self._theirs, "/", body)
        finally:
            self._hand_over()
        return self

    def opening(self) -> Message:
        """The guest's descriptors and limits, for a process that is to be adopted."""
        procs = self._procs
        found: Message = {"requests": self._theirs[REQUESTS], "replies": self._theirs[REPLIES]}
        found |= {"null": procs.null, "inner": procs.inner, "clock": self._loop.clock.fd}
        return found | {"rlimits": procs.rlimits}

    def adopt(self, pid: int) -> Worker:
        """Takes an orphan that has opened the pipes."""
        self.pid = pid
        self._loop.exits[pid] = None if os.path.exists(f"/proc/{pid}") else -signal.SIGKILL
        self._hand_over()
        return self

    def _hand_over(self) -> None:
        for fd in self._theirs.values():
            os.close(fd)

    def alive(self) -> bool:
        """False once the loop has seen it exit."""
        return self._loop.exits[self.pid] is None

    def ask(self, request: Message, blob: bytes, seconds: float) -> tuple[Message, bytes]:
        """The reply, or {"failure", "detail"}. A failure is "timeout", "died", "raised", or the
        name of the harness's own error that was raised."""
        processes.send(self.pid, signal.SIGCONT)
        self._loop.send(self._requests, frames.pack(request, blob), self.pid, seconds)
        if not self._loop.wait(lambda: self._inbox.ready() or not self.alive(), seconds):
            processes.send(-self.pid, signal.SIGKILL)
            self._loop.wait(lambda: not self.alive(), 10)
            return {"failure": "timeout", "detail": f"it took over {seconds:g} s"}, b""
        if self._inbox.ready():
            return self._inbox.pop()
        code = self._loop.exits[self.pid]
        return {"failure": "died", "code": code, "detail": f"it ended with status {code}"}, b""

    def close(self) -> None:
        """Closes its input, at which it exits."""
        os.close(self._requests)


def prepare(env: dict[str, str]) -> None:
    """Gives this process a worker's variables, timers and packages."""
    os.environ.update(env)
    waits.install()
    sys.meta_path.append(_PackagesOnDemand())


def load(imports: list[str]) -> bool:
    """Imports as many as it can, and says whether that was all."""
    whole = True
    gc.disable()  # an import makes many objects and no garbage
    for name in imports:
        try:
            __import__(name)
        except Exception:  # the code that needs it will say so
            whole = False
    gc.freeze()
    gc.enable()
    return whole


def answer_all() -> None:
    """Answers the guest's requests until it closes their pipe."""
    for fd in (REQUESTS, REPLIES):
        os.set_inheritable(fd, False)
    inbox = frames.Inbox()
    while data := os.read(REQUESTS, 1 << 16):
        inbox.data += data
        if inbox.ready():
            frames.write(REPLIES, _answer(*inbox.pop()))


def _answer(request: Message, blob: bytes) -> bytes:
    try:
        if size := request.get("code_bytes", 0):
            importer.install(blob[:size])
        if more := request.get("values_bytes", 0):
            rebuild: Any = importer.resolve("harness.guest.values:load")
            request["values"], size = rebuild(blob[size : size + more]), size + more
        handler = importer.resolve(request["handler"])
        return frames.pack(*handler(request, blob[size:]))  # type: ignore[operator]
    except BaseException as error:
        for kind in type(error).__mro__:
            if name := _DECLARED.get(f"{kind.__module__}.{kind.__name__}"):
                return frames.pack({"failure": name, "detail": str(error)[:2000]})
        return frames.pack({"failure": "raised", "detail": faults.describe(error)})
