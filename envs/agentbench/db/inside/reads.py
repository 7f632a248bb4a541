"""The two rules for a question's answer. Neither evaluates the agent's text as code."""

import ast
import re
import warnings
from typing import Any

from harness import Submission, Verdict

MAX_ANSWER = 20_000
_ZEROS = {"", "none", "null", "undefined", "nan", "inf", "infinity", "-inf", "-infinity"}


def grade(submission: Submission, labels: list[str]) -> list[Verdict]:
    """The official verdict on an answer, and a more tolerant one that has no weight."""
    answer = submission.answer
    evidence = {"answer": answer and answer[:500], "expected": labels}
    if answer is None or len(answer) > MAX_ANSWER:
        why = "there is no answer" if answer is None else f"it has over {MAX_ANSWER} characters"
        return [Verdict("official", 0, why, evidence), Verdict("tolerant", 0, why, weight=0)]
    exact, loose = strict(answer, labels), tolerant(answer, labels)
    reasons = {True: "the answer matches", False: "the answer does not match"}
    return [
        Verdict("official", exact, reasons[exact], evidence),
        Verdict("tolerant", loose, reasons[loose], weight=0),
    ]


def _literal(text: str) -> Any:
    """None for anything but a Python literal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return None


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError):
        return None


def strict(answer: str, labels: list[str]) -> bool:
    """v0.2: one value as a number or else as text; several as a set, with no conversion."""
    try:
        values = list(_literal(answer))
    except TypeError:
        values = [answer]
    if len(values) == len(labels) == 1:
        given, wanted = _number(values[0]), _number(labels[0])
        return bool(values[0] == labels[0] if None in (given, wanted) else given == wanted)
    return all(isinstance(value, str) for value in values) and set(values) == set(labels)


def tolerant(answer: str, labels: list[str]) -> bool:
    """`main`: no quotes, percent signs or commas; nothing is 0; numbers match within 0.01."""
    given, wanted = [_clean(one) for one in _items(answer)], [_clean(one) for one in labels]
    if any(_number(value) is None for value in (*given, *wanted)):
        return set(given) == set(wanted)
    pairs = zip(sorted(map(float, given)), sorted(map(float, wanted)), strict=False)
    return len(given) == len(wanted) and all(abs(a - b) <= 0.01 for a, b in pairs)


def _items(answer: str) -> list[str]:
    text = answer.strip()
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    if isinstance(values := _literal(text), list):
        try:
            return [str(v[0] if isinstance(v, tuple) and len(v) == 1 else v) for v in values]
        except ValueError:  # an integer with too many digits to print
            return [text]
    parts = re.findall(r"""(?:[^,'"]|['"][^'"]*['"]?)+""", text[1:-1])  # at commas outside quotes
    return [re.sub("['\"]", "", part) for part in parts]


def _clean(value: str) -> str:
    text = value.strip().strip("'\"").strip()
    if text.endswith("%"):
        return text[:-1].strip()
    if not (text.startswith("[") or text.endswith("]")):
        text = text.replace(",", "")
    return "0" if text.lower() in _ZEROS else text
