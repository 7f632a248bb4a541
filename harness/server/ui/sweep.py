"""A sweep's table. It is built cell by cell, so that a damaged one leaves the others."""

from collections.abc import Iterable
from dataclasses import dataclass

from fastapi import HTTPException, Request, Response

from harness.reports import comparison
from harness.reports.run_cache import RunState
from harness.runs import sweep
from harness.runs.rows import Row
from harness.server.ui import activity
from harness.server.ui.memo import remembered
from harness.server.ui.pages import Listed, render, router, visitor
from harness.server.ui.runs import readable

routes = router()


@dataclass(frozen=True)
class _Cell:
    axes: dict[str, str]
    run: Listed | None
    state: RunState | None


@routes.get("/sweeps/{sweep_id}")
def sweep_page(request: Request, sweep_id: str) -> Response:
    """A row for each cell, compared with the first."""
    runs = [run for run in visitor(request).runs() if run.sweep and run.sweep.id == sweep_id]
    if not (found := runs[0].sweep if runs else None):
        raise HTTPException(404, "There is no such sweep.")
    cells = list(_cells(sweep.read(found.folder), {run.folder.name: run for run in runs}))
    axes = dict.fromkeys(axis for cell in cells for axis in cell.axes)
    varied = [axis for axis in axes if len({cell.axes.get(axis) for cell in cells}) > 1]
    pairs = [_compared(cells[0].state, cell.state, len(cells) - 1) for cell in cells[1:]]
    return render(
        request,
        "sweep.html",
        sweep=found,
        axes=varied or list(axes),
        cells=cells,
        pairs=pairs,
        doing={c.run.id: activity.of(c.run.folder, c.state) for c in cells if c.run and c.state},
    )


def _cells(manifest: sweep.Manifest, runs: dict[str, Listed]) -> Iterable[_Cell]:
    for entry in manifest.cells:
        run = runs.get(entry.name)
        yield _Cell(entry.axes, run, readable(run) if run else None)


def _compared(first: RunState | None, state: RunState | None, family: int) -> Row | None:
    if not (first and state):
        return None

    def compare() -> Row:
        versions = comparison.versions(first.identities, state.identities)
        return comparison.compare(first.everything, state.everything, *versions, family)

    baseline = first.identity, len(first.attempts), first.planned
    return remembered(state, "against the first", compare, (baseline, family))
