"""The protocol that both sandboxes implement, and the host's end of the channel to the guest."""

import atexit
import contextlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.errors import SandboxError
from harness.guest import frames
from harness.messages import one_line, say
from harness.sandbox import bundle, withholding
from harness.sandbox.images import foreign, recipes
from harness.sandbox.images.packages import NONE, Packages

Message = dict[str, Any]

START_SECONDS = 60.0
_SLACK_SECONDS = 60.0  # on top of the time that an operation may take in the guest
_CHUNK_BYTES = 8 << 20
_PASSED_ON = ("HARNESS_EAGER_IMPORTS",)
# On a busy machine, a rank or thread that spins while its partner waits would burn its time limit.
_NO_SPINNING = {"OMPI_MCA_mpi_yield_when_idle": "1", "OMP_WAIT_POLICY": "passive"}
_live: set["Sandbox"] = set()
_exiting = threading.Event()
# The guest's code by image. One with another Python than ours would else compile it at each start.
_compiled: dict[str | None, bytes] = {}
_MOST_COMPILED = 16


@dataclass(frozen=True, kw_only=True)
class Container:
    """A server in a container of its own, on the sandbox's loopback. None means the image's."""

    name: str  # its host name
    build: foreign.Build
    aliases: tuple[str, ...] = ()
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    variables: tuple[tuple[str, str], ...] = ()
    user: str | None = None
    workdir: str | None = None
    ready: str | None = None  # a line for sh, which is tried until it succeeds
    finishes: bool = False  # it is a job, which is ready when it has succeeded
    seconds: float = 120  # in which it must be ready


@dataclass(frozen=True)
class Spec:
    """Everything that is fixed when a sandbox starts. Equal specs give equal sandboxes."""

    image: str = "shell"
    dockerfile: Path | None = None
    packages: Packages = NONE  # installed on top of the image
    root: bool = False
    network: bool = False
    gpu: bool = False
    mounts: tuple[tuple[str, Path], ...] = ()  # read-only: (path inside, path on the host)
    workdir: str = "/workspace"
    memory_mb: int = 2048
    disk_mb: int = 2048
    processes: int = 256
    cpus: int = 1
    hidden: tuple[Path, ...] = ()  # host folders that must not show through
    build: foreign.Build | None = None  # in place of the image; then `workdir` is ""
    containers: tuple[Container, ...] = ()

    @property
    def python(self) -> str:
        """What runs the guest in the image."""
        return foreign.PYTHON if self.build else "python3"

    def recipe(self) -> recipes.Recipe:
        """What the image is made from."""
        if self.build:
            return foreign.recipe(self.build)
        return recipes.recipe(self.image, self.dockerfile, self.packages)


class ChannelLost(SandboxError):
    """The guest is gone, or has stopped answering."""


class Snapshot:
    """A sandbox's files at one moment. It is deleted when its last holder releases it."""

    def __init__(self, location: str, delete: Callable[[], None], parent: "Snapshot | None"):
        self.location, self._delete = location, delete
        self.parent = parent.hold() if parent else None
        self._holders, self._lock = 1, threading.Lock()

    def hold(self) -> "Snapshot":
        """Adds a holder, who must call `release`."""
        with self._lock:
            self._holders += 1
        return self

    def release(self) -> None:
        """Drops a holder. The last one deletes the files, and releases the parent."""
        with self._lock:
            self._holders -= 1
            if self._holders:
                return
        self._delete()
        if self.parent:
            self.parent.release()


