"""Rebuild the classes that the host sent. values.py loads them, and the rest."""

from __future__ import annotations

from harness.guest.values import noted, registered_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def plain_class(maker: Any, meta: type, bases: tuple[type, ...], body: dict[str, Any]) -> type:
    """`maker` is the nearest metaclass that is a library's: the author's own has run already."""
    name = body.pop("__name__")
    return _placed(maker.__new__(meta, name, bases, body), body)


def enum_class(
    maker: Any, meta: type, bases: tuple[type, ...], body: dict[str, Any], members: dict[str, Any]
) -> type:
    """An Enum with these members. `maker` is the standard library's metaclass."""
    name = body.pop("__name__")
    namespace = maker.__prepare__(name, bases)
    for key, value in (body | members).items():
        namespace[key] = value
    return _placed(maker.__new__(meta, name, bases, namespace), body)


def tuple_class(body: dict[str, Any], fields: tuple[str, ...], defaults: list[Any]) -> type:
    """A named tuple with the attributes in `body`."""
    import collections

    made = collections.namedtuple(body.pop("__name__"), fields, rename=True, defaults=defaults)  # type: ignore[misc]
    return _placed(made, body)


def dict_class(body: dict[str, Any], required: list[str], optional: list[str]) -> type:
    """A TypedDict with these keys. Their types come later, through `annotate`."""
    import typing

    maker: Any = typing.TypedDict
    keys = dict.fromkeys(required, object) | dict.fromkeys(optional, typing.NotRequired[object])
    return _placed(maker(body.pop("__name__"), keys), body)


def _placed(made: type, body: dict[str, Any]) -> type:
    """Put a class where pickle looks for it, since a toolkit's state may hold its instances."""
    for name in ("__module__", "__qualname__", "__doc__"):
        type.__setattr__(made, name, body[name])
    if "." not in made.__qualname__:
        vars(registered_module(made.__module__)).setdefault(made.__qualname__, made)
    noted(made)
    return made


def make_dataclass(owner: Any, name: str, value: tuple[dict[str, Any], dict[str, Any]]) -> None:
    """Have this Python write the methods that `@dataclass` wrote on the host."""
    import dataclasses
    import typing

    options, fields = value
    kinds = {"_FIELD_CLASSVAR": typing.ClassVar, "_FIELD_INITVAR": dataclasses.InitVar}
    before = {key: vars(owner)[key] for key in fields if key in vars(owner)}
    annotations = {}
    for key, (kind, settings) in fields.items():
        annotations[key] = kinds.get(kind, object)
        type.__setattr__(owner, key, dataclasses.field(**settings))
    type.__setattr__(owner, "__annotations__", annotations)
    dataclasses.dataclass(owner, **options)
    for key, kept in before.items():
        type.__setattr__(owner, key, kept)


def annotate(owner: Any, name: str, annotations: dict[str, Any]) -> None:
    """Sets a class's annotations, and the types of its dataclass fields to match."""
    setattr(owner, name, annotations)
    for key, field in vars(owner).get("__dataclass_fields__", {}).items():
        field.type = annotations.get(key, field.type)


def register(owner: Any, name: str, subclasses: list[type]) -> None:
    """Makes the classes virtual subclasses of the abstract `owner` again."""
    for one in subclasses:
        owner.register(one)
