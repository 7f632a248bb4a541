"""What of a task is sent to its sandbox, and the hash that changes whenever its score could."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.sandbox.images import foreign
from harness.tasks import shipping
from harness.tasks.task import Task, tool_tasks
from harness.tasks.tools import Tool, Toolkit


def _not_default(record: Any) -> dict[str, Any]:
    """So that a field added in a later version leaves the hashes as they are."""
    defaults = {one.name: one.default for one in dataclasses.fields(record)}
    return {name: value for name, value in vars(record).items() if value != defaults[name]}


def for_grader(task: Task) -> dict[str, Any]:
    """What a sandbox needs for grading, under the names that an error gives them."""
    return {"The grader": task.secret.grader, "The reference": task.secret.reference}


def for_tools(items: Sequence[Tool | type[Toolkit]], state: Any) -> dict[str, Any]:
    """The same for tools. The state comes last."""
    return {f"The tool {n + 1}, {one.__name__},": one for n, one in enumerate(items)} | {
        "Secret.state": state
    }


def _digests(task: Task) -> list[str]:
    """Raises UsageError for anything that cannot be sent to a sandbox."""
    secret = task.secret
    inside, on_host = ([one for one in task.tools if one.host == side] for side in (False, True))
    found = [one.__name__ for one in task.tools]
    try:
        if inside:
            found.append(shipping.digest(for_tools(inside, secret.state), for_tools=True))
        if secret.grader:
            found.append(shipping.digest(for_grader(task)))
        if secret.grader and inside:
            shipping.check_apart(for_tools(inside, None), for_grader(task))
    except UsageError as error:
        raise type(error)(f"{task.id}: {error}") from None
    if on_host:
        found.append(shipping.host_digest(for_tools(on_host, secret.state)))
    if secret.host_grader:
        found.append(shipping.host_digest({"code": secret.host_grader, "data": secret.reference}))
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        with open(value, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, foreign.Build):
        return foreign.recipe(value).tag
    if isinstance(value, Task):
        return content_hash(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _not_default(value)
    return dict(value) if isinstance(value, Mapping) else value.__qualname__


def _hash(task: Task, parts: object) -> str:
    try:
        text = json.dumps(parts, default=_plain, sort_keys=True)
    except (OSError, AttributeError, TypeError) as error:
        raise UsageError(
            f"{task.id} has a file that cannot be read, or data that is not JSON: {error}"
        ) from None
    return hashlib.sha256(text.encode()).hexdigest()


def _dockerfiles(task: Task) -> dict[str, str]:
    found = {}
    for name, one in {"": task, **tool_tasks(task)}.items():
        if one.dockerfile:
            from harness.sandbox.images.recipes import recipe

            found[f"dockerfile{name}"] = recipe(one.image, one.dockerfile).tag
    return found


def content_hash(task: Task) -> str:
    """Changes with anything that could change a score, and not with where the task is stored."""
    parts = _not_default(task) | {"secret": task.secret.judged, "tools": _digests(task)}
    for name in ("labels", "skip", "judge", "host", "instance", "protocols", "mounts", "verbosity"):
        parts.pop(name, None)
    if task.secret.handovers:
        parts["handovers"] = task.secret.handovers
    return _hash(task, parts | _dockerfiles(task))


def problem_hashes(task: Task) -> dict[str, str]:
    """A hash of each part of what the agent is given. No grader or reference changes them."""
    tools: list[object] = [task.bash, task.submit, *(one.__name__ for one in task.tools)]
    state = []
    inside = functools.partial(shipping.digest, for_tools=True)
    for on_host, digest in ((False, inside), (True, shipping.host_digest)):
        if some := [one for one in task.tools if one.host == on_host]:
            tools.append(digest(for_tools(some, None)))
            state.append(digest(for_tools([], task.secret.state)))
    parts: dict[str, Any] = {
        "prompt": [task.prompt, task.after],
        "input files": task.files,
        "setup": [task.setup, task.shell_setup, task.services, task.root, task.workdir],
        "hidden state": state if task.secret.state is not None else [],
        "tools": tools,
        "image": [task.image, task.pip, task.apt, task.requires, _dockerfiles(task)],
    }
    if task.build:  # less its layer, which changes with the grader
        parts["image"] += [foreign.plain(task.build).tag, task.containers]
    if task.stages:
        parts["prompt"] += [(one.prompt, one.files, one.setup) for one in task.stages]
    return {name: _hash(task, part) for name, part in parts.items()}
