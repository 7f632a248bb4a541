"""One agent's go at one task, from `reset` to a trajectory with a status."""

import copy
import traceback
from collections.abc import Callable
from typing import Any

import gymnasium

from harness import agent, keys
from harness.agent import Agent, Context
from harness.chains import Inputs
from harness.env import Asynchronous, Env, Info, Outcome
from harness.errors import HarnessError, ModelError, SandboxError, Skipped, UsageError
from harness.messages import one_line
from harness.model import ContextOverflow, Model, Refused
from harness.runs.budget import OutOfBudget
from harness.runs.record import ModelCall, Trajectory
from harness.runs.store import StoreError
from harness.task import Task, content_hash


class Assigned(gymnasium.Wrapper[str, Any, str, Any], Asynchronous):
    """The env that an agent is handed: one episode, of a task and a seed that it does not choose.

    The sandbox starts on first use, so an agent that skips the task costs nothing.
    """

    def __init__(
        self, env: gymnasium.Env[str, Any], task: Task, seed: int, inputs: Inputs | None
    ) -> None:
        super().__init__(env)
        self.task, self.started = task, False
        self._seed, self._inputs, self._stepped = seed, inputs, False
        self._first: tuple[str, Info] | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        if self._stepped or (self.started and not self._first):
            raise UsageError("An agent gets one episode for each run(): it cannot reset again.")
        if not self._first:
            self.started = True
            options = {"task": self.task.id, "inputs": self._inputs}
            self._first = self.env.reset(seed=self._seed, options=options)
        return self._first

    def step(self, action: Any) -> Outcome:
        self.begin()
        self._stepped = True
        outcome: Any = self.env.step(action)
        return outcome  # type: ignore[no-any-return]

    def begin(self) -> Env:
        if not self.started:
            self.reset()
        assert isinstance(self.unwrapped, Env)
        return self.unwrapped

    def record(self, call: ModelCall) -> None:
        self.begin().record(call)

    def close(self) -> None:
        """The runner owns the env."""


def attempt(
    assigned: Assigned,
    make_agent: Callable[[], Agent],
    model: Model,
    context: Context,
) -> tuple[Trajectory, bool]:
    """The trajectory, and whether the fault, if any, was the sandbox's and so worth a retry."""
    inner, task, seed = assigned.unwrapped, assigned.task, assigned._seed
    assert isinstance(inner, Env)
    earlier = inner._lease.episode
    ending, failure = "stopped", None
    try:
        if task.skip:
            raise Skipped(task.skip)
        recorded = copy.copy(model)
        recorded._record = assigned.record
        agent.run(make_agent(), assigned, recorded, context)
    except ContextOverflow:
        ending = "context"
    except (StoreError, OutOfBudget, Refused):
        inner._lease.end()
        raise
    except (Exception, SystemExit) as error:
        failure = error
    try:
        if not failure and not assigned.begin().trajectory.status:
            inner.finish(ending)
    except (SandboxError, ModelError, Skipped) as error:
        failure = error
    if inner._lease.episode is earlier:  # it never started
        trajectory = Trajectory(task=task.id, env=task.env, task_hash=content_hash(task), seed=seed)
    else:
        trajectory = inner.trajectory
    trajectory.trial = context.trial
    inner._lease.end()
    if trajectory.status == "scored":  # whatever the agent did afterwards
        return trajectory, False
    if isinstance(failure, UsageError) and not trajectory.status and not trajectory.steps:
        raise failure  # every episode would meet it
    # A model call has had its retries already.
    retry = trajectory.status == "error" and not isinstance(failure, ModelError)
    if failure and not trajectory.status:
        trajectory.status = "skipped" if isinstance(failure, Skipped) else "error"
        trajectory.reason = _describe(failure)
    return trajectory, retry


def _describe(error: BaseException) -> str:
    if isinstance(error, HarnessError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = f"The agent raised {error!r} at {frame.filename}:{frame.lineno}."
    return one_line(keys.scrub(text, {}))
