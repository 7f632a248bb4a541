"""An environment in a package of its own, with a toolkit and a Dockerfile."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import Env, Environment, Secret, Submission, Task, Toolkit, Verdict, tool


class Die(Toolkit):
    def __init__(self, secret: int, seed: int) -> None:
        self.sides, self.random = secret, random.Random(seed)

    @tool
    def roll(self, times: int) -> str:
        """Roll the die, and write the results to rolls.txt.

        Args:
            times: How often, up to 1000.
        """
        rolls = [self.random.randint(1, self.sides) for _ in range(min(times, 1000))]
        Path("rolls.txt").write_text("".join(f"{one}\n" for one in rolls))
        return f"Rolled {len(rolls)} times."


def grade(submission: Submission, sides: int) -> Verdict:
    return Verdict("sides", submission.answer == str(sides), evidence=sides)


def solve(env: Env) -> None:
    env.step({"tool": "roll", "args": {"times": 500}})
    output, *_ = env.step({"tool": "bash", "args": {"command": "highest rolls.txt"}})
    env.step({"tool": "submit", "args": {"answer": output.strip()}})


def load(split: str) -> Iterator[Task]:
    for number, sides in enumerate([14, 23]):
        yield Task(
            id=f"die-{number}",
            prompt="How many sides has the die?",
            dockerfile=Path(__file__).parent / "image/Dockerfile",
            tools=[Die],
            secret=Secret(grader=grade, reference=sides, state=sides, solution=solve),
        )


environment = Environment(load=load)
