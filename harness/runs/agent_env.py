"""The env that an agent is handed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import gymnasium

from harness.episodes.base import Asynchronous, Info, Outcome
from harness.episodes.env import Env
from harness.episodes.protocol import TextProtocol
from harness.errors import UsageError
from harness.tasks.chains import Inputs
from harness.tasks.options import Options
from harness.tasks.task import Task
from harness.trajectory import ModelCall

Turn = Callable[[], AbstractContextManager[object]]  # waits until the episode may compute
_AGENTS_ENDINGS = ("stopped", "surrendered")  # graders read the ending, so no other may be claimed


class AgentEnv(gymnasium.Wrapper[str, Any, str, Any], Asynchronous):
    """One episode, of a task and a seed that the agent does not choose.

    The sandbox starts on first use, so an agent that skips the task costs nothing.
    """

    env: Env | TextProtocol

    def __init__(
        self,
        env: Env | TextProtocol,
        options: Options,
        task: Task,
        seed: int,
        inputs: Inputs | None,
        turn: Turn,
    ) -> None:
        super().__init__(env)
        self._template, self._seed, self._inputs = task, seed, inputs
        self._options, self.turn = options, turn
        self._started = self._acted = False
        self._first: tuple[str, Info] | None = None

    @property
    def task(self) -> Task:
        """The instance of this episode's seed, also before `reset`."""
        return self.env.task if self._first else self._options.instance(self._template, self._seed)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        """The prompt and its info, as often as asked until the agent acts. It ignores arguments."""
        if self._acted or (self._started and not self._first):
            raise UsageError("An agent gets one episode for each run(): it cannot reset again.")
        if not self._first:
            self._started = True
            options = {"task": self._template.id, "inputs": self._inputs}
            with self.turn():
                self._first = self.env.reset(seed=self._seed, options=options)
        return self._first

    def step(self, action: Any) -> Outcome:
        """As `Env.step`, or as the text protocol's."""
        self.start()
        self._acted = True
        with self.turn():
            return self.env.step(action)

    def finish(self, ending: str = "stopped") -> Outcome:
        """Grade the episode as it stands, or with "surrendered" as 0. Returns what `step` does."""
        if ending not in _AGENTS_ENDINGS:
            raise UsageError(f"An agent finishes as 'stopped' or 'surrendered', not {ending!r}.")
        self.start()
        self._acted = True
        with self.turn():
            return self.env.finish(ending)

    def record(self, call: ModelCall) -> None:
        """Add a model call to the trajectory."""
        self.start()
        self.env.record(call)

    def start(self) -> None:
        """Start the episode, unless that has been tried."""
        if not self._started:
            self.reset()

    def close(self) -> None:
        """Does nothing: the runner owns the env."""
