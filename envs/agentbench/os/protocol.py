"""The text protocol of AgentBench v0.2's OS tasks. Its rules are upstream's; the words are ours."""

import re
from typing import Any

from ..dialogue import alternate
from ..history import Windowed

_RULES = """You operate a Linux machine for me. I give you a problem, and you solve it through its \
shell. Begin each reply with a "Think:" line, and end it with exactly one of three actions.

To run commands:

Think: why.

Act: bash

```bash
the commands
```

To say that the change I asked for is made:

Think: why.

Act: finish

To answer my question:

Think: why.

Act: answer(the answer alone)

Long output is cut short, so keep it small. No command can read from the keyboard."""
_EXAMPLE = [
    "\n\nThe first problem:\n\nHow many accounts on this machine have bash as their shell?",
    "Think: The accounts are listed in /etc/passwd.\n\nAct: bash\n\n```bash\ncat /etc/passwd\n```",
    "The shell printed:\n\nroot:x:0:0:root:/root:/bin/bash\ndaemon:x:1:1:dae\n[the rest is cut]",
    "Think: That was cut, so the shell should do the counting.\n\nAct: bash\n\n"
    "```bash\ngrep -c '/bash$' /etc/passwd\n```",
    "The shell printed:\n\n3",
    "Think: There are 3.\n\nAct: answer(3)",
]
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\][^\x07\x1b]*\x07|\x07")


class OsProtocol(Windowed):
    """A worked example, and then a script, an answer or a finish in each reply."""

    rounds: int = 8

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The rules, the example, and the problem."""
        task = f"The next problem is on a fresh machine:\n\n{prompt}"
        return alternate([_RULES + _EXAMPLE[0], *_EXAMPLE[1:], task])

    def parse(self, reply: str) -> dict[str, Any] | None:
        """The reply's script, answer or finish, or None if it has none."""
        return parse(reply)

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The output without terminal escapes, cut if it is over 800 characters."""
        output = _ESCAPES.sub("", info.get("output", observation))
        if len(output) > 800:
            output = output[:780] + "\n[the rest is cut]"
        return f"The shell printed:\n\n{output}" if output else "The shell printed nothing."


def parse(reply: str) -> dict[str, Any] | None:
    """The last `Act:` that can be recognised."""
    for act in reversed(re.findall(r"Act:\s*(.+)", reply)):
        word = act.lower()
        if word.startswith("bash"):
            return {"tool": "bash", "args": {"command": "\n\n".join(_blocks(reply))}}
        if word.startswith("finish"):
            return {"tool": "submit", "args": {}}
        if word.startswith("answer") and "(" in act and ")" in act:
            return {"tool": "submit", "args": {"answer": act[act.find("(") + 1 : act.rfind(")")]}}
    return None


def _blocks(reply: str) -> list[str]:
    blocks, end = [], 0
    while (start := reply.find("```bash\n", end)) >= 0:
        if (end := reply.find("\n```", start + 8)) < 0:
            break
        blocks.append(reply[start + 8 : end])
        end += 4
    return blocks
