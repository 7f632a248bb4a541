"""One agent's go at one task, from `reset` to a trajectory with a status."""

import copy
import errno
import traceback
from collections.abc import Callable
from typing import Any

import gymnasium

from harness import keys
from harness.episodes.env import Asynchronous, Env, Info, Outcome, instance_of
from harness.errors import HarnessError, ModelError, SandboxError, Skipped, Undecided, UsageError
from harness.messages import one_line
from harness.models.model import ContextOverflow, Model, Refused
from harness.runs import agent, reading
from harness.runs.agent import Agent, Context
from harness.runs.blame import Witness
from harness.runs.budget import OutOfBudget
from harness.runs.store import StoreError
from harness.tasks.chains import Inputs
from harness.tasks.task import Task, content_hash
from harness.trajectory import ModelCall, Trajectory


class Assigned(gymnasium.Wrapper[str, Any, str, Any], Asynchronous):
    """The env that an agent is handed: one episode, of a task and a seed that it does not choose.

    The sandbox starts on first use, so an agent that skips the task costs nothing.
    """

    def __init__(
        self, env: gymnasium.Env[str, Any], task: Task, seed: int, inputs: Inputs | None
    ) -> None:
        super().__init__(env)
        self._template, self.started = task, False
        self._seed, self._inputs, self._stepped = seed, inputs, False
        self._first: tuple[str, Info] | None = None

    @property
    def task(self) -> Task:
        """The instance of this episode's seed, also before `reset`."""
        assert isinstance(self.unwrapped, Env)
        return self.unwrapped.task if self._first else instance_of(self._template, self._seed)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        if self._stepped or (self.started and not self._first):
            raise UsageError("An agent gets one episode for each run(): it cannot reset again.")
        if not self._first:
            self.started = True
            options = {"task": self._template.id, "inputs": self._inputs}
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
    inner, task, seed = assigned.unwrapped, assigned._template, assigned._seed
    assert isinstance(inner, Env)
    earlier = inner._lease.episode
    recorded = copy.copy(model)
    recorded._record = assigned.record
    recorded._provider = witness = Witness(model._provider, assigned.record)
    ending, failure, files = "stopped", None, {}
    try:
        if task.skip:
            raise Skipped(task.skip)
        try:
            with reading.watched() as files:
                agent.run(make_agent(), assigned, recorded, context)
        except (ModelError, Refused) as error:
            over = inner._lease.episode is not earlier and inner.trajectory.status
            raise error if over else witness.explain(error) from None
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
        trajectory.labels = dict(task.labels)
    else:
        trajectory = inner.trajectory
    trajectory.trial, trajectory.agent_inputs = context.trial, files
    inner._lease.end()
    if trajectory.reward is not None:  # whatever the agent did afterwards
        return trajectory, False
    if isinstance(failure, UsageError) and not trajectory.status and not trajectory.steps:
        raise failure  # every episode would meet it
    # A model call has had its retries already.
    retry = trajectory.status == "error" and not isinstance(failure, ModelError)
    if failure and not trajectory.status:
        trajectory.status = "skipped" if isinstance(failure, Skipped) else "error"
        trajectory.reason = _describe(failure)
        replied = any(call.role == "policy" for call in trajectory.model_calls)
        trajectory.undecided = _may_be_the_policys(failure, replied)
    return trajectory, retry


def _may_be_the_policys(error: BaseException, replied: bool) -> bool:
    """An agent's code that raises once the model has replied may be choking on that reply."""
    ours = HarnessError | ConnectionError | TimeoutError | MemoryError
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EMFILE)
    return isinstance(error, Undecided) or (replied and not isinstance(error, ours) and not full)


def _describe(error: BaseException) -> str:
    if isinstance(error, HarnessError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = f"The agent raised {error!r} at {frame.filename}:{frame.lineno}."
    return one_line(keys.scrub(text, {}))
