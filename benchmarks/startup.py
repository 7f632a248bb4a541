"""The processor time of an embedded episode, summed over all processes, with templates and without.

Usage: startup.py
"""

import base64
import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import harness
from harness.tasks import catalog

EPISODES = 20


@contextlib.contextmanager
def processor_clock() -> Iterator[Callable[[], float]]:
    """Seconds used by this process and all that it starts, or else by the whole machine.

    Enter it before the first sandbox starts. The first needs cgroup v1 and the right to use it.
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
            if not (env.trajectory.score and env.trajectory.score.score == 1):
                sys.exit("Not measured, because an episode went wrong.")
        time.sleep(0.5)
        return 1000 * (clock() - began) / count


def graded_cpu(count: int = EPISODES) -> tuple[float, float]:
    """Milliseconds for an episode that pymatgen grades: (with templates, without them)."""
    (task,) = catalog.select(["smoke_mgo_supercell"])
    with processor_clock() as clock:
        work = finished_work(task)
        ours = episode_ms(task, *work, clock, count)
        with mock.patch.dict(os.environ, HARNESS_TEMPLATES="0"):
            return ours, episode_ms(task, *work, clock, count)


if __name__ == "__main__":
    os.environ.setdefault("HARNESS_ROOT", "host")
    with_templates, without = graded_cpu()
    print(f"{with_templates:.0f} ms against {without:.0f} ms: {without / with_templates:.1f}x")
