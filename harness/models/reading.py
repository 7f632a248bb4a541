"""What any agent is given of a reply, whether it is built in or a program behind the relay."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

import pydantic_core

from harness.errors import ModelError, Undecided
from harness.models import text_calls
from harness.trajectory import ModelCall

Json = dict[str, Any]

_MOST_FILTERED = 3  # replies to one request


class Filtered(ModelError):
    """A content filter stops the reply to the task itself, before the model has written a word."""


def unfiltered(model: Any, messages: list[Json], settings: Json, first: bool) -> ModelCall:
    """A reply that a content filter has cut is asked for again. Raises Filtered if the model has
    written nothing, neither here nor before this `first` request, and otherwise Undecided."""
    for _ in range(_MOST_FILTERED):
        call: ModelCall = model.complete(messages, **settings)
        if call.cut != "content_filter":
            return call
        first = first and not (call.completion_tokens or call.text)
    problem = f"The provider's content filter has cut off {_MOST_FILTERED} replies in a row."
    if first:
        raise Filtered(problem)
    raise Undecided(f"{problem} The model had written tokens, which may be the cause.")


def after_thinking(reply: str) -> str:
    """Some templates put the opening tag in the prompt. One inside a block is a command's text."""
    reply = reply.replace("\r\n", "\n")
    thoughts, tag, rest = reply.partition("</think>")
    if reply.lstrip().startswith("<think>"):
        return rest
    return rest if tag and thoughts.count("```") % 2 == 0 else reply


def spoken(call: ModelCall) -> str:
    """A reply's text. Without any, the calls that end its reasoning, which it forgot to close."""
    thoughts = call.message.get("reasoning_content")
    if call.text.strip() or call.cut or not isinstance(thoughts, str):
        return call.text
    parts = reversed(thoughts.split("<tool_call>")[1:])
    last = [*itertools.takewhile(lambda part: part.rstrip().endswith("</tool_call>"), parts)]
    return "".join(f"<tool_call>{part}" for part in reversed(last))


def text_and_calls(call: ModelCall, tools: Sequence[Json]) -> tuple[str, list[Json]]:
    """What a reply says, and its whole tool calls. If `tools` were offered, those that the server
    has left in the text count too."""
    if calls := call.message.get("tool_calls"):
        # A server may close the last one's JSON itself, so that it only looks whole.
        return call.text, calls[:-1] if call.cut else calls
    text = after_thinking(spoken(call))
    if not (tools and (found := text_calls.find(text, tools, bool(call.cut)))):
        return call.text, []
    functions = ({"name": name, "arguments": given} for name, given in found)
    calls = [{"type": "function", "function": one} for one in functions]
    return text_calls.before_calls(text), calls


def arguments(function: Json) -> Json | None:
    """Of a call, or None if they are broken. Some servers encode them twice."""
    given = function.get("arguments") or "{}"
    try:
        for _ in range(3):
            if isinstance(given, str):
                given = json.loads(given.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
    return given if isinstance(given, dict) else None


def mended(function: Json, longest_name: int) -> Json:
    """A call that any API can carry, since providers refuse a history with broken JSON. Sound
    arguments keep their spelling."""
    name = re.sub(r"[^\w-]", "_", function.get("name") or "_", flags=re.ASCII)[:longest_name]
    try:
        text = json.dumps(arguments(function) or {}, ensure_ascii=False, allow_nan=False)
        pydantic_core.from_json(text.encode())  # which bounds the depth
    except (ValueError, RecursionError):
        return {"name": name, "arguments": "{}"}
    try:
        sound = isinstance(json.loads(function["arguments"]), dict)
    except (KeyError, ValueError, TypeError, RecursionError):
        sound = False
    return {"name": name, "arguments": function["arguments"] if sound else text}
