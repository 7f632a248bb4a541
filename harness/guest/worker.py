"""A fork of the guest that runs a task's tools, or its grader.

It is forked and never calls exec, so its memory stays closed to the agent. The guest keeps the
tools' last snapshot, so a worker that the agent kills comes back as it was.
"""

from __future__ import annotations

import gc
import os
import signal
import site
import sys

from harness.guest import faults, frames, importer, processes, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from harness.guest.frames import Message

_REQUESTS, _REPLIES = 3, 4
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
    """One worker process, as `user`. It loads `imports` before its first request."""

    def __init__(
        self, procs: processes.Processes, user: processes.User, imports: list[str]
    ) -> None:
        self._loop, self._inbox = procs.loop, frames.Inbox()
        (requests, self._requests), (answers, replies) = os.pipe(), os.pipe()
        self._loop.watch(answers, self._inbox.data.extend)
        fds = {_REQUESTS: requests, _REPLIES: replies}
        try:
            # It starts in /, because some libraries read settings from the current folder.
            self.pid = procs.fork(user, fds, "/", lambda: _serve(user.env, imports))
        finally:
            os.close(requests)
            os.close(replies)
        os.set_blocking(self._requests, False)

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


def _serve(env: dict[str, str], imports: list[str]) -> None:
    for fd in (_REQUESTS, _REPLIES):
        os.set_inheritable(fd, False)
    os.environ.update(env)
    waits.install()
    sys.meta_path.append(_PackagesOnDemand())
    gc.disable()  # an import makes many objects and no garbage
    for name in imports:
        try:
            __import__(name)
        except Exception:  # the code that needs it will say so
            continue
    gc.freeze()
    gc.enable()
    inbox = frames.Inbox()
    while data := os.read(_REQUESTS, 1 << 16):
        inbox.data += data
        if inbox.ready():
            frames.write(_REPLIES, _answer(*inbox.pop()))


def _answer(request: Message, blob: bytes) -> bytes:
    try:
        if size := request.get("code_bytes", 0):
            importer.install(blob[:size])
        if more := request.get("values_bytes", 0):
            load: Any = importer.resolve("harness.guest.values:load")
            request["values"], size = load(blob[size : size + more]), size + more
        handler = importer.resolve(request["handler"])
        return frames.pack(*handler(request, blob[size:]))  # type: ignore[operator]
    except BaseException as error:
        for kind in type(error).__mro__:
            if name := _DECLARED.get(f"{kind.__module__}.{kind.__name__}"):
                return frames.pack({"failure": name, "detail": str(error)[:2000]})
        return frames.pack({"failure": "raised", "detail": faults.describe(error)})
