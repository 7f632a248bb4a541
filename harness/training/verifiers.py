"""Any selection of tasks as an environment of the `verifiers` library, which this module needs.

One of our agents plays each episode in one of our sandboxes. It asks the endpoint that `verifiers`
gives it, so the library samples and records every reply. The library loads an environment by the
name of a top-level module, which needs only these lines:

    from harness.training.verifiers import Environment, Player, Tasks

    __all__ = ["Environment", "Player", "Tasks"]
"""

# The library is not installed beside mypy, so its classes have no types.
# mypy: allow-subclassing-any, allow-untyped-decorators

import asyncio
import concurrent.futures
import contextlib
import functools
import json
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import verifiers.v1 as vf
from pydantic import Field

import harness
from harness.episodes.env import Env
from harness.episodes.factory import tasks_of
from harness.errors import HarnessError, UsageError
from harness.models.client import LiteLLM
from harness.models.model import Connection, Model
from harness.models.provider import CutOff, Request
from harness.runs import seeds
from harness.runs.job import Job, Supervisor
from harness.tasks import chains
from harness.training.forks import mean_score
from harness.training.live import Rollouts
from harness.trajectory import ModelCall, Trajectory

__all__ = ["Environment", "Player", "Tasks"]


class PlayConfig(vf.TaskConfig):
    """How episodes are played, under `--env.taskset.task`. These are the keywords of `Rollouts`."""

    agent: str = "toolcalling"
    agent_args: dict[str, Any] = Field(default_factory=dict)
    sandbox: str = "auto"
    protocol: str | None = None
    workers: int = 64
    judge: str | None = None
    host: str | None = None
    tool_verbosity: str | None = None
    mounts: list[str] = Field(default_factory=list)


class TasksConfig(vf.TasksetConfig):
    """Which episodes there are, under `--env.taskset`."""

    selectors: list[str] = Field(default_factory=lambda: ["shell:train"])
    seeds: str = "0"
    task: PlayConfig = PlayConfig()


class Instance(vf.TaskData):
    """What names an instance, so that another process can load it. It holds no reference."""

    selectors: list[str]
    task: str
    seed: int


class _Rollouts(Rollouts):
    """Here a rollout can hold several conversations, so it can be a whole chain of subtasks."""

    def __init__(self, selector: list[str], **options: Any) -> None:
        tasks = tasks_of(selector)
        super().__init__([replace(task, after=()) for task in tasks], **options)
        self.tasks = {task.id: task for task in chains.completed(tasks, tasks)}

    def chain(self, task: harness.Task) -> list[harness.Task]:
        """The tasks that it comes after, in their order, and then itself."""
        links = chains.completed([task], self.tasks.values()) if task.after else [task]
        depths = chains.depths(links)
        return sorted(links, key=lambda link: depths[link.id])

    def start(
        self, data: Instance, policy: Model, cancelled: threading.Event
    ) -> "concurrent.futures.Future[Trajectory]":
        return self._start(self._task(data.task), data.seed, policy, cancelled)

    def _play(
        self, task: harness.Task, seed: int, model: Model, supervisor: Supervisor | None = None
    ) -> Trajectory:
        """A chain gives its last episode, with the events of all and their mean score."""
        played: dict[str, Trajectory] = {}
        with self._slots, contextlib.closing(Env(links := self.chain(task), self.options)) as env:
            for link in links:
                inputs = {name: played[name].answer for name in link.after}
                job = Job(link, 0, seed, self._agent, model, inputs)
                played[link.id] = last = job.play(env, supervisor)[0]
                if last.reward is None or len(links) == 1:
                    return last
        events = [event for one in played.values() for event in one.events]
        score = mean_score([*played.values()])
        return last.model_copy(update={"events": events, "score": score, "undecided": False})


@functools.lru_cache(maxsize=16)
def _loaded(arguments: str) -> _Rollouts:
    return _Rollouts(**json.loads(arguments))


_loading = threading.Lock()  # or rollouts that start together would not share `workers`


def _rollouts(selectors: list[str], config: PlayConfig, system_prompt: str | None) -> _Rollouts:
    options = config.model_dump(exclude=set(vf.TaskConfig.model_fields))
    if system_prompt is not None:
        options["agent_args"] |= {"system_prompt": system_prompt}
    with _loading:
        return _loaded(json.dumps({"selector": selectors, **options}, sort_keys=True))


class _Intercepted(LiteLLM):
    """Once `verifiers` stops a rollout at a limit of its own, the work so far is graded."""

    def __init__(self, trace: vf.Trace) -> None:
        self._trace = trace

    def ask(self, request: Request) -> ModelCall:
        try:
            if not self._trace.stop_condition:
                return super().ask(request)
        except HarnessError:
            if not self._trace.stop_condition:
                raise
        raise CutOff(f"verifiers has stopped the rollout: {self._trace.stop_condition}.")


