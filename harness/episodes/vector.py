"""Step many sandboxes at once. The work is in the sandboxes, so threads are enough, and text needs
no trip through shared memory (where AsyncVectorEnv turns it into zeros)."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from harness.episodes.base import Info, Outcome
from harness.errors import SandboxError, Skipped, Undecided, UsageError


class ThreadedVectorEnv(VectorEnv[Any, Any, Any]):
    """An env whose episode has ended resets on its next step, and ignores that step's action.

    A fault in one sandbox truncates that episode alone, with a reward of NaN and `info["error"]`.
    One that the policy may have caused terminates it, and its rewards then add up to 0.
    """

    def __init__(self, envs: Sequence[Any]) -> None:
        self.envs, self.num_envs = list(envs), len(envs)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = envs[0].observation_space
        self.single_action_space = envs[0].action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._threads = ThreadPoolExecutor(self.num_envs)
        self._options: list[Info | None] = [None] * self.num_envs
        self._ended = [False] * self.num_envs
        self._paid = [0.0] * self.num_envs  # in the episode so far

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: Info | Sequence[Info] | None = None,
    ) -> tuple[tuple[str, ...], Info]:
        """One seed gives seed, seed + 1 and so on. Lists give each env its own seed and options."""
        count = self.num_envs
        seeds = range(seed, seed + count) if isinstance(seed, int) else seed or [None] * count
        self._options = [*options] if isinstance(options, Sequence) else [options] * count
        self._check_length("seeds", seeds)
        self._check_length("options", self._options)
        results = list(
            self._threads.map(
                lambda i: self.envs[i].reset(seed=seeds[i], options=self._options[i]), range(count)
            )
        )
        self._ended, self._paid = [False] * count, [0.0] * count
        self._hand_back()
        observations, infos = zip(*results, strict=True)
        return observations, self._merge(infos)

    def step(self, actions: Sequence[Any]) -> tuple[tuple[str, ...], Any, Any, Any, Info]:
        """Give each env its action, and wait for all. Returns `Env.step`'s results, batched."""
        self._check_length("actions", actions)
        results = list(self._threads.map(self._step, range(self.num_envs), actions))
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        self._hand_back()
        self._ended = [a or b for a, b in zip(terminated, truncated, strict=True)]
        arrays = np.array(rewards), np.array(terminated), np.array(truncated)
        return observations, *arrays, self._merge(infos)

    def _step(self, index: int, action: Any) -> Outcome:
        env = self.envs[index]
        try:
            if self._ended[index]:
                self._paid[index] = 0.0
                observation, info = env.reset(options=self._options[index])
                return observation, 0.0, False, False, info
            outcome: Outcome = env.step(action)
        except Undecided as error:
            return (
                "",
                0.0 - self._paid[index],
                True,
                False,
                {"error": str(error), "undecided": True},
            )
        except (SandboxError, Skipped) as error:
            return "", math.nan, False, True, {"error": str(error)}
        self._paid[index] += outcome[1]
        return outcome

    def _hand_back(self) -> None:
        """Neither the wait for the slowest env nor the choice of a batch is one agent's time."""
        for env in self.envs:
            if episode := env.unwrapped.episode:
                episode.time_steps_only()
                episode.clock.start()

    def _check_length(self, what: str, values: Sequence[object]) -> None:
        if isinstance(values, str | dict) or len(values) != self.num_envs:
            raise UsageError(f"Give a list of {self.num_envs} {what}, one for each env.")

    def _merge(self, infos: Sequence[Info]) -> Info:
        merged: Info = {}
        for index, info in enumerate(infos):
            merged = self._add_info(merged, info, index)
        return merged

    def close_extras(self, **kwargs: Any) -> None:
        """Close every env. Gymnasium's `close` calls this."""
        list(self._threads.map(lambda env: env.close(), self.envs))
        self._threads.shutdown()
