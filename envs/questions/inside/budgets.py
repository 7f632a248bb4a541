"""Verifiers of what the episode cost, as the harness counted it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from harness import Submission

    from .common import Result


def _budget(unit: str, default: int, used: Callable[[Submission], float]) -> Callable[..., Result]:
    def verify(
        submission: Submission,
        *,
        value: int | None = None,
        max: int | None = None,
        budget: int | None = None,
    ) -> Result:
        limit = next(one for one in (value, max, budget, default) if one is not None)
        if used(submission) == float("inf"):
            return False, f"the {unit} were not observed", {"used": None, "budget": limit}
        spent = round(used(submission))
        return spent <= limit, f"{spent} {unit} used", {"used": spent, "budget": limit}

    return verify


turn_budget = _budget("turns", 999, lambda submission: submission.turns)
# Upstream's budgets are set for the last call, which is the largest unless the history was cut.
token_budget = _budget("tokens in one call", 999_999, lambda submission: submission.peak_tokens)
total_token_budget = _budget("tokens", 999_999, lambda submission: submission.tokens)
duration_budget = _budget("milliseconds", 86_400_000, lambda submission: submission.seconds * 1000)


def no_retries(submission: Submission) -> Result:
    """No action is the same as the one before it."""
    actions = submission.actions
    repeats = [i + 1 for i in range(1, len(actions)) if actions[i] == actions[i - 1]]
    return not repeats, f"{len(repeats)} steps repeat the one before", {"steps": repeats[:20]}
