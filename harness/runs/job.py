"""One attempt at an episode, in a form that runs alike in a thread and on another machine."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from harness.episodes.env import Env
from harness.models.model import Model
from harness.runs.agent import Agent, Context
from harness.runs.agent_env import AgentEnv, Turn
from harness.runs.attempt import attempt
from harness.tasks import catalog
from harness.tasks.chains import Inputs
from harness.tasks.task import Task
from harness.trajectory import ModelCall, Status, Step, Trajectory


class Supervisor(Protocol):
    """What an attempt needs of its run."""

    def begin(self, trajectory: Trajectory) -> None:
        """Records that the attempt has started."""

    def append(self, event: ModelCall | Step) -> None:
        """Records an event as soon as it has happened."""

    def permit(self) -> None:
        """Raises if no further model call may be made."""

    def earlier(self) -> list[Trajectory]:
        """The task's earlier trials, for an agent that learns from them."""


@dataclass(frozen=True)
class Job:
    """What to play. `agent` makes a new instance, and `inputs` are a chain's answers."""

    task: Task
    trial: int
    seed: int
    agent: Callable[[], Agent]
    model: Model
    inputs: Inputs | None = None

    def play(
        self, env: Env, supervisor: Supervisor | None = None, turn: Turn = contextlib.nullcontext
    ) -> tuple[Trajectory, bool]:
        """The trajectory, and whether its fault, if any, is worth a retry."""
        model, dependent = self.model, False

        def write(trajectory: Trajectory, event: ModelCall | Step | None) -> None:
            trajectory.trial = self.trial
            if supervisor:
                supervisor.append(event) if event else supervisor.begin(trajectory)

        def earlier() -> list[Trajectory]:
            nonlocal dependent
            dependent = True
            return supervisor.earlier() if supervisor else []

        env.listener = write
        if supervisor:
            env.connection = replace(env.connection, permit=supervisor.permit)
            model = model.through(replace(model.connection, permit=supervisor.permit))
        protocol = env.options.protocol
        wrapped = catalog.protocol_of([self.task], protocol)(env) if protocol else env
        context = Context(self.task.id, self.trial, earlier)
        own = AgentEnv(wrapped, env.options, self.task, self.seed, self.inputs, turn)
        trajectory, retry = attempt(own, self.task, self.seed, self.agent, model, context)
        trajectory.dependent = dependent
        return trajectory, retry

    def unplayed(self, task_hash: str, status: Status, reason: str) -> Trajectory:
        """The record of this job if it was skipped, or failed before it could start."""
        fields: dict[str, object] = {"task": self.task.id, "env": self.task.env, "seed": self.seed}
        fields["labels"] = dict(self.task.labels)
        return Trajectory.model_validate(
            fields
            | {"task_hash": task_hash, "trial": self.trial, "status": status, "reason": reason}
        )
