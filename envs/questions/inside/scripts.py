"""A check that the question's author wrote in Python."""

from __future__ import annotations

import warnings

from ...common.inside.files import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result


def python_check(submission: Submission, *, target: str, function: str = "check") -> Result:
    """`function(read)` or `function(read, answer)` returns something true."""
    names: dict[str, Any] = {"__name__": "check"}
    exec(compile(target, "check.py", "exec", dont_inherit=True), names)
    check = names[function]
    arguments = (lambda name: read_text(submission, name, False), submission.answer or "")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        passed = bool(check(*arguments[: check.__code__.co_argcount]))
    return passed, f"the check {function} {'passes' if passed else 'fails'}", None
