"""Turn the official seatings into tasks."""

import json
from collections.abc import Iterator
from typing import Any

from harness import Limits, Secret, Task, UsageError
from harness.tasks import data

from ..data import REVISIONS
from .inside.game import Avalon, grade
from .inside.rules import PLAYERS, ROLES
from .oracle import solve
from .protocol import DECISIONS, RULES, AvalonProtocol

_UNOFFICIAL = "AgentBench's seatings, rules and bots, in our own engine and with our own prompts."


def load(split: str) -> Iterator[Task]:
    """A task for each official seating of the split."""
    path = data.folder("agentbench") / "avalon" / f"{split}.json"
    try:
        for index, record in enumerate(json.loads(path.read_bytes())):
            yield _task(f"avalon-{split}-{index:03d}", split, record)
    except (ValueError, LookupError, TypeError) as error:
        raise UsageError(
            f"{path} is not a list of Avalon seatings ({error!r}): "
            "run `harness data fetch agentbench/avalon`."
        ) from None


def _task(name: str, split: str, record: dict[str, Any]) -> Task:
    roles, leader = record["role_names"], record["quest_leader"]
    if tuple(sorted(roles)) != ROLES or leader not in PLAYERS:
        raise ValueError(f"a seating needs a leader from 0 to 4, and the roles {', '.join(ROLES)}")
    return Task(
        id=name,
        prompt=RULES,
        image="avalon",
        tools=[Avalon],
        bash=False,
        submit=False,
        limits=Limits(steps=2 * DECISIONS, seconds=3600),
        protocols={AvalonProtocol.name: AvalonProtocol},
        labels={"split": split, "revision": REVISIONS["v0.2"], "role": roles[0]},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grade,
            state={"game": name, "roles": roles, "leader": leader},
            solution=solve,
            answers=(),
            floor=0,  # the Assassin finds Merlin by chance in one game of three
        ),
    )
