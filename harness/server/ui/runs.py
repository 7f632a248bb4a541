"""The list of runs, one run, and two side by side."""

from typing import Literal

from fastapi import HTTPException, Request, Response

from harness.errors import HarnessError
from harness.reports import report, run_cache
from harness.server.ui import formats
from harness.server.ui.pages import Listed, Page, PageNumber, listed, render, router, visitor

routes = router()
Outcome = Literal["", "passed", "partial", "failed", "error", "skipped"]
Order = Literal["", "lowest_score", "most_steps", "most_tokens", "most_seconds"]


@routes.get("/runs")
def run_list(request: Request, page: PageNumber = 1) -> Response:
    """The visitor's runs, fifty to a page."""
    runs = visitor(request).runs()
    stretch = Page(len(runs), page, 50)
    shown = [(run, readable(run)) for run in runs[stretch.start : stretch.end]]
    return render(request, "runs.html", runs=shown, page=stretch)


def readable(run: Listed) -> run_cache.RunState | None:
    """One damaged run must not take a list of them down."""
    try:
        return run_cache.current(run.folder)
    except HarnessError:
        return None


@routes.get("/runs/{run_id}")
def run_page(
    request: Request,
    run_id: str,
    page: PageNumber = 1,
    q: str = "",
    outcome: Outcome = "",
    order: Order = "",
) -> Response:
    """A run's totals, and a page of its episodes, filtered by task id and outcome."""
    run = listed(request, run_id)
    state = run_cache.current(run.folder)
    rows = state.episodes
    if wanted := q.strip().lower():
        rows = [row for row in rows if wanted in row["task"].lower()]
    if outcome:
        rows = [row for row in rows if formats.outcome(row["status"], row["score"]) == outcome]
    if order == "lowest_score":
        rows = sorted(rows, key=lambda row: (row["score"] is None, row["score"]))
    elif order:
        rows = sorted(rows, key=lambda row: -row[order.removeprefix("most_")])
    stretch = Page(len(rows), page)
    return render(
        request,
        "run.html",
        run=run,
        state=state,
        rows=rows[stretch.start : stretch.end],
        page=stretch,
        chosen={"q": q, "outcome": outcome, "order": order},
    )


@routes.get("/compare")
def compare(request: Request, page: PageNumber = 1) -> Response:
    """The two runs that `run` names, with the tasks that differ most first."""
    run = request.query_params.getlist("run")
    if len(run) != 2:
        raise HTTPException(400, f"Choose two runs to compare, not {len(run)}.")
    runs = [listed(request, one) for one in run]
    a, b = both = [run_cache.current(one.folder) for one in runs]
    left, right = ({k: v for k, v in one.tasks.items() if v.mean is not None} for one in both)
    a_tasks, b_tasks = report.versions(a.identities, b.identities)
    differences = {
        task: (right[task].mean or 0) - (left[task].mean or 0)
        for task in left
        if task in right and a_tasks[task] == b_tasks[task]
    }
    tasks = sorted(left | right, key=lambda t: -abs(differences[t]) if t in differences else 1)
    stretch = Page(len(tasks), page)
    return render(
        request,
        "compare.html",
        runs=runs,
        states=both,
        pair=report.compare(a.everything, b.everything, a_tasks, b_tasks),
        groups=[run_cache.breakdowns(one.tasks[task] for task in differences) for one in both],
        tasks=[
            (task, [left.get(task), right.get(task)], differences.get(task))
            for task in tasks[stretch.start : stretch.end]
        ],
        page=stretch,
    )
