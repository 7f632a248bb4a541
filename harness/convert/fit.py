"""What of a task cannot go into Harbor's format, and what goes with a weaker check."""

import dataclasses
import re
from collections.abc import Collection

from harness.convert.inside import view
from harness.tasks.options import PARTIAL
from harness.tasks.task import Limits, Task

# Of Task and of Secret. Any other field must have its default, so that a new one is refused.
_CARRIED = {
    *("id", "prompt", "env", "image", "dockerfile", "pip", "apt", "files", "services", "setup"),
    *("bash", "submit", "verbosity", "limits", "contract", "requires", "root", "deliverables"),
    *("workdir", "formula", "protocols", "labels", "judge", "host", "unofficial", "instance"),
    *("secret", "grader", "reference", "host_grader", "judged", "gradable_without_judge", "state"),
    *("solution", "wrong", "spoilers", "exempt", "imports", "folders", "answers", "floor"),
    "ceiling",
}
_REFUSED = {
    "tools": "It has tools of its own, and Harbor's agents get only a shell.",
    "after": "It is told the answers to other tasks.",
    "mounts": "It mounts files of this machine.",
    "shell_setup": "It prepares the agent's shell, and under Harbor each agent starts its own.",
}
_RECORDS = {"launches": "the launches of the contract's programs", "ending": "how the agent ended"}
_UNKEPT = ("steps", "tokens", "cpu_seconds", "command_seconds", "disk_mb", "processes")


def obstacle(task: Task, skip_judged: bool) -> str | None:
    """Why the task cannot be written, as far as its fields show."""
    secret = task.secret
    if task.skip:
        return task.skip
    for record in (task, secret):
        for field in dataclasses.fields(record):
            value = getattr(record, field.name)
            if field.name not in _CARRIED and value and value != field.default:
                other = f"It sets `{field.name}`, which the converter does not carry over."
                return _REFUSED.get(field.name, other)
    if secret.judged and not (secret.grader and secret.gradable_without_judge):
        return "Only a judge can say if it is right."
    if secret.judged and not skip_judged:
        return "It needs a judge. With --skip-judged it is written without those criteria."
    if secret.host_grader:
        return "It has a grader that runs on the host."
    if not secret.grader:
        return "It has no grader."
    if not re.fullmatch(r"/[\w./+-]*", task.workdir):
        return f"A Dockerfile cannot plainly name its workdir, {task.workdir!r}."
    return None


def unseen(asked: Collection[str]) -> str | None:
    """Why a grader that asked for these facts cannot run under Harbor, if it cannot."""
    for name in filter(asked.__contains__, view.UNSEEN):
        what = _RECORDS.get(name, "the agent's steps")
        return f"Its grader reads {what}, which Harbor does not record."
    return None


def losses(task: Task, asked: Collection[str], network: bool) -> list[str]:
    """Each reason why the task's score under Harbor could be higher than here."""
    found = []
    if programs := task.contract.programs:
        found.append(f"Nobody sees whether {', '.join(programs)} ran, as the contract demands.")
    if costs := [name for name in view.COSTS if name in asked]:
        found.append(f"Its grader is told that the agent used 0 {' and 0 '.join(costs)}.")
    if task.secret.judged:
        found.append(PARTIAL)
    if task.root:
        found.append("The agent is root, and nothing undoes its changes to what the grader runs.")
    if not task.bash:
        found.append("The agent gets a shell, which it does not have here.")
    if network and "network" not in task.requires:
        found.append("The agent gets a network, which it does not have here.")
    limits = {name: getattr(task.limits, name) for name in _UNKEPT}
    if tight := [
        f"{name} = {value:g}"
        for name, value in limits.items()
        if value is not None and value < (getattr(Limits, name) or float("inf"))
    ]:
        found.append(f"Harbor does not keep its limits: {', '.join(tight)}.")
    return found
