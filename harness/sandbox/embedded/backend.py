"""The embedded sandbox: Linux namespaces and an overlay, with no daemon and nothing to install."""

import atexit
import contextlib
import itertools
import os
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import SandboxError, Skipped, UsageError
from harness.guest import kernel
from harness.guest.jail import OUT_OF_MEMORY
from harness.guest.meter import USAGE
from harness.paths import cache_dir
from harness.sandbox import base, bundle, machine, owner
from harness.sandbox.base import Message, Sandbox, Snapshot, Spec
from harness.sandbox.embedded import cgroups, hostroot, namespaces, templates, unpacked
from harness.sandbox.images import recipes

_PREFIX = "mat-harness-"
MAX_FORK_DEPTH = 100
_DOES_NOTHING = "harness.tasks.grading:_only_load"
_LIBRARY_FOLDERS = ("", "usr", "lib", "opt", "etc", "root")  # under /, with their settings


@dataclass(frozen=True)
class _Root:
    folder: Path
    image: str | None  # None for the host's folders
    python: str
    env: dict[str, str]
    mounts: list[hostroot.Mount]
    needs: tuple[str, ...] = ()
    # A template runs the root's Python with a way out to the host, so not in a stranger's image.
    trusted: bool = True

    def program(self) -> dict[str, Any]:
        """The part of a jail's plan that starts Python on this root."""
        env = self.env | {"HOSTNAME": "sandbox"}
        return {"guest": [self.python, *bundle.PYTHON_ARGUMENTS], "env": env}

    def view(self, folder: Path) -> dict[str, Any]:
        """The plan of a jail that starts a template, in a read-only view made at `folder`."""
        mounts = [("show", m[1], m[1]) if m[0] == "overlay" else m for m in self.mounts]
        plan = {"view": True, "folder": str(folder), "overlays": {"root": [str(self.folder)]}}
        return plan | {"mounts": mounts, "sealed": True, "shm_mb": 1} | self.program()


class _Layer(Snapshot):
    as_built = False  # as for the sandbox that it was taken from


