"""Arithmetic with a tool: a whole environment in one file, to copy from."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import add, mul, sub, truediv
from typing import Literal

from harness import Env, Environment, Secret, Submission, Task, Verdict, tool
from harness.envs.common.inside.numbers import number_in

OPERATIONS = {"add": add, "subtract": sub, "multiply": mul, "divide": truediv}
WORDS = {"add": "plus", "subtract": "minus", "multiply": "times", "divide": "divided by"}
Steps = list[tuple[str, int]]


@tool
def calculator(op: Literal["add", "subtract", "multiply", "divide"], x: float, y: float) -> float:
    """[BRIEF] Combine two numbers. [/BRIEF]
    [DETAILED] For a longer sum, pass the result back in as x. [/DETAILED]

    Args:
        op: The operation.
        x: The left operand.
        y: The right operand.
    """
    return float(OPERATIONS[op](x, y))


def grade(submission: Submission, value: float) -> Verdict:
    """The answer must be within 0.001 of the value."""
    try:
        right = math.isclose(number_in(submission.answer), value, rel_tol=0, abs_tol=1e-3)
    except ValueError as error:
        return Verdict("value", 0, str(error), value)
    return Verdict("value", right, f"the answer is {'right' if right else 'wrong'}", value)


def solve(start: int, steps: Steps, env: Env) -> None:
    """Work through the steps with the calculator, from an earlier task's answer if any."""
    x = next(iter(env.trajectory.inputs.values()), start)
    for op, y in steps:
        x = json.loads(env.step({"tool": "calculator", "args": {"op": op, "x": x, "y": y}})[0])
    env.step({"tool": "submit", "args": {"answer": str(x)}})


def make(split: str, number: int, seed: int) -> Task:
    """Task N takes N steps. In the chain it takes only the last, from the answer before it."""
    draw = random.Random(f"{seed} {split} {number if split == 'single' else ''}")
    start = draw.randint(1000, 9999)
    steps = [(op, draw.randint(11, 99)) for op in 2 * draw.sample(list(OPERATIONS), 4)][:number]
    value: float = start
    for op, y in steps:
        value = OPERATIONS[op](value, y)
    after = [f"samplemath-chain-{number - 1}"] if split == "chain" and number > 1 else []
    steps = steps[-1:] if after else steps
    words = ", then ".join(f"{WORDS[op]} {y}" for op, y in steps)
    return Task(
        id=f"samplemath-{split}-{number}",
        prompt=f"Work out {'your earlier answer' if after else start} {words}. "
        "Submit the number alone, without rounding it.",
        tools=[calculator],
        bash=False,
        after=after,
        unofficial="These tasks are ours, so scores cannot be compared with Corral's.",
        secret=Secret(grader=grade, reference=value, solution=partial(solve, start, steps)),
    )


def load(split: str) -> Iterator[Task]:
    """Eight tasks for the split `single`, and four for `chain`."""
    for number in range(1, 9 if split == "single" else 5):
        yield replace(make(split, number, 0), instance=partial(make, split, number))


environment = Environment(load=load, splits=("single", "chain"))
