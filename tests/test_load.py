"""Time that is spent waiting for a processor, a model or the harness is not the agent's."""

import contextlib
import os
import shlex
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import always, bash, graded, sh, submit

import harness
from harness import Limits, Service, stopwatch
from harness.sandbox import base

CORE = max(os.sched_getaffinity(0))
PIN = f"taskset -cp {CORE} $$ >/dev/null; "
BURN = (
    f"import os, time\nos.sched_setaffinity(0, [{CORE}])\nwhile time.process_time() < 0.25: pass\n"
)
WORK = f"python3 -ISc {shlex.quote(BURN)}"
TIGHT = Limits(seconds=1, command_seconds=1, grading_seconds=1, setup_seconds=1)


def burning_grader(submission, reference):
    import subprocess

    return subprocess.run(["python3", "-ISc", reference], timeout=0.9).returncode == 0


@harness.tool
def burning_tool(code: str) -> str:
    """Run the code.

    Args:
        code: Python.
    """
    exec(code)
    return "done"


def test_episodes_that_share_one_core_do_as_they_would_alone(start):
    """Each needs a quarter of its limit, and gets a twelfth of the core or less."""
    together = stopwatch.waiting()(threading.Barrier(14, timeout=120).wait)

    def command(text, limits=TIGHT, **fields):
        env = start(limits=limits, **fields)
        together()
        return sh(env, PIN + text)

    def tool():
        env = start(limits=TIGHT, tools=[burning_tool])
        together()
        return env.step({"tool": "burning_tool", "args": {"code": BURN}})[0]

    def grader():
        env = start(limits=TIGHT, secret=graded(burning_grader, BURN))
        together()
        return submit(env)["score"]

    def staging(**fields):
        together()
        return sh(start(limits=TIGHT, **fields), "ls")

    roomy, stopped = Limits(command_seconds=0.4), "[stopped after 0.4 s]"
    traced = harness.Contract(programs=["python3"])
    service = Service(start=f"{WORK}; touch up", ready="[[ -e up ]]")
    cases = [
        (lambda: command(f"{WORK}; echo done"), "done"),
        (lambda: command(f"{WORK} | cat | wc -c"), "0"),
        (lambda: command("for i in {1..100}; do /bin/true; done; echo done"), "done"),
        (lambda: command(f"timeout 0.9 {WORK}; echo $?"), "0"),
        (lambda: command(f"timeout 0.9 {WORK}; echo $?", contract=traced), "0"),
        (lambda: command(f"({WORK}; touch it) & sleep 0.9; ls", Limits()), "it"),
        (lambda: command("timeout 0.3 sh -c 'while :; do :; done'; echo $?"), "124"),
        (lambda: command(f"sleep 99 & {WORK}; kill $!; wait $!; echo $?"), "143"),
        (lambda: command("while :; do :; done", roomy), stopped),
        (lambda: command("sleep 999", roomy).splitlines()[-1], stopped),
        (tool, "done"),
        (grader, 1),
        (lambda: staging(setup=[f"{WORK}; touch set"]), "set"),
        (lambda: staging(services=[service]), "up"),
    ]
    with ThreadPoolExecutor(len(cases)) as threads:
        assert list(threads.map(lambda case: case[0](), cases)) == [right for _, right in cases]


@pytest.mark.parametrize("kind", ["embedded"])
def test_contention_of_its_own_buys_an_agent_no_time(start):
    env = start(limits=Limits(command_seconds=0.4))
    crowd = "for i in {1..30}; do (while :; do :; done) & done; "
    assert sh(env, f"{PIN}{crowd}nice -n 19 {WORK}; echo done").endswith("[stopped after 0.4 s]")


def test_a_parent_that_its_own_child_blocks_is_not_waiting_for_the_machine(start):
    env = start(limits=Limits(command_seconds=0.4))
    spawn = "import os; os.posix_spawn('/bin/true', ['x'], {}, file_actions=[(0, 9, 'p', 0, 0)])"
    observation = sh(env, f'mkfifo p; (read -t 20 <> <(:); : >p) & python3 -ISc "{spawn}"; echo done')
    assert observation.endswith("[stopped after 0.4 s]")


