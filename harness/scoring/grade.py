"""The grading phase: end the agent's turn, look at what it left, and have that graded."""

import math
from contextlib import AbstractContextManager
from typing import Any, Protocol

from harness.errors import Undecided
from harness.guest import frames
from harness.models.model import Connection
from harness.sandbox.base import Message, Sandbox
from harness.scoring import contract, graders, handover, judge, restore, services
from harness.tasks import preparation
from harness.tasks.options import JudgeChoice
from harness.tasks.task import Handover, Task
from harness.trajectory import Criterion, ProducedFile, Trajectory

_MAX_ARGUMENT_TEXT = frames.MAX_BYTES // 16
_UNSEEN = "The agent's tokens were not observed, so any budget on them counts as broken."


class Control(Protocol):
    """Gives a fresh sandbox in the starting state of the episode's task, or of another."""

    def __call__(self, task: Task | None = None) -> AbstractContextManager[Sandbox]:
        """It is closed when the block ends."""


class Wrecked(Exception):
    """The agent has made its own sandbox unfit for grading, or has given up."""

    def __init__(self, reason: str, evidence: Any = None, name: str = "sandbox_intact") -> None:
        self.clause = contract.clause(name, reason, "", evidence)


def check_disk(task: Task, reply: Message) -> None:
    """Raises Wrecked if the agent overfilled its disk, or our error if the host's was full."""
    if reply["over_disk"]:
        raise Wrecked(f"the agent used over {task.limits.disk_mb} MiB of disk")
    preparation.raise_declared(reply["no_room"] or {}, "A write may have failed")


def grade(
    task: Task,
    choice: JudgeChoice,
    sandbox: Sandbox,
    trajectory: Trajectory,
    control: Control,
    oracle: graders.Oracle,
    connection: Connection,
    stage: int = 0,
) -> tuple[list[Criterion], list[Criterion]]:
    """End the agent's processes, keep its files in `trajectory`, and run graders and judge.

    Returns the criteria, and the contract's clauses.
    """
    between = task.secret.handovers[stage] if task.secret.handovers else Handover()
    handover.collect(between, sandbox)
    seconds, more = task.limits.grading_seconds, stage + 1 < len(task.stages)
    seen, contents = sandbox.call("finish", seconds=seconds, keep=task.background, more=more)
    earlier = trajectory.files if stage else []
    made = (*earlier, *_produced(seen["produced"], contents))
    trajectory.files = list({file.path: file for file in made}.values())
    trajectory.files_left_out = seen["files_left_out"]
    clauses = contract.judge(task.contract, seen)
    try:
        check_disk(task, seen)
        facts = _facts(task, trajectory, seen) | {"stage": stage}
        if between.apart:
            with control(between.apart) as own:
                left = _carry(between, sandbox, own)
                facts["workdir"] = preparation.settled(between.apart, own).workdir
                criteria = handover.noted(_criteria(task, own, trajectory, facts, oracle), left)
                ends = services.ended(own)
        else:
            if path := preparation.tampered(sandbox, task):
                raise Wrecked(f"the agent changed {path}, which the grader depends on")
            clauses += restore.put_back(task, sandbox, control, oracle)
            if clauses and clauses[-1].name == restore.CLAUSE and not clauses[-1].passed:
                return [], clauses
            criteria, ends = _criteria(task, sandbox, trajectory, facts, oracle), []
        short = any(one.weight and not one.passed for one in criteria)
        if (
            short
            and all(one.passed for one in clauses)
            and (ends := ends + services.ended(sandbox))
        ):
            services.settle(task, ends, oracle)
    except Wrecked as wreck:
        return [], [*clauses, wreck.clause]
    except Undecided:
        if all(clause.passed for clause in clauses):
            raise
        return [], clauses  # 0, whatever the grader would have said
    overspent = any(one.axis == "efficiency" and not one.passed for one in criteria)
    if trajectory.unseen_usage and overspent and _UNSEEN not in trajectory.caveats:
        trajectory.caveats = [*trajectory.caveats, _UNSEEN]
    return criteria + judge.rule(task, choice, trajectory, connection), clauses


def _carry(between: Handover, source: Sandbox, target: Sandbox) -> list[str]:
    try:
        return handover.carry(between, source, target)
    except OverflowError:
        raise Wrecked(handover.TOO_MUCH) from None


def _produced(records: list[Message], contents: bytes) -> list[ProducedFile]:
    found, offset = [], 0
    for record in records:
        content = contents[offset : offset + record["size"]] if record["kept"] else None
        offset += len(content or b"")
        found.append(ProducedFile(path=record["path"], size=record["size"], content=content))
    return found


def _facts(task: Task, trajectory: Trajectory, seen: Message) -> Message:
    before, steps = seen["before"], trajectory.steps
    calls = [call for call in trajectory.model_calls if call.role == "policy"]
    actions = [
        s.action if isinstance(s.action, dict) else {"tool": None, "args": {}} for s in steps
    ]
    outputs = [step.observation for step in steps]
    # A flood of either would not fit in the channel.
    long_actions, long_outputs = (
        len(ascii(one)) > _MAX_ARGUMENT_TEXT for one in (actions, outputs)
    )
    if long_actions:
        actions = [{"tool": action["tool"], "args": {}} for action in actions]
    turns = (trajectory.reported.turns if trajectory.reported else len(calls)) or len(steps)
    sizes = [call.prompt_tokens + call.completion_tokens for call in calls]
    peak = max(sizes, default=-(-trajectory.tokens // (turns or 1)))  # else the mean
    return {
        "answer": trajectory.answer,
        "ending": trajectory.ending,
        "protocol": trajectory.protocol,
        "workdir": task.workdir,
        "files": [
            n for n, e in seen["after"].items() if e["kind"] == "file" and e != before.get(n)
        ],
        "actions": actions,
        "outputs": [""] * len(steps) if long_outputs else outputs,
        "failed": [step.failed or bool(step.exit_code) for step in steps],
        "abridged": long_actions or long_outputs,
        "turns": turns,
        "tokens": math.inf if trajectory.unseen_usage else trajectory.tokens,
        "peak_tokens": math.inf if trajectory.unseen_usage else peak,
        "seconds": trajectory.timings["agent"],
        "reward": sum(step.reward for step in steps),
    }


def _criteria(
    task: Task, sandbox: Sandbox, trajectory: Trajectory, facts: Message, oracle: graders.Oracle
) -> list[Criterion]:
    secret = task.secret
    if not (secret.grader or secret.judged or secret.host_grader):
        share = min(1.0, max(0.0, facts["reward"]))
        return [Criterion(name="rewards", score=share, reason="the sum of the tools' rewards")]
    try:
        found = graders.in_sandbox(task, sandbox, facts, oracle) if secret.grader else []
        return found + (graders.on_host(task, trajectory, oracle) if secret.host_grader else [])
    except graders.Ungradable as failure:
        reason = "the grader works on the oracle's work, and failed on this"
        raise Wrecked(reason, str(failure), name="grader_ran") from None
