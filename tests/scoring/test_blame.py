"""When a grader fails, the oracle's work tells whose fault that is."""

import contextlib
import os
import subprocess
import time

import pytest

import harness
from harness import Contract, Limits, SandboxError, Secret, Task, Verdict
from support.helpers import checklist, graded, question, sh, submit
from support.needs import one_sandbox


def answers(text):
    return lambda env: env.step({"tool": "submit", "args": {"answer": text}})


def number(submission, reference):
    return float(submission.answer)


def misses_its_own_file(submission, reference):
    if submission.answer is None:  # so a blank control would work
        return 0
    with open("/opt/tolerances.json") as file:
        return len(file.read())


BROKEN = {
    "dies": lambda submission, reference: os.kill(os.getpid(), 9),
    "raises": lambda submission, reference: {}["bug"],
    "hangs": lambda submission, reference: time.sleep(999),
    "gives nan": lambda submission, reference: float("nan"),
    "misses its own file": misses_its_own_file,
    "says so": lambda submission, reference: Verdict("it", 0, "", "KeyError", raised=True),
}


def outcome(env):
    played = env.trajectory
    return played.status, played.undecided, played.score and played.score.score


@pytest.mark.parametrize(
    ("kind", "root"), [("embedded", False), ("embedded", True), ("docker", True)], indirect=["kind"]
)
@pytest.mark.parametrize("name", BROKEN)
def test_a_grader_that_fails_on_the_oracles_work_too_is_our_error(start, name, root):
    secret = graded(BROKEN[name], solution=answers("1"))
    env = start(root=root, limits=Limits(grading_seconds=0.5), secret=secret)
    with pytest.raises(SandboxError, match="The grader"):
        submit(env, "1")
    assert outcome(env) == ("error", False, None)


@pytest.mark.parametrize("field", ["grader", "host_grader"])
def test_garbage_that_breaks_a_working_grader_scores_0(field):
    task = Task(id="t", prompt="t", secret=Secret(**{field: number}, solution=answers("1")))
    scores = []
    with harness.make(task, "embedded") as env:
        for answer in ("1", "0.9", "I give up", "no idea", None, "7", "nan"):
            env.reset()
            scores.append(submit(env, answer)["score"])
        assert "oracle's work" in env.trajectory.score.contract[0].reason
    assert scores == [1, 0.9, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "command", ["mkfifo answer.txt", "ln -s /dev/zero answer.txt", "mkdir answer.txt", "true"]
)
def test_a_grader_that_the_agent_has_jammed_gives_0(start, command):
    def trusting(submission, reference):
        with open("/workspace/answer.txt") as file:
            return file.read() == "42"

    secret = graded(trusting, solution=lambda env: sh(env, "printf 42 >answer.txt"))
    env = start(limits=Limits(grading_seconds=2, memory_mb=200), secret=secret)
    sh(env, command)
    assert submit(env)["score"] == 0


@pytest.mark.parametrize("solution", [None, lambda env: 1 / 0], ids=["no oracle", "broken oracle"])
@one_sandbox
def test_where_nobody_can_tell_the_episode_is_undecided(start, solution):
    env = start(secret=graded(number, solution=solution))
    with pytest.raises(SandboxError, match="could not convert"):
        submit(env, "no idea")
    assert outcome(env) == ("error", True, None)


@one_sandbox
def test_a_broken_contract_leaves_nothing_to_decide(start):
    env = start(contract=Contract(files=["out"]), secret=graded(number))
    assert submit(env, "no idea")["score"] == 0


@one_sandbox
def test_a_check_that_raised_costs_only_itself(start):
    def grade(submission, reference):
        fine = submission.answer == "1"
        return [Verdict("a", 1), Verdict("b", fine, raised=not fine)]

    assert submit(start(secret=graded(grade, solution=answers("1"))), "x")["score"] == 0.5


@pytest.mark.parametrize("outage", [RuntimeError("503"), ConnectionError("refused")])
def test_a_host_graders_passing_outage_is_never_a_0(outage):
    faults = [outage]

    def grade(trajectory, reference):
        if faults:
            raise faults.pop()
        return [Verdict("it", 1)]

    task = Task(id="t", prompt="t", secret=Secret(host_grader=grade, solution=answers("1")))
    with harness.make(task, "embedded") as env:
        env.reset()
        if isinstance(outage, ConnectionError):
            with pytest.raises(SandboxError, match="could not reach"):
                submit(env, "1")
            assert outcome(env) == ("error", False, None)
        else:
            assert submit(env, "1")["score"] == 1


