"""Conformance, on both sandboxes: env.fork and the warm pool."""

import gc
import os

import pytest

import harness
from harness.sandbox import backend
from harness.sandbox.pool import pool_for
from support import toy
from support.helpers import always, bash, file_says, graded, guest_pid, leftovers, sh, submit
from support.needs import eventually


def call(env, tool, **arguments):
    return env.step({"tool": tool, "args": arguments})


def test_files_deletions_and_shell_state_carry_over(start):
    env = start(files={"gone": b"x", "d/old": b"x"}, secret=graded(file_says))
    sh(
        env,
        "rm -r gone d; mkdir d; echo 1 >d/new; chmod 0 d/new; cd d; x=$'a\\nb'; f() { echo f; }",
    )
    sh(env, "export y=2; unset HOSTNAME; umask 077")
    first, second = env.fork(2)
    with first, second:
        state = 'ls -A .. .; stat -c %a new; echo "$x" $(f) $(printenv y HOSTNAME) $(umask)'
        assert sh(first, state) == sh(env, state) == ".:\nnew\n\n..:\nd\n0\na\nb f 2 0077"
        sh(first, "echo 42 >../answer.txt")
        assert [submit(one)["score"] for one in (first, second, env)] == [1, 0, 0]
        assert [len(one.trajectory.steps) for one in (first, second, env)] == [5, 3, 4]


def test_a_fork_of_a_fork_outlives_both_parents_and_nothing_is_left(start, kind):
    env = start(root=True)
    sh(env, "rm -r /etc/pam.d; mkdir /etc/pam.d; echo 1 >/etc/pam.d/a")
    (child,) = env.fork(1)
    sh(child, "echo 2 >/etc/pam.d/b")
    (grandchild,) = child.fork(1)
    env.close()
    child.close()
    assert sh(grandchild, "cat /etc/pam.d/*") == "1\n2"
    assert leftovers(kind, os.getpid())
    grandchild.close()
    assert not leftovers(kind, os.getpid())


def test_tool_state_randomness_and_services_carry_over(start):
    env = start(toy.TASK)
    call(env, "roll")
    for _ in range(6):
        call(env, "guess", number=-1)
    quick, slow = env.fork(2)
    with quick, slow:
        assert call(quick, "roll")[0] == call(slow, "roll")[0] == call(env, "roll")[0]
        call(slow, "guess", number=-1)
        scores = [call(one, "guess", number=toy.code(0))[4]["score"] for one in (quick, slow, env)]
    assert [score["criteria"][1]["reason"] for score in scores] == [
        "7 guesses",
        "8 guesses",
        "7 guesses",
    ]
    assert [score["score"] for score in scores] == [1, 0, 1]


def test_a_fork_does_not_launder_a_broken_contract_or_lose_a_kept_one(start):
    contract = harness.Contract(unchanged=["in"], no_stray_files=True, programs=["uname"])
    env = start(files={"in": b"a"}, contract=contract, secret=graded(always))
    sh(env, "uname")
    (clean,) = env.fork(1)
    sh(env, "echo b >in; touch stray")
    (dirty,) = env.fork(1)
    with clean, dirty:
        assert submit(clean)["score"] == 1
        assert [clause["passed"] for clause in submit(dirty)["contract"]] == [False, True, False]


def counts_words(submission, reference):
    import subprocess

    return subprocess.run("echo a b | wc -w", shell=True, capture_output=True).stdout == b"2\n"


def test_a_fork_does_not_launder_tampering(start):
    env = start(root=True, requires=["users", "system"], secret=graded(counts_words))
    sh(env, "echo 1 >/usr/local/bin/calc; cp /usr/bin/true /usr/bin/wc; ldconfig")
    with env.fork(1)[0] as branch:
        sh(branch, "echo 2 >/usr/local/bin/calc")
        sh(env, "touch /etc/ld.so.preload")
        with pytest.raises(harness.SandboxError, match=r"forked.*ld\.so\.preload"):
            env.fork(1)
        for score in (submit(branch), submit(env)):
            assert score["score"] == 1 and "/usr/bin/wc" in score["contract"][0]["evidence"]


SERVER = "python3 -m http.server 8123 -b 127.0.0.1"
UP = "until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep 0.02; done"


def server_is_up(submission, reference):
    import socket

    return socket.socket().connect_ex(("127.0.0.1", 8123)) == 0


