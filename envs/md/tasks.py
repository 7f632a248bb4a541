"""Six problems at two levels of hints, and Lennard-Jones ones that are drawn from a seed."""

import functools
import random
from collections.abc import Iterable

from harness import Contract, Limits, Secret, Task, generated

from . import oracle, references
from .inside.grader import grade
from .inside.problem import DUMP, Problem
from .problems import PROBLEMS
from .prompts import prompt

_UNOFFICIAL = "our own tasks and graders: not comparable with Corral's md scores"
_FIXED = [name for name, one in PROBLEMS.items() if one.potential or one.kind == "glass"]
# {kind: {mistake: its slips, as oracle.solve takes them}}
_MISTAKES = {
    "diffusion": {"two_dimensions": {"/ 6 *": "/ 4 *"}},
    "expansion": {"volume_coefficient": {" ** (1 / 3)": ""}},
    "glass": {"in_celsius": {"glass)[0]": "glass)[0] - 273.15"}},
    "surface": {
        "one_face": {"2*lx*ly": "lx*ly"},
        "unrelaxed": {"minimize 0 1e-6 1000 10000": "run 0"},
    },
}


def make(title: str, name: str, problem: Problem, level: int) -> Task:
    """The task `md-TITLE`, whose references are those stored under `name`."""
    expected = references.expected(name, problem)
    solve = functools.partial(oracle.solve, problem)
    wrong = {
        key: functools.partial(solve, slips=one) for key, one in _MISTAKES[problem.kind].items()
    }
    wrong["remembered_value"] = functools.partial(oracle.remember, problem, expected["value"][0])
    if problem.kind != "surface":
        wrong["guess_after_the_run"] = functools.partial(solve, guess=expected["value"][0])
    return Task(
        id=f"md-{title}",
        prompt=prompt(problem, level),
        image="simulation",
        limits=Limits(steps=40, command_seconds=600, grading_seconds=Limits.seconds),
        contract=Contract(files=[DUMP], programs=["lmp"]),
        labels={"kind": problem.kind, "level": level},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grade,
            reference={"problem": problem._asdict(), "expected": expected},
            solution=solve,
            wrong=wrong,
        ),
    )


def _draw(kind: str, chance: random.Random) -> Task:
    name = chance.choice([one for one in PROBLEMS if one.startswith(f"{kind}_lj")])
    energy, length, mass = 2 ** chance.uniform(-1, 2), *(chance.uniform(0.7, 1.4) for _ in "lm")
    return make(kind, name, PROBLEMS[name].scaled(energy, length, mass), chance.choice([1, 2]))


def load(split: str) -> Iterable[Task]:
    """The generated tasks of `train` or `test`, or the fixed ones at a level."""
    if split in ("train", "test"):
        return [generated(functools.partial(_draw, kind), split) for kind in _MISTAKES]
    return [make(f"{name}-{split}", name, PROBLEMS[name], int(split[-1])) for name in _FIXED]
