"""Run a stored run's actions again in fresh sandboxes, and say what comes out differently."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from harness.episodes.env import Env
from harness.errors import SandboxError, Skipped
from harness.models.client import LiteLLM
from harness.models.model import Connection
from harness.models.provider import Request
from harness.models.settings import Host
from harness.models.stored import StoredReplies, StoredVerdicts
from harness.runs import conditions, divergence, runner
from harness.runs.store import Store
from harness.sandbox import mounts
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from harness.tasks.options import JudgeChoice, Options
from harness.trajectory import ModelCall, Trajectory

Row = dict[str, Any]


class _AskingOnlyAJudge(StoredReplies):
    def ask(self, request: Request) -> ModelCall:
        return LiteLLM().ask(request) if request.role == "judge" else super().ask(request)


def replay(
    folder: Path, sandbox: str | None, workers: int | None, progress: runner.Progress
) -> Row:
    """Replays each scored episode, with its judge's stored verdicts. Gives rows and a summary."""
    with Store(folder, check=True) as store:
        scored = [row for row in store.episodes() if row["status"] == "scored"]
        names = {row["task"] for row in scored}
        run = store.settings()
        tasks = [task for task in catalog.select(run["selectors"]) if task.id in names]
        options = runner.prepare(tasks, options_of(run, scored, sandbox))
        jobs = (one for one in store.trajectories() if one.status == "scored")
        unseeded: dict[str, str | None] = {}
        given = store.conditions()
        results = runner.in_parallel(
            tasks,
            options,
            workers,
            jobs,
            lambda env, one: _row(env, options, one, given.get(one.task, {}), unseeded),
        )
        with contextlib.closing(results):
            rows = sorted(progress(results, len(scored)), key=itemgetter("task", "seed", "trial"))
    done = [row for row in rows if row["status"] == "scored"]
    summary = {
        "replayed": len(done),
        "same": sum(row["same"] for row in done),
        "changed_scores": sum(row["score"] != row["stored_score"] for row in done),
        "unseeded": sum(bool(row["unseeded"]) for row in done),
        "errors": len(rows) - len(done),
        "unofficial": sorted({row["unofficial"] for row in scored if row["unofficial"]}),
    }
    return {"summary": summary, "episodes": rows}


def options_of(run: Row, episodes: list[Row], sandbox: str | None) -> Options:
    """The options under which a run with these settings is played again."""
    kinds = (row["sandbox"]["sandbox"] for row in episodes if row["sandbox"])
    return Options(
        sandbox=sandbox or next(kinds, "auto"),
        judge="skip" if run.get("judge") == "skip" else None,
        default_judge=StoredVerdicts(()),
        verbosity=run.get("tool_verbosity"),
        mounts=mounts.parse(run.get("mount") or ()),
    )


def _row(
    env: Env,
    options: Options,
    stored: Trajectory,
    given: dict[str, str],
    unseeded: dict[str, str | None],
) -> Row:
    assert stored.score
    row: Row = {"task": stored.task, "seed": stored.seed, "trial": stored.trial}
    row |= {"stored_score": stored.score.score}
    row |= {"status": "error", "score": None, "reason": None, "unseeded": None, "differences": []}
    try:
        act(env, options, stored)
        if stored.task not in unseeded:
            unseeded[stored.task] = _unseeded(env, stored)
    except (SandboxError, Skipped) as error:
        return row | {"same": False, "reason": str(error)}
    again = env.trajectory
    assert again.score
    pairs = [("task content", stored.task_hash, content_hash(env.tasks[stored.task]))]
    for name, digest in conditions.instance(env.tasks[stored.task], stored.seed)[1].items():
        if not conditions.is_problem(name):  # the instance's hash covers it
            pairs.append(("generated instance", given.get(name, digest), digest))
    row["differences"] = [
        {"what": what, "stored": was, "replayed": now}
        for what, was, now in (*pairs, *_pairs(stored, again))
        if was != now
    ]
    found = {"status": "scored", "score": again.score.score, "unseeded": unseeded[stored.task]}
    return row | found | {"same": not row["differences"]}


def act(env: Env, options: Options, stored: Trajectory, judge: JudgeChoice = None) -> None:
    """Takes the stored steps in `env`. Raises Skipped if that cannot be done.

    The policy's calls are copied and the clock is set, so that limits and budgets act alike.
    Without a `judge`, the stored rulings are used.
    """
    if stored.task not in env.tasks:
        raise Skipped("The task no longer exists.")
    if stored.program:
        raise Skipped(f"{stored.program} took its own steps, so they cannot be taken again.")
    skipped = options.for_task(env.tasks[stored.task]).judge == "skip"
    rulings = StoredVerdicts(tuple(stored.score.criteria if stored.score else ()))
    host = stored.labels.get("host_model")
    env.options = replace(
        options, judge=judge or ("skip" if skipped else rulings), host=Host(host) if host else None
    )
    env.connection = Connection(_AskingOnlyAJudge(stored.model_calls))
    env.protocol = stored.protocol
    env.reset(seed=stored.seed, options={"task": stored.task, "inputs": stored.inputs})
    env.trajectory.unseen_usage, env.trajectory.caveats = stored.unseen_usage, [*stored.caveats]
    episode, began = env.running(), stored.started + stored.timings["reset"]
    for event in stored.events:
        if env.trajectory.status:
            return
        if isinstance(event, ModelCall):
            if event.role == "policy":
                env.record(event)
            if event.role in ("policy", "host"):
                began += event.waited
        else:
            episode.set_clock(event.started - began if event.elapsed is None else event.elapsed)
            env.step(event.action if isinstance(event.action, dict) else "")
    if not env.trajectory.status:
        episode.set_clock(stored.timings["agent"])
        env.finish(stored.ending or "stopped")


def _pairs(stored: Trajectory, again: Trajectory) -> Iterator[tuple[str, Any, Any]]:
    assert stored.score and again.score
    yield "prompt", stored.prompt, again.prompt
    yield "number of steps", len(stored.steps), len(again.steps)
    for number, (was, now) in enumerate(zip(stored.steps, again.steps, strict=False), 1):
        if isinstance(was.action, dict):
            yield f"step {number} observation", was.observation, now.observation
            yield f"step {number} reward", was.reward, now.reward
    yield "ending", stored.ending, again.ending
    before, after = divergence.verdicts(stored), divergence.verdicts(again)
    for name in before | after:
        yield f"criterion {name}", before.get(name), after.get(name)
    yield "score", stored.score.score, again.score.score


def _unseeded(env: Env, stored: Trajectory) -> str | None:
    """Set the task up twice with one seed, and compare."""
    task, template = env.task, env.tasks[stored.task]
    if template.instance and content_hash(template.instance(stored.seed)) != content_hash(task):
        return "The task is unseeded: one seed gives different instances."
    if not (task.setup or task.shell_setup):
        return None
    assert env.episode
    states = []
    for _ in range(2):
        with env.episode.control() as sandbox:
            states.append(sandbox.call("changes", seconds=task.limits.setup_seconds)[0])
    differing = [
        path for path in states[0] | states[1] if states[0].get(path) != states[1].get(path)
    ]
    return (
        f"The setup is unseeded: {differing[0]} differs between two starts." if differing else None
    )
