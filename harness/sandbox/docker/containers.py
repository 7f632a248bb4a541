"""A task's other containers. They share the sandbox's network, and nothing else.

So they need no bridge, they are as offline as the sandbox is, and each is reached on loopback.
"""

import contextlib
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import docker

from harness.errors import SandboxError
from harness.messages import one_line
from harness.sandbox import engine
from harness.sandbox.base import Container
from harness.sandbox.images import foreign

_POLL_SECONDS = 0.05
_CHECK_SECONDS = 30  # for one health check
_PAUSE_SECONDS = 0.3  # between two


def start(
    api: docker.APIClient, one: Container, name: str, image: str, host: Any, **options: Any
) -> None:
    """Create the container under `name`, and start it. The caller removes it."""
    with engine.failing_as(f"start the service {one.name}"):
        api.create_container(
            image,
            name=name,
            entrypoint=None if one.entrypoint is None else list(one.entrypoint) or [""],
            command=None if one.command is None else list(one.command),
            environment=dict(one.variables),
            user=one.user,
            working_dir=one.workdir,
            healthcheck={"test": ["NONE"]},  # `wait` runs it, without the engine's long pauses
            use_config_proxy=False,
            host_config=host,
            **options,
        )
        api.start(name)


def wait(api: docker.APIClient, one: Container, name: str, image: str) -> None:
    """Returns once the container is healthy, or has done its job. Raises SandboxError if not."""
    with engine.failing_as(f"watch the service {one.name}"):
        own = (api.inspect_image(image)["Config"].get("Healthcheck") or {}).get("Test")
        ready = foreign.health_command(own) if one.ready is None else one.ready
        deadline = time.monotonic() + one.seconds
        while (state := api.inspect_container(name)["State"])["Running"]:
            if not one.finishes and (not ready or run(api, name, ready, None, _CHECK_SECONDS)):
                return
            if time.monotonic() > deadline:
                break
            time.sleep(_PAUSE_SECONDS)
        if state["Running"] or state["ExitCode"] or not one.finishes:
            ended = f"ended with {state['ExitCode']}"
            how = f"was not ready in {one.seconds:g} s" if state["Running"] else ended
            log = api.logs(name, tail=8).decode(errors="replace")
            raise SandboxError(one_line(f"The service {one.name} {how}: {log}"))


def run(api: docker.APIClient, name: str, script: str, user: str | None, seconds: float) -> bool:
    """Whether a line for sh succeeds in the container, in time."""
    deadline = time.monotonic() + seconds
    with contextlib.suppress(docker.errors.APIError):  # the container has ended
        job = api.exec_create(name, ["sh", "-c", script], False, False, user=user or "")["Id"]
        api.exec_start(job, detach=True)
        while (code := api.exec_inspect(job)["ExitCode"]) is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return bool(code == 0)
    return False


def files(
    api: docker.APIClient, name: str, path: str, limit: int
) -> Iterator[tuple[str, int, bytes]]:
    """(path, mode, contents) of each regular file at or under `path`. OverflowError if too much."""
    with tempfile.TemporaryFile() as file, engine.failing_as(f"copy {path} from a service"):
        try:
            chunks, _ = api.get_archive(name, path)
        except docker.errors.NotFound:
            return
        for chunk in chunks:
            if file.write(chunk) and file.tell() > limit:
                raise OverflowError
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            for member in archive:
                if member.isfile() and (data := archive.extractfile(member)):
                    yield str(PurePosixPath(path).parent / member.name), member.mode, data.read()


def remove(api: docker.APIClient, name: str) -> None:
    """End the container and delete it, if it exists."""
    with engine.failing_as(f"remove {name}"), contextlib.suppress(docker.errors.NotFound):
        api.remove_container(name, force=True, v=True)
