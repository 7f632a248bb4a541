"""Digests of the code that an agent or a text protocol is made of, each under a name to show.

Installed libraries and the harness's core are left out: they are not part of the experiment.
"""

import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import re
import site
import string
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness import keys

_PLUG_INS = ("harness.agents", "harness.envs")
_PLAIN = (str, bytes, int, float, complex, type(None), PurePath, enum.Enum, range)
_MAX_DEPTH = 40
# What each mutable object held when this process first met it. That an agent logs its calls in a
# list must not stop a notebook from resuming, so a change in place is only shown in the report.
_first_seen: dict[int, tuple[object, list[Any]]] = {}


def is_core(module: str) -> bool:
    """Whether a module is the harness's, and not one of its plug-ins."""
    return module.partition(".")[0] == "harness" and not module.startswith(_PLUG_INS)


def is_library(file: str) -> bool:
    """Whether a file lies among Python's own or its installed packages."""
    return file.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return ("<frozen", *(f"{folder}/" for folder in folders))


def of_module(kind: type) -> dict[str, str]:
    """Of the file that defines `kind`, and of the files that it imports, in turn."""
    walk = _Walk(kind, whole_file=True)
    walk.module(kind.__module__)
    names = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    for value in [*names.values(), *kind.__mro__]:
        if isinstance(value, ModuleType | type | FunctionType):  # however it was imported
            walk.value(value)
    return walk.result()


def with_imports(files: Collection[str]) -> set[str]:
    """These Python files, and those of the user's own that they import, in turn."""
    loaded = [getattr(one, "__dict__", {}) for one in list(sys.modules.values())]
    packages = {str(one.get("__file__")): one.get("__package__") for one in loaded}
    found, waiting = set(files), list(files)
    while waiting:
        file = waiting.pop()
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            code = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
            for name in _imports(code, packages.get(file) or ""):
                other = name.partition(".")[0] != "harness" and _file_of(name)
                if other and other not in found and not is_library(other):
                    found.add(other)
                    waiting.append(other)
    return found


def of_object(
    thing: object, arguments: Mapping[str, Any] | None = None, *, now: bool = False
) -> dict[str, str]:
    """Of a class or an instance, and of what it refers to. The rest of its own module may change,
    since that is often the script that starts the run. `now` also sees changes made in place."""
    walk = _Walk(thing if isinstance(thing, type) else type(thing), whole_file=False, now=now)
    walk.value(thing if isinstance(thing, type) else type(thing))
    own = {} if isinstance(thing, type) else getattr(thing, "__dict__", {})
    for name, value in {**own, **(arguments or {})}.items():
        if not keys.is_secret(name):
            walk.found[f"setting {name}"] = _digest(walk.value(value))
    return walk.result()


def _digest(value: object) -> str:
    data = value if isinstance(value, bytes) else repr(value).encode(errors="replace")
    return hashlib.sha256(data).hexdigest()[:12]


