"""On both sandboxes: what the agent causes is an observation or a score; what we cause, an error."""

import os
import signal
import threading
import time

import pytest

import harness
from harness import Limits, SandboxError
from harness.sandbox import backend, base, bundle
from support.helpers import (
    always,
    bash,
    children,
    file_says,
    graded,
    guest_pid,
    leftovers,
    prove_isolated,
    sh,
    submit,
)
from support.needs import eventually


def test_an_answer_written_before_time_runs_out_is_scored(start):
    env = start(limits=Limits(seconds=3), secret=graded(file_says))
    _, reward, terminated, truncated, info = bash(env, "echo 42 >answer.txt; sleep 999")
    assert (reward, terminated, truncated, info["ending"]) == (1, False, True, "seconds")


def test_one_big_allocation_is_an_observation(start, tmp_path):
    env = start(limits=Limits(memory_mb=200), secret=graded())
    prove_isolated(env, tmp_path)
    assert bash(env, "python3 -c 'x = b\"x\" * (400 << 20)'")[4]["exit_code"] != 0
    assert submit(env, "42")["score"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "for i in $(seq 40); do python3 -c 'import time; x = b\"x\" * (9 << 20); time.sleep(9)' & done; wait",
        "head -c 900000000 /dev/zero >/dev/shm/fill",
    ],
)
def test_running_out_of_memory_is_never_an_error(start, tmp_path, command):
    env = start(limits=Limits(memory_mb=128), secret=graded())
    prove_isolated(env, tmp_path)
    if not bash(env, command, timeout=4)[2]:
        submit(env, "wrong")
    assert (env.trajectory.status, env.trajectory.score.score) == ("scored", 0)


def test_an_agent_that_gets_its_guest_killed_scores_0(start, tmp_path):
    env = start(root=True, limits=Limits(memory_mb=128), secret=graded(always))
    if not env.trajectory.sandbox["limits"]["memory_mb"]:
        pytest.skip("without a cgroup, memory is limited by process")
    prove_isolated(env, tmp_path)
    sh(env, "echo 1000 >/proc/1/oom_score_adj; echo 0 >/proc/$$/oom_score_adj")
    _, reward, terminated, _, info = bash(env, "python3 -c 'x = b\"x\" * (400 << 20)'")
    assert (reward, terminated, info["ending"]) == (0, True, "wrecked")
    assert "memory" in info["score"]["contract"][0]["reason"]


def test_a_fork_bomb_is_an_observation(start, tmp_path):
    env = start(limits=Limits(processes=40), secret=graded())
    prove_isolated(env, tmp_path)
    assert env.trajectory.sandbox["limits"]["processes"] == 40
    fill = "import os, time\nfor n in range(99):\n  os.fork() or (time.sleep(99), os._exit(0))"
    assert "BlockingIOError" in sh(env, f"python3 -c '{fill}'")  # the limit holds
    sh(env, "kill -9 -1")
    sh(env, "bomb() { bomb | bomb & }; bomb; sleep 9", timeout=1)
    sh(env, "bomb", timeout=1)
    sh(env, "exit", timeout=1)
    sh(env, "echo still here", timeout=1)
    assert submit(env, "42")["score"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "for i in $(seq 40); do head -c 9000000 /dev/zero >/tmp/$i; sleep 0.02; done",
        'for i in $(seq 20 59); do eval "exec $i>/tmp/f"; rm /tmp/f; head -c 9000000 /dev/zero >&$i; sleep 0.02; done',
        "seq 30000 | xargs -n 500 touch",
    ],
    ids=["files", "deleted files", "empty files"],
)
def test_filling_the_disk_scores_0(start, tmp_path, command):
    env = start(limits=Limits(disk_mb=40), secret=graded(always))
    prove_isolated(env, tmp_path)
    _, reward, terminated, _, info = bash(env, command)
    assert (reward, terminated) == (0, True)
    assert "disk" in info["score"]["contract"][0]["reason"]