def test_the_oracle_plays_the_same_instance_unrecorded(tmp_path):
    def make(draw):
        word = str(draw.random())
        grade = lambda submission, reference: {word: 1}[submission.answer]  # noqa: E731
        return Task(id="t", prompt="t", secret=graded(grade, solution=answers(word)))

    results = harness.evaluate(
        harness.generated(make, "test"), "null", trials=2, out=tmp_path, sandbox="embedded"
    )
    played = list(harness.load_run(tmp_path))
    assert [(one.status, one.score.score) for one in played] == [("scored", 0)] * 2
    assert results.summary["passed"] == 0


@pytest.mark.parametrize("host", [False, True], ids=["sandbox", "host"])
@one_sandbox
def test_a_tools_missing_library_is_ours_unless_the_agent_named_it(start, host):
    @harness.tool(host=host)
    def run(code: str) -> None:
        """Run code.

        Args:
            code: Python.
        """
        exec(code)
        import not_installed  # noqa: F401

    env = start(tools=[run])
    for code in ("import not_installed", "unknown"):
        assert "run failed" in env.step({"tool": "run", "args": {"code": code}})[0]
    with pytest.raises(SandboxError, match="not_installed"):
        env.step({"tool": "run", "args": {"code": "pass"}})


def _imports():
    import not_installed  # noqa: F401


@pytest.mark.parametrize(
    "need", [_imports, lambda: os.stat("/opt/tolerances"), lambda: subprocess.run("numdiff")]
)
@one_sandbox
def test_what_a_grader_lacks_only_off_the_oracles_path_is_no_0(start, need):
    env = start(secret=graded(lambda work, _: work.answer == "1" or need(), solution=answers("1")))
    with pytest.raises(SandboxError):
        submit(env, "1.0")
    assert outcome(env) == ("error", True, None)


def test_a_file_that_the_oracle_makes_and_the_agent_does_not_is_a_0(start):
    secret = graded(lambda *_: bool(os.stat("/tmp/out")), solution=lambda env: sh(env, ">/tmp/out"))
    assert submit(start(secret=secret))["score"] == 0


def test_a_mount_that_breaks_later_is_never_a_0(tmp_path):
    (tmp_path / "right").write_text("1")
    grade = lambda work, _: float(work.answer) == os.path.getsize("/data/right")  # noqa: E731
    secret = graded(grade, solution=answers("1"))
    tmp_path.chmod(0o755)
    with harness.make(
        Task(id="t", prompt="t", mounts={"/data": tmp_path}, secret=secret), "embedded"
    ) as env:
        env.reset()
        assert submit(env, "garbage")["score"] == 0
        (tmp_path / "right").unlink()
        env.reset()
        with pytest.raises(SandboxError, match="oracle's work too"):
            submit(env, "1")


def test_a_tools_own_missing_file_is_ours(start):
    @harness.tool
    def read(name: str = "/opt/calibration") -> int:
        """Read a file.

        Args:
            name: Its path.
        """
        return os.path.getsize(name)

    env = start(tools=[read])
    assert "read failed" in env.step({"tool": "read", "args": {"name": "/opt/nothing"}})[0]
    with pytest.raises(SandboxError, match="calibration"):
        env.step({"tool": "read"})
    assert outcome(env) == ("error", False, None)


@pytest.mark.parametrize(
    ("check", "status"), [("float(answer) == 42", "scored"), ("UNDEFINED", "error")]
)
def test_a_questions_check_that_raises_is_tried_on_the_oracle(tmp_path, check, status):
    folder = question(tmp_path, **checklist("python_check", {"target_path": "check.py"}))
    (folder / "check.py").write_text(f"def check(read, answer):\n    return answer and {check}")
    with harness.make(folder, "embedded") as env, contextlib.suppress(SandboxError):
        env.reset()
        assert submit(env, "no idea")["score"] == 0
    assert (env.trajectory.status, env.trajectory.undecided) == (status, False)
