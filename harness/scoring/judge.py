"""The LLM judge. It runs on the host, and rules on each of a task's `Secret.judged`."""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from harness.errors import Skipped
from harness.models import consult
from harness.models.consult import Consultation, Messages, Try, Unusable
from harness.models.model import Connection
from harness.models.settings import JUDGE_PREFIX, Judge
from harness.scoring import evidence, replies
from harness.tasks.task import Judged, Task
from harness.trajectory import Criterion, ModelCall, Trajectory

NO_JUDGE = "It needs a judge (llm_binary_judge): pass --llm-judge MODEL, or --skip-judged."
ONLY_JUDGED = "Only a judge (llm_binary_judge) can say if it is right: pass --llm-judge MODEL."
PARTIAL = "The score is partial: the criteria that need a judge were not graded."
_INSIST = """
# The form of your reply
This time write no JSON. Give your reason in one sentence that quotes nothing. Then write a last
line that starts with "{label}:", followed by the one word PASS or FAIL.
"""


@dataclass(frozen=True)
class StoredVerdicts:
    """Stands in for the judge in a replay."""

    criteria: tuple[Criterion, ...]


Choice = Judge | StoredVerdicts | Literal["skip"] | None


def attach(tasks: Iterable[Task], choice: Choice | str = None) -> list[Task]:
    """Give the judged tasks that judge, or a model's name, or "skip". None keeps a task's own, and
    else looks for a configured one."""

    @functools.cache
    def chosen() -> Any:
        named = choice is None or (isinstance(choice, str) and choice != "skip")
        return Judge.configured(choice) if named else choice  # type: ignore[arg-type]

    return [
        _with(task, chosen()) if task.secret.judged and (choice or not task.judge) else task
        for task in tasks
    ]


def as_stored(task: Task, stored: Trajectory) -> Task:
    """The task with a stored episode's verdicts: a replay asks no model."""
    if not (task.secret.judged and stored.score):
        return task
    partial = PARTIAL in (stored.score.unofficial or "")
    return _with(task, "skip" if partial else StoredVerdicts(tuple(stored.score.criteria)))


def _with(task: Task, choice: Choice) -> Task:
    own = None if task.skip in (NO_JUDGE, ONLY_JUDGED) else task.skip
    task = dataclasses.replace(task, judge=choice, skip=own)
    return dataclasses.replace(task, skip=own or _lack(task))


def _lack(task: Task) -> str | None:
    if not (secret := task.secret).judged:
        return None
    others = secret.grader or secret.host_grader
    if task.judge == "skip" and not (secret.gradable_without_judge and others):
        return ONLY_JUDGED
    return None if task.judge else NO_JUDGE


def require(task: Task, connection: Connection) -> None:
    """Before the agent is paid for: Skipped without a judge, UsageError for one with no key."""
    if reason := _lack(task):
        raise Skipped(task.skip or reason)
    if task.secret.judged and isinstance(task.judge, Judge):
        consult.check(task.judge, connection)


def unofficial(task: Task) -> str | None:
    partial = PARTIAL if task.secret.judged and task.judge == "skip" else None
    return " ".join(filter(None, (task.unofficial, partial))) or None


def rule(task: Task, trajectory: Trajectory, connection: Connection) -> list[Criterion]:
    """A verdict for each judged criterion. A failure of the judge raises, and fails none."""
    found, judge = [], task.judge
    # The agent has been paid for, so its work is graded even if the run may spend no more.
    connection = dataclasses.replace(connection, permit=None)
    for item in task.secret.judged if judge != "skip" else ():
        if isinstance(judge, Judge):
            passed, reason, words = _ask(judge, connection, task, item, trajectory)
        else:
            assert isinstance(judge, StoredVerdicts)
            old = next((one for one in judge.criteria if one.name == item.name), None)
            unseen = False, "the stored episode has no ruling on it", None
            passed, reason, words = (old.passed, old.reason, old.evidence) if old else unseen
        fields: Any = {"name": item.name, "axis": item.axis, "weight": item.weight}
        found.append(Criterion(score=passed, reason=reason, evidence=words, **fields))
    return found


def _ask(
    judge: Judge, connection: Connection, task: Task, item: Judged, trajectory: Trajectory
) -> tuple[bool, str, Any]:
    """Whether it passes, the reason, and the evidence. The control is a blank submission."""
    if not ((trajectory.answer or "").strip() or any(file.size for file in trajectory.files)):
        return False, "there is no answer and no file to judge", None

    def write(this: Try) -> Messages:
        size = evidence.MAX_CHARACTERS // 4**this.overflows
        work = (None, 0) if this.control else (trajectory, size)
        system, user = evidence.messages(task, item, *work)
        if this.insist:
            system["content"] += _INSIST.format(label=replies.label(user["content"]))
        return [system, user]

    def read(messages: Messages, call: ModelCall) -> tuple[bool, str]:
        cut = call.response["choices"][0].get("finish_reason") == "length"
        if verdict := replies.read(call.text, messages[-1]["content"], cut):
            return verdict
        if not (call.text.strip() or cut):
            raise Unusable(f"{judge.model} sends an empty reply.")
        hint = f", and ran out of tokens: raise {JUDGE_PREFIX}MAX_TOKENS" if cut else ""
        raise Unusable(f"{judge.model} replies, but with no clear PASS or FAIL of its own{hint}.")

    passed, words = Consultation(judge, connection, write, read).answer()
    # The judge's words may quote the reference, so they are evidence and no reason.
    reason = f"the judge {'passes' if passed else 'fails'} it"
    return passed, reason, {"judge": judge.model, "reason": words}
