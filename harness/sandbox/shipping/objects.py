"""How to pickle the objects that ordinary code holds, and that pickle refuses or would change."""

import copyreg
import dataclasses
import functools
import importlib.util
import marshal
import sys
import typing
import weakref
from types import CellType, MappingProxyType, MethodType
from typing import Any

from harness.guest import values
from harness.sandbox.shipping.functions import Code
from harness.tools import Tool

LRU_CACHE: Any = type(functools.cache(id))
_HOSTS = ("__module__", "__signature__", "__annotations__", "__annotate__", "__type_params__")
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
        state["annex"] = thing.annex and dataclasses.replace(thing.annex, dockerfile=None)
        return copyreg.__newobj__, (Tool,), state  # type: ignore[attr-defined]
    if kind is MappingProxyType:
        return values.read_only, (dict(thing),)
    if kind in _VIEWS:
        return values.view, (dict(thing.mapping), _VIEWS[kind])
    if kind is weakref.WeakKeyDictionary:
        return kind, (dict(thing),)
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
