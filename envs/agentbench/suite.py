"""What makes an environment a member of the suite `agentbench`.

The report reads these labels: `split`; `broken`, why an official task cannot be passed or passes a
wrong answer; and `stand_in`, what replaces official data or an official service.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness import UsageError

from .data import REVISIONS

SUITES = {"agentbench": "test", "agentbench:test": "test", "agentbench:dev": "dev"}
OWN_PROMPTS = "AgentBench's data and rule, with our own prompts."


def labels(split: str, **more: str | None) -> dict[str, str]:
    """A task's labels: its split, upstream's revision, and those of `more` that are set."""
    given = {name: value for name, value in more.items() if value}
    return {"split": split, "revision": REVISIONS["v0.2"], **given}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read this task file into a UsageError that says how to mend it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
        raise UsageError(
            f"{path} is not an AgentBench task file ({repr(error)[:200]}): "
            "run `harness data fetch agentbench`."
        ) from None
