"""Take a class apart, into an empty class that any Python can make and the author's attributes."""

import abc
import collections
import dataclasses
import enum
import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any

from harness.guest import classes as guest_classes

# Python makes these for each class, and in another way in each version.
_AUTOMATIC = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__annotations__", "__slotnames__"),
    *("__orig_bases__", "__parameters__", "__static_attributes__", "__firstlineno__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__", "__annotate_func__", "__annotations_cache__"),
    *("__pydantic_parent_namespace__", "__signature__"),
}
# The same, unless the author wrote them.
_GENERATED = {
    *("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__", "__replace__"),
    *("__lt__", "__le__", "__gt__", "__ge__", "__match_args__"),
}
# pydantic derives these from the fields, and writes memory addresses into them.
UNSTABLE = {
    f"__pydantic_{one}__" for one in ("core_schema", "validator", "serializer", "decorators")
}
_DATACLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_SETTINGS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")


def empty(kind: Any, is_library: Callable[[str], bool]) -> tuple[Any, ...]:
    """How pickle makes the class without its attributes."""
    body = {key: getattr(kind, key) for key in ("__name__", "__module__", "__qualname__")}
    body["__doc__"] = None if dataclasses.is_dataclass(kind) else kind.__doc__
    if typing.is_typeddict(kind):
        keys = sorted(kind.__required_keys__), sorted(kind.__optional_keys__)
        return guest_classes.dict_class, (body, *keys)
    if _is_named_tuple(kind):
        return guest_classes.tuple_class, (body, kind._fields, list(kind._field_defaults.values()))
    meta: Any = type(kind)
    maker = next(one for one in meta.__mro__ if is_library(one.__module__))
    if issubclass(kind, enum.Enum):
        members = {name: one._value_ for name, one in kind.__members__.items()}
        if kind._member_type_ is not object and members != dict(kind.__members__):
            raise TypeError("its members differ from their values")
        return guest_classes.enum_class, (maker, meta, kind.__bases__, body, members)
    if "__orig_bases__" in vars(kind):
        body["__orig_bases__"] = kind.__orig_bases__
    return guest_classes.plain_class, (maker, meta, kind.__bases__, body)


def attributes(kind: Any, is_library: Callable[[str], bool]) -> dict[str, Any]:
    """What `empty` and `dataclass` do not make again."""
    if typing.is_typeddict(kind):
        return {}
    made = {"__subclasshook__"}
    if "__dataclass_fields__" in vars(kind):
        made |= _GENERATED
    if _is_named_tuple(kind):
        made |= {*vars(collections.namedtuple("Empty", kind._fields, rename=True))}
    if issubclass(kind, enum.Enum):
        made |= {key for key in vars(kind) if key[0] == key[-1] == "_"} | {*kind.__members__}
    return {
        key: value
        for key, value in vars(kind).items()
        if key not in _AUTOMATIC
        and type(value).__name__ != "member_descriptor"  # an instance's dict does for its slots
        and (key not in made or _is_authors(value, is_library))
    }


def member_attributes(member: enum.Enum) -> dict[str, Any]:
    """What an enum's own `__init__` gave the member."""
    return {key: value for key, value in vars(member).items() if not key[0] == key[-1] == "_"}


def dataclass(kind: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """What `make_dataclass` takes, if `@dataclass` was applied to this very class."""
    if "__dataclass_fields__" not in vars(kind):
        return None
    options = {key: getattr(kind.__dataclass_params__, key) for key in _DATACLASS_OPTIONS}
    bases = [getattr(base, "__dataclass_fields__", {}) for base in kind.__mro__[1:]]
    fields = {}
    for name, field in kind.__dataclass_fields__.items():
        if not any(field is base.get(name) for base in bases):
            settings = {key: getattr(field, key) for key in _FIELD_SETTINGS}
            settings["metadata"] = dict(field.metadata)
            given = {key: one for key, one in settings.items() if one is not dataclasses.MISSING}
            fields[name] = field._field_type.name, given  # noqa: SLF001 (no public name)
    return options, fields


def registered(kind: type) -> list[type]:
    """The classes that `kind.register` was told of."""
    if not isinstance(kind, abc.ABCMeta):
        return []
    found = [one() for one in abc._get_dump(kind)[0]]  # type: ignore[attr-defined]  # noqa: SLF001
    return sorted(filter(None, found), key=lambda one: one.__qualname__)


def _is_named_tuple(kind: type) -> bool:
    return kind.__bases__ == (tuple,) and "_field_defaults" in vars(kind)


def _is_authors(value: Any, is_library: Callable[[str], bool]) -> bool:
    function = getattr(value, "__func__", value)
    if not isinstance(function, FunctionType):
        return False
    home = function.__globals__.get("__name__", "")
    written = function.__code__.co_qualname.startswith("__create_fn__")  # by @dataclass
    return not (written or is_library(home) or home.startswith("namedtuple_"))
