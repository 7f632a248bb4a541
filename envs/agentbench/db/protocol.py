"""The text protocol of AgentBench v0.2's DB tasks. Its rules are upstream's; the words are ours."""

import re
from typing import Any

from ..dialogue import alternate
from ..history import Windowed

STATEMENTS = 15
_RULES = """You work on a MySQL database for me. I ask a question about a table, or ask for a \
change to it. In each reply, explain your thinking and then take exactly one of two actions.

To run one SQL statement, on one line and with no comments:

Action: Operation
```sql
SELECT `Some column` FROM `Some table`;
```

I run the first block, and send back what the server says.

To finish:

Action: Answer
Final Answer: ["first value", "second value"]

Each value must be exactly right. If I asked for a change, make it first; any answer will then do. \
A reply in neither form fails the task at once."""


class DbProtocol(Windowed):
    """Each reply holds an SQL statement or the final answer."""

    rounds = STATEMENTS + 1

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The rules, and the question without its paragraph on tools."""
        # The prompt's last paragraph is about the tools.
        return alternate([_RULES, "Understood.", prompt.rpartition("\n\n")[0]])

    def parse(self, reply: str) -> dict[str, Any] | str | None:
        """The reply's statement or answer. Past STATEMENTS, only an answer counts."""
        if self._round <= STATEMENTS:
            return parse(reply)
        # One statement too many is no bad reply: the rounds run out.
        return parse(reply, may_operate=False) or (parse(reply) and "No statements are left.")

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The result, cut to 800 characters."""
        return observation[:800] + "[TRUNCATED]" if len(observation) > 800 else observation


def parse(reply: str, may_operate: bool = True) -> dict[str, Any] | None:
    """The first `Action:` decides whether it is a statement. Anything else needs an answer."""
    if may_operate and reply.partition("Action: ")[2].startswith("Operation\n"):
        query, closed, _ = reply.partition("```sql\n")[2].partition("\n```")
        query = query.strip().replace("\n", " ")
        return {"tool": "sql", "args": {"query": query}} if closed else None
    found = re.search(r"\nFinal Answer:(.*)", reply)
    return found and {"tool": "submit", "args": {"answer": found[1]}}
