"""Start the next episode of a run that an outside client plays, one episode at a time."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.cli.task_options import TaskOptions
from harness.episodes.env import Env
from harness.errors import Skipped
from harness.runs import conditions, rows, runner
from harness.runs.plan import new_folder
from harness.runs.store import Store
from harness.server.recorded import Recorded
from harness.tasks import catalog, chains
from harness.tasks.hashing import content_hash
from harness.tasks.options import Options
from harness.tasks.task import Task


@contextlib.contextmanager
def started(
    selectors: Sequence[str],
    choice: TaskOptions,
    sandbox: str,
    seed: int,
    agent: str,
    out: Path | None,
) -> Iterator[tuple[Recorded, Path]]:
    """The running episode, and the folder that records it under the name `agent`."""
    tasks, options = choice.select(selectors), runner.prepare([], choice.options(sandbox))
    hashes = {task.id: content_hash(task) for task in tasks}
    with Store(out or new_folder(re.sub(r"\W", "-", agent)[:40]), write=True, check=True) as store:
        fixed = {"agent": {"name": agent}, "model": None, "protocol": None, "seed": seed}
        portable = [catalog.portable(one) for one in selectors]
        given = conditions.of_tasks(tasks, seed, options, store.folder)
        topics = {task.id: rows.topics(task.env, task.labels) for task in tasks}
        store.plan(fixed | options.stored(), portable, hashes, 1, given, topics)
        yield _start(tasks, store, options, seed), store.folder


def _start(tasks: Sequence[Task], store: Store, options: Options, seed: int) -> Recorded:
    """The first episode without a score, trial by trial. Those that cannot run here are passed."""
    scored, depths = store.scored(), chains.depths(tasks)
    tasks = sorted(tasks, key=lambda task: depths[task.id])
    skipped: dict[str, Skipped] = {}
    for trial, task in ((n, task) for n in itertools.count() for task in tasks):
        if len(skipped) == len(tasks):
            break
        if (task.id, seed, trial) in scored or task.id in skipped:
            continue
        if lacking := skipped.keys() & task.after:
            skipped[task.id] = skipped[min(lacking)]
            continue

        def enrol(trajectory: Any, trial: int = trial) -> int:
            store.plan({}, [], {trajectory.task: trajectory.task_hash}, trial + 1)
            return trial

        earlier = (one for name in task.after for one in store.trajectories(name, False, seed))
        inputs = dict.fromkeys(task.after) | {t.task: t.answer for t in earlier if t.trial == trial}
        episode = Recorded(Env([task], options), store, enrol)
        try:
            episode.reset(seed, {"task": task.id, "inputs": inputs})
            return episode
        except Skipped as reason:
            skipped[task.id] = reason
    raise Skipped("No selected task can run here. {}: {}".format(*next(iter(skipped.items()))))
