"""`--from RUN_DIR --outcome ...`: the instances of an earlier run, chosen by how they went."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from harness.errors import UsageError
from harness.messages import say, suggest
from harness.runs.problems import Played
from harness.runs.rows import Row, is_missing, reward
from harness.runs.store import Store
from harness.tasks.task import Task

# Each is asked about the rewards of one instance's trials, of which there is at least one.
_BY_REWARDS: dict[str, Callable[[list[float]], bool]] = {
    "solved": lambda rewards: min(rewards) == 1,
    "unsolved": lambda rewards: max(rewards) < 1,
    "failed": lambda rewards: min(rewards) < 1,
    "mixed": lambda rewards: min(rewards) < 1 == max(rewards),
    "varied": lambda rewards: max(rewards) - min(rewards) > 1e-9,
}
OUTCOMES = (*_BY_REWARDS, "missing")


@dataclass(frozen=True)
class Earlier:
    """What was chosen of an earlier run."""

    folder: Path
    selectors: list[str]
    seed: int  # of its fixed tasks
    seeds: dict[str, list[int]]  # for each chosen task, those of its chosen instances
    played: Played
    begun: set[tuple[str, int]]  # the instances that have an episode

    def among(self, tasks: Iterable[Task]) -> list[Task]:
        """Those of `tasks` that were chosen. Raises UsageError if none was."""
        if not (found := [task for task in tasks if task.id in self.seeds]):
            raise UsageError(f"None of the selected tasks has that outcome in {self.folder}.")
        return found

    def check(self, tasks: Iterable[Task], exact: bool) -> None:
        """Names the chosen tasks that are other problems now, or if `exact` refuses them."""
        changed, unknown = [], []
        for task in tasks:
            seeds = [seed for seed in self.seeds.get(task.id, ()) if (task.id, seed) in self.begun]
            for seed in seeds:
                change = self.played.change(task, seed)
                name = f"{task.id} at seed {seed}" if task.instance else task.id
                if change.parts:
                    changed.append(f"{name} (its {' and '.join(change.parts)})")
                elif not change.known:
                    unknown.append(name)
        if changed:
            text = f"Not the problems that {self.folder} played any more: {_some(changed)}."
            if exact:
                raise UsageError(
                    f"{text} Restore them, leave them out, or give a seed or seeds to play them "
                    "as they are now."
                )
            say(f"Warning: {text}")
        if unknown:
            say(
                f"Warning: {self.folder} did not record enough to show that these are still the "
                f"problems that it played: {_some(unknown)}."
            )

    def name_lost(self, tasks: Iterable[Task]) -> None:
        """Names the chosen tasks that are not among `tasks`."""
        if lost := sorted(self.seeds.keys() - {task.id for task in tasks}):
            say(f"Warning: chosen from {self.folder}, but no longer found: {_some(lost)}.")


def _some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def choose(folder: str | PathLike[str] | None, outcomes: Sequence[str]) -> Earlier | None:
    """The instances with any of the outcomes, or else all of them. None without a folder."""
    if folder is None:
        if outcomes:
            raise UsageError("An outcome needs --from RUN_DIR, or from_run in Python.")
        return None
    names = [name.strip() for text in outcomes for name in text.split(",")]
    for name in (name for name in names if name not in OUTCOMES):
        hint = suggest(name, OUTCOMES)
        raise UsageError(f"Unknown outcome {name!r}: choose from {', '.join(OUTCOMES)}.{hint}")
    with Store(Path(folder), check=True) as store:
        settings, layout, finished = store.settings(), store.layout(), defaultdict(list)
        for row in store.episodes():
            finished[row["task"]].append(row)
        played = Played(store)
    begun = {(task, row["seed"]) for task, rows in finished.items() for row in rows}
    instances = defaultdict(list)
    for task in layout.trials:
        for row in layout.rows(task, finished[task]):
            instances[task, row["instance"]].append(row)
    seeds = defaultdict(list)
    for (task, _), rows in instances.items():
        if not names or any(_has(name, rows) for name in names):
            seeds[task].append(rows[0]["seed"] or 0)
    if not seeds:
        raise UsageError(
            f"No task in {folder} has the outcome {' or '.join(names) or 'asked for'}."
        )
    selectors = settings.get("selectors", [])
    return Earlier(Path(folder), selectors, layout.seed or 0, dict(seeds), played, begun)


def _has(outcome: str, rows: list[Row]) -> bool:
    if outcome == "missing":
        return any(map(is_missing, rows))
    rewards = [one for one in map(reward, rows) if one is not None]
    return bool(rewards) and _BY_REWARDS[outcome](rewards)
