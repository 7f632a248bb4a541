"""Find everything that some functions and values refer to."""

import collections
import contextlib
import copyreg
import importlib.util
import io
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from harness import keys
from harness.errors import Unloadable
from harness.guest import classes as guest_classes
from harness.guest import frames, values
from harness.messages import one_line
from harness.sandbox import bundle
from harness.tasks.shipping import classes, functions, objects, origins
from harness.tasks.tools import Tool, Toolkit

MAX_BYTES = frames.MAX_BYTES // 2
PROTOCOL = 4
Reduced = Any  # what pickle's `reducer_override` returns

# Code with these words can reach what it does not name.
_LOOKS_UP = frozenset({"getattr", "hasattr", "vars", "dir", "getmembers", "__dict__"})
_EVALUATES = frozenset({"eval", "exec"})
_READS_HINTS = frozenset({"__annotations__", "get_type_hints", "get_annotations", "signature"})
_ALWAYS_THERE = ("builtins", "copyreg", values.__name__, guest_classes.__name__)
_MODULES_OWN = ("__builtins__", "__file__", "__cached__", "__spec__", "__loader__", "__path__")
_ABOUT = ("__name__", "__qualname__", "__module__", "__doc__")


@dataclass(eq=False)
class Variable:
    """One value to send, and its place: `put(owner, name, value)` runs in the sandbox."""

    label: str
    value: Any
    owner: Any = None  # None for what the caller gave
    name: str = ""
    put: Callable[[Any, str, Any], None] = values.assign
    needed: bool = True  # else no code names it, and it is sent only if it can be
    hashed: bool = True
    classes: list[type] = field(default_factory=list)  # that the value holds, or has instances of


@dataclass(eq=False)
class Namespace:
    """The globals of some functions: a module's, a notebook's, or those given to `exec`."""

    names: dict[str, Any]
    importable: bool


class Pickler(pickle.Pickler):
    """A pickler that asks `reduce` first how to write an object."""

    def __init__(self, file: Any, reduce: Callable[[Any], Reduced]) -> None:
        super().__init__(file, PROTOCOL)
        self.reducer_override = reduce  # type: ignore[method-assign]


class Limited(io.BytesIO):
    """A buffer of at most MAX_BYTES."""

    def write(self, data: Any) -> int:
        """Raises ValueError, with the fix, past the limit."""
        if self.tell() + len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB: put it in the image or a mount")
        return super().write(data)


