"""A database task's cold reset, against an empty task's in the `shell` image, on Docker."""

import statistics
import time

import typer

import harness
from harness import sandbox
from harness.tasks import catalog, preparation
from harness.tasks.task import spec_of


def cold_reset(task: harness.Task) -> float:
    """Seconds from no container to the first observation. The warm pool plays no part."""
    backend = sandbox.backend("docker")
    needs = preparation.check(task, backend)
    began = time.perf_counter()
    box = backend.start(spec_of(task))
    try:
        preparation.set_up(box, task, 0, needs)
        return time.perf_counter() - began
    finally:
        box.close()


def main(pairs: int = 15) -> None:
    tasks = [harness.Task(id="empty", prompt=""), *catalog.select(["db:dev"])[:1]]
    times = [[cold_reset(task) for task in tasks] for _ in range(pairs + 1)][1:]
    shell, db = map(statistics.median, zip(*times, strict=True))
    print(f"shell {shell:.2f} s, db {db:.2f} s: {db / shell:.2f} times, medians of {pairs} pairs")


if __name__ == "__main__":
    typer.run(main)