def test_a_server_of_the_setup_refuses_the_fork_by_name(start):
    env = start(setup=[f"cd /tmp && {SERVER} & {UP}"], secret=graded(server_is_up))
    with pytest.raises(harness.SandboxError, match=f"`{SERVER}`, which the task's setup.*Service"):
        env.fork(1)
    assert sh(env, UP) == "" and submit(env)["score"] == 1


def test_the_same_server_as_a_service_scores_alike_in_a_fork(start):
    env = start(services=[harness.Service(start=SERVER, ready=UP)], secret=graded(server_is_up))
    with env.fork(1)[0] as branch:
        assert submit(branch)["score"] == submit(env)["score"] == 1


GET = "exec 9<>/dev/tcp/127.0.0.1/8123; exec 9>&-"
UNIX = 'python3 -c "import socket; s = socket.socket(socket.AF_UNIX); s.{}"'


@pytest.mark.parametrize(
    ("script", "ready", "use"),
    [
        (SERVER, UP, GET),
        (
            "mkfifo -m 666 /tmp/p; while read x; do :; done <>/tmp/p",
            "[ -p /tmp/p ]",
            "echo >/tmp/p",
        ),
        (
            "rm -f /tmp/s; umask 0; "
            + UNIX.format("bind('/tmp/s'); s.listen(); [s.accept() for _ in 'abc']"),
            UNIX.format("connect('/tmp/s')"),
            UNIX.format("connect('/tmp/s')"),
        ),
    ],
    ids=["tcp", "fifo", "unix"],
)
def test_a_service_without_a_snapshot_is_forked_only_until_it_is_used(script, ready, use):
    task = harness.Task(id="t", prompt="t", services=[harness.Service(start=script, ready=ready)])
    with harness.make(task, "embedded") as env:
        env.reset()
        env.fork(1)[0].close()
        env.fork(1)[0].close()
        sh(env, use + "; sleep 0.1")
        with pytest.raises(harness.SandboxError, match=r"the service `.*` has been used"):
            env.fork(1)


def test_a_service_that_declares_no_memory_is_forked_after_use(start):
    env = start(services=[harness.Service(start=SERVER, ready=UP, snapshot="true")])
    sh(env, GET)
    with env.fork(1)[0] as branch:
        assert sh(branch, GET) == ""


def test_finished_jobs_hard_links_and_the_random_sequence_carry_over(start):
    env = start()
    sh(env, "mkdir -p d/e; echo a >d/e/a; ln d/e/a b; : >/dev/shm/a; ln /dev/shm/{a,b}; cd /tmp")
    sh(env, "true & A=$!; (exit 3) & B=$!; (exit 4) & RANDOM=5; : $RANDOM")
    state = "cd -; echo z | tee -a b >/dev/shm/a; cat d/e/a /dev/shm/b; echo $RANDOM $RANDOM\n"
    state += (
        "for job in $A $B $!; do kill -0 $job 2>/dev/null; echo -n $?; wait $job; echo $?; done"
    )
    with env.fork(1)[0] as child, child.fork(1)[0] as grandchild:
        seen = [sh(one, state) for one in (env, child, grandchild)]
    draws = sh(env, "RANDOM=5; : $RANDOM; echo $RANDOM $RANDOM")
    assert seen == [f"/workspace\na\nz\nz\n{draws}\n10\n13\n14"] * 3


@harness.tool
def follow() -> str:
    """Start a process."""
    import subprocess

    return str(subprocess.Popen(["tail", "-f", "/dev/null"]).pid)


@pytest.mark.parametrize(
    ("fields", "command", "named", "mend"),
    [
        ({"shell_setup": "sleep 71 &"}, "", "`sleep 71`, which the task's setup", "pkill sleep"),
        ({}, "(sleep 72; touch late) &", "`sleep 72`, which the agent", "pkill sleep; wait"),
        ({"tools": [follow]}, "", "`tail -f /dev/null`, which a tool", "pkill tail"),
        ({}, "exec {log}>log", "/workspace/log open", "exec {log}>&-"),
        ({}, "sleep 73 &", "`sleep 73`, which the agent", "kill $!"),
        ({}, "mkdir d; cd d; rmdir ../d", "folder has been deleted", "cd /"),
        ({}, "ipcmk -Q", "System V", "ipcrm -a"),
    ],
)
def test_a_fork_is_refused_for_as_long_as_it_would_lose_something(fields, command, named, mend):
    with harness.make(harness.Task(id="t", prompt="t", **fields), "embedded") as env:
        env.reset()
        call(env, "follow") if "tools" in fields else sh(env, command or ":")
        with pytest.raises(harness.SandboxError, match=named):
            env.fork(1)
        sh(env, mend)
        env.fork(1)[0].close()


