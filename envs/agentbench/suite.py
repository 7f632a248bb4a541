"""What makes an environment a member of the suite `agentbench`.

The report reads these labels: `split`; `broken`, why an official task cannot be passed or passes a
wrong answer; and `stand_in`, what replaces official data or an official service.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from harness import SandboxError, UsageError, Verdict

from .data import REVISIONS

if TYPE_CHECKING:
    from harness import Trajectory

SUITES = {"agentbench": "test", "agentbench:test": "test", "agentbench:dev": "dev"}
OWN_PROMPTS = "AgentBench's data and rule, with our own prompts."


def labels(split: str, **more: str | None) -> dict[str, str]:
    given = {name: value for name, value in more.items() if value}
    return {"split": split, "revision": REVISIONS["v0.2"], **given}


def check_waits(trajectory: "Trajectory", reference: object = None) -> list[Verdict]:
    """A host grader for tools that wait on a server: time that it has eaten is not the agent's."""
    waited = sum(step.seconds for step in trajectory.steps if not step.failed)
    if trajectory.ending == "seconds" and waited > trajectory.limits["seconds"] / 2:
        raise SandboxError(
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