class Sandbox(ABC):
    """One isolated machine with a guest in it. It serves one episode."""

    def __init__(self, spec: Spec, origin: Snapshot | None) -> None:
        self.spec = spec
        self.licensed = withholding.filter_for(spec.mounts, spec.dockerfile)
        self.origin = origin.hold() if origin else None
        self.facts: Message = {}  # the root and the limits that are really in force
        self._inbox = frames.Inbox()
        self._closing = threading.Lock()
        self.creator = os.getpid()  # a forked child must leave the sandbox alone
        _live.add(self)

    @contextlib.contextmanager
    def _creating(self) -> Iterator[None]:
        """Holds off `close`, which would miss whatever is made after it has looked."""
        with self._closing:
            if self not in _live or _exiting.is_set():
                raise SandboxError("The harness is stopping.")
            yield

    @abstractmethod
    def _send(self, data: bytes, seconds: float) -> None:
        """Write all of `data` to the guest within that time."""

    @abstractmethod
    def _receive(self, seconds: float) -> bytes:
        """Some bytes from the guest: none once it is gone, TimeoutError if it stays silent."""

    @abstractmethod
    def _destroy(self) -> None:
        """End every process, and delete the files. It may be called on a half-made sandbox."""

    @abstractmethod
    def log(self) -> str:
        """The end of what the guest wrote to its standard error."""

    @abstractmethod
    def hang_up(self) -> None:
        """Close the channel, which ends the guest. Does not wait; safe from any thread."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Copy the files. The caller has frozen the guest's processes."""

    @abstractmethod
    def ran_out_of_memory(self) -> bool:
        """Whether the kernel has killed any process here for memory."""

    def call(self, op: str, blob: bytes = b"", /, **arguments: Any) -> tuple[Message, bytes]:
        """Run one of the guest's operations (harness.guest.main.Guest)."""
        seconds = 2 * arguments.get("seconds", 0) + _SLACK_SECONDS
        request = {"op": op, "patience": seconds, **arguments}
        if size := arguments.get("code_bytes"):
            code = bundle.for_guest(blob[:size])
            blob, request["code_bytes"] = code + blob[size:], len(code)
        reply = self._exchange(frames.pack(request, blob), seconds)
        self.licensed = self.licensed.after(arguments)
        return self.licensed.reply(op, *reply)

    def _exchange(self, data: bytes, seconds: float) -> tuple[Message, bytes]:
        """`seconds` bounds a silence: a guest that is merely slow gives signs of life."""
        try:
            self._send(data, seconds)
            reply, blob = self._next_frame(seconds)
            while reply == {"alive": True}:
                reply, blob = self._next_frame(seconds)
        except (OSError, ValueError) as error:
            cause = f"no answer in {seconds:g} s" if isinstance(error, TimeoutError) else error
            raise ChannelLost(one_line(f"Lost the sandbox: {cause}. {self.log()}")) from None
        if "guest_error" in reply:
            failure = SandboxError(one_line(f"In the sandbox: {reply['guest_error']}"))
            failure.errno = reply["errno"]
            raise failure
        return reply, blob

    def _next_frame(self, seconds: float) -> tuple[Message, bytes]:
        while not self._inbox.ready():
            if not (chunk := self._receive(seconds)):
                raise ConnectionError("it has ended")
            self._inbox.data += chunk
        return self._inbox.pop()

    def greet(
        self, *, many_ids: bool, filtered: bool, rlimits: dict[str, int], forked: bool = False
    ) -> None:
        """Send the guest its code and harden it. A backend calls this once `facts` has `limits`.

        `many_ids` says whether the agent can have a user of its own, and `filtered` whether the
        backend filters system calls itself. `rlimits` are limits that it cannot enforce otherwise.
        A guest that was `forked` from a template has its code already.
        """
        threads = str(self.spec.cpus)  # or numpy starts one for each of the host's cores
        env = {"OPENBLAS_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        env |= _NO_SPINNING
        env |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        hello = {
            "op": "hello",
            "patience": START_SECONDS,
            "cpus": self.facts["limits"]["cpus"],
            "root": self.spec.root,
            "workdir": self.spec.workdir,
            "many_ids": many_ids,
            "filtered": filtered,
            "disk_bytes": self.spec.disk_mb << 20,
            "rlimits": {"RLIMIT_FSIZE": self.spec.disk_mb << 20, "RLIMIT_CORE": 0, **rlimits},
            "env": env,
        }
        if self.spec.mounts:
            self.facts["mounts"] = [inside for inside, _ in self.spec.mounts]
        # In a fork, a root agent may have replaced the image's Python.
        image = None if forked or self.origin else self.facts["image"]
        compiled = _compiled.get(image, b"")
        program = b"" if forked else bundle.program("harness.guest.main", compiled)
        self.facts |= self._exchange(program + frames.pack(hello), START_SECONDS)[0]
        if image and not compiled:
            if len(_compiled) >= _MOST_COMPILED:
                _compiled.clear()
            _compiled[image] = self.call("compiled")[1]

    def write(self, path: str, data: bytes, mode: int = 0o644) -> None:
        """Create a file that the agent's user owns. A relative path starts at the workdir."""
        for offset in range(0, len(data) or 1, _CHUNK_BYTES):
            chunk = data[offset : offset + _CHUNK_BYTES]
            self.call("write", chunk, path=path, offset=offset, mode=mode)

    def read(self, path: str, limit: int = 64 << 20) -> bytes:
        """At most the first `limit` bytes of a regular file."""
        data = b""
        while size := min(_CHUNK_BYTES, limit - len(data)):
            chunk = self.call("read", path=path, offset=len(data), size=size)[1]
            data += chunk
            if len(chunk) < size:
                break
        return self.licensed.file(path, data)[0]

    def close(self) -> None:
        """Destroy the sandbox and wait until it is gone. Safe to repeat."""
        with self._closing:
            if self not in _live or self.creator != os.getpid():
                return
            try:
                self.hang_up()
                self._destroy()
                if self.origin:
                    self.origin.release()
            except SandboxError as error:
                say(f"{error} The next run will remove what is left.")
            finally:
                _live.discard(self)


class Backend(Protocol):
    """A kind of sandbox. One instance serves all threads of a process."""

    name: str

    def prepare(self, spec: Spec, features: frozenset[str]) -> tuple[str, ...]:
        """Build what `spec` needs, or raise Skipped. Returns needs for the guest to look for."""

    def start(self, spec: Spec, origin: Snapshot | None = None) -> Sandbox:
        """A running sandbox, with `origin`'s files if given. The caller closes it."""


def close_all() -> None:
    """Hang up on every sandbox first, so that they all end side by side."""
    ours = [sandbox for sandbox in list(_live) if sandbox.creator == os.getpid()]
    for sandbox in ours:
        sandbox.hang_up()
    for sandbox in ours:
        sandbox.close()


@atexit.register
def close_for_good() -> None:
    """Closes every sandbox, and lets no new one start."""
    _exiting.set()
    close_all()
