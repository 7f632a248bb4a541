"""Accepted submissions, from the disk to a verdict.

One is accepted when its row is committed, with its files on the disk already. Its verdict counts
once it is in the run's folder. A restart finds the rows that are still open, and grades only those
whose verdict is not there.
"""

import json
import logging
import shutil
import threading
import time
from typing import Annotated, Any

from fastapi import Depends, Request

from harness.episodes.env import Env
from harness.messages import one_line
from harness.runs.run import RETRY_SECONDS
from harness.server import public
from harness.server.bench import grading, ledger
from harness.server.bench.meta import Meta
from harness.server.context import Server
from harness.server.errors import Rejected
from harness.server.runs import Run
from harness.tasks.task import Task
from harness.trajectory import Trajectory

MANIFEST = "submission.json"  # {"meta", "files": {path: name in this folder}}
_MAX_STARTS = 10  # in case it is this submission that brings the server down
_INTERRUPTED = f"Its grading was interrupted {_MAX_STARTS} times."
# A question's submissions in one run are graded in turn, so that the last one counts. The user
# with the fewest workers goes first, so that nobody's backlog keeps the others waiting.
_CLAIM = """
WITH busy AS MATERIALIZED
    (SELECT run, task, user FROM submissions JOIN runs ON runs.id = run WHERE status = 'running')
UPDATE submissions SET status = 'running', starts = starts + 1, updated = ? WHERE id =
    (SELECT id FROM
        (SELECT this.id, this.rowid AS place,
            (SELECT count(*) FROM busy WHERE busy.user = runs.user) AS workers
        FROM submissions AS this JOIN runs ON runs.id = run
        WHERE status = 'queued' AND (run, task) NOT IN (SELECT run, task FROM busy))
    ORDER BY workers, place LIMIT 1)
RETURNING *, rowid
"""
_log = logging.getLogger("uvicorn.error")


class Queue:
    """Grades submissions on worker threads. Their files wait in `spool`."""

    def __init__(self, server: Server) -> None:
        self._server, self._state = server, server.state
        self.spool = server.settings.store / "spool"
        self._news, self._stopping = threading.Condition(), threading.Event()
        self._workers: list[threading.Thread] = []

    def start(self) -> None:
        """Queues again what a restart cut off, clears stray files, and starts the workers."""
        sql = "UPDATE submissions SET status = 'queued' WHERE status IN ('queued', 'running')"
        waiting = {row["id"] for row in self._state.query(f"{sql} RETURNING id")}
        self.spool.mkdir(exist_ok=True)
        for folder in self.spool.iterdir():
            if folder.name not in waiting:
                shutil.rmtree(folder, ignore_errors=True)
        for _ in range(self._server.settings.grading_workers):
            self._workers.append(worker := threading.Thread(target=self._work, daemon=True))
            worker.start()

    def stop(self) -> None:
        """What is still being graded after a moment is left for the next start."""
        self._stopping.set()
        self.notify()
        deadline = time.monotonic() + 5
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))

    def notify(self) -> None:
        """Wakes whoever waits for a submission to arrive or to be graded."""
        with self._news:
            self._news.notify_all()

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                if not (row := self._next(wait=True)):
                    continue
                # An env keeps a spare sandbox warm, so it lives only while there is work.
                with Env([], self._server.settings.options) as env:
                    while row:
                        self._settle(env, row)
                        row = self._next(wait=False)
            except Exception:
                _log.exception("A grading worker failed.")
                self._stopping.wait(1)

    def _next(self, wait: bool) -> Any:
        with self._news:
            row = None if self._stopping.is_set() else self._state.one(_CLAIM, time.time())
            if wait and not row and not self._stopping.is_set():
                self._news.wait()
            return row

    def _settle(self, env: Env, row: Any) -> None:
        result = error = None
        try:
            if not (trajectory := self._verdict(env, row)):
                return
            result = _result(trajectory)
            error = public.reason(trajectory.status, trajectory.reason, trajectory.undecided)
            if not trajectory.score:
                _log.error("Could not grade %s: %s", row["id"], trajectory.reason)
        except Rejected as reason:
            error = str(reason)
        except Exception as fault:
            if self._stopping.is_set():
                return
            _log.exception("Could not grade %s.", row["id"])
            error = public.reason("error", one_line(repr(fault)))
        sql = "UPDATE submissions SET status = ?, error = ?, result = ?, updated = ? WHERE id = ?"
        status = "completed" if result else "failed"
        self._state.query(sql, status, error, result, time.time(), row["id"])
        shutil.rmtree(self.spool / row["id"], ignore_errors=True)
        self.notify()

    def _verdict(self, env: Env, row: Any) -> Trajectory | None:
        """None if the server is stopping."""
        run = self._server.runs.find(row["run"])
        assert run
        if row["dry_run"]:  # it stays out of the run's folder, from which every figure comes
            if row["starts"] > _MAX_STARTS:
                raise Rejected(503, _INTERRUPTED)
            task = ledger.task_in(self._server, run, row["task"])
            return self._grade(env, run, task, row)
        with self._server.runs.writing(run) as store:
            stored = store.trajectories(row["task"], files=False) if row["starts"] > 1 else ()
            if done := [one for one in stored if one.labels.get("attempt_id") == row["id"]]:
                return done[0]
            if row["starts"] > _MAX_STARTS:
                raise Rejected(503, _INTERRUPTED)
            task = ledger.task_in(self._server, run, row["task"])
            if trajectory := self._grade(env, run, task, row):
                number = store.begin(trajectory)
                for event in trajectory.events:
                    store.append(number, event)
                store.finish(number, trajectory)
        return trajectory

    def _grade(self, env: Env, run: Run, task: Task, row: Any) -> Trajectory | None:
        folder = self.spool / row["id"]
        manifest = json.loads((folder / MANIFEST).read_bytes())
        files = {path: folder / name for path, name in manifest["files"].items()}
        upload = grading.Upload(Meta(**manifest["meta"]), files, row["seconds"])
        env.options = self._server.options(task)
        env.hashes[task.id] = digest = self._server.banks.hash(task)
        for wait in (*RETRY_SECONDS, 0):
            trajectory = grading.grade(env, task, upload)
            # Only a sandbox that did not start is tried again: a judge has had its retries.
            if trajectory.status != "error" or trajectory.ending or self._stopping.wait(wait):
                break
        if trajectory.status != "scored" and self._stopping.is_set():
            return None
        sql = """SELECT count(*) FROM submissions WHERE run = ? AND task = ? AND rowid <= ?
            AND status != 'failed' AND NOT dry_run"""
        attempt = self._state.one(sql, run.id, task.id, row["rowid"])[0]
        own = {"attempt": attempt, "attempt_id": row["id"], "run_status": upload.meta.status}
        trajectory.task_hash, trajectory.labels = digest, {**task.labels, **own}
        return trajectory


def _result(trajectory: Trajectory) -> str | None:
    """An undecided error has one too, of 0. So it uses up an attempt, and counts in the summary."""
    if trajectory.reward is None:
        return None
    score: dict[str, Any] = {"score": 0.0, "criteria": [], "contract": [], "undecided": True}
    score["unofficial"] = grading.SELF_REPORTED
    if trajectory.score:
        score = public.score(trajectory.score).model_dump()
    own = {key: trajectory.labels[key] for key in ("attempt", "run_status")}
    return json.dumps(score | own)


async def _queue(request: Request) -> Queue:
    queue: Queue = request.app.state.queue
    return queue


TheQueue = Annotated[Queue, Depends(_queue)]
