"""What anyone but an operator may see: all that could hold a reference value is taken out."""

from collections.abc import Mapping
from typing import Any

from harness.tasks.options import Options
from harness.tasks.task import Task
from harness.trajectory import Criterion, Score, Step, Trajectory

# Listed, so that an environment's new label is private until someone has thought about it.
_LABELS = (
    *("capability", "capabilities", "task_type", "domain", "difficulty", "tags"),
    *("split", "family", "level", "revision", "attempt", "run_status"),
)
UNDECIDED = "Grading failed, and the work that was handed in may be the cause, so it counts as 0."
_SKIPPED = "It cannot run on this server. The operator can see why."


def trajectory(full: Trajectory) -> Trajectory:
    """Without evidence, the judge's and the host's calls, and the details of a fault."""
    return full.model_copy(
        update={
            "task_hash": "",  # guesses at the reference could be tested against it
            "labels": labels(full.labels),
            "events": [e for e in full.events if isinstance(e, Step) or e.role == "policy"],
            "reason": reason(full.status, full.reason, full.undecided),
            "score": full.score and score(full.score),
        }
    )


def score(full: Score) -> Score:
    """A grader keeps references out of its reasons, and in its evidence.

    The evidence of the task's own clauses stays, as it is of the agent's own doing.
    """
    contract = [one if one.clause else _bare(one) for one in full.contract]
    criteria = [_bare(one) for one in full.criteria]
    return full.model_copy(update={"criteria": criteria, "contract": contract})


def row(full: Mapping[str, Any]) -> dict[str, Any]:
    """Of `Store.episodes()` or a report."""
    why = reason(full["status"], full["reason"], full["undecided"])
    return {**full, "labels": labels(full["labels"]), "reason": why}


def labels(full: Mapping[str, Any]) -> dict[str, Any]:
    """Only the labels that are known to give no answer away."""
    return {name: full[name] for name in _LABELS if name in full}


def reason(status: str | None, full: str | None, undecided: bool = False) -> str | None:
    """Of an error or a skip, which may quote a grader, a setup script or a question's file."""
    if not full or status == "scored":
        return full
    if undecided:
        return UNDECIDED
    if status == "skipped":
        return _SKIPPED
    return "A fault on the server kept it from being scored. The operator can see which."


def skip(task: Task, options: Options) -> str | None:
    """Why a task cannot be played, if that is known beforehand. Its own reason may quote it."""
    return skipped(task) if task.skip else options.skip(task)


def skipped(task: Task) -> str:
    """Of a task that cannot run here, from its public fields alone."""
    return _SKIPPED + (f" It requires {', '.join(task.requires)}." if task.requires else "")


def _bare(criterion: Criterion) -> Criterion:
    return criterion.model_copy(update={"evidence": None})
