"""Rows of bench.py: the speed of both sandboxes. They need a Docker engine."""

import contextlib
import dataclasses
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import docker
from rows import CHECK, COMMANDS, TASK, Row, require, solve, timed

import harness
from harness.runs import agent
from harness.runs.plan import Plan
from harness.sandbox import engine
from harness.sandbox.images import builder
from harness.tasks import catalog
from harness.tasks.options import Options

AT_ONCE, ROUNDS = 4, 3
SANDBOXES = ("docker", "embedded")
ROUND = {"baseline": 20, "docker": 80, "embedded": 320}  # episodes: about 10 s of each


@functools.cache
def image(name: str = "shell") -> str:
    return builder.build(engine.connect(), name)


@functools.cache
def client() -> docker.DockerClient:
    return docker.from_env()


@contextlib.contextmanager
def plain_container() -> Iterator[Any]:
    """The baseline: the Docker SDK, as one would first use it."""
    built = image()
    container = client().containers.run(built, "sleep infinity", detach=True, network_mode="none")
    try:
        yield container
    finally:
        container.remove(force=True)


def baseline_episodes(count: int) -> None:
    for _ in range(count):
        with plain_container() as container:
            for command in COMMANDS:
                container.exec_run(["bash", "-c", command])
            require(container.exec_run(["bash", "-c", CHECK]).exit_code == 0, "the baseline")


def our_episodes(name: str, count: int) -> None:
    with harness.make(TASK, name) as env:
        for _ in range(count):
            env.reset()
            solve(env)
            require(env.trajectory.score and env.trajectory.score.score == 1, "an episode")


def rate(work: Callable[[int], None], episodes: int) -> float:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return episodes / timed(lambda: list(threads.map(work, [episodes // AT_ONCE] * AT_ONCE)))


def _round(side: str, count: int) -> float:
    kind, _, root = side.partition(" on the ")
    work = baseline_episodes if kind == "baseline" else functools.partial(our_episodes, kind)
    with mock.patch.dict(os.environ, HARNESS_ROOT=root or "auto"):
        return rate(work, count)


def episodes(large: bool) -> Iterator[Row]:
    targets = {"docker": 4, "embedded on the image": 16, "embedded on the host": 16}
    rates: dict[str, list[float]] = {side: [] for side in ("baseline", *targets)}
    for side in rates:
        _round(side, AT_ONCE)  # builds and starts what is needed once
    for _ in range(ROUNDS):  # in turn, so that the machine's drift falls on all alike
        for side in rates:
            rates[side].append(_round(side, ROUND[side.split()[0]] * (1 + large)))
    base = statistics.median(rates["baseline"])
    for side, target in targets.items():
        ours = statistics.median(rates[side])
        yield Row(f"episodes/s, {side}", f"{ours:.1f}", f"{base:.2f}", ours / base, target)


def step(large: bool) -> Iterator[Row]:
    count = 15 if large else 5

    def mean_ms(run: Callable[[str], object]) -> float:
        passes = [timed(lambda: [run(command) for command in COMMANDS]) for _ in range(count)]
        return 1000 * statistics.median(passes) / len(COMMANDS)

    with plain_container() as container:
        base = mean_ms(lambda command: container.exec_run(["bash", "-c", command]))
    for name in SANDBOXES:
        with harness.make(dataclasses.replace(TASK, limits=harness.Limits(steps=999)), name) as env:
            env.reset()
            time.sleep(1.5)  # for the pool's spare to be ready
            ours = mean_ms(lambda command: env.step({"tool": "bash", "args": {"command": command}}))
        yield Row(f"one step, {name}", f"{ours:.2f} ms", f"{base:.1f} ms", base / ours, 25)


def resets(name: str) -> float:
    times = []
    with harness.make(TASK, name) as env:
        for _ in range(11):
            times.append(timed(env.reset))
            solve(env)
            time.sleep(1)  # the model thinks
    return 1000 * statistics.median(times[1:])


def reset(large: bool) -> Iterator[Row]:
    with mock.patch.dict(os.environ, HARNESS_POOL="0"):
        cold = resets("docker")
    for name in SANDBOXES:
        warm = resets(name)
        yield Row(f"warm reset, {name}", f"{warm:.1f} ms", f"{cold:.0f} ms", cold / warm, 20)


def grading(large: bool) -> Iterator[Row]:
    def grading_ms(task: harness.Task, name: str) -> float:
        times = []
        with harness.make(task, name) as env:
            for _ in range(5):
                env.reset()
                time.sleep(3)
                assert task.secret.solution
                task.secret.solution(env)
                require(env.trajectory.score and env.trajectory.score.score == 1, "grading")
                times.append(env.trajectory.timings["grading"])
        return 1000 * statistics.median(times)

    (task,) = catalog.select(["smoke_mgo_supercell"])
    unwarmed = dataclasses.replace(task, secret=dataclasses.replace(task.secret, imports=()))
    for name in SANDBOXES:
        warm, cold = grading_ms(task, name), grading_ms(unwarmed, name)
        yield Row(f"pymatgen grading, {name}", f"{warm:.0f} ms", f"{cold:.0f} ms", cold / warm, 5)


def evaluate(tasks: list[harness.Task], name: str, trials: int) -> Iterator[None]:
    """What `harness eval --agent oracle` does, store included. Yields after each episode."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"agent": agent.load("oracle"), "model": harness.Model(None)}
        settings |= {"seed": 0, "options": Options(sandbox=name), "max_cost": None}
        plan = Plan(tasks=tasks, selectors=[], trials=trials, out=Path(folder), **settings)
        with plan.open() as run:
            for trajectory in run.episodes(AT_ONCE):
                require(trajectory.score and trajectory.score.score == 1, trajectory.task)
                yield


def smoke(large: bool) -> Iterator[Row]:
    image("vasp")
    tasks = catalog.select(["smoke"])

    def smoke_rate(name: str) -> float:
        return 3 * len(tasks) / timed(lambda: list(evaluate(tasks, name, 3)))

    for name in SANDBOXES:
        plain, ours = [], []
        for _ in range(ROUNDS):
            with mock.patch.dict(os.environ, HARNESS_EAGER_IMPORTS="1"):
                plain.append(smoke_rate(name))
            ours.append(smoke_rate(name))
        before, after = statistics.median(plain), statistics.median(ours)
        yield Row(f"smoke episodes/s, {name}", f"{after:.2f}", f"{before:.2f}", after / before, 2)


def endurance(large: bool) -> Iterator[Row]:
    for name in SANDBOXES:
        marks, start = {}, time.perf_counter()
        for count, _ in enumerate(evaluate([TASK], name, 5000), 1):
            if count in (500, 5000):
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
                marks[count] = 1000 * (time.perf_counter() - start) / count, megabytes
        for index, (what, unit) in enumerate((("time per episode", "ms"), ("host memory", "MiB"))):
            early, late = marks[500][index], marks[5000][index]
            measure, ratio = f"{what} at 5,000 and 500, {name}", late / early
            yield Row(measure, f"{late:.0f} {unit}", f"{early:.0f} {unit}", ratio, 1.15, "at most")
