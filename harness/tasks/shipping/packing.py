"""Write a graph of values as the bytes that a sandbox loads."""

import collections
import enum
import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from harness.errors import Unloadable
from harness.guest import classes as guest_classes
from harness.guest import values
from harness.messages import one_line
from harness.sandbox import bundle
from harness.tasks.shipping import inside, objects, refusals
from harness.tasks.shipping.graph import Graph, Limited, Pickler, Variable
from harness.tasks.tools import Tool

_CODE = (
    *(FunctionType, type, ModuleType, Tool, objects.LRU_CACHE, staticmethod, classmethod, property),
    *(functools.cached_property, str, bytes, int, float, type(None)),
)


@dataclass(frozen=True)
class Package:
    """Code and values, ready to be sent to a sandbox."""

    data: bytes  # a bundle of modules, and then the values' pickle
    sizes: dict[str, int]  # of those two, for the request that carries them
    variables: frozenset[str]  # the labels of those that the given values lead to
    # What only a sandbox can tell to be loadable: libraries, and the author's `inside` modules.
    imports: frozenset[str]
    has_code: bool  # whether any function or class goes by value


def gather(given: Mapping[str, Any], for_tools: bool) -> Graph:
    """All that has to be sent."""
    graph = Graph(given, for_tools)
    inside.add_changes(graph)
    refusals.check(graph)
    return graph


def check_apart(tools: Mapping[str, Any], grader: Mapping[str, Any]) -> None:
    """Refuse a grader that reads a variable which a tool changes: each has a copy of its own."""
    refusals.check_shared(Graph(tools, for_tools=True), Graph(grader))


def pack(given: Mapping[str, Any], for_tools: bool = False) -> Package:
    """What `harness.guest.values.load` turns into a list. The keys name the values in errors."""
    graph = gather(given, for_tools)
    order = _in_order([one for one in graph.variables if one.owner is not None])
    steps: list[Any] = []
    for one in order:
        steps += _Call(values.begin, one.label), _Call(one.put, one.owner, one.name, one.value)
    for label, value in given.items():
        steps += _Call(values.begin, label), value
    try:
        Pickler(file := Limited(), graph.reduce).dump([*steps, list(given.values())])
    except Exception as error:
        labels = " and ".join(given)
        raise Unloadable(one_line(f"{labels} cannot be sent to the sandbox: {error}")) from None
    modules = bundle.modules(graph.whole)
    imports = {one for one in graph.libraries if one.split(".")[0] not in sys.stdlib_module_names}
    imports = (imports - {"harness"}) | {one for one in graph.whole if inside.is_authors(one)}
    sizes = {"code_bytes": len(modules), "values_bytes": file.tell()}
    variables = frozenset(one.label for one in order)
    return Package(modules + file.getvalue(), sizes, variables, frozenset(imports), graph.has_code)


class _Call:
    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self._reduced


def _in_order(variables: list[Variable]) -> list[Variable]:
    """Unpickling an object runs its class's methods. So code goes first, and a class is finished
    before its instances. Of the other data, the first found may depend on the last."""
    last = [one for one in variables if _makes_classes(one)]
    code = [one for one in variables if isinstance(one.value, _CODE) and one.put is values.assign]
    left = dict.fromkeys(reversed(variables))
    order = [one for one in code if one not in last]
    for one in (*order, *last):
        del left[one]
    owned = collections.defaultdict(list)
    for one in sorted(left, key=lambda one: one.put is not guest_classes.make_dataclass):
        owned[id(one.owner)].append(one)

    def place(one: Variable) -> None:
        if one in left:
            del left[one]
            own = one.owner.__bases__ if isinstance(one.owner, type) else ()
            for base in (base for kind in (*own, *one.classes) for base in reversed(kind.__mro__)):
                for other in owned[id(base)]:
                    place(other)
            order.append(one)

    for one in sorted(left, key=lambda one: one.put is not guest_classes.make_dataclass):
        place(one)
    return order + last


def _makes_classes(one: Variable) -> bool:
    """These ran on the host when a class was made, and must not run again."""
    in_enum = isinstance(one.owner, enum.EnumMeta) and one.name in ("__init__", "__new_member__")
    return in_enum or one.name == "__init_subclass__"
