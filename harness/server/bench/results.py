"""The routes for results. Of a question's submissions in a run, the last one counts."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from harness.server import spelling
from harness.server.bench import catalog, intake, ledger
from harness.server.bench.grading import SELF_REPORTED
from harness.server.context import Reply, Server, TheServer, TokenCaller
from harness.server.errors import Rejected
from harness.server.runs import Run

router = APIRouter(dependencies=[spelling.query("run_id", "session_id", "dry_run")])
Row = dict[str, Any]
_OPEN = ("queued", "running")
_LAST = """
SELECT * FROM submissions WHERE rowid IN
    (SELECT max(submissions.rowid) FROM runs JOIN session_runs ON session_runs.run = runs.id
    JOIN submissions ON submissions.run = runs.id WHERE user = ? AND token = ? AND dry_run = ? {}
    GROUP BY runs.id, task)
ORDER BY rowid
"""


def _submissions(
    server: TheServer,
    caller: TokenCaller,
    run_id: str | None = None,
    session_id: str | None = None,
    dry_run: bool = False,
) -> list[Any]:
    """Of that run or session, or else all of this token's. Dry runs and attempts never mix."""
    scope = {}
    if run_id is not None:
        scope["runs.id"] = ledger.own_run(server, caller, run_id)[0].id
    if session_id is not None:
        scope["session"] = ledger.session(server, caller, session_id)["id"]
    sql = _LAST.format("".join(f" AND {column} = ?" for column in scope))
    return server.state.query(sql, caller.user, caller.token, dry_run, *scope.values())


Submissions = Annotated[list[Any], Depends(_submissions)]


@router.get("/results/{question_id}", responses={202: {"description": "Still being graded"}})
def get_result(server: TheServer, submissions: Submissions, question_id: str) -> Reply:
    """The verdicts on a question, newest first; 202 while one is being graded."""
    if not (rows := [row for row in submissions if row["task"] == question_id]):
        raise Rejected(404, "Nothing has been submitted to that question.")
    if any(row["status"] in _OPEN for row in rows):
        return Reply({"status": "grading", "question_id": question_id}, 202)
    return Reply([_result(server, row) for row in reversed(rows)])


@router.get("/results")
def get_results(server: TheServer, submissions: Submissions) -> Row:
    """The summary. `over` says what each rate is over, and `grading` how many are still to come."""
    return summary(server, submissions)


def of_run(server: Server, run: Run) -> Row:
    """The summary that the run's own token gets for it."""
    sql = _LAST.format("AND runs.id = ?")
    return summary(server, server.state.query(sql, run.user, run.token, False, run.id))


def summary(server: Server, submissions: list[Any]) -> Row:
    """Of the last submissions to some questions."""
    results = [_result(server, row) for row in submissions if row["status"] not in _OPEN]
    waiting = (
        {"grading": len(submissions) - len(results)} if len(results) < len(submissions) else {}
    )
    if not results:
        return {"total": 0, "results": []} | waiting
    last = {one["question_id"]: one for one in results}  # a question may be in several runs
    scored = [one for one in last.values() if "overall_weighted_score" in one]
    asked = {task.id for task in catalog.listed(server)} | last.keys()
    errors = len(last) - len(scored)  # ours, so they are left out and not counted as 0
    earned = _sum(scored, "overall_weighted_score")
    pending = {row["task"] for row in submissions if row["status"] in _OPEN} - last.keys()
    size, missing = len(asked | pending), errors + len(pending)
    passes, checks = _sum(scored, "passed_count"), _sum(scored, "total_count")
    unscored = pending | last.keys() - {one["question_id"] for one in scored}
    unchecked = sum(_checks(server, task) for task in unscored)
    return waiting | {
        "total": len(results),
        "errors": errors,
        "undecided": sum("undecided" in one for one in scored),
        "questions_passed": sum(one["passed"] for one in scored),
        "pass_rate": passes / (checks or 1),
        "pass_rate_range": [(passes + n) / (checks + unchecked or 1) for n in (0, unchecked)],
        "weighted_pass_rate": earned / (len(asked) - errors or 1),
        "weighted_pass_rate_range": [(earned + n) / size for n in (0, missing)],
        "over": _over(int(checks), len(scored), len(asked) - errors),
        "self_reported": True,
        "unofficial": SELF_REPORTED,
        "results": [{k: v for k, v in one.items() if k != "criteria_results"} for one in results],
    }


def _over(checks: int, graded: int, asked: int) -> Row:
    return {
        "criteria": checks,
        "graded_questions": graded,
        "questions": asked,
        "pass_rate": f"The criteria that passed, over all {checks} of the graded questions.",
        "weighted_pass_rate": f"The sum of the last attempts' scores, over {asked} questions: the "
        f"{graded} graded, and 0 for each other official one. The leaderboard differs: it takes "
        "first attempts, from all your runs, for each environment. See the run's page.",
    }


def _sum(results: list[Row], key: str) -> float:
    return float(sum(one[key] for one in results))


def _checks(server: Server, question_id: str) -> int:
    """How many verdicts grading would have given, as far as the task tells."""
    if not (task := server.tasks.get(question_id)):
        return 1
    contract, listed = task.contract, task.secret.reference
    clauses = len((*contract.files, *contract.unchanged, *contract.programs))
    criteria = len(listed) if isinstance(listed, list | tuple) else 1  # a question's checklist
    return max(criteria, 1) + clauses + contract.no_stray_files


def _result(server: Server, row: Any) -> Row:
    task = server.tasks.get(row["task"])
    labels = catalog.describe(server, task) if task else {"capability": [], "domain": ""}
    score = json.loads(row["result"]) if row["result"] else {"criteria": [], "contract": []}
    verdicts = [*score["criteria"], *score["contract"]]
    passed = sum(one["passed"] for one in verdicts)
    # An error has no score. The key is left out, since upstream's client cannot print a null.
    outcome = {"run_status": "grading_error", "error": row["error"]}
    if row["result"]:
        outcome = {key: score[key] for key in ("run_status", "attempt", "unofficial")}
        outcome["overall_weighted_score"] = score["score"]
    if undecided := score.get("undecided"):
        outcome |= {"run_status": "grading_error", "error": row["error"], "undecided": True}
    if row["dry_run"]:
        outcome["dry_run"] = intake.DRY_RUN
    return outcome | {
        "question_id": row["task"],
        "capability": labels["capability"],
        "domain": labels["domain"],
        "passed": 0 < passed == len(verdicts),
        "passed_count": passed,
        "total_count": _checks(server, row["task"]) if undecided else len(verdicts),
        "self_reported": True,
        "criteria_results": {
            one["name"]: {"criterion_id": one["name"], "capability": None}
            | {key: one[key] for key in ("axis", "passed", "reason")}
            for one in verdicts
        },
    }
