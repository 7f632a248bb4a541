"""The Docker sandbox: one container, and one attached channel to its guest."""

import contextlib
import os
import socket
import time
import uuid
from typing import Any

import docker
import requests

from harness.errors import SandboxError, Skipped
from harness.guest.kernel import GUEST_FOLDERS
from harness.sandbox import bundle, engine, owner
from harness.sandbox.base import Container, Sandbox, Snapshot, Spec
from harness.sandbox.docker import containers, gpus, syscalls
from harness.sandbox.images import builder, foreign

LABEL = "mat-harness.owner"
# The guest drops the last two before it starts anything (harness.guest.kernel).
_CAPABILITIES = [
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"),
    *("NET_BIND_SERVICE", "SYS_CHROOT", "AUDIT_WRITE", "SETPCAP", "SYS_PTRACE"),
]
# Docker's own list, which giving one of ours replaces.
_MASKED = [
    *(f"/proc/{name}" for name in ("acpi", "asound", "interrupts", "kcore", "keys", "scsi")),
    *(f"/proc/{name}" for name in ("latency_stats", "sched_debug", "timer_list", "timer_stats")),
    *("/sys/firmware", "/sys/devices/virtual/powercap"),
]


class DockerBackend:
    """Starts containers. Making one connects, and removes what dead processes left."""

    name = "docker"

    def __init__(self) -> None:
        self.api = engine.connect()
        self._images: dict[tuple[object, ...], str] = {}
        self._gpu_refusals: dict[str, str | None] = {}
        with engine.failing_as("describe itself"):
            self.info: dict[str, Any] = self.api.info()
            self.takes_our_filter = syscalls.replaceable(self.api, self.info)
            self.reap()

    def reap(self) -> None:
        """Remove the containers and fork images of harness processes that have died."""
        marked = {"label": LABEL}
        for container in self.api.containers(all=True, filters=marked):
            if owner.is_dead(container["Labels"][LABEL]):
                with contextlib.suppress(docker.errors.APIError):
                    self.api.remove_container(container["Id"], force=True, v=True)
        for image in self.api.images(filters=marked):
            if owner.is_dead(image["Labels"][LABEL]):
                with contextlib.suppress(docker.errors.APIError):
                    self.api.remove_image(image["Id"], force=True)

    def image(self, spec: Spec) -> str:
        """The id of the spec's image, which is built on first use."""
        key = (spec.image, spec.dockerfile, spec.packages, spec.build)
        if key not in self._images:
            self._images[key] = builder.ensure(self.api, spec.recipe())
        return self._images[key]

    def image_beside(self, container: Container) -> str:
        """The same for one of a task's other containers, in which no guest runs."""
        if (key := (container.build,)) not in self._images:
            self._images[key] = builder.ensure(self.api, foreign.plain(container.build))
        return self._images[key]

    def prepare(self, spec: Spec, features: frozenset[str]) -> tuple[str, ...]:
        """Builds the image. Raises Skipped if the engine lacks a network or GPU for it."""
        if spec.network:
            with engine.failing_as("list its networks"):
                if not any(network["Name"] == "bridge" for network in self.api.networks()):
                    raise Skipped("It needs the network, and this engine has no bridge.")
        if spec.gpu:
            self._check_gpu(spec)
        self.image(spec)
        for container in spec.containers:
            self.image_beside(container)
        return ()

    def _check_gpu(self, spec: Spec) -> None:
        """An engine does not say whether it can pass a GPU through, so try it once."""
        key = repr(gpus.request())
        gpus.check_driver(self.api)
        if key not in self._gpu_refusals:
            self.image(spec)
            try:
                self.start(spec).close()
                self._gpu_refusals[key] = None
            except SandboxError as error:
                if not any(
                    word in str(error).lower() for word in ("device driver", "nvidia", "cdi")
                ):
                    raise
                self._gpu_refusals[key] = str(error)
        if refusal := self._gpu_refusals[key]:
            raise Skipped(f"It needs a gpu, and so NVIDIA's container toolkit. {refusal}")

    def start(self, spec: Spec, origin: Snapshot | None = None) -> Sandbox:
        """A running container. One that fails to start is removed."""
        sandbox = _DockerSandbox(self, spec, origin)
        try:
            sandbox.boot()
        except BaseException:
            sandbox.close()
            raise
        return sandbox


def _bind(inside: str, source: os.PathLike[str]) -> dict[str, Any]:
    # Without the mounts beneath it, which engines before 25 would leave writable.
    mount = {"Type": "bind", "Source": os.path.realpath(source), "Target": inside}
    return mount | {"ReadOnly": True, "BindOptions": {"NonRecursive": True}}


