"""One protocol (base.py), two backends (docker/, embedded/), and what they share."""

import os
import threading

from harness.errors import SandboxError, UsageError
from harness.sandbox.base import Backend

NAMES = ("docker", "embedded")
_lock = threading.Lock()
_backends: dict[tuple[object, ...], Backend] = {}
_SETTINGS = ("DOCKER_HOST", "HARNESS_ROOT", "HARNESS_SCRATCH", "HARNESS_CACHE")


def backend(name: str = "auto") -> Backend:
    """This process's backend of that name. `auto` is docker where an engine answers."""
    if name not in ("auto", *NAMES):
        raise UsageError(f"Unknown sandbox {name!r}: choose auto, {' or '.join(NAMES)}.")
    if name == "auto":
        try:
            return backend("docker")
        except SandboxError:
            return backend("embedded")
    key = (name, os.getpid(), *map(os.environ.get, _SETTINGS))
    with _lock:
        if key not in _backends:
            if name == "docker":
                from harness.sandbox.docker.backend import DockerBackend

                _backends[key] = DockerBackend()
            else:
                from harness.sandbox.embedded.backend import EmbeddedBackend

                _backends[key] = EmbeddedBackend()
        return _backends[key]