class EmbeddedBackend:
    """Starts sandboxes in namespaces. Making one raises SandboxError if none can run here."""

    name = "embedded"

    def __init__(self) -> None:
        if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
            raise SandboxError(
                "No Docker engine answers, and the embedded sandbox needs Linux on x86-64 or "
                "AArch64: install Docker."
            )
        self._choice = os.environ.get("HARNESS_ROOT") or "auto"
        if self._choice not in ("auto", "host", "image"):
            raise UsageError(f"HARNESS_ROOT is {self._choice!r}: choose auto, host or image.")
        machine.make_room_for_guests()  # before any process is started, as they inherit the limit
        self._roots: dict[Spec, _Root] = {}
        self._lock, self._pid = threading.Lock(), os.getpid()
        self._numbers = itertools.count()
        self.rm = shutil.which("rm") or "/bin/rm"
        failures = []
        for place, self.ids in itertools.product(_scratch_places(), namespaces.candidates()):
            try:
                self._settle(place)
                break
            except (SandboxError, OSError) as error:
                failures.append(error)
        else:
            raise SandboxError(f"{failures[0]} {_remedy()}")
        atexit.register(self._leave)
        self._reap(place)

    def _settle(self, place: Path) -> None:
        """Make our scratch folder in `place`, and show that a sandbox starts there."""
        place.mkdir(parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{owner.token()}-", dir=place))
        try:
            hostroot.make_skeleton(self.scratch / "skeleton")
            (self.scratch / "view").mkdir()
            self.start_on_host(Spec()).close()
        except BaseException:
            subprocess.run(["rm", "-rf", "--", self.scratch], capture_output=True, timeout=60)
            raise

    def _leave(self) -> None:
        if self._pid == os.getpid():
            base.close_for_good()
            with contextlib.suppress(SandboxError):
                self.remove(self.scratch)

    def _reap(self, place: Path) -> None:
        cgroups.reap()
        for folder in place.glob(_PREFIX + "*"):
            with contextlib.suppress(OSError, SandboxError):
                token = folder.name.removeprefix(_PREFIX).partition("-")[0]
                if folder.lstat().st_uid == os.geteuid() and owner.is_dead(token):
                    self.remove(folder)

    def remove(self, folder: Path) -> None:
        """Deletes a folder, whichever of the sandbox's users own its files."""
        namespaces.as_owner(self.ids, ["rm", "-rf", "--one-file-system", "--", str(folder)])

    def new_folder(self) -> Path:
        """An empty scratch folder, which goes with this process at the latest."""
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def _host_root(self, spec: Spec) -> _Root:
        mounts = hostroot.mounts(spec, writable_system=os.geteuid() == 0)
        env, needs = hostroot.environment(), recipes.host_needs(spec.image)
        env |= recipes.settings(spec.image).environment
        if startup := recipes.startup(spec.image):
            mounts.append(("pin", "/opt/startup", ""))
            mounts += [("show", f"/opt/startup/{key}", str(path)) for key, path in startup.items()]
            env |= {"PYTHONPATH": "/opt/startup", "PATH": env["PATH"] + ":/opt/startup/bin"}
        return _Root(self.scratch / "skeleton", None, sys.executable, env, mounts, needs)

    def root(self, spec: Spec) -> _Root:
        """The files that this spec's sandboxes start from, chosen once."""
        with self._lock:
            if spec not in self._roots:
                self._roots[spec] = self._choose_root(spec)
            return self._roots[spec]

    def _choose_root(self, spec: Spec) -> _Root:
        plan = spec.recipe()
        custom = spec.dockerfile or spec.build or spec.image not in recipes.names()
        needs_image = self._choice == "image" or bool(custom or spec.packages.missing_here())
        if self._choice != "host" and (found := unpacked.find(plan, self.ids, build=needs_image)):
            trusted = not (custom or spec.packages)
            return _Root(found.root, found.image, spec.python, found.env, [], trusted=trusted)
        if needs_image:
            raise Skipped(f"It needs the image of {plan.origin}, which takes a Docker engine.")
        return self._host_root(spec)

    def prepare(self, spec: Spec, features: frozenset[str]) -> tuple[str, ...]:
        """What the host must have for the spec. Raises Skipped if it takes Docker."""
        if spec.network:
            raise Skipped("It needs the network, which only the Docker sandbox can give.")
        if spec.containers:
            raise Skipped("It has other containers, which only the Docker sandbox can run.")
        if spec.gpu:
            raise Skipped("It needs a gpu, which only the Docker sandbox can give.")
        if "users" in features and not self.ids.many:
            raise Skipped("It needs su or chown, and only one id can be mapped: install uidmap.")
        root = self.root(spec)
        if "system" in features and not root.image and os.geteuid():
            raise Skipped("It writes to system folders, and the host's are read-only: use Docker.")
        for (inside, _), (_, shown, _) in itertools.product(spec.mounts, root.mounts):
            if Path(inside).is_relative_to(shown) or Path(shown).is_relative_to(inside):
                raise UsageError(f"A mount at {inside} would overlap {shown}: try /mnt/NAME.")
        return root.needs

    def start(self, spec: Spec, origin: Snapshot | None = None) -> Sandbox:
        """A running sandbox on the spec's root, with `origin`'s files laid over it."""
        return self._boot(spec, self.root(spec), origin)

    def start_on_host(self, spec: Spec) -> Sandbox:
        """On the host's folders, whether or not an image could be had."""
        return self._boot(spec, self._host_root(spec), None)

    def _boot(self, spec: Spec, root: _Root, origin: Snapshot | None) -> Sandbox:
        sandbox = _EmbeddedSandbox(self, spec, origin)
        try:
            sandbox.boot(root)
        except BaseException as error:
            sandbox.close()
            if isinstance(error, OSError):
                raise SandboxError(f"Could not start a sandbox: {error}.") from None
            raise
        return sandbox


class _EmbeddedSandbox(Sandbox):
    def __init__(self, backend: EmbeddedBackend, spec: Spec, origin: Snapshot | None) -> None:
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

    def boot(self, root: _Root) -> None:
        with self._creating():
            self._launch(root)
        self._describe_and_greet(root)

    def _launch(self, root: _Root) -> None:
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
        plan = {
            "folder": str(self._folder),
            "overlays": {
                name: [*(f"{layer}/{name}" for layer in self._layers()), lower]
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

    def _describe_and_greet(self, root: _Root) -> None:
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
        with self._in_use:
            return self._jail.log() if self._jail else ""

    def hang_up(self) -> None:
        if jail := self._jail:
            jail.terminate()  # it kills the guest, and then cleans up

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
        if not self._group.oom_file:
            return False
        with contextlib.suppress(OSError):
            return "oom_kill 0" not in Path(self._group.oom_file).read_text()
        time.sleep(0.05)  # the jail has removed the cgroup, and says what it read there
        return OUT_OF_MEMORY in self.log()


def _scratch_places() -> list[Path]:
    """Disk before memory: filling a tmpfs would count against the sandbox's memory."""
    if chosen := os.environ.get("HARNESS_SCRATCH"):
        return [Path(chosen).absolute()]
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    kinds = {fields[1]: fields[2] for fields in mounts}

    def in_memory(place: Path) -> bool:
        return (
            next((kinds[str(p)] for p in (place, *place.parents) if str(p) in kinds), "") == "tmpfs"
        )

    places = [Path(tempfile.gettempdir()), Path("/var/tmp"), cache_dir(), Path("/dev/shm")]
    return sorted(dict.fromkeys(place.resolve() for place in places), key=in_memory)


def _remedy() -> str:
    settings = {
        "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
        "kernel.unprivileged_userns_clone": ("0", "1"),
        "user.max_user_namespaces": ("0", "15000"),
    }
    for name, (forbidding, allowing) in settings.items():
        with contextlib.suppress(OSError):
            if Path("/proc/sys", name.replace(".", "/")).read_text().strip() == forbidding:
                return f"Install Docker, or allow namespaces: sudo sysctl {name}={allowing}"
    return "Install Docker: the embedded sandbox needs Linux 5.12 or later, with user namespaces."
