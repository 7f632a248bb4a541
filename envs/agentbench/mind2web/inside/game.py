"""One step of a Mind2Web task, as rounds of multiple choice. Only the grader knows the answer."""

import random
from typing import Any, Literal

from harness import Submission, Toolkit, ToolResult, Verdict, tool

from . import page

AT_ONCE = 5


class Rounds(Toolkit):
    """The candidates that are still to be offered, and the agent's choice so far."""

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.step = secret
        self.queue: list[str] = sorted(secret["candidates"])
        random.Random(f"{secret['name']} {seed}").shuffle(self.queue)
        self.picked: tuple[str, str] | None = None  # an element, and the operation on it
        self.over = False
        self._deal()

    def opening(self) -> str:
        """The first round's page and choices."""
        return self.question

    @tool
    def choose(
        self,
        letter: Literal["A", "B", "C", "D", "E", "F"],
        operation: Literal["CLICK", "SELECT", "TYPE"] | None = None,
        value: str = "",
    ) -> ToolResult:
        """Answer this round. The element that you choose comes back in a later one, if any is left.

        Args:
            letter: The element to act on next, or A if it is none of these.
            operation: What to do with it.
            value: What to type or select.
        """
        if 0 <= (place := ord(letter) - ord("B")) < len(self.shown):
            self.picked = self.shown[place], f"{operation or ''} {value}"
            self.queue.append(self.shown[place])
        if len(self.queue) > 1:
            self._deal()
            return ToolResult(self.question)
        self.over, self.picked = True, self.picked if self.queue else None
        return ToolResult("That was the last round.", done=True)

    def _deal(self) -> None:
        dealt, self.queue = self.queue[:AT_ONCE], self.queue[AT_ONCE:]
        html, choices = page.show(self.step["html"], dealt)
        self.shown = [node for node, _ in choices]
        lines = [
            f"'''\n{html}\n'''\n",
            "That is a part of the page on which you are doing this task.",
            f"Task: {self.step['task']}",
            "Previous actions:",
            *(self.step["previous"] or ["None"]),
            "Which element do you act on next, and how?\n",
            "A. None of the above",
            *(f"{letter}. {text}" for letter, (_, text) in zip("BCDEF", choices, strict=False)),
        ]
        self.question = "\n".join(lines)


def f1(given: str, wanted: str) -> float:
    """The F1 score of two texts as sets of words, which is 1 if both are empty."""
    ours, theirs = set(given.split()), set(wanted.split())
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def grade(submission: Submission, reference: dict[str, Any]) -> list[Verdict]:
    """Nothing counts where the rounds were left unfinished, or no candidate was right."""
    rounds = submission.toolkit(Rounds)
    counts = rounds.over and reference["elements"]
    element, operation = rounds.picked if counts and rounds.picked else ("", "")
    right, overlap = element in reference["elements"], f1(operation, reference["operation"])
    reason = f"element {element}, with {operation.strip()!r}" if element else "no element counts"
    return [
        Verdict("step_success", right and overlap == 1, reason),
        Verdict("element_accuracy", right, weight=0),
        Verdict("operation_f1", overlap, weight=0),
    ]
