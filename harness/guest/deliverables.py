"""Which of a root agent's changes stay for the grader to see.

Files are matched by unit: a program by its name on PATH, a Python package as a whole, and a library
in any version. A rule is drawn up in a sandbox that no agent has touched.
"""

from __future__ import annotations

import os
import re
import sys

from harness.guest import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator

    from harness.guest.baseline import Baseline
    from harness.guest.frames import Message

NOTHING: Message = {"paths": [], "units": [], "choices": [], "removable": []}

# What graders are made of. Only `Task.deliverables` or the oracle's work can open one of these.
_STANDARD = frozenset(
    """[ awk base64 basename bash bc busybox cat chgrp chmod chown cksum cmp comm cp cut dash date
    dd df diff dirname dpkg du echo egrep env expr false fgrep file find free gawk getent grep
    groups gzip head hostname id join kill ln ls lua mawk md5sum mkdir mktemp mv nawk nl node nproc
    od paste perl pgrep php printenv printf ps pwd python readlink realpath rev rm ruby runuser sed
    seq sh sha1sum sha256sum sha512sum sleep sort split stat su sudo tac tail tar tee test time
    timeout touch tr true uname uniq uptime users wc which who whoami xargs zsh""".split()  # noqa: SIM905 (a list would take 100 lines)
)
# What a starting Python, or its standard library, loads if it is there.
_HOOKS = {"sitecustomize", "usercustomize", "apport_python_hook", "org", "__pycache__"}
_ALTERNATIVES, _DEBIAN_LISTS = "/etc/alternatives", "/var/lib/dpkg/info"
_PRELOAD = "/etc/ld.so.preload"
_HEAD_BYTES = 1 << 18  # a binary names the libraries that it needs near its start


class Deliverables:
    """`path in deliverables` says whether it stays. `rule` is NOTHING, or comes from `Rules`."""

    def __init__(self, base: Baseline, rule: Message) -> None:
        self.rule, self._base = rule, base
        self._paths, self._units = set(rule["paths"]), set(rule["units"])
        self._paths |= {"/usr" + path for path in self._paths}  # /bin is a link to /usr/bin
        self._folders = tuple(path for path in self._paths if path.endswith("/"))

    def __contains__(self, path: str) -> bool:
        if path in self._paths or f"{path}/".startswith(self._folders):
            return True
        if path in self.rule["removable"] and not os.path.lexists(path):
            return True
        if os.path.dirname(path) == _ALTERNATIVES and self._is_chosen(path):
            return True
        if _unit(self._base, path) in self._units or self._is_source(path):
            return True
        links = self._base.targets.get(path)
        return bool(links) and all(link != path and link in self for link in links or ())

    def has_library(self, name: str) -> bool:
        """Whether a shared library of this name stays, in any version."""
        return _library(name) in self._units or "/" in self._folders

    def _is_source(self, path: str) -> bool:
        """Whether it is the project's own code, and no part of an environment beside that."""
        if not path.startswith(self._base.sources) or "/lib/python" in path:
            return False
        is_hook = bool((_HOOKS - {"__pycache__"}) & set(map(stem, path.split("/"))))
        return not (
            is_hook or path in self._base.ways or os.path.dirname(path) in self._base.programs
        )

    def _is_chosen(self, link: str) -> bool:
        """Whether it leads to an installed program, and the task names both: gawk for awk."""
        target = os.path.realpath(link)
        named = {os.path.basename(link), os.path.basename(target)} <= {*self.rule["choices"]}
        return named and target in self._base.marks


