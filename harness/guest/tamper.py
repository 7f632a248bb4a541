"""Keep what a root agent has changed away from the task's tools and its grader.

Nothing is held against the agent. Before grading, what it changed is put back from an untouched
sandbox, and what it added is kept from taking the place of anything. Only the task's deliverables
stay as they were left, and even those are never imported into the grader's own process.
"""

from __future__ import annotations

import os
import re
import sys

from harness.guest import copies, files, loading
from harness.guest.baseline import Baseline
from harness.guest.deliverables import (
    Deliverables,
    Rules,
    is_taken,
    python_folder,
    stem,
    without_checkers,
)
from harness.guest.processes import User

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from harness.guest.frames import Message

MAX_FILES = 20_000  # that can be put back

# The folders that the dynamic loader tries before a library's own.
_VARIANTS = {"glibc-hwcaps", "tls", "x86_64", "haswell", "avx512_1", "aarch64", "atomics"}
_SPAWNS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}  # Python's audit events


class Guard:
    """`asked` is what tasks/deliverables.py gives. Files newer than `born_ns` are the setup's."""

    def __init__(
        self, asked: Message, inherited: Message | None, born_ns: int, workdir: str
    ) -> None:
        self._base = base = Baseline(inherited, None if "declared" in asked else workdir)
        self._modules = {stem(path) for path in base.marks if os.path.dirname(path) in base.python}
        self._linked = [path for path in base.marks if self._is_library(path)]
        self.rules = Rules(base)
        if inherited:
            rule = inherited["rule"]
        elif "declared" in asked:
            rule = self.rules.declared(asked["declared"])
        else:
            rule = self.rules.presumed(asked["words"], born_ns)
        self._kept = Deliverables(base, rule)
        self._added: list[str] = []
        self._compared: list[str] = []
        self._undone: list[str] = []
        self._new_cache = False
        self._search_path = os.environ["PATH"]
        sys.path[:] = filter(os.path.exists, sys.path)  # or the agent could supply python3X.zip
        loading.watch_imports(base.is_original, self._changed_library)

    def for_fork(self) -> Message:
        """What a fork inherits. Raises if the fork's guest would itself load the agent's files."""
        changed, added = self._differences()
        with open("/proc/self/maps", "rb") as file:
            mapped = {os.fsdecode(one) for one in re.findall(rb" (/\S+)", file.read())}
        loaded = [path for path in changed if self._starts_the_guest(path, mapped)]
        loaded += [path for path in added if self._is_hook(path) or self._starts_python(path)]
        if loaded := loaded or ([loading.CACHE] if self._redirected() else []):
            raise RuntimeError(f"the agent has written {loaded[0]}, which a new sandbox would load")
        return self._base.for_fork() | {"rule": self._kept.rule}

    def tool_user(self, agent: User) -> User:
        """Whom the task's tools run as."""
        return _ToolUser(agent, self)

    def check_programs(self) -> None:
        """Raise if a program that a tool started now might be the agent's, or load its code."""
        changed, self._added = self._differences()
        found = [path for path in changed if path != loading.CACHE and path not in self._kept]
        if path := next(iter(found + self._intruders()), None):
            raise PermissionError(f"the agent wrote {path}, so no tool runs a program")

    def findings(self, rule: Message | None, checkers: list[str]) -> Message:
        """Once the agent has stopped: the paths to compare with an untouched sandbox's.

        A `rule` replaces the deliverables that held while the agent worked. Without one, those
        lose the `checkers`, which could not be named earlier.
        """
        rule = rule or without_checkers(self._kept.rule, set(checkers))
        self._kept = Deliverables(self._base, rule)
        self._linked = []
        changed, self._added = self._differences()
        self._new_cache = loading.CACHE in (*changed, *self._added)
        wanted = [path for path in changed if path != loading.CACHE and path not in self._kept]
        return {"changed": wanted[: MAX_FILES + 1]} if changed or self._added else {}

    def would_undo(self, originals: Message) -> bool:
        """Whether `put_back` would replace or remove anything."""
        differs = any(not copies.matches(path, entry) for path, entry in originals.items())
        return differs or bool(self._intruders())

    def put_back(self, originals: Message) -> Message:
        """Undo the changes. The host then sends the contents of the `empty` files."""
        for path, entry in originals.items():
            if not copies.matches(path, entry):
                copies.create(path, entry)
                self._undone.append(path)
        empty = [path for path in self._undone if "sha256" in (originals[path] or {})]
        for path in self._added:
            if path != loading.CACHE and os.path.lexists(path) and path not in self._kept:
                self._disarm(path)
        if self._new_cache:
            self._merge_cache()
        self._compared = list(originals)
        self._hide_namesakes()
        return {"empty": empty, "undone": list(dict.fromkeys(self._undone))[:MAX_FILES]}

    def admit_grader(self) -> str:
        """Call once the contents have come. Returns the grader's PATH."""
        self._base.accept(self._compared)
        return self._search_path

    def _hide_namesakes(self) -> None:
        """A new program stays where it is, but the name of an old one still runs the old one."""
        front = f"/.originals-{os.urandom(4).hex()}"
        for new, original in self._shadowed():
            # Not a link, by which a virtual environment's Python would lose its packages.
            script = f"#!/bin/sh\nexec '{original}' \"$@\"\n"
            files.write(f"{front}/{os.path.basename(new)}", os.fsencode(script), 0, 0o755, 0)
            self._search_path = f"{front}:{os.environ['PATH']}"
            self._undone.append(new)

    def _intruders(self) -> list[str]:
        """The new files that would load or run in place of old ones, and are not deliverables."""
        found = [path for path in self._added if self._is_hook(path) and path not in self._kept]
        found += [new for new, _ in self._shadowed()]
        return found + self._unasked_redirections()

    def _unasked_redirections(self) -> list[str]:
        return [path for name, path, _ in self._redirected() if not self._kept.has_library(name)]

    def _differences(self) -> tuple[list[str], list[str]]:
        changed, added = self._base.differences()
        dropped = set(filter(_drop_bytecode, [*changed, *added]))
        return [p for p in changed if p not in dropped], [p for p in added if p not in dropped]

    def _shadowed(self) -> Iterator[tuple[str, str]]:
        """Each new program that has an old one's name, with that old one."""
        for path in self._added:
            folder, name = os.path.split(path)
            if folder in self._base.programs and path not in self._kept:
                others = (f"{other}/{name}" for other in self._base.programs)
                if original := next((one for one in others if one in self._base.marks), None):
                    yield path, original

    def _is_library(self, path: str) -> bool:
        folder, name = os.path.split(path)
        placed = folder in self._base.libraries or path in self._base.targets
        return placed and name.startswith(("lib", "ld-")) and ".so" in name

    def _is_hook(self, path: str) -> bool:
        """Whether programs that were there before would load this new entry unasked."""
        base, (folder, name) = self._base, os.path.split(path)
        if path in base.ways or path in base.targets or path in base.python:
            return path != loading.CACHE and (os.path.islink(path) or not os.path.isdir(path))
        if folder in base.python:
            return name.endswith(".pth") or is_taken(name) or stem(name) in self._modules
        if folder in base.programs:
            return name == "pyvenv.cfg" or name.endswith("._pth")
        if python_folder(self._base, path):
            return folder in base.marks
        return any(
            f"{path}/".startswith(f"{top}/{one}/") for top in base.libraries for one in _VARIANTS
        )

    def _disarm(self, path: str) -> None:
        if not self._is_hook(path):
            return
        if path.endswith(".pth"):
            disarm_pth(path, self._is_hook)
        else:
            copies.remove(path)
        self._undone.append(path)

    def _redirected(self) -> list[loading.Library]:
        """The cache's entries that would load in place of a library that was there before."""
        base = self._base
        names = [name for name, _, _ in base.cached]
        names += [os.path.basename(path) for path in base.marks if self._is_library(path)]
        known = set(map(loading.rank, names))
        return [
            (name, path, flags)
            for name, path, flags in set(loading.read_cache()) - set(base.cached)
            if loading.rank(name) in known and not self._was_there(name, path)
        ]

    def _was_there(self, name: str, path: str) -> bool:
        """Whether `path` is the old library `name`, perhaps by way of /lib for /usr/lib."""
        folder, last = os.path.split(path)
        return last == name and os.path.join(os.path.realpath(folder), last) in self._base.marks

    def _merge_cache(self) -> None:
        """Keep the libraries that `ldconfig` has added, and every old one as it was."""
        old, asked = self._base.cached, self._kept.has_library
        self._undone += self._unasked_redirections()
        taken = {name for name, _, _ in [*old, *self._redirected()]}
        new = [one for one in loading.read_cache() if asked(one[0]) or one[0] not in taken]
        loading.write_cache([one for one in old if not asked(one[0])] + new)

    def _changed_library(self) -> str | None:
        if self._linked and self._base.is_touched(loading.CACHE) and self._redirected():
            return loading.CACHE
        return next(filter(self._base.is_touched, self._linked), None)

    def _starts_python(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return folder in self._base.programs and name in ("python3", "bash")

    def _starts_the_guest(self, path: str, mapped: set[str]) -> bool:
        if path == loading.CACHE:
            return False
        if path in self._base.ways or python_folder(self._base, path) or self._starts_python(path):
            return True
        if any(python_folder(self._base, link) for link in self._base.targets.get(path, ())):
            return True
        library = path.partition(".so")[0]  # a link to a library is as good as the library
        return any(one.partition(".so")[0] == library for one in mapped)


class _ToolUser(User):
    """A root agent's user, for the tools. Nothing can be put back while the agent is at work."""

    def __init__(self, user: User, guard: Guard) -> None:
        super().__init__(user.uid, user.gid, user.caps, user.env)
        self._guard = guard

    def become(self) -> None:
        """Also has the system's programs checked whenever a tool starts one."""
        super().become()
        check = self._guard.check_programs
        sys.addaudithook(lambda event, arguments: check() if event in _SPAWNS else None)


def disarm_pth(path: str, is_hook: Callable[[str], bool]) -> None:
    """Take the code out of a .pth file. Links that are no hooks stand in for `pip install -e`."""
    kept = []
    if os.path.isfile(path) and not os.path.islink(path):
        # A line that names a folder only makes new modules importable. Any other is code.
        for line in files.read(path, 0, 1 << 16).splitlines():
            folder = os.path.join(os.path.dirname(path), os.fsdecode(line.rstrip()))
            plain = not line.startswith(b"import") and os.path.isdir(folder)
            if plain and not any(map(is_taken, {*os.listdir(folder)} - {"__pycache__"})):
                kept.append(line + b"\n")
            for link, target in loading.editable_links(os.path.dirname(path), line).items():
                if not (os.path.lexists(link) or is_hook(link)):
                    os.symlink(target, link)
    copies.remove(path)
    files.write(path, b"".join(kept), 0, 0o644, 0)


def _drop_bytecode(path: str) -> bool:
    """Python writes bytecode in honest use, so touched bytecode is just deleted."""
    if os.path.basename(path) == "__pycache__":
        return not os.path.islink(path)
    if os.path.basename(os.path.dirname(path)) != "__pycache__":
        return False
    try:
        os.unlink(path)
    except OSError:
        return not os.path.lexists(path)
    return True
