"""Verifiers of the submitted answer. Each finds what the answer commits to, and then compares."""

from __future__ import annotations

import re

from ...common.inside import notation, numbers, texts
from . import guesses
from .common import judged, regex, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness import Submission

    from .common import Result

_MAX_TRIED = 20  # of the close enough numbers in a report
_FORMULA = r"(?a)\b(?:[A-Z][a-z]?(?:\d+(?:\.\d+)?)?){2,30}\b"
_SC005 = ("H144C48N24Cl24O96", "H288C80N48Cl48O192", "Ag8H112C40N16Cl24O96", "Fe2H40C24N16O2")


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def answer_equals(submission: Submission, *, value: str) -> Result:
    """The phrase that the answer commits to is this, apart from notation, case and spacing."""
    answer = submission.answer or ""
    if _plain(answer) == _plain(value):
        return judged(True, "the answer", answer[:200], value)
    found, wanted = texts.names_in(answer, value), _plain(texts.fold(texts.bare(value)))
    passed = any(
        _plain(texts.fold(one)).removesuffix("/") == wanted.removesuffix("/") for one in found
    )
    return judged(passed, "the answer", found[-1][:200], value)


def answer_number(
    submission: Submission,
    *,
    value: float,
    tolerance: float = 0,
    unit: str | None = None,
    about: str = "",
) -> Result:
    """The number that the answer commits to is close enough. A bare one is in `unit`."""
    found = numbers.number_in(submission.answer, unit, about=about)
    return judged(within(found, value, tolerance), "the number", found, value)


def answer_quantity(
    submission: Submission, *, value: float, unit: str, tolerance: float = 0, about: str = ""
) -> Result:
    """The quantity that the answer commits to, in any unit of this kind, is close enough."""
    found = numbers.number_in(submission.answer, unit, needs_unit=True, about=about)
    return judged(within(found, value, tolerance), "the quantity", found, f"{value} {unit}")


def answer_regex(submission: Submission, *, pattern: str, flags: str = "") -> Result:
    """The pattern is found in the answer."""
    answer = submission.answer or ""
    return judged(bool(regex(pattern, flags).search(answer)), "the answer", answer[:200], pattern)


def numerical_range(
    submission: Submission, *, value: float, tolerance: float, asked: int = 1
) -> Result:
    """The answer stands by a close enough number. The question asks for `asked` numbers."""
    reading = numbers.Reading(submission.answer or "")
    found = sorted(reading.ranks, key=reading.ranks.__getitem__, reverse=True)
    for one in [one for one in found if within(one.value, value, tolerance)][:_MAX_TRIED]:
        if reading.states(one, asked):
            return judged(True, "the number", one.value, value)
    # One reason for a wrong number and a listed one, or a list could be bisected.
    evidence = {"expected": value, "found": [one.value for one in found[:20]]}
    return False, "the answer does not state the number", evidence


def exact_match(
    submission: Submission, *, value: float | str, tolerance: float = 1e-8, asked: int = 1
) -> Result:
    """A number as numerical_range. Text must be stated as whole words, and not as one guess."""
    if not isinstance(value, str):
        return numerical_range(submission, value=value, tolerance=tolerance, asked=asked)
    answer = submission.answer or ""
    passed = guesses.is_stated(answer, _plain(texts.fold(value)))
    return judged(passed, "the answer", answer[:200], value)


def contains_all(submission: Submission, *, value: list[str] | str) -> Result:
    """The answer holds each of the texts, apart from notation, case and spacing."""
    answer, wanted = submission.answer or "", [value] if isinstance(value, str) else value
    if missing := [text for text in wanted if _plain(text) not in _plain(answer)]:
        folded = _plain(texts.fold(answer))
        missing = [text for text in missing if (_plain(texts.fold(text)) or text) not in folded]
    return not missing, f"{len(missing)} of {len(wanted)} items are missing", {"missing": missing}


def sc005_disorder_formulas(submission: Submission) -> Result:
    """One question's own check: four formulas, in any order and multiple, and a whole DAN-2."""
    answer = re.sub(r"(?<=[A-Za-z])_(?=\d)", "", notation.plain(submission.answer or ""))
    given = [ratios(found) for found in re.findall(_FORMULA, answer)]
    if missing := [one for one in _SC005 if ratios(one) not in given]:
        return False, f"{len(missing)} of the formulas are missing", missing
    for section in re.split(r"(?i)dan-2", answer)[1:]:
        own = re.split(r"(?i)\n\W*disorder_(?=\w)", section)[0]
        formulas = (one for one in re.findall(_FORMULA, own) if re.search(r"\d.*[A-Z]", one))
        if (formula := next(formulas, None)) and ratios(formula) not in map(ratios, _SC005):
            return judged("." not in formula, "DAN-2's formula", formula, "whole numbers")
    return False, "the answer has no formula for DAN-2", None


def ratios(formula: str) -> dict[str, float]:
    """Each element's share of a formula without brackets."""
    counts: dict[str, float] = {}
    for symbol, count in re.findall(r"([A-Z][a-z]?)(\d+(?:\.\d+)?)?", formula):
        counts[symbol] = counts.get(symbol, 0) + float(count or 1)
    return {symbol: round(n / (sum(counts.values()) or 1), 9) for symbol, n in counts.items()}
