"""An episode's way through a task's stages. Each is graded when it ends, in the one sandbox."""

import math
from collections.abc import Callable

from harness.sandbox.base import Sandbox
from harness.tasks import preparation
from harness.tasks.task import Task
from harness.trajectory import Criterion

Graded = tuple[list[Criterion], list[Criterion]]  # the criteria, and the contract's clauses


class Stages:
    """Where an episode stands. A task without stages has one, which is the whole task."""

    def __init__(self, task: Task) -> None:
        self._stages, self._only_last = task.stages, task.stage_score == "final"
        self.index = 0
        self.over = False  # whether all that will be graded has been
        self.deadline = self._seconds()  # of this stage, by the agent's clock
        self._graded: tuple[Graded, ...] = ()

    @property
    def remain(self) -> bool:
        """Whether another stage may follow this one."""
        return not self.over and self.index + 1 < len(self._stages)

    def advance(
        self, task: Task, sandbox: Sandbox, grade: Callable[[int], Graded], now: float
    ) -> str | None:
        """Grade this stage. Gives the next one's prompt, or None if the episode is to end."""
        criteria, clauses = found = grade(self.index)
        self._graded += (found,)
        if not (self.remain and all(one.passed for one in clauses) and self._earned(criteria)):
            self.over = True
            return None
        self.index += 1
        stage = self._stages[self.index]
        if problem := preparation.next_stage(sandbox, task, stage):
            # It starts from the agent's work, which must gain nothing by breaking it.
            self._graded += (([Criterion(name="setup", score=0, reason=problem)], []),)
            self.over = True
            return None
        self.deadline = now + self._seconds()
        return stage.prompt

    def result(self) -> Graded:
        """All the verdicts. Each stage's criteria weigh 1 together, or 0 if it does not count."""
        if not self._stages:
            return self._graded[0]
        criteria, clauses = [], []
        for number, (own, contract) in enumerate(self._graded):
            counts = not self._only_last or number + 1 == len(self._graded)
            total = sum(one.weight for one in own)
            for one in own:
                weight = one.weight / total if counts and total else 0.0
                name = f"{self._stages[number].name}/{one.name}"
                criteria.append(one.model_copy(update={"name": name, "weight": weight}))
            clauses += contract
        return criteria, clauses

    def _seconds(self) -> float:
        return (self._stages[self.index].seconds if self._stages else None) or math.inf

    def _earned(self, criteria: list[Criterion]) -> bool:
        found = {one.name: one.score if one.measure is None else one.measure for one in criteria}
        least = self._stages[self.index].least
        return all(found.get(name, -math.inf) >= value for name, value in least.items())