class Graph:
    """`variables` holds `given` and all that it leads to. Unloadable names what cannot be sent.

    With `for_tools`, nothing is sent on a guess, since tools go in before the agent acts.
    """

    def __init__(self, given: Mapping[str, Any], for_tools: bool = False) -> None:
        self.variables: list[Variable] = []
        self.whole: set[str] = set()  # modules that go as source
        self.libraries: set[str] = set()
        self.classes: list[type] = []
        self.rebound: set[str] = set()  # variables that the code itself assigns
        self._for_tools, self._needed = for_tools, True
        self._own = {top for value in given.values() if (top := origins.authors_package(value))}
        self._reduced: dict[int, tuple[Any, Reduced]] = {}
        self._first_needed: dict[tuple[str, str], bool] = {}
        self._spaces: dict[int, Namespace] = {}
        self._constants: dict[str, dict[int, str]] = {}
        self._known: dict[tuple[int, str], Variable] = {}
        self._todo: collections.deque[Variable] = collections.deque()
        self._spare: list[Variable] = []
        self.words: set[str] = set()
        self.functions: list[FunctionType] = []
        self._modules: dict[int, ModuleType] = {}  # the author's, which code holds as objects
        self.add([Variable(label, value) for label, value in given.items()])

    @property
    def has_code(self) -> bool:
        """Whether any function or class goes by value."""
        return bool(self.functions or self.classes)

    def add(self, more: list[Variable]) -> None:
        """What is needed comes first, so that its faults are never passed over as a spare's."""
        self._needed = True
        self._todo += more
        while self._todo or self._spare:
            if not self._todo:
                self._needed = False
                self._todo += self._spare
                self._spare.clear()
            while self._todo:
                self._follow(self._todo.popleft())
            self._widen()

    def _follow(self, one: Variable) -> None:
        one.needed = self._needed
        try:
            self.check(one)
        except Exception as error:
            problem = one_line(f"{one.label} cannot be sent to the sandbox: {error}")
            if one.needed:
                raise Unloadable(problem) from None
            one.value, one.hashed = values.Absent(problem), False
        with contextlib.suppress(Exception):
            if not one.needed and isinstance(one.owner, type):  # whose base may be the trouble
                self.check(Variable(one.label, [one.owner], needed=False))
            self.variables.append(one)

    def check(self, one: Variable) -> None:
        """Pickle the value, which finds the variables that it leads to."""

        def reduce(thing: Any) -> Reduced:
            if isinstance(thing, type):
                one.classes.append(thing)
            reduced = self.reduce(thing)
            if not one.needed and thing is not one.value:
                self._refuse_new_library(reduced)
            return reduced

        Pickler(file := Limited(), reduce).dump(one.value)
        if one.owner is not None and keys.any_in(file.getvalue()):
            raise ValueError("it holds a key from the host's environment")

    def _refuse_new_library(self, reduced: Reduced) -> None:
        """A spare value must not be built by a library that the image need not have."""
        if isinstance(reduced, tuple) and reduced[0] is values.find:
            top = reduced[1][0].partition(".")[0]
            needed = (module for (module, _), first in self._first_needed.items() if first)
            if top not in {"harness", *sys.stdlib_module_names, *(m.split(".")[0] for m in needed)}:
                raise ValueError(f"it is made with {top}, which no code names")

    def _want(self, label: str, value: Any, owner: Any, name: str, **options: Any) -> None:
        if not (one := self._known.get((id(owner), name))):
            one = self._known[id(owner), name] = Variable(label, value, owner, name, **options)
            (self._todo if one.needed else self._spare).append(one)
        elif options.get("needed", True) and one in self._spare:
            self._spare.remove(one)
            one.needed, one.hashed = True, options.get("hashed", True)
            self._todo.append(one)

    def _widen(self) -> None:
        """Follow what depends on the words of all the code together."""
        for one in [one for one in self._spare if one.name in self.words]:
            if isinstance(one.owner, type):
                self._want(one.label, one.value, one.owner, one.name)
        for module in list(self._modules.values()):
            space = self._space(vars(module))
            for name in sorted(self.words & space.names.keys()):
                self._want_global(space, name)
            if self.words & _LOOKS_UP:
                self._want_all(space)
        for kind in list(self.classes) if "__subclasses__" in self.words else ():
            label = f"a subclass of {kind.__qualname__}"
            self._want(label, type.__subclasses__(kind), kind, "<subclasses>", put=values.keep)
        if self.words & _READS_HINTS or {"fields", "type"} <= self.words:
            owners: list[Any] = [*self.functions, *self.classes]
            for owner in owners:
                label = f"the annotations of {owner.__qualname__}"
                hints, put = dict(owner.__annotations__), guest_classes.annotate
                self._want(label, hints, owner, "__annotations__", put=put, needed=False)
                home = sys.modules.get(owner.__module__)
                if home and not self.is_library(home.__name__):  # a hint in quotes names things
                    for name in re.findall(r"\w+", " ".join(map(repr, hints.values()))):
                        self._want_global(self._space(vars(home)), name, needed=False)

    def _want_global(self, space: Namespace, name: str, **options: Any) -> None:
        if name in space.names and name not in _MODULES_OWN:
            label = f"{name} in {space.names.get('__name__')}"
            self._want(label, space.names[name], space, name, **options)

    def _want_all(self, space: Namespace, hashed: bool = True) -> None:
        """Unhashed is for `eval`. A tool may evaluate an agent's text, so it gets only imports."""
        for name, value in list(space.names.items()):
            named = callable(value) and self._place(value)
            imported = named or (isinstance(value, ModuleType) and self.is_library(value.__name__))
            if hashed or imported or not self._for_tools:
                self._want_global(space, name, needed=False, hashed=hashed)

    def _space(self, names: dict[str, Any]) -> Namespace:
        if id(names) not in self._spaces:
            module = sys.modules.get(names.get("__name__", ""))
            self._spaces[id(names)] = Namespace(names, getattr(module, "__dict__", None) is names)
        return self._spaces[id(names)]

    def is_library(self, module: str) -> bool:
        """Whether the sandbox imports it, so that naming what is in it is enough."""
        if bundle.goes_whole(module):
            return True
        return module.partition(".")[0] not in self._own and origins.is_installed(module)

    def reduce(self, thing: Any) -> Reduced:
        """What pickle is to make of anything but plain data."""
        if not isinstance(thing, FunctionType | type):
            return self._reduce(thing)
        if id(thing) not in self._reduced:
            self._reduced[id(thing)] = thing, self._reduce(thing)
        return self._reduced[id(thing)][1]

    def _reduce(self, thing: Any) -> Reduced:
        if isinstance(thing, ModuleType):
            if self.is_library(thing.__name__):
                return self.named(thing.__name__, "")
            self._modules[id(thing)] = thing
            return values.same, (self._space(vars(thing)),)
        if isinstance(thing, values.Absent):
            return values.Absent, (thing.problem,)
        if found := self._place(thing):
            return NotImplemented if found[0] in _ALWAYS_THERE else self.named(*found)
        if isinstance(thing, FunctionType):
            return self._function(thing)
        if isinstance(thing, type):
            return self._class(thing)
        if isinstance(thing, Namespace):
            about = thing.names.get("__name__", "__main__"), thing.names.get("__package__")
            if not thing.importable:
                return values.private_module, about
            return values.module, (*about, [one for one in thing.names if one[:2] != "__"])
        return objects.reduce(thing) or self.instance(thing)

    def instance(self, thing: Any) -> Reduced:
        """How to pickle an instance. Raises TypeError if it cannot be sent."""
        if not self.is_library(type(thing).__module__) and (own := objects.plain_instance(thing)):
            return own
        reducer = copyreg.dispatch_table.get(type(thing))
        found = reducer(thing) if reducer else thing.__reduce_ex__(PROTOCOL)
        if not isinstance(found, str):
            return found
        if not self.is_library(module := pickle.whichmodule(thing, found)):  # type: ignore[attr-defined]
            raise TypeError(f"a {type(thing).__name__} can only be imported")
        return self.named(module, found)

    def named(self, module: str, name: str) -> Reduced:
        """How to pickle what the sandbox imports by name. Raises TypeError for the core's."""
        if origins.is_core(module):
            raise TypeError(f"{module}.{name} exists only on the host")
        (self.whole if bundle.goes_whole(module) else self.libraries).add(module)
        needed = self._first_needed.setdefault((module, name), self._needed)
        return values.find, (module, name, needed)

    def _place(self, thing: Any) -> tuple[str, str] | None:
        """Where a library keeps this very object. So `os.environ` is the sandbox's own."""
        if isinstance(thing, type | FunctionType | Tool | objects.LRU_CACHE):
            module, name = thing.__module__, getattr(thing, "__qualname__", None)
            found = module and self.is_library(module) and origins.place(thing, module, name)
            if found or module != "builtins":
                return found or None
            homes = ["types"]
        else:
            homes = [type(thing).__module__, "sys"]
        for module in filter(self.is_library, homes):
            if module not in self._constants:
                names = dict(getattr(sys.modules.get(module), "__dict__", {}))
                names.pop("_", None)  # a prompt's last result
                self._constants[module] = {id(value): name for name, value in names.items()}
            if (name := self._constants[module].get(id(thing))) and not bundle.goes_whole(module):
                return module, name
        return None

    def _function(self, function: FunctionType) -> Reduced:
        code, title = functions.read(function.__code__), function.__code__.co_qualname
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        home: Any = self._space(function.__globals__)
        if home.importable and module and self.is_library(module.__name__):
            home = module  # a wrapper that a library's decorator made
        else:
            self.words |= code.words
            self.rebound |= code.rebinds
            self._globals(home, code)
        self.functions.append(function)
        cells = dict(zip(code.code.co_freevars, function.__closure__ or (), strict=True))
        for name, cell in cells.items():
            with contextlib.suppress(ValueError):  # it is not assigned yet
                self._want(f"{name} in {title}", cell.cell_contents, cell, "cell_contents")
        for name in ("__defaults__", "__kwdefaults__"):
            if value := getattr(function, name):
                self._want(f"a default argument of {title}", value, function, name)
        for name, value in vars(function).items():
            if name != "__signature__":  # like the annotations, it may hold the host's types
                self._want(f"{title}.{name}", value, function, name)
        about = {key: getattr(function, key) for key in _ABOUT}
        return values.function, (code, home, cells, about)

    def _globals(self, space: Namespace, code: functions.Code) -> None:
        for name in code.reads:
            self._want_global(space, name)
        for name, attribute in code.dotted:
            if space.names.get(name) is sys.modules["harness"]:
                self._want_of_harness(attribute)
        if (
            "globals" in code.reads
            or "__globals__" in code.words
            or {"modules", "__name__"} <= code.words
        ):
            self._want_all(space)
        elif _EVALUATES.intersection(code.reads):
            self._want_all(space, hashed=False)
        for relative, names in code.imports:
            if relative[0] != "." and {"sys", "path"} <= self.words:
                continue  # it may mean a module of the agent's, of which the host has a namesake
            module = importlib.util.resolve_name(relative, space.names.get("__package__"))
            for one in (module.partition(".")[0], module, *(f"{module}.{name}" for name in names)):
                self._import(one)
            for name in names if module == "harness" else ():
                self._want_of_harness(name)

    def _want_of_harness(self, name: str) -> None:
        if name in sys.modules["harness"].__all__:
            self.reduce(getattr(sys.modules["harness"], name))

    def _import(self, name: str) -> None:
        """For an import within a function. What the host cannot find is the sandbox's affair."""
        if bundle.goes_whole(name):
            self.whole.update([name] if bundle.exists(name) else [])
        elif not self.is_library(name) and bundle.exists(name):
            module = importlib.import_module(name)
            self._want(name, [module], self._space(vars(module)), "<module>", put=values.keep)

    def _class(self, kind: Any) -> Reduced:
        reduced, title = classes.empty(kind, self.is_library), kind.__qualname__
        self.classes.append(kind)
        for name, value in classes.attributes(kind, self.is_library).items():
            # A method that no code names may be for the host, or for a library to call.
            method = isinstance(value, FunctionType | classmethod | staticmethod | property)
            needed = not method or name.startswith("__") or name in vars(Toolkit)
            hashed = name not in classes.UNSTABLE
            self._want(f"{title}.{name}", value, kind, name, needed=needed, hashed=hashed)
        if fields := classes.dataclass(kind):
            self._want(
                f"a field of {title}", fields, kind, "<fields>", put=guest_classes.make_dataclass
            )
        if others := classes.registered(kind):
            self._want(
                f"a subclass of {title}", others, kind, "<virtual>", put=guest_classes.register
            )
        for member in kind.__members__.values() if issubclass(kind, Enum) else ():
            for name, value in classes.member_attributes(member).items():
                self._want(f"{title}.{member._name_}.{name}", value, member, name)
        return reduced
