"""Rebuild the functions, classes and values that the host sent (harness.tasks.shipping).

They arrive as one pickle, which calls the functions below. It first makes functions and classes
empty, and then fills them one variable at a time, so they may refer to each other in any way.
"""

from __future__ import annotations

import builtins
import marshal
import sys
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType

from harness.errors import Unloadable
from harness.guest import importer
from harness.guest.light import unpickle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_variable = ""  # the one that is being loaded
_on_host: dict[str, list[str]] = {}  # {module: the names that it has there}
_kept: list[Any] = []
_code: list[Any] = []  # what was made or found, in an order that is the same in a fork
_places: list[tuple[str, Any, str]] = []  # (label, owner, name) of each variable


class Unsent(BaseException):
    """Code used something that stayed on the host. No `except Exception` may make that a score."""


class Absent:
    """Stands in for a value that could not be sent, and that no code seemed to need."""

    def __init__(self, problem: str) -> None:
        object.__setattr__(self, "problem", problem)

    def _refuse(self, *args: object, **kwargs: object) -> Any:
        raise Unsent(object.__getattribute__(self, "problem"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as `inspect` asks of everything that it meets
            raise AttributeError(name)
        return self._refuse()

    __call__ = __bool__ = __eq__ = __str__ = __getitem__ = __iter__ = __len__ = _refuse


def load(data: bytes) -> list[Any]:
    """The values that were given to `shipping.pack`."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = private_module("__main__", None)  # for the host's script
    sys.modules["__guest_main__"] = main
    try:
        found: list[Any] = unpickle(data)[-1]
    except Exception as error:
        hint = ". Install it in the task's image." if isinstance(error, ImportError) else ""
        cause = f"{type(error).__name__}: {error}{hint}"
        raise Unloadable(f"{_variable} does not load in the sandbox: {cause}") from None
    return found


def save() -> bytes:
    """The variables as they are now, for `restore` in a fork that has loaded the same values."""
    import io
    import pickle

    numbers = {id(one): number for number, one in enumerate(_code)}

    class Pickler(pickle.Pickler):
        def persistent_id(self, thing: object) -> int | None:
            return numbers.get(id(thing))

    def dumps(value: object) -> bytes:
        Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()

    found = []
    for label, owner, name in _places:
        value = vars(owner).get(name) if isinstance(owner, type) else getattr(owner, name, None)
        is_method = hasattr(type(value), "__get__") and id(value) not in numbers
        if not (is_method or isinstance(value, Absent)):
            try:
                dumps(value)
            except Exception as error:
                raise RuntimeError(f"{label} cannot be copied: {error}") from None
            found.append((owner, name, value))
    return dumps(found)


def restore(saved: bytes) -> None:
    """Gives the variables the values that they had in an earlier worker."""
    import io
    import pickle

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return _code[number]

    for owner, name, value in Unpickler(io.BytesIO(saved)).load():
        _set(owner, name, value)


def dump_state(attributes: dict[str, Any]) -> bytes:
    """A toolkit's attributes as a pickle. Unlike pickle, it takes a lambda or a closure."""
    import io
    import pickle

    class Pickler(pickle.Pickler):
        def reducer_override(self, thing: Any) -> Any:
            if not (isinstance(thing, FunctionType) and "<" in thing.__qualname__):
                return NotImplemented
            held = [one.cell_contents for one in thing.__closure__ or ()]
            parts = marshal.dumps(thing.__code__), thing.__module__, thing.__defaults__, held
            return _local_function, parts

    def dumps(value: object) -> bytes:
        Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()

    try:
        return dumps(attributes)
    except Exception:
        for name, value in attributes.items():
            try:
                dumps(value)
            except Exception as error:
                raise TypeError(f"self.{name} cannot be saved: {error}") from None
        raise


def _local_function(bytecode: bytes, home: str, defaults: Any, held: list[Any]) -> FunctionType:
    names = vars(sys.modules[home]) if home in sys.modules else {}
    return FunctionType(marshal.loads(bytecode), names, None, defaults, (*map(CellType, held),))


def noted(thing: Any) -> Any:
    """Numbers a piece of code, so that saved values can refer to it, and returns it."""
    _code.append(thing)
    return thing


def begin(variable: str) -> None:
    """Names the variable that is loaded next, for errors and for saving."""
    global _variable
    _variable = variable


def find(module: str, name: str, needed: bool) -> Any:
    """A module that the sandbox can import, or something in it."""
    try:
        __import__(module)
        found: Any = sys.modules[module]
        for part in name.split(".") if name else ():
            found = getattr(found, part)
    except (ImportError, AttributeError):
        if needed:
            raise
        return Absent(f"{module}.{name} is not in the sandbox")
    return noted(found)


def module(name: str, package: str | None, on_host: list[str]) -> ModuleType:
    """An empty module, which `import` finds. `on_host` has the names that it has there."""
    made = registered_module(name)
    made.__package__, _on_host[name] = package, on_host
    noted(made)
    return made


class _Module(ModuleType):
    def __getattr__(self, key: str) -> Any:
        if key in _on_host.get(self.__name__, ()):
            raise Unsent(f"{self.__name__}.{key} was not sent, as no code names it")
        raise AttributeError(f"module {self.__name__!r} has no attribute {key!r}")


def registered_module(name: str) -> ModuleType:
    """The module of this name in sys.modules. If absent, it and its parents are made empty."""
    if name not in sys.modules:
        made = sys.modules[name] = private_module(name, None)
        made.__path__ = []
        if parent := name.rpartition(".")[0]:
            vars(registered_module(parent)).setdefault(name.rpartition(".")[2], made)
    return sys.modules[name]


def private_module(name: str, package: str | None) -> ModuleType:
    """For a namespace that `import` does not find on the host either."""
    made = _Module(name)
    vars(made)["__builtins__"] = builtins  # an import from C code looks for it
    made.__package__, made.__file__ = package, importer.nowhere(name)
    noted(made)
    return made


def code(magic: bytes, bytecode: bytes, source: tuple[Any, ...] | None) -> CodeType:
    """The host's own bytecode if this Python can run it, and else the same compiled afresh."""
    if magic == importer.MAGIC:
        return marshal.loads(bytecode)  # type: ignore[no-any-return]
    if not source:
        raise RuntimeError(
            f"the sandbox has Python {sys.version.split()[0]}, and so needs the source, which is "
            "missing or has changed since it was imported"
        )
    return compile_function(*source)


def compile_function(
    text: str,
    filename: str,
    line: int,
    qualname: str,
    free: tuple[str, ...],
    flags: int,
    *,
    imported: tuple[str, ...] = (),
) -> CodeType:
    """One `def` or lambda, in scopes that give its names the meaning that they had in its file."""
    import ast

    *outer, name = qualname.split(".")
    lambda_, indented = name == "<lambda>", text[0].isspace()
    node: Any = ast.parse(f"({text})" if lambda_ else f"if 1:\n{text}" if indented else text)
    node = node.body[0].body[0] if indented and not lambda_ else node.body[0]
    ast.increment_lineno(node, line - node.lineno)
    # The host has evaluated the signature's expressions already.
    function = node.value if lambda_ else node
    arguments = function.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for one in ast.walk(arguments):
        one.annotation = None  # type: ignore[attr-defined]
    function.name, function.returns, function.type_params = "<function>", None, []
    # Within a class, a name that begins with two underscores gets the class's name too.
    classes = [a for a, b in zip(outer, [*outer, ""][1:], strict=True) if "<" not in a + b]
    owner = classes[-1] if classes else "_"
    header = "".join(f"import {one}\n" for one in imported)
    tree: Any = ast.parse(f"{header}class {owner}:\n def _({', '.join(free)}): pass")
    tree.body[-1].body[0].body = [node]
    made: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
    for _ in range(3):
        made = next(one for one in made.co_consts if isinstance(one, CodeType))
    return made.replace(co_name=name)


def same(value: object) -> object:
    """Returns its argument, for a pickle that must call something to give a value."""
    return value


def cell() -> CellType:
    """An empty closure cell, which `assign` fills later."""
    noted(made := CellType())
    return made


def function(
    body: CodeType, home: ModuleType, cells: dict[str, CellType], about: dict[str, Any]
) -> FunctionType:
    """A function with `home` as its globals, and `about` as its attributes."""
    closure = tuple(cells[name] for name in body.co_freevars)
    made = FunctionType(body, vars(home), None, None, closure)
    for name, value in about.items():
        setattr(made, name, value)
    noted(made)
    return made


def lru_cache(wrapped: Any, parameters: dict[str, Any]) -> Any:
    """Wraps a function in an empty cache with the host's parameters."""
    import functools

    return noted(functools.lru_cache(**parameters)(wrapped))


def instance(kind: type, base: Any, *content: object) -> object:
    """Made by the built-in base, as the author's `__new__` and `__init__` have run already."""
    return base.__new__(kind, *content)


def fill(thing: Any, state: tuple[Any, Any, dict[str, Any], dict[str, Any]]) -> None:
    """Gives a bare instance its contents, past any __init__ or __setattr__ of its own."""
    base, items, attributes, slots = state
    if items is not None:
        base.__init__(thing, items)
    if attributes:
        vars(thing).update(attributes)
    for name, value in slots.items():
        object.__setattr__(thing, name, value)


def read_only(mapping: Any) -> Any:
    """A MappingProxyType, which a pickle cannot name."""
    return MappingProxyType(mapping)


def method(function: Any, owner: object) -> MethodType:
    """The function, bound to `owner`."""
    return MethodType(function, owner)


def view(mapping: dict[Any, Any], name: str) -> Any:
    """A mapping's keys, values or items, as `name` says."""
    return getattr(mapping, name)()


def numpy_scalar(kind: str, plain: object) -> object:
    """A reference that was computed with numpy does not oblige the image to have numpy."""
    numpy = find("numpy", "", False)
    return plain if isinstance(numpy, Absent) else getattr(numpy, kind)(plain)


def assign(owner: Any, name: str, value: object) -> None:
    """Sets a variable, cell or attribute, and notes the place so that it can be saved."""
    if not name.startswith("__") or name.endswith("defaults__"):
        _places.append((_variable, owner, name))
    _set(owner, name, value)


def _set(owner: Any, name: str, value: object) -> None:
    if isinstance(owner, type):
        type.__setattr__(owner, name, value)  # an author's metaclass has had its say on the host
    else:
        setattr(owner, name, value)


def overwrite(owner: Any, name: str, value: Any) -> None:
    """Change a variable of a module that has run here. A table is refilled, as it may be shared."""
    old = vars(owner).get(name)
    if type(old) is type(value) and isinstance(old, dict | set | list) and old is not value:
        old.clear()
        (old.extend if isinstance(old, list) else old.update)(value)
    else:
        assign(owner, name, value)


def keep(owner: Any, name: str, things: list[Any]) -> None:
    """For what has only to exist: a module, or a subclass, which its base holds weakly."""
    _kept.extend(things)
