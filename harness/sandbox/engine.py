"""The connection to a Docker engine, which runs containers and builds images for any sandbox."""

import contextlib
import os
from collections.abc import Iterator

import docker
import requests
import urllib3

from harness.errors import SandboxError
from harness.messages import one_line

_FAILURES = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


def connect() -> docker.APIClient:
    """A client for DOCKER_HOST. Raises SandboxError, with the fix, if no engine answers."""
    try:
        version = docker.from_env(timeout=5).api.api_version
        # The SDK makes a pool of connections for each URL, and most of ours are used once.
        api = docker.from_env(version=version, timeout=120, max_pool_size=2).api
        # A local socket has no proxy, and to look for one fails if a thread edits os.environ.
        api.trust_env = not api.base_url.startswith("http+docker://")
        return api
    except _FAILURES as error:
        address = os.environ.get("DOCKER_HOST") or "the default socket"
        fix = "join the docker group" if "Permission" in str(error) else "start one"
        raise SandboxError(
            f"No Docker engine answers at {address}: {fix}, or pass --sandbox embedded."
        ) from None


@contextlib.contextmanager
def failing_as(action: str) -> Iterator[None]:
    """Turns the engine's failures into a SandboxError: "Docker could not {action}"."""
    try:
        yield
    except _FAILURES as error:
        cause = getattr(error, "explanation", None) or error
        raise SandboxError(one_line(f"Docker could not {action}: {cause}.")) from None