def test_a_neighbours_writes_are_not_held_against_the_agent(start):
    env = start(limits=Limits(disk_mb=10), secret=graded(always))
    neighbour = start()
    sh(neighbour, "head -c 50000000 /dev/zero >big")
    sh(env, "head -c 5000000 /dev/zero >mine")
    assert submit(env)["score"] == 1


@pytest.mark.parametrize("root", [False, True], ids=["agent", "root"])
def test_rm_rf_scores_0(start, tmp_path, root):
    env = start(root=root, requires=["users", "system"] * root, secret=graded(file_says))
    prove_isolated(env, tmp_path)
    sh(
        env,
        "echo 42 >answer.txt; rm -rf /workspace /usr/bin; rm -rf --no-preserve-root /",
        timeout=5,
    )
    sh(env, "exit")
    sh(env, "ls")
    assert submit(env)["score"] == 0


def test_a_crowd_of_busy_jobs_does_not_starve_the_guest(start, tmp_path):
    env = start(limits=Limits(processes=100), secret=graded())
    prove_isolated(env, tmp_path)
    sh(env, "for i in $(seq 90); do (sleep 0.5; while :; do :; done) & done; sleep 9", timeout=2)
    sh(env, "for i in $(seq 90); do (while :; do :; done) & done", timeout=5)
    assert submit(env, "42")["score"] == 1


def hangs(submission, reference):
    import time

    time.sleep(999)


def test_a_scorer_killed_from_outside_is_an_error(start):
    env = start(secret=graded(hangs))
    guest = guest_pid(env)
    shell = children(guest)

    def kill_the_grader():
        os.kill(eventually(lambda: set(children(guest)) - set(shell)).pop(), signal.SIGKILL)

    threading.Thread(target=kill_the_grader, daemon=True).start()
    with pytest.raises(SandboxError, match="status -9"):
        submit(env)


def test_a_guest_killed_from_outside_is_an_error_and_the_env_goes_on(start):
    env = start(secret=graded())
    os.kill(guest_pid(env), signal.SIGKILL)
    with pytest.raises(SandboxError, match="Lost the sandbox"):
        sh(env, "true")
    assert env.trajectory.status == "error"
    env.reset()
    assert submit(env, "42")["score"] == 1


def test_one_of_eight_never_becomes_ready(kind, monkeypatch):
    real, turns, outcomes = bundle.program, iter(range(8)), []
    stuck = b"import os, time; os.write(2, b'stuck in boot'); time.sleep(999)"
    stuck = b"s" + len(stuck).to_bytes(4, "little") + stuck  # marshal's form of bytes

    def program(module, *compiled):
        if module == "harness.guest.main" and next(turns) == 3:
            return b"%10d" % len(stuck) + stuck
        return real(module, *compiled)

    def one():
        try:
            with harness.make(harness.Task(id="t", prompt="t"), kind) as env:
                env.reset()
                outcomes.append(sh(env, "echo ready"))
        except SandboxError as error:
            outcomes.append(str(error))

    backend(kind)
    monkeypatch.setenv("HARNESS_POOL", "0")
    monkeypatch.setenv("HARNESS_TEMPLATES", "0")  # a forked guest is sent no program
    monkeypatch.setattr(bundle, "program", program)
    monkeypatch.setattr(base, "START_SECONDS", 8)
    threads = [threading.Thread(target=one) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(120)
    assert outcomes[:7] == ["ready"] * 7  # they did not wait for it
    assert "no answer in 8 s" in outcomes[7] and "stuck in boot" in outcomes[7]
    assert not leftovers(kind, os.getpid())


def test_a_service_that_fails_is_an_error_with_its_log(start):
    service = harness.Service(start="echo no licence; exit 1", ready="false")
    with pytest.raises(SandboxError, match="no licence"):
        start(services=[service])


def test_a_step_that_comes_too_late_is_not_run(start):
    env = start(limits=Limits(seconds=0.2), secret=graded(file_says))
    time.sleep(0.3)
    assert bash(env, "echo 42 >answer.txt")[1:4] == (0, False, True)
