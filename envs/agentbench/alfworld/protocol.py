"""ALFWorld's text protocol in AgentBench v0.2. The worked examples are upstream's."""

import json
import math
import re
from collections import Counter
from typing import Any

from harness import TextProtocol, UsageError
from harness.tasks import data

from .. import history
from ..dialogue import alternate, call
from .inside.game import LIST

PROMPT = (
    "You are in a house, and have a task to do there. After each action you are told what happened "
    'and which actions are available. "Nothing happens." means that yours was not one of them.'
)
_FORM = """ End each reply with one line, "ACTION: " and the action. Where it helps, put a line \
before it: "THOUGHT: " and your reasoning."""
# {the start of a game's folder name: its worked example}
FAMILIES = {
    "pick_and_place": "put",
    "pick_clean_then_place": "clean",
    "pick_heat_then_place": "heat",
    "pick_cool_then_place": "cool",
    "look_at_obj": "examine",
    "pick_two_obj": "puttwo",
}


class AlfworldProtocol(TextProtocol):
    """A worked example of the game's family, and then one command in each reply."""

    name = "agentbench"
    rounds: int = 35

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The rules, the family's example, and the task."""
        labels = self._inner.task.labels
        first, *rest = _example(labels["family"], labels["grammar"])
        task = self.observe(prompt.removeprefix(PROMPT).strip(), info)
        self._replies: list[str] = []
        texts = [PROMPT + _FORM, "I am ready.", f"An example:\n{first}", *rest]
        # An example may end with the house's answer, and the roles must alternate.
        last = texts.pop() + "\n" if len(texts) % 2 else ""
        return alternate([*texts, f"{last}Now your own task. {task}"])

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The observation unchanged. Notes the commands that it offers, for `parse`."""
        if LIST in observation:
            self._choices = observation.rpartition(LIST)[2].strip().split("\n")
        return observation

    def parse(self, reply: str) -> dict[str, Any] | None:
        """The reply's command, or None if it has none or is the third alike in a row."""
        self._replies.append(reply)
        if len(self._replies) > 3 and len(set(self._replies[-3:])) == 1:
            return None
        command = command_of(reply, self._choices)
        return call("take_action", command=command) if command else None

    def window(self, messages: list[dict[str, Any]], /) -> list[dict[str, Any]]:
        """Only the newest observation keeps its list of actions."""
        older = [
            one | {"content": one["content"].partition(f"\n{LIST}")[0]}
            if one["role"] == "user"
            else one
            for one in messages[:-1]
        ]
        return history.window([*older, messages[-1]])


def in_grammar(text: str, grammar: str) -> str:
    """ALFWorld's later releases say `move X to Y` where the earlier say `put X in/on Y`."""
    return (
        re.sub(r"\bput ((?:the )?\w+ \d+) in/on", r"move \1 to", text)
        if grammar == "move"
        else text
    )


def _example(family: str, grammar: str) -> list[str]:
    path = data.folder("agentbench") / "alfworld/prompts/alfworld_multiturn_plan_first.json"
    try:
        return [
            in_grammar(text, grammar) for text in json.loads(path.read_bytes())[FAMILIES[family]]
        ]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(
            f"{path} does not hold the worked examples ({error!r}): "
            "run `harness data fetch agentbench/alfworld`."
        ) from None


def command_of(reply: str, choices: list[str]) -> str:
    """The first `ACTION:`. Upstream silently swaps an unknown one for the most similar choice."""
    found = re.search(r"ACTION:(.{0,2000})", reply)
    command = found[1].strip().lower() if found else ""
    if command in choices:
        return command
    nearest = max(choices, key=lambda choice: bleu(choice, command))
    return nearest if bleu(nearest, command) > 0.01 else command


def bleu(reference: str, candidate: str) -> float:
    """Over words, up to 4-grams, with the smoothing that NLTK calls method 4."""
    wanted, given = reference.split(), candidate.split()
    logarithm, misses = 0.0, 0
    for n in range(1, 5):
        grams = _grams(given, n)
        hits: float = (grams & _grams(wanted, n)).total()
        if not hits and n == 1:
            return 0.0
        if not hits:
            misses += 1
            hits = math.log(len(given)) / (5 * 2**misses)
        if hits:
            logarithm += math.log(hits / max(1, grams.total())) / 4
    return math.exp(logarithm + min(0.0, 1 - len(wanted) / len(given)))


def _grams(words: list[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))
