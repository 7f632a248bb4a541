"""The leaderboard: one for each environment. It shows totals, and nothing of anyone's episodes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from fastapi import HTTPException, Request, Response

from harness.server.bench import catalog
from harness.server.context import Server
from harness.server.ui import ranking
from harness.server.ui.member import TheMember, as_listed
from harness.server.ui.pages import render, router
from harness.server.ui.runs import readable
from harness.server.ui.tasks import facets
from harness.tasks.task import Task

routes = router()
_ANONYMOUS = re.compile(r"guest-[0-9a-f]{12}|\(.*\)")  # as accounts.py names them


@routes.get("/leaderboard")
def leaderboard(
    request: Request,
    member: TheMember,
    environment: str = "",
    by: Literal["capability", "domain"] = "capability",
) -> Response:
    """One environment's standings on the operator's tasks, broken down `by` a label."""
    server = member.server
    # Not uploaded questions, whose authors know the answers.
    official = [task for task in server.settings.tasks if not server.settings.options.skip(task)]
    environments = list(dict.fromkeys(task.env for task in official))
    if environment and environment not in environments:
        raise HTTPException(404, "This server has no tasks of that environment.")
    environment = environment or next(iter(environments), "")
    tasks = {task.id: task for task in official if task.env == environment}
    uploadable = [task for task in catalog.official(server) if task.id in tasks]
    damaged: list[str] = []
    entries = ranking.standings(_attempts(server, tasks, damaged))
    boards = {
        title: _board([one for one in entries if one.entrant.self_reported == kind], some, by)
        for title, kind, some in (
            ("Observed", False, list(tasks.values())),
            ("Self-reported", True, uploadable),
        )
    }
    return render(
        request,
        "leaderboard.html",
        boards=boards,
        environments=environments,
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


def _attempts(
    server: Server, tasks: Mapping[str, Task], damaged: list[str]
) -> Iterator[ranking.Try]:
    """Every attempt at one of these tasks, replaced ones too. Unreadable runs go to `damaged`."""
    registered = server.accounts.self_registered()
    for run in server.runs.all():
        if not (state := readable(as_listed(run))):
            damaged.append(run.id)
            continue
        # Whoever registered can name any number of agents. Other tokens come from an operator.
        party = run.user if run.user in registered else (run.user, run.agent)
        anonymous = bool(_ANONYMOUS.fullmatch(run.owner))
        who = ranking.Entrant(run.owner, run.agent, run.model, run.self_reported, party, anonymous)
        for row in state.attempts:
            if row["status"] != "skipped" and (task := tasks.get(row["task"])):
                yield ranking.Try(who, row, state.hashes.get(task.id) == server.banks.hash(task))
