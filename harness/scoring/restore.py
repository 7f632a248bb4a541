"""Before grading, put back what a root agent has changed of the programs and libraries.

The task's deliverables are left alone, since the grader is there to look at them. If it
declares none and has an oracle, they are whatever the oracle changes too.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from harness.errors import Undecided
from harness.guest.deliverables import NOTHING
from harness.guest.tamper import MAX_FILES
from harness.messages import one_line
from harness.sandbox import copies
from harness.sandbox.base import Message, Sandbox
from harness.scoring.contract import clause
from harness.scoring.graders import Oracle
from harness.tasks import deliverables
from harness.tasks.grading import Verdict
from harness.tasks.task import Task
from harness.trajectory import Criterion

CLAUSE = "sandbox_intact"
MAX_BYTES = 512 << 20

Control = Callable[[], AbstractContextManager[Sandbox]]


def put_back(task: Task, sandbox: Sandbox, control: Control, oracle: Oracle) -> list[Criterion]:
    """A clause that names what was undone, if anything was. It fails if that could not be done."""
    if not (task.root and (task.secret.grader or task.secret.host_grader is _survey)):
        return []
    seconds = task.limits.grading_seconds
    rule = _rule(task, sandbox, control, oracle)
    checkers = [] if rule else deliverables.checkers(task)
    findings = sandbox.call("findings", rule=rule, checkers=checkers, seconds=seconds)[0]
    if not findings:
        return []
    if len(changed := findings["changed"]) > MAX_FILES:
        return [_beyond_repair(f"over {MAX_FILES} files", changed)]
    if not changed:
        reply = sandbox.call("put_back", originals={}, seconds=seconds)[0]
    else:
        with control() as untouched:
            originals = untouched.call("describe", paths=changed, seconds=seconds)[0]
            reply = sandbox.call("put_back", originals=originals, seconds=seconds)[0]
            sizes = {path: originals[path]["size"] for path in reply.get("empty", ())}
            if sum(sizes.values()) > MAX_BYTES:
                return [_beyond_repair(f"over {MAX_BYTES >> 20} MiB", changed)]
            for batch in copies.read(untouched, sizes):
                copies.write(sandbox, batch)
    if "failure" in reply:
        return [_beyond_repair(reply["failure"], changed)]
    if not (undone := reply["undone"]):
        return []
    fine = "the grader saw the originals, and not the agent's changes to "
    fine += ", ".join(undone[:5]) + (f" and {len(undone) - 5} more" if undone[5:] else "")
    return [clause(CLAUSE, None, fine, undone)]


def _rule(task: Task, sandbox: Sandbox, control: Control, oracle: Oracle) -> Message | None:
    """The deliverables that the oracle's work shows. None leaves those that the guest has."""
    if task.secret.host_grader is _survey:
        return NOTHING
    if task.deliverables is not None or not task.secret.solution:
        return None
    if not _would_undo(task, sandbox, control):
        return NOTHING
    paths = _changed_by_oracle(task, oracle)
    if not paths:
        return NOTHING
    with control() as untouched:
        return untouched.call("rule_like", paths=paths, seconds=task.limits.grading_seconds)[0]


def _would_undo(task: Task, sandbox: Sandbox, control: Control) -> bool:
    """Whether anything would be put back if the task had no deliverables."""
    seconds = task.limits.grading_seconds
    if not (findings := sandbox.call("findings", rule=NOTHING, seconds=seconds)[0]):
        return False
    if len(changed := findings["changed"]) > MAX_FILES:
        return True
    originals: Message = {}
    if changed:
        with control() as untouched:
            originals = untouched.call("describe", paths=changed, seconds=seconds)[0]
    return bool(sandbox.call("would_undo", originals=originals, seconds=seconds)[0]["any"])


def _changed_by_oracle(task: Task, oracle: Oracle) -> list[str]:
    secret = replace(task.secret, grader=None, host_grader=_survey, judged=())
    task = replace(task, stages=[replace(one, least={}) for one in task.stages])
    try:
        score = oracle(replace(task, secret=secret), task.secret.solution).score
    except Exception as error:  # undecided, or changing the system would dodge a bad score
        problem = f"The oracle could not show what may be changed: {type(error).__name__}: {error}"
        raise Undecided(one_line(problem)) from None
    clauses = [one for one in score.contract if one.name == CLAUSE] if score else []
    return [path for one in clauses for path in one.evidence or ()]


def _survey(submission: object, reference: object) -> list[Verdict]:
    """The grader of an episode that is played only to list its changes."""
    return [Verdict("survey", True)]


def _beyond_repair(why: str, changed: list[str]) -> Criterion:
    problem = f"the agent changed what the grader loads, and it cannot be put back: {why}"
    return clause(CLAUSE, problem, "", changed[:MAX_FILES])
