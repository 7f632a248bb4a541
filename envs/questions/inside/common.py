"""What the verifiers share."""

from __future__ import annotations

import json
import math
import re

from ...common.inside.errors import Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Result = tuple[bool, str, Any]  # passed, a reason without reference values, and evidence
    Scalar = bool | float | str
    Rule = dict[str, Any]  # parameters.py has each kind's keys

_MAX_NESTING = 64


def parse_json(text: str, name: str) -> Any:
    """The document. Raises Unreadable, with its name, if it is no JSON or nests too deep."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{name} is not JSON: {error}") from None
    level = [document]
    for _ in range(_MAX_NESTING):
        parents = (one for one in level if isinstance(one, list | dict))
        level = [x for one in parents for x in (one.values() if isinstance(one, dict) else one)]
    if level:
        raise Unreadable(f"{name} nests deeper than {_MAX_NESTING} levels")
    return document


def regex(pattern: str, flags: str = "") -> re.Pattern[str]:
    """The compiled pattern. `flags` may hold the letters i, m and s."""
    bits = (("i", re.I), ("m", re.M), ("s", re.S))
    return re.compile(pattern, sum(bit for key, bit in bits if key in flags.lower()))


def number(value: Any) -> float | None:
    """A finite number, from itself or its text."""
    try:
        found = float(value.replace("\u2212", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if math.isfinite(found) and not isinstance(value, bool) else None


def within(value: float, expected: float, tolerance: float) -> bool:
    """Inclusive, also where floats round against it. False for NaN."""
    slack = 4 * math.ulp(max(abs(expected), tolerance))
    return math.isfinite(value) and abs(value - expected) <= tolerance + slack


def in_range(rule: Rule, value: Any) -> bool:
    """Whether `value` is a number that meets the rule's expected, tolerance, min and max."""
    low, high, expected = rule.get("min"), rule.get("max"), rule.get("expected")
    return (
        (found := number(value)) is not None
        and (low is None or found >= low)
        and (high is None or found <= high)
        and (expected is None or within(found, expected, rule.get("tolerance") or 0))
    )


def judged(passed: bool, subject: str, found: Any, expected: Any) -> Result:
    """A result whose reason names only the subject. Both values go into its evidence."""
    reason = f"{subject} is {'right' if passed else 'wrong'}"
    return passed, reason, {"expected": expected, "found": found}