class _DockerSandbox(Sandbox):
    def __init__(self, backend: DockerBackend, spec: Spec, origin: Snapshot | None) -> None:
        self._backend, self._api = backend, backend.api
        self._name = f"mat-harness-{uuid.uuid4().hex[:16]}"
        self._stream: Any = None
        self._socket: Any = None
        self._started = False
        self._beside: dict[str, str] = {}  # {a container's name in the task: in the engine}
        self._born = int(time.time()) - 1
        self._pending, self._log = bytearray(), b""
        super().__init__(spec, origin)

    def boot(self) -> None:
        spec, info = self.spec, self._backend.info
        image = self._backend.image(spec)
        cpus = min(spec.cpus, info["NCPU"]) if info.get("CpuCfsQuota") else None
        host = self._api.create_host_config(
            auto_remove=True,
            init=False,
            cap_drop=["ALL"],
            cap_add=_CAPABILITIES,
            security_opt=self._security(spec.root),
            mem_limit=spec.memory_mb << 20,
            memswap_limit=spec.memory_mb << 20,
            shm_size=min(64, spec.memory_mb // 8) << 20,
            pids_limit=spec.processes,
            nano_cpus=cpus and cpus * 10**9,
            network_mode="bridge" if spec.network else "none",
            log_config=docker.types.LogConfig(type="none"),  # the channel carries secrets
        )
        host["Mounts"] = [_bind(*mount) for mount in spec.mounts]
        host["DeviceRequests"] = [gpus.request()] if spec.gpu else []
        if spec.root:
            host["MaskedPaths"] = [*_MASKED, *GUEST_FOLDERS]
        if names := [name for one in spec.containers for name in (one.name, *one.aliases)]:
            host["ExtraHosts"] = [f"{name}:127.0.0.1" for name in ("sandbox", "main", *names)]
        with self._creating(), engine.failing_as("start a container"):
            self._api.create_container(
                self.origin.location if self.origin else image,
                name=self._name,
                entrypoint=[spec.python],
                command=bundle.PYTHON_ARGUMENTS,
                user="0:0",
                working_dir="/",
                hostname="sandbox",
                stdin_open=True,  # and not detached, so the guest's input ends when we do
                network_disabled=not (spec.network or spec.containers),
                healthcheck={"test": ["NONE"]},
                labels={LABEL: owner.token()},
                use_config_proxy=False,  # a proxy's address may hold a password
                host_config=host,
            )
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._stream = self._api.attach_socket(self._name, params=streams)
            self._socket = getattr(self._stream, "_sock", self._stream)
            self._api.start(self._name)
            self._started = True
        limits = {
            "memory_mb": spec.memory_mb if info.get("MemoryLimit") else None,
            "processes": spec.processes if info.get("PidsLimit") else None,
            "cpus": cpus,
            "disk_mb": spec.disk_mb,
        }
        self.facts = {"sandbox": "docker", "root": "image", "image": image, "limits": limits}
        if spec.gpu:
            self.facts["gpus"] = host["DeviceRequests"][0]["DeviceIDs"] or "all"
        self.greet(many_ids=True, filtered=False, rlimits={})
        for container in spec.containers:
            self._start_beside(container, cpus)

    def _security(self, root: bool) -> list[str]:
        options = [syscalls.option(root)] if self._backend.takes_our_filter else []
        return options if root else [*options, "no-new-privileges"]

    def _start_beside(self, container: Container, cpus: int | None) -> None:
        image, memory = self._backend.image_beside(container), self.spec.memory_mb << 20
        host = self._api.create_host_config(
            cap_drop=["ALL"],
            cap_add=_CAPABILITIES[:-1],
            security_opt=self._security(root=True),
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=self.spec.processes,
            nano_cpus=cpus and cpus * 10**9,
            network_mode=f"container:{self._name}",
            log_config=docker.types.LogConfig(type="json-file", config={"max-size": "1m"}),
        )
        with self._creating():
            name = self._beside[container.name] = f"{self._name}-{len(self._beside)}"
            containers.start(self._api, container, name, image, host, labels={LABEL: owner.token()})
        containers.wait(self._api, container, name, image)
        self.facts["containers"] = dict(self._beside)

    def _send(self, data: bytes, seconds: float) -> None:
        self._socket.settimeout(seconds)
        self._socket.sendall(data)

    def _receive(self, seconds: float) -> bytes:
        # The engine interleaves two streams, each piece behind an 8-byte header.
        self._socket.settimeout(seconds)
        while True:
            end = 8 + int.from_bytes(self._pending[4:8], "big")
            if len(self._pending) >= end:
                stream, piece = self._pending[0], bytes(self._pending[8:end])
                del self._pending[:end]
                if stream == 1 and piece:
                    return piece
                self._log = (self._log + piece)[-2000:]
            elif data := self._socket.recv(1 << 18):
                self._pending += data
            else:
                return b""

    def log(self) -> str:
        return self._log.decode(errors="replace")

    def hang_up(self) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _destroy(self) -> None:
        for name in self._beside.values():
            containers.remove(self._api, name)
        if self._stream:
            with contextlib.suppress(AttributeError, OSError, ValueError):
                self._stream._response.close()  # noqa: SLF001 (docker-py offers no other way)
            self._stream.close()
            self._socket.close()
        with engine.failing_as(f"remove {self._name}"), contextlib.suppress(docker.errors.NotFound):
            if self._started:
                with contextlib.suppress(requests.RequestException):
                    self._api.wait(self._name, timeout=5, condition="removed")
                    return
            try:
                self._api.remove_container(self._name, force=True, v=True)
            except docker.errors.APIError as error:
                if error.status_code != 409:  # the engine is removing it already
                    raise
                self._api.wait(self._name, timeout=30, condition="removed")

    def snapshot(self) -> Snapshot:
        with engine.failing_as("copy the sandbox's files"):
            image = self._api.commit(self._name, pause=False)["Id"]

        def delete() -> None:
            with engine.failing_as(f"remove {image}"), contextlib.suppress(docker.errors.NotFound):
                self._api.remove_image(image, noprune=True)

        return Snapshot(image, delete, self.origin)

    def ran_out_of_memory(self) -> bool:
        # A dead container is removed at once, but the engine remembers its events.
        filters = {"container": self._name, "event": "oom"}
        with engine.failing_as("list its events"):
            events = self._api.events(self._born, int(time.time()) + 1, filters, decode=True)
            return any(True for _ in events)
