"""Verifiers of text and JSON files."""

from __future__ import annotations

import json
import math
import os
import re

from .common import Unreadable, judged, read_text, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result

    Rule = dict[str, Any]


def artifact_exists(submission: Submission, *, value: str, anywhere: bool) -> Result:
    """The agent made a file with this path, name or extension, and it is not empty."""
    ending = value if value.startswith(".") else "." + value
    for path in submission.files:
        named = path == value or path.endswith(("/" + value, ending))
        if (
            named
            and (anywhere or "/" not in path)
            and os.path.getsize(f"{submission.workdir}/{path}")
        ):
            return True, f"{path} exists", path
    return False, f"the agent made no {value}, or left it empty", submission.files[:20]


def text_file_equals(
    submission: Submission, *, filename: str, target: str, anywhere: bool
) -> Result:
    """Line for line, apart from spaces at the ends of lines and blank lines at the end."""
    found, expected = (
        [line.rstrip() for line in text.rstrip().split("\n")]
        for text in (read_text(submission, filename, anywhere), target)
    )
    pairs = enumerate(zip([*found, None], [*expected, None], strict=False), 1)
    for number, (line, wanted) in pairs:
        if line != wanted:
            return judged(False, f"line {number} of {filename}", line, wanted)
    return True, f"{filename} is right", {"lines": len(found)}


def text_file_contains_all(
    submission: Submission,
    *,
    filename: str,
    tokens: list[str],
    case_sensitive: bool = False,
    normalize_whitespace: bool = True,
    flags: str = "",
    anywhere: bool,
) -> Result:
    def plain(text: str) -> str:
        text = " ".join(text.split()) if normalize_whitespace else text
        return text if case_sensitive and "i" not in flags else text.casefold()

    text = plain(read_text(submission, filename, anywhere))
    missing = [token for token in tokens if plain(token) not in text]
    return (
        not missing,
        f"{filename} lacks {len(missing)} of {len(tokens)} items",
        {"missing": missing},
    )


def text_file_regex(
    submission: Submission, *, filename: str, pattern: str, flags: str = "", anywhere: bool
) -> Result:
    options = sum(
        bit for key, bit in (("i", re.I), ("m", re.M), ("s", re.S)) if key in flags.lower()
    )
    found = re.search(pattern, read_text(submission, filename, anywhere), options)
    return judged(bool(found), f"the text of {filename}", found and found[0][:200], pattern)


def answer_json_numeric(
    submission: Submission, *, filename: str, checks: list[Rule], anywhere: bool
) -> Result:
    try:
        document = json.loads(read_text(submission, filename, anywhere))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{filename} is not JSON: {error}") from None
    found = {rule["key"]: _look_up(document, rule["key"]) for rule in checks}
    for rule in checks:
        if not _holds(rule, found[rule["key"]]):
            return judged(False, f"{rule['key']} in {filename}", found[rule["key"]], rule)
    return judged(True, filename, found, checks)


def _look_up(value: Any, key: str) -> Any:
    for part in key.split("."):
        try:
            value = value[int(part) if isinstance(value, list) else part]
        except (LookupError, TypeError, ValueError):
            return None
    return None if isinstance(value, list | dict) else value


def _holds(rule: Rule, value: Any) -> bool:
    if rule.get("allowed_values") is not None:
        return str(value).lower() in [str(one).lower() for one in rule["allowed_values"]]
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    low, high, expected = rule.get("min"), rule.get("max"), rule.get("expected")
    return (
        math.isfinite(number)
        and not isinstance(value, bool)
        and (low is None or number >= low)
        and (high is None or number <= high)
        and (expected is None or within(number, expected, rule.get("tolerance", 0)))
    )