class Rules:
    """The three ways to draw up a rule. Each reads the system, so it must be untouched."""

    def __init__(self, base: Baseline) -> None:
        self._base = base

    def declared(self, entries: list[str]) -> Message:
        """The rule for what a task lists: absolute paths, and names of programs or packages."""
        names = [one for one in entries if not one.startswith("/")]
        units = _named(names) | {f"hook:{stem(name)}" for name in names}
        units |= self._ordinary(self._units(self._packaged(names)))
        paths = [one for one in entries if one.startswith("/")]
        return NOTHING | {"paths": paths, "units": sorted(units), "choices": names}

    def like(self, paths: list[str]) -> Message:
        """Whatever belongs with these paths, which the oracle has changed."""
        wanted = {path for path in paths if not os.path.isdir(path)}  # packages share folders
        lists = (_members(path) for _, path in self._manifests())
        others = [path for members in lists if wanted & members for path in members]
        units = self._units(paths) | self._ordinary(self._units(others))
        return NOTHING | {"paths": paths, "units": sorted(units)}

    def presumed(self, words: list[str], born_ns: int) -> Message:
        """What the task's setup has made since `born_ns`, and what the prompt mentions."""
        base = self._base
        made = [path for path, mark in base.marks.items() if mark[1:] and mark[1] >= born_ns]
        made = [path for path in made if "/__pycache__/" not in path]
        units = self._units([*made, *self._packaged(words)]) | _named(words)
        named = [path for path in words if path in base.marks and not os.path.isdir(path)]
        return {
            "paths": [path for path in (*made, *named) if self._is_plain(path)],
            "units": sorted(self._ordinary(units)),
            "choices": words,
            "removable": [path for path in made if self._only_overrides(path, made)],
            "programs": [path for path in made if os.path.dirname(path) in base.programs],
        }

    def _units(self, paths: Iterable[str]) -> set[str]:
        """Their units, with those of the links that lead to them."""
        found: set[str | None] = set()
        for path in paths:
            links = () if os.path.isdir(path) else self._base.targets.get(path, ())
            found.update(_unit(self._base, one) for one in (path, *links))
        return {unit for unit in found if unit}

    def _ordinary(self, units: set[str]) -> set[str]:
        """Those that exist, less the standard utilities, the interpreters and what they load."""
        if not units:
            return units
        base = self._base
        tops = {*base.programs, *base.python, *base.libraries}
        entries = [p for p in base.marks if p.rpartition("/")[0] in tops or p in base.targets]
        found = units & {_unit(base, path) for path in entries}
        found = {one for one in found if not one.startswith("hook:") and not _is_standard(one)}
        for path in (path for path in entries if path.endswith(".pth")):
            for line in re.findall(r"(?m)^import.*", _text(path)):
                found -= {f"python:{word.lower()}" for word in re.findall(r"\w+", line)}
        if any(one.startswith("library:") for one in found):
            found -= self._standard_libraries(entries)
        return found

    def _standard_libraries(self, entries: list[str]) -> set[str]:
        base = self._base
        libraries: dict[str, list[str]] = {}
        queue = [path for path in entries if "/lib-dynload/" in path]
        for path in entries:
            unit = _unit(base, path) or ""
            if unit.startswith("library:"):
                libraries.setdefault(unit, []).append(path)
            elif _is_standard(unit):
                queue.append(path)
        found = {unit for unit in libraries if unit.startswith(("library:ld-", "library:libnss_"))}
        for path in queue:
            names = re.findall(r"\0(lib[\w+.-]+?)\.so", _text(path, _HEAD_BYTES))
            for unit in set(map(_library, names)) - found:
                found.add(unit)
                queue += libraries.get(unit, ())
        return found

    def _is_plain(self, path: str) -> bool:
        """Whether it is in no unit, and no part of Python, of the loader or of a standard tool."""
        base = self._base
        if _unit(base, path) or python_folder(base, path) or path in base.ways:
            return False
        links = base.targets.get(path, ())
        return not any(python_folder(base, one) or _is_standard(_unit(base, one)) for one in links)

    def _only_overrides(self, path: str, made: Collection[str]) -> bool:
        """Whether removing it would bring back the image's own behaviour."""
        base, (folder, name) = self._base, os.path.split(path)
        if folder not in base.programs:
            return path == _PRELOAD or (_unit(base, path) or "").startswith("hook:")
        others = (f"{other}/{name}" for other in base.programs)
        return any(one in base.marks and one not in made for one in others)

    def _packaged(self, names: list[str]) -> list[str]:
        """The files of the Debian and Python packages that have these names."""
        wanted = set(map(_normal, names))
        return [p for name, path in self._manifests() if name in wanted for p in _members(path)]

    def _manifests(self) -> Iterator[tuple[str, str]]:
        """Each installed package's name, and the file that lists its contents."""
        for folder in filter(os.path.isdir, [_DEBIAN_LISTS, *self._base.python]):
            for name in os.listdir(folder):
                if name.endswith(".list"):
                    yield _normal(name[:-5].partition(":")[0]), f"{folder}/{name}"
                elif name.endswith(".dist-info"):
                    yield _normal(name.partition("-")[0]), f"{folder}/{name}/RECORD"


