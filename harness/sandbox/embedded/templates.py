"""Keep the processes that guests and graders are forked from (harness.guest.template).

Each belongs to one process of the harness, and ends when that closes its socket. One that has died
is started again, and where none can be had, the sandbox does its own imports.
"""

import contextlib
import marshal
import os
import select
import socket
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from harness.errors import SandboxError
from harness.guest import frames, jail
from harness.sandbox import base, bundle
from harness.sandbox.embedded import namespaces

MAX_ROOTS, MAX_GRADERS = 8, 6  # templates of each kind. The one unused for longest makes room.
_TRIES = 2
_PATIENCE_SECONDS = 600  # by the wall clock, on a machine that may be very busy


def wanted() -> bool:
    """False if the user has turned templates off."""
    return os.environ.get("HARNESS_TEMPLATES") != "0"


def _readable(fd: int, seconds: float, unless: int | None) -> bool:
    poll = select.poll()
    for one in filter(None, (fd, unless)):
        poll.register(one, select.POLLIN)
    return fd in dict(poll.poll(seconds * 1000))


class Template:
    """The host's end of a template, which `start` is to make, given the other end."""

    def __init__(self, start: Callable[[int], None]) -> None:
        self._socket, theirs = socket.socketpair()
        weakref.finalize(self, self._socket.close)
        _all.add(self)
        with theirs:
            start(theirs.fileno())

    def state(self, seconds: float, unless: int | None = None) -> bytes | None:
        """READY, UNFIT, empty if it died first, or None if it is still starting.

        It waits for that, but not once the descriptor `unless` can be read.
        """
        if self._socket.fileno() < 0:
            return b""
        if not _readable(self._socket.fileno(), seconds, unless):
            return None
        with contextlib.suppress(OSError):
            return self._socket.recv(1, socket.MSG_PEEK)  # left there for every other thread
        return b""

    def request(self, streams: list[int]) -> None:
        """Has it fork a process with these as its first descriptors."""
        socket.send_fds(self._socket, [b"+"], streams)

    def end(self) -> None:
        """Lets it exit. What it has forked lives on."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def disown(self) -> None:
        """In a fork of the harness, which must not keep its parent's templates alive."""
        self._socket.close()


class _Shelf:
    """At most `size` templates, by what they were made from."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.clear()

    def clear(self) -> None:
        self._kept: dict[Hashable, Template] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, start: Callable[[int], None]) -> Template:
        with self._lock:
            self._kept[key] = found = self._kept.pop(key, None) or Template(start)
            if len(self._kept) > self._size:
                del self._kept[next(iter(self._kept))]  # it ends with its last user
            return found

    def drop(self, template: Template) -> None:
        with self._lock:
            self._kept = {key: one for key, one in self._kept.items() if one is not template}
        template.end()


_all: "weakref.WeakSet[Template]" = weakref.WeakSet()
_roots, _graders = _Shelf(MAX_ROOTS), _Shelf(MAX_GRADERS)


def _after_fork() -> None:
    for template in _all:
        template.disown()
    _roots.clear()
    _graders.clear()


os.register_at_fork(after_in_child=_after_fork)


def fork_jail(
    ids: namespaces.Ids, view: dict[str, Any], plan: dict[str, Any]
) -> tuple[namespaces.Jail, Template] | None:
    """A jail whose guest is a fork of the template in `view`. None if there can be no such."""

    def start(requests: int) -> None:
        starter = namespaces.Jail(ids, view, extra=requests)
        try:
            frames.write(starter.stdin, bundle.program("harness.guest.template"))
        finally:
            starter.close()

    for _ in range(_TRIES):
        template = None
        with contextlib.suppress(SandboxError, OSError):
            template = _roots.get((ids, repr(view)), start)
            if template.state(base.START_SECONDS) == jail.READY:
                return namespaces.Jail(ids, plan, template=template.request), template
        if template:
            _roots.drop(template)
    return None


class Graders:
    """Graders that have `imports` loaded, for the sandboxes that were forked from `root`."""

    def __init__(self, root: Template, imports: list[str], env: dict[str, str]) -> None:
        self._root, self._plan = root, {"imports": imports, "env": env}

    def _template(self) -> Template:
        def start(requests: int) -> None:
            with open(os.devnull, "r+b", buffering=0) as null:
                os.close(_ask(self._root, self._plan, null.fileno(), requests))

        return _graders.get((self._root, repr(self._plan)), start)

    def warm(self) -> bool:
        """Starts their template if there is none. False if it is known that there can be none."""
        try:
            return self._template().state(0) != jail.UNFIT
        except OSError:
            return False

    def fork(self, guest: int, plan: dict[str, Any]) -> int | None:
        """Forks one into the sandbox whose guest has the pidfd `guest`, and gives its id there."""
        for _ in range(_TRIES):
            try:
                template = self._template()
            except OSError:  # the root's template has died, and a new one cannot reach this sandbox
                return None
            state = template.state(_PATIENCE_SECONDS, unless=guest)
            if state not in (jail.READY, b""):
                return None
            try:
                answer = _ask(template, plan, guest)
            except OSError:
                _graders.drop(template)
                continue
            try:
                if not _readable(answer, _PATIENCE_SECONDS, guest):
                    if namespaces.readable(guest, 0):  # the sandbox has ended
                        return None
                    _graders.drop(template)
                    raise SandboxError("The grader's template does not answer.")
                if word := os.read(answer, 10):
                    return int(word)
            finally:
                os.close(answer)
        return None


def _ask(template: Template, plan: dict[str, Any], *others: int) -> int:
    """Has a fork read `plan`, with `others` from descriptor 2 on. Gives the pipe of its output."""
    with contextlib.ExitStack() as pipes:
        for fd in (stdin := os.pipe()):
            pipes.callback(os.close, fd)
        answer, stdout = os.pipe()
        pipes.callback(os.close, stdout)
        try:
            data = marshal.dumps(plan, bundle.PORTABLE)
            frames.write(stdin[1], b"%10d" % len(data) + data)
            template.request([stdin[0], stdout, *others])
        except BaseException:
            os.close(answer)
            raise
    return answer
