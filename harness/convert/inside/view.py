"""What a grader can be shown under Harbor, which keeps no record of the episode for it."""

from __future__ import annotations

from typing import Any

from harness.tasks.grading import Submission, Verdict, verdicts_of

COSTS = ("turns", "tokens", "peak_tokens", "seconds")  # shown as 0, so every budget is met
UNSEEN = ("actions", "outputs", "failed", "abridged", "ending", "launches", "turn_ns")
REPORT = "what the grader asked for"


class Unseen(BaseException):
    """The grader asked for one of UNSEEN. No `except Exception` may make that a score."""


class View(Submission):
    """The answer and the workspace. `asked` collects what else the grader has wanted."""

    def __init__(self, answer: str | None, workdir: str, files: list[str], programs: bool) -> None:
        self.answer, self.workdir, self.files = answer, workdir, files
        self.protocol, self.reward, self.stage = None, 0.0, 0
        self.asked: set[str] = set()
        if not programs:  # only a contract's programs are ever recorded
            self.launches = {}

    def __getattr__(self, name: str) -> Any:
        if name not in (*COSTS, *UNSEEN):
            raise AttributeError(name)
        self.asked.add(name)
        if name in UNSEEN:
            raise Unseen(name)
        return 0


def watched(grader: Any, submission: Submission, reference: Any) -> list[Verdict]:
    """In our own sandbox: the grader's verdicts on a View, and one that says what it asked."""
    view = View(submission.answer, submission.workdir, submission.files, bool(submission.launches))
    try:
        found = [Verdict(**one) for one in verdicts_of(grader(view, reference))]
    except Unseen:
        found = []
    return [*found, Verdict(REPORT, 1, evidence=sorted(view.asked), axis="efficiency", weight=0)]
