"""Two runs, task by task."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import HTTPException, Request, Response

from harness.reports import report, run_cache
from harness.reports.totals import Tally
from harness.runs.rows import Row, reward
from harness.server.ui.pages import Page, PageNumber, listed, render, router

routes = router()


@dataclass(frozen=True)
class _Line:
    task: str
    seed: int | None
    sides: tuple[Tally | None, Tally | None]
    difference: float | None  # B less A, if the task is paired

    @property
    def examples(self) -> list[Row]:
        """A trial of each run: of those with a score, the two that show the difference best."""
        a, b = (
            sorted(side.finished, key=lambda row: (reward(row) is None, way * (reward(row) or 0)))
            if side
            else []
            for side, way in zip(self.sides, self._ways, strict=True)
        )
        return [a[0], b[0]] if a and b else []

    @property
    def _ways(self) -> tuple[int, int]:
        """1 where the lowest score comes first, and -1 where the highest does."""
        if not self.difference:
            return 1, 1
        return (1, -1) if self.difference > 0 else (-1, 1)


def _lines(task: str, a: Tally | None, b: Tally | None, same: bool) -> Iterator[_Line]:
    """One for each instance. A task that the runs played at other seeds is a single line."""
    left, right = (
        {one.rows[0]["instance"]: one for one in side.instances} if side else {} for side in (a, b)
    )
    sides = {seed: (left.get(seed), right.get(seed)) for seed in left | right}
    if a and b and not left.keys() & right.keys():
        sides = {None: (a, b)}
    for seed, (x, y) in sides.items():
        before, after = (side.mean if side and same else None for side in (x, y))
        yield _Line(task, seed, (x, y), None if before is None or after is None else after - before)


@routes.get("/compare")
def compare(request: Request, page: PageNumber = 1) -> Response:
    """The two runs that `run` names, with the tasks that differ most first."""
    run = request.query_params.getlist("run")
    if len(run) != 2:
        raise HTTPException(400, f"Choose two runs to compare, not {len(run)}.")
    runs = [listed(request, one) for one in run]
    a, b = both = [run_cache.current(one.folder) for one in runs]
    left, right = ({k: v for k, v in one.tasks.items() if v.finished} for one in both)
    a_tasks, b_tasks = report.versions(a.identities, b.identities, (a.settings, b.settings))
    same = {task for task in left.keys() & right.keys() if a_tasks[task] == b_tasks[task]}
    lines = [
        line
        for task in left | right
        for line in _lines(task, left.get(task), right.get(task), task in same)
    ]
    paired = {line.task for line in lines if line.difference is not None}
    lines.sort(key=lambda line: 1 if line.difference is None else -abs(line.difference))
    stretch = Page(len(lines), page)
    return render(
        request,
        "compare.html",
        runs=runs,
        states=both,
        pair=report.compare(a.everything, b.everything, a_tasks, b_tasks),
        groups=[run_cache.breakdowns(one.tasks[task] for task in paired) for one in both],
        lines=lines[stretch.start : stretch.end],
        page=stretch,
    )
