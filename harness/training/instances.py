"""The episodes of several runs, by instance, and the filters that choose among them."""

import contextlib
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.runs.conditions import seeds_in
from harness.runs.database import FILE
from harness.runs.store import Store
from harness.trajectory import Trajectory

# The settings that say which episodes a run has, and nothing of how they were played.
_EXTENT = ("id", "selectors", "invocations", "fixed", "seed", "origin", "rescored_from")


class Trial(NamedTuple):
    """An episode, with the settings of its run."""

    episode: Trajectory
    run: dict[str, Any]


def rewards(trials: Sequence[Trial]) -> list[float]:
    """Of those that have one."""
    return [episode.reward for episode, _ in trials if episode.reward is not None]


@contextlib.contextmanager
def opened(folders: Sequence[Path]) -> Iterator[list[Store]]:
    """The runs, checked. A copy or a rescoring of another is refused, as it would count twice."""
    with contextlib.ExitStack() as held:
        stores: dict[str, Store] = {}
        for folder in folders:
            store = held.enter_context(Store(folder, check=True))
            if not (run := store.settings()):
                raise UsageError(f"{folder / FILE} holds no run: it is damaged, or never started.")
            played = run.get("origin") or run.get("id") or str(folder.resolve())
            if (first := stores.setdefault(played, store)) is not store:
                raise UsageError(f"{first.folder} and {folder} hold the same episodes: name one.")
        yield list(stores.values())


def settings_of(store: Store) -> dict[str, Any]:
    """The first release gave a run no `id`, so there it is a digest of the folder's path."""
    return {"id": hashlib.sha256(bytes(store.folder.resolve())).hexdigest()[:32]} | store.settings()


def by_instance(stores: Sequence[Store], files: bool) -> Iterator[list[Trial]]:
    """The trials of each instance. Runs pool theirs only if they played it alike."""
    runs = {store: settings_of(store) for store in stores}
    keys = {store: _keys(store, run) for store, run in runs.items()}
    holders: dict[str, list[tuple[Store, int | None]]] = defaultdict(list)
    for store, own in keys.items():
        for (_, instance), key in own.items():
            holders[key].append((store, instance))
    for store, own in keys.items():
        for episodes in store.groups(files):
            task, seed = episodes[0].task, episodes[0].seed
            # Without a key, a run that is still going has played it just now.
            key = own.get((task, seed)) or own.get((task, None), "")
            if found := holders.pop(key, None):
                yield [Trial(one, runs[store]) for one in episodes] + [
                    Trial(one, runs[other])
                    for other, instance in found[1:]
                    for one in other.trajectories(task, files, instance)
                ]


def _keys(store: Store, run: dict[str, Any]) -> dict[tuple[str, int | None], str]:
    """For each task and instance, a digest of all that decides how it was played."""
    found = {}
    hashes = store.hashes()
    alike = {name: value for name, value in run.items() if name not in _EXTENT}
    of_task: dict[str, dict[str, str]] = defaultdict(dict)
    drawn: dict[tuple[str, int | None], str] = {}  # the content hash of each generated instance
    for task, own in store.conditions().items():
        for name, value in own.items():
            if seeds := seeds_in([name]):
                drawn[task, seeds[0]] = value
            elif not name.startswith("problem in "):  # the content hashes cover those
                of_task[task][name] = value
    for task, instance in dict.fromkeys((one["task"], one["instance"]) for one in store.episodes()):
        seed = run.get("seed") if instance is None else instance  # a setup can depend on it too
        how = [task, hashes[task], seed, drawn.get((task, seed)), alike, of_task[""], of_task[task]]
        found[task, instance] = hashlib.sha256(json.dumps(how, sort_keys=True).encode()).hexdigest()
    return found


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Bounds from 0 to 1, which include their ends. None is no bound."""

    min_score: float | None = None
    max_score: float | None = None
    min_pass_rate: float | None = None
    max_pass_rate: float | None = None
    drop_equal: bool = False  # leave out the groups whose rewards are all equal

    def __post_init__(self) -> None:
        for name, (least, most) in {"score": self._scores, "pass-rate": self._rates}.items():
            for end, bound in {"min": least, "max": most}.items():
                if bound is not None and not 0 <= bound <= 1:
                    raise UsageError(f"--{end}-{name} must be from 0 to 1, not {bound:g}.")
            if least is not None and most is not None and least > most:
                raise UsageError(f"--min-{name} is above --max-{name}, so nothing would be left.")

    @property
    def _scores(self) -> tuple[float | None, float | None]:
        return self.min_score, self.max_score

    @property
    def _rates(self) -> tuple[float | None, float | None]:
        return self.min_pass_rate, self.max_pass_rate

    def apply(self, trials: Sequence[Trial]) -> list[Trial]:
        """Of one instance's trials. Its pass rate is taken before any is left out for its score."""
        known = rewards(trials)
        if not _within(known.count(1) / len(known) if known else None, *self._rates):
            return []
        return [trial for trial in trials if _within(trial.episode.reward, *self._scores)]


def _within(value: float | None, least: float | None, most: float | None) -> bool:
    """What is unknown meets no bound."""
    if value is None:
        return least is None and most is None
    return (least is None or value >= least) and (most is None or value <= most)
