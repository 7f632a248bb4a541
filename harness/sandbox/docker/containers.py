"""A task's other containers. They share the sandbox's network, and nothing else.

So they need no bridge, they are as offline as the sandbox is, and each is reached on loopback.
"""

import contextlib
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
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


class Ended(SandboxError):
    """A service has stopped, `seconds` after its start."""

    seconds = 0.0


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
        if state["Running"]:
            raise SandboxError(_report(api, one, name, f"was not ready in {one.seconds:g} s"))
    if end := ended(api, one, name):
        raise end


def ended(api: docker.APIClient, one: Container, name: str) -> Ended | None:
    """How the container ended. None if it runs, or is a job that has succeeded."""
    with engine.failing_as(f"watch the service {one.name}"):
        state = api.inspect_container(name)["State"]
        if state["Running"] or (one.finishes and not state["ExitCode"]):
            return None
        end = Ended(_report(api, one, name, f"ended with {state['ExitCode']}"))
    born, died = (datetime.fromisoformat(state[key]) for key in ("StartedAt", "FinishedAt"))
    end.seconds = max(0, (died - born).total_seconds())
    return end


def _report(api: docker.APIClient, one: Container, name: str, how: str) -> str:
    log = api.logs(name, tail=8).decode(errors="replace")
    return one_line(f"The service {one.name} {how}: {log.strip() or 'it printed nothing'}")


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


def tree(
    api: docker.APIClient, name: str, path: str, limit: int
) -> Iterator[tuple[str, int, bytes | str]]:
    """What is at or under `path`: each path and mode, with a file's contents or a link's target.

    Raises OverflowError if it is over `limit` bytes.
    """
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
                place = str(PurePosixPath(path).parent / member.name)
                if member.isdir() or member.issym():
                    kind = stat.S_IFDIR if member.isdir() else stat.S_IFLNK
                    yield place, kind | member.mode & 0o777, member.linkname
                elif data := archive.extractfile(member):
                    yield place, stat.S_IFREG | member.mode & 0o777, data.read()


def remove(api: docker.APIClient, name: str) -> None:
    """End the container and delete it, if it exists."""
    with engine.failing_as(f"remove {name}"), contextlib.suppress(docker.errors.NotFound):
        api.remove_container(name, force=True, v=True)
