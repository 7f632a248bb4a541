"""The gymnasium.Env whose sandboxes are on this machine."""

import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from harness import sandbox
from harness.episodes.base import BaseEnv, Info, Outcome, ResetNeeded, check_fork_count
from harness.episodes.episode import Episode
from harness.episodes.journal import Listener
from harness.models.model import Connection
from harness.sandbox.base import Message
from harness.sandbox.pool import Pool, pool_for
from harness.sandbox.withholding import Mounts
from harness.tasks.hashing import content_hash
from harness.tasks.options import Options
from harness.tasks.task import Solution, Task
from harness.trajectory import ModelCall, Trajectory

T = TypeVar("T")

_TERMINAL = ("submitted", "ended", "wrecked", "invalid_reply")  # any other ending truncates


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
        if self.episode:
            self.episode.interrupt()
        self.end()
        if self._joined:
            self._joined = False
            self.pool.leave(wait)
        while wait and self._closers:
            self._closers.pop().join()


class Env(BaseEnv):
    """Episodes of `tasks`, each in a sandbox of its own. `harness.make` builds one.

    A fault of ours raises SandboxError, and a task that cannot run here raises Skipped; neither is
    ever a reward of 0. The rewards of an episode add up to its score.

    A driver is code that plays episodes for someone else: the runner, the server, a replay or a
    wrapper. It also has `episode`, `running`, `info`, `abort` and `release`, and the attributes
    below, which take effect at the next `reset`.

    Attributes:
        tasks: Every task by id, with its references and grader.
        options: The run's choices, such as its judge.
        listener: Hears of an episode's start and of each event, as it happens.
        connection: The provider of the judge and the tool model, and what permits their calls.
        protocol: The name of the text protocol in use, which tools and graders are told.
        agent_mounts: The files of an agent that runs in the sandbox, which are no part of a task.
        hashes: A cache of each task's content hash by id, which envs may share.
    """

    def __init__(self, tasks: Sequence[Task], options: Options) -> None:
        self.tasks = {task.id: task for task in tasks}
        super().__init__(self.tasks, options)
        self.listener: Listener | None = None
        self.connection = Connection()
        self.protocol: str | None = None
        self.agent_mounts: Mounts = ()
        self.hashes: dict[str, str] = {}
        self._lease = _Lease(pool_for(sandbox.backend(options.sandbox)))
        weakref.finalize(self, self._lease.close, wait=False).atexit = False

    @property
    def task(self) -> Task:
        """The instance that the last `reset` chose."""
        return self._latest().task

    @property
    def trajectory(self) -> Trajectory:
        """The record of the last episode. It grows as that runs, and has a `status` at its end."""
        return self._latest().trajectory

    def step(self, action: Any) -> Outcome:
        """Run one tool call, and grade the episode if that ends it.

        Args:
            action: `{"tool": NAME, "args": {...}}`, as a dict or its JSON text. A malformed one
                costs a step, and is answered with a hint.

        Returns:
            observation: The tool's reply.
            reward: What the tool paid. The last one is the score less all earlier rewards.
            terminated: Whether the agent has ended the episode, for example with `submit`.
            truncated: Whether a limit has ended it. Either way it has been graded.
            info: `task`, `tools` and `images`; after `bash`, `output` and `exit_code`; at the end,
                `ending` and `score`. A score's evidence can hold reference values.

        Raises:
            ResetNeeded: No episode is running.
            SandboxError: A fault of ours has ended the episode, which has no score.
        """
        episode = self.running()
        return self._outcome(self._guarded(lambda: episode.step(action)))

    def finish(self, ending: str = "stopped") -> Outcome:
        """Grade the episode as it stands, for an agent that stops without submitting.

        It costs no step, and returns and raises as `step` does. "surrendered" scores 0.
        """
        episode = self.running()
        self._guarded(lambda: episode.finish(ending))
        return self._outcome({"text": ""})

    def record(self, call: ModelCall) -> None:
        """Add a model call to the trajectory: `Model(name, record=env.record)`."""
        self._latest().journal.record(call)

    def fork(self, n: int) -> list["Env"]:
        """`n` independent envs in this state, which the caller closes. This one goes on too.

        If a fork would lack a running process, SandboxError names it and nothing changes.
        """
        check_fork_count(n)
        episode = self.running()
        envs = []
        for branch in self._guarded(lambda: episode.fork(n)):
            env = Env(list(self.tasks.values()), self._pinned())
            env.protocol, env.hashes = self.protocol, self.hashes
            env._memory.answers.update(self._memory.answers)
            env._lease.begin(branch)
            envs.append(env)
        return envs

    def close(self, wait: bool = True) -> None:
        """Destroy this env's sandboxes, and `wait` until they are gone. Nothing is graded."""
        self._lease.close(wait)

    @property
    def episode(self) -> Episode | None:
        """The last episode, running or not. A `reset` that fails early leaves the one before."""
        return self._lease.episode

    def running(self) -> Episode:
        """The episode, or ResetNeeded if none is running."""
        if not self._latest().sandbox:
            raise ResetNeeded("The episode is over: call reset().")
        return self._latest()

    def info(self) -> Info:
        """What every `info` of the last episode has, for a turn in which no tool ran."""
        # No times and no ids: Gymnasium wants a seed and an action to repeat `info` too.
        episode = self._latest()
        return {"task": episode.trajectory.task, "tools": episode.toolbox.schemas(), "images": []}

    def abort(self, error: BaseException) -> None:
        """End the episode without a score, and record `error` as the cause."""
        self._latest().fail(error)
        self.release()

    def release(self) -> None:
        """Give up the episode's sandbox, if it has one. Its record stays as it is."""
        self._lease.end()

    def _start(self, task: Task, seed: int, inputs: dict[str, str | None]) -> tuple[str, Info]:
        if task.id not in self.hashes:
            self.hashes[task.id] = content_hash(task)
        digest = self.hashes[task.id]
        trajectory = Trajectory(
            task=task.id, env=task.env, task_hash=digest, seed=seed, protocol=self.protocol
        )
        trajectory.inputs = inputs
        instance, options = self.options.instance(task, seed), self._pinned()
        oracle = partial(_play_oracle, options, trajectory, self.connection)
        episode = Episode(instance, options, trajectory, self._lease.pool, self.listener, oracle)
        episode.connection, episode.agent_mounts = self.connection, self.agent_mounts
        self._lease.begin(episode)
        self._guarded(episode.start)
        return trajectory.prompt, self.info() | {"seed": seed}

    def _pinned(self) -> Options:
        """The options for another env, which must have this kind of sandbox."""
        return replace(self.options, sandbox=self._lease.pool.backend.name)

    def _latest(self) -> Episode:
        if not self.episode:
            raise ResetNeeded("No episode has started: call reset().")
        return self.episode

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            return work()
        finally:
            if (played := self.trajectory).reward is not None:
                self._memory.keep(played.task, played.seed, played.answer)
            if played.status:
                self.release()

    def _outcome(self, result: Message) -> Outcome:
        episode, keys = self._latest(), ("images", "output", "exit_code")
        info = self.info() | {key: result[key] for key in keys if result.get(key) is not None}
        score, ending = episode.trajectory.score, episode.trajectory.ending
        if not score:
            episode.paid += (reward := result.get("reward", 0.0))
            return result["text"], reward, False, False, info
        info |= {"score": score.model_dump(), "ending": ending}
        terminated = ending in _TERMINAL
        return result["text"], score.score - episode.paid, terminated, not terminated, info


def _play_oracle(
    options: Options, like: Trajectory, connection: Connection, task: Task, solution: Solution
) -> Trajectory:
    """An unrecorded episode of `task`, which starts as `like` did."""
    with Env([replace(task, instance=None)], options) as env:
        env.protocol, env.connection = like.protocol, connection
        env.reset(seed=like.seed, options={"task": task.id, "inputs": like.inputs})
        solution(env)
        if not env.trajectory.status:
            env.finish()
    return env.trajectory
