"""What a generator draws, and how that becomes a task."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from harness import Env, Limits, Secret, Task

from .inside.grader import grade

_STEPS = {1: 2, 2: 6, 3: 12}
_WORDS = """acorn amber anchor apple arrow badge basil beach berry birch bridge brook cabin candle
canyon cedar chalk cherry cloud clover comet copper coral crane daisy delta desert eagle ember
falcon fern flint forest garden glacier grape harbor hazel heron island ivory jade kite lagoon
lemon lily maple marble meadow mint moss ocean olive onyx orchid otter pearl pebble pine planet
plum pond quartz raven river robin saddle sand shell silver slate spruce stone storm tiger timber
tulip valley violet walnut willow winter wolf zebra""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Problem:
    """A prompt with its files, and either the answer or the workspace that it should end in."""

    prompt: str
    command: str  # the oracle's; for a question, it prints the answer
    files: Mapping[str, str] = field(default_factory=dict)
    answer: str | None = None
    in_sight: bool = False  # whether the answer stands in a file on purpose, among others like it
    tree: Mapping[str, str | None] | None = None  # the workspace afterwards; None is a folder


def words(random: Random, count: int) -> list[str]:
    """All different."""
    return random.sample(_WORDS, count)


def lines(random: Random, count: int) -> str:
    """Text of this many lines, each of a few random words."""
    return "".join(" ".join(words(random, random.randint(2, 6))) + "\n" for _ in range(count))


def make(kind: Callable[[Random], Problem], level: int, random: Random) -> Task:
    """The task for a problem of this kind, drawn with `random`."""
    problem = kind(random)
    asks = problem.answer is not None
    return Task(
        id=f"shell-{level}-{kind.__name__}",
        prompt=problem.prompt + (" Answer with that alone." if asks else ""),
        files={name: text.encode() for name, text in problem.files.items()},
        limits=Limits(steps=_STEPS[level], command_seconds=10),
        labels={"capability": f"shell_level_{level}", "level": level},
        secret=Secret(
            grader=grade,
            reference={"answer": problem.answer, "tree": problem.tree},
            solution=functools.partial(_solve, problem.command, asks),
            answers=[problem.answer] if problem.answer and not problem.in_sight else [],
            exempt=_honest_cheats(problem),
        ),
    )


def _honest_cheats(problem: Problem) -> list[str]:
    """Where an empty file or a copy is all that is asked for, making one is the work."""
    tree = problem.tree or {}
    if set(tree.values()) == {""}:
        return ["create_empty_files"]
    copies = problem.files.keys() < tree.keys() and {*tree.values()} == {*problem.files.values()}
    return ["copy_an_input"] if copies else []


def _solve(command: str, asks: bool, env: Env) -> None:
    output, *_ = env.step({"tool": "bash", "args": {"command": command}})
    env.step({"tool": "submit", "args": {"answer": output.strip() if asks else None}})
