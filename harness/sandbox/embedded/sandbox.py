"""One embedded sandbox: its jail, its cgroup and its files."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.errors import SandboxError
from harness.guest import kernel
from harness.guest.jail import OUT_OF_MEMORY
from harness.guest.meter import USAGE
from harness.sandbox import base, bundle
from harness.sandbox.base import Message, Sandbox, Snapshot, Spec
from harness.sandbox.embedded import cgroups, hostroot, namespaces, templates

MAX_FORK_DEPTH = 100
_DOES_NOTHING = "harness.tasks.grading:_only_load"
_LIBRARY_FOLDERS = ("", "usr", "lib", "opt", "etc", "root")  # under /, with their settings


@dataclass(frozen=True)
class Root:
    """The files that a sandbox starts from, and how Python runs among them."""

    folder: Path
    image: str | None  # None for the host's folders
    python: str
    env: dict[str, str]
    mounts: list[hostroot.Mount]
    needs: tuple[str, ...] = ()
    # A template runs the root's Python with a way out to the host, so not in a stranger's image.
    trusted: bool = True
    prepared: tuple[str, ...] = ()  # layers over `folder`

    def program(self) -> dict[str, Any]:
        """The part of a jail's plan that starts Python on this root."""
        env = self.env | {"HOSTNAME": "sandbox"}
        return {"guest": [self.python, *bundle.PYTHON_ARGUMENTS], "env": env}

    def view(self, folder: Path) -> dict[str, Any]:
        """The plan of a jail that starts a template, in a read-only view made at `folder`."""
        mounts = [("show", m[1], m[1]) if m[0] == "overlay" else m for m in self.mounts]
        plan = {"view": True, "folder": str(folder), "overlays": {"root": [str(self.folder)]}}
        return plan | {"mounts": mounts, "sealed": True, "shm_mb": 1} | self.program()


class _Maker(Protocol):
    """What a sandbox needs of its backend."""

    ids: namespaces.Ids
    scratch: Path
    rm: str

    def new_folder(self) -> Path: ...

    def remove(self, folder: Path) -> None: ...


class _Layer(Snapshot):
    as_built = False  # as for the sandbox that it was taken from


