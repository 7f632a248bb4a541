"""The grading phase, and whose fault it is when that fails.

What the agent causes must be a 0, or failing on purpose would dodge a bad reward. What we cause
must be an error, or it would be counted against the agent. Where the failure alone does not say
which it is, an untouched sandbox of the same task serves as the control.
"""

import signal
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from pydantic import ValidationError

from harness.errors import SandboxError
from harness.guest import frames
from harness.messages import one_line
from harness.runs.record import Criterion, ModelCall, ProducedFile, Score, Trajectory
from harness.sandbox import bundle
from harness.sandbox.base import Message, Sandbox
from harness.scoring import contract, formula, judge
from harness.task import Task

Control = Callable[[], AbstractContextManager[Sandbox]]
_MAX_ARGUMENT_TEXT = frames.MAX_BYTES // 16


class Wrecked(Exception):
    """The agent has made its own sandbox unfit for grading, or has given up."""

    def __init__(self, reason: str, evidence: Any = None, name: str = "sandbox_intact") -> None:
        self.clause = contract.clause(name, reason, "", evidence)


def check_disk(task: Task, reply: Message) -> None:
    if reply["over_disk"]:
        raise Wrecked(f"the agent used over {task.limits.disk_mb} MiB of disk")
    if reply["host_full"]:
        raise SandboxError("The disk that holds the sandboxes is full: free some room.")


def score_of(task: Task, criteria: list[Criterion], clauses: list[Criterion]) -> Score:
    return formula.combine(criteria, clauses, task.formula, judge.unofficial(task))


def grade(
    task: Task,
    sandbox: Sandbox,
    trajectory: Trajectory,
    control: Control,
    record: Callable[[ModelCall], None],
) -> Score:
    """End the agent's processes, keep its files in `trajectory`, and run graders and judge."""
    seen, contents = sandbox.call("finish", seconds=task.limits.grading_seconds)
    trajectory.files = _produced(seen["produced"], contents)
    clauses = contract.judge(task.contract, seen)
    try:
        check_disk(task, seen)
        if seen["tampering"]:
            _check_tampering(seen["tampering"], control)
        criteria = _criteria(task, sandbox, _facts(task, trajectory, seen), seen, control)
    except Wrecked as wreck:
        return score_of(task, [], [*clauses, wreck.clause])
    if task.secret.host_grader:
        verdicts = task.secret.host_grader(trajectory, task.secret.reference)
        criteria += [Criterion(**vars(verdict)) for verdict in verdicts]
    return score_of(task, criteria + judge.rule(task, trajectory, record), clauses)


def _produced(records: list[Message], contents: bytes) -> list[ProducedFile]:
    found, offset = [], 0
    for record in records:
        content = contents[offset : offset + record["size"]] if record["kept"] else None
        offset += len(content or b"")
        found.append(ProducedFile(path=record["path"], size=record["size"], content=content))
    return found


def _check_tampering(findings: Message, control: Control) -> None:
    changed = []
    if findings["changed"] and not findings["planted"]:
        with control() as untouched:
            original = untouched.call("contents", paths=list(findings["changed"]))[0]
        changed = [path for path, now in findings["changed"].items() if now != original[path]]
    if paths := findings["planted"] + changed:
        raise Wrecked(
            f"the agent changed what the grader loads: {', '.join(paths[:3])}", paths[:50]
        )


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
        "tokens": trajectory.tokens,
        "peak_tokens": max(sizes, default=-(-trajectory.tokens // (turns or 1))),  # else the mean
        "seconds": trajectory.timings["agent"],
        "reward": sum(step.reward for step in steps),
    }


def _criteria(
    task: Task, sandbox: Sandbox, facts: Message, seen: Message, control: Control
) -> list[Criterion]:
    if not task.secret.grader:
        if task.secret.judged or task.secret.host_grader:
            return []
        share = min(1.0, max(0.0, facts["reward"]))
        return [Criterion(name="rewards", score=share, reason="the sum of the tools' rewards")]
    reply = _run_grader(task, sandbox, facts, (seen["tampering"] or {}).get("hidden", []))
    if "failure" not in reply:
        try:
            return [Criterion(**verdict) for verdict in reply["verdicts"]]
        except ValidationError as error:
            raise SandboxError(one_line(f"The grader gave an invalid verdict: {error}")) from None
    # With the agent's processes gone, a kill is its doing only through the kernel's OOM killer, or
    # through a program that it left, as root, for the grader to run.
    killed = not task.root and reply.get("code") in (-signal.SIGKILL, -signal.SIGTERM)
    ours = reply["failure"] == "raised" or (killed and not sandbox.ran_out_of_memory())
    if not ours:
        with control() as untouched:
            blank: Message = facts | {
                "answer": None,
                "files": [],
                "actions": [],
                "outputs": [],
                "failed": [],
            }
            ours = "failure" in _run_grader(task, untouched, blank, [])
    if ours:
        raise SandboxError(one_line(f"The grader failed: {reply['detail']}"))
    raise Wrecked("the grader works in an untouched sandbox, and failed in this", reply["detail"])


def _run_grader(task: Task, sandbox: Sandbox, facts: Message, hidden: list[str]) -> Message:
    code = bundle.code([task.secret.grader])
    return sandbox.call(
        "grade",
        code,
        code_bytes=len(code),
        handler="harness.grading:_grade",
        grader=bundle.target(task.secret.grader),
        submission=facts,
        reference=task.secret.reference,
        hidden=hidden,
        seconds=task.limits.grading_seconds,
    )[0]
