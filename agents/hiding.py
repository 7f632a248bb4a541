"""Hide the reference answers from a program that runs on the host.

It keeps the rest of the host, since it needs its own files, its login and the network.
"""

import contextlib
import functools
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from harness import Task
from harness.guest import kernel
from harness.paths import cache_dir, data_dir
from harness.runs import database
from harness.runs.fingerprint import is_library, with_imports
from harness.tasks.scripts import read_by

SWITCH = "HARNESS_CMD_HIDE"
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib/", "/usr/share/")
_EXPOSED = "The agent's program could read the reference answers: {}."


@dataclass(frozen=True)
class Hiding:
    """`launcher` goes before the command. `caveat` says why it does not hide all, if it doesn't."""

    launcher: Sequence[str] = ()
    caveat: str | None = None


def plan(tasks: Iterable[Task], command: Sequence[str], folder: Path) -> Hiding:
    """How to start `command` for one of `tasks`. The launcher's file is written to `folder`."""
    if os.environ.get(SWITCH) == "0":
        return Hiding(caveat=_EXPOSED.format(f"{SWITCH}=0 was set"))
    if not _is_possible():
        return Hiding(caveat=_EXPOSED.format("this machine gives it no mount namespace"))
    tasks = list(tasks)
    sources = _existing(_packages())
    sources = sources.union(*map(_narrowed, {tuple(one.secret.folders) for one in tasks}))
    scripts = _existing(_scripts(tasks))
    paths = sources | _histories(sources | scripts) | _existing([cache_dir(), data_dir(), *_runs()])
    # A folder that it runs in cannot be covered, nor a script that is its own.
    needed = Path.cwd().resolve(), folder.resolve()
    left = {path for path in paths if any(one.is_relative_to(path) for one in needed)}
    left |= scripts & {Path(os.path.realpath(word)) for word in command if "\0" not in word} - paths
    why = "it runs among the files that hold them, or its command names one"
    caveat = _EXPOSED.format(why) if left else None
    return Hiding(_launcher(sorted((paths | scripts) - left), folder), caveat)


def variables() -> dict[str, str]:
    """Our environment, less the salts from which instances and their answers are drawn."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("HARNESS_") and name.endswith("_SALT"))
    }


def _launcher(paths: Iterable[Path], folder: Path) -> list[str]:
    file = folder / "hidden.json"
    file.write_text(json.dumps({"kernel": kernel.__file__, "paths": [*map(str, paths)]}))
    script = Path(__file__).with_name("hidden_launcher.py")
    return [sys.executable, "-I", "-S", str(script), str(file)]


@functools.cache
def _is_possible() -> bool:
    if sys.platform != "linux":
        return False
    with tempfile.TemporaryDirectory(prefix="harness-cmd-") as folder:
        trial = _launcher([Path(folder)], Path(folder))
        return subprocess.run(trial, capture_output=True, timeout=120).returncode == 0


def _existing(paths: Iterable[str | Path]) -> set[Path]:
    return {Path(path).resolve() for path in paths if os.path.exists(path)}


def _narrowed(listed: Iterable[Path]) -> set[Path]:
    """A question lists its folder and the one around it, which may hold any of the user's files."""
    paths = _existing(listed)
    return paths - {one.parent for one in paths if one.is_dir()}


@functools.cache
def _packages() -> list[str]:
    """The bank and every environment: a generator gives its answers to whoever runs it."""
    tops = {point.module.partition(".")[0] for point in entry_points(group="harness.envs")}
    found: list[str] = []
    for name in ("harness.envs", "harness.question_bank", *tops - {"harness"}):
        if (spec := importlib.util.find_spec(name)) and spec.submodule_search_locations:
            found += spec.submodule_search_locations
        elif spec and spec.origin:
            found += [spec.origin, importlib.util.cache_from_source(spec.origin)]
    return found


def _scripts(tasks: Sequence[Task]) -> Iterator[str]:
    """The user's files that may define tasks or hold their answers: the running script, the
    graders' own, what a task file has read, and what any of those imports."""
    held = vars(sys.modules["__main__"]).values()  # a notebook has no file to show its imports
    modules = {"__main__", *(one.__name__ for one in list(held) if type(one) is ModuleType)}
    for secret in (one.secret for one in tasks):
        parts = secret.grader, secret.host_grader, secret.solution
        modules |= {getattr(one, "__module__", None) or "" for one in parts}
    files = {
        name: getattr(one, "__dict__", {}).get("__file__") for name, one in [*sys.modules.items()]
    }
    ours = {file for name, file in files.items() if name.partition(".")[0] == "harness"}
    named = {str(files.get(name)) for name in modules}
    found = {file for file in named if file.endswith(".py") and not file.endswith("__main__.py")}
    read = {path for task in tasks for path in read_by(task)}
    found |= {str(path) for path in read if _may_hold_answers(path)}
    found = {file for file in found - ours if not is_library(file)}
    yield from found
    for file in with_imports([one for one in found if one.endswith(".py")]):
        yield from (file, importlib.util.cache_from_source(file))


def _may_hold_answers(path: Path) -> bool:
    """Libraries also read the system's files and a login's settings, which the program needs."""
    settings = path.name == ".env" or str(path).startswith((*_SYSTEM, f"{Path.home()}/.config/"))
    return path.suffix != ".pyc" and not settings and path.is_file()


def _histories(paths: Iterable[Path]) -> set[Path]:
    """The Git repositories that hold copies of these."""
    found = []
    for parent in {one for path in paths if not is_library(str(path)) for one in path.parents}:
        if os.path.isdir(git := parent / ".git"):
            found.append(git)
        elif os.path.isfile(git):  # a worktree or a submodule, whose objects lie elsewhere
            with contextlib.suppress(OSError, UnicodeError):
                found.append(own := parent / git.read_text().removeprefix("gitdir:").strip())
                found.append(own / (own / "commondir").read_text().strip())
    return _existing(found)


def _runs() -> Iterator[Path]:
    """A stored score has its references as evidence. These are the stores that this process has
    open, those beside them, and those in the default place."""
    places = {Path("runs")}
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if (target := link.readlink()).name == database.FILE:
                yield from target.parent.glob(f"{database.FILE}*")
                places.add(target.parent.parent)
    for place in places:
        yield from place.glob(f"*/{database.FILE}*")
