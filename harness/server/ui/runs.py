"""The list of runs, and one run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fastapi import Request, Response

from harness.errors import HarnessError
from harness.reports import run_cache
from harness.runs.database import FILE, Damaged
from harness.server.ui import activity, causes, charts, instances, search
from harness.server.ui.pages import Listed, Page, PageNumber, listed, render, router, visitor
from harness.server.ui.selection import Chosen, Selected

routes = router()
_damaged: dict[Path, object] = {}  # what each file looked like when it was found to be so


@routes.get("/runs")
def run_list(request: Request, page: PageNumber = 1) -> Response:
    """The visitor's runs, fifty to a page."""
    runs = visitor(request).runs()
    stretch = Page(len(runs), page, 50)
    shown = [(run, readable(run)) for run in runs[stretch.start : stretch.end]]
    doing = {run.id: activity.of(run.folder, state) for run, state in shown if state}
    sweeps = Counter(run.sweep for run in runs if run.sweep)
    return render(request, "runs.html", runs=shown, doing=doing, sweeps=sweeps, page=stretch)


def readable(run: Listed) -> run_cache.RunState | None:
    """One damaged run must not take a list of them down, nor slow it by being checked each time."""
    try:
        file = (run.folder / FILE).stat()
        stamp = file.st_ino, file.st_ctime_ns, file.st_size
        return None if _damaged.get(run.folder) == stamp else run_cache.current(run.folder)
    except Damaged:
        if not activity.is_writing(run.folder):  # or else the file is not all there is to it
            _damaged[run.folder] = stamp
    except (HarnessError, OSError):
        pass
    return None


@routes.get("/runs/{run_id}")
def run_page(request: Request, run_id: str, chosen: Chosen) -> Response:
    """A run's totals and plots, and under them its episodes, tasks, failures or groups."""
    run, who = listed(request, run_id), visitor(request)
    state = run_cache.current(run.folder)
    selected, failures = Selected(chosen, run.folder, state, who), causes.grouped(state, who)
    view = chosen.view or "episodes"
    items: Sequence[object] = failures if view == "failures" else ()
    if view in ("episodes", "tasks"):
        items = selected.instances if view == "tasks" else selected.episodes
    stretch = Page(len(items), chosen.page)
    return render(
        request,
        "run.html",
        run=run,
        state=state,
        doing=activity.of(run.folder, state),
        quiet_minutes=activity.quiet_minutes(run.folder),
        distribution=charts.distribution(state),
        scatter=charts.scatter(state, chosen.against),
        measures=charts.measures(state),
        failures=failures,
        instances=instances.of(state),
        view=view,
        chosen=chosen,
        selected=selected,
        items=items[stretch.start : stretch.end],
        page=stretch,
        reason=lambda row: causes.reason(row, who),
    )


@routes.get("/runs/{run_id}/index")
def prepare_search(request: Request, run_id: str) -> dict[str, int]:
    """Adds a batch to the run's search index, and says how many episodes are left."""
    run = listed(request, run_id)
    index = search.index(run.folder, run_cache.current(run.folder), visitor(request))
    return {"pending": index.pending}
