"""Digests of code with the values that it refers to, for a task's hash."""

import collections
import hashlib
import os
from collections.abc import Collection, Mapping
from pathlib import PurePath
from types import CellType, FunctionType, ModuleType
from typing import Any

from harness import keys
from harness.guest import values
from harness.sandbox import bundle
from harness.tasks.shipping import functions, objects, packing
from harness.tasks.shipping.graph import MAX_BYTES, Graph, Namespace, Reduced, Variable
from harness.tasks.shipping.outlines import Outline, Outliner, sha256
from harness.tasks.tools import Tool

_CODE = (FunctionType, type, CellType, ModuleType, Tool, objects.LRU_CACHE)
_READS = {"open", "read_text", "read_bytes", "load", "loadtxt", "read", "read_csv", "from_file"}
_WRITES = {"write", "write_text", "write_bytes", "dump", "touch", "unlink", "remove", "print"}
_MAX_REMEMBERED = 10_000
_first_seen: collections.OrderedDict[int, tuple[Any, Outline]] = collections.OrderedDict()


def digest(given: Mapping[str, Any], for_tools: bool = False) -> str:
    """Of what `pack` would send. It does not depend on where the code's files lie."""
    graph = packing.gather(given, for_tools)
    return _digest(graph, _Outliner(graph))


def host_digest(given: Mapping[str, Any]) -> str:
    """Of code that runs on the host. It may hold anything, and may change what it holds.

    So a library's client counts by its type, a variable that the code assigns does not count, and
    a list, a dict or an object counts as it was when this process first met it. The files
    and environment variables that the code names count too.
    """
    graph = _HostGraph(given, ())
    if graph.rebound:
        graph = _HostGraph(given, graph.rebound)
    return sha256(_digest(graph, graph.outliner) + repr(_surroundings(graph)))


def _surroundings(graph: Graph) -> list[tuple[str, str]]:
    """The files of code that also writes are left out, as they may be its log or its cache."""
    texts = {text for one in graph.functions for text in functions.read(one.__code__).texts}
    given = {one.value for one in graph.variables if isinstance(one.value, str | PurePath)}
    names = {str(one) for one in texts | given if len(str(one)) < 1024}
    found = set()
    if graph.words & {"environ", "getenv"}:
        found = {(name, os.environ[name]) for name in names & os.environ.keys()}
        found = {pair for pair in found if not keys.is_secret(pair[0])}
    if graph.words & _READS and not graph.words & _WRITES:
        folders = {os.path.dirname(one.__code__.co_filename) for one in graph.functions}
        folders |= {"", *(str(one) for one in given if isinstance(one, PurePath))}
        paths = {os.path.join(folder, name) for folder in folders for name in names}
        found |= {
            (os.path.basename(path), _of_file(path)) for path in filter(os.path.isfile, paths)
        }
    return sorted(found)


def _of_file(path: str) -> str:
    if (size := os.path.getsize(path)) > MAX_BYTES or not os.access(path, os.R_OK):
        return str(size)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(graph: Graph, outliner: "_Outliner") -> str:
    owned: dict[int, list[Variable]] = collections.defaultdict(list)
    loose: list[Variable] = []
    for one in graph.variables:
        if one.hashed:
            own = isinstance(one.owner, _CODE) and one.put is not values.overwrite
            (owned[id(one.owner)] if own else loose).append(one)
    done: dict[int, str] = {}

    def deep(outline: Outline) -> str:
        return sha256(outline.text + "".join(map(of_code, outline.parts)))

    def of_variables(variables: list[Variable]) -> str:
        ordered = sorted(variables, key=lambda one: one.name or one.label)
        return "".join(sorted(one.name + deep(outliner.outline(one.value)) for one in ordered))

    def of_code(thing: Any) -> str:
        if id(thing) not in done:
            done[id(thing)] = ""  # it may refer to itself
            _, arguments, *state = graph.reduce(thing)
            own = deep(outliner.outline([*_without_module(arguments), *state]))
            done[id(thing)] = sha256(own + of_variables(owned[id(thing)]))
        return done[id(thing)]

    roots = [deep(outliner.outline(one.value)) for one in loose if one.owner is None]
    rest = of_variables([one for one in loose if one.owner is not None])
    return sha256("".join(roots) + rest + bundle.digest(graph.whole))


def _without_module(arguments: tuple[Any, ...]) -> list[Any]:
    """A file is the same whether it is run as a script or imported."""
    return [one | {"__module__": None} if type(one) is dict else one for one in arguments]


class _Outliner(Outliner):
    """Sets functions, classes and cells apart, as their variables belong to their digests."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(self._reduced, self.apart)
        self._graph = graph

    def apart(self, thing: Any) -> str | None:
        if isinstance(thing, _CODE) and self._graph.reduce(thing) is not NotImplemented:
            return getattr(thing, "__qualname__", "")
        return None

    def _reduced(self, thing: Any) -> Reduced:
        if isinstance(thing, functions.Code):
            return None, (thing.source[0] if thing.source else functions.meaning(thing.code),)
        return (None, ()) if isinstance(thing, Namespace) else self._graph.reduce(thing)


class _HostOutliner(_Outliner):
    def make(self, value: Any) -> Outline:
        if isinstance(value, PurePath):
            return Outline(value.name)
        try:
            return super().make(value)
        except Exception:  # a lock, a connection
            return Outline(type(value).__name__)


class _HostGraph(Graph):
    def __init__(self, given: Mapping[str, Any], left_out: Collection[str]) -> None:
        self.outliner, self._left_out = _HostOutliner(self), left_out
        self._visited: set[int] = set()
        super().__init__(given)

    def check(self, one: Variable) -> None:
        one.needed = False
        value = one.value
        is_key = isinstance(value, str) and keys.any_in(value.encode(errors="replace"))
        if is_key or (one.owner is not None and one.label.split()[0] in self._left_out):
            one.hashed = False
        elif isinstance(value, (*_CODE, str, int, float)) or one.name[:1] == "<":
            self._visit(self.outliner.outline(value))
        else:
            if id(value) not in _first_seen:
                _first_seen[id(value)] = value, self.outliner.outline(value)
                if len(_first_seen) > _MAX_REMEMBERED:
                    _first_seen.popitem(last=False)
            self.outliner.assume(value, outline := _first_seen[id(value)][1])
            self._visit(outline)

    def _visit(self, outline: Outline) -> None:
        for part in outline.parts:
            if id(part) not in self._visited:
                self._visited.add(id(part))
                self._visit(self.outliner.outline(self.reduce(part)[1:]))

    def named(self, module: str, name: str) -> Reduced:
        self.whole.update([module] if bundle.goes_whole(module) else [])
        return values.find, (module, name)

    def instance(self, thing: Any) -> Reduced:
        kind: Any = type(thing)
        is_value = kind.__eq__ is not object.__eq__ or kind.__name__ == "partial"
        if self.is_library(kind.__module__) and not is_value:
            return None, (kind.__name__,)
        return super().instance(thing)