@pytest.mark.parametrize("kind", ["embedded"])
def test_the_host_waits_for_a_guest_that_shows_life(start):
    env = start()
    request = {"op": "bash", "patience": 60, "command": "sleep 4.5; echo up", "seconds": 60}
    assert env._episode().sandbox._exchange(base.frames.pack(request), 4)[0]["output"] == "up\n"


def seconds(submission, reference):
    return harness.Verdict("time", 1, "", submission.seconds)


@pytest.mark.parametrize("kind", ["embedded"])
def test_a_models_time_is_not_the_agents_even_if_the_call_fails(start, monkeypatch):
    def slow_provider(*request):
        time.sleep(1.1)
        raise harness.ModelError("down")

    monkeypatch.setattr("harness.provider.ask", slow_provider)
    env = start(limits=Limits(seconds=1), secret=graded(seconds))
    with pytest.raises(harness.ModelError):
        harness.Model("m").complete([])
    sh(env, "sleep 0.2")
    assert 0 < submit(env)["criteria"][0]["evidence"] < 1
    assert env.trajectory.timings["waiting"] > 1


@pytest.mark.parametrize("kind", ["embedded"])
def test_another_episodes_step_is_not_this_ones_time(start):
    env = start(limits=Limits(seconds=1), secret=graded(always))
    sh(start(), "sleep 1.1")
    assert submit(env)["score"] == 1


@pytest.mark.parametrize("kind", ["embedded"])
def test_an_outside_clients_pauses_do_not_add_up(start):
    env = start(limits=Limits(seconds=1))
    env._episode().serve_outsider()
    for _ in range(4):
        time.sleep(0.3)
        assert not bash(env, ":")[3]
    time.sleep(1.5)
    assert bash(env, ":")[4]["ending"] == "seconds"


def test_the_slowest_env_of_a_vector_takes_no_time_from_the_others():
    task = harness.Task(id="t", prompt="t", limits=Limits(seconds=1), secret=graded(always))
    with contextlib.closing(harness.make_vec(task, 2, "embedded")) as envs:
        envs.reset(seed=0)
        envs.step([{"tool": "bash", "args": {"command": one}} for one in (":", "sleep 9")])
        assert envs.step([{"tool": "submit"}] * 2)[2][0]


def test_a_thread_is_not_charged_for_pythons_lock():
    def compute(_):
        began, until = stopwatch.Moment.now(), time.thread_time() + 0.05
        while time.thread_time() < until:
            sum(range(10_000))
        now = stopwatch.Moment.now()
        return now.since(began), now.wall - began.wall

    with ThreadPoolExecutor(10) as threads:
        own, wall = map(sum, zip(*threads.map(compute, range(10)), strict=True))
    assert 0.5 <= own < wall / 2


_ON_A_SMALL_DISK = """
import sys, harness
task = harness.Task(id="t", prompt="t")
with harness.make(task, "embedded") as env:
    for command in sys.argv[1:]:
        env.reset()
        try:
            env.step({"tool": "bash", "args": {"command": command}})
            env.finish()
        except harness.SandboxError:
            pass
        print(env.trajectory.status, "is full" in (env.trajectory.reason or ""))
        env.close()
"""


def test_a_write_that_the_hosts_disk_refused_is_an_error_though_its_file_is_gone(tmp_path):
    fill = "import os\ntry: open('f', 'wb').write(bytes(9 << 20))\nexcept OSError: os.remove('f')"
    commands = {
        "head -c 9000000 /dev/zero >f || rm f": "error True",
        f"python3 -ISc {shlex.quote(fill)}": "error True",  # and in silence
        "touch $(seq 3000) || rm -f *": "error True",
        "head -c 100000 /dev/zero >f; rm f": "scored False",
    }
    mount = f'mount -t tmpfs -o size=4m,nr_inodes=2000 small {tmp_path} && exec "$@"'
    private = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c", mount, "sh"]
    done = subprocess.run(
        [*private, sys.executable, "-c", _ON_A_SMALL_DISK, *commands],
        env=os.environ | {"HARNESS_SCRATCH": str(tmp_path), "HARNESS_POOL": "0"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == list(commands.values()), done.stderr


@pytest.mark.parametrize("kind", ["embedded"])
def test_words_alone_do_not_make_a_full_disk(start):
    env = start(limits=Limits(disk_mb=10), secret=graded(always))
    sh(env, "echo x >/dev/full; echo No space left on device")
    assert submit(env)["score"] == 1
