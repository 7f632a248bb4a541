"""While the tests run, pytest is the task's own: its program, its plugins and its settings.

sitecustomize.py sees to that inside each Python. This puts it there, and sets aside those of the
agent's files that would act before it.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator

from harness.guest import copies, files, tamper
from harness.harbor.inside.sitecustomize import LEFT_OUT, ORIGINALS, PACKAGES, is_agents

GUARD = "/opt/harness/sitecustomize.py"
_TURNS, _STORE = "/opt/harness/turns", "/opt/harness/packages/"
_LIBRARY = re.compile(r"/python3\.([6-9]|\d\dt?)/site\.py$")
_HOOK = re.compile(r"/((site|user)customize|apport_python_hook)(\.[^/]*)?$|/pip\.conf$")
_BYTECODE = re.compile(r"/__pycache__/[^/]*\.pyc$")
_METADATA = re.compile(r"/([\w.]+?)(-[^/]*)?\.(dist-info|egg-info|whl)$")
_PROGRAM = re.compile(r"/bin/py\.?test$")
_LAUNCHER = """#!{}
import sys
import pytest
sys.exit(getattr(pytest, "console_main", pytest.main)())
"""
_TICK_SECONDS = 0.02  # after which files get a later stamp


@contextlib.contextmanager
def guarded(turn: list[int], more: bool) -> Iterator[None]:
    """Guard the tests inside the block. `more` says that the agent has another turn to come."""
    earlier = list(map(int, _lines(_TURNS)))
    turns = [*earlier, turn[1]] if earlier else turn
    files.write(LEFT_OUT, b"", 0, 0o666, 0)
    every = [path for top in ("/", "/dev") for path, _ in files.walk(top)]
    every = [path for path in every if not path.startswith(ORIGINALS)]
    with contextlib.ExitStack() as undo:
        _set_aside(every, turns, undo)
        wheels = [path for path in every if path.startswith(_STORE) and path.endswith(".whl")]
        standard = [*sys.stdlib_module_names, "org"]  # which it tries, in case it is Jython's
        call = f"start({os.getpid()}, {turns}, {standard}, {wheels!a})\n"
        source = files.read(GUARD, 0, 1 << 16) + call.encode()
        for folder in _starting_places(every):  # a package comes before a sitecustomize.py
            _vacate(package := f"{folder}/sitecustomize", undo)
            files.write(f"{package}/__init__.py", source, 0, 0o644, 0)
        yield
        if more:  # what is now put back is the agent's again
            files.write(_TURNS, "\n".join(map(str, [*turns, time.time_ns()])).encode(), 0, 0o644, 0)
            time.sleep(_TICK_SECONDS)


def left_out() -> list[str]:
    """The agent's files that the last guarded run went without."""
    return list(dict.fromkeys(_lines(LEFT_OUT)))


def _starting_places(every: list[str]) -> list[str]:
    """Each standard library, which serves its virtual environments too, and what would hide it."""
    earlier = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(":"))
    found = [one for one in earlier if os.path.exists(f"{one}/sitecustomize.py")]
    return found + [os.path.dirname(path) for path in every if _LIBRARY.search(path)]


def _set_aside(every: list[str], turns: list[int], undo: contextlib.ExitStack) -> None:
    for path in (one for one in _early(every) if is_agents(one, turns)):
        if _BYTECODE.search(path):  # Python writes it in honest use too
            copies.remove(path)
            continue
        aside = _vacate(path, undo)
        if path.endswith(".pth"):
            with contextlib.suppress(OSError):
                files.write(path, files.read(aside, 0, 1 << 16), 0, 0o644, 0)
            tamper.disarm_pth(path, lambda link: bool(_HOOK.search(link)))
        elif _PROGRAM.search(path):
            files.write(path, os.fsencode(_LAUNCHER.format(_python(path, turns))), 0, 0o755, 0)
        files.write(LEFT_OUT, os.fsencode(path) + b"\n", 1, 0o666, 0)


def _early(every: list[str]) -> Iterator[str]:
    """The paths that act before sitecustomize.py can."""
    installed = {_package(path) for path in every if path.startswith(_STORE)}
    installed = {name for name in installed if name in PACKAGES or name.startswith("pytest")}
    for path in every:
        # Without a package's metadata, the tests' installer writes a true copy over it.
        is_installed = "-info" in path and _package(path) in installed
        if is_installed or any(one.search(path) for one in (_HOOK, _PROGRAM, _BYTECODE)):
            yield path
        elif path.endswith("-packages"):
            yield from (one for one in _entries(path) if one.endswith(".pth"))
        elif path.endswith("/.local"):  # uv's installer has test.sh put its programs first on PATH
            for one in _entries(f"{path}/bin"):
                if shutil.which(os.path.basename(one)) not in (None, one):
                    yield one


def _entries(folder: str) -> list[str]:
    """Unlike a walk, this follows a link."""
    return [f"{folder}/{name}" for name in os.listdir(folder)] if os.path.isdir(folder) else []


def _python(program: str, turns: list[int]) -> str:
    """The one beside the program, unless the agent has put it there without an environment."""
    folder = os.path.dirname(program)
    is_own = os.path.exists(f"{folder}/../pyvenv.cfg") or not is_agents(f"{folder}/python3", turns)
    is_there = is_own and os.path.exists(f"{folder}/python3")
    return f"{folder}/python3" if is_there else "/usr/bin/env python3"


def _vacate(path: str, undo: contextlib.ExitStack) -> str:
    """Free this name until `undo` closes. Returns where its entry is meanwhile."""
    aside = f"{os.path.dirname(path)}/.aside-{os.urandom(4).hex()}"
    if os.path.lexists(path):
        shutil.move(path, aside)  # overlayfs does not rename a folder of the image's
        undo.callback(lambda: os.path.lexists(aside) and shutil.move(aside, path))
    undo.callback(copies.remove, path)
    return aside


def _package(path: str) -> str:
    """The name of the package whose metadata or wheel this is, or ""."""
    found = _METADATA.search(path)
    return found[1].lower().replace(".", "_") if found else ""


def _lines(path: str) -> list[str]:
    with contextlib.suppress(OSError):
        return files.read(path, 0, 1 << 16).decode(errors="replace").splitlines()
    return []
