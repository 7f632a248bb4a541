"""The routes for questions, their data files and their banks."""

import base64
import dataclasses
import importlib.resources
import tempfile
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from harness.server import banks, spelling, uploads
from harness.server.bench import catalog, guide, ledger
from harness.server.bench.queue import TheQueue
from harness.server.context import Server, TheServer, TokenCaller, token_in
from harness.server.errors import Rejected
from harness.server.state import iso
from harness.tasks.task import Task

router = APIRouter()
Row = dict[str, Any]


class Search(catalog.Filters):
    """The filters, words to search for, and which part of the list to give."""

    q: str = ""
    offset: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=1, le=500)


class NewBank(spelling.Exact):
    """A bank to make. Without `bank_id`, the id comes from the name."""

    name: str
    description: str | None = None
    bank_id: str | None = None


@router.get("/questions")
def list_questions(
    server: TheServer, request: Request, search: Annotated[Search, Query()]
) -> list[Row]:
    """The official questions that an upload can answer, or a bank's. `q` searches what it shows."""
    spelling.not_misspelt(request.query_params, Search.model_fields, "The address", like=0.7)
    tasks = search.apply(server, catalog.listed(server, search.bank_id))
    rows = [catalog.describe(server, task) for task in tasks]
    needle = search.q.strip().casefold()
    found = [
        row
        for row in rows
        if any(
            needle in word.casefold()
            for word in (row["id"], row["domain"], *row["capability"], *row["tags"])
        )
    ]
    return found[search.offset :][: search.limit]


@router.get("/questions/{question_id}")
def get_question(
    server: TheServer,
    question_id: str,
    session_id: str,
    x_api_token: Annotated[str | None, Header()] = None,
) -> Row:
    """Legacy: the prompt, for a session. Every fetch restarts its clock."""
    task = catalog.find(server, question_id)
    parent = ledger.session(server, server.accounts.by_token(x_api_token), session_id)
    ledger.restart_legacy_clock(server, parent, task)
    return catalog.statement(server, task)


@router.get("/questions/{question_id}/data/{name:path}", response_class=Response)
def get_data_file(server: TheServer, request: Request, question_id: str, name: str) -> Response:
    """A declared data file, by its path, key or name. A private one needs a token."""
    task = catalog.find(server, question_id)
    if not (_is_public(server, task) or server.accounts.by_token(_download_token(request))):
        raise Rejected(
            401,
            "This question's files need a token: send X-API-Token. For a client that sends none "
            "with a download, put it in the server's address, as in http://token:TOKEN@HOST/bench.",
        )
    return download(task, catalog.data_file(task, name))


def _is_public(server: Server, task: Task) -> bool:
    """If the operator says so, if anyone can have a token, or if the files ship with us."""
    if server.settings.public_data_files or server.settings.allow_token_registration:
        return True
    shipped = Path(str(importlib.resources.files("harness.question_bank"))).resolve()
    return bool(task.files) and all(
        isinstance(one, Path) and one.resolve().is_relative_to(shipped)
        for one in task.files.values()
    )


def _download_token(request: Request) -> str:
    """curl and httpx send an address's password as Basic authentication."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if (token := token_in(request)) or scheme.lower() != "basic":
        return token
    try:
        return base64.b64decode(encoded).decode().partition(":")[2]
    except ValueError:
        return ""


def download(task: Task, path: str) -> Response:
    """One of the task's files, as an attachment."""
    source = task.files[path]
    headers = {  # whatever it holds, a browser only saves it
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(PurePosixPath(path).name)}",
        "X-Content-Type-Options": "nosniff",
    }
    if isinstance(source, bytes):
        return Response(source, headers=headers)
    if not source.is_file():
        raise Rejected(410, "The data file has been removed.")
    return FileResponse(source, headers=headers)


@router.get("/question-banks")
def list_banks(server: TheServer) -> list[Row]:
    """The official bank, and those that users have made."""
    every = server.banks.all()
    return [_bank(bank) | {"question_count": len(_ids(server, bank))} for bank in every]


@router.get("/question-banks/{bank_id}")
def get_bank(server: TheServer, bank_id: str) -> Row:
    """A bank, with the ids of its questions."""
    bank = server.banks.get(bank_id)
    return _bank(bank) | {"question_ids": _ids(server, bank)}


@router.post("/question-banks", status_code=201)
def create_bank(server: TheServer, caller: TokenCaller, body: NewBank) -> Row:
    """An empty bank, to which only this user can add."""
    return _bank(server.banks.create(caller, body.name, body.description or "", body.bank_id))


@router.post(
    "/question-banks/{bank_id}/questions", status_code=201, openapi_extra=guide.form("question")
)
async def add_question(
    server: TheServer, queue: TheQueue, caller: TokenCaller, request: Request, bank_id: str
) -> Row:
    """Add a question, in JSON or YAML, with its files. The reply has the limits in force."""
    await run_in_threadpool(server.banks.open_for, caller, bank_id)
    used = await run_in_threadpool(server.storage.used, caller.user)
    with (
        tempfile.TemporaryDirectory(dir=queue.spool) as folder,
        server.storage.receiving(caller.user, used) as count,
    ):
        most = banks.MAX_QUESTION_BYTES
        form = await uploads.receive(request, "question", Path(folder), most, count)
        if form.text is None:
            raise Rejected(400, "The form has no field named question.")
        task = await run_in_threadpool(server.banks.add, caller, bank_id, form.text, form.files)
    note = catalog.why_unlisted(server, task)
    told = {"limits": dataclasses.asdict(task.limits), "warning": note}
    return catalog.describe(server, task) | told


@router.delete("/question-banks/{bank_id}/questions/{question_id}", status_code=204)
def withdraw_question(
    server: TheServer, caller: TokenCaller, bank_id: str, question_id: str
) -> None:
    """Withdraw a question of yours, and free its id. Runs that have it then give 410."""
    server.banks.withdraw(caller, bank_id, question_id)


@router.delete("/question-banks/{bank_id}", status_code=204)
def delete_bank(server: TheServer, caller: TokenCaller, bank_id: str) -> None:
    """Withdraw all the questions of a bank of yours, and free its id."""
    server.banks.delete(caller, bank_id)


def _bank(bank: banks.Bank) -> Row:
    named = {"bank_id": bank.id, "name": bank.name, "description": bank.description}
    return named | {"source": bank.source, "created_at": iso(bank.created)}


def _ids(server: Server, bank: banks.Bank) -> list[str]:
    tasks = catalog.listed(server) if bank.user is None else server.tasks.values()
    return [task.id for task in tasks if server.banks.home(task.id) == bank.id]
