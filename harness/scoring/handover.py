"""Between the agent's turn and the grader: collect state, and carry files to a sandbox apart."""

import errno
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from harness import sandbox as sandboxes
from harness.errors import SandboxError
from harness.guest.files import MAX_ENTRIES
from harness.sandbox.base import ChannelLost, Sandbox
from harness.sandbox.docker import containers
from harness.tasks.task import Carried, Handover

MAX_BYTES = 512 << 20
TOO_MUCH = f"the files for the grader are over {MAX_BYTES >> 20} MiB, or over {MAX_ENTRIES} files"

File = tuple[str, int, bytes]  # path, mode, contents


def collect(handover: Handover, sandbox: Sandbox) -> None:
    """Run the scripts. One that fails leaves its file missing, which is for the grader to judge."""
    for one in handover.collect:
        if one.container:
            name = sandbox.facts["containers"][one.container]
            containers.run(_engine(), name, one.script, one.user, one.seconds)
        else:
            sandbox.call("run", script=one.script, admin=True, seconds=one.seconds)


def carry(handover: Handover, source: Sandbox, target: Sandbox) -> None:
    """Copy regular files to the same paths. Raises OverflowError past the limits.

    A link stays behind, since in the grader's sandbox it could lead to the expected results.
    """
    size = count = 0
    for one in handover.carry:
        found = _from_container(source, one) if one.container else _from_sandbox(source, one)
        for path, mode, data in found:
            size, count = size + len(data), count + 1
            if size > MAX_BYTES or count > MAX_ENTRIES:
                raise OverflowError
            try:
                target.write(path, data, mode & 0o777)
            except ChannelLost:
                raise
            except SandboxError as error:  # the agent's file may be a folder's name there
                if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
                    raise


def _from_sandbox(source: Sandbox, one: Carried) -> Iterator[File]:
    found = source.call("tree", path=one.path)[0]["files"]
    if len(found) > MAX_ENTRIES:
        raise OverflowError
    for path, mode, size in found:
        if not _is_excluded(path, one.path, one.exclude):
            if size > MAX_BYTES:
                raise OverflowError
            yield path, mode, source.read(path, size)


def _from_container(source: Sandbox, one: Carried) -> Iterator[File]:
    name = source.facts["containers"][one.container]
    found = containers.files(_engine(), name, one.path, MAX_BYTES)
    return (file for file in found if not _is_excluded(file[0], one.path, one.exclude))


def _is_excluded(path: str, top: str, patterns: Sequence[str]) -> bool:
    """As with tar's --exclude, a pattern may match any run of a path's names."""
    parts = PurePosixPath(path.partition(top.rstrip("/"))[2].lstrip("/")).parts
    runs = ["/".join(parts[i:j]) for j in range(1, len(parts) + 1) for i in range(j)]
    return any(fnmatchcase(run, one.removeprefix("./")) for run in runs for one in patterns)


def _engine() -> Any:
    backend: Any = sandboxes.backend("docker")
    return backend.api
