"""The file that `harness new environment` writes: a small one that passes `harness verify`."""

import json
import re

from harness.errors import UsageError

_TASKS = '''\
"""An environment in one file: the agent measures a sample, and finds its expansion coefficient."""

import random

import harness
from harness.envs.common.inside.numbers import number_in


class Dilatometer(harness.Toolkit):
    """Tools that share state. Each episode gets an instance, which the agent cannot read."""

    def __init__(self, secret: dict, seed: int) -> None:  # `secret` is the task's Secret.state
        self.alpha, self.noise = secret["alpha"], random.Random(seed)

    @harness.tool
    def measure(self, kelvin: float) -> float:
        """Measure the sample's length in mm.

        Args:
            kelvin: The temperature, from 300 to 800 K.
        """
        if not 300 <= kelvin <= 800:
            raise ValueError("The furnace works from 300 to 800 K.")  # the agent reads this
        return 10 * (1 + self.alpha * (kelvin - 300)) + self.noise.gauss(0, 1e-5)


def grade(submission: harness.Submission, alpha: float) -> harness.Verdict:
    """Runs in the sandbox once the agent has stopped, and must cope with any answer."""
    try:
        found = number_in(submission.answer, "1/K")
    except ValueError as error:
        return harness.Verdict("alpha", 0, str(error))
    return harness.Verdict("alpha", abs(found / alpha - 1) < 0.01, evidence=alpha)


def solve(env: harness.Env, span: float = 500) -> None:
    """The oracle, which shows that the task can be done."""
    cold, hot = (
        float(env.step({"tool": "measure", "args": {"kelvin": kelvin}})[0]) for kelvin in (300, 800)
    )
    env.step({"tool": "submit", "args": {"answer": f"{(hot / cold - 1) / span:.4e} 1/K"}})


def make(draw: random.Random) -> harness.Task:
    """A new sample for each seed."""
    alpha = draw.uniform(5e-6, 30e-6)
    return harness.Task(
        id=NAME,
        prompt="Find the sample's linear expansion coefficient in 1/K, to within 1%.",
        tools=[Dilatometer],
        # pip=["numpy"], apt=["jq"],  # packages for the agent, the tools and the grader
        limits=harness.Limits(steps=10),
        secret=harness.Secret(
            state={"alpha": alpha},
            grader=grade,
            reference=alpha,
            solution=solve,
            # A plausible mistake, which `harness verify` wants to score less than the oracle.
            wrong={"forgets_the_start": lambda env: solve(env, span=800)},
        ),
    )


environment = harness.Environment(
    load=lambda split: [harness.generated(make, split)], splits=("train", "test")
)
'''


def environment(name: str) -> dict[str, str]:
    """{file name: text} for an environment whose tasks' ids start with this name."""
    if not re.fullmatch(r"\w[\w.-]{0,150}", name):
        raise UsageError(f"{name!r} cannot be a task's id: use letters, digits, _, - and dots.")
    return {"tasks.py": _TASKS.replace("NAME", json.dumps(name, ensure_ascii=False))}
