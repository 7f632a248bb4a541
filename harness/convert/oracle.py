"""Play a task's solution here, graded as it would be under Harbor, and write it as a script."""

import functools
import shlex
from dataclasses import replace

from harness.convert.inside import state, view
from harness.episodes.env import Env
from harness.errors import Skipped
from harness.tasks.options import Options
from harness.tasks.task import Task
from harness.trajectory import Step, Trajectory

_SHELL_ENDED = "[the shell ended;"


def play(task: Task, seed: int, options: Options) -> Trajectory:
    """The oracle's episode of this instance, or one with no action if it has no oracle."""
    grader = functools.partial(view.watched, task.secret.grader)
    secret = replace(task.secret, grader=grader, judged=())
    with Env([replace(task, secret=secret, instance=None)], options) as env:
        env.reset(seed=seed, options={"task": task.id})
        if secret.solution:
            secret.solution(env)
        if not env.trajectory.status:
            env.finish()
    return env.trajectory


def asked(played: Trajectory) -> list[str]:
    """What the grader wanted to know in that episode, beyond the answer and the workspace."""
    criteria = played.score.criteria if played.score else []
    return [name for one in criteria if one.name == view.REPORT for name in one.evidence]


def script(played: Trajectory, workdir: str) -> str:
    """The oracle's commands in one shell. Raises Skipped if a script could not repeat them."""
    steps = [(step, command) for step in played.steps if (command := _command(step)) is not None]
    lines = ["#!/bin/bash", f"cd {shlex.quote(workdir)}", "__output=$(mktemp)"]
    for step, command in steps:
        if step.failed:
            raise Skipped("A command of its oracle is cut short by a time limit.")
        end = "END"
        while end in command:
            end += "_"
        run = "source /dev/fd/9"
        run = f"({run})" if _SHELL_ENDED in step.observation else run
        lines += ["", f"{run} 9<<'{end}' </dev/null >\"$__output\" 2>&1", command, end]
        lines.append('cat "$__output"')
    if (answer := played.answer) is not None:
        printed = steps[-1][0].observation.rstrip("\n") if steps else None
        lines += ["", f"{_giving(answer, printed)} >{state.ANSWER}"]
    return "\n".join([*lines, 'rm "$__output"', ""])


def _command(step: Step) -> str | None:
    action = step.action
    return (
        action["args"]["command"] if isinstance(action, dict) and action["tool"] == "bash" else None
    )


def _giving(answer: str, printed: str | None) -> str:
    """An answer that the last command printed is taken from there, so that a broken image shows."""
    output = "printf '%s\\n' " + '"$(<"$__output")"'
    if answer == printed:
        return output
    if printed and answer == printed.rpartition("\n")[2]:
        return f"{output} | tail -n 1"
    return f"printf '%s\\n' {shlex.quote(answer)}"
