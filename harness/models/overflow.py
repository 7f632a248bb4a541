"""Tell that a prompt has outgrown its model, whatever the server says of it.

A message that plainly speaks of the prompt's size settles it. Any other refusal is put to a test
with `stand_in`, and a server that cuts the prompt in silence is found out by its token count.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

Body = dict[str, Any]

STATUSES = (400, 413, 422)  # with which a server may turn a long prompt down
_WINDOW = re.compile(r"context[ _-](length|window|size|limit)|max(imum)?[ _]model[ _]len", re.I)
_TOO_MUCH = re.compile(
    r"\b(prompt|input|request|messages?|conversation|sequence)\b[^.]{0,60}"
    r"(too (long|large|big)|longer than|exceed[^.]{0,40}(length|tokens?)\b)"
    r"|max(imum)?( allowed)? (prompt|input|sequence) (length|tokens)|too many (input )?tokens",
    re.I,
)
_RATE = re.compile(r"per (minute|hour|day)|rate.limit|quota", re.I)  # of the account's tokens
# Tokenizers give a text about as many tokens as it has of the first, and fewer than of the second.
_AT_LEAST = re.compile(r"[A-Za-z]+|\d{1,3}")
_AT_MOST = re.compile(r"[A-Za-z]{1,6}|\S")
_IMAGE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
_IMAGE_STAND_IN = " image" * 1500
_WORDS = (" a", " to", " the", " word", " ready", " simple")  # one token each, in any vocabulary
_LEAST_WINDOW = 1024  # half of Ollama's smallest, which is what it keeps


def is_named(status: int, message: str) -> bool:
    """Whether an error says that the prompt is too long."""
    if _RATE.search(message):
        return False
    if status in STATUSES:
        return status == 413 or bool(_WINDOW.search(message) or _TOO_MUCH.search(message))
    return status == 500 and bool(_WINDOW.search(message))


def size(body: Body) -> int:
    """The length of a request's messages, for comparing it with another's."""
    return len(_spelled(body))


def stand_in(body: Body, ending: str) -> list[Body]:
    """Messages that are no shorter than the request's, and hold nothing else to object to."""
    text = _spelled(body)
    count = len(_AT_MOST.findall(text))
    word = next((one for one in _WORDS if len(one) * count >= len(text)), _WORDS[-1])
    return [{"role": "user", "content": f"{word * max(count, len(text) // len(word))}\n{ending}"}]


def falls_short(body: Body, counted: int, known: dict[int, int]) -> bool:
    """Whether a server counted far fewer tokens than the messages must have.

    `known` keeps each text's count by its hash, as every request repeats the history.
    """
    least = 0
    for text in _texts(body):
        if (key := hash(text)) not in known:
            known[key] = len(_AT_LEAST.findall(text))
        least += known[key]
    return counted < 0.8 * least


def is_a_window(counted: int, sound_counts: set[int]) -> bool:
    """Whether a count that falls short is that of a cut prompt, for some servers make theirs up.

    It is if the server's earlier ones were sound, or if it is next to a power of two.
    """
    round_one = any((counted + offset).bit_count() == 1 for offset in range(-4, 2))
    return counted > _LEAST_WINDOW and (round_one or bool(sound_counts - {counted}))


def _spelled(body: Body) -> str:
    text = json.dumps(body["messages"], ensure_ascii=False, default=str)
    return _IMAGE.sub(_IMAGE_STAND_IN, text)


def _texts(body: Body) -> Iterator[str]:
    """Without the model's thoughts, which a chat template may leave out."""
    for message in body["messages"]:
        content = message.get("content") or ""
        for part in content if isinstance(content, list) else [{"text": content}]:
            text = str(part.get("text") or "") if isinstance(part, dict) else ""
            yield text.rpartition("</think>")[2] if message.get("role") == "assistant" else text
