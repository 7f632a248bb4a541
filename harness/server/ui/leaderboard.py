"""The leaderboard: one for each environment. It shows totals, and nothing of anyone's episodes."""

from collections import defaultdict
from typing import Any, Literal

from fastapi import HTTPException, Request, Response

from harness.server.ui import ranking, standings
from harness.server.ui.member import TheMember
from harness.server.ui.pages import render, router
from harness.server.ui.tasks import facets
from harness.tasks.task import Task

routes = router()


@routes.get("/leaderboard")
def leaderboard(
    request: Request,
    member: TheMember,
    environment: str = "",
    by: Literal["capability", "domain"] = "capability",
) -> Response:
    """One environment's standings on the operator's tasks, broken down `by` a label."""
    server = member.server
    observed = standings.board_tasks(server, self_reported=False)
    closed = server.settings.max_episodes == 0
    if closed:  # a board that is empty could never fill
        played = [run for run in server.runs.all() if not run.self_reported]
        by_upload = standings.board_tasks(server, self_reported=True)
        observed = {
            env: some
            for env, some in observed.items()
            if env in by_upload or any(standings.tries(server, played, some, []))
        }
    if environment and environment not in observed:
        raise HTTPException(404, "This server has no tasks of that environment.")
    environment = environment or next(iter(observed), "")
    tasks = observed.get(environment, [])
    uploadable = standings.board_tasks(server, self_reported=True).get(environment, [])
    damaged: list[str] = []
    entries = ranking.standings(standings.tries(server, server.runs.all(), tasks, damaged))
    boards = {
        title: _board([one for one in entries if one.entrant.self_reported == kind], some, by)
        for title, kind, some in (
            ("Observed", False, tasks),
            ("Self-reported", True, uploadable),
        )
    }
    if closed and not boards["Observed"]["rows"]:
        del boards["Observed"]
    return render(
        request,
        "leaderboard.html",
        boards=boards,
        environments=list(observed),
        environment=environment,
        by=by,
        damaged=len(damaged),
        reasons=sorted({reason for one in entries for reason in one.unofficial}),
    )


def _board(entries: list[ranking.Standing], tasks: list[Task], by: str) -> dict[str, Any]:
    groups = defaultdict(list)
    for task in tasks:
        for name in facets(task)[by]:
            groups[name].append(task.id)
    rows = ranking.table(entries, [task.id for task in tasks], groups) if tasks else []
    return {"rows": rows, "groups": dict(sorted(groups.items())), "size": len(tasks)}
