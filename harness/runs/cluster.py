"""`--ray`: each attempt is a Ray task, placed by Ray. This is the driver's side; node.py has the
other. The store, the keys and the model's server stay with the driver, which serves each task's
requests through one mailbox on the head node."""

import copy
import logging
import os
import socket
import sys
import threading
import uuid
from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

from harness.errors import HarnessError, UsageError
from harness.messages import one_line
from harness.models.provider import Provider
from harness.runs import node
from harness.runs.agent import AgentSource
from harness.runs.job import Job, Supervisor
from harness.tasks import scripts
from harness.tasks.options import Options
from harness.tasks.task import Task, tool_tasks
from harness.trajectory import Trajectory

CPUS = 0.5  # for each episode: two a core, as in a local run
_MAX_SLOTS = 1024
_CHECK_SECONDS = 5


class Cluster:
    """A connection to a Ray cluster. Jobs are played on what `for_run` gives."""

    _options: Options
    _hashes: Mapping[str, str]

    def __init__(self, address: str) -> None:
        self._closed = threading.Event()
        self._ray = ray = _connect(address)
        on_head = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
        self._mailbox = ray.remote(**on_head, max_concurrency=4 * _MAX_SLOTS)(node.Mailbox).remote()
        # The run retries, so that the store gets a new attempt each time.
        self._play = ray.remote(num_cpus=CPUS, max_retries=0)(node.play)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._ray.shutdown()

    def for_run(self, options: Options, agent: AgentSource, hashes: Mapping[str, str]) -> Self:
        """This connection, for one run. `hashes` has the content hash of each task."""
        if "source" in agent.identity:  # the user's own, which the nodes have not installed
            self._ray.cloudpickle.register_pickle_by_value(sys.modules[agent.make.func.__module__])
        own = copy.copy(self)
        vars(own).update(_options=options, _hashes=hashes)
        return own

    def slots(self) -> int:
        """How many episodes the cluster's processors have room for now, at least 1."""
        return max(1, min(int(self._has("CPU") / CPUS), _MAX_SLOTS))

    def play(
        self, job: Job, supervisor: Supervisor, policy: Provider, environment: Provider
    ) -> tuple[Trajectory, bool]:
        """Plays a job on a node. Gives its trajectory, and whether to try it again.

        `environment` answers the judge and the tool model.
        """
        digest = self._hashes[job.task.id]
        played = self._options.instance(job.task)
        gpus = int(any("gpu" in one.requires for one in (played, *tool_tasks(played).values())))
        options = self._options.for_task(job.task)
        if (skip := options.skip(job.task)) or (gpus and not self._has("GPU")):
            reason = skip or "It needs a GPU, and no node of the Ray cluster has one."
            return job.unplayed(digest, "skipped", reason), False
        served = {
            "supervisor": supervisor,
            "policy": policy,
            "environment": environment,
            "files": SimpleNamespace(pack=lambda: node.pack(job.task)),
        }
        key, errors = uuid.uuid4().hex, self._ray.exceptions
        # A node cannot import a file of tasks, so it runs the file's source again.
        source = scripts.source_of(job.task)
        sent = replace(job, task=Task(id=job.task.id, prompt="")) if source else job
        try:
            remote = self._play.options(num_gpus=gpus).remote
            result = remote(node.Call(self._mailbox, key, options, digest, source), sent)
        except (TypeError, AttributeError) as error:
            raise UsageError(one_line(f"{job.task.id} cannot be sent to Ray: {error}")) from None
        try:
            outcome = self._serve(key, result, served, "GPU" if gpus else "CPU")
        except errors.ActorDiedError as error:
            raise HarnessError(one_line(f"Lost the Ray cluster's head: {error}")) from None
        except (errors.RaySystemError, errors.RayTaskError) as error:
            cause = str(error).strip().splitlines()[-1]
            return job.unplayed(digest, "error", one_line(f"On a Ray node: {cause}")), True
        except errors.RayError as error:
            return job.unplayed(digest, "error", one_line(f"Lost a Ray node: {error}", 300)), True
        if isinstance(outcome, HarnessError):
            raise outcome
        trajectory, retry = outcome
        return trajectory, retry

    def _serve(self, key: str, result: Any, served: Mapping[str, object], needs: str) -> Any:
        """Answer the task's requests until it ends. It waits for each answer, so none is lost."""
        ray, letter, strikes = self._ray, self._mailbox.request.remote(key), 0
        try:
            while not self._closed.is_set():
                ready, _ = ray.wait([result, letter], timeout=_CHECK_SECONDS)
                if result in ready:
                    return ray.get(result)
                if ready:
                    letter = self._mailbox.reply.remote(key, _answer(served, *ray.get(letter)))
                # Ray would hold the task for ever, waiting for a node that can run it.
                elif (strikes := 0 if self._has(needs) else strikes + 1) > 2:
                    ray.cancel(result)
                    raise ray.exceptions.RayError(f"no node with a {needs} is left")
            raise HarnessError("The harness is stopping.")
        finally:
            if not self._closed.is_set():
                self._mailbox.close.remote(key)

    def _has(self, resource: str) -> float:
        return float(self._ray.cluster_resources().get(resource, 0))


def _answer(served: Mapping[str, object], name: str, method: str, *arguments: Any) -> node.Answer:
    try:
        return node.Answer(getattr(served[name], method)(*arguments))
    except HarnessError as error:
        return node.Answer(error=error)


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Or a thread that is still at work when the run stops would start a Ray of its own.
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
    try:
        import ray
    except ImportError:
        raise UsageError("--ray needs Ray: pip install '.[ray]' in the checkout.") from None
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if not host or not port.isdigit() or int(port) > 65535:
            raise UsageError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}.")
        try:  # or Ray tries for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise UsageError(f"No Ray cluster answers at {address}: {error}.") from None
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise UsageError(one_line(f"Cannot join the Ray cluster at {address}: {error}")) from None
    if not ray.cluster_resources().get("CPU"):
        ray.shutdown()
        raise UsageError(f"The Ray cluster at {address} has no CPU to run episodes on.")
    return ray
