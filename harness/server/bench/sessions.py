"""The routes for tokens, sessions and runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from harness.server import spelling
from harness.server.bench import catalog, ledger
from harness.server.context import Server, TheServer, TokenCaller
from harness.server.errors import Rejected
from harness.server.state import iso
from harness.tasks.task import Task

router = APIRouter()
Row = dict[str, Any]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]


class NewSession(spelling.Exact):
    """A session to open, for the model that the client names."""

    model_name: Name


class NewRun(catalog.Filters, spelling.Exact):
    """A run to open, on the questions that its ids and filters choose."""

    model_name: Name | None = None
    question_ids: list[str] | None = None
    limit: int | None = Field(default=None, ge=0)


@router.post("/token")
def register_token(server: TheServer) -> Row:
    """A new token, if the server was started with --allow-token-registration."""
    if not server.settings.allow_token_registration:
        raise Rejected(403, "Ask the operator for a token, or for --allow-token-registration.")
    with server.state.transaction():
        guest = server.accounts.guest()
        secret, token = server.accounts.issue(guest, guest.name, by_operator=False)
    return {"token": secret, "created_at": iso(token.created)}


@router.post("/sessions")
def create_session(server: TheServer, caller: TokenCaller, body: NewSession) -> Row:
    """A session groups the runs of one model."""
    return _session(ledger.new_session(server, caller, body.model_name))


@router.get("/sessions")
def list_sessions(
    server: TheServer, caller: TokenCaller, limit: Annotated[int, Query(ge=1, le=500)] = 10
) -> list[Row]:
    """This token's sessions, newest first."""
    sql = "SELECT * FROM sessions WHERE token = ? ORDER BY rowid DESC LIMIT ?"
    return [_session(row) for row in server.state.query(sql, caller.token, limit)]


def _session(row: Row) -> Row:
    return {"session_id": row["id"], "model_name": row["model"], "created_at": iso(row["created"])}


@router.post("/runs", status_code=201, dependencies=[spelling.query("session_id")])
def create_run(
    server: TheServer,
    caller: TokenCaller,
    body: NewRun | None = None,
    session_id: str | None = None,
) -> Row:
    """Fix a list of questions: by default the official ones. Without a session, one is made."""
    body = body or NewRun()
    parent = None if session_id is None else ledger.session(server, caller, session_id)
    if not (tasks := body.apply(server, _candidates(server, body))[: body.limit]):
        raise Rejected(422, "The selection leaves no question.")
    parent = parent or ledger.new_session(server, caller, body.model_name or "unknown")
    model = body.model_name or parent["model"]
    run = ledger.new_run(server, caller, parent, model, tasks, legacy=False)
    return ledger.describe_run(server, caller, run.id)


def _candidates(server: Server, body: NewRun) -> list[Task]:
    if not body.question_ids:
        return catalog.listed(server, body.bank_id)
    tasks = server.tasks
    if unknown := [one for one in body.question_ids if one not in tasks]:
        raise Rejected(422, f"There is no question {unknown[0][:200]!r}.")
    return [tasks[one] for one in dict.fromkeys(body.question_ids)]


@router.get("/runs/{run_id}")
def get_run(server: TheServer, caller: TokenCaller, run_id: str) -> Row:
    """The run, as it was made."""
    return ledger.describe_run(server, caller, run_id)


@router.get("/runs/{run_id}/tasks")
def list_tasks(server: TheServer, caller: TokenCaller, run_id: str) -> list[Row]:
    """Its questions in order, each `activated`, or `unavailable` with a reason."""
    run, rows = ledger.own_run(server, caller, run_id)[0], []
    for position, task_id in enumerate(ledger.task_ids(server, run)):
        row: Row = {"position": position, "question_id": task_id}
        try:
            task = ledger.task_in(server, run, task_id)
            row |= catalog.describe(server, task) | {"status": "activated"}
        except Rejected as reason:
            row |= {"status": "unavailable", "reason": str(reason)}
        rows.append(row)
    return rows


@router.get("/runs/{run_id}/tasks/{question_id}")
def get_task(server: TheServer, caller: TokenCaller, run_id: str, question_id: str) -> Row:
    """The prompt and the names of the data files. The first fetch starts the clock."""
    run = ledger.own_run(server, caller, run_id)[0]
    task = ledger.task_in(server, run, question_id)
    clock = {"started_at": iso(ledger.start_clock(server, run, task))}
    return {"run_id": run.id, "question_id": task.id} | catalog.statement(server, task) | clock
