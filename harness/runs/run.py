"""A run: every episode that the store has not scored yet. Only this process writes to the store."""

import contextlib
import itertools
import math
import queue
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from harness.episodes.env import Env
from harness.models.client import LiteLLM
from harness.models.model import Connection, Model
from harness.runs import conditions, flight
from harness.runs.agent import AgentSource
from harness.runs.budget import Budget, OutOfBudget
from harness.runs.flight import Flight, Seat, Seated
from harness.runs.job import Job
from harness.runs.runner import in_threads, within_limits
from harness.runs.silence import SilenceWatch
from harness.runs.store import Store
from harness.sandbox.machine import machine_slots, make_room
from harness.tasks import chains
from harness.tasks.hashing import content_hash
from harness.tasks.options import Options
from harness.tasks.task import Task
from harness.trajectory import ModelCall, Status, Step, Trajectory

if TYPE_CHECKING:
    from harness.runs.cluster import Cluster

# Before each retry of an episode whose sandbox failed. Together, enough for an engine to restart.
RETRY_SECONDS = (0.5, 2, 8)
Key = tuple[str, int, int]  # an episode's task, seed and trial


@dataclass
class Run:
    """Each task's trials for one agent, on threads or on `cluster`.

    A task is played at each of its `seeds`, or else at `seed`.
    """

    tasks: Sequence[Task]
    agent: AgentSource
    model: Model
    store: Store
    options: Options
    trials: int = 1
    seed: int = 0
    max_cost: float | None = None
    cluster: "Cluster | None" = None
    seeds: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scored = self.store.scored()
        # Seed by seed, so that a run which stops early has played every task alike.
        own = ([(task, s) for s in self.seeds.get(task.id, [self.seed])] for task in self.tasks)
        instances = [one for turn in itertools.zip_longest(*own) for one in turn if one]
        self.size = len(instances) * self.trials
        # Trial by trial, so that an agent that reads its earlier trials seldom has to wait.
        self.jobs = [
            (task, seed, trial)
            for trial in range(self.trials)
            for task, seed in instances
            if (task.id, seed, trial) not in scored
        ]
        # And a chain's links in turn. A job then waits only for jobs that have begun.
        depths = chains.depths(chains.completed(self.tasks, self.tasks))
        self.jobs.sort(key=lambda job: depths[job[0].id])
        self._followed = {name for task in self.tasks for name in task.after}
        self._links: dict[Key, tuple[Status | None, str | None]] = {
            (name, one.seed, one.trial): _link(one)
            for name in self._followed
            for one in self.store.trajectories(name, False)
        }
        self._invocation = self.store.settings().get("invocations", 1)
        self.budget = Budget(self.max_cost, spent(self.store))
        self._unfinished = {(task.id, seed, trial) for task, seed, trial in self.jobs}
        self._noted = {(task, seed) for task, seed, _ in scored}
        self._hashes: dict[str, str] = {}  # which the envs share
        self._progress, self._stop = threading.Condition(), threading.Event()
        self._inbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._silence = SilenceWatch(self.store.folder, self._stop, self._inbox.put)

    def episodes(self, workers: int | None = None) -> Generator[Trajectory, None, None]:
        """Plays what is left, and yields each episode as it ends. Closing it stops the run."""
        if self.cluster:  # each of its episodes is a process, and Ray decides which compute
            under_way = Flight(True, self.cluster.slots(), self.budget, self._stop)
            count = min(workers or self.cluster.slots(), len(self.jobs) or 1)
            make_room(count)
        else:
            under_way = Flight(bool(workers), machine_slots(), self.budget, self._stop)
            count = min(workers or under_way.usual, len(self.jobs) or 1)
            count = within_limits(count, chosen=bool(workers))
        seated = self._admitted(under_way)
        results = in_threads(self._place, count, seated, self._episode, self._stop, self._inbox)
        with contextlib.closing(results):
            yield from filter(None, results)

    def _admitted(self, under_way: Flight) -> Iterator[tuple[Task, int, int, Seat]]:
        for task, seed, trial in self.jobs:
            seat = under_way.admit(flight.held_mb(task, self.agent.in_sandbox), task.limits.steps)
            yield task, seed, trial, seat

    def _place(self) -> "contextlib.AbstractContextManager[Env | Cluster]":
        if self.cluster:
            return contextlib.nullcontext(self.cluster)
        env = Env(self.tasks, self.options)
        env.hashes = self._hashes
        return env

    def _episode(
        self, place: "Env | Cluster", which: tuple[Task, int, int, Seat]
    ) -> Trajectory | None:
        task, seed, trial, seat = which
        trajectory = None
        try:
            with contextlib.suppress(OutOfBudget):
                self.budget.permit()
                trajectory = self._play(place, seat, task, seed, trial)
            if trajectory and trajectory.status == "scored":
                self.budget.note_episode(trajectory.cost)
            elif trajectory and seat.timed_out and len(self._unfinished) > 1:
                self._silence.look_into(seat.timed_out)
            return trajectory
        finally:
            with self._progress:
                if task.id in self._followed:
                    ended = _link(trajectory) if trajectory else (None, None)
                    self._links[task.id, seed, trial] = ended
                self._unfinished.discard((task.id, seed, trial))
                self._progress.notify_all()
            seat.leave()

    def _play(
        self, place: "Env | Cluster", seat: Seat, task: Task, seed: int, trial: int
    ) -> Trajectory | None:
        before = [(name, seed if name in self.seeds else self.seed, trial) for name in task.after]
        self._await(before)
        links = {key[0]: self._links.get(key, (None, None)) for key in before}
        inputs = {name: answer for name, (_, answer) in links.items()}
        job = Job(task, trial, seed, self.agent.make, self.model, inputs)
        for name, (status, _) in links.items():
            if not status or self._stop.is_set():
                return None
            if status != "scored":  # our fault there must not become a 0 here
                reason = f"It comes after {name}, which was not scored."
                unplayed = job.unplayed(content_hash(task), status, reason)
                self.store.finish(self.store.begin(unplayed), unplayed)
                return unplayed
        self._note_instance(task, seed)
        for wait in (*RETRY_SECONDS, None):
            trajectory, retry = self._attempt(place, seat, job)
            if not retry or wait is None or self._stop.wait(wait):
                break
        return trajectory

    def _note_instance(self, task: Task, seed: int) -> None:
        """Only now, as drawing thousands of instances beforehand would hold up the start."""
        if task.id in self.seeds and (task.id, seed) not in self._noted:
            self._noted.add((task.id, seed))
            if not self.options.skip(task):
                self.store.note(task.id, conditions.instance(task, seed)[1])

    def _attempt(self, place: "Env | Cluster", seat: Seat, job: Job) -> tuple[Trajectory, bool]:
        supervisor = _StoreSupervisor(self, job)
        supervisor.permit()
        policy, others = Seated(job.model.connection.provider, seat), Seated(LiteLLM(), seat)
        if isinstance(place, Env):
            place.connection = Connection(others)
            model = job.model.through(replace(job.model.connection, provider=policy))
            trajectory, retry = replace(job, model=model).play(place, supervisor, seat.turn)
        else:
            trajectory, retry = place.play(job, supervisor, policy, others)
        trajectory.invocation = self._invocation
        trajectory.agent_inputs = {**self.agent.inputs, **trajectory.agent_inputs}
        if trajectory.status == "scored" or not self._stop.is_set():  # else we broke it off
            self.store.finish(supervisor.row or self.store.begin(trajectory), trajectory)
        return trajectory, retry

    def _await(self, episodes: list[Key]) -> None:
        with self._progress:
            while not self._stop.is_set() and not self._unfinished.isdisjoint(episodes):
                self._progress.wait(1)

    def earlier(self, task: str, seed: int, trial: int) -> list[Trajectory]:
        """The instance's trials before `trial`. It waits for any that are still running."""
        self._await([(task, seed, n) for n in range(trial)])
        return [one for one in self.store.trajectories(task, seed=seed) if one.trial < trial]


def spent(store: Store) -> float:
    """What a run has cost so far in US dollars, with the attempts that do not count."""
    return store.lost_cost() + math.fsum(row["cost"] or 0 for row in store.episodes())


def _link(trajectory: Trajectory) -> tuple[Status | None, str | None]:
    """A chain goes on after an undecided episode, as it does after a wrong answer."""
    return "scored" if trajectory.undecided else trajectory.status, trajectory.answer


@dataclass
class _StoreSupervisor:
    run: Run
    job: Job
    row: int = 0

    def begin(self, trajectory: Trajectory) -> None:
        self.row = self.run.store.begin(trajectory)

    def append(self, event: ModelCall | Step) -> None:
        if isinstance(event, ModelCall):
            self.run.budget.add(event)
        self.run.store.append(self.row, event)

    def permit(self) -> None:
        self.run.budget.permit()

    def earlier(self) -> list[Trajectory]:
        return self.run.earlier(self.job.task.id, self.job.seed, self.job.trial)