class _Walk:
    def __init__(self, root: type, whole_file: bool, now: bool = False) -> None:
        self._now = now
        self.found: dict[str, str] = {}
        self._package = root.__module__.partition(".")[0]
        self._homes = set() if whole_file else {root.__module__, "__main__"}
        self._seen: set[int | str] = set()
        self._variables: dict[tuple[str, str], str] = {}
        self._assigned: set[str] = set()  # by the code itself, so they are state and no setting

    def result(self) -> dict[str, str]:
        return self.found | {
            f"value of {name} in {owner}": digest
            for (owner, name), digest in self._variables.items()
            if name not in self._assigned
        }

    def module(self, name: str) -> None:
        if name in self._seen or name == "__main__":
            return
        self._seen.add(name)
        if not (file := self._own_file(name)):
            return
        source = file.read_bytes()
        self.found[f"version of the module {name.removeprefix('harness_agent_')}"] = _digest(source)
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        with contextlib.suppress(SyntaxError, ValueError):  # compiled, or it will not load either
            # Not `ast.parse`, which fails in Python 3.11 if another thread is in it too.
            code = compile(source, file, "exec", dont_inherit=True)
            for imported in (package, *_imports(code, package)):
                self.module(imported)

    def _own_file(self, name: str) -> Path | None:
        if not name or is_core(name) or not (file := _file_of(name)):
            return None
        own = not is_library(file) or name.partition(".")[0] in (self._package, "harness")
        return Path(file) if own and Path(file).is_file() else None

    def value(self, value: Any, depth: int = 0) -> object:
        """A description whose repr is the same in every process. Code is noted on the way."""
        if isinstance(value, str):
            return keys.scrub(value, {}) if "://" in value else value
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, ModuleType):
            self.module(value.__name__)
            return value.__name__
        if isinstance(value, type | FunctionType):
            return self._definition(value, depth)
        if depth > _MAX_DEPTH or id(value) in self._seen:
            return "..."
        self._seen.add(id(value))
        parts = self._parts(value)
        if isinstance(value, dict | list | set) or (parts and hasattr(value, "__dict__")):
            parts = self._held(value, parts)
        described = [repr(self.value(part, depth + 1)) for part in parts]
        self._seen.discard(id(value))
        unordered = isinstance(value, set | frozenset)
        return self.value(type(value)), _digest(sorted(described) if unordered else described)

    def _held(self, value: object, parts: list[Any]) -> list[Any]:
        first = _first_seen.setdefault(id(value), (value, parts))[1]
        return parts if self._now and first else first  # what began empty is a log

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, Mapping) and not type(value).__module__.startswith("os"):
            return [one for pair in value.items() if not _is_key(pair[0]) for one in pair]
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        if isinstance(value, property):
            return [value.fget]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__ if isinstance(value, staticmethod | classmethod) else wrapped]
        module = type(value).__module__
        record = dataclasses.is_dataclass(value) or isinstance(value, string.Template)
        if record or module in (*self._homes, "types") or self._own_file(module):
            return self._parts(dict(getattr(value, "__dict__", {})))
        return []

    def _definition(self, thing: type | FunctionType, depth: int) -> object:
        name, module = thing.__qualname__, thing.__module__ or ""
        local = "<locals>" in name and self._own_file(module)  # its file lacks the closure's values
        foreign = isinstance(thing, type) and not thing.__flags__ & (1 << 9)  # written in C
        if foreign or is_core(module) or not (module in self._homes or local):
            self.module(module)
        elif id(thing) not in self._seen:
            self._seen.add(id(thing))
            if isinstance(thing, type):
                self._class(thing, depth)
            else:
                self._function(thing, depth)
        return name if isinstance(thing, type) else (name, _code(thing.__code__))

    def _class(self, kind: type, depth: int) -> None:
        for base in kind.__bases__:
            self.value(base, depth + 1)
        for name, member in self._held(kind, [*vars(kind).items()]):
            if not name.startswith(("__", "_abc_")) or inspect.isfunction(member):
                self._variable(kind.__name__, name, member, depth)

    def _function(self, function: FunctionType, depth: int) -> None:
        owner, code = function.__qualname__, function.__code__
        defaults = function.__defaults__, dict(function.__kwdefaults__ or {})
        self._variable(owner, "the defaults", defaults, depth)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it is still empty
                self._variable(owner, name, cell.cell_contents, depth)
        for imported in _imports(code, function.__globals__.get("__package__") or ""):
            self.module(imported)
        for step in (step for one in _nested(code) for step in dis.get_instructions(one)):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                self._variable(owner, step.argval, function.__globals__[step.argval], depth)
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                self._assigned.add(step.argval)

    def _variable(self, owner: str, name: str, value: object, depth: int) -> None:
        if not keys.is_secret(name):
            self._variables[owner, name] = _digest(self.value(value, depth + 1))


def _is_key(name: object) -> bool:
    return isinstance(name, str) and keys.is_secret(name)


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(two for one in code.co_consts if inspect.iscode(one) for two in _nested(one))]


def _code(code: CodeType) -> str:
    """Without line numbers, so that it may move within its file."""
    parts = []
    for one in _nested(code):
        constants = (each for each in one.co_consts if not inspect.iscode(each))
        ordered = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in constants]
        parts.append((one.co_code, one.co_names, ordered))
    return _digest(parts)


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """Every name that may be a module, also of the imports inside functions."""
    for one in _nested(code):
        steps = [step for step in dis.get_instructions(one) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with contextlib.suppress(ImportError):
                    base = importlib.util.resolve_name("." * level.argval + step.argval, package)
                    yield from (base, *(f"{base}.{name}" for name in names.argval or ()))


def _file_of(name: str) -> str | None:
    if module := sys.modules.get(name):
        return getattr(module, "__file__", None)
    spec = _spec_of(name)
    return spec.origin if spec else None


def _spec_of(name: str) -> importlib.machinery.ModuleSpec | None:
    """Unlike `find_spec`, this runs no parent package."""
    if module := sys.modules.get(name):
        return getattr(module, "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return importlib.util.find_spec(name) if last else None
    folders = (spec := _spec_of(parent)) and spec.submodule_search_locations
    return importlib.machinery.PathFinder.find_spec(last, list(folders)) if folders else None
