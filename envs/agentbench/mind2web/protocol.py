"""Mind2Web's text protocol in AgentBench v0.2. The three demonstrations are upstream's."""

import json
import re
from typing import Any

from harness import TextProtocol
from harness.tasks import data

from .. import supplied
from ..dialogue import alternate, call

PROMPT = (
    "Choose the next action of a task on a web page. The candidate elements come a few at a time, "
    "and your last choice counts."
)
_FORM = """

Reply with a "Thought:" line and an "Answer:" line with the letter. Unless that is A, add an \
"Action:" line with CLICK, SELECT or TYPE, and for the last two a "Value:" line."""


class Mind2webProtocol(TextProtocol):
    """Every round starts a fresh history."""

    name = "agentbench"

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The first round. The demo split is played without demonstrations."""
        self._shots = [] if self._inner.task.labels["split"] == "demo" else demonstrations()
        return alternate([self.observe(prompt.removeprefix(PROMPT).strip(), info)])

    def parse(self, reply: str) -> dict[str, Any]:
        """The reply's choice. Every reply counts as one."""
        return parse(reply)

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The round, and the form of a reply."""
        return observation + _FORM

    def window(self, messages: list[dict[str, Any]], /) -> list[dict[str, Any]]:
        """The demonstrations, and the latest round alone."""
        return alternate([*self._shots, messages[-1]["content"]])


def demonstrations() -> list[str]:
    """They are shown before each question, and are never tasks."""
    data.require("agentbench/mind2web")
    path = data.folder("agentbench") / "mind2web/prompt/llm_prompt_cot.json"
    with supplied.reading(path):
        return [one["content"] for one in json.loads(path.read_bytes())[:-1]]  # less a blank slot


def parse(reply: str) -> dict[str, Any]:
    """The choice that a reply makes. A reply with no letter chooses A."""
    letter, operation, value = (
        found[1] if (found := re.search(pattern, reply)) else ""
        for pattern in (r"Answer: ([A-F])", r"Action: (CLICK|SELECT|TYPE)", r"Value: (.{0,9999})")
    )
    value = value.strip().encode(errors="replace").decode()
    return call("choose", letter=letter or "A", operation=operation or None, value=value)
