"""The figures of docs/performance.md. Each is a ratio of two things measured in this one run.

Usage: bench.py [episodes] [step] [reset] [grading] [smoke] [endurance]   (all, if none is named)
"""

import contextlib
import dataclasses
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import docker

import harness
from harness import sandbox
from harness.runs import agent
from harness.runs.plan import Plan
from harness.sandbox import engine
from harness.sandbox.images import builder
from harness.tasks import catalog
from harness.tasks.options import Options

AT_ONCE, EPISODES, ROUNDS = 4, 48, 3
SANDBOXES = ("docker", "embedded")
# Half of the steps are builtins, and half start a program.
COMMANDS = [text for n in range(5) for text in (f"echo {n} >>/tmp/log", "wc -l /tmp/log >answer")]
CHECK = "grep -q '^5 ' answer"


def check(submission: harness.Submission, reference: bytes) -> bool:
    return submission.read("answer").startswith(b"5 ")


def solve(env: harness.Env) -> None:
    for command in COMMANDS:
        env.step({"tool": "bash", "args": {"command": command}})
    env.step({"tool": "submit"})


TASK = harness.Task(
    id="bench",
    prompt="Count the lines.",
    contract=harness.Contract(files=["answer"], no_stray_files=True),
    secret=harness.Secret(grader=check, solution=solve),
)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def require(condition: object, what: str) -> None:
    if not condition:
        sys.exit(f"Not measured, because {what} went wrong.")


def row(name: str, ours: str, against: str, ratio: float, target: float) -> None:
    verdict = "met" if ratio >= target else "MISSED"
    print(f"| {name} | {ours} | {against} | {ratio:.1f}x | {target:g}x, {verdict} |", flush=True)


@contextlib.contextmanager
def plain_container() -> Iterator[Any]:
    """The baseline: the Docker SDK, as one would first use it."""
    container = CLIENT.containers.run(IMAGE, "sleep infinity", detach=True, network_mode="none")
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


def rate(work: Callable[[int], None]) -> float:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return EPISODES / timed(lambda: list(threads.map(work, [EPISODES // AT_ONCE] * AT_ONCE)))


def episodes() -> None:
    rates: dict[str, list[float]] = {"baseline": [], "docker": [], "embedded": []}
    for _ in range(ROUNDS):  # in turn, so that the machine's drift falls on all alike
        rates["baseline"].append(rate(baseline_episodes))
        for name in SANDBOXES:
            rates[name].append(rate(lambda count, name=name: our_episodes(name, count)))
    base = statistics.median(rates["baseline"])
    for name, target in (("docker", 3), ("embedded", 8)):
        ours = statistics.median(rates[name])
        row(f"episodes/s, {name}", f"{ours:.1f}", f"{base:.2f}", ours / base, target)


def step() -> None:
    def mean_ms(run: Callable[[str], object]) -> float:
        passes = [timed(lambda: [run(command) for command in COMMANDS]) for _ in range(15)]
        return 1000 * statistics.median(passes) / len(COMMANDS)

    with plain_container() as container:
        base = mean_ms(lambda command: container.exec_run(["bash", "-c", command]))
    for name in SANDBOXES:
        with harness.make(dataclasses.replace(TASK, limits=harness.Limits(steps=999)), name) as env:
            env.reset()
            time.sleep(1.5)  # for the pool's spare to be ready
            ours = mean_ms(lambda command: env.step({"tool": "bash", "args": {"command": command}}))
        row(f"one step, {name}", f"{ours:.2f} ms", f"{base:.1f} ms", base / ours, 25)


def resets(name: str) -> float:
    times = []
    with harness.make(TASK, name) as env:
        for _ in range(11):
            times.append(timed(env.reset))
            solve(env)
            time.sleep(1)  # the model thinks
    return 1000 * statistics.median(times[1:])


def reset() -> None:
    with mock.patch.dict(os.environ, HARNESS_POOL="0"):
        cold = resets("docker")
    for name in SANDBOXES:
        warm = resets(name)
        row(f"warm reset, {name}", f"{warm:.1f} ms", f"{cold:.0f} ms", cold / warm, 20)


def grading() -> None:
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
        row(f"pymatgen grading, {name}", f"{warm:.0f} ms", f"{cold:.0f} ms", cold / warm, 5)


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


def smoke() -> None:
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
        row(f"smoke episodes/s, {name}", f"{after:.2f}", f"{before:.2f}", after / before, 2)


def endurance() -> None:
    for name in SANDBOXES:
        marks, start = {}, time.perf_counter()
        for count, _ in enumerate(evaluate([TASK], name, 5000), 1):
            if count in (500, 5000):
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
                marks[count] = 1000 * (time.perf_counter() - start) / count, megabytes
        for index, (what, unit) in enumerate((("time per episode", "ms"), ("host memory", "MiB"))):
            early, late = marks[500][index], marks[5000][index]
            change = late / early - 1
            print(
                f"| {what} at 5,000 and 500, {name} | {late:.0f} {unit} | {early:.0f} {unit} "
                f"| {change:+.0%} | within 15%, {'met' if abs(change) <= 0.15 else 'MISSED'} |",
                flush=True,
            )


if __name__ == "__main__":
    parts = {one.__name__: one for one in (episodes, step, reset, grading, smoke, endurance)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    os.environ.setdefault("HARNESS_ROOT", "host")
    try:
        api = engine.connect()
        IMAGE, CLIENT = builder.build(api, "shell"), docker.from_env()
        builder.build(api, "vasp")
        sandbox.backend("embedded")
    except harness.HarnessError as error:
        sys.exit(f"The benchmark needs both sandboxes. {error}")
    print("| | ours | against | ratio | target |\n|---|---|---|---|---|")
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
