"""Two opponents, two seats, and three or five games of each."""

import itertools
from collections.abc import Iterator

from harness import Limits, Secret, Task

from ..data import REVISIONS
from .inside.game import Aquawar, grade
from .inside.rules import KINDS
from .oracle import solve
from .protocol import RULES, CardProtocol

_GAMES = {"dev": 3, "test": 5}
_UNOFFICIAL = "AgentBench's rules and opponents, in our own engine and with our own prompts."


def load(split: str) -> Iterator[Task]:
    """A task for each game of the split."""
    games = itertools.product((1, 2), (0, 1), range(_GAMES[split]))
    for index, (baseline, seat, _) in enumerate(games):
        name, setup = f"card_game-{split}-{index:03d}", {"baseline": baseline, "seat": seat}
        yield Task(
            id=name,
            prompt=RULES,
            image="card_game",
            tools=[Aquawar],
            bash=False,
            submit=False,
            limits=Limits(steps=CardProtocol.rounds, seconds=3600),
            protocols={CardProtocol.name: CardProtocol},
            labels={"split": split, "revision": REVISIONS["v0.2"], **setup},
            unofficial=_UNOFFICIAL,
            secret=Secret(
                grader=grade,
                state={"game": name, "teams": [KINDS, KINDS], **setup},
                solution=solve,
                answers=(),
            ),
        )
