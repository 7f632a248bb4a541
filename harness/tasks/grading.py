"""What a grader gets and gives. This module also runs inside the sandbox, in every episode, so it
imports nothing that the guest has not loaded already."""

from __future__ import annotations

import os

from harness.guest import faults, files, light

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Kit = TypeVar("Kit")

MAX_FILE_BYTES = 32 << 20
_MAX_TEXT = 4000
_ROUNDING = 1e-9  # by which a sum of parts may miss 0 or 1


class Verdict:
    """One criterion's outcome.

    `score` is a bool or a number from 0 to 1. `axis` is correctness, grounding or efficiency.
    `reason` may be shown to an agent, so reference values belong in `evidence`.
    `raised` says that the check gave its 0 because it failed with an exception. The harness then
    finds out whose fault that is, as it does when the whole grader raises.
    `measure` is the raw quantity behind the score, in `unit`. Reports show it beside the score.
    """

    def __init__(
        self,
        name: str,
        score: float,
        reason: str = "",
        evidence: Any = None,
        *,
        axis: str = "correctness",
        weight: float = 1.0,
        raised: bool = False,
        measure: float | None = None,
        unit: str = "",
    ) -> None:
        self.name, self.score, self.reason, self.evidence = name, float(score), reason, evidence
        self.axis, self.weight, self.raised = axis, float(weight), raised
        self.measure, self.unit = None if measure is None else float(measure), unit


class Doubt(Verdict):
    """No criterion, but a reason to try the grader on the oracle's work, if there is an oracle.

    If it fails there, the episode is an error. Otherwise the other verdicts stand, or, unless they
    are `scorable`, the episode is undecided. A `lenient` doubt makes an error only if the
    oracle's work is not scorable, and not if the oracle fails in any other way.
    """

    def __init__(self, why: str, *, scorable: bool, lenient: bool = False) -> None:
        super().__init__("reward", 0, evidence=why, weight=0, raised=not scorable)
        self.scorable, self.lenient = scorable, lenient


class Unguarded(Verdict):
    """A grader's last verdict: the better ones that the work gets when a guard of its is off.

    They replace the others if the oracle's work needs that guard off too. Without an oracle, the
    episode is undecided, and `why` is the message.
    """

    NAME = "unguarded"

    def __init__(self, verdicts: list[Verdict], why: str) -> None:
        reason = "the grader's guard was off, since the oracle's work needs that too"
        super().__init__(self.NAME, 1, reason, why, weight=0)
        self.verdicts = verdicts_of(verdicts)


class Submission:
    """An episode as its grader sees it. Everything here was observed by the harness."""

    def __init__(self, facts: dict[str, Any], tool_state: bytes) -> None:
        self.answer: str | None = facts["answer"]  # None if the agent gave none
        self.ending: str = facts["ending"]
        self.protocol: str | None = facts["protocol"]
        self.workdir: str = facts["workdir"]
        self.files: list[str] = facts["files"]  # new or changed regular files, nearest first
        self.actions: list[dict[str, Any]] = facts["actions"]
        self.outputs: list[str] = facts.get("outputs", [])  # each action's observation
        self.failed: list[bool] = facts.get("failed", [])  # whether each failed or exited above 0
        self.abridged: bool = facts.get("abridged", False)  # too long: arguments, outputs dropped
        self.turns: int = facts["turns"]
        # Both are infinite if they were not observed, so that no budget is met.
        self.tokens: float = facts["tokens"]
        self.peak_tokens: float = facts.get("peak_tokens", 0)  # of the largest single call
        self.seconds: float = facts["seconds"]
        self.reward: float = facts["reward"]  # what the tools have given so far
        # {program of the contract: its launches, oldest first}, as docs/environments/simulation.md
        # describes
        self.launches: dict[str, list[dict[str, Any]]] = facts.get("launches", {})
        self.stage: int = facts.get("stage", 0)  # which of the task's stages is graded
        # When the agent's turn began and ended, by the clock that stamps files
        self.turn_ns: list[int] = facts.get("turn_ns", [])
        self._tool_state = tool_state

    def read(self, path: str) -> bytes:
        """A regular file under the workdir. OSError for a link, a pipe or over MAX_FILE_BYTES."""
        full = os.path.normpath(os.path.join(self.workdir, path))
        if os.path.realpath(full) != full:
            raise OSError(f"{path} is behind a symbolic link")
        if os.path.getsize(full) > MAX_FILE_BYTES:
            raise OSError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB")
        return files.read(full, 0, os.path.getsize(full))

    def toolkit(self, kind: type[Kit]) -> Kit:
        """The final state of one of the task's toolkits that ran in the sandbox."""
        import pickle

        kit: Any = kind.__new__(kind)
        kit.protocol = self.protocol
        kit.restore(pickle.loads(self._tool_state)[kind.__name__])
        return kit  # type: ignore[no-any-return]


def plain(value: Any) -> Any:
    """For `json.dumps`: numpy's numbers and arrays as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def verdicts_of(result: Any) -> list[dict[str, Any]]:
    """What a grader returned, as JSON. It raises if that is no number and no verdicts."""
    if hasattr(result, "__await__"):
        import asyncio

        result = asyncio.run(result)
    if hasattr(result, "__float__"):
        result = Verdict("grader", result)
    if result is None or isinstance(result, str | dict):
        raise TypeError(f"a grader returns a number or verdicts, not {result!r:.100}")
    found = [dict(vars(one)) for one in ([result] if isinstance(result, Verdict) else result)]
    for verdict in found:  # reason and evidence may quote the agent, at any length
        if not -_ROUNDING <= verdict["score"] <= 1 + _ROUNDING:
            raise ValueError(f"{verdict['name']} scores {verdict['score']}, outside 0 to 1")
        verdict["score"] = min(1.0, max(0.0, verdict["score"]))
        if verdict["measure"] is not None and not abs(verdict["measure"]) < float("inf"):
            verdict["measure"] = None  # an agent can cause that, by answering "nan"
        verdict["reason"] = str(verdict["reason"])[:_MAX_TEXT]
        try:
            text = light.dumps(verdict["evidence"], default=plain)
        except (TypeError, ValueError):  # a tuple as a key, or a cycle
            text = light.dumps(repr(verdict["evidence"]))
        short = len(text) <= _MAX_TEXT
        verdict["evidence"] = light.loads(text, parse_constant=str) if short else text[:_MAX_TEXT]
    return found


def _grade(request: dict[str, Any], tool_state: bytes) -> tuple[dict[str, Any], bytes]:
    """In the grader's process."""
    grader, reference = request["values"]
    submission = Submission(request["submission"], tool_state)
    try:
        return {"verdicts": verdicts_of(grader(submission, reference))}, b""
    except Exception as error:
        path = faults.missing_file(error, submission.answer or "")
        if isinstance(error, ImportError) and faults.lacks_a_name(error):
            lacks = {"library": error.name}
        elif path and not path.startswith(submission.workdir):
            lacks = {"file": path}
        else:
            raise
        return {"failure": "raised", "detail": faults.describe(error), **lacks}, b""


def with_file(path: str, grader: Any, submission: Submission, reference: Any) -> Any:
    """The grader, for the oracle's work. It missed `path` in the agent's sandbox."""
    verdicts = grader(submission, reference)
    if not os.path.lexists(path):
        from harness.errors import Undecided

        raise Undecided(f"{path} is not in its sandbox either")
    return verdicts


def _only_load(request: dict[str, Any], tool_state: bytes) -> tuple[dict[str, Any], bytes]:
    """To get this far is to have loaded."""
    return {}, b""
