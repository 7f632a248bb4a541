"""A Python file as a source of tasks: run it here, and run it again on another machine."""

import contextlib
import functools
import importlib.util
import os
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import UsageError
from harness.messages import one_line
from harness.tasks.shipping import origins
from harness.tasks.task import Task

MAX_SENT_BYTES = 64 << 20

_lock = threading.RLock()
_folders: list[str] = []  # that we have put on sys.path
_modules: set[str] = set()  # that the files, and what they import from beside them, are loaded as
_opened: dict[Path, set[Path]] = {}  # {file: what it read as it ran}
_watching = threading.local()
_copies: list[tempfile.TemporaryDirectory[str]] = []


@dataclass(frozen=True)
class Source:
    """A file of tasks, with the modules and data that it read from its folder."""

    top: Path
    name: str  # relative to `top`, as the names in `files` are
    files: tuple[tuple[str, bytes], ...]

    def place(self) -> Path:
        """The file on this machine: its own path if all is there, or else in a temporary copy."""
        with contextlib.suppress(OSError):
            if all((self.top / name).read_bytes() == data for name, data in self.files):
                return self.top / self.name
        _copies.append(copy := tempfile.TemporaryDirectory(prefix="mat-harness-script-"))
        for name, data in self.files:
            Path(copy.name, name).parent.mkdir(parents=True, exist_ok=True)
            Path(copy.name, name).write_bytes(data)
        return Path(copy.name, self.name)


def source_of(task: Task) -> Source | None:
    """What another machine needs in order to make this task, if a file made it."""
    path = next((one for one in task.secret.folders if one in _opened), None)
    return _source(path, frozenset(_opened[path])) if path else None


def read_by(task: Task) -> set[Path]:
    """The file that made this task, if one did, and all that it opened as it ran."""
    return {file for path in task.secret.folders for file in _opened.get(path, ())}


@functools.lru_cache(maxsize=16)
def _source(path: Path, opened: frozenset[Path]) -> Source:
    top = _top(path)
    inner = {one.relative_to(top): one for one in opened if one.is_relative_to(top)}
    # A hidden file, such as .env, may hold keys.
    sent = {
        str(name): one
        for name, one in inner.items()
        if one == path or not any(part.startswith(".") for part in name.parts)
        if one.is_file() and not {"site-packages", "__pycache__"} & set(name.parts)
    }
    if sum(one.stat().st_size for one in sent.values()) > MAX_SENT_BYTES:
        sent = {name: one for name, one in sent.items() if one.suffix == ".py"}
    files = tuple((name, one.read_bytes()) for name, one in sorted(sent.items()))
    return Source(top, str(path.relative_to(top)), files)


@contextlib.contextmanager
def running(path: Path) -> Iterator[ModuleType]:
    """Runs the file afresh. What goes wrong, also within the block, is a UsageError with its line.

    As under `python FILE`, it can import what lies beside it. What it prints goes to stderr.
    """
    with _lock, contextlib.redirect_stdout(sys.stderr):
        _make_room(path)
        before = set(sys.modules)
        _watch()
        _watching.opened = opened = {path}
        try:
            yield _run(path)
        except (Exception, SystemExit) as error:
            raise UsageError(_describe(path, error)) from None
        finally:
            _watching.opened = None
            beside = _modules_beside(path)
            _modules.update(beside.keys() - before)
            _opened[path] = opened | {*beside.values()}
            _source.cache_clear()


def _top(path: Path) -> Path:
    """Its folder, or the one that holds its package."""
    return next(one for one in path.parents if not (one / "__init__.py").exists())


def _modules_beside(path: Path) -> dict[str, Path]:
    """The loaded modules that the file's own folder provides, with their files."""
    found, folders = {}, {str(path.parent), str(_top(path))}
    for name, module in list(sys.modules.items()):
        file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        homes = tuple(one + os.sep + top + end for one in folders for end in (".py", os.sep))
        is_own = isinstance(file, str) and (file.startswith(homes) or file == str(path))
        if is_own and top not in ("harness", "__main__") and not origins.is_installed(name):
            found[name] = Path(str(file))
    return found


def _make_room(path: Path) -> None:
    """So that an edit counts, and two folders may each have a `helpers.py`."""
    while _modules:
        sys.modules.pop(_modules.pop(), None)
    own = [str(path.parent), str(_top(path))]
    sys.path[:] = [one for one in sys.path if one not in _folders]
    _folders[:] = [one for one in dict.fromkeys([*own, *_folders]) if one not in sys.path]
    sys.path += _folders  # last, so that nothing installed is shadowed
    importlib.invalidate_caches()


def _run(path: Path) -> ModuleType:
    parts = path.relative_to(_top(path)).with_suffix("").parts
    name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
    if len(parts) == 1:
        name = "harness_tasks_" + "".join(c if c.isalnum() else "_" for c in name)
    if loaded := sys.modules.get(name):  # its package was imported in the ordinary way
        if Path(loaded.__file__ or "").resolve() == path:
            return loaded
        raise UsageError(f"another module is already loaded as {name}: rename its package")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not through the loader, whose cached bytecode can miss an edit within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _describe(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [one.lineno for one in frames if one.filename == str(path)]
    place = f"{path}, line {lines[-1]}" if lines else path
    if isinstance(error, SystemExit):
        return f"{place} exits as it loads: put that under `if __name__ == '__main__':`."
    kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
    return one_line(f"{place}: {kind}{error}")


@functools.cache
def _watch() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := getattr(_watching, "opened", None)) is not None:
            name, _, flags = arguments
            if isinstance(name, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(Path(os.path.abspath(name)))

    sys.addaudithook(note)
