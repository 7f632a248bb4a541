"""Play the research solvers on train seeds, and print the anchors.

    python benchmarks/research.py FAMILY [--levels 1 2 3] [--seeds 8] [--solvers recipe oracle]

By default it rehearses them in this process, which is quick, needs the libraries of the family's
image, and enforces no processor budget. `--sandbox NAME` plays real episodes, as the anchors of
`search` and `espresso` must be measured.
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

import harness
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


def play(task: Task | str, player: str, seed: int, sandbox: str) -> harness.Trajectory:
    """A real episode of `null`, `recipe` or `oracle`."""
    with harness.make(task, sandbox) as env:
        env.reset(seed=seed)
        if player != "null":
            solving.play(env.task.labels["family"], player, env)
        if not env.trajectory.status:
            env.finish()
        return env.trajectory


def share(task: Task, solver: str, seed: int, sandbox: str | None) -> float:
    """Of the idle regret, as the solver leaves it."""
    if sandbox:
        (verdict,) = play(task, solver, seed, sandbox).score.criteria
    else:
        verdict = rehearse(task.instance(seed), solver)
    return verdict.evidence["share"]


def main() -> None:
    """Print each solver's share of the idle regret, seed by seed, and their geometric mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=tasks.FAMILIES)
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--solvers", nargs="+", default=["recipe", "oracle"])
    parser.add_argument("--sandbox")
    options = parser.parse_args()
    for level in options.levels:
        name = f"research-{options.family}-{level}-train"
        (task,) = (one for one in tasks.load("train") if one.id == name)
        for solver in options.solvers:
            shares = [share(task, solver, seed, options.sandbox) for seed in range(options.seeds)]
            mean = statistics.geometric_mean(max(one, 1e-6) for one in shares)
            each = " ".join(f"{one:.3g}" for one in shares)
            print(f"level {level} {solver}: {mean:.3g} ({each})", flush=True)


if __name__ == "__main__":
    main()
