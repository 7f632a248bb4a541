"""Grade the final answer to a row of a table."""

from __future__ import annotations

import re

from harness import Verdict

from ...common.inside import texts
from ...common.inside.errors import Unclear
from . import answers
from .common import judged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result


def grade(submission: Submission, checks: list[tuple[str, dict[str, Any]]]) -> Verdict:
    """Each check is a verifier's name and parameters. One that passes is enough."""
    results = []
    for name, given in checks:
        verifier: Any = {"choice": _choice, "answer_json": _json}.get(name)
        try:
            results.append((verifier or getattr(answers, name))(submission, **given))
        except Unclear as problem:
            results.append((False, str(problem), None))
    return Verdict("answer", *max(results, key=lambda result: result[0]))


def _choice(submission: Submission, value: str, of: dict[str, str]) -> Result:
    """A choice is named by its label, by its text, or by both."""
    labels = {texts.fold(texts.bare(text)): key for key, text in of.items()}
    named = set()
    for phrase in texts.phrases_in(submission.answer):
        start = re.fullmatch(r"(?is)(?:option |choice )?\(?(\w+)(?:[.):]+(?: +(.*))?)?", phrase)
        label, rest = (start[1].upper(), start[2]) if start else ("", None)
        if label in of and (not rest or labels.get(texts.fold(texts.bare(rest))) == label):
            named.add(label)
        elif texts.fold(phrase) in labels:
            named.add(labels[texts.fold(phrase)])
    return judged(named == {value}, "the choice", sorted(named), value)


def _json(submission: Submission, value: Any) -> Result:
    found = texts.document_in(submission.answer, type(value))
    return judged(found == value, "the answer", found, value)
