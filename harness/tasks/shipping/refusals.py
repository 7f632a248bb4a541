"""Refuse code that would load in a sandbox, and there quietly do something else."""

import ast
import decimal
import functools
import linecache
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from harness.errors import Unloadable
from harness.sandbox.bundle import PARSING
from harness.tasks.shipping import functions
from harness.tasks.shipping.graph import Graph

_SETTER = re.compile(
    r"set(context|locale|err|default)|update|putenv|simplefilter|filterwarnings|register\w*"
    r"|add_\w*(constructor|resolver|representer)"
)
# With these, code goes on when a file is not there.
_FORGIVING = {
    *("exists", "is_file", "is_dir", "isfile", "isdir", "glob", "rglob", "iglob", "walk"),
    *("OSError", "IOError", "FileNotFoundError", "Exception"),
}
_MAIN_BLOCK = "if __name__ == '__main__':"
_CHANGERS = "append|extend|insert|add|update|setdefault|pop|remove|discard|clear"


def check(graph: Graph) -> None:
    """Raises Unloadable if the code relies on host files or settings that do not go with it."""
    own = [one for one in graph.functions if not graph.is_library(_home(one))]
    if own:
        _check_decimal(graph)
        _check_files(graph, own)
    for function in {one.__code__.co_filename: one for one in own}.values():
        _check_settings(graph, function)


def check_shared(tools: Graph, grader: Graph) -> None:
    """Raises Unloadable if a tool changes a variable that the grader reads a copy of."""
    read = {(id(getattr(one.owner, "names", one.owner)), one.name) for one in grader.variables}
    # What the grader holds too, such as a toolkit or a helper with a cache, may change it there.
    for function in (one for one in tools.functions if one not in grader.functions):
        code = functions.read(function.__code__)
        cells = zip(code.code.co_freevars, function.__closure__ or (), strict=True)
        places = {name: (id(function.__globals__), name) for name in (*code.reads, *code.rebinds)}
        places |= {name: (id(cell), "cell_contents") for name, cell in cells}
        for name in (name for name, place in places.items() if place in read):
            change = rf"(?<![\w.]){name}(\.({_CHANGERS})\(|(\[.*\]|\.\w+) *[-+*|]?=(?!=))"
            if name in code.rebinds or (code.source and re.search(change, code.source[0])):
                raise Unloadable(
                    f"{function.__qualname__} changes {name}, of which the grader has a copy of "
                    "its own: keep it in a Toolkit, and read that with submission.toolkit()."
                )


def _home(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__", ""))


def _check_decimal(graph: Graph) -> None:
    now, usual = decimal.getcontext(), decimal.Context(28, decimal.ROUND_HALF_EVEN)
    changed = (now.prec, now.rounding) != (usual.prec, usual.rounding)
    sets_its_own = graph.words & {"getcontext", "localcontext", "setcontext"}
    if changed and "decimal" in graph.libraries and not sets_its_own:
        raise Unloadable(
            "decimal's context has been changed on the host alone: set it within the function."
        )


def _check_files(graph: Graph, own: list[FunctionType]) -> None:
    if not (forgiving := graph.words & _FORGIVING):
        return
    files = (one.__code__.co_filename for one in own)
    folders = {os.path.dirname(one) for one in files if os.path.isabs(one)} - {"/", "/tmp"}
    found = [
        f"__file__ in {one.__qualname__}"
        for one in own
        if "__file__" in functions.read(one.__code__).reads
    ]
    found += [
        one.label
        for one in graph.variables
        if one.needed and one.owner is not None and isinstance(one.value, PurePath | str)
        if any(PurePath(one.value).is_relative_to(folder) for folder in folders)
        and os.path.exists(one.value)
    ]
    if found:
        raise Unloadable(
            f"{found[0]} is a path on the host, whose absence from the sandbox `{min(forgiving)}` "
            "would hide: read the file into a variable, or pass its contents as the reference."
        )


def _check_settings(graph: Graph, function: FunctionType) -> None:
    used = {name.partition(".")[0] for name in graph.libraries}
    sent = {one.__name__ for one in graph.functions}
    text = "".join(linecache.getlines(function.__code__.co_filename))
    for root, statement, keys, within in _settings(text, _home(function) == "__main__"):
        value = function.__globals__.get(root)
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        library = str(home).partition(".")[0].lstrip("_")
        if library == "warnings":
            matters = "error" in keys and any(word.endswith("Warning") for word in graph.words)
        elif library == "os":  # of the environment, only a variable that the code names
            matters = "os" in used and any(key in graph.words for key in keys)
        else:
            matters = library in used and (isinstance(value, ModuleType) or callable(value))
        if matters and within not in sent:
            raise Unloadable(
                f"`{statement}` changes {library} on the host alone, and {function.__qualname__} "
                "runs in the sandbox: make that change within the function."
            )


@functools.lru_cache(maxsize=64)
def _settings(text: str, as_script: bool) -> list[tuple[str, str, list[str], str | None]]:
    """What importing a file sets through a name: (name, statement, keys, the function it is in)."""
    try:
        with PARSING:
            tree = ast.parse(text)
    except SyntaxError:
        return []
    if not as_script:
        tree.body = [one for one in tree.body if not ast.unparse(one).startswith(_MAIN_BLOCK)]
    uncalled = {one.name: one for one in tree.body if isinstance(one, ast.FunctionDef)}
    bodies: list[Any] = [tree]
    found = []
    for body in bodies:
        for node in _statements(body):
            call = node.value if isinstance(node, ast.Expr) else None
            name = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
            target: Any = node.targets[0] if isinstance(node, ast.Assign) else None
            if name in uncalled:
                bodies.append(uncalled.pop(name))
                continue
            if isinstance(call, ast.Call) and _SETTER.fullmatch(name.split(".")[-1]):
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
                texts = [key for key in keys if isinstance(key, str)]
                found.append((target.id, ast.unparse(node), texts, getattr(body, "name", None)))
    return found


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _statements(child)
