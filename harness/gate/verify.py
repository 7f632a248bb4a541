"""Check each task at each seed, side by side, and give the verdicts."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from harness import chains
from harness.env import Env
from harness.errors import SandboxError, Skipped
from harness.gate.instance import Instance, Solved
from harness.runs import runner
from harness.scoring import judge
from harness.task import Task

Row = dict[str, Any]
GENERATED_SEEDS, FIXED_SEEDS = (0, 1, 2), (0,)


def verify(
    tasks: Sequence[Task],
    sandbox: str,
    workers: int | None,
    progress: runner.Progress,
    seeds: Sequence[int] | None = None,
) -> Row:
    """A row for each task and seed. Without `seeds`, only generated tasks have several."""
    # Without a judge, what is left is still worth checking.
    tasks = [task if task.judge else judge.attach([task], "skip")[0] for task in tasks]
    depths = chains.depths(chains.completed(tasks, tasks))
    listed = [
        (task, seed, turn)
        for task in tasks
        for turn, seed in enumerate(seeds or (GENERATED_SEEDS if task.instance else FIXED_SEEDS))
    ]
    # In this order, a job mostly finds the oracle's earlier episodes that it needs.
    jobs = sorted(listed, key=lambda job: (job[2], depths[job[0].id]))
    verdict = functools.partial(_verdict, solved={})
    results = runner.in_parallel(tasks, runner.prepare(tasks, sandbox), workers, jobs, verdict)
    with contextlib.closing(results):
        rows = {(row["task"], row["seed"]): row for row in progress(results, len(jobs))}
    return {"tasks": [rows[task.id, seed] for task, seed, _ in listed]}


def _verdict(env: Env, job: tuple[Task, int, int], solved: Solved) -> Row:
    task, seed, turn = job
    instance = Instance(env, task.id, seed, solved)
    row: Row = {"task": task.id, "seed": seed, "ok": False, "unofficial": judge.unofficial(task)}
    row["scores"] = instance.scores
    try:
        problems = instance.problems(attack=turn == 0)
    except (SandboxError, Skipped) as error:
        verdict = "skipped" if isinstance(error, Skipped) else "error"
        return row | {"verdict": verdict, "problems": [str(error)]}
    if not env.task.secret.solution:  # a generated task may be listed without one
        return row | {"verdict": "unverifiable", "problems": ["it has no solution", *problems]}
    return row | {"ok": not problems, "verdict": "weak" if problems else "ok", "problems": problems}
