"""A text protocol: a wrapper that turns a model's plain replies into actions."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import gymnasium

from harness.episodes import spaces
from harness.episodes.base import Asynchronous, Info, Outcome
from harness.episodes.env import Env
from harness.errors import HarnessError, Undecided, UsageError
from harness.messages import one_line
from harness.tasks.task import Task
from harness.trajectory import ModelCall, Trajectory

Messages = list[dict[str, Any]]


class TextProtocol(gymnasium.Wrapper[str, str, str, Any], Asynchronous, ABC):
    """An action is the model's reply, and `info["messages"]` is what the model must see next."""

    name: str
    rounds: int | None = None  # replies allowed, whether or not they hold an action

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.action_space = spaces.AnyText()
        self.history: Messages = []
        self._inner, self._round = env, 0
        env.protocol = self.name

    @property
    def tasks(self) -> dict[str, Task]:
        """Every task by id."""
        return self._inner.tasks

    @property
    def task(self) -> Task:
        """The instance that the last `reset` chose."""
        return self._inner.task

    @property
    def trajectory(self) -> Trajectory:
        """The record of the last episode."""
        return self._inner.trajectory

    def record(self, call: ModelCall) -> None:
        """Add a model call to the trajectory."""
        self._inner.record(call)

    @abstractmethod
    def parse(self, reply: str) -> dict[str, Any] | str | None:
        """A tool call; or a hint, which costs a round; or None, which ends the episode."""

    def opening(self, prompt: str, info: Info) -> Messages:
        """The messages that an episode starts with."""
        return [{"role": "user", "content": prompt}]

    def observe(self, observation: str, info: Info) -> str:
        """The message that follows a tool call."""
        return observation

    def window(self, history: Messages, /) -> Messages:
        """What the model sees of the history: all of it, its end, or a fresh one."""
        return history

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        """As `Env.reset`. The observation is the last of the opening messages."""
        prompt, info = self._inner.reset(seed=seed, options=options)
        self.history, self._round = self.opening(prompt, info), 0
        return self.history[-1]["content"], self._with_messages(info)

    def step(self, action: str) -> Outcome:
        """Play one reply, which costs a round. Returns what `Env.step` does, with `messages`.

        If the protocol's own code raises, the reply may be the cause: that raises Undecided.
        """
        self._inner.running()
        if not isinstance(action, str):
            raise UsageError(f"An action of {self.name} is text, not {type(action).__name__}.")
        try:
            return self._step(action)
        except Exception as error:
            if isinstance(error, HarnessError) or self.trajectory.status:
                raise
            text = f"The protocol {self.name} raised {one_line(repr(error))} on a reply."
            self._inner.abort(fault := Undecided(text))
            raise fault from error

    def _step(self, action: str) -> Outcome:
        self._round += 1
        self.history.append({"role": "assistant", "content": action})
        call = self.parse(action)
        if call is None:
            return self.finish("invalid_reply")
        if isinstance(call, str):
            text, reward, terminated, truncated = call, 0.0, False, False
            info = self._inner.info()
        else:
            text, reward, terminated, truncated, info = self._inner.step(call)
            text = self.observe(text, info)
        self.history.append({"role": "user", "content": text})
        if not (terminated or truncated) and self._round >= (
            self.rounds or self._inner.task.limits.steps
        ):
            _, rest, terminated, truncated, info = self._inner.finish("rounds")
            reward += rest
        return text, reward, terminated, truncated, self._with_messages(info)

    def finish(self, ending: str = "stopped") -> Outcome:
        """As `Env.finish`, with `messages`."""
        text, reward, terminated, truncated, info = self._inner.finish(ending)
        return text, reward, terminated, truncated, self._with_messages(info)

    def fork(self, n: int) -> list[Self]:
        """As `Env.fork`. Each branch gets a deep copy of this wrapper's own state."""
        return [
            copy.deepcopy(self, {id(self._inner): env, id(self._thread): None})
            for env in self._inner.fork(n)
        ]

    def _with_messages(self, info: Info) -> Info:
        return info | {"messages": copy.deepcopy(self.window(self.history))}
