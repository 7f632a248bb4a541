"""An episode that an outside client drives, and that a run folder records as it goes."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

from harness.episodes.base import Info, Outcome
from harness.episodes.env import Env
from harness.episodes.protocol import TextProtocol
from harness.errors import HarnessError
from harness.runs.store import Store
from harness.tasks.task import Task
from harness.trajectory import ModelCall, Step, Trajectory


class Recorded:
    """Plays one episode of `env`. Its end is in the store before any caller learns of it.

    `enrol` gives each trajectory, a fork's too, its trial number.
    """

    def __init__(
        self, env: Env | TextProtocol, store: Store, enrol: Callable[[Trajectory], int]
    ) -> None:
        assert isinstance(env.unwrapped, Env)
        self._env, self._inner, self._store, self._enrol = env, env.unwrapped, store, enrol
        self._inner.listener = self._write
        self._lock = threading.RLock()
        self._row = 0
        self.over = False

    @property
    def task(self) -> Task:
        """The instance that is played."""
        return self._inner.task

    @property
    def trajectory(self) -> Trajectory:
        """The episode's record."""
        return self._inner.trajectory

    def reset(self, seed: int, options: Info) -> tuple[str, Info]:
        """Start the episode. Only its steps are timed, as the client is in another process."""
        with self._storing():
            opening = self._env.reset(seed=seed, options=options)
            self._inner.running().time_steps_only()
            return opening

    def step(self, action: Any) -> Outcome:
        """As `Env.step`."""
        with self._storing():
            return self._env.step(action)

    def finish(self, ending: str = "stopped") -> Outcome:
        """As `Env.finish`."""
        with self._storing():
            return self._env.finish(ending)

    def surrender(self) -> None:
        """End with a score of 0, whatever the work so far would earn."""
        with self._storing():
            self._inner.finish("surrendered")

    def fork(self, count: int) -> list["Recorded"]:
        """As `Env.fork`. Each fork is stored as a trial of its own."""
        with self._storing(recoverable=True):
            envs = self._env.fork(count)
        try:
            return [Recorded(env, self._store, self._enrol).adopt() for env in envs]
        except BaseException:
            for env in envs:
                env.close()
            raise

    def adopt(self) -> Self:
        """In place of `reset`, for a fork: store its episode so far, and follow it from here."""
        self._inner.running().journal.listener = self._write
        self.trajectory.dependent = True  # it shares its start with other trials
        for event in (None, *self.trajectory.events):
            self._write(self.trajectory, event)
        return self

    def break_off(self, reason: str) -> None:
        """End it as an error of ours. Safe while another thread is in a step."""
        if episode := self._inner.episode:
            episode.interrupt()
        with contextlib.suppress(HarnessError), self._storing():
            raise HarnessError(reason)

    def _write(self, trajectory: Trajectory, event: ModelCall | Step | None) -> None:
        if event:
            self._store.append(self._row, event)
        else:
            trajectory.trial = self._enrol(trajectory)
            self._row = self._store.begin(trajectory)

    @contextlib.contextmanager
    def _storing(self, recoverable: bool = False) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:
                episode = self._inner.episode
                if episode and self._row and not (episode.trajectory.status or recoverable):
                    episode.fail(error)
                raise
            finally:
                episode = self._inner.episode
                if not self.over and (not episode or not self._row or episode.trajectory.status):
                    self._end(episode.trajectory if episode else None)

    def _end(self, trajectory: Trajectory | None) -> None:
        self.over = True
        try:
            if trajectory and trajectory.status:  # else the call was wrong, and nothing began
                if not self._row:
                    self._write(trajectory, None)
                self._store.finish(self._row, trajectory)
                trajectory.files = []  # an ended episode stays in memory for a while
        finally:
            self._inner.close(wait=False)
