"""Before grading, put back what a root agent has changed of the programs and libraries.

The task's deliverables are left alone, since the grader is there to look at them.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

from harness.guest.tamper import MAX_FILES
from harness.runs.record import Criterion
from harness.sandbox import copies
from harness.sandbox.base import Sandbox
from harness.scoring.contract import clause
from harness.task import Task

CLAUSE = "sandbox_intact"
MAX_BYTES = 512 << 20


def put_back(
    task: Task,
    sandbox: Sandbox,
    control: Callable[[], AbstractContextManager[Sandbox]],
) -> list[Criterion]:
    """A clause that says what was undone, if anything was. It fails if that could not be done."""
    seconds = task.limits.grading_seconds
    findings = sandbox.call("findings", seconds=seconds)[0]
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
    fine = "the agent's changes to these programs and libraries were undone for the grader"
    return [clause(CLAUSE, None, fine, reply["undone"])] if reply["undone"] else []


def _beyond_repair(why: str, changed: list[str]) -> Criterion:
    problem = f"the agent changed what the grader loads, and it cannot be put back: {why}"
    return clause(CLAUSE, problem, "", changed[:50])
