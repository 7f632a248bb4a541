"""One agent's go at one task, from `reset` to a trajectory with a status."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import replace

from harness import keys
from harness.episodes.env import Env
from harness.errors import HarnessError, ModelError, SandboxError, Skipped, Undecided, UsageError
from harness.messages import one_line
from harness.models.diagnosis import DiagnosingProvider
from harness.models.model import Model
from harness.models.provider import ContextOverflow, CutOff, Refused
from harness.runs import agent, agent_inputs
from harness.runs.agent import Agent, Context
from harness.runs.agent_env import AgentEnv
from harness.runs.budget import OutOfBudget
from harness.runs.database import StoreError
from harness.tasks.hashing import content_hash
from harness.tasks.task import Task
from harness.trajectory import Trajectory


def attempt(
    env: AgentEnv,
    task: Task,
    seed: int,
    make_agent: Callable[[], Agent],
    model: Model,
    context: Context,
) -> tuple[Trajectory, bool]:
    """The trajectory, and whether the fault, if any, was the sandbox's and so worth a retry."""
    inner = env.unwrapped
    assert isinstance(inner, Env)
    earlier = inner.episode
    provider = DiagnosingProvider(model.connection.provider, env.record)
    recorded = model.through(replace(model.connection, provider=provider, record=env.record))
    ending, failure, files = "stopped", None, {}
    try:
        if reason := inner.options.skip(task):
            raise Skipped(reason)
        try:
            with agent_inputs.watched() as files:
                made = make_agent()
                inner.agent_mounts = agent.sandbox_mounts(made)
                agent.run(made, env, recorded, context)
        except (ModelError, Refused) as error:
            begun = inner.episode is not earlier
            if begun and inner.trajectory.status:
                raise error from None
            # A program in the sandbox writes its whole request, so it can provoke any failure.
            raise provider.explain(error, begun and bool(inner.trajectory.program)) from None
    except ContextOverflow:
        ending = "context"
    except CutOff:
        ending = "max_tokens"
    except (StoreError, OutOfBudget, Refused):
        inner.release()
        raise
    except (Exception, SystemExit) as error:
        failure = error
    try:
        if not failure:
            env.start()
            if not inner.trajectory.status:
                with env.turn():
                    inner.finish(ending)
    except (SandboxError, ModelError, Skipped) as error:
        failure = error
    if inner.episode is earlier:  # it never started
        trajectory = Trajectory(task=task.id, env=task.env, task_hash=content_hash(task), seed=seed)
        trajectory.labels = dict(task.labels)
    else:
        trajectory = inner.trajectory
    trajectory.trial, trajectory.agent_inputs = context.trial, files
    trajectory.overflows = provider.overflows
    inner.release()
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
