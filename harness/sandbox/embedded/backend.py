"""The embedded sandbox: Linux namespaces and an overlay, with no daemon and nothing to install."""

import atexit
import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from harness.errors import SandboxError, Skipped, UsageError
from harness.paths import cache_dir
from harness.sandbox import base, machine, owner
from harness.sandbox.base import Sandbox, Snapshot, Spec
from harness.sandbox.embedded import cgroups, hostroot, namespaces, unpacked
from harness.sandbox.embedded.sandbox import EmbeddedSandbox, Root
from harness.sandbox.images import recipes

_PREFIX = "mat-harness-"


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
        self._roots: dict[Spec, Root] = {}
        self._prepared: dict[tuple[object, ...], str] = {}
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

    def _host_root(self, spec: Spec) -> Root:
        mounts = hostroot.mounts(spec, writable_system=os.geteuid() == 0)
        env, needs = hostroot.environment(), recipes.host_needs(spec.image)
        env |= recipes.settings(spec.image).environment
        if startup := recipes.startup(spec.image):
            mounts.append(("pin", "/opt/startup", ""))
            mounts += [("show", f"/opt/startup/{key}", str(path)) for key, path in startup.items()]
            env |= {"PYTHONPATH": "/opt/startup", "PATH": env["PATH"] + ":/opt/startup/bin"}
        return Root(self.scratch / "skeleton", None, sys.executable, env, mounts, needs)

    def root(self, spec: Spec) -> Root:
        """The files that this spec's sandboxes start from, chosen once."""
        with self._lock:
            if spec not in self._roots:
                root = self._choose_root(spec)
                if root.trusted and self.ids.many and not spec.root:
                    root = replace(root, prepared=self._with_agent(root))
                self._roots[spec] = root
            return self._roots[spec]

    def _with_agent(self, root: Root) -> tuple[str, ...]:
        """A layer with the agent's user and the mount points, which each start would else write."""
        if (key := (root.folder, *root.mounts)) not in self._prepared:
            with contextlib.closing(self._boot(Spec(workdir="/"), root, None)) as first:
                layer = Path(first.snapshot().location)
            self._prepared[key] = str(layer.rename(layer.with_name(f"prepared-{layer.name}")))
        return (self._prepared[key],)

    def _choose_root(self, spec: Spec) -> Root:
        plan = spec.recipe()
        custom = spec.dockerfile or spec.build or spec.image not in recipes.names()
        needs_image = self._choice == "image" or bool(custom or spec.packages.missing_here())
        if self._choice != "host" and (found := unpacked.find(plan, self.ids, build=needs_image)):
            trusted = not (custom or spec.packages)
            return Root(found.root, found.image, spec.python, found.env, [], trusted=trusted)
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

    def _boot(self, spec: Spec, root: Root, origin: Snapshot | None) -> Sandbox:
        sandbox = EmbeddedSandbox(self, spec, origin)
        try:
            sandbox.boot(root)
        except BaseException as error:
            sandbox.close()
            if isinstance(error, OSError):
                raise SandboxError(f"Could not start a sandbox: {error}.") from None
            raise
        return sandbox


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
