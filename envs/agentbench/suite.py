"""What makes an environment a member of the suite `agentbench`.

The report reads these labels: `split`; `broken`, why an official task cannot be passed or passes a
wrong answer; and `stand_in`, what replaces official data or an official service.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from harness import UsageError, Verdict
from harness.errors import Undecided

from .data import REVISIONS

if TYPE_CHECKING:
    from harness import Trajectory

SUITES = {"agentbench": "test", "agentbench:test": "test", "agentbench:dev": "dev"}
OWN_PROMPTS = "AgentBench's data and rule, with our own prompts."


def labels(split: str, **more: str | None) -> dict[str, str]:
    given = {name: value for name, value in more.items() if value}
    return {"split": split, "revision": REVISIONS["v0.2"], **given}


def check_waits(trajectory: "Trajectory", reference: object = None) -> list[Verdict]:
    """A host grader for tools that wait on a server. If that took time which the agent then lacked,
    the server may have been slow, or the agent may have stalled it to avoid a score."""
    steps = trajectory.steps
    waited, perfect = (
        sum(step.seconds for step in steps),
        sum(step.reward for step in steps) > 0.999,
    )
    noticeable = waited > trajectory.limits["seconds"] / 100
    if trajectory.ending == "seconds" and noticeable and not perfect:
        raise Undecided(
            f"The episode ran out of time, {waited:.0f} s of it spent waiting for the server "
            "behind its tools: use a faster one, or fewer --workers."
        )
    return []


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
        raise UsageError(
            f"{path} is not an AgentBench task file ({repr(error)[:200]}): "
            "run `harness data fetch agentbench`."
        ) from None
