"""The episode page and the run page at 10,000 episodes, against the same at 100.

Both runs are copies of the smoke suite's real episodes, each copy a task of its own. Times are
this process's CPU, through the whole application but with no socket.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import typer
from fastapi.testclient import TestClient

import harness
from harness.reports import run_cache
from harness.runs.store import Store
from harness.server.ui.viewer import create_app
from harness.trajectory import Trajectory


def add(store: Store, real: list[Trajectory], number: int) -> None:
    copy = real[number % len(real)].model_copy(update={"task": f"task-{number}"})
    attempt = store.begin(copy)
    for event in copy.events:
        store.append(attempt, event)
    store.finish(attempt, copy)


def measure(folder: Path, real: list[Trajectory], size: int, repeats: int) -> dict[str, float]:
    with Store(folder, write=True) as store:
        store.plan({}, [], {f"task-{n}": "" for n in range(size + repeats)}, 1)
        for number in range(size):
            add(store, real, number)
        with TestClient(create_app([folder]), "http://127.0.0.1") as client:
            run, more = client.get("/").url.path, iter(range(size, size + repeats))

            def timed(path: str, before: Callable[[], object] = lambda: None) -> float:
                times = []
                for _ in range(repeats):
                    before()
                    began = time.process_time()
                    client.get(path).raise_for_status()
                    times.append(time.process_time() - began)
                return 1000 * statistics.median(times)

            return {
                "episode page": timed(
                    f"{run}/episodes/{size - size % len(real)}", run_cache._states.clear
                ),
                "run page, first visit": timed(run, run_cache._states.clear),
                "run page, again": timed(run),
                "run page, after one more episode": timed(
                    run, lambda: add(store, real, next(more))
                ),
            }


def main(repeats: int = 15, sandbox: str = "auto") -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        harness.evaluate("smoke", "oracle", sandbox=sandbox, workers=1, out=top / "real")
        real = list(harness.load_run(top / "real"))
        small, large = (measure(top / str(size), real, size, repeats) for size in (100, 10_000))
    for page, few in small.items():
        print(f"{page}: {few:.1f} and {large[page]:.1f} ms, {large[page] / few:.1f} times")


if __name__ == "__main__":
    typer.run(main)