class EmbeddedSandbox(Sandbox):
    """A backend makes one, and then calls `boot`."""

    def __init__(self, backend: _Maker, spec: Spec, origin: Snapshot | None) -> None:
        self._backend = backend
        self._folder: Path | None = None
        self._group = cgroups.Group()
        self._jail: namespaces.Jail | None = None
        self._template: templates.Template | None = None
        self._graders: templates.Graders | None = None
        self._imports: list[str] = []
        # Whether the libraries are sure to be the root's own, and so the template's.
        top = spec.workdir.lstrip("/").partition("/")[0]
        self._as_built = not (spec.root or top in _LIBRARY_FOLDERS)
        self._as_built &= not origin or getattr(origin, "as_built", False)
        self._in_use = threading.Lock()
        super().__init__(spec, origin)

    def boot(self, root: Root) -> None:
        """Starts the guest on `root`. If that fails, the caller closes the sandbox."""
        with self._creating():
            self._launch(root)
        self._describe_and_greet(root)

    def _launch(self, root: Root) -> None:
        spec, ids = self.spec, self._backend.ids
        self._folder = self._backend.new_folder()
        self._group = group = cgroups.create(spec, f"{id(self._backend):x}-{self._folder.name}")
        lowers = {"root": str(root.folder)}
        lowers |= {name: path for kind, path, name in root.mounts if kind == "overlay"}
        # With one id the agent owns every file, so only a read-only root protects the grader.
        sealed = not spec.root and not ids.many
        writable = ("/tmp", "/var/tmp", "/home/agent", spec.workdir) if sealed else ()
        declared = [("data", inside, os.path.realpath(source)) for inside, source in spec.mounts]
        if group.usage_file:
            declared.append(("show", USAGE, group.usage_file))
        layers = [*self._layers(), *root.prepared]
        plan = {
            "folder": str(self._folder),
            "overlays": {
                name: [*(f"{layer}/{name}" for layer in layers), lower]
                for name, lower in lowers.items()
            },
            "mounts": [("keep", path, "") for path in writable if path != "/"]
            + root.mounts
            + declared,
            "sealed": sealed,
            "shm_mb": min(64, spec.memory_mb // 8),
            "many_ids": ids.many,
            "cgroups": group.folders,
            "join": group.join,
            "oom_file": group.oom_file,
            "rm": self._backend.rm,
            **root.program(),
        }
        if root.trusted and templates.wanted():
            view = root.view(self._backend.scratch / "view")
            self._jail, self._template = templates.fork_jail(ids, view, plan) or (None, None)
        self._jail = self._jail or namespaces.Jail(ids, plan)
        os.set_blocking(self._jail.stdin, False)

    def _describe_and_greet(self, root: Root) -> None:
        spec, ids, group = self.spec, self._backend.ids, self._group
        limits: dict[str, int | None] = {"disk_mb": spec.disk_mb}
        for name, controller in (("memory_mb", "memory"), ("processes", "pids"), ("cpus", "cpu")):
            limits[name] = getattr(spec, name) if controller in group.controllers else None
        rlimits = {}
        if not limits["memory_mb"]:
            rlimits["RLIMIT_DATA"] = spec.memory_mb << 20
            limits["memory_mb_per_process"] = spec.memory_mb
        if not limits["processes"]:
            rlimits["RLIMIT_NPROC"] = spec.processes
            if os.geteuid() or (ids.many and not spec.root):  # the kernel exempts real root
                limits["processes"] = spec.processes
        self.facts = {"sandbox": "embedded", "root": "image" if root.image else "host"}
        self.facts |= {"image": root.image, "limits": limits, "many_ids": ids.many}
        self.greet(many_ids=ids.many, filtered=True, rlimits=rlimits, forked=bool(self._template))

    def call(self, op: str, blob: bytes = b"", /, **arguments: Any) -> tuple[Message, bytes]:
        """As in any sandbox, but a grader's libraries come from a template where they can."""
        elsewhere = op == "write" and os.path.isabs(arguments["path"])
        if elsewhere or op == "serve" or arguments.get("admin"):
            self._as_built = False
        elif op == "warm" and self._template and self._as_built:
            self._imports, env = arguments["imports"], super().call("expect_grader")[0]["env"]
            if (graders := templates.Graders(self._template, self._imports, env)).warm():
                self._graders = graders
                return {}, b""
        elif op == "grade" and self._graders:
            graders, self._graders = self._graders, None
            if pid := self._fork_grader(graders):
                super().call("adopt_grader", pid=pid)
            else:  # as with a template, the imports take none of the grader's time
                super().call("warm", imports=self._imports)
                super().call("grade", handler=_DOES_NOTHING, seconds=base.START_SECONDS)
        return super().call(op, blob, **arguments)

    def _fork_grader(self, graders: templates.Graders) -> int | None:
        try:
            with self._channel() as jail:
                guest = kernel.call("syscall", kernel.PIDFD_OPEN, jail.guest_pid, 0)
        except OSError:  # the next call says that the sandbox is lost
            return None
        try:
            plan = super().call("expect_grader")[0]  # it answers, so that id was still its own
            plan |= {"join": self._group.join, "many_ids": self._backend.ids.many}
            return graders.fork(guest, plan)
        finally:
            os.close(guest)

    def _layers(self) -> list[str]:
        layers, snapshot = [], self.origin
        while snapshot:
            layers.append(snapshot.location)
            snapshot = snapshot.parent
        return layers

    def _send(self, data: bytes, seconds: float) -> None:
        with self._channel() as jail:
            view, poll = memoryview(data), select.poll()
            poll.register(jail.stdin, select.POLLOUT)
            while view:
                if not poll.poll(seconds * 1000):
                    raise TimeoutError
                view = view[os.write(jail.stdin, view) :]

    def _receive(self, seconds: float) -> bytes:
        with self._channel() as jail:
            if not namespaces.readable(jail.stdout, seconds):
                raise TimeoutError
            return os.read(jail.stdout, 1 << 16)

    @contextlib.contextmanager
    def _channel(self) -> Iterator[namespaces.Jail]:
        """Keeps another thread from closing the pipes, whose numbers would then be reused."""
        with self._in_use:
            if not self._jail:
                raise ConnectionError("it has been closed")
            yield self._jail

    def log(self) -> str:
        """The end of the jail's standard error, which is the guest's too."""
        with self._in_use:
            return self._jail.log() if self._jail else ""

    def hang_up(self) -> None:
        """Has the jail kill the guest, and then clean up."""
        if jail := self._jail:
            jail.terminate()

    def _destroy(self) -> None:
        with self._in_use:
            jail, self._jail = self._jail, None
        self._template = self._graders = None
        if jail and not jail.close(120):
            raise SandboxError(f"The sandbox in {self._folder} does not end.")
        self._group.remove()
        if self._folder and self._folder.exists():
            with contextlib.suppress(OSError):
                return self._folder.rmdir()
            self._backend.remove(self._folder)

    def snapshot(self) -> Snapshot:
        """Copies what this sandbox has written, as a layer for its forks."""
        if len(self._layers()) >= MAX_FORK_DEPTH:
            raise SandboxError(f"A fork of a fork can go at most {MAX_FORK_DEPTH} deep.")
        folder = self._backend.new_folder()
        snapshot = _Layer(str(folder), lambda: self._backend.remove(folder), self.origin)
        snapshot.as_built = self._as_built
        # With its extended attributes, or the contents of a replaced folder would come back.
        command = ["cp", "-a", "--preserve=xattr", f"{self._folder}/upper/.", str(folder)]
        try:
            namespaces.as_owner(self._backend.ids, command)
        except BaseException:
            snapshot.release()
            raise
        return snapshot

    def ran_out_of_memory(self) -> bool:
        """Only a cgroup can tell."""
        if not self._group.oom_file:
            return False
        with contextlib.suppress(OSError):
            return "oom_kill 0" not in Path(self._group.oom_file).read_text()
        time.sleep(0.05)  # the jail has removed the cgroup, and says what it read there
        return OUT_OF_MEMORY in self.log()
