"""A library's settings stay on the host, so code that may count on one is refused."""

import ast
import functools
import linecache
from collections.abc import Collection, Iterator
from types import FunctionType, ModuleType
from typing import Any

from harness.guest.values import Unloadable
from harness.sandbox.bundle import PARSING

_SETTERS = {"setcontext", "setlocale", "seterr", "setdefault", "update", "putenv"}


def check(function: FunctionType, libraries: Collection[str], words: Collection[str]) -> None:
    """`libraries` and `words` are those of all the code that is sent."""
    text = "".join(linecache.getlines(function.__code__.co_filename))
    used = {name.partition(".")[0] for name in libraries}
    for root, statement, keys in _settings(text):
        value = function.__globals__.get(root)
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        library = str(home).partition(".")[0].lstrip("_")
        if library == "os":  # of the environment, only a variable that the code names
            matters = any(key in words for key in keys)
        else:
            matters = isinstance(value, ModuleType) or callable(value)
        if matters and library in used:
            raise Unloadable(
                f"`{statement}` changes {library} on the host alone, and {function.__qualname__} "
                "runs in the sandbox: make that change within the function."
            )


@functools.lru_cache(maxsize=64)
def _settings(text: str) -> list[tuple[str, str, list[str]]]:
    """Statements outside functions that set something through a name: (name, statement, keys)."""
    try:
        with PARSING:
            tree = ast.parse(text)
    except SyntaxError:
        return []
    found = []
    for node in _statements(tree):
        call = node.value if isinstance(node, ast.Expr) else None
        target: Any = node.targets[0] if isinstance(node, ast.Assign) else None
        if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] in _SETTERS:
            target, named = call, [*call.args[:1], *call.keywords]
        elif isinstance(target, ast.Attribute | ast.Subscript):
            named = [target]
        else:
            continue
        parts = [part for one in named for part in ast.walk(one)]
        keys = [getattr(one, "arg", None) or getattr(one, "value", None) for one in parts]
        while not isinstance(target, ast.Name | None):
            target = getattr(target, "func", None) or getattr(target, "value", None)
        if target:
            found.append((target.id, ast.unparse(node), [k for k in keys if isinstance(k, str)]))
    return found


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _statements(child)
