"""The one gymnasium.Env."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar, overload

import gymnasium

from harness import sandbox
from harness.episodes import spaces
from harness.episodes.episode import Episode, Listener
from harness.errors import Skipped, UsageError
from harness.messages import suggest
from harness.sandbox.base import Message
from harness.sandbox.pool import Pool, pool_for
from harness.scoring.judge import Judge, attach
from harness.tasks import catalog, chains, hosted
from harness.tasks.task import Task, content_hash, with_verbosity
from harness.trajectory import ModelCall, Trajectory

if TYPE_CHECKING:
    from harness.episodes.protocol import TextProtocol

Info = dict[str, Any]
Outcome = tuple[str, float, bool, bool, Info]
Selector = str | PathLike[str] | Task | Sequence[str | PathLike[str] | Task]
Solution = Callable[["Env"], None]
T = TypeVar("T")

_MAX_DRAWS = 20
_TERMINAL = ("submitted", "ended", "wrecked", "invalid_reply")  # any other ending truncates


class ResetNeeded(UsageError, gymnasium.error.ResetNeeded):
    pass


@overload
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: None = None,
    judge: Judge | str | None = None,
    host: hosted.Host | str | None = None,
    tool_verbosity: str | None = None,
) -> "Env": ...
@overload
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: str,
    judge: Judge | str | None = None,
    host: hosted.Host | str | None = None,
    tool_verbosity: str | None = None,
) -> "TextProtocol": ...
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: str | None = None,
    judge: Judge | str | None = None,
    host: hosted.Host | str | None = None,
    tool_verbosity: str | None = None,
) -> Any:
    """An env over the selected tasks. With `protocol`, its actions are a model's plain replies.

    `judge` is a Judge, a model's name, or "skip" for partial scores; else MAT_BENCH_LLM_MODEL.
    `host` is the model that hosts a puzzle. `tool_verbosity` is a level from "none" to "full".
    """
    tasks = tasks_of(selector, judge, host, tool_verbosity)
    wrapper = catalog.protocol_of(tasks, protocol) if protocol else None
    env = Env(tasks, sandbox)
    return wrapper(env) if wrapper else env


def tasks_of(
    selector: Selector,
    judge: Judge | str | None = None,
    host: hosted.Host | str | None = None,
    verbosity: str | None = None,
) -> list[Task]:
    chosen = [selector] if isinstance(selector, str | PathLike | Task) else selector
    return with_verbosity(hosted.attach(attach(catalog.select(chosen), judge), host), verbosity)


def instance_of(task: Task, seed: int) -> Task:
    """What an episode of `task` with this seed plays."""
    chosen: Info = {name: getattr(task, name) for name in ("judge", "host", "verbosity")}
    return replace(task.instance(seed), **chosen) if task.instance else task


class Asynchronous:
    """The async twins of `reset` and `step`. A thread for each env, so that any number overlap."""

    reset: Callable[..., tuple[str, Info]]
    step: Callable[[Any], Outcome]
    _thread: ThreadPoolExecutor | None = None

    async def areset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[str, Info]:
        return await self._in_thread(lambda: self.reset(seed=seed, options=options))

    async def astep(self, action: Any) -> Outcome:
        return await self._in_thread(lambda: self.step(action))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        self._thread = self._thread or ThreadPoolExecutor(1)
        return await asyncio.wrap_future(self._thread.submit(work))


class _Lease:
    """What an env has to give back, apart from the env so that a finaliser can hold it."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.episode: Episode | None = None
        self._joined = False
        self._closers: list[threading.Thread] = []

    def begin(self, episode: Episode) -> None:
        self.end()
        if not self._joined:
            self._joined = True
            self.pool.join()
        self.episode = episode

    def end(self) -> None:
        if self.episode and self.episode.sandbox:
            self._closers.append(self.pool.discard(self.episode.sandbox))
            self.episode.sandbox = None
        while len(self._closers) > 2:  # teardown must keep up
            self._closers.pop(0).join()

    def close(self, wait: bool) -> None:
        if self.episode and self.episode.sandbox:
            self.episode.sandbox.hang_up()
        self.end()
        if self._joined:
            self._joined = False
            self.pool.leave(wait)
        while wait and self._closers:
            self._closers.pop().join()


