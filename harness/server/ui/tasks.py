"""The served tasks, and the upload of a question."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from harness.scoring import contract
from harness.server import public
from harness.server.errors import Rejected
from harness.server.state import new_id
from harness.server.ui.member import Member, OwnForm, TheMember, field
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
    """The tasks that match the filters. Only a user's search looks into prompts."""
    tasks = [(task, facets(task)) for task in list(member.server.tasks.values())]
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
        tasks=kept[stretch.start : stretch.end],
        page=stretch,
        hosted=len(tasks),
        options=options,
        chosen=chosen,
        q=q,
        served=member.server.settings.options,
    )


@routes.get("/tasks/{task_id:path}")
def task_page(request: Request, member: TheMember, task_id: str) -> Response:
    """A task's prompt and limits, and the labels that this visitor may see."""
    if not (task := member.server.tasks.get(task_id)):
        raise HTTPException(404, "There is no such task.")
    labels = task.labels if member.trusted else public.labels(task.labels)
    return render(
        request,
        "task.html",
        task=task,
        served=member.server.settings.options,
        prompt=task.prompt + contract.describe(task.contract),
        labels={name: _joined(value) for name, value in labels.items() if value},
        limits={name: value for name, value in vars(task.limits).items() if value},
    )


def _joined(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _upload_form(request: Request, member: Member, error: Rejected | None = None) -> Response:
    caller, banks = member.caller(), member.server.banks
    if not banks.may_upload(caller):
        raise HTTPException(403, "Only an operator may add questions to this server.")
    status = error.status if error else 200
    return render(request, "upload.html", status, banks=banks.writable(caller), error=error)


@routes.get("/upload")
def upload_page(request: Request, member: TheMember) -> Response:
    """The form for adding a question."""
    return _upload_form(request, member)


@routes.post("/upload")
def upload(request: Request, member: TheMember, form: OwnForm) -> Response:
    """Adds a question to the chosen bank, or to the user's first, which is made if need be."""
    caller, banks = member.caller(), member.server.banks
    try:
        files = _files(form)
        question = files.pop(_question_among(files))
        if not (bank := field(form, "bank")):
            own = banks.writable(caller) or [banks.create(caller, caller.name, "", new_id("bank"))]
            bank = own[0].id
        task = banks.add(caller, bank, question, files)
    except Rejected as error:
        return _upload_form(request, member, error)
    return RedirectResponse(f"/tasks/{quote(task.id)}", 303)


def _files(form: FormData) -> dict[str, bytes]:
    files = {}
    for name, part in form.multi_items():
        if isinstance(part, UploadFile) and part.filename:
            # A browser puts a chosen folder's own name before each path.
            path = part.filename.split("/", 1)[-1] if name == "folder" else part.filename
            if path in files:
                raise Rejected(400, f"Two files are named {path}.")
            files[path] = part.file.read()
    return files


def _question_among(files: Mapping[str, bytes]) -> str:
    named = [path for path in files if path.lower() in ("question.yaml", "question.yml")]
    found = named or [path for path in files if path.lower().endswith((".yaml", ".yml"))]
    if len(found) != 1:
        raise Rejected(400, "Exactly one of the files must be the question: question.yaml.")
    return found[0]
