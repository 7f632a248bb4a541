"""What runs on a Ray cluster's nodes. cluster.py has the driver's side."""

import asyncio
import collections
import dataclasses
import functools
import os
import socket
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.episodes.env import Env
from harness.errors import HarnessError, SandboxError, UsageError
from harness.models.model import Connection
from harness.runs.job import Job
from harness.sandbox.images import recipes
from harness.tasks import catalog, scripts
from harness.tasks.hashing import content_hash
from harness.tasks.options import Options
from harness.tasks.task import Task
from harness.trajectory import Trajectory

Files = dict[str, tuple[bytes, int]]  # {path: (contents, mode)}


@dataclass(frozen=True)
class Answer:
    """The driver's reply to a request: a value, or an error to raise on the node."""

    value: Any = None
    error: HarnessError | None = None


@dataclass(frozen=True)
class Call:
    """What a node needs beside the job. `key` names the attempt in the mailbox."""

    mailbox: Any
    key: str
    options: Options
    task_hash: str
    source: scripts.Source | None = None  # of the file that makes the task, if one does


class Mailbox:
    """Carries each task's requests to the driver, and the answers back."""

    def __init__(self) -> None:
        self._requests: dict[str, asyncio.Queue[Any]] = collections.defaultdict(asyncio.Queue)
        self._answers: dict[str, asyncio.Queue[Answer]] = collections.defaultdict(asyncio.Queue)

    async def ask(self, key: str, request: tuple[Any, ...]) -> Answer:
        """For a node: posts a request, and waits for its answer."""
        self._requests[key].put_nowait(request)
        return await self._answers[key].get()

    async def request(self, key: str) -> Any:
        """For the driver: waits for an attempt's next request."""
        return await self._requests[key].get()

    async def reply(self, key: str, answer: Answer) -> Any:
        """Returns the next request."""
        self._answers[key].put_nowait(answer)
        return await self.request(key)

    async def close(self, key: str) -> None:
        """Wakes whoever still waits."""
        self._requests.pop(key, asyncio.Queue()).put_nowait(None)
        gone = Answer(error=SandboxError("The driver has given up on this attempt."))
        self._answers.pop(key, asyncio.Queue()).put_nowait(gone)


class _OnDriver:
    """Stands in for the object that the driver serves under `name`, such as a model's provider."""

    def __init__(self, call: Call, lock: threading.Lock, name: str) -> None:
        self._call, self._lock, self._name = call, lock, name

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self._ask, self._name, method)

    def _ask(self, *request: Any) -> Any:
        import ray

        with self._lock:  # an answer does not say which request it is for
            answer = ray.get(self._call.mailbox.ask.remote(self._call.key, request))
        if answer.error:
            raise answer.error
        return answer.value


class _Supervisor(_OnDriver):
    def permit(self) -> None:
        """The driver checks the cost limit as it makes a call, which saves a round trip."""


def play(call: Call, job: Job) -> tuple[Trajectory, bool] | HarnessError:
    """An error that is to stop the run is returned, as Ray would wrap a raised one."""
    import ray

    on_driver: Any = functools.partial(_OnDriver, call, lock := threading.Lock())
    supervisor: Any = _Supervisor(call, lock, "supervisor")
    model = job.model.through(Connection(on_driver("policy")))
    os.environ["HARNESS_POOL"] = "0"  # the next episode may land on another worker
    try:
        with tempfile.TemporaryDirectory(prefix="mat-harness-task-") as folder:
            task = catalog.task_in(call.source, job.task.id) if call.source else job.task
            if not _is_whole(task, call.task_hash):
                inputs, context = on_driver("files").pack()
                task = _unpack(task, inputs, context, Path(folder))
            if not _is_whole(task, call.task_hash):
                raise UsageError(
                    f"{task.id} is another task on the Ray node {socket.gethostname()}: install "
                    "the same versions on every node."
                )
            with Env([task], call.options) as env:
                env.connection = Connection(on_driver("environment"))
                here = dataclasses.replace(job, task=task, model=model)
                trajectory, retry = here.play(env, supervisor)
    except SandboxError as error:  # this node has no sandbox
        return job.unplayed(call.task_hash, "error", f"{socket.gethostname()}: {error}"), True
    except HarnessError as error:
        return error
    trajectory.node = ray.get_runtime_context().get_node_id()
    return trajectory, retry


def _is_whole(task: Task, digest: str) -> bool:
    try:
        return content_hash(task) == digest
    except (UsageError, OSError):
        return False


def pack(task: Task) -> tuple[Files, Files]:
    """The task's inputs and its image's build context, for a node that cannot read them."""
    paths = {name: path for name, path in task.files.items() if isinstance(path, Path)}
    inputs = {name: (path.read_bytes(), path.stat().st_mode) for name, path in paths.items()}
    if not task.dockerfile:
        return inputs, {}
    recipe = recipes.recipe(task.image, task.dockerfile)
    return inputs, recipe.files | {"Dockerfile": (recipe.dockerfile.encode(), 0o644)}


def _unpack(task: Task, inputs: Files, context: Files, folder: Path) -> Task:
    for top, files in ((folder / "inputs", inputs), (folder / "image", context)):
        for name, (data, mode) in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(data)
            (top / name).chmod(0o700 if mode & 0o100 else 0o600)
    return dataclasses.replace(
        task,
        files={**task.files, **{name: folder / "inputs" / name for name in inputs}},
        dockerfile=folder / "image/Dockerfile" if context else None,
    )
