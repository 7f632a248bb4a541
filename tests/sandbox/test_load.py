"""Time that is spent waiting for a processor, a model or the harness is not the agent's."""

import asyncio
import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from signal import alarm

import pytest

import harness
from harness import Limits, Service
from harness.sandbox import base, stopwatch
from support.helpers import always, bash, graded, sh, submit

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


def timing_grader(submission, reference):
    """Each timer waits for the same work, and notes whether that was done when it woke."""
    import queue
    from concurrent.futures import wait

    over, queues = threading.Event(), [queue.Queue(), queue.SimpleQueue()]
    rang = []

    def work():
        exec(reference, {})
        over.set()
        for one in queues:
            one.put(1)

    signal.signal(signal.SIGALRM, lambda *_: rang.append(1))
    alarm(1)
    worker = threading.Thread(target=work)
    worker.start()
    with ThreadPoolExecutor(8) as threads:
        future = threads.submit(over.wait)
        timers = [worker.join, over.wait, time.sleep, lambda s: wait([future], s)]
        timers += [lambda s, one=one: one.get(timeout=s) for one in queues]
        woke = [threads.submit(lambda t=timer: (t(0.9), over.is_set())[1]) for timer in timers]
        over.wait()
        alarm(0)
    return all(one.result() for one in woke) and not rang


def expiring_grader(submission, reference):
    import queue
    import re

    def ring(*_):
        rings.append(time.monotonic())
        if len(rings) == 2:
            raise TimeoutError

    rings, began = [], time.monotonic()
    assert signal.signal(signal.SIGALRM, ring) == signal.SIG_DFL
    assert signal.getsignal(signal.SIGALRM) is ring
    signal.setitimer(signal.ITIMER_REAL, 0.03, 0.03)
    with contextlib.suppress(TimeoutError):
        re.match("(a+)+$", "a" * 60 + "b")
    alarm(5)
    assert alarm(0) == 5 and rings[1] - began >= 0.06
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        time.sleep(9)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGALRM
    sleeper = threading.Thread(target=time.sleep, args=[9], daemon=True)
    sleeper.start()
    sleeper.join(0.02)
    with contextlib.suppress(queue.Empty):
        return queue.SimpleQueue().get(timeout=0.02)
    return sleeper.is_alive() and not threading.Event().wait(0.02)


def test_a_graders_timers_still_run_out(start):
    assert submit(start(secret=graded(expiring_grader)))["score"] == 1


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
    barrier = threading.Barrier(15, timeout=300)
    together = stopwatch.waiting()(barrier.wait)

    def outcome(case):
        try:
            return case[0]()
        except threading.BrokenBarrierError:
            return None
        except Exception:  # the others would wait for this one, and hide its fault
            barrier.abort()
            raise

    def command(text, limits=TIGHT, **fields):
        env = start(limits=limits, **fields)
        together()
        return sh(env, PIN + text)

    def tool():
        env = start(limits=TIGHT, tools=[burning_tool])
        together()
        return env.step({"tool": "burning_tool", "args": {"code": BURN}})[0]

    def grader(function=burning_grader, limits=TIGHT):
        env = start(limits=limits, secret=graded(function, BURN))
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
        (lambda: grader(timing_grader, Limits()), 1),
        (lambda: staging(setup=[f"{WORK}; touch set"]), "set"),
        (lambda: staging(services=[service]), "up"),
    ]
    with ThreadPoolExecutor(len(cases)) as threads:
        assert list(threads.map(outcome, cases)) == [right for _, right in cases]


@pytest.mark.parametrize("kind", ["embedded"])
def test_contention_of_its_own_buys_an_agent_no_time(start):
    env = start(limits=Limits(command_seconds=0.4))
    crowd = "for i in {1..30}; do (while :; do :; done) & done; "
    assert sh(env, f"{PIN}{crowd}nice -n 19 {WORK}; echo done").endswith("[stopped after 0.4 s]")


