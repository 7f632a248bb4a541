"""The toolkit that every family extends, and the grader that they share."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from harness import Submission, Toolkit, Verdict
from harness.guest import files

from .scale import Anchors, Regret, score

MAX_REQUEST_BYTES = 4 << 20


class Lab(Toolkit):
    """A hidden world, and the ledger of what the agent has spent on it.

    An instance's attributes are pickled after every call, so they should hold the ledger alone.
    The world is a cached function of `entropy` and `settings`, which the grader calls too. It must
    stay in this process: the agent can read the files and the memory of any program that it starts.
    """

    def __init__(self, secret: Mapping[str, Any], seed: int) -> None:
        self.entropy: int = secret["entropy"]
        self.settings: dict[str, Any] = secret["settings"]
        for name, content in self.begin().items():
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            with open(name, "wb") as file:
                file.write(content)

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and return the files that the agent starts with."""
        raise NotImplementedError


def requested(request: Any) -> Any:
    """A tool's argument, or if that is a path, the JSON in that file of the working folder.

    The tool's process can open what the agent cannot, such as its own memory. So this follows no
    link, and its errors quote nothing of the file.
    """
    if not isinstance(request, str):
        return request
    if request.lstrip().startswith(("{", "[")):  # models often send JSON as a string
        return _parsed(request)
    path = os.path.abspath(request)
    if os.path.realpath(path) != path or not path.startswith(os.getcwd() + "/"):
        raise ValueError("the file must be in the working folder, and not behind a link")
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {request}")
    if (size := os.path.getsize(path)) > MAX_REQUEST_BYTES:
        raise ValueError(f"the file is over {MAX_REQUEST_BYTES >> 20} MiB")
    return _parsed(files.read(path, 0, size))


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error.msg} in line {error.lineno}") from None
    except (UnicodeError, RecursionError):
        raise ValueError("it is not JSON") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no number")


class Unusable(Exception):
    """A family's `regret` raises this for a deliverable that is missing or malformed: a 0."""


def grade(
    regret: Callable[[Any, Submission], Regret], submission: Submission, ask: Mapping[str, Any]
) -> Verdict:
    """The family's regret, worked out again from the ledger and the files, on the common scale."""
    try:
        found = regret(submission.toolkit(ask["lab"]), submission)
    except Unusable as problem:
        return Verdict(ask["measure"], 0, str(problem))
    share = found.value / found.idle
    return Verdict(
        ask["measure"],
        score(share, Anchors(*ask["anchors"])),
        f"{share:.2%} of what doing nothing leaves. {found.note}".strip(),
        {"share": share, "idle": found.idle, "detail": found.detail},
        measure=found.value,
        unit=ask["unit"],
    )
