"""Tool calls that a server has left in a reply's text, in the form that the model was taught."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

Call = tuple[str, str]  # a name, and the arguments as JSON text

_OPENS = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|(?=<function=)")
_FUNCTION = re.compile(r"\s*<function=([\w.-]+)>(.*)</function>", re.S)
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.S)  # Qwen3-Coder
_PAIR = re.compile(r"<arg_key>([\w.-]+)</arg_key>\s*<arg_value>(.*?)</arg_value>", re.S)  # GLM
_NAMED = re.compile(r"\s*([\w.-]+)\s*(?:\[ARGS\]|(?=<arg_key>))(.*)", re.S)  # Mistral, GLM
_MOST_PARTS = 100


def find(text: str, tools: Sequence[dict[str, Any]] = (), cut: bool = False) -> list[Call]:
    """The calls in a reply. If it was `cut` off, its last one counts only with its closing tag."""
    before, *parts = _OPENS.split(text, _MOST_PARTS)
    if cut and parts and "</tool_call>" not in parts[-1]:
        parts.pop()
    if found := [call for part in parts for call in _read(part, tools)]:
        return found
    # Llama's have no tag. Without one, an object is a call only if it names a tool.
    names = [tool["function"]["name"] for tool in tools]
    return [] if cut else [call for call in _objects(before) if call[0] in names]


def before_calls(text: str) -> str:
    """What a reply says before its calls."""
    said = _OPENS.split(text, 1)[0].strip()
    return "" if said.startswith(("{", "[")) else said


def _read(part: str, tools: Sequence[dict[str, Any]]) -> Iterator[Call]:
    if not (named := _FUNCTION.match(part) or _NAMED.match(part)):
        yield from _objects(part)
        return
    name, body = named[1], named[2].partition("</tool_call>")[0].strip()
    if body.startswith("{"):
        yield name, body
        return
    schema: dict[str, Any]
    schema = next((one["function"] for one in tools if one["function"]["name"] == name), {})
    kinds = schema.get("parameters", {}).get("properties", {})
    pairs = _PARAMETER.findall(body) or _PAIR.findall(body)
    yield name, json.dumps({key: _typed(value, kinds.get(key)) for key, value in pairs})


def _typed(value: str, schema: dict[str, Any] | None) -> Any:
    """These forms spell a string and a number alike."""
    options = [schema, *schema.get("anyOf", ())] if schema else []
    text = any(one.get("type") == "string" for one in options)
    if not text and (schema or value.startswith(("[", "{"))):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _objects(text: str) -> Iterator[Call]:
    try:
        value = json.JSONDecoder(strict=False).raw_decode(text.lstrip())[0]
    except (ValueError, RecursionError):
        return
    for one in value if isinstance(value, list) else [value]:
        if isinstance(one, dict) and isinstance(one.get("name"), str):
            given = one.get("arguments", one.get("parameters", {}))
            yield one["name"], given if isinstance(given, str) else json.dumps(given)
