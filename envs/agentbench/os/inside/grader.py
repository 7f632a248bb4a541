"""AgentBench's rule: a fixed answer, or a chain of scripts that must all succeed."""

import re
import subprocess
from collections.abc import Callable
from typing import Any

from harness import Submission, Verdict
from harness.guest.kernel import close_memory

_SCRIPT_SECONDS = 45
_UNITS = {"B": 0, "Byte": 0, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}


def _size(text: str) -> int:
    """Whole numbers only, and no KB or MB: the official rule fails on those, so ours does too."""
    text = text.strip()
    unit = next((unit for unit in _UNITS if text.endswith(unit)), "")
    return int(text.removesuffix(unit)) << 10 * _UNITS.get(unit, 0)


def _text(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()


# Each reads an answer and an expected value, which must come out equal.
COMPARATORS: dict[str, Callable[[str], object]] = {
    "integer-match.py": int,
    "string-match.py": _text,
    "size-match.py": _size,
}


def compare(comparator: str, answer: str, expected: str) -> bool:
    """Whether both are equal as one of COMPARATORS reads them. False if it cannot."""
    try:
        return COMPARATORS[comparator](answer) == COMPARATORS[comparator](expected)
    except ValueError:
        return False


def grade(submission: Submission, reference: dict[str, Any]) -> Verdict:
    """The official verdict: by the reference's `match`, or else by its `chain` of scripts."""
    answer = submission.answer
    if submission.protocol == "agentbench" and submission.ending != "submitted":
        return Verdict(
            "official", False, f"no answer or finish (the ending was {submission.ending})"
        )
    if (match := reference["match"]) is None:
        return _follow(reference["chain"], str(answer))
    match = {"answer": match, "strip": True} if isinstance(match, str) else match
    if answer is not None and match.get("strip", True):
        answer = answer.strip()
    if "answer" in match:
        passed = answer == match["answer"]
    else:
        passed = answer is not None and re.search(match["regex"], answer) is not None
    reason = "the answer matches" if passed else "the answer does not match"
    return Verdict("official", passed, reason, {"answer": (answer or "")[:500], "expected": match})


def _follow(chain: list[dict[str, str]], answer: str) -> Verdict:
    """Each link gets the answer and the output of every link before it."""
    values, problem = [answer], None
    for number, link in enumerate(chain, 1):
        if "comparator" in link:
            values.append("")
            if not compare(link["comparator"], values[0], values[1]):
                problem = "the answer is not the expected value"
        else:
            # An example's `find /` would fail on a closed process. Opening it gives nothing away:
            # an agent that gets its code run by the example dictates the expected value anyway.
            close_memory("example" not in link)
            code, output = _run(link, values)
            values.append(output)
            if code != 0:
                problem = f"check script {number} " + (
                    f"exited with {code}" if code else "could not finish"
                )
        if problem:
            break
    evidence = {"answer": answer[:500], "outputs": [value[:500] for value in values[1:]]}
    return Verdict("official", not problem, problem or "every check passed", evidence)


def _run(script: dict[str, str], values: list[str]) -> tuple[int | None, str]:
    if script["language"] == "python":
        # -I, or a module that the agent left in / or in its home would be imported.
        argv = ["python3", "-I", "-c", script["code"], *values]
    else:
        argv = ["bash", "-c", script["code"], "--", *values]
    try:
        done = subprocess.run(
            argv,
            cwd="/",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SCRIPT_SECONDS,
        )
    except (subprocess.TimeoutExpired, ValueError, OSError) as error:  # a NUL, or a huge answer
        return None, type(error).__name__
    return done.returncode, done.stdout.decode(errors="replace")
