"""A digest of a value that is the same in every process, as a pickle's bytes are not."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

_ATOMS = (str, int, float, bool, complex, type(None))


class Outline(NamedTuple):
    """A value as text that is equal for equal values."""

    text: str
    parts: tuple[Any, ...] = ()  # what the value holds that was set apart, in the text's order


def sha256(data: str | bytes | bytearray) -> str:
    """The hex digest of bytes, or of any text, even with half a surrogate pair."""
    return hashlib.sha256(
        data.encode(errors="surrogatepass") if isinstance(data, str) else data
    ).hexdigest()


class Outliner:
    """`reduce` is as for pickle. If `apart` gives a name, that stands for the object."""

    def __init__(
        self, reduce: Callable[[Any], Any], apart: Callable[[Any], str | None] = lambda thing: None
    ) -> None:
        self._reduce, self._apart = reduce, apart
        self._seen: dict[int, tuple[Any, Outline]] = {}

    def outline(self, value: Any) -> Outline:
        """The value's outline, made once for each object. It may hold cycles."""
        if type(value) in _ATOMS:
            return Outline(repr(value))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, Outline("cycle")
            self._seen[id(value)] = value, self.make(value)
        return self._seen[id(value)][1]

    def assume(self, value: Any, outline: Outline) -> None:
        """Has `outline` give this for the object from now on."""
        self._seen[id(value)] = value, outline

    def make(self, value: Any) -> Outline:
        """Outlines the value anew, whatever is known or assumed of it."""
        kind = type(value)
        if kind in (bytes, bytearray):
            return Outline(kind.__name__ + sha256(value))
        if kind in (list, tuple):
            return self._join(kind, [self.outline(one) for one in value])
        if kind in (set, frozenset, dict):  # a dict's order may be that of a set
            members = value.items() if kind is dict else value
            return self._join(kind, sorted(map(self.outline, members), key=lambda one: one.text))
        if (name := self._apart(value)) is not None:
            return Outline(name, (value,))
        if (reduced := self._reduce(value)) is NotImplemented:
            return Outline(getattr(value, "__qualname__", None) or repr(value))
        items = [list(one) if hasattr(one, "__next__") else one for one in reduced[3:]]
        return self.outline((*reduced[:3], *items))

    @staticmethod
    def _join(kind: type, members: list[Outline]) -> Outline:
        text = sha256(",".join([kind.__name__, *(one.text for one in members)]))
        parts = {id(part): part for one in members for part in one.parts}
        return Outline(text, tuple(parts.values()))
