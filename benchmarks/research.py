"""Rehearse the research solvers in this process, with no sandbox, and print the anchors.

    python benchmarks/research.py FAMILY [--levels 1 2 3] [--seeds 8] [--solvers recipe oracle]

It plays train seeds, and needs the libraries and programs that the family's image has. It does not
hold a solver to its processor budget: `harness eval` does.
"""

import argparse
import contextlib
import importlib
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Submission, Task
from harness.envs.research import solving, tasks
from harness.tasks.tools import LiveTools


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield os.getcwd()


def rehearse(task: Task, solver: str) -> Any:
    """The verdict that `solver` earns on this instance."""
    act = importlib.import_module(solving.module_of(task.labels["family"], solver)).act
    with _scratch() as folder:
        tools = LiveTools(task.tools, task.secret.state, 0)
        (lab,) = tools.kits.values()
        for _ in range(task.limits.steps // 2):
            if not (call := act()):
                break
            for path, content in getattr(getattr(lab, call[0])(**call[1]), "files", {}).items():
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_bytes(content)
        facts = dict.fromkeys(
            ["answer", "ending", "protocol", "turns", "tokens", "seconds", "reward"]
        )
        facts |= {"workdir": folder, "files": [], "actions": []}
        assert task.secret.grader
        return task.secret.grader(Submission(facts, tools.snapshot()), task.secret.reference)


def instance(family: str, level: int, seed: int) -> Task:
    """A train instance."""
    (task,) = (t for t in tasks.load("train") if t.id == f"research-{family}-{level}-train")
    assert task.instance
    return task.instance(seed)


def main() -> None:
    """Print each solver's share of the idle regret, seed by seed, and their geometric mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=tasks.FAMILIES)
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--solvers", nargs="+", default=["recipe", "oracle"])
    options = parser.parse_args()
    for level in options.levels:
        for solver in options.solvers:
            began = sum(os.times()[:4])
            played = (instance(options.family, level, seed) for seed in range(options.seeds))
            shares = [rehearse(task, solver).evidence["share"] for task in played]
            seconds = (sum(os.times()[:4]) - began) / options.seeds
            mean = statistics.geometric_mean(max(share, 1e-6) for share in shares)
            each = " ".join(f"{share:.3g}" for share in shares)
            print(f"level {level} {solver}: {mean:.3g} in {seconds:.1f} CPU s ({each})", flush=True)


if __name__ == "__main__":
    main()
