"""What a generator draws, and how that becomes a task."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random

from harness import Env, Limits, Secret, Task

from .crystals import CRYSTALS, Crystal
from .inside.grader import grade


@dataclass(frozen=True)
class Problem:
    """A question about one file. In `question` and `command`, {} stands for the file's name."""

    suffix: str  # the name is the compound's formula and this
    lines: Iterable[str]
    question: str
    answer: object
    command: str  # the oracle's
    word: int = -1  # which word of its output is the answer
    unit: str | None = None


def make(kind: Callable[[Random, Crystal], Problem], split: str, random: Random) -> Task:
    """The task for a problem of this kind, about one of the split's compounds."""
    crystal = random.choice(CRYSTALS[split])
    problem = kind(random, crystal)
    name = crystal.formula + problem.suffix
    return Task(
        id=f"lookup-{kind.__name__}",
        prompt=problem.question.format(name),
        files={name: "".join(f"{line}\n" for line in problem.lines).encode()},
        # Short observations keep an episode cheap to train on, whatever the policy prints.
        limits=Limits(steps=4, command_seconds=5, output_bytes=200),
        labels={"capability": "lookup"},
        secret=Secret(
            grader=grade,
            reference=(str(problem.answer), problem.unit),
            solution=functools.partial(_solve, problem.command.format(name), problem.word),
        ),
    )


def _solve(command: str, word: int, env: Env) -> None:
    output, *_ = env.step({"tool": "bash", "args": {"command": command}})
    env.step({"tool": "submit", "args": {"answer": output.split()[word]}})
