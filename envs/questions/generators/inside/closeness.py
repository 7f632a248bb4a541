"""Grade a report of numbers part by part, by how close each part comes."""

from __future__ import annotations

from harness import Verdict

from ....common.inside.errors import Unreadable
from ....common.inside.files import read_text
from ...inside.common import number, parse_json, within
from ...inside.tables import parse_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

REACH = 3  # tolerances, at which a number stops earning anything


def closeness(found: Any, expected: Any, tolerance: float, relative: bool) -> float:
    """1 within the tolerance, then falling evenly to 0. A list is as close as its worst entry."""
    if isinstance(expected, list):
        if not isinstance(found, list) or len(found) != len(expected):
            return 0.0
        pairs = zip(found, expected, strict=True)
        return min(closeness(one, wanted, tolerance, relative) for one, wanted in pairs)
    if isinstance(expected, str):
        return float(_plain(found) == _plain(expected))
    if (value := number(found)) is None:
        return 0.0
    slack = tolerance * abs(expected) if relative else tolerance
    if within(value, expected, slack):
        return 1.0
    return max(0.0, (REACH - abs(value - expected) / slack) / (REACH - 1)) if slack else 0.0


def _plain(text: Any) -> str:
    return str(text).strip().casefold()


def _rows(submission: Submission, filename: str, key: str) -> list[dict[str, Any]]:
    """A table's rows, or with no `key` a JSON object as the only row."""
    text = read_text(submission, filename, True)
    if key:
        return parse_table(text, filename, key)
    if not isinstance(document := parse_json(text, filename), dict):
        raise Unreadable(f"{filename} is not a JSON object")
    return [{_plain(name): value for name, value in document.items()}]


def grade(submission: Submission, reference: dict[str, Any]) -> list[Verdict]:
    """A verdict for each of the reference's parts, which is as close as its worst value."""
    filename, key, parts = reference["filename"], reference["key"], reference["parts"]
    try:
        rows = _rows(submission, filename, key)
    except Unreadable as problem:
        return [Verdict(name, 0, str(problem)) for name in parts]
    verdicts = []
    for name, expected in parts.items():
        own = [row for row in rows if not key or _plain(row.get(key)) == _plain(name)]
        if len(own) != 1:  # several would be a list of guesses
            verdicts.append(Verdict(name, 0, f"{filename} has {len(own)} rows for it, not 1"))
            continue
        found = {field: own[0].get(_plain(field)) for field in expected}
        scores = {
            field: closeness(found[field], value, *reference["tolerances"][field])
            for field, value in expected.items()
        }
        worst = min(scores, key=scores.__getitem__)
        fault = "missing" if found[worst] is None else "close" if scores[worst] else "wrong"
        reason = "it is right" if scores[worst] == 1 else f"{worst} is {fault}"
        verdicts.append(
            Verdict(name, scores[worst], reason, {"expected": expected, "found": found})
        )
    return verdicts
