"""Many episodes wait for a model while few compute."""

import contextlib
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

import harness
from harness.models import throttle
from harness.models.model import Connection
from harness.models.provider import Endpoint, Request
from harness.runs import flight
from harness.runs.budget import Budget
from harness.sandbox import machine
from harness.trajectory import ModelCall
from support.helpers import cli
from support.needs import eventually

TASK = harness.Task(id="t", prompt="?", limits=harness.Limits(steps=4))


@pytest.fixture(autouse=True)
def two_slots(monkeypatch):
    monkeypatch.setattr("harness.runs.run.machine_slots", lambda: 2)
    monkeypatch.setattr(machine, "memory_mb", lambda: 16_384)
    monkeypatch.setattr(machine, "free_mb", lambda: 8192)


class Replies:
    """A provider whose calls cost a dollar, once `hold` has returned."""

    def __init__(self, hold=lambda: None):
        self.hold = hold

    def ask(self, request):
        self.hold()
        fields = {"request": {}, "response": {}, "text": "", "started": 0, "seconds": 0}
        return ModelCall(role=request.role, cost=1, prompt_tokens=1, **fields)

    def check(self, endpoint):
        pass

    sees_images = check


def evaluate(agent, provider, folder, **settings):
    model = harness.Model("m", "http://127.0.0.1:1/v1").through(Connection(provider))
    return harness.evaluate(TASK, agent, model=model, sandbox="embedded", out=folder, **settings)


def test_32_wait_by_default_while_two_compute_and_an_agents_lock_blocks_none(tmp_path, monkeypatch):
    together, lock = threading.Barrier(32, timeout=120), threading.Lock()
    stepping, crowds, step = set(), [], harness.Env.step

    def counted(env, action):
        stepping.add(id(env))
        crowds.append(len(stepping))
        try:
            return step(env, action)
        finally:
            stepping.remove(id(env))

    class Agent:
        def run(self, env, model, context):
            env.reset()
            model.complete([])
            env.step({"tool": "bash", "args": {"command": "sleep 0.01"}})
            with lock:
                env.step({"tool": "submit"})

    monkeypatch.setattr(harness.Env, "step", counted)
    results = evaluate(Agent, Replies(together.wait), tmp_path, trials=32)
    assert [row["status"] for row in results.episodes] == ["scored"] * 32
    assert len(crowds) == 64 and max(crowds) <= 2


def test_a_cost_limit_is_spent_on_whole_episodes(tmp_path):
    class Agent:
        def run(self, env, model, context):
            for _ in range(3):
                model.complete([])

    results = evaluate(Agent, Replies(), tmp_path, trials=64, workers=64, max_cost=12)
    assert 3 <= len(results.episodes) <= 5  # and not a dozen that are broken off after one call


def room(workers=None, budget=None, megabytes=128, waiting=True):
    """How many episodes start, if those before them are all waiting for a model, or none is."""
    under_way = flight.Flight(bool(workers), 2, budget or Budget(), threading.Event())
    for count in range(most := workers or under_way.usual):
        if not under_way._has_room(megabytes, steps=10):
            return count
        under_way.count_calls(under_way.admit(megabytes, 10), int(waiting))
    return most


def test_what_bounds_the_episodes_in_flight(monkeypatch):
    assert (room(), room(waiting=False), room(1), room(99, waiting=False)) == (64, 2, 1, 99)
    kinds = {"image": "vasp"}, {"limits": harness.Limits(memory_mb=4096)}, {"requires": ["gpu"]}
    assert [room(megabytes=flight.held_mb(replace(TASK, **one))) for one in kinds] == [32, 3, 2]
    budget = Budget(101)
    assert room(budget=budget) == 2
    budget.add(Replies().ask(type("Request", (), {"role": "policy"})))
    assert room(budget=budget) == 10
    budget.note_episode(4)
    assert room(budget=budget) == 25
    monkeypatch.setattr(machine, "free_mb", lambda: 1000)
    assert room() == 2
    monkeypatch.setenv("HARNESS_COMPUTING", "5")
    assert room(waiting=False) == 5
    monkeypatch.setenv("HARNESS_COMPUTING", "0")
    with pytest.raises(harness.UsageError, match="HARNESS_COMPUTING"):
        room()


def test_a_stop_wakes_a_step_that_waits_for_its_turn(monkeypatch):
    monkeypatch.setattr(flight, "_LOOK_SECONDS", 0.01)
    under_way, errors = flight.Flight(False, 1, Budget(), threading.Event()), []
    seat = under_way.admit(1, 1)

    def step():
        with pytest.raises(harness.SandboxError) as raised, seat.turn():
            pass
        errors.append(str(raised.value))

    with seat.turn():
        threading.Thread(target=step, daemon=True).start()
        eventually(lambda: under_way.turns._queue)
        under_way.stop.set()
        eventually(lambda: errors)
    assert errors == ["The harness is stopping."]


def test_the_limit_on_open_files_is_raised_or_the_run_refused():
    code = """
import resource
from harness.runs.runner import within_limits
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 400))
print(within_limits(20, True), resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 200)
print(20 < within_limits(200, False) < 42)
within_limits(200, True)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["20", "True", "True"] and "ulimit -Hn" in done.stderr


def test_a_low_limit_on_open_files_is_refused_or_spoils_no_score():
    code = """
import resource, harness
from harness.sandbox.embedded.backend import EmbeddedBackend
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 400))
task = harness.Task(id="t", prompt="?", secret=harness.Secret(grader=lambda submission, _: 1.0))
with harness.make(task, sandbox="embedded") as env:
    env.reset()
    print(env.step({"tool": "submit"})[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
EmbeddedBackend()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["1.0"], done.stderr
    assert "the hard limit is 256" in done.stderr


@pytest.mark.parametrize(("chosen", "places"), [(False, 4), (True, 9)])
def test_calls_start_slowly_unless_the_workers_are_chosen(chosen, places):
    endpoint = Endpoint(f"slow-{chosen}")

    def count():
        shared = throttle.throttle_for(endpoint)
        with contextlib.ExitStack() as held:
            while len(taken) < 9 and shared._has_place():
                taken.append(held.enter_context(shared.place()))

    under_way, taken = flight.Flight(chosen, 2, Budget(), threading.Event()), []
    under_way.admit(1, 1).ask(Replies(count), Request(endpoint, "policy", {}))
    assert len(taken) == places and under_way.throttles == {throttle.throttle_for(endpoint)}


def test_help_gives_each_commands_own_default():
    helps = [cli(name, "--help").out.split() for name in ("eval", "sweep", "verify")]
    assert ["64" in words for words in helps] == [True, True, False]