def test_shared_memory_hosts_and_shell_settings_carry_over(start):
    env = start(root=True)
    sh(env, "mkdir /dev/shm/d; seq 2000000 >/dev/shm/d/n; ln -s d /dev/shm/l; mkfifo /dev/shm/p")
    sh(env, "echo 1.2.3.4 there >>/etc/hosts; echo t >/tmp/t; ulimit -n 500; pushd /tmp")
    sh(env, "shopt -s extglob expand_aliases nullglob; alias hi='echo hi'; trap 'echo no' ERR")
    sh(env, "f() { echo @(t|u); }; set -euo pipefail; set -- 'a b' c")
    state = "cksum /dev/shm/l/n; ls -l /dev/shm /tmp/t; tail -1 /etc/hosts; ulimit -Hn; dirs; hi; f"
    state += '; echo $- $SHELLOPTS $BASHOPTS "$@" none*; trap -p'
    before = sh(env, state)
    assert "pipefail" in before and "\nhi\nt\n" in before
    with env.fork(1)[0] as branch:
        assert sh(branch, state) == sh(env, state) == before


def test_a_fork_keeps_the_disk_that_is_used():
    task = harness.Task(id="t", prompt="t", limits=harness.Limits(disk_mb=100))
    with harness.make(task, "embedded") as env:
        env.reset()
        sh(env, "head -c 90000000 /dev/zero >a")
        with env.fork(1)[0] as branch:
            assert "disk" in sh(branch, "head -c 90000000 /dev/zero >b")


def test_a_tree_too_deep_to_copy_fails_the_fork_and_not_the_episode():
    with harness.make(harness.Task(id="t", prompt="t", secret=graded()), "embedded") as env:
        env.reset()
        sh(
            env,
            "python3 -c \"import os; [(os.mkdir('d' * 200), os.chdir('d' * 200)) for _ in range(30)]\"",
        )
        with pytest.raises(harness.SandboxError, match="too long"):
            env.fork(1)
        assert submit(env, "wrong")["score"] == 0


def test_a_fork_keeps_the_step_count(start):
    env = start(limits=harness.Limits(steps=2))
    sh(env, "true")
    with env.fork(1)[0] as branch:
        assert bash(branch, "true")[3]
    with pytest.raises(harness.UsageError):
        env.fork(0)


def test_reset_takes_a_spare_and_no_sandbox_serves_twice(start, kind):
    env, pool = start(), pool_for(backend(kind))
    spare = pool._spares[0].sandbox.result(60)
    sh(env, "touch /tmp/used")
    env.reset()
    assert env.episode.sandbox is spare
    assert sh(env, "test -e /tmp/used || echo fresh") == "fresh"


def test_on_a_busy_machine_a_spare_starts_only_when_it_is_wanted(start, kind, monkeypatch):
    looks = []
    monkeypatch.setattr("harness.sandbox.pool.is_busy", lambda: looks.append(1) or True)
    monkeypatch.setattr("harness.sandbox.pool._LOOKS", 10_000)
    env = start()
    spare = pool_for(backend(kind))._spares[-1]
    eventually(lambda: len(looks) >= 20)
    assert not spare.sandbox.done()
    env.reset()
    assert env.episode.sandbox is spare.sandbox.result(0)


def test_a_spare_that_has_died_is_replaced(start, kind):
    env = start()
    pool_for(backend(kind))._spares[0].sandbox.result(60).hang_up()
    eventually(lambda: guest_pid(env))
    env.reset()
    assert sh(env, "echo fine") == "fine"


def test_the_pool_is_bounded_and_ends_with_its_last_env(kind, monkeypatch):
    monkeypatch.setenv("HARNESS_POOL", "2")
    limits = [harness.Limits(memory_mb=200 + n) for n in range(12)]
    tasks = [harness.Task(id=f"t{one.memory_mb}", prompt="t", limits=one) for one in limits]
    with harness.make(tasks, kind) as env:
        for task in tasks:
            env.reset(options={"task": task.id})
        assert len(pool_for(backend(kind))._spares) == 2
    assert not leftovers(kind, os.getpid())


def test_an_env_that_is_never_closed_gives_its_sandbox_back(kind):
    env = harness.make(harness.Task(id="t", prompt="t"), kind)
    env.reset()
    assert leftovers(kind, os.getpid())
    del env
    gc.collect()
    eventually(lambda: not leftovers(kind, os.getpid()))
