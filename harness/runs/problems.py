"""Whether a task still gives the agent the problem that a run played, however it is graded now."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.runs import conditions
from harness.runs.store import Store
from harness.tasks.hashing import content_hash
from harness.tasks.task import Task
from harness.trajectory import Trajectory


@dataclass(frozen=True)
class Change:
    """`parts` names what differs. Unless it is `known`, more may: the run did not record enough."""

    parts: tuple[str, ...] = ()
    known: bool = True


class Played:
    """What a run recorded of its problems. It holds nothing open."""

    def __init__(self, store: Store) -> None:
        self._hashes, self._given = store.hashes(), store.conditions()
        self._rescored = "rescored_from" in store.settings()  # then its hashes are not as played
        self._contents = functools.cache(
            functools.partial(conditions.contents, store.folder.resolve())
        )
        self._changes: dict[tuple[str, int | None], Change] = {}

    def recorded(self) -> dict[str, conditions.Conditions]:
        """By task, the conditions that say what the agent was given."""
        return {
            task: {name: value for name, value in own.items() if conditions.is_problem(name)}
            for task, own in self._given.items()
        }

    def covers(self, episode: Trajectory) -> bool:
        """Not so for an error that is left from before the run went on with another version."""
        if self._rescored:
            return not episode.labels.get("rescored", {}).get("unchecked")
        return episode.task_hash == self._hashes.get(episode.task)

    def change(self, task: Task, seed: int, mounts: Mapping[str, Path] | None = None) -> Change:
        """How today's instance differs from the one that was played. `mounts` are the run's."""
        key = task.id, seed if task.instance else None
        if key not in self._changes:
            self._changes[key] = self._compare(task, seed, mounts or {})
        return self._changes[key]

    def _compare(self, task: Task, seed: int, mounts: Mapping[str, Path]) -> Change:
        given = self._given.get(task.id, {})
        played, today = conditions.instance(task, seed)
        held = given.get(conditions.mounts_name(task.id))
        moved = held is not None and any(
            f"{inside} holding {self._contents(Path(source))}" not in held
            for inside, source in {**played.mounts, **mounts}.items()
        )
        parts = ("mounted files",) * moved
        now = today.pop(conditions.problem_name(task.id, seed if task.instance else None), None)
        # Under either name, as a fixed task may have become a generated one, or the reverse.
        names = (conditions.problem_name(task.id, one) for one in (seed, None))
        if now and (was := next(filter(None, map(given.get, names)), None)):
            old, new = (dict(one.rsplit(" ", 1) for one in t.split(", ")) for t in (was, now))
            return Change((*(name for name in new | old if old.get(name) != new.get(name)), *parts))
        if task.instance:
            same = bool(today) and today.items() <= given.items()
        else:
            same = self._hashes.get(task.id) == content_hash(task)
        return Change(parts, same and not self._rescored)