class Env(gymnasium.Env[str, Any], Asynchronous):
    """Episodes of `tasks`, each in a sandbox of its own. `harness.make` builds one.

    A fault of ours raises SandboxError, and a task that cannot run here raises Skipped; neither is
    ever a reward of 0. The rewards of an episode add up to its score.
    """

    def __init__(self, tasks: Sequence[Task], sandbox: str = "auto") -> None:
        self.tasks = {task.id: task for task in tasks}
        self.observation_space, self.action_space = spaces.AnyText(), spaces.ToolCall()
        self._listener: Listener | None = None
        self._permit: hosted.Permit | None = None
        self._protocol: str | None = None
        self._hashes: dict[str, str] = {}
        self._memory = chains.Memory(tasks)
        self._lease = _Lease(_pool(sandbox))
        weakref.finalize(self, self._lease.close, wait=False).atexit = False

    @property
    def task(self) -> Task:
        """The instance that the last `reset` chose."""
        return self._episode().task

    @property
    def trajectory(self) -> Trajectory:
        return self._episode().trajectory

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        """Start `options["task"]`, or a task drawn at random. An id and a seed fix the instance."""
        super().reset(seed=seed)
        *first, last = self._choose(options := options or {})
        if options.get("inputs") is None:
            seed, inputs = self._memory.recall(last, seed)
        else:
            inputs = chains.checked(last, options["inputs"])
        seed = int(self.np_random.integers(1 << 31)) if seed is None else seed
        for task in first:
            with contextlib.suppress(Skipped):  # what a sandbox lacks shows only once it runs
                return self._start(task, seed, {})
        return self._start(last, seed, inputs)

    def _start(self, task: Task, seed: int, inputs: dict[str, str | None]) -> tuple[str, Info]:
        self._memory.forget(task.id)
        if task.id not in self._hashes:
            self._hashes[task.id] = content_hash(task)
        digest = self._hashes[task.id]
        trajectory = Trajectory(
            task=task.id, env=task.env, task_hash=digest, seed=seed, protocol=self._protocol
        )
        trajectory.inputs = inputs
        instance = instance_of(task, seed)
        oracle = partial(_play_oracle, self._lease.pool, trajectory, self._permit)
        episode = Episode(instance, trajectory, self._lease.pool, self._listener, oracle)
        episode.permit = self._permit
        self._lease.begin(episode)
        self._guarded(episode.start)
        return trajectory.prompt, self._info({}) | {"seed": seed}

    def step(self, action: Any) -> Outcome:
        episode = self._running()
        return self._outcome(self._guarded(lambda: episode.step(action)))

    def finish(self, ending: str = "stopped") -> Outcome:
        """Grade the episode as it stands, for an agent that stops without submitting."""
        episode = self._running()
        self._guarded(lambda: episode.finish(ending))
        return self._outcome({"text": ""})

    def record(self, call: ModelCall) -> None:
        """Add a model call to the trajectory: `Model(name, record=env.record)`."""
        self._episode().record(call)

    def fork(self, n: int) -> list["Env"]:
        """`n` independent envs in this state. This one goes on too.

        If a fork would lack a running process, SandboxError names it and nothing changes.
        """
        if not isinstance(n, int) or n < 1:
            raise UsageError(f"fork takes a whole number above 0, not {n!r}.")
        episode = self._running()
        envs = []
        for branch in self._guarded(lambda: episode.fork(n)):
            env = Env(list(self.tasks.values()), self._lease.pool.backend.name)
            env._protocol, env._hashes = self._protocol, self._hashes
            env._memory.answers.update(self._memory.answers)
            env._lease.begin(branch)
            envs.append(env)
        return envs

    def close(self) -> None:
        """Destroy this env's sandboxes, and wait until they are gone."""
        self._lease.close(wait=True)

    def _choose(self, options: Info) -> list[Task]:
        """The tasks to try, in turn."""
        if unknown := options.keys() - {"task", "inputs"}:
            raise UsageError(f"Unknown reset option {min(unknown)!r}: use 'task' or 'inputs'.")
        if (name := options.get("task")) is None:
            # No subtask, or a seed would not fix the draw. With only subtasks, `recall` explains.
            tasks = [t for t in self.tasks.values() if not t.after] or [*self.tasks.values()][:1]
            runnable = [task for task in tasks if not task.skip] or tasks
            count = min(len(runnable), _MAX_DRAWS)
            return [runnable[n] for n in self.np_random.choice(len(runnable), count, replace=False)]
        if name not in self.tasks:
            raise UsageError(f"This env has no task {name!r}.{suggest(str(name), self.tasks)}")
        return [self.tasks[name]]

    def _episode(self) -> Episode:
        if not self._lease.episode:
            raise ResetNeeded("No episode has started: call reset().")
        return self._lease.episode

    def _running(self) -> Episode:
        if not self._episode().sandbox:
            raise ResetNeeded("The episode is over: call reset().")
        return self._episode()

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            return work()
        finally:
            if (played := self.trajectory).reward is not None:
                self._memory.keep(played.task, played.seed, played.answer)
            if played.status:
                self._lease.end()

    def _info(self, result: Message) -> Info:
        # No times and no ids: Gymnasium wants a seed and an action to repeat `info` too.
        episode = self._episode()
        info = {"task": episode.trajectory.task, "tools": episode.toolbox.schemas(), "images": []}
        keys = ("images", "output", "exit_code")
        return info | {key: result[key] for key in keys if result.get(key) is not None}

    def _outcome(self, result: Message) -> Outcome:
        episode, info = self._episode(), self._info(result)
        score, ending = episode.trajectory.score, episode.trajectory.ending
        if not score:
            episode.paid += (reward := result.get("reward", 0.0))
            return result["text"], reward, False, False, info
        info |= {"score": score.model_dump(), "ending": ending}
        terminated = ending in _TERMINAL
        return result["text"], score.score - episode.paid, terminated, not terminated, info


def _play_oracle(
    pool: Pool, like: Trajectory, permit: hosted.Permit | None, task: Task, solution: Solution
) -> Trajectory:
    """An unrecorded episode of `task`, which starts as `like` did."""
    with Env([replace(task, instance=None)], pool.backend.name) as env:
        env._protocol, env._permit = like.protocol, permit
        env._start(env.tasks[task.id], like.seed, like.inputs)
        solution(env)
        if not env.trajectory.status:
            env.finish()
    return env.trajectory


def _pool(name: str) -> Pool:
    return pool_for(sandbox.backend(name))
