"""The route that accepts a submission, and those that follow its grading."""

import dataclasses
import hashlib
import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request
from starlette.concurrency import run_in_threadpool

from harness.server import spelling, uploads
from harness.server.bench import catalog, guide, intake, ledger
from harness.server.bench.queue import MANIFEST, TheQueue
from harness.server.context import Server, TheServer, TokenCaller
from harness.server.errors import Rejected
from harness.server.runs import Run
from harness.server.state import iso, new_id
from harness.tasks.task import Task

router = APIRouter()
Row = dict[str, Any]
_DAY = 86400
_MAX_WAITING = 1000  # of one user's
_THEIRS = "FROM submissions JOIN runs ON runs.id = run WHERE user = ?"


@dataclass(frozen=True)
class _Target:
    run: Run
    task: Task
    session: str
    key: str | None  # None in the legacy form, which allows one submission
    started: float
    stored: int | None = None  # its owner's bytes so far; None for a replay, which adds none


def _target(
    server: TheServer,
    caller: TokenCaller,
    question_id: str,
    run_id: str | None = None,
    session_id: str | None = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> _Target:
    """All that can be refused before the body is read."""
    run: Run | None
    if run_id is not None:
        run, link = ledger.own_run(server, caller, run_id)
        task, key = ledger.task_in(server, run, question_id), (idempotency_key or "").strip()
        if session_id not in (None, link["session"]):
            raise Rejected(403, "That run is in another session.")
        if not 0 < len(key) <= 255:
            raise Rejected(400, "A run needs an Idempotency-Key header, of up to 255 characters.")
        # A client that never fetched the prompt may have had it since the run began.
        started = ledger.started(server, run, task.id) or run.created
        target = _Target(run, task, link["session"], key, started)
    elif session_id is not None:
        run = ledger.legacy_run(server, ledger.session(server, caller, session_id))
        catalog.find(server, question_id)
        if not (run and (fetched := ledger.started(server, run, question_id))):
            raise Rejected(400, "Fetch the question first: GET /questions/ID?session_id=.")
        target = _Target(run, ledger.task_in(server, run, question_id), session_id, None, fetched)
    else:
        raise Rejected(400, "Give run_id, or session_id.")
    if _earlier_or_room(server, target):
        return target
    return dataclasses.replace(target, stored=server.storage.used(caller.user))


@router.post(
    "/submit/{question_id}",
    openapi_extra=guide.form("meta"),
    dependencies=[spelling.query("run_id", "session_id")],
)
async def submit(
    server: TheServer,
    queue: TheQueue,
    target: Annotated[_Target, Depends(_target)],
    request: Request,
) -> Row:
    """Hand in meta, and files named by their paths. The same key and body are one attempt."""
    folder, kept = queue.spool / new_id("att"), False
    folder.mkdir()
    try:
        most = target.task.limits.disk_mb << 20
        with server.storage.receiving(target.run.user, target.stored or 0) as count:
            form = await uploads.receive(request, "meta", folder, most, count)
            row, kept = await run_in_threadpool(_accept, server, target, form, folder)
    except Rejected as error:
        if error.status != 400:
            raise
        raise Rejected(400, f"{error} {intake.RIGHT_FORM}") from None
    finally:
        if not kept:
            sql = "SELECT 1 FROM submissions WHERE id = ?"  # a shutdown can cancel after the commit
            if not server.state.one(sql, folder.name):
                shutil.rmtree(folder, ignore_errors=True)
    await run_in_threadpool(queue.notify)
    ids = {"attempt_id": row["id"], "job_id": row["job"], "run_id": row["run"]}
    reply = (ids if target.key else dict.fromkeys(ids)) | {"question_id": row["task"]}
    replayed = {} if kept else {"status": _attempt_status(row), "idempotent_replay": True}
    reply |= {"dry_run": intake.DRY_RUN} if row["dry_run"] else {}
    return reply | {"session_id": target.session, "status": "grading"} | replayed


def _accept(server: Server, target: _Target, form: uploads.Form, folder: Path) -> tuple[Any, bool]:
    """The submission's row, and whether it is new."""
    work = intake.read(form, target.task)
    said = work.meta.model_dump()
    # Of the contents, since a client picks a new boundary each time that it sends a form.
    digest = hashlib.sha256(json.dumps([said, form.digests], sort_keys=True).encode()).hexdigest()
    files = {path: place.name for path, place in work.files.items()}
    (folder / MANIFEST).write_text(json.dumps({"meta": said, "files": files}))
    uploads.make_durable(folder)
    size = sum(file.stat().st_size for file in folder.iterdir())
    with server.state.transaction():
        if earlier := _earlier_or_room(server, target):
            if earlier["digest"] != digest:
                raise Rejected(409, "That Idempotency-Key was used for another submission.")
            return earlier, False
        if work.dry_run:
            _check_day(server, target, dry_run=True)
        server.storage.check(target.run.user, size)
        sql = """INSERT INTO submissions (id, job, run, task, key, digest, seconds, created,
            updated, bytes, dry_run, status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')
            RETURNING *"""
        now, names = time.time(), (folder.name, new_id("job"), target.run.id, target.task.id)
        values = target.key or folder.name, digest, max(0, now - target.started), now, now
        return server.state.one(sql, *names, *values, size, work.dry_run), True


def _earlier_or_room(server: Server, target: _Target) -> Any:
    """The submission with this key, or None if a new one is within the caps."""
    run, task, settings = target.run, target.task.id, server.settings
    rows = server.state.query("SELECT * FROM submissions WHERE run = ? AND task = ?", run.id, task)
    if same := [row for row in rows if row["key"] == target.key]:
        return same[0]
    most = settings.max_attempts if target.key else 1
    # Our faults are not held against it.
    if sum(row["status"] != "failed" and not row["dry_run"] for row in rows) >= most:
        where = "run" if target.key else "session"
        raise Rejected(409, f"The limit on submissions ({most}) to a question in a {where} is met.")
    _check_day(server, target, dry_run=False)
    sql = f"SELECT count(*) {_THEIRS} AND status = 'queued'"
    if server.state.one(sql, run.user)[0] >= _MAX_WAITING:
        raise Rejected(429, f"You have {_MAX_WAITING} submissions waiting.", retry_after=60)
    return None


def _check_day(server: Server, target: _Target, dry_run: bool) -> None:
    """Dry runs have an allowance of their own, so that they use none of the attempts'."""
    most = server.settings.max_daily_attempts
    sql = f"""SELECT count(*), min(submissions.created) {_THEIRS} AND task = ? AND dry_run = ?
        AND submissions.created > ?"""
    values = target.run.user, target.task.id, dry_run, time.time() - _DAY
    count, first = server.state.one(sql, *values)
    if count >= most:
        reason = f"A user may {'make a dry run of' if dry_run else 'submit to'} a question"
        wait = max(1, int(first + _DAY - time.time()))
        raise Rejected(429, f"{reason} {most} times a day.", retry_after=wait)


@router.get("/grading-jobs/{job_id}")
def get_job(server: TheServer, caller: TokenCaller, job_id: str) -> Row:
    """Its status is queued, running, completed or failed."""
    sql = "SELECT submissions.* FROM submissions JOIN runs ON runs.id = run WHERE job = ?"
    if not (row := server.state.one(f"{sql} AND token = ?", job_id, caller.token)):
        raise Rejected(404, "You have no such grading job.")
    return _described(server, caller, row)


@router.get("/runs/{run_id}/attempts/{attempt_id}")
def get_attempt(server: TheServer, caller: TokenCaller, run_id: str, attempt_id: str) -> Row:
    """Its status is queued, completed or failed."""
    run = ledger.own_run(server, caller, run_id)[0]
    sql = "SELECT * FROM submissions WHERE id = ? AND run = ?"
    if not (row := server.state.one(sql, attempt_id, run.id)):
        raise Rejected(404, "This run has no such attempt.")
    own = {"idempotency_key": row["key"], "status": _attempt_status(row)}
    return _described(server, caller, row) | own


def _attempt_status(row: Any) -> str:
    return "queued" if row["status"] == "running" else str(row["status"])


def _described(server: Server, caller: TokenCaller, row: Any) -> Row:
    return {
        "job_id": row["job"],
        "attempt_id": row["id"],
        "session_id": ledger.own_run(server, caller, row["run"])[1]["session"],
        "run_id": row["run"],
        "question_id": row["task"],
        "status": row["status"],
        "error": row["error"] or "",
        "created_at": iso(row["created"]),
        "updated_at": iso(row["updated"]),
    }
