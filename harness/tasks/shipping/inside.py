"""An `inside` module runs again in the sandbox, so the host's later changes to it must follow.

They are found by running the module afresh on the host, and comparing the two.
"""

import builtins
import functools
import importlib.util
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from harness.errors import Unloadable
from harness.guest import values
from harness.messages import one_line
from harness.sandbox import bundle
from harness.tasks.shipping import classes, functions, outlines
from harness.tasks.shipping.graph import Graph, Variable


def is_authors(module: str) -> bool:
    """The harness changes none of its own modules, and spares itself the comparison."""
    return not module.startswith("harness.")


def add_changes(graph: Graph) -> None:
    """Adds what the host has changed in the author's `inside` modules since their import."""
    done: set[str] = set()
    while todo := set(filter(is_authors, graph.whole)) - done:
        sources = {name: text for name, text in bundle.sources(todo).items() if is_authors(name)}
        loaded = sorted(sources.keys() & sys.modules.keys() - done)
        fresh = _run_afresh(tuple(sorted(sources.items())), tuple(loaded))
        done |= {*todo, *sources}
        for name in loaded:
            graph.add(list(_changes(graph, sys.modules[name], fresh[name], name)))


def _changes(graph: Graph, live: Any, fresh: Any, title: str) -> Iterator[Variable]:
    def own(owner: Any) -> dict[str, Any]:
        if isinstance(owner, type):
            return classes.attributes(owner, lambda module: module in sys.stdlib_module_names)
        if isinstance(owner, FunctionType):
            defaults = {key: getattr(owner, key) for key in ("__defaults__", "__kwdefaults__")}
            return vars(owner) | defaults
        return {key: value for key, value in vars(owner).items() if not key.startswith("__")}

    before = own(fresh)
    for name, value in own(live).items():
        label, twin = f"{title}.{name}", before.get(name)
        if isinstance(value, ModuleType) or name in classes.UNSTABLE:
            continue
        if isinstance(value, type | FunctionType) and label == _title(value):  # defined here
            if type(value).__name__ != type(twin).__name__ or _code(value) != _code(twin):
                raise Unloadable(f"{label} has been edited since it was imported: reload it.")
            yield from _changes(graph, value, twin, label)
        elif name not in before or _outline(graph, value) != _outline(graph, twin):
            yield Variable(label, value, live, name, values.overwrite)


def _code(thing: Any) -> object:
    return isinstance(thing, FunctionType) and functions.meaning(thing.__code__)


def _title(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


def _outline(graph: Graph, value: Any) -> str | None:
    """Equal for a value and its twin from another run of the module."""

    def reduce(thing: Any) -> Any:
        if isinstance(thing, FunctionType):
            cells = [one.cell_contents for one in thing.__closure__ or ()]
            return None, (_title(thing), _code(thing), cells)
        if isinstance(thing, type | ModuleType):
            return None, (thing.__name__,)
        return graph.reduce(thing)

    try:
        return outlines.Outliner(reduce).outline(value).text
    except Exception:  # a lock, say, which the sandbox's run of the module makes for itself
        return None


@functools.lru_cache(maxsize=32)
def _run_afresh(
    texts: tuple[tuple[str, str], ...], wanted: tuple[str, ...]
) -> dict[str, ModuleType]:
    """The modules import each other's fresh copies, so those in use are left as they are."""
    sources, fresh = dict(texts), dict[str, ModuleType]()

    def run(name: str) -> ModuleType:
        if name not in fresh:
            module = fresh[name] = ModuleType(name)
            parent, _, last = name.rpartition(".")
            if parent:
                setattr(run(parent), last, module)
            for key in ("__file__", "__package__", "__path__"):
                vars(module)[key] = getattr(sys.modules.get(name), key, None)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": bring}
            exec(compile(sources.get(name, ""), name, "exec", dont_inherit=True), vars(module))
        return fresh[name]

    def bring(name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0) -> Any:
        full = importlib.util.resolve_name("." * level + name, (scope or {}).get("__package__"))
        if full not in sources:
            return __import__(name, scope, None, names, level)
        for one in (full, *(f"{full}.{one}" for one in names or ())):
            if one in sources:
                run(one)
        return run(full if names else full.partition(".")[0])

    for name in wanted:
        try:
            run(name)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise Unloadable(one_line(f"{name} must be able to run again: {cause}")) from None
    return fresh
