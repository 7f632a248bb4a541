"""The LLM judge. It runs on the host, and rules on each of a task's `Secret.judged`."""

import dataclasses
from typing import Any

from harness.models.consult import Consultation, Messages, Try, Unusable
from harness.models.model import Connection
from harness.models.settings import JUDGE_PREFIX, Judge
from harness.models.stored import StoredVerdicts
from harness.scoring import evidence, replies
from harness.tasks.options import JudgeChoice
from harness.tasks.task import Judged, Task
from harness.trajectory import Criterion, ModelCall, Trajectory

_INSIST = """
# The form of your reply
This time write no JSON. Give your reason in one sentence that quotes nothing. Then write a last
line that starts with "{label}:", followed by the one word PASS or FAIL.
"""


def rule(
    task: Task, judge: JudgeChoice, trajectory: Trajectory, connection: Connection
) -> list[Criterion]:
    """A verdict for each judged criterion. A failure of the judge raises, and fails none."""
    found = []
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
