"""Store the episodes of one's own loop, forks among them, as a run."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness import pieces
from harness.errors import UsageError
from harness.runs import conditions, rows
from harness.runs.store import Store
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from harness.tasks.task import Task
from harness.trajectory import BULKY, ModelCall, Step, Trajectory

Selector = str | os.PathLike[str] | Task


def save_run(
    folder: str | os.PathLike[str],
    trajectories: Iterable[Trajectory],
    *,
    agent: str = "own loop",
    model: str | None = None,
    tasks: Selector | Iterable[Selector] = (),
) -> None:
    """Add ended episodes to the run in `folder`, for `harness export`, `report` and `view`.

    Each becomes the next trial of its task and seed. `agent` and `model` name who played. With
    `model`, exports train only on that model's calls. The folder is new, or one that this function
    wrote with the same names. An episode that it already holds is passed over. With `tasks`, as
    they were given to `harness.make`, the run records what `rescore` and `--from` need.

    Raises:
        UsageError: An episode has not ended, or the folder holds another run or another version of
            a task. Nothing is added then.
    """
    episodes = list(trajectories)
    hashes = _checked(episodes)
    selectors = [tasks] if isinstance(tasks, str | os.PathLike | Task) else list(tasks)
    given = _conditions(catalog.select(selectors), episodes) if selectors else {}
    named = [catalog.portable(os.fspath(one)) for one in selectors if not isinstance(one, Task)]
    fixed = {"agent": {"name": agent}, "model": model, "protocol": None, "seed": None}
    with Store(Path(folder), write=True, check=True) as store:
        if (run := store.settings()) and not run.get("saved"):
            raise UsageError(f"{folder} holds a run that save_run did not write: name another.")
        topics = {one.task: rows.topics(one.env, one.labels) for one in episodes}
        store.plan(fixed | {"saved": True}, named, hashes, 0, given, topics)
        trials = Counter((row["task"], row["seed"]) for row in store.episodes())
        held = {
            _identity(one)
            for task, seed in {(one.task, one.seed) for one in episodes} & trials.keys()
            for one in store.trajectories(task, files=False, seed=seed)
        }
        for episode in episodes:
            if (identity := _identity(episode)) in held:
                continue
            held.add(identity)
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


def _identity(episode: Trajectory) -> bytes:
    """Its clock readings tell it from another episode that did just the same."""
    fields = {"task", "env", "task_hash", "seed", "started", "timings", "events", "answer", "score"}
    light = episode.model_copy(update={"events": [*map(_light, episode.events)]})
    text = json.dumps(light.model_dump(include=fields), default=str)
    as_stored = Trajectory(**json.loads(text)).model_dump(include=fields)
    return hashlib.sha256(json.dumps(as_stored, sort_keys=True).encode()).digest()


def _light(event: ModelCall | Step) -> ModelCall | Step:
    """With a digest in place of a call's bulk."""
    if isinstance(event, Step):
        return event
    digest, fields = hashlib.sha256(), event.dump_packed()
    for text in pieces.streamed([fields[name] for name in BULKY]):
        digest.update(text.encode())
    bulk = {"request": {"digest": digest.hexdigest()}, "response": {}, "prompt_token_ids": None}
    return event.model_copy(update=bulk)


def _conditions(tasks: list[Task], episodes: list[Trajectory]) -> dict[str, conditions.Conditions]:
    known = {task.id: task for task in tasks}
    found: dict[str, conditions.Conditions] = {}
    for name, digest in {one.task: one.task_hash for one in episodes}.items():
        if name not in known or content_hash(known[name]) != digest:
            raise UsageError(f"`tasks` lacks the version of {name} that was played.")
    for name, seed in {(one.task, one.seed) for one in episodes}:
        found.setdefault(name, {}).update(conditions.instance(known[name], seed)[1])
    return found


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
