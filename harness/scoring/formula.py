"""Combine verdicts into one score."""

from collections.abc import Sequence
from typing import Literal

from harness.trajectory import Axis, Criterion, Score


def combine(
    criteria: Sequence[Criterion],
    contract: Sequence[Criterion],
    formula: Literal["product", "penalty"] = "product",
    unofficial: str | None = None,
) -> Score:
    """correctness x grounding x efficiency. A broken contract clause makes grounding 0.

    Under `penalty`, correctness is 1 less the weight of every failed criterion, whatever its axis.
    """
    vetoes = list(contract)
    if formula == "penalty":
        lost = sum(one.weight * (1 - one.score) for one in criteria)
        # The weights need not add up to 1, and doing nothing must not keep the remainder.
        earned = any(one.score for one in criteria if one.axis != "efficiency")
        correctness, efficiency = max(0.0, 1 - lost) if earned else 0.0, 1.0
    else:
        correctness = _share(criteria, "correctness", empty=0.0)
        efficiency = _share(criteria, "efficiency", empty=1.0)
        vetoes += [one for one in criteria if one.axis == "grounding"]
    grounding = float(all(one.passed for one in vetoes))
    return Score(
        score=round(correctness * grounding * efficiency, 12),
        correctness=correctness,
        grounding=grounding,
        efficiency=efficiency,
        formula=formula,
        criteria=list(criteria),
        contract=list(contract),
        unofficial=unofficial,
    )


def _share(criteria: Sequence[Criterion], axis: Axis, empty: float) -> float:
    chosen = [one for one in criteria if one.axis == axis]
    total = sum(one.weight for one in chosen)
    return sum(one.weight * one.score for one in chosen) / total if total else empty
