"""What the live adapters share: an agent, its tasks, and a sandbox that lasts one episode."""

import contextlib
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Unpack

from harness.episodes.env import Env
from harness.episodes.factory import Choices, Selector, options_of, tasks_of
from harness.errors import HarnessError, UsageError
from harness.messages import suggest
from harness.models.model import Model
from harness.runs import agent as agents
from harness.runs import runner
from harness.runs.job import Job, Supervisor
from harness.tasks import catalog
from harness.tasks.task import Task
from harness.trajectory import Trajectory


class Rollouts:
    """The base of the live adapters. `tasks` has the selected tasks by id."""

    def __init__(
        self,
        selector: Selector,
        *,
        agent: str = "react",
        agent_args: Mapping[str, Any] | None = None,
        sandbox: str = "auto",
        protocol: str | None = None,
        workers: int = 64,
        **choices: Unpack[Choices],
    ) -> None:
        """`workers` is the most sandboxes at once. `choices` are those of `harness.make`."""
        if not isinstance(workers, int) or workers < 1:
            raise UsageError(f"workers must be a whole number above 0, not {workers!r}.")
        tasks = tasks_of(selector)
        for task in (task for task in tasks if task.after):
            raise UsageError(
                f"{task.id} is a subtask, and a live rollout is one episode: run the chain with "
                "`harness eval`, and export it."
            )
        for task in tasks if protocol else ():
            catalog.protocol_of([task], protocol or "")
        self.tasks = {task.id: task for task in tasks}
        self._agent = agents.load(agent, agent_args).make
        self.options = runner.prepare(tasks, options_of(sandbox, protocol, choices))
        self._workers, self._slots = workers, threading.Semaphore(workers)

    def _task(self, name: str) -> Task:
        if name not in self.tasks:
            raise UsageError(f"No task {name!r} is selected.{suggest(str(name), self.tasks)}")
        return self.tasks[name]

    def _start(
        self, task: Task, seed: int, model: Model, cancelled: threading.Event
    ) -> "Future[Trajectory]":
        """Plays in a thread of its own. Once `cancelled` is set, it ends at its next event."""
        result: Future[Trajectory] = Future()

        def play() -> None:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(self._play(task, seed, model, UntilCancelled(cancelled)))
                except BaseException as error:
                    result.set_exception(error)

        # A daemon, so that a trainer's exit does not wait for it. The exit closes every sandbox.
        threading.Thread(target=play, daemon=True).start()
        return result

    def _play(
        self, task: Task, seed: int, model: Model, supervisor: Supervisor | None = None
    ) -> Trajectory:
        """No sandbox outlives this call, so there is nothing for a trainer to close."""
        with self._slots, contextlib.closing(Env([task], self.options)) as env:
            return Job(task, 0, seed, self._agent, model).play(env, supervisor)[0]


class UntilCancelled:
    """Ends an episode at its next event, once nobody waits for it."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._cancelled = cancelled

    def permit(self, *event: object) -> None:
        """Raises once `cancelled` is set."""
        if self._cancelled.is_set():
            raise HarnessError("The rollout was cancelled.")

    begin = append = permit

    def earlier(self) -> list[Trajectory]:
        """A rollout has no earlier trials."""
        return []
