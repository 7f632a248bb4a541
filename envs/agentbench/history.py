"""AgentBench's history window."""

import itertools
from typing import Any

from harness import TextProtocol

MAX_SEGMENTS = 3500


def segments(text: str) -> int:
    """Its stand-in for tokens: up to 7 letters, or any other character but a space or newline."""
    count = 0
    for letters, run in itertools.groupby(text, str.isalpha):
        characters = list(run)
        count += -(-len(characters) // 7) if letters else sum(c not in " \n" for c in characters)
    return count


def window(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first message, then the newest that fit, starting with one of the model's."""
    first, start = history[0], len(history)
    total = segments(first["content"])
    while start > 1:
        total += segments(history[start - 1]["content"])
        if total >= MAX_SEGMENTS:
            break
        start -= 1
    if start < len(history) and history[start]["role"] == "user":
        start += 1
    if start > 1:
        notice = f"\n\n[NOTICE] The {start - 1} oldest messages after this one are left out."
        first = first | {"content": first["content"] + notice}
    return [first, *history[start:]]


class Windowed(TextProtocol):
    """A text protocol whose model sees only AgentBench's window of the history."""

    name = "agentbench"

    def window(self, messages: list[dict[str, Any]], /) -> list[dict[str, Any]]:
        """Leaves out the oldest rounds that do not fit."""
        return window(messages)
