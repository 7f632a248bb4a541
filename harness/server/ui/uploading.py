"""Adding a question, and withdrawing it."""

from collections.abc import Mapping
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from harness.server.errors import Rejected
from harness.server.state import new_id
from harness.server.ui.member import Member, OwnForm, TheMember, field
from harness.server.ui.pages import Page, PageNumber, render, router

routes = router()


def _upload_form(
    request: Request, member: Member, page: int = 1, error: Rejected | None = None
) -> Response:
    caller, banks = member.caller(), member.server.banks
    if not banks.may_upload(caller):
        raise HTTPException(403, "Only an operator may add questions to this server.")
    uploaded = banks.uploaded(caller)
    stretch = Page(len(uploaded), page)
    return render(
        request,
        "upload.html",
        error.status if error else 200,
        banks=banks.writable(caller),
        uploaded=uploaded[stretch.start : stretch.end],
        page=stretch,
        done=member.take_note().get("done"),
        error=error,
    )


@routes.get("/upload")
def upload_page(request: Request, member: TheMember, page: PageNumber = 1) -> Response:
    """The form for adding a question, and the questions that the visitor may withdraw."""
    return _upload_form(request, member, page)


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
        return _upload_form(request, member, error=error)
    return RedirectResponse(f"/tasks/{quote(task.id)}", 303)


@routes.post("/upload/withdraw")
def withdraw(member: TheMember, form: OwnForm) -> Response:
    """Withdraws the question that the form names."""
    caller, banks, question = member.caller(), member.server.banks, field(form, "question")
    banks.withdraw(caller, field(form, "bank"), question)
    if not banks.may_upload(caller):
        return RedirectResponse("/tasks", 303)
    member.leave_note(done=f"{question} is withdrawn, and its id is free again.")
    return RedirectResponse("/upload", 303)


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
