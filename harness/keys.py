"""Keep keys out of everything that is stored or printed."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

_NAME = re.compile(
    r"(^|_|-)(api_?key|key|key_id|token|secret|password|credentials|headers|authorization)$", re.I
)
_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")  # of environment variables
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s@]{1,500}@")
# A reply may well hold a short stand-in key such as "not-needed" as a word of its own.
_SHORTEST_IN_MESSAGES, _SHORTEST_IN_RECORDS = 8, 16


def is_secret(name: str) -> bool:
    """Whether a setting of this name holds a key. A price for each token is none."""
    return bool(_NAME.search(name)) and not name.endswith("_per_token")


def public(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` without keys, and without the passwords in addresses."""
    return {
        name: public(value)
        if isinstance(value, Mapping)
        else _IN_ADDRESS.sub("", value)
        if isinstance(value, str)
        else value
        for name, value in settings.items()
        if not is_secret(name)
    }


def scrub(text: str, settings: Mapping[str, Any]) -> str:
    """An error message without any key of the environment's or of `settings`."""
    for key in _keys(settings, _SHORTEST_IN_MESSAGES):
        text = text.replace(key, "[key]")
    return _IN_ADDRESS.sub("", text)


def any_in(data: bytes) -> bool:
    """Whether a key of the environment's stands in `data`."""
    return any(os.fsencode(key) in data for key in _keys({}, _SHORTEST_IN_RECORDS))


def scrubbed_json(value: Any, settings: Mapping[str, Any]) -> Any:
    """A copy of `value` that is strict JSON, with "[key]" in place of each known key."""
    # Half a surrogate pair, as in a reply that was cut off, could be neither sent nor exported.
    text = json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace").decode()
    for key in _keys(settings, _SHORTEST_IN_RECORDS):
        if not key.isdigit():  # or it might be a number in the document
            text = text.replace(json.dumps(key, ensure_ascii=False)[1:-1], "[key]")
    return json.loads(text, parse_constant=str)


def _keys(settings: Mapping[str, Any], shortest: int) -> list[str]:
    named = {name: os.environ[name] for name in os.environ if name.endswith(_ENDINGS)}
    found = {*named.values(), *_within(settings, secret=False)}
    return sorted((key for key in found if len(key) >= shortest), key=len, reverse=True)


def _within(settings: Mapping[str, Any], secret: bool) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _within(value, secret or is_secret(name))
        elif isinstance(value, str) and (secret or is_secret(name)):
            yield value.removeprefix("Bearer ")
