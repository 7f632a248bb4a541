"""What the benchmarks share: a row of the table, and the episode of ten steps and a check."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import harness

# Half of the steps are builtins, and half start a program.
COMMANDS = [text for n in range(5) for text in (f"echo {n} >>/tmp/log", "wc -l /tmp/log >answer")]
CHECK = "grep -q '^5 ' answer"


class Row(NamedTuple):
    measure: str
    ours: str
    against: str
    ratio: float
    target: float | None = None
    bound: str = "at least"  # or "at most"

    def __str__(self) -> str:
        verdict = "none"
        if self.target is not None:
            met = (
                self.ratio <= self.target if self.bound == "at most" else self.ratio >= self.target
            )
            verdict = f"{self.bound} {self.target:g}x, {'met' if met else 'MISSED'}"
        ratio = f"{self.ratio:.{2 if self.ratio < 10 else 1}f}x"
        return f"| {self.measure} | {self.ours} | {self.against} | {ratio} | {verdict} |"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def require(condition: object, what: str) -> None:
    if not condition:
        sys.exit(f"Not measured, because {what} went wrong.")


def check(submission: harness.Submission, reference: bytes) -> bool:
    return submission.read("answer").startswith(b"5 ")


def solve(env: harness.Env) -> None:
    for command in COMMANDS:
        env.step({"tool": "bash", "args": {"command": command}})
    env.step({"tool": "submit"})


TASK = harness.Task(
    id="bench",
    prompt="Count the lines.",
    contract=harness.Contract(files=["answer"], no_stray_files=True),
    secret=harness.Secret(grader=check, solution=solve),
)
