"""What the verifiers share."""

from __future__ import annotations

import fnmatch
import math
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    Result = tuple[bool, str, Any]  # passed, a reason without reference values, and evidence


class Unreadable(Exception):
    """The agent's file is missing or malformed, so the criterion fails."""


def read_text(submission: Submission, filename: str, anywhere: bool) -> str:
    """That exact path, else the nearest file that the agent made and whose name matches."""
    if not os.path.lexists(os.path.join(submission.workdir, filename)):
        made = (path for path in submission.files if anywhere or "/" not in path)
        matching = (path for path in made if fnmatch.fnmatchcase(os.path.basename(path), filename))
        if not (found := min(matching, key=lambda path: (path.count("/"), path), default=None)):
            raise Unreadable(f"there is no {filename}")
        filename = found
    try:
        data = submission.read(filename)
    except OSError as error:
        raise Unreadable(f"{filename} cannot be read: {error.strerror or error}") from None
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def within(value: float, expected: float, tolerance: float) -> bool:
    """Inclusive, also where floats round against it. False for NaN."""
    return math.isfinite(value) and abs(value - expected) <= tolerance + 4 * math.ulp(expected)


def judged(passed: bool, subject: str, found: Any, expected: Any) -> Result:
    reason = f"{subject} is {'right' if passed else 'wrong'}"
    return passed, reason, {"expected": expected, "found": found}
