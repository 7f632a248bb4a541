"""Everything that a grader might load, as it was before a root agent's first step.

A file's ctime cannot be set back, so a second sweep finds every file that has been touched.
"""

from __future__ import annotations

import os
import site
import stat
import sys

from harness.guest import files, loading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from harness.guest.frames import Message

_SETTINGS = ("/etc/ld.so.preload", "/etc/nsswitch.conf", loading.CACHE)
_MAX_HOPS = 40  # as in the kernel


class Baseline:
    """A fork passes what its parent's `for_fork` gave, and so keeps the parent's starting point."""

    def __init__(self, inherited: Message | None, workdir: str | None) -> None:
        path = os.environ["PATH"].split(":")
        python = [*sys.path, *site.getsitepackages()]
        home = "/root/.local/lib/python{}.{}/site-packages".format(*sys.version_info)
        self.programs, self.python = _real(path), _real([*python, home])
        # The folders of the workdir that Python imports from, as after `pip install -e`.
        self.sources = tuple(
            f"{top}/"
            for top in self.python
            if workdir and f"{top}/".startswith(f"{workdir}/") and "/lib/python" not in top
        )
        self.libraries = _real([f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64"])
        self._imports = {top + "/": os.path.realpath(top) + "/" for top in python if top[:1] == "/"}
        # A link or folder on the way to any of these can be swapped as well.
        ways = [*path, *python, "/lib", "/lib64", *_SETTINGS]
        ways += [os.path.join(os.path.dirname(one), "pyvenv.cfg") for one in self.programs]
        self.ways = {part for way in ways if way[:1] == "/" for part in _with_parents(way)}
        # {a path outside those folders: the links and cached libraries that lead to it}
        self.targets: dict[str, list[str]] = inherited["targets"] if inherited else {}
        self.cached: list[loading.Library] = (
            [tuple(one) for one in inherited["cached"]] if inherited else loading.read_cache()
        )
        self.marks = self._sweep()
        if inherited:
            self.marks.update(dict.fromkeys(inherited["changed"], ()))
            for added in inherited["added"]:
                self.marks.pop(added, None)
        else:
            self._follow_links()

    def for_fork(self) -> Message:
        """What has changed so far, and what a fork cannot find out for itself."""
        changed, added = self.differences()
        return {"changed": changed, "added": added, "targets": self.targets, "cached": self.cached}

    def differences(self) -> tuple[list[str], list[str]]:
        """The paths that were touched or removed, and the new ones. A folder precedes its files."""
        now = self._sweep()
        changed = [path for path, before in self.marks.items() if now.get(path) != before]
        return sorted(changed), sorted(now.keys() - self.marks.keys())

    def accept(self, paths: Iterable[str]) -> None:
        """Take these, as they are now, for the originals."""
        self.marks |= _marks(paths)

    def is_touched(self, path: str) -> bool:
        """Whether the path has been changed, added or removed since the start."""
        return _marks([path]).get(path) != self.marks.get(path)

    def is_original(self, path: str, info: os.stat_result) -> bool:
        """Whether Python may import this file. A folder that a task's code adds is trusted."""
        top = max((top for top in self._imports if path.startswith(top)), key=len, default=None)
        if top is None or self.marks.get(self._imports[top] + path[len(top) :]) == _mark(info):
            return True
        real = os.path.realpath(path)
        if not os.path.samestat(os.stat(real), info):
            return False
        linked = self.marks.get(real) == _mark(info) and not self.is_touched(path)
        return linked or files.is_read_only(real)

    def _sweep(self) -> dict[str, tuple[int, ...]]:
        found = _marks([*self.ways, *self.targets])
        tops = {*self.programs, *self.python, *self.libraries}
        for top in tops:
            nested = any(top.startswith(other + "/") for other in tops)
            if not nested and os.path.isdir(top) and not files.is_read_only(top):
                found.update((path, _mark(info)) for path, info in files.walk(top))
        return found

    def _follow_links(self) -> None:
        """awk leads through /etc/alternatives, and Debian's sitecustomize.py into /etc."""
        folders: dict[str, str] = {}
        links = [path for path, mark in self.marks.items() if mark[0] == stat.S_IFLNK]
        for first in [*links, *(path for _, path, _ in self.cached)]:
            path = first
            for _ in range(_MAX_HOPS):
                folder, name = os.path.split(path)
                if folder not in folders:
                    folders[folder] = os.path.realpath(folder)
                path = os.path.normpath(os.path.join(folders[folder], name))
                if path not in self.marks and not path.startswith(("/proc/", "/dev/")):
                    for part in _with_parents(path):
                        if part not in self.marks:
                            self.targets.setdefault(part, []).append(first)
                if not os.path.islink(path):
                    break
                path = os.path.join(folders[folder], os.readlink(path))
        self.accept(self.targets)


def _marks(paths: Iterable[str]) -> dict[str, tuple[int, ...]]:
    found = {}
    for path in paths:
        try:
            found[path] = _mark(os.lstat(path))
        except OSError:
            continue
    return found


def _mark(info: os.stat_result) -> tuple[int, ...]:
    kind = stat.S_IFMT(info.st_mode)
    if kind == stat.S_IFDIR:  # its ctime moves with every honest new entry
        return (kind,)
    return kind, info.st_ctime_ns, info.st_size


def _real(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if path.startswith("/")))


def _with_parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]
