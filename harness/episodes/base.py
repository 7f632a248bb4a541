"""What a local and a remote env share: the choice of a task in `reset`, and the async calls."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import gymnasium

from harness.episodes import spaces
from harness.errors import Skipped, UsageError
from harness.messages import suggest
from harness.tasks import chains
from harness.tasks.options import Options
from harness.tasks.task import Task

Info = dict[str, Any]
Outcome = tuple[str, float, bool, bool, Info]  # observation, reward, terminated, truncated, info
T = TypeVar("T")

_MAX_DRAWS = 20


class ResetNeeded(UsageError, gymnasium.error.ResetNeeded):
    """The call needs an episode, and none has started or the last one is over."""


class Asynchronous:
    """The async twins of `reset` and `step`. A thread for each env, so that any number overlap."""

    reset: Callable[..., tuple[str, Info]]
    step: Callable[[Any], Outcome]
    _thread: ThreadPoolExecutor | None = None

    async def areset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[str, Info]:
        """`reset`, in this env's own thread."""
        return await self._in_thread(lambda: self.reset(seed=seed, options=options))

    async def astep(self, action: Any) -> Outcome:
        """`step`, in this env's own thread. Calls run in the order in which they were made."""
        return await self._in_thread(lambda: self.step(action))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        self._thread = self._thread or ThreadPoolExecutor(1)
        return await asyncio.wrap_future(self._thread.submit(work))


class BaseEnv(gymnasium.Env[str, Any], Asynchronous, ABC):
    """An env over `tasks`, by id. A seed picks the same task in every subclass."""

    def __init__(self, tasks: dict[str, Task], options: Options) -> None:
        self.options = options
        self.observation_space, self.action_space = spaces.AnyText(), spaces.ToolCall()
        self._tasks, self._memory = tasks, chains.Memory(tasks.values())

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        """Start an episode in a fresh sandbox, in place of any earlier one.

        Args:
            seed: With the task's id, it fixes the instance. By default one is drawn.
            options: `task` names the task; without it, up to 20 are drawn until one can run here.
                `inputs` gives a subtask the answers to the tasks before it; without it, the
                subtask gets those that this env was last given.

        Returns:
            The prompt, and an info with `task`, `seed`, `tools` (their schemas) and `images`.

        Raises:
            UsageError: The task or an option is unknown, or a subtask lacks its inputs.
            Skipped: The task cannot run here.
            SandboxError: The sandbox or the task's setup failed.
        """
        super().reset(seed=seed)
        *first, last = self._choose(options := options or {})
        if (inputs := options.get("inputs")) is None:
            seed, inputs = self._memory.recall(last, seed)
        inputs = chains.checked(last, inputs)
        seed = int(self.np_random.integers(1 << 31)) if seed is None else seed
        for task in first:
            with contextlib.suppress(Skipped):  # what a sandbox lacks shows only once it runs
                self._memory.forget(task.id)
                return self._start(task, seed, {})
        self._memory.forget(last.id)
        return self._start(last, seed, inputs)

    @abstractmethod
    def step(self, action: Any) -> Outcome:
        """Run one action. `Env.step` gives the contract."""

    @abstractmethod
    def _start(self, task: Task, seed: int, inputs: dict[str, str | None]) -> tuple[str, Info]:
        """Start the episode that `reset` has chosen."""

    def _choose(self, options: Info) -> list[Task]:
        """The tasks to try, in turn."""
        if unknown := options.keys() - {"task", "inputs"}:
            raise UsageError(f"Unknown reset option {min(unknown)!r}: use 'task' or 'inputs'.")
        if (name := options.get("task")) is None:
            # No subtask, or a seed would not fix the draw. With only subtasks, `recall` explains.
            tasks = [t for t in self._tasks.values() if not t.after] or [*self._tasks.values()][:1]
            runnable = [task for task in tasks if not self.options.skip(task)] or tasks
            count = min(len(runnable), _MAX_DRAWS)
            return [runnable[n] for n in self.np_random.choice(len(runnable), count, replace=False)]
        if name not in self._tasks:
            raise UsageError(f"This env has no task {name!r}.{suggest(str(name), self._tasks)}")
        return [self._tasks[name]]


def check_fork_count(n: object) -> None:
    """Raise UsageError unless `n` is a number of forks."""
    if not isinstance(n, int) or n < 1:
        raise UsageError(f"fork takes a whole number above 0, not {n!r}.")
