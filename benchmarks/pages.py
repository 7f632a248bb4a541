"""The pages at 10,000 episodes, against the same at 100.

Each episode is made up: a task of its own, with 8 model calls whose requests repeat the chat, and
8 steps that each print about 500 bytes. Times are this process's CPU, through the whole
application but with no socket.
"""

import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import typer
from fastapi.testclient import TestClient

from harness.reports import run_cache
from harness.runs.store import Store
from harness.scoring.formula import combine
from harness.server.ui import search
from harness.server.ui.viewer import create_app
from harness.trajectory import Criterion, ModelCall, Step, Trajectory

STEPS = 8
WORDS = ("the", "cell", "energy", "force", "converged", "step", "eV", "-5.4312", "0.0021", "Mg")


def made_up(seed: int) -> Trajectory:
    draw, chat, events = random.Random(seed), [], []
    for number in range(STEPS):
        reply, output = (" ".join(draw.choices(WORDS, k=count)) for count in (40, 90))
        timed = {"started": 0, "seconds": 1}
        sent = {"request": {"messages": [*chat]}, "response": {}, "cost": draw.random() / 100}
        events.append(ModelCall(role="policy", text=reply, **sent, **timed))
        command = "jq .gap in.json" if seed == number == 0 else f"python step_{number}.py"
        action = {"tool": "bash", "args": {"command": command}}
        events.append(Step(action=action, observation=output, **timed))
        chat += [{"role": "assistant", "content": reply}, {"role": "user", "content": output}]
    verdict = Criterion(name="gap", score=draw.choice([0, 0.5, 1]), reason=f"off by {seed} meV")
    graded = {"status": "scored", "score": combine([verdict], [])}
    return Trajectory(task="", env="e", task_hash="", seed=0, events=events, **graded)


def add(store: Store, kinds: list[Trajectory], number: int) -> None:
    copy = kinds[number % len(kinds)].model_copy(update={"task": f"task-{number}"})
    attempt = store.begin(copy)
    for event in copy.events:
        store.append(attempt, event)
    store.finish(attempt, copy)


def measure(folder: Path, size: int, repeats: int) -> dict[str, float]:
    kinds, more = [made_up(seed) for seed in range(33)], itertools.count(size)
    with Store(folder, write=True) as store:
        store.plan({}, [], {f"task-{n}": "" for n in range(size + 2 * repeats)}, 1)
        for number in range(size):
            add(store, kinds, number)
        with TestClient(create_app([folder]), "http://127.0.0.1") as client:
            run = client.get("/").url.path

            def timed(
                end: str, before: Callable[[], object] = tuple, times: int = repeats
            ) -> float:
                taken = []
                for _ in range(times):
                    before()
                    began = time.process_time()
                    client.get(run + end).raise_for_status()
                    taken.append(time.process_time() - began)
                return 1000 * statistics.median(taken)

            def grow() -> None:
                add(store, kinds, next(more))

            def forget_searches() -> None:
                search._index(folder.resolve(), store.settings()["id"], True)._counts.clear()

            def finish_index() -> float:
                began = time.process_time()
                while client.get(f"{run}/index").json()["pending"]:
                    pass
                return 1000 * (time.process_time() - began)

            return {
                "an episode": timed(f"/episodes/{size}", run_cache._states.clear),
                "a run, the first time": timed("", run_cache._states.clear, 1),
                "a run, again": timed(""),
                "a run, after one more episode": timed("", grow),
                "the first search": timed("?text=jq", search._index.cache_clear, 1),
                "the rest of the index": finish_index(),
                "a search for a rare text": timed("?text=jq", forget_searches),
                "a search for a word in every episode": timed("?text=the&words=1", forget_searches),
                "a search again, after one more episode": timed("?text=jq", grow),
                "an episode, from a search": timed("/episodes/1?view=episodes&text=jq"),
            }


def main(repeats: int = 5, episodes: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        small, large = (
            measure(Path(name, kind), size, repeats)
            for kind, size in (("small", 100), ("large", episodes))
        )
        print(f"The large run has {Path(name, 'large/run.db').stat().st_size / 1e6:.0f} MB.")
    for page, few in small.items():
        print(f"{page}: {few:.0f} and {large[page]:.0f} ms")


if __name__ == "__main__":
    typer.run(main)
