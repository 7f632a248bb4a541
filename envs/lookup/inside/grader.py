"""Compare the answer with the number in the file."""

from __future__ import annotations

import math

from harness import Submission, Verdict


def grade(submission: Submission, reference: tuple[str, str | None]) -> Verdict:
    """The answer must be the reference's number, in any notation. Its unit may be left out."""
    expected, unit = reference
    found = (submission.answer or "").strip()
    right = found == expected or (bool(found) and _means(found, float(expected), unit))
    reason = f"the answer is {'right' if right else 'wrong'}"
    return Verdict("answer", right, reason, {"expected": expected, "found": found[:200]})


def _means(found: str, value: float, unit: str | None) -> bool:
    from ...common.inside import errors, numbers  # slow to load, and seldom needed

    try:
        return math.isclose(numbers.number_in(found, unit), value, rel_tol=1e-9)
    except errors.Unclear:
        return False
