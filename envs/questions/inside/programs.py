"""The verifier of which programs were launched, and with what. It repeats none of them."""

from __future__ import annotations

from ...common.inside.files import read_path
from ...common.inside.launches import Launch, every, of
from .common import number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness import Submission

    from .common import Result


def program_runs(
    submission: Submission,
    *,
    program: str,
    runs: list[list[str]],
    reads: str | None = None,
    exactly: bool = False,
) -> Result:
    """For each of `runs`, a launch with those among its arguments succeeded.

    `reads` is a file of the workspace: the launch must have been given that, or a copy. With
    `exactly`, each ran once, and no other launch succeeded.
    """
    if not runs:
        raise ValueError("program_runs needs at least one run")
    launches = of(submission, program)
    good = [one for one in launches if one.exit_code == 0]
    if reads is not None:
        good = [one for one in good if _was_given(one, read_path(submission, reads))]
    missing = [wanted for wanted in runs if not any(_has(one, wanted) for one in good)]
    evidence = {"missing": missing, "launches": [[one.argv, one.exit_code] for one in launches]}
    if missing:
        return False, f"{len(missing)} of the {len(runs)} runs of {program} are missing", evidence
    tried = sum(one in good or any(_has(one, wanted) for wanted in runs) for one in launches)
    # The oldest launches are forgotten after a flood of others, which could hide one.
    if exactly and (tried > len(runs) or every(submission)[0].index):
        return False, f"{program} was run more often than was needed", evidence
    return True, f"{program} was run as it had to be", evidence


def _has(launch: Launch, arguments: list[str]) -> bool:
    """A number may be written in any way."""

    def values(words: list[str]) -> set[float | str]:
        return {word if (value := number(word)) is None else value for word in words}

    return values(arguments) <= values(launch.argv[1:])


def _was_given(launch: Launch, text: str) -> bool:
    given = [launch.stdin, *(data.decode(errors="replace") for data in launch.files.values())]
    return any(one.split() == text.split() for one in given)
