"""IUCr's checkCIF service. It is asked from the host, so the agent gets no network for it."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from harness import SandboxError, Verdict
from harness.errors import Undecided

if TYPE_CHECKING:
    from harness import Trajectory

NAME = "checkcif_no_a_alerts"
# Opt-in, since it sends the agent's file to someone else.
VARIABLE = "HARNESS_CHECKCIF_URL"
_SECONDS = 180
_COUNT = re.compile(r"(?i)\b(\d{1,6}) ALERT level ([ABCG])\b")


def grade(trajectory: "Trajectory", checks: list[dict[str, Any]]) -> list[Verdict]:
    """A verdict for each of the checks that checkCIF decides."""
    return [
        Verdict(
            one["id"],
            *check(trajectory, **one["parameters"]),
            axis=one["axis"],
            weight=one["weight"],
        )
        for one in checks
        if one["verify"] == NAME
    ]


def check(
    trajectory: Any, *, filename: str = "*.cif", max_a_alerts: int = 0
) -> tuple[bool, str, Any]:
    """The nearest CIF must have at most `max_a_alerts` alerts of level A."""
    files = [
        file
        for file in trajectory.files
        if file.path == filename or fnmatchcase(PurePosixPath(file.path).name, filename)
    ]
    file = min(files, key=lambda f: (f.path != filename, f.path.count("/"), f.path), default=None)
    if not (file and file.content):
        return False, f"there is no {filename}, or it is empty or over 1 MiB", None
    if not re.search(rb"(?im)^\W*data_", file.content):
        return False, f"{file.path} has no data block", None
    try:
        text = _ask(file.content)
    except SandboxError:
        _ask(b"data_control\n")  # raises too if the service is down
        try:
            text = _ask(file.content)
        except SandboxError as error:
            raise Undecided(f"{error} It works on a blank file.") from None
    # The report quotes the CIF, which could thus add a count, but not take one away.
    counts = _COUNT.findall(text)
    if "syntax problems" in text.lower():
        return False, f"checkCIF could not check {file.path}", text[:500]
    alerts = max((int(count) for count, level in counts if level.upper() == "A"), default=0)
    return alerts <= max_a_alerts, f"{file.path} has {alerts} alerts of level A", counts[:8]


def _ask(cif: bytes) -> str:
    """The text of the service's report."""
    import requests

    try:
        reply = requests.post(
            os.environ.get(VARIABLE, ""),
            data={"runtype": "symmonly", "outputtype": "HTML"},
            files={"filecif": ("structure.cif", cif)},
            timeout=_SECONDS,
        )
        reply.raise_for_status()
    except requests.RequestException as error:
        raise SandboxError(f"checkCIF at {VARIABLE} failed: {type(error).__name__}.") from None
    text = " ".join(re.sub(r"<[^<>]*>", " ", reply.text).split())
    if not (_COUNT.search(text) or re.search("(?i)syntax problems|no errors found", text)):
        raise SandboxError(f"checkCIF at {VARIABLE} sent a page that is no report.")
    return text
