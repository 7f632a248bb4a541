"""Between the agent's turn and the grader: collect state, and carry files to a sandbox apart."""

import errno
import stat
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.errors import SandboxError
from harness.guest.files import MAX_ENTRIES
from harness.messages import one_line
from harness.sandbox.base import ChannelLost, Sandbox
from harness.sandbox.docker import containers
from harness.sandbox.images.foreign import HOME
from harness.scoring.services import docker_api
from harness.tasks.task import Carried, Handover
from harness.trajectory import Criterion

MAX_BYTES = 512 << 20
TOO_MUCH = f"the files for the grader are over {MAX_BYTES >> 20} MiB, or over {MAX_ENTRIES} files"
# The grader cannot run without these, so a folder that is or has one is not emptied.
_NEEDED = (HOME, "/bin", "/etc", "/lib", "/usr/bin", "/usr/lib", "/usr/local/bin", "/usr/local/lib")


class _Entry(NamedTuple):
    path: str
    mode: int
    held: bytes | str | int  # a file's contents, or its size until it is read; a link's target


def collect(handover: Handover, sandbox: Sandbox) -> None:
    """Run the scripts. One that fails leaves its file missing, which is for the grader to judge."""
    for one in handover.collect:
        if one.container:
            name = sandbox.facts["containers"][one.container]
            containers.run(docker_api(), name, one.script, one.user, one.seconds)
        else:
            sandbox.call("run", script=one.script, admin=True, seconds=one.seconds)


def carry(handover: Handover, source: Sandbox, target: Sandbox) -> list[str]:
    """Copy to the same paths, and give the links left behind. Raises OverflowError past the limits.

    A folder replaces the grader's own. So a link that stays within it leads only to what was
    carried. Any other link could lead to the expected results.
    """
    trees = _trees(handover.carry, source)
    entries = [one for tree in trees for one in tree]
    tops = [tree[0].path for tree in trees if _replaces(tree[0])]
    folders = [(one.path, one.mode & 0o777) for one in entries if stat.S_ISDIR(one.mode)]
    target.call("folders", emptied=tops, made=folders)
    for path, mode, held in entries:
        if stat.S_ISREG(mode):
            data = held if isinstance(held, bytes) else source.read(path, int(held))
            _write(target, path, data, mode & 0o777)
    links = [(tree[0].path, one) for tree in trees for one in tree if stat.S_ISLNK(one.mode)]
    safe = [
        (one.path, one.held)
        for top, one in links
        if top in tops and stays_within(top, one.path, str(one.held))
    ]
    made = target.call("links", links=safe)[0]["made"] if safe else []
    return sorted({one.path for _, one in links} - set(made))


def stays_within(top: str, link: str, target: str) -> bool:
    """Whether a link under `top` leads to a place under it, wherever other such links lead."""
    parts = PurePosixPath(target).parts
    ups, depth = parts.count(".."), len(PurePosixPath(link).relative_to(top).parts)
    # After a name, which may be another link, there is no telling where `..` leads.
    return not target.startswith("/") and ".." not in parts[ups:] and ups < depth


def noted(criteria: list[Criterion], left: Sequence[str]) -> list[Criterion]:
    """Those that fall short name the links that were left behind."""
    names = one_line(", ".join(left), 200).encode(errors="replace").decode()
    note = f" (links that did not reach the grader: {names})"
    return [
        one.model_copy(update={"reason": one.reason + note}) if left and not one.passed else one
        for one in criteria
    ]


def _trees(carried: Sequence[Carried], source: Sandbox) -> list[list[_Entry]]:
    """The entries of each path that exists. Its own comes first."""
    trees: list[list[_Entry]] = []
    size = count = 0
    for one in carried:
        tree: list[_Entry] = []
        for entry in map(_Entry._make, _listed(one, source)):
            if tree and _is_excluded(entry.path, tree[0].path, one.exclude):
                continue
            tree.append(entry)
            size += entry.held if isinstance(entry.held, int) else len(entry.held)
            if size > MAX_BYTES or (count := count + 1) > MAX_ENTRIES:
                raise OverflowError
        trees += [tree] if tree else []
    return trees


def _listed(one: Carried, source: Sandbox) -> Iterable[tuple[str, int, bytes | str | int]]:
    if one.container:
        name = source.facts["containers"][one.container]
        return containers.tree(docker_api(), name, one.path, MAX_BYTES)
    found = source.call("tree", path=one.path)[0]["files"]
    if len(found) > MAX_ENTRIES:
        raise OverflowError
    return list(found)


def _replaces(top: _Entry) -> bool:
    needed = any(PurePosixPath(one).is_relative_to(top.path) for one in _NEEDED)
    return stat.S_ISDIR(top.mode) and not needed


def _write(target: Sandbox, path: str, data: bytes, mode: int) -> None:
    try:
        target.write(path, data, mode)
    except ChannelLost:
        raise
    except SandboxError as error:  # the agent's file may be a folder's name there
        if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
            raise


def _is_excluded(path: str, top: str, patterns: Sequence[str]) -> bool:
    """As with tar's --exclude, a pattern may match any run of a path's names."""
    parts = PurePosixPath(path.partition(top.rstrip("/"))[2].lstrip("/")).parts
    runs = ["/".join(parts[i:j]) for j in range(1, len(parts) + 1) for i in range(j)]
    return any(fnmatchcase(run, one.removeprefix("./")) for run in runs for one in patterns)
