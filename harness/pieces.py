"""JSON that is held once, however many values repeat it.

Each request of an episode repeats the chat so far, and its token ids. So a bulky value is kept as
its JSON text, cut into pieces at places that the text itself decides. Equal stretches then give
equal pieces wherever they stand, and a process holds one of each. Pieces are joined into a tree
in the same way, so a value that differs a little from an earlier one adds only a few.
"""

import bisect
import hashlib
import json
import re
import secrets
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Path = tuple[str | int, ...]  # the keys and indexes that lead to a part of a value

DIGEST_BYTES = 16
_BULKY = 256  # characters of JSON
_SHORTEST, _USUAL, _LONGEST = 256, 1024, 4096  # of a piece of text; an image is always one piece
_FAN_OUT, _MOST_PARTS = 8, 32
_BLOCK = 1 << 16  # bytes that are hashed at once
_IMAGE = re.compile(rb";base64,([A-Za-z0-9+/=]{64,})")


class Piece:
    """Some ASCII `text`, or else other pieces in a row. Make one with `leaf` or `joined`."""

    __slots__ = ("__weakref__", "digest", "parts", "text")

    def __init__(self, digest: bytes, text: bytes, parts: tuple["Piece", ...]) -> None:
        self.digest, self.text, self.parts = digest, text, parts

    def __reduce__(self) -> tuple[Any, ...]:
        return (joined, (self.parts,)) if self.parts else (leaf, (self.text,))

    def texts(self) -> Iterator[str]:
        """All of its text, a little at a time."""
        waiting = [self]
        while waiting:
            if (one := waiting.pop()).parts:
                waiting += reversed(one.parts)
            else:
                yield one.text.decode()


_held: weakref.WeakValueDictionary[bytes, Piece] = weakref.WeakValueDictionary()


def held(digest: bytes) -> Piece | None:
    """The piece with this digest, if some value in this process has it."""
    return _held.get(digest)


def digest_of(content: bytes, is_text: bool) -> bytes:
    """Of a piece's text, or of its parts' digests in a row."""
    return hashlib.sha256((b"t" if is_text else b"p") + content).digest()[:DIGEST_BYTES]


def leaf(text: bytes) -> Piece:
    """The piece with this text."""
    digest = digest_of(text, True)
    return _held.get(digest) or _held.setdefault(digest, Piece(digest, text, ()))


def joined(parts: Sequence[Piece]) -> Piece:
    """The piece with these parts."""
    digest = digest_of(b"".join([one.digest for one in parts]), False)
    return _held.get(digest) or _held.setdefault(digest, Piece(digest, b"", tuple(parts)))


def bulk(value: Any) -> Piece | None:
    """A value's JSON as a piece, or None if it is too short to be worth one."""
    text = json.dumps(value).encode()
    if len(text) < _BULKY:
        return None
    row, start = [], 0
    for image in _IMAGE.finditer(text):
        row += [*map(leaf, _cut(text[start : image.start(1)])), leaf(image[1])]
        start = image.end()
    row += map(leaf, _cut(text[start:]))
    while len(row) > 1:
        row = [joined(run) if len(run) > 1 else run[0] for run in _runs(row)]
    return row[0]


