"""Check each task at each seed, side by side, and give the verdicts."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.episodes.env import Env
from harness.errors import SandboxError, Skipped
from harness.runs import runner
from harness.tasks import chains
from harness.tasks.options import ONLY_JUDGED, Options
from harness.tasks.task import Task
from harness.verification.instance import Instance, Solved

Row = dict[str, Any]
GENERATED_SEEDS, FIXED_SEEDS = (0, 1, 2), (0,)


def verify(
    tasks: Sequence[Task],
    options: Options,
    workers: int | None,
    progress: runner.Progress,
    seeds: Sequence[int] | None = None,
) -> Row:
    """A row for each task and seed. Without `seeds`, only generated tasks have several."""
    options = replace(options, default_judge=options.default_judge or "skip")
    unjudged = [task for task in tasks if options.for_task(task).judge == "skip"]
    need_judge = {task.id for task in unjudged if not task.secret.gradable_without_judge}
    tasks = [_without_judge(task) if task.id in need_judge else task for task in tasks]
    depths = chains.depths(chains.completed(tasks, tasks))
    listed = [
        (task, seed, turn)
        for task in tasks
        for turn, seed in enumerate(seeds or (GENERATED_SEEDS if task.instance else FIXED_SEEDS))
    ]
    # In this order, a job mostly finds the oracle's earlier episodes that it needs.
    jobs = sorted(listed, key=lambda job: (job[2], depths[job[0].id]))
    verdict = functools.partial(_verdict, solved={}, need_judge=need_judge)
    results = runner.in_parallel(tasks, runner.prepare(tasks, options), workers, jobs, verdict)
    with contextlib.closing(results):
        rows = {(row["task"], row["seed"]): row for row in progress(results, len(jobs))}
    return {"tasks": [rows[task.id, seed] for task, seed, _ in listed]}


def _without_judge(task: Task) -> Task:
    """What is left is still worth checking, even where it would not do for an agent's score."""
    return replace(task, secret=replace(task.secret, gradable_without_judge=True))


def _verdict(env: Env, job: tuple[Task, int, int], solved: Solved, need_judge: set[str]) -> Row:
    task, seed, turn = job
    instance = Instance(env, task.id, seed, solved)
    row: Row = {
        "task": task.id,
        "seed": seed,
        "ok": False,
        "unofficial": env.options.unofficial(task),
    }
    row["scores"] = instance.scores
    try:
        problems = instance.problems(attack=turn == 0)
    except (SandboxError, Skipped) as error:
        verdict = "skipped" if isinstance(error, Skipped) else "error"
        return row | {"verdict": verdict, "problems": [str(error)]}
    if task.id in need_judge and not instance.scores.get("oracle"):  # nothing was left
        return row | {"verdict": "skipped", "problems": [ONLY_JUDGED]}
    if not env.task.secret.solution:  # a generated task may be listed without one
        return row | {"verdict": "unverifiable", "problems": ["it has no solution", *problems]}
    return row | {"ok": not problems, "verdict": "weak" if problems else "ok", "problems": problems}