class _Play:
    """One rollout's episode. It runs in a thread, and outlives a timeout until it is graded."""

    def __init__(self, rollouts: _Rollouts) -> None:
        self._rollouts, self.cancelled = rollouts, threading.Event()
        self._result: asyncio.Future[Trajectory] | None = None

    def start(self, data: Instance, policy: Model) -> None:
        self._result = asyncio.wrap_future(self._rollouts.start(data, policy, self.cancelled))
        # Nobody awaits a cancelled rollout's error, which asyncio would then log.
        self._result.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def ended(self) -> Trajectory:
        """A fault raises, so that `verifiers` records an error in place of a reward."""
        if not self._result:
            raise HarnessError("The rollout was stopped before its episode began.")
        episode = await asyncio.shield(self._result)
        if episode.reward is None:
            raise HarnessError(f"{episode.task} has no score ({episode.status}): {episode.reason}")
        return episode


class State(vf.State):
    """What a rollout's task and its player share."""

    play: Any = Field(default=None, exclude=True)


class Task(vf.Task[Instance, State, PlayConfig]):
    """One instance. Its reward is the episode's score, and its metrics are the score's axes."""

    @property
    def key(self) -> str:
        """The same in any selection."""
        return str(self.data.id)

    async def setup(self, trace: vf.Trace) -> None:
        """Refuses any other player, which would act outside our sandbox and ungraded."""
        seat = trace.agent.config
        if not isinstance(seat.harness, PlayerConfig) or seat.runtime.type != "subprocess":
            raise UsageError(
                "These tasks bring their own agent and sandbox: leave the harness unset, and use "
                "the runtime subprocess. Choose an agent with --env.taskset.task.agent."
            )
        which = self.data.selectors, self.config, self.data.system_prompt
        trace.state.play = _Play(await asyncio.to_thread(_rollouts, *which))

    async def finalize(self, trace: vf.Trace) -> None:
        """Waits for the grade, and notes it on the trace, without the evidence."""
        if not trace.state.play:
            raise HarnessError("The rollout was stopped before its episode began.")
        episode = await trace.state.play.ended()
        if trace.is_timeout and not episode.model_calls:
            raise HarnessError("The rollout timed out before the model's first reply.")
        score, axes = episode.score, ("correctness", "grounding", "efficiency")
        trace.record_metrics({name: getattr(score, name) if score else 0.0 for name in axes})
        trace.record_metric("steps", len(episode.steps))
        trace.info["harness"] = {
            "reward": episode.reward,
            "unofficial": score.unofficial if score else None,
            **episode.model_dump(include={"task", "seed", "task_hash", "ending", "undecided"}),
        }

    @vf.reward
    async def episode_score(self, trace: vf.Trace) -> float:
        """From 0 to 1. An undecided episode has 0."""
        return float(trace.info["harness"]["reward"])


class Tasks(vf.Taskset[Task, TasksConfig]):
    """Each fixed task once, and each generated one for every seed. A chain counts as its last task.

    Tasks that would be skipped are left out.
    """

    def load(self) -> Iterator[Task]:
        """Seed by seed, so that the first few tasks are of different generators."""
        config, chosen = self.config, seeds.parse(self.config.seeds)
        rollouts = _rollouts(config.selectors, config.task, self.system_prompt)
        reasons = {
            name: next(filter(None, map(rollouts.options.skip, rollouts.chain(task))), None)
            for name, task in rollouts.tasks.items()
        }
        if not (playable := [task for task in rollouts.tasks.values() if not reasons[task.id]]):
            raise UsageError(f"No task can be played here. {next(iter(reasons.values()))}")
        generated = seeds.by_task(playable, chosen[:1])
        followed = {name for task in playable for name in task.after}
        ends = [task for task in playable if task.id not in followed]
        for seed in chosen:
            for task in (one for one in ends if one.id in generated or seed == chosen[0]):
                data = Instance(
                    id=f"{task.id}@{seed}",
                    name=task.id,
                    prompt=rollouts.options.instance(task, seed).prompt,
                    selectors=config.selectors,
                    task=task.id,
                    seed=seed,
                )
                yield Task(data, config.task)


class PlayerConfig(vf.HarnessConfig):
    """It has no settings: see PlayConfig."""


class Player(vf.Harness[PlayerConfig]):
    """What `verifiers` calls a harness. It runs our agent, and nothing in the library's runtime."""

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: Instance,
    ) -> vf.ProgramResult:
        """Plays the whole episode."""
        if not isinstance(trace.state, State):
            raise UsageError("This harness plays only the tasks of mat-harness.")
        policy = Model(f"openai/{ctx.model}", endpoint, api_key=secret)
        trace.state.play.start(data, policy.through(Connection(_Intercepted(trace))))
        await trace.state.play.ended()
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def cleanup(self, trace: vf.Trace, runtime: vf.Runtime) -> None:
        """If the rollout was cancelled, its episode ends at its next event."""
        if isinstance(trace.state, State) and trace.state.play:
            trace.state.play.cancelled.set()
            trace.state.play = None


class EnvironmentConfig(vf.EnvConfig):
    """The library's default runtime is a hosted sandbox, for which we have no use."""

    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class Environment(vf.Env[EnvironmentConfig]):
    """One agent plays one episode."""

    async def run(self, task: Task, agents: vf.Agents) -> None:
        """Its trace is the whole episode."""
        await agents.agent.run(task)
