"""Between the messages that a program holds and those that the model is sent.

A reply loses much on its way through another API and back: its reasoning, its signatures and the
spelling of its arguments. Providers demand the first two, and a trainer's sequence breaks at the
third. So the program gets only the text and the calls, and where it repeats them, the model is sent
its own reply again.
"""

import secrets
from typing import Any

from harness.models import reading
from harness.trajectory import ModelCall

Json = dict[str, Any]

_LONGEST_NAME = 128  # of a tool, as in allowed.py


class History:
    """One episode's replies. `note` starts each request's system message."""

    def __init__(self, note: str | None = None) -> None:
        self._note = [note] if note else []
        self._replies: dict[tuple[str, ...], Json] = {}  # by `_key` of what the program was given
        self._ids: dict[str, str] = {}  # {a call's id for the program: its id for the model}

    def hand_over(self, call: ModelCall, tools: list[Json], most_calls: int) -> Json:
        """The reply as the program gets it. Its calls have ids that no other call has."""
        text, calls = reading.text_and_calls(call, tools)
        own: Json = call.message | {"content": text}
        own.pop("tool_calls", None)
        handed: Json = {"role": "assistant", "content": text or None}
        for made in calls[:most_calls]:
            name = f"call_{secrets.token_hex(12)}"
            taken = {one["id"] for one in own.get("tool_calls", ())} | {None, ""}
            self._ids[name] = name if made.get("id") in taken else made["id"]
            function = {"type": "function", "function": _mended(made.get("function") or {})}
            own.setdefault("tool_calls", []).append(made | function | {"id": self._ids[name]})
            handed.setdefault("tool_calls", []).append({"id": name, **function})
        self._replies[_key(handed.get("tool_calls", []), text)] = own
        return handed

    def for_model(self, messages: list[Json], vision: bool) -> list[Json]:
        """A request's messages (allowed.py), in a form that any provider and template takes.

        That is one system message at most, the user's texts in a row as one string, and images
        only from the user.
        """
        system: list[str] = []
        found: list[Json] = []
        images: list[Json] = []  # of the latest tool results
        for message in messages:
            role, text = message["role"], text_of(message)
            own = [part for part in message["content"] if part["type"] == "image_url"]
            if own and not vision:
                text, own = f"{text}\n[images that you cannot see: {len(own)}]", []
            if images and role != "tool":
                found.append(_from_user("The tools' images:", images))
                images = []
            if role in ("system", "developer") and not found:
                system.append(text)
            elif role == "assistant":
                found.append(self._reply(message.get("tool_calls", []), text))
            elif role == "tool":
                name = message.get("tool_call_id", "")
                result = {
                    "tool_call_id": self._ids.get(name, name),
                    "content": text or "(no output)",
                }
                found.append({"role": "tool", **result})
                images += own
            elif found and found[-1]["role"] == "user" and isinstance(found[-1]["content"], str):
                found[-1] = _from_user(f"{found[-1]['content']}\n\n{text}", own)
            else:
                found.append(_from_user(text, own))
        if images:
            found.append(_from_user("The tools' images:", images))
        opening = "\n\n".join(filter(None, self._note + system))
        return [{"role": "system", "content": opening}, *found] if opening else found

    def _reply(self, calls: list[Json], text: str) -> Json:
        reply = self._replies.get(_key(calls, text))
        if not reply:  # the program wrote it, or has dropped some of its calls
            reply = {"role": "assistant", "content": text}
            for call in calls:
                own: Json = {"id": self._ids.get(call["id"], call["id"])}
                own["function"] = _mended(call["function"])
                reply.setdefault("tool_calls", []).append(call | own)
        return reply if calls or reply["content"] else reply | {"content": "(empty)"}


def text_of(message: Json) -> str:
    """The text of a message that allowed.py has passed."""
    return "\n".join(part["text"] for part in message["content"] if part["type"] == "text")


def _key(calls: list[Json], text: str) -> tuple[str, ...]:
    return ("calls", *(call["id"] for call in calls)) if calls else ("text", text.strip())


def _from_user(text: str, images: list[Json]) -> Json:
    text = text or "(empty)"  # providers refuse an empty message
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *images] if images else text,
    }


def _mended(function: Json) -> Json:
    return reading.mended(function, _LONGEST_NAME)
