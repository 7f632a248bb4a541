"""The served tasks, their files, and how to answer one."""

import secrets
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from harness.scoring import contract
from harness.server import public
from harness.server.bench import catalog, questions
from harness.server.bench.meta import PLACEHOLDER
from harness.server.ui import commands
from harness.server.ui.member import Member, TheMember
from harness.server.ui.pages import Page, PageNumber, render, router
from harness.tasks.task import Task

routes = router()
# {filter: the labels that it reads}
_FACETS = {
    "environment": ("environment",),
    "capability": ("capability", "capabilities"),
    "domain": ("domain",),
    "difficulty": ("difficulty",),
    "tag": ("tags",),
}
_MAX_FILES_SHOWN = 100


def facets(task: Task) -> dict[str, list[str]]:
    """Of its public labels alone, or a filter would tell the others."""
    labels = public.labels(task.labels) | {"environment": task.env}
    found: dict[str, list[str]] = {}
    for name, keys in _FACETS.items():
        values = [labels.get(key) or [] for key in keys]
        every = (x for one in values for x in (one if isinstance(one, list | tuple) else [one]))
        found[name] = list(dict.fromkeys(map(str, every)))
    return found


@routes.get("/")
def home() -> Response:
    """Leads to the list of tasks."""
    return RedirectResponse("/tasks")


@routes.get("/tasks")
def task_list(request: Request, member: TheMember, page: PageNumber = 1, q: str = "") -> Response:
    """The tasks that match the filters. Only a user's search looks into prompts.

    With episodes off, those that need one are listed only for operators.
    """
    server = member.server
    tasks = [
        (task, facets(task))
        for task in list(server.tasks.values())
        if member.trusted
        or server.settings.max_episodes != 0
        or not catalog.why_unlisted(server, task)
    ]
    chosen = {name: request.query_params.get(name, "") for name in _FACETS}
    words = q.lower().split()
    kept = [
        (task, has)
        for task, has in tasks
        if all(not value or value in has[name] for name, value in chosen.items())
        and all(word in f"{task.id} {task.prompt if member.user else ''}".lower() for word in words)
    ]
    options = {name: sorted({one for _, has in tasks for one in has[name]}) for name in _FACETS}
    stretch = Page(len(kept), page)
    return render(
        request,
        "tasks.html",
        tasks=[
            (task, has, not catalog.why_unlisted(member.server, task))
            for task, has in kept[stretch.start : stretch.end]
        ],
        page=stretch,
        hosted=len(tasks),
        options=options,
        chosen=chosen,
        q=q,
        served=member.server.settings.options,
    )


@routes.get("/tasks/{task_id:path}")
def task_page(request: Request, member: TheMember, task_id: str) -> Response:
    """A task's prompt, files and limits, how to answer it, and the labels that may be seen."""
    task, server = _served(member, task_id), member.server
    options, bank = server.settings.options, server.banks.home(task.id)
    own = member.user and any(one.id == task.id for one in server.banks.uploaded(member.user))
    labels = task.labels if member.trusted else public.labels(task.labels)
    return render(
        request,
        "task.html",
        task=task,
        served=options,
        skip=options.skip(task) if member.trusted else public.skip(task, options),
        bank=bank,
        may_withdraw=own and task.id not in server.banks.official,
        files={path: commands.size(task, path) for path in list(task.files)[:_MAX_FILES_SHOWN]},
        may_download=_may_download(member, task),
        prompt=task.prompt + contract.describe(task.contract),
        labels={name: _joined(value) for name, value in labels.items() if value},
        limits={name: value for name, value in vars(task.limits).items() if value},
        **how_to_answer(request, member, task),
    )


@routes.get("/task-file")
def task_file(member: TheMember, task: str, path: str) -> Response:
    """A file that the task gives its agent. It is looked up, and never joined to a folder."""
    member.caller()
    if path not in (found := _served(member, task)).files or not _may_download(member, found):
        raise HTTPException(404, "The task has no such file to download.")
    return questions.download(found, path)


def how_to_answer(request: Request, member: Member, task: Task | None) -> dict[str, Any]:
    """The values of answering.html: the commands, and a token that has just been issued."""
    server, url, note = member.server, str(request.base_url).rstrip("/"), member.take_note()
    no_upload = catalog.why_unlisted(server, task) if task else None
    uploading = playing = None
    if task and not no_upload:
        uploading = commands.uploading(url, task)
    elif task and server.settings.max_episodes != 0 and not server.settings.options.skip(task):
        playing = commands.playing(url, task)
    return {
        "issued": note | {"export": commands.export(note["secret"])} if "secret" in note else None,
        "once": secrets.token_hex(8),
        "no_upload": no_upload,
        "counts": task is not None and task.id in server.banks.official,
        "uploading": uploading,
        "playing": playing,
        "placeholder": PLACEHOLDER,
        "url": url,
    }


def _served(member: Member, task_id: str) -> Task:
    if not (task := member.server.tasks.get(task_id)):
        raise HTTPException(404, "There is no such task.")
    return task


def _may_download(member: Member, task: Task) -> bool:
    """Not what only the task's tools read, nor what its setup may use up before the agent looks."""
    plain = task.bash and not (task.setup or task.services or task.shell_setup)
    return member.trusted or plain or not catalog.why_unavailable(member.server, task)


def _joined(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
