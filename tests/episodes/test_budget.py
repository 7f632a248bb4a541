"""Conformance, on both sandboxes: the processor budget, a tool's files and a verdict's measure."""

import os
from types import SimpleNamespace

import pytest

import harness
from harness import Limits, Toolkit, ToolResult, Verdict, tool
from harness.guest import meter
from support.helpers import always, bash, graded, sh, submit
from support.needs import absent, one_sandbox

SPIN = "python3 -c 'import time\nwhile time.process_time() < {}: pass'"
# One standard second's work, however fast this processor is.
WORK = f"python3 -c 'job = {meter.standard_job()}\nfor _ in range({{}}): sorted(job)'".format(
    round(1 / meter.STANDARD_SECONDS)
)


def left(env):
    return float(sh(env, "cat /tmp/cpu_seconds_left"))


def test_work_is_charged_and_sleeping_is_not(start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    sh(env, "sleep 1")
    assert left(env) > 9.5
    sh(env, WORK)
    assert 7.5 < left(env) < 9.6


@pytest.mark.parametrize("slowdown", [0.5, 1, 2])
def test_a_second_of_a_slow_processor_costs_less(monkeypatch, slowdown):
    readings = iter([0, meter.STANDARD_SECONDS * slowdown])
    monkeypatch.setattr(meter, "time", SimpleNamespace(thread_time=lambda: next(readings)))
    allowed = os.sched_getaffinity(0)
    assert meter.speed([1.0], [min(allowed)]) == pytest.approx(1 / slowdown)
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.parametrize(
    "command",
    [
        SPIN.format(60),
        f"setsid -f {SPIN.format(60)}; sleep 20",
        f"for n in $(seq 2000); do ({SPIN.format(0.03)} &); sleep 0.05; done",
    ],
    ids=["foreground", "detached", "orphans"],
)
def test_the_episode_ends_when_the_budget_is_spent_and_is_graded(start, command):
    env = start(limits=Limits(cpu_seconds=1), secret=graded(always))
    _, reward, terminated, truncated, info = bash(env, f"{command}; touch late")
    assert (reward, terminated, truncated, info["ending"]) == (1, False, True, "cpu_seconds")
    assert not env.trajectory.files


_UNREAPED = """
import os, time
for _ in range(150):
    if not (pid := os.fork()):
        while time.process_time() < 0.007: pass
        os._exit(0)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
time.sleep(1)
print(open("/tmp/cpu_seconds_left").read())
"""


def test_work_is_charged_though_it_is_split_among_brief_children_that_are_never_reaped(start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    assert float(sh(env, f"python3 -c '{_UNREAPED}'")) < 9.4
    sh(env, "sleep 1")
    assert 6 < left(env) < 9.6  # once they are reaped, the real time replaces the estimate


_NEVER_WAITED_FOR = """
import ctypes, os, signal, struct, time
action = struct.pack("P128siP", 0, b"", 2, 0)  # SA_NOCLDWAIT
assert ctypes.CDLL(None).sigaction(signal.SIGCHLD, action, None) == 0
for _ in range(150):
    if not os.fork():
        while time.process_time() < 0.008: pass
        os._exit(0)
    try: os.wait()
    except ChildProcessError: pass
"""


def test_children_that_nobody_waits_for_are_charged(start):
    try:
        env = start(limits=Limits(cpu_seconds=10), requires=["cgroup"], secret=graded(always))
    except harness.Skipped as reason:
        absent(str(reason))
    assert sh(env, f"python3 -c '{_NEVER_WAITED_FOR}'") == ""
    assert left(env) < 9.55


@pytest.mark.parametrize("kind", ["embedded"])
def test_a_task_that_needs_a_cgroup_is_skipped_without_one(start, monkeypatch):
    monkeypatch.setattr("harness.sandbox.embedded.cgroups._parents", dict)
    with pytest.raises(harness.Skipped, match="needs cgroup"):
        start(requires=["cgroup"], limits=Limits(memory_mb=777))  # no pool has such a sandbox ready


def test_a_fork_inherits_what_was_spent_and_then_spends_alone(start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    sh(env, WORK)
    (branch,) = env.fork(1)
    with branch:
        assert left(branch) < 9.6
        sh(branch, WORK)
        assert left(branch) < left(env) - 0.3


class Printer(Toolkit):
    @tool
    def report(self) -> ToolResult:
        """Write a report."""
        return ToolResult("Done.", files={"out/report.txt": b"42"})


def test_a_tools_file_replaces_a_link_without_following_it(start):
    env = start(tools=[Printer], secret=graded(always))
    sh(env, "mkdir out; echo kept >other; ln -s ../other out/report.txt")
    assert env.step({"tool": "report", "args": {}})[0] == "Done."
    assert sh(env, "cat other out/report.txt") == "kept\n42"


def measured(submission, reference):
    return Verdict("error", 0.5, "half way", measure=12.5, unit="meV")


@one_sandbox
def test_an_answer_whose_measure_is_not_finite_is_scored(start):
    def grader(submission, reference):
        return Verdict("error", 0, measure=float(submission.answer))

    for answer in ("nan", "-1e999"):
        info = start(secret=graded(grader)).step({"tool": "submit", "args": {"answer": answer}})[4]
        assert info["score"]["score"] == 0 and "measure" not in info["score"]["criteria"][0]


@one_sandbox
def test_a_verdicts_measure_reaches_the_score_and_the_report(start, kind, tmp_path):
    (criterion,) = submit(start(secret=graded(measured)))["criteria"]
    assert (criterion["measure"], criterion["unit"]) == (12.5, "meV")
    task = harness.Task(id="t", prompt="t", secret=graded(measured))
    (row,) = harness.evaluate(task, "null", sandbox=kind, out=tmp_path).episodes
    assert row["measures"] == {"error": {"value": 12.5, "unit": "meV"}}