def test_a_parent_that_its_own_child_blocks_is_not_waiting_for_the_machine(start):
    env = start(limits=Limits(command_seconds=0.4))
    spawn = "import os; os.posix_spawn('/bin/true', ['x'], {}, file_actions=[(0, 9, 'p', 0, 0)])"
    observation = sh(
        env, f'mkfifo p; (read -t 20 <> <(:); : >p) & python3 -ISc "{spawn}"; echo done'
    )
    assert observation.endswith("[stopped after 0.4 s]")


@pytest.mark.parametrize("kind", ["embedded"])
def test_the_host_waits_for_a_guest_that_shows_life(start):
    env = start()
    request = {"op": "bash", "patience": 60, "command": "sleep 4.5; echo up", "seconds": 60}
    assert env.episode.sandbox._exchange(base.frames.pack(request), 4)[0]["output"] == "up\n"


def seconds(submission, reference):
    return harness.Verdict("time", 1, "", submission.seconds)


@pytest.mark.parametrize("kind", ["embedded"])
def test_a_models_time_is_not_the_agents_even_if_the_call_fails(start, monkeypatch):
    def slow_provider(*request):
        time.sleep(1.1)
        raise harness.ModelError("down")

    monkeypatch.setattr("harness.models.client.LiteLLM.ask", slow_provider)
    env = start(limits=Limits(seconds=1), secret=graded(seconds))
    with pytest.raises(harness.ModelError):
        harness.Model("m").complete([])
    sh(env, "sleep 0.2")
    assert 0 < submit(env)["criteria"][0]["evidence"] < 1
    assert env.trajectory.timings["waiting"] > 1


def _ask_a_slow_server():
    def answer():
        with server.accept()[0] as connection:
            connection.recv(4096)
            time.sleep(0.5)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer).start()
        client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        client.open(f"http://127.0.0.1:{server.getsockname()[1]}").close()


def _compute():
    until = time.thread_time() + 0.35
    while time.thread_time() < until:
        pass


@pytest.mark.parametrize("kind", ["embedded"])
@pytest.mark.parametrize(
    ("pause", "counts"),
    [
        (_ask_a_slow_server, False),
        (lambda: asyncio.run(asyncio.to_thread(_ask_a_slow_server)), False),
        (lambda: time.sleep(1), True),
        (_compute, True),
    ],
)
def test_an_agents_own_client_costs_no_time_but_its_sleep_and_work_do(start, pause, counts):
    env = start(limits=Limits(seconds=0.3))
    pause()
    assert bash(env, ":")[3] == counts


@pytest.mark.parametrize("kind", ["embedded"])
def test_another_episodes_step_is_not_this_ones_time(start):
    env = start(limits=Limits(seconds=1), secret=graded(always))
    sh(start(), "sleep 1.1")
    assert submit(env)["score"] == 1


@pytest.mark.parametrize("kind", ["embedded"])
def test_an_outside_clients_pauses_do_not_add_up(start):
    env = start(limits=Limits(seconds=1))
    env.episode.time_steps_only()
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
import os, sys, harness
task = harness.Task(id="t", prompt="t")
with harness.make(task, "embedded") as env:
    for command in sys.argv[1:]:
        env.reset()
        if command == "a neighbour fills it":
            os.system("cat /dev/zero >$HARNESS_SCRATCH/other")
        try:
            env.step({"tool": "bash", "args": {"command": command}})
            env.finish()
        except harness.SandboxError:
            pass
        assert env.trajectory.status == "scored" or "is full" in env.trajectory.reason
        print("undecided" if env.trajectory.undecided else env.trajectory.status)
        env.close()
"""


def test_a_lack_of_room_is_an_error_and_undecided_if_the_agent_could_cause_it(tmp_path):
    fill = "import os\ntry: open('f', 'wb').write(bytes(9 << 20))\nexcept OSError: os.remove('f')"
    commands = {
        "head -c 9000000 /dev/zero >f || rm f": "undecided",
        f"python3 -ISc {shlex.quote(fill)}": "undecided",  # and in silence
        "touch $(seq 3000) || rm -f *": "undecided",
        "fallocate -x -l 9M f 2>/dev/null; rm f": "undecided",
        "head -c 3500000 /dev/zero >f": "undecided",
        "echo No space left on device": "undecided",
        "head -c 100000 /dev/zero >f; rm f": "scored",
        "a neighbour fills it": "error",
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
