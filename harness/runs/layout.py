"""The episodes that a run is to have, played or not."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.runs.rows import Row, unfinished


@dataclass(frozen=True)
class Layout:
    """`seeds` has the trials of each instance, for the tasks that are played at chosen seeds."""

    trials: Mapping[str, int] = field(default_factory=dict)  # by task, in the run's order
    seeds: Mapping[str, Mapping[int, int]] = field(default_factory=dict)
    topics: Mapping[str, Row] = field(default_factory=dict)
    seed: int | None = None  # of the other tasks

    def size(self, task: str) -> int:
        """How many episodes the task is to have."""
        return sum(self.seeds[task].values()) if task in self.seeds else self.trials[task]

    def rows(self, task: str, finished: list[Row]) -> list[Row]:
        """A task's finished rows, and one for each episode that has not finished, in order."""
        own = {k: finished[0][k] for k in ("env", "capabilities", "labels")} if finished else {}
        about = self.topics.get(task, own)
        if task in self.seeds:
            known = {(row["seed"], row["trial"]): row for row in finished}
            return [
                known.get((seed, trial)) or unfinished(task, trial, about, seed, seed)
                for seed, trials in self.seeds[task].items()
                for trial in range(trials)
            ]
        by_trial = {row["trial"]: row for row in finished}
        instance = finished[-1]["instance"] if finished else None
        return [
            by_trial.get(trial) or unfinished(task, trial, about, self.seed, instance)
            for trial in range(self.trials[task])
        ]
