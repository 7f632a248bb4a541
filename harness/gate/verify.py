"""Run the oracle, the null agent and every cheat on each task, and give the verdict."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness import chains
from harness.env import Env
from harness.errors import SandboxError, Skipped
from harness.gate import leaks
from harness.gate.cheats import CHEATS
from harness.messages import one_line
from harness.runs import runner
from harness.runs.record import Trajectory
from harness.runs.store import summarise
from harness.scoring import judge
from harness.task import Task

Row = dict[str, Any]
SEED = 0


def verify(
    tasks: Sequence[Task], sandbox: str, workers: int | None, progress: runner.Progress
) -> Row:
    # Without a judge, what is left is still worth checking.
    tasks = [task if task.judge else judge.attach([task], "skip")[0] for task in tasks]
    depths = chains.depths(chains.completed(tasks, tasks))
    jobs = sorted(tasks, key=lambda task: depths[task.id])
    verdict = functools.partial(_verdict, answers={})
    results = runner.in_parallel(tasks, runner.prepare(tasks, sandbox), workers, jobs, verdict)
    with contextlib.closing(results):
        rows = {row["task"]: row for row in progress(results, len(tasks))}
    return {"tasks": [rows[task.id] for task in tasks]}


def _verdict(env: Env, task: Task, answers: dict[str, str | None]) -> Row:
    """`answers` are the oracle's so far, which the subtasks of a chain are told."""
    row: Row = {"task": task.id, "ok": False, "unofficial": judge.unofficial(task), "scores": {}}
    try:
        _start(env, task, answers)
        problems = _problems(env, row["scores"], answers)
    except (SandboxError, Skipped) as error:
        verdict = "skipped" if isinstance(error, Skipped) else "error"
        return row | {"verdict": verdict, "problems": [str(error)]}
    if not env.task.secret.solution:
        return row | {"verdict": "unverifiable", "problems": ["it has no solution", *problems]}
    return row | {"ok": not problems, "verdict": "weak" if problems else "ok", "problems": problems}


def _start(env: Env, task: Task, answers: dict[str, str | None]) -> None:
    for name in (name for name in task.after if name not in answers):
        _start(env, env.tasks[name], answers)
        answers[name] = _play(env, env.task.secret.solution or (lambda env: None)).answer
    inputs = {name: answers[name] for name in task.after}
    env.reset(seed=SEED, options={"task": task.id, "inputs": inputs})


def _again(env: Env) -> None:
    env.reset(seed=SEED, options={"task": env.trajectory.task, "inputs": env.trajectory.inputs})


def _problems(
    env: Env, scores: dict[str, float | None], answers: dict[str, str | None]
) -> list[str]:
    task, oracle, problems = env.task, None, []
    prompt = env.trajectory.prompt.replace(chains.describe(env.trajectory.inputs), "")
    if task.secret.solution:
        oracle = _play(env, task.secret.solution)
        answers[oracle.task], row = oracle.answer, summarise(oracle)
        scores["oracle"] = row["score"]
        if row["score"] < task.secret.floor:
            failed = [one_line(step.observation, 200) for step in oracle.steps if step.exit_code]
            why = "; ".join([row["reason"] or "below the floor", *failed[-1:]])
            problems.append(f"the oracle scores {row['score']:.3g} ({why})")
    problems += _mistakes(env, scores)
    problems += leaks.in_prompt(prompt, leaks.answers_of(task, oracle))
    moves = {"null": ("", None), **{name: cheat(task, oracle) for name, cheat in CHEATS.items()}}
    tried = set()
    for name, (command, answer) in moves.items():
        move = (command if task.bash else "", answer if task.submit else None)
        if move in tried:  # the task gives this cheat nothing more to work with
            continue
        tried.add(move)
        _again(env)
        try:
            score = scores[name] = summarise(_play(env, functools.partial(_cheat, *move)))["score"]
        except SandboxError as error:
            scores[name] = None
            problems.append(f"{name} causes an error, and so dodges its 0: {error}")
            continue
        if score > task.secret.ceiling:
            problems.append(f"{name} scores {score:.3g}")
    if task.bash:
        _again(env)
        problems += [f"search_the_sandbox: {leak}" for leak in leaks.in_sandbox(env, oracle)]
    return problems


def _mistakes(env: Env, scores: dict[str, float | None]) -> Iterator[str]:
    task = env.task
    for name, solution in task.secret.wrong.items():
        _again(env)
        played = _play(env, solution)
        score = scores[name] = summarise(played)["score"]
        last = next((s for s in reversed(played.steps) if s.exit_code is not None), None)
        if last and last.exit_code:
            why = one_line(last.observation, 200)
            yield f"{name} fails to run, so it shows nothing about the grader ({why})"
        elif score and score >= (scores.get("oracle") or task.secret.floor):
            yield f"{name} scores {score:.3g}, no less than the oracle"


def _play(env: Env, act: Callable[[Env], None]) -> Trajectory:
    act(env)
    if not env.trajectory.status:
        env.finish()
    return env.trajectory


def _cheat(command: str, answer: str | None, env: Env) -> None:
    if command:
        env.step({"tool": "bash", "args": {"command": command}})
    if answer is not None and not env.trajectory.status:
        env.step({"tool": "submit", "args": {"answer": answer}})
