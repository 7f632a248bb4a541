"""A question from a stranger: what it may ask for, and the limits that it runs within."""

import contextlib
import dataclasses
import resource
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from harness.errors import UsageError
from harness.messages import one_line
from harness.sandbox.images import recipes
from harness.server.errors import Rejected
from harness.tasks import catalog, preparation
from harness.tasks.task import Limits, Task

FILE = "question.yaml"
CEILING = Limits(steps=200, seconds=7200)
IMAGES = tuple(name for name in recipes.names() if recipes.settings(name).uploads)
_MAX_JUDGED = 20
_CPU_SECONDS, _MEMORY_BYTES, _REFUSED = 3, 2 << 30, 3


def for_grading(task: Task) -> Task:
    """Without the image and packages that were inferred for its agent's sake."""
    image = task.labels.get("grading_image")
    return dataclasses.replace(task, image=image, pip=()) if image else task


def load(folder: Path, images: Collection[str]) -> Task:
    """`folder` is alone in its parent, which is as far as a question's paths can lead."""
    tasks = catalog.select([folder])
    task = for_grading(tasks[0])
    if task.env != "questions":
        raise UsageError(f"Its files make it a task of {task.env}, and only questions are taken.")
    if len(tasks) > 1:
        raise UsageError("It holds several questions: upload one at a time.")
    if task.dockerfile:
        raise UsageError("A Dockerfile would be built on the host, so an upload cannot have one.")
    if task.pip or task.apt:
        raise UsageError("Packages would be installed on the host, so an upload cannot name any.")
    if task.image not in images:
        raise UsageError(f"image: an upload may use {', '.join(sorted(images))}.")
    if asked := preparation.FEATURES.intersection(task.requires):
        raise UsageError(f"requires: an upload cannot have {min(asked)}.")
    if task.secret.host_grader:
        raise UsageError("A criterion would call a service from the host, which an upload cannot.")
    if len(task.secret.judged) > _MAX_JUDGED:
        raise UsageError(f"An upload may have {_MAX_JUDGED} criteria for the judge.")
    if task.skip:
        raise UsageError(task.skip)
    most = {name: value for name, value in vars(CEILING).items() if value}
    most["setup_seconds"] /= len(task.setup) or 1  # it bounds each script
    lowered = {name: min(getattr(task.limits, name), value) for name, value in most.items()}
    return dataclasses.replace(task, limits=dataclasses.replace(task.limits, **lowered))


def try_loading(folder: Path, images: Collection[str]) -> None:
    """In a process with limits. Loading runs none of its code, but does parse its YAML, patterns
    and Python, any of which can be made to take hours or to crash the parser."""
    command = [sys.executable, "-P", "-m", __name__, str(folder), *images]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    except subprocess.TimeoutExpired:
        raise Rejected(429, "The server is too busy to check it.", retry_after=60) from None
    if done.returncode == _REFUSED:
        problem = done.stdout.decode(errors="replace")
        missing = "data_files: the data file " in problem
        raise Rejected(400 if missing else 422, problem)
    if done.returncode:
        limits = f"{_CPU_SECONDS} s of CPU and {_MEMORY_BYTES >> 30} GiB"
        raise Rejected(422, f"The question cannot be read, within {limits}.")


def _lower(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(kind, (limit, limit))


def _main(folder: str, *images: str) -> None:
    catalog.environments()  # our own imports are not the question's time
    seconds = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + _CPU_SECONDS
    _lower(resource.RLIMIT_CPU, seconds)
    _lower(resource.RLIMIT_CORE, 0)
    with contextlib.suppress(ValueError, OSError):  # macOS refuses a limit below what it has mapped
        _lower(resource.RLIMIT_DATA, _MEMORY_BYTES)
    try:
        load(Path(folder), images)
    except UsageError as error:
        problem = str(error).replace(f"{folder}/", "").replace(folder, "The upload")
        sys.stdout.buffer.write(one_line(problem).encode(errors="replace"))
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
