"""The list of runs, one run, and two side by side."""

from typing import Literal

from fastapi import HTTPException, Request, Response

from harness.errors import HarnessError
from harness.runs import paging, report
from harness.runs.report import Row
from harness.server.ui import formats
from harness.server.ui.pages import Listed, Page, PageNumber, listed, render, router, visitor

routes = router()
Outcome = Literal["", "passed", "partial", "failed", "error", "skipped"]
Order = Literal["", "lowest_score", "most_steps", "most_tokens", "most_seconds"]


@routes.get("/runs")
def run_list(request: Request, page: PageNumber = 1) -> Response:
    runs = visitor(request).runs()
    stretch = Page(len(runs), page, 50)
    shown = [(run, readable(run)) for run in runs[stretch.start : stretch.end]]
    return render(request, "runs.html", runs=shown, page=stretch)


def readable(run: Listed) -> paging.Digest | None:
    """One damaged run must not take a list of them down."""
    try:
        return paging.digest(run.folder)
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
    run = listed(request, run_id)
    digest = paging.digest(run.folder)
    rows = digest.episodes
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
        digest=digest,
        rows=rows[stretch.start : stretch.end],
        page=stretch,
        chosen={"q": q, "outcome": outcome, "order": order},
    )


@routes.get("/compare")
def compare(request: Request, page: PageNumber = 1) -> Response:
    run = request.query_params.getlist("run")
    if len(run) != 2:
        raise HTTPException(400, f"Choose two runs to compare, not {len(run)}.")
    runs = [listed(request, one) for one in run]
    a, b = digests = [paging.digest(one.folder) for one in runs]
    left, right = (_by_task(one) for one in digests)
    tasks = [
        {"task": task, "a": left.get(task), "b": right.get(task), "difference": None}
        for task in left | right
    ]
    paired = set()
    for task in tasks:
        if task["a"] and task["b"] and a.hashes[task["task"]] == b.hashes[task["task"]]:
            task["difference"] = task["b"]["score"] - task["a"]["score"]
            paired.add(task["task"])
    tasks.sort(key=lambda task: 1 if task["difference"] is None else -abs(task["difference"]))
    stretch = Page(len(tasks), page)
    return render(
        request,
        "compare.html",
        runs=runs,
        digests=digests,
        pair=report.compare(a.episodes, b.episodes, a.hashes, b.hashes),
        groups=[report.breakdowns([r for r in d.episodes if r["task"] in paired]) for d in digests],
        tasks=tasks[stretch.start : stretch.end],
        page=stretch,
    )


def _by_task(digest: paging.Digest) -> dict[str, Row]:
    """Each scored task's mean, and its first scored episode to link to."""
    first = {row["task"]: row for row in reversed(digest.episodes) if row["status"] == "scored"}
    return {
        task: {"score": mean, **{key: first[task][key] for key in ("attempt", "unofficial")}}
        for task, mean in report.task_means(digest.episodes).items()
    }
