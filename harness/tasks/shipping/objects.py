"""How to pickle the objects that ordinary code holds, and that pickle refuses or would change."""

import copyreg
import dataclasses
import functools
import gc
import importlib.util
import marshal
import struct
import sys
import typing
import weakref
from types import CellType, MappingProxyType, MethodType
from typing import Any

from harness.guest import values
from harness.tasks.shipping.functions import Code
from harness.tasks.tools import Tool

LRU_CACHE: Any = type(functools.cache(id))
_HOSTS = ("__module__", "__signature__", "__annotations__", "__annotate__", "__type_params__")
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
_VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}


def reduce(thing: Any) -> tuple[Any, ...] | None:
    """As `__reduce__` would give it, or None if the object's own will do."""
    kind = type(thing)
    if kind is Code:
        return values.code, (importlib.util.MAGIC_NUMBER, marshal.dumps(thing.code), thing.source)
    if kind is CellType:
        return values.cell, ()
    if kind is MethodType:
        return values.method, (thing.__func__, thing.__self__)
    if kind in (staticmethod, classmethod):
        return kind, (thing.__func__,)
    if kind is property:
        return property, (thing.fget, thing.fset, thing.fdel)
    if kind is functools.cached_property:
        return kind, (thing.func,), {"attrname": thing.attrname}
    if kind is LRU_CACHE:
        return values.lru_cache, (thing.__wrapped__, thing.cache_parameters())
    if kind is Tool:
        # Its hints are the host's business, and where its Dockerfile lies is nobody's.
        state = {key: one for key, one in vars(thing).items() if key not in _HOSTS}
        state["own_sandbox"] = thing.own_sandbox and dataclasses.replace(
            thing.own_sandbox, dockerfile=None
        )
        return copyreg.__newobj__, (Tool,), state  # type: ignore[attr-defined]
    if kind is MappingProxyType:
        return values.read_only, (*gc.get_referents(thing),)
    if kind in _VIEWS:
        return values.view, (*gc.get_referents(thing), _VIEWS[kind])
    if kind is weakref.WeakKeyDictionary:
        return kind, (dict(thing),)
    if kind is struct.Struct:
        return kind, (thing.format,)
    if kind is typing.ForwardRef:
        return kind, (thing.__forward_arg__,)
    if kind is typing.TypeVar:
        return kind, (thing.__name__,)
    if kind is typing.NewType:
        return kind, (thing.__name__, thing.__supertype__)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(thing, numpy.number | numpy.bool_ | numpy.str_):
        plain = thing.item()
        if not isinstance(plain, numpy.generic):
            return values.numpy_scalar, ("bool_" if type(plain) is bool else kind.__name__, plain)
    return None


def plain_instance(thing: Any) -> tuple[Any, ...] | None:
    """An instance of an author's class, unless a class says how to pickle it.

    pickle would run the author's `__new__` or `__setitem__` again, on values that they have made.
    """
    bases: list[Any] = list(type(thing).__mro__)
    base = next(one for one in bases if one.__module__ == "builtins")
    if any(name in vars(one) for one in bases[: bases.index(base)] for name in _PICKLING):
        return None
    state: Any = object.__getstate__(thing)
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    items, content = None, ()
    if base in (dict, list, set):
        items = base.copy(thing)
    elif base in (int, float, complex, str, bytes, tuple):
        content = base.__getnewargs__(thing)
    elif issubclass(base, BaseException):
        content = thing.args
    elif base is not object:
        return None
    state = base, items, attributes, slots
    return values.instance, (type(thing), base, *content), state, None, None, values.fill
