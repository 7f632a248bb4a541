"""Store the episodes of one's own loop, forks among them, as a run."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness.errors import UsageError
from harness.runs import rows
from harness.runs.store import Store
from harness.trajectory import Trajectory


def save_run(
    folder: str | os.PathLike[str],
    trajectories: Iterable[Trajectory],
    *,
    agent: str = "own loop",
    model: str | None = None,
) -> None:
    """Add ended episodes to the run in `folder`, for `harness export`, `report` and `view`.

    Each becomes the next trial of its task and seed. `agent` and `model` name who played. With
    `model`, exports train only on that model's calls. The folder is new, or one that this function
    wrote with the same names.

    Raises:
        UsageError: An episode has not ended, or the folder holds another run or another version of
            a task. Nothing is added then.
    """
    episodes = list(trajectories)
    hashes = _checked(episodes)
    fixed = {"agent": {"name": agent}, "model": model, "protocol": None, "seed": None}
    with Store(Path(folder), write=True, check=True) as store:
        if (run := store.settings()) and not run.get("saved"):
            raise UsageError(f"{folder} holds a run that save_run did not write: name another.")
        topics = {one.task: rows.topics(one.env, one.labels) for one in episodes}
        store.plan(fixed | {"saved": True}, [], hashes, 0, topics=topics)
        trials = Counter((row["task"], row["seed"]) for row in store.episodes())
        for episode in episodes:
            task, seed = episode.task, episode.seed
            # Forks share their start, so a report must not count them as independent trials.
            depends = episode.dependent or any(point.events for point in episode.forks)
            stored = episode.model_copy(update={"trial": trials[task, seed], "dependent": depends})
            trials[task, seed] += 1
            store.plan({}, [], {task: hashes[task]}, trials[task, seed], seeds={task: [seed]})
            attempt = store.begin(stored)
            for event in stored.events:
                store.append(attempt, event)
            store.finish(attempt, stored)


def _checked(episodes: list[Trajectory]) -> dict[str, str]:
    """Each task's content hash."""
    hashes: dict[str, str] = {}
    for episode in episodes:
        if not isinstance(episode, Trajectory):
            kind = type(episode).__name__
            raise UsageError(f"save_run takes trajectories, such as env.trajectory, not a {kind}.")
        if not episode.status:
            raise UsageError(
                f"An episode of {episode.task} has not ended: call its env's finish(), or leave "
                "it out. Its forks hold all that came before them."
            )
        if not 0 <= episode.seed < 1 << 63:
            raise UsageError(f"A run stores seeds below 2**63, not {episode.seed}.")
        if hashes.setdefault(episode.task, episode.task_hash) != episode.task_hash:
            raise UsageError(f"The episodes are of two versions of {episode.task}.")
    return hashes