def _cut(text: bytes) -> Iterator[bytes]:
    marks, start = _marks(text) if len(text) > _USUAL else [], 0
    while len(text) - start > _USUAL:
        least, most = start + _SHORTEST, start + _LONGEST
        at = bisect.bisect_left(marks, least)
        if at < len(marks) and marks[at] <= most:
            end = marks[at]
        elif (end := text.find(b"}, {", least, most)) < 0:  # monotonous text has no marks
            end = most
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def _marks(text: bytes) -> list[int]:
    """The places at which the next 16 bytes have a rare hash."""
    import numpy as np

    words = np.ndarray((len(text) - 7,), "<u8", text, strides=(1,))
    first, second = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
    found: list[int] = []
    for start in range(0, len(words) - 8, _BLOCK):
        some = words[start : start + _BLOCK + 8]
        hashes = some[:-8] * first + some[8:] * second
        found += (np.flatnonzero(hashes < np.uint64((1 << 64) // _USUAL)) + start).tolist()
    return found


def _runs(row: list[Piece]) -> Iterator[list[Piece]]:
    run: list[Piece] = []
    for piece in row:
        run.append(piece)
        if len(run) == _MOST_PARTS or (len(run) > 1 and piece.digest[0] % _FAN_OUT == 0):
            yield run
            run = []
    if run:
        yield run


def replaced(value: Any, path: Path, new: Any) -> Any:
    """`value` with `new` at `path`. Only the containers on the way are copied."""
    if not path:
        return new
    own = list(value) if isinstance(value, list) else dict(value)
    own[path[0]] = replaced(value[path[0]], path[1:], new)  # type: ignore[index]
    return own


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Packed:
    """A JSON value that cannot be changed. `outline` is its text, with null in each of `holes`."""

    outline: str
    holes: tuple[tuple[Path, Piece], ...] = ()

    @classmethod
    def of(cls, value: Any, holes: Iterable[tuple[Path, Piece | None]]) -> "Packed":
        """`holes` has the `bulk` of some parts of `value`."""
        kept = tuple((path, piece) for path, piece in holes if piece)
        for path, _ in kept:
            value = replaced(value, path, None)
        return cls(json.dumps(value), kept)

    def filled(self, fill: Callable[[Piece], Any]) -> Any:
        """A new copy of the value, with what `fill` gives in each hole."""
        value = json.loads(self.outline)
        for path, piece in self.holes:
            value = replaced(value, path, fill(piece))
        return value

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Packed) and (self.outline, self.holes) == (other.outline, other.holes):
            return True
        return bool(opened(self) == opened(other))

    def __repr__(self) -> str:
        return repr(opened(self))

    def __deepcopy__(self, memo: object) -> "Packed":
        return self


def opened(value: Any) -> Any:
    """A new copy of a Packed's value. Any other value is given as it is."""
    if not isinstance(value, Packed):
        return value
    return value.filled(lambda piece: json.loads("".join(piece.texts())))


@dataclass(frozen=True)
class Runs:
    """For `streamed`: the items of several lists, none of them empty, as one list."""

    lists: Iterable[Any]


def streamed(value: Any) -> Iterator[str]:
    """What `json.dumps` gives, a little at a time, so that the whole is never in memory.

    Anywhere in `value`, a Packed or a Piece stands for its JSON, an iterator or Runs for a list,
    and a function for what it returns when its turn comes.
    """
    if isinstance(value, Piece):
        yield from value.texts()
    elif isinstance(value, Packed):
        yield from streamed(value.filled(lambda piece: piece))
    elif callable(value):
        yield from streamed(value())
    elif isinstance(value, Iterator | Runs):
        yield "["
        for number, item in enumerate(value.lists if isinstance(value, Runs) else value):
            yield ", " if number else ""
            texts = streamed(item)
            yield from ["".join(texts)[1:-1]] if isinstance(value, Runs) else texts
        yield "]"
    else:
        yield from _around_the_rest(value)


def _around_the_rest(value: Any) -> Iterator[str]:
    mark, later = secrets.token_hex(16), []

    def put_off(part: Any) -> str:
        if not (isinstance(part, Piece | Packed | Iterator | Runs) or callable(part)):
            raise TypeError(f"Object of type {type(part).__name__} is not JSON serializable")
        later.append(part)
        return mark

    first, *others = json.dumps(value, default=put_off).split(f'"{mark}"')
    yield first
    for part, text in zip(later, others, strict=True):
        yield from streamed(part)
        yield text


def plain(value: Any) -> Any:
    """The JSON value that `streamed` would write."""
    return json.loads("".join(streamed(value)))
