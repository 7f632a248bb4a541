"""Sessions, their runs, and each question's clock."""

import hmac
import json
import threading
import time
from collections.abc import Sequence
from typing import Any

from harness.server.accounts import Caller
from harness.server.bench import catalog
from harness.server.context import Server
from harness.server.errors import Rejected
from harness.server.runs import Run
from harness.server.state import iso, new_id
from harness.tasks.task import Task

Row = dict[str, Any]
_opening = threading.Lock()  # so that a session gets one legacy run


def new_session(server: Server, caller: Caller, model: str) -> Row:
    """Stores a session for the caller's token, and gives its row."""
    server.storage.check(caller.user)
    row = {"id": new_id("ses"), "token": caller.token, "model": model, "created": time.time()}
    server.state.query("INSERT INTO sessions VALUES (?, ?, ?, ?)", *row.values())
    return row


def session(server: Server, caller: Caller | None, session_id: str) -> Row:
    """With no caller, whoever owns it."""
    sql = """SELECT sessions.*, user, name, agent, revoked FROM sessions
        JOIN tokens ON tokens.id = token JOIN users ON users.id = user WHERE sessions.id = ?"""
    row = server.state.one(sql, session_id)
    if not row or row["revoked"]:
        raise Rejected(404, "There is no such session.")
    if caller and row["token"] != caller.token:
        raise Rejected(403, "This session is not yours.")
    return dict(row)


def new_run(
    server: Server, caller: Caller, parent: Row, model: str, tasks: Sequence[Task], legacy: bool
) -> Run:
    """Makes a run in the session `parent`, tied to its tasks' present content."""
    hashes = {task.id: server.banks.hash(task) for task in tasks}
    # Keyed, or guesses at a reference could be tested against it.
    digest = hmac.new(server.state.key, json.dumps(hashes).encode(), "sha256").hexdigest()
    run = server.runs.create(caller, "bench", model)
    server.runs.plan(run, hashes)
    with server.state.transaction():
        values = run.id, parent["id"], legacy, digest
        server.state.query("INSERT INTO session_runs VALUES (?, ?, ?, ?)", *values)
        for pair in hashes.items():
            server.state.query("INSERT INTO run_tasks VALUES (?, ?, ?, NULL)", run.id, *pair)
    return run


def legacy_run(server: Server, parent: Row) -> Run | None:
    """Where the submissions go that name only a session."""
    sql = "SELECT run FROM session_runs WHERE session = ? AND legacy"
    row = server.state.one(sql, parent["id"])
    return server.runs.find(row["run"]) if row else None


def restart_legacy_clock(server: Server, parent: Row, task: Task) -> None:
    """Times a question from now, in the run of a session that names none."""
    owner = Caller(parent["user"], parent["name"], token=parent["token"], agent=parent["agent"])
    with _opening:
        run = legacy_run(server, parent) or new_run(
            server, owner, parent, parent["model"], catalog.listed(server), legacy=True
        )
        if not _planned(server, run, task.id):
            server.runs.plan(run, {task.id: (digest := server.banks.hash(task))})
            sql = "INSERT INTO run_tasks VALUES (?, ?, ?, NULL)"
            server.state.query(sql, run.id, task.id, digest)
    task_in(server, run, task.id)
    sql = "UPDATE run_tasks SET started = ? WHERE run = ? AND task = ?"
    server.state.query(sql, time.time(), run.id, task.id)


def start_clock(server: Server, run: Run, task: Task) -> float:
    """Starts a question's clock unless it runs already, and gives the time that it started."""
    sql = """UPDATE run_tasks SET started = coalesce(started, ?) WHERE run = ? AND task = ?
        RETURNING started"""
    return float(server.state.one(sql, time.time(), run.id, task.id)[0])


def started(server: Server, run: Run, task_id: str) -> float | None:
    """When the question's clock started in this run, or None if it has not."""
    row = _planned(server, run, task_id)
    return row["started"] if row else None


def own_run(server: Server, caller: Caller, run_id: str) -> tuple[Run, Row]:
    """The run, and its session, catalog and whether it is legacy."""
    run = server.runs.get(caller, run_id)
    if not (row := server.state.one("SELECT * FROM session_runs WHERE run = ?", run.id)):
        raise Rejected(404, "There is no such run under /bench.")
    return run, dict(row)


def task_ids(server: Server, run: Run) -> list[str]:
    """The run's questions, in order."""
    sql = "SELECT task FROM run_tasks WHERE run = ? ORDER BY rowid"
    return [row["task"] for row in server.state.query(sql, run.id)]


def task_in(server: Server, run: Run, task_id: str) -> Task:
    """As it was when the run began."""
    if not (row := _planned(server, run, task_id)):
        raise Rejected(404, "This run has no such question.")
    if task_id not in server.tasks or server.banks.hash(server.tasks[task_id]) != row["hash"]:
        raise Rejected(410, "The question has been withdrawn or changed since this run began.")
    return catalog.find(server, task_id)


def describe_run(server: Server, caller: Caller, run_id: str) -> Row:
    """One of the caller's runs, in mat-agent-bench's form."""
    run, row = own_run(server, caller, run_id)
    ids = task_ids(server, run)
    homes = {server.banks.home(one) for one in ids}
    return {
        "run_id": run.id,
        "session_id": row["session"],
        "model_name": run.model,
        "status": "active",
        "source": "official" if homes <= {"official"} else "custom",
        "catalog_hash": row["catalog"],
        "question_ids": ids,
        "created_at": iso(run.created),
        "self_reported": True,
    }


def _planned(server: Server, run: Run, task_id: str) -> Any:
    return server.state.one("SELECT * FROM run_tasks WHERE run = ? AND task = ?", run.id, task_id)
