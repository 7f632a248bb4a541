"""Conformance, on both sandboxes: the processor budget, a tool's files and a verdict's measure."""

import pytest

import harness
from harness import Limits, Toolkit, ToolResult, Verdict, tool
from support.helpers import always, bash, graded, sh, submit

BURN = "python3 -c 'import time\nwhile time.process_time() < {}: pass'"


def left(env):
    return float(sh(env, "cat /tmp/cpu_seconds_left"))


def test_computing_is_charged_and_sleeping_is_not(start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    sh(env, "sleep 1")
    assert left(env) > 9.6
    sh(env, BURN.format(1))
    assert 8.2 < left(env) < 9.1


@pytest.mark.parametrize(
    "command",
    [
        BURN.format(60),
        f"setsid -f {BURN.format(60)}; sleep 20",
        f"for n in $(seq 2000); do ({BURN.format(0.03)} &); sleep 0.05; done",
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
    assert float(sh(env, f"python3 -c '{_UNREAPED}'")) < 9
    sh(env, "sleep 1")
    assert 7.5 < left(env) < 9  # once they are reaped, the real time replaces the estimate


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


@pytest.mark.parametrize("kind", ["docker"])
def test_docker_charges_children_that_nobody_waits_for(docker_api, start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    assert sh(env, f"python3 -c '{_NEVER_WAITED_FOR}'") == ""
    assert left(env) < 9


def test_a_fork_inherits_what_was_spent_and_then_spends_alone(start):
    env = start(limits=Limits(cpu_seconds=10), secret=graded(always))
    sh(env, BURN.format(1))
    (branch,) = env.fork(1)
    with branch:
        assert left(branch) < 9.1
        sh(branch, BURN.format(1))
        assert left(branch) < 8.1 < left(env)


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


def test_a_verdicts_measure_reaches_the_score_and_the_report(start, kind, tmp_path):
    (criterion,) = submit(start(secret=graded(measured)))["criteria"]
    assert (criterion["measure"], criterion["unit"]) == (12.5, "meV")
    task = harness.Task(id="t", prompt="t", secret=graded(measured))
    (row,) = harness.evaluate(task, "null", sandbox=kind, out=tmp_path).episodes
    assert row["measures"] == {"error": {"value": 12.5, "unit": "meV"}}
