"""Which modules a sandbox can import by itself, and how it names the things in them."""

import functools
import importlib.metadata
import importlib.util
import sys
from pathlib import PurePath
from types import ModuleType
from typing import Any

from harness.sandbox import bundle

_NOT_AUTHORS = sys.stdlib_module_names | {"harness"}


def is_core(module: str) -> bool:
    """Whether it is a part of the harness that exists only on the host."""
    ours = module.startswith("harness.") and not module.startswith("harness.envs.")
    return ours and not bundle.goes_whole(module)


def is_installed(module: str) -> bool:
    """Whether it belongs to Python or to an installed library, and not to a task's author."""
    top = module.partition(".")[0]
    if top in ("__main__", "harness") or top in _environments():
        return module == "harness" or is_core(module)
    if loaded := sys.modules.get(top):
        file, folders = vars(loaded).get("__file__"), vars(loaded).get("__path__")
    elif top.isidentifier() and (spec := importlib.util.find_spec(top)):
        file, folders = spec.origin if spec.has_location else None, spec.submodule_search_locations
    else:
        return False
    return _is_installed(top, file or next(iter(folders or ()), None))


def authors_package(value: Any) -> str | None:
    """The package of a tool or a grader is its author's, even where pip has installed it."""
    while isinstance(value, functools.partial):
        value = value.func
    top = str(getattr(value, "__module__", "")).partition(".")[0]
    return top if callable(value) and top not in _NOT_AUTHORS else None


@functools.cache
def _is_installed(top: str, file: str | None) -> bool:
    if not file:
        return top in sys.stdlib_module_names
    path = PurePath(file)
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return top in sys.stdlib_module_names and path.is_relative_to(sys.base_prefix)


@functools.cache
def _environments() -> set[str]:
    points = importlib.metadata.entry_points(group="harness.envs")
    return {point.module.partition(".")[0] for point in points}


def place(thing: Any, module: str | None, name: str | None) -> tuple[str, str] | None:
    """(module, name) if that finds `thing`, under the shortest path: private ones come and go."""
    if not (isinstance(module, str) and isinstance(name, str)):
        return None
    parts = module.split(".")
    first = len(parts) if bundle.goes_whole(module) or is_core(module) else 1
    for end in range(first, len(parts) + 1):
        found: Any = sys.modules.get(".".join(parts[:end]))
        head, *rest = name.split(".")
        found = vars(found).get(head) if isinstance(found, ModuleType) else None
        for part in rest:
            found = getattr(found, part, None)
        if found is thing:
            return ".".join(parts[:end]), name
    return None
