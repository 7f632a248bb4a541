"""A row for each task, or each instance of a generated one, with the scores of its trials."""

from dataclasses import dataclass
from statistics import fmean

from harness.reports.run_cache import RunState
from harness.runs.rows import Row, reward
from harness.server.ui.memo import remembered


@dataclass(frozen=True)
class Instance:
    """The trials of one task at one seed, in order, with the unfinished ones too."""

    task: str
    seed: int | None  # None unless the task is generated
    rows: list[Row]
    scores: list[float]  # of the trials that have one

    @property
    def mean(self) -> float | None:
        """Of the trials that have a score."""
        return fmean(self.scores) if self.scores else None

    @property
    def gap(self) -> float:
        """From the worst score to the best."""
        return max(self.scores, default=0) - min(self.scores, default=0)

    @property
    def spread(self) -> str:
        """`different`, `equal` once all of several trials have one score, or else ""."""
        if self.gap:
            return "different"
        return "equal" if len(self.scores) == len(self.rows) > 1 else ""

    @property
    def equal_so_far(self) -> bool:
        """Several trials have one score, and the others have none."""
        return not self.gap and 1 < len(self.scores) < len(self.rows)

    @property
    def extremes(self) -> tuple[Row, Row] | None:
        """The best trial and the worst, if two have a score."""
        scored = [row for row in self.rows if reward(row) is not None]
        scored.sort(key=lambda row: -(reward(row) or 0))
        return (scored[0], scored[-1]) if len(scored) > 1 else None

    def total(self, name: str) -> float | None:
        """The sum of a field such as `steps` over the trials, or None if one's is unknown."""
        values = [row.get(name, 0) for row in self.rows]
        return None if None in values else sum(values)


def of(state: RunState) -> list[Instance]:
    """In the run's order."""
    tallies = (one for task in state.tallies for one in task.instances)
    return remembered(state, "instances", lambda: [_instance(one.rows) for one in tallies])


def _instance(rows: list[Row]) -> Instance:
    scores = [score for score in map(reward, rows) if score is not None]
    return Instance(rows[0]["task"], rows[0]["instance"], rows, scores)
