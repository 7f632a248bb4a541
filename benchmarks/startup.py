"""The processor time of an embedded episode, summed over all its processes."""

import base64
import contextlib
import multiprocessing
import os
import shlex
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

from rows import Row, require

import harness
from harness.tasks import catalog


@contextlib.contextmanager
def processor_clock() -> Iterator[Callable[[], float]]:
    """Seconds used by this process and all that it starts, or else by the whole machine.

    Enter it before any sandbox starts. The first needs cgroup v1 and the right to use it.
    """
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    homes = [Path("/sys/fs/cgroup", one, path[1:]) for _, one, path in lines if one == "cpuacct"]
    if not homes or not os.access(homes[0], os.W_OK):
        yield machine_seconds
        return
    (group := homes[0] / f"bench-{os.getpid()}").mkdir()
    (group / "cgroup.procs").write_text("0")
    try:
        yield lambda: int((group / "cpuacct.usage").read_text()) / 1e9
    finally:
        for pid in (group / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (homes[0] / "cgroup.procs").write_text(pid)
        with contextlib.suppress(OSError):  # a sandbox may still be ending in it
            group.rmdir()


def machine_seconds() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def finished_work(task: harness.Task) -> tuple[str, str | None]:
    """A command that writes the oracle's files without computing them, and the oracle's answer."""
    with harness.make(task, "embedded") as env:
        env.reset()
        assert task.secret.solution
        task.secret.solution(env)
        writes = [
            f"base64 -d >{shlex.quote(one.path)} <<<{base64.b64encode(one.content or b'').decode()}"
            for one in env.trajectory.files
        ]
        return "; ".join(writes), env.trajectory.answer


def episode_ms(task: harness.Task, command: str, answer: str | None, clock, count: int) -> float:
    """The mean of `count` episodes, after one that starts whatever is kept for the others."""
    with harness.make(task, "embedded") as env:
        for number in range(count + 1):
            if number == 1:
                time.sleep(0.5)  # the last sandbox ends, and the next starts
                began = clock()
            env.reset()
            env.step({"tool": "bash", "args": {"command": command}})
            env.step({"tool": "submit", "args": {"answer": answer} if answer else {}})
            require(env.trajectory.score and env.trajectory.score.score == 1, "an episode")
        time.sleep(0.5)
        return 1000 * (clock() - began) / count


def measure(count: int) -> tuple[float, float]:
    """Milliseconds for an episode with templates, and without them."""
    (task,) = catalog.select(["smoke_mgo_supercell"])
    with processor_clock() as clock:
        work = finished_work(task)
        ours = episode_ms(task, *work, clock, count)
        with mock.patch.dict(os.environ, HARNESS_TEMPLATES="0"):
            return ours, episode_ms(task, *work, clock, count)


def rows(large: bool) -> Iterator[Row]:
    """An episode that pymatgen grades, in a process that has started no other sandbox."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        ours, plain = fresh.submit(measure, 40 if large else 10).result()
    name = "CPU of a pymatgen-graded episode, embedded"
    yield Row(name, f"{ours:.0f} ms", f"{plain:.0f} ms", ours / plain, 0.25, "at most")
