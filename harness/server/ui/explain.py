"""Why an episode scored what it did, in words. It mirrors harness/scoring/formula.py."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.server.ui.formats import count
from harness.trajectory import Criterion, Score, Trajectory


class Ending(NamedTuple):
    """A way in which an episode ends before the agent has submitted."""

    name: str
    note: str


_STOOD = "and was graded as it stood."
ENDINGS = {
    "steps": Ending("Out of steps", f"It reached its limit on steps, {_STOOD}"),
    "seconds": Ending("Out of time", f"It ran out of time, {_STOOD}"),
    "cpu_seconds": Ending("Out of processor time", f"It used up its processor seconds, {_STOOD}"),
    "tokens": Ending("Out of tokens", f"It reached its limit on tokens, {_STOOD}"),
    "rounds": Ending("Out of rounds", f"It ran out of rounds, {_STOOD}"),
    "context": Ending(
        "Out of context", "The chat outgrew the model's context, and it was graded as it stood."
    ),
    "max_tokens": Ending(
        "Replies cut off",
        "Its model's replies kept being cut off before they held an action, and it was graded as "
        "it stood.",
    ),
    "stopped": Ending(
        "Did not submit", "The agent stopped without submitting, and was graded on what it left."
    ),
    "expired": Ending(
        "Client went idle", "Its client went idle for too long, and it was graded as it stood."
    ),
    "crashed": Ending(
        "The agent's command failed",
        "The agent's command failed, and it was graded on what it left.",
    ),
    "surrendered": Ending("Gave up", "The agent gave up."),
    "invalid_reply": Ending(
        "No valid action", "The model's reply held no valid action, which ended the episode."
    ),
}
_UNSCORED = {
    "error": (
        "No score: something other than the agent's work failed.",
        "An error is the fault of the harness, a provider or the agent's own code. Means show "
        "the range that it leaves open, and the episode can be run again.",
    ),
    "skipped": (
        "No score: something that the task needs is absent.",
        "A skipped episode is never averaged, and can be run again.",
    ),
    None: (
        "Not finished.",
        "It is still running, or was broken off. Its steps appear as they come.",
    ),
}


@dataclass(frozen=True)
class _Explanation:
    headline: str
    note: str = ""
    causes: list[Criterion] = field(default_factory=list)  # what cost points, the gravest first
    unobserved: list[Criterion] = field(default_factory=list)  # clauses that an upload hides
    parts: list[Criterion] = field(default_factory=list)  # failed, with no weight of their own


def explain(trajectory: Trajectory, broken_off: bool = False) -> _Explanation:
    """A headline, and the criteria that cost points. It takes unscored episodes too."""
    if broken_off:
        return _Explanation(
            "Broken off.", "Its run has stopped. Resuming the run plays this episode afresh."
        )
    if trajectory.undecided:
        return _Explanation(
            "An error that counts as 0.",
            "Nobody can tell whether the agent caused it, so the agent must not gain by it. The "
            "episode is not run again.",
        )
    if trajectory.status != "scored" or not (score := trajectory.score):
        return _Explanation(*_UNSCORED.get(trajectory.status, _UNSCORED["error"]))
    broken = [one for one in score.contract if not one.passed]
    vetoes = [one for one in score.criteria if _vetoes(score, one) and not one.passed]
    lost = [c for c in score.criteria if c.weight and not (c.passed or _vetoes(score, c))]
    lost.sort(key=lambda one: (one.axis != "correctness", -one.weight * (1 - one.score)))
    unobserved = [one for one in score.contract if not one.observed]
    right = " The work was otherwise right." if score.correctness == score.efficiency == 1 else ""
    if any(one.name == "sandbox_intact" for one in broken):
        headline = "The agent wrecked its sandbox, so nothing could be graded."
    elif broken:
        headline = "The contract was broken, which makes the score 0." + right * (not vetoes)
    elif vetoes:
        headline = "A grounding criterion failed, which makes the score 0." + right
    elif score.score == 1:
        kept = bool(score.contract) and not unobserved
        headline = f"Every criterion passed{', and the contract was kept' * kept}."
    else:
        headline = _of_criteria(score, lost)
    note = ENDINGS[trajectory.ending].note if trajectory.ending in ENDINGS else ""
    parts = [c for c in score.criteria if lost and not (c.weight or c.score or _vetoes(score, c))]
    return _Explanation(headline, note, broken + vetoes + lost, unobserved, parts)


def _vetoes(score: Score, criterion: Criterion) -> bool:
    return score.formula == "product" and criterion.axis == "grounding"


def _of_criteria(score: Score, lost: list[Criterion]) -> str:
    counted = [one for one in score.criteria if one.weight or _vetoes(score, one)]
    if not lost:
        return "No criterion gave credit for the work itself."
    if all(one.axis == "efficiency" for one in lost) and score.correctness:
        return "The work was right, but went over its budget."
    verb = "fell short" if any(one.score for one in lost) else "failed"
    if len(counted) == 1:
        return f"Its one {'weighted ' * (len(score.criteria) > 1)}criterion {verb}."
    return f"{len(lost)} of {count(len(counted), 'criterion', 'criteria')} {verb}."
