"""The launches of a contract's programs, as the harness recorded them."""

from __future__ import annotations

import base64
import fnmatch
import functools
import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

_INPUT_OPTIONS = ("-i", "-in", "-inp", "-input")  # of LAMMPS and of Quantum ESPRESSO


class Launch:
    """One entry of `Submission.launches`."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.program: str = os.path.basename(record["program"])
        self.index: int = record["index"]
        self.argv: list[str] = record["argv"]
        self.cwd: str = record["cwd"]
        self.env: dict[str, str] = record["env"]
        self.stdout: str = record["stdout"]
        self.stdin: str = record["stdin"]
        self.exit_code: int | None = record["exit_code"]
        self.files = {path: base64.b64decode(text) for path, text in record["files"].items()}
        size = self.env.get("OMPI_COMM_WORLD_SIZE", "")
        self.ranks = int(size) if re.fullmatch(r"[1-9][0-9]{0,8}", size) else 1
        self.repeated: Any = None  # what repeating it gave, for the other criteria

    def script(self) -> str:
        """The input of a code that reads `-in FILE`, or else its standard input."""
        pairs = zip(self.argv, self.argv[1:], strict=False)
        name = next((value for option, value in pairs if option in _INPUT_OPTIONS), "/dev/stdin")
        if name.startswith(("/dev/stdin", "/dev/fd/")):
            return self.stdin
        folder, name = os.path.split(os.path.join(self.cwd, name))
        path = os.path.join(os.path.realpath(folder), name)
        if path in self.files:
            return self.files[path].decode(errors="replace")
        if not os.path.isfile(path):
            return ""
        with open(path, errors="replace") as file:  # in the image or a mount, or large
            return file.read(32 << 20)

    def mentions(self, pattern: str) -> bool:
        """Whether it seems to have written a file whose name matches."""
        words = re.split(r"[\s\"']+", " ".join([self.stdout, *self.argv, self.script()[:20_000]]))
        return bool(fnmatch.filter(map(os.path.basename, words), os.path.basename(pattern)))


@functools.lru_cache(1)
def every(submission: Submission) -> list[Launch]:
    """Oldest first. A launch under mpirun is there once."""
    records = (one for each in submission.launches.values() for one in each)
    found = sorted(map(Launch, records), key=lambda one: one.index)
    return [one for one in found if one.env.get("OMPI_COMM_WORLD_RANK", "0") == "0"]


def watched(submission: Submission, program: str) -> bool:
    """Whether the contract names it, without which no launch is recorded."""
    return os.path.basename(program) in map(os.path.basename, submission.launches)


def of(submission: Submission, program: str) -> list[Launch]:
    """The program's launches, oldest first. ValueError if the contract does not name it."""
    if not watched(submission, program):
        raise ValueError(f"this check needs {program} among the contract's programs")
    return [one for one in every(submission) if one.program == os.path.basename(program)]


def ended(submission: Submission, program: str, output: str = "") -> list[Launch]:
    """The launches that ended by themselves, in the order in which to repeat them.

    Those that cost nothing more come first, then those that seem to have written `output`.
    """
    found = of(submission, program)
    found = [one for one in reversed(found) if one.exit_code is not None and one.exit_code >= 0]
    return sorted(
        found, key=lambda one: (not one.repeated, one.exit_code, not one.mentions(output))
    )