def without_checkers(rule: Message, names: Collection[str]) -> Message:
    """The rule, less the programs of these names that the setup made."""
    paths = [one for one in rule.get("programs", ()) if os.path.basename(one).lower() in names]
    units = {_program(os.path.basename(one)) for one in paths}
    return rule | {"units": [one for one in rule["units"] if one not in units]}


def python_folder(base: Baseline, path: str) -> str | None:
    """The innermost folder on Python's path that holds `path`, if any."""
    return max((top for top in base.python if path.startswith(top + "/")), key=len, default=None)


def stem(path: str) -> str:
    """The package that an entry of site-packages belongs to."""
    return re.split(r"[.-]", os.path.basename(path))[0].lower()


def is_taken(name: str) -> bool:
    """Whether Python would load an entry of this name by itself, or has such a module."""
    module = name.partition(".")[0]
    return module in _HOOKS or module in sys.stdlib_module_names


def _unit(base: Baseline, path: str) -> str | None:
    folder, _, name = path.rpartition("/")
    if folder in base.programs:
        hook = name == "pyvenv.cfg" or name.endswith("._pth")
        return None if hook else _program(name)
    if top := python_folder(base, path):
        first = path[len(top) + 1 :].partition("/")[0]
        kind = "hook" if first.endswith(".pth") or is_taken(first) else "python"
        return f"{kind}:{stem(first)}" if top.endswith("-packages") else None
    return _library(name) if name.startswith(("lib", "ld-")) and ".so" in name else None


def _program(name: str) -> str:
    return "program:" + re.sub(r"\.(py|sh|pl)$", "", name.lower())


def _library(name: str) -> str:
    return "library:" + name.lower().partition(".")[0]


def _named(names: list[str]) -> set[str]:
    """Every unit that these names could mean."""
    units = set()
    for name in names:
        units |= {_program(name), f"python:{_normal(name.removesuffix('.py'))}", _library(name)}
        if len(name) > 3:
            units.add(_library("lib" + name))
    return units


def _is_standard(unit: str | None) -> bool:
    kind, _, name = (unit or "").partition(":")
    plain = re.sub(r"([\d.]+|\.\w+|-query)$", "", name)  # python3.11, which.debianutils, dpkg-query
    return kind == "program" and (name in _STANDARD or plain in _STANDARD)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name.lower())


def _members(manifest: str) -> set[str]:
    lines = _text(manifest).splitlines()
    if manifest.endswith("/RECORD"):
        top = os.path.dirname(os.path.dirname(manifest))
        return {os.path.normpath(os.path.join(top, line.partition(",")[0])) for line in lines}
    return {
        *lines,
        *("/usr" + line for line in lines if line.startswith(("/bin", "/sbin", "/lib"))),
    }


def _text(path: str, size: int = 1 << 24) -> str:
    try:
        real = os.path.realpath(path)
        return os.fsdecode(files.read(real, 0, min(size, os.path.getsize(real))))
    except OSError:
        return ""
