"""The C halves of `json`, `pickle` and `signal`.

The modules themselves, with the `re`, `enum` and `collections` that they import, would double the
time of the guest's imports in every container.
"""

from __future__ import annotations

import _json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import Any
else:
    import _signal as signal

__all__ = ["dumps", "loads", "signal", "unpickle"]


class _Reading:
    """The settings that the scanner takes from a JSONDecoder."""

    strict, object_hook, object_pairs_hook, parse_float, parse_int = True, None, None, float, int

    def __init__(self, constant: Callable[[str], Any]) -> None:
        self.parse_constant = constant


def _refuse(value: object) -> None:
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def dumps(value: Any, default: Callable[[Any], Any] = _refuse) -> str:
    """As `json.dumps`."""
    text = _json.encode_basestring_ascii
    encode = _json.make_encoder({}, default, text, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def loads(text: str, parse_constant: Callable[[str], Any] = float) -> Any:
    """As `json.loads`, but no space may surround the value."""
    try:
        value, end = _json.make_scanner(_Reading(parse_constant))(text, 0)  # type: ignore[arg-type]
    except (StopIteration, SystemError):  # the second stands for an error class that is not loaded
        end = -1
    if end != len(text):
        raise ValueError(f"not JSON: {text[:200]!r}")
    return value


def unpickle(data: bytes) -> Any:
    """As `pickle.loads`."""
    # The C half imports `functools` for `partial` alone, which is the C half of that.
    stand_in = __import__("_functools")
    sys.modules.setdefault("functools", stand_in)
    try:
        import _pickle
    finally:
        if sys.modules["functools"] is stand_in:
            del sys.modules["functools"]
    return _pickle.loads(data)
