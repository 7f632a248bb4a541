"""Divide an instance's trials into groups whose members all start from one state.

Forks make a tree. Each state at which they part gives a group, whose members are the ways on from
there, each up to the next such state. So every model call is trained in at most one group, and is
compared only with others that had the same past.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.training.instances import Trial
from harness.trajectory import ForkPoint, Score, Step, Trajectory

STEM = "forked"  # the ending of a member that stops where its forks part


@dataclass(frozen=True)
class Group:
    """Trials that start at `fork`, or else at the reset. They hold no model call from before it."""

    trials: list[Trial]
    fork: ForkPoint | None = None
    shared_steps: int = 0  # before the fork


def groups(trials: Sequence[Trial]) -> list[Group]:
    """Earliest state first. Trials that were never forked make one group, as they are."""
    partings = _partings([episode for episode, _ in trials if episode.reward is not None])
    members: dict[ForkPoint | None, list[Trial]] = defaultdict(list)
    parents: dict[ForkPoint, ForkPoint | None] = {}
    for trial in trials:
        path = [point for point in trial.episode.forks if point in partings]
        parents.update(zip(path, [None, *path], strict=False))
        members[path[-1] if path else None].append(trial)
    points = sorted(parents, key=lambda point: point.events)
    for point in reversed(points):
        members[parents[point]].append(_stem(members[point], point))
    found = [_group(members[point], point) for point in points]
    if found and sum(episode.reward is not None for episode, _ in members[None]) == 1:
        # All share one beginning, which has nothing to be compared with.
        found[0].trials.extend(one for one in members[None] if one.episode.reward is None)
        return found
    return [Group(members[None]), *found]


def _partings(episodes: Sequence[Trajectory]) -> set[ForkPoint]:
    """The fork points after some event, from which these episodes take more than one way."""
    passing = Counter(point for episode in episodes for point in episode.forks)
    found = set()
    for episode in episodes:
        onward = [*(passing[point] for point in episode.forks[1:]), 1]
        pairs = zip(episode.forks, onward, strict=False)
        found |= {point for point, along in pairs if point.events and along < passing[point]}
    return found


def _stem(branches: Sequence[Trial], point: ForkPoint) -> Trial:
    """The way up to `point`. It is worth the mean of the ways on."""
    counted = [trial for trial in branches if trial.episode.reward is not None]
    score = mean_score([episode for episode, _ in counted])
    episode, run = counted[0]
    own = {"events": episode.events[: point.events], "score": score, "ending": STEM}
    return Trial(episode.model_copy(update=own | {"status": "scored", "undecided": False}), run)


def mean_score(episodes: Sequence[Trajectory]) -> Score:
    """Of episodes that all have a reward. An undecided one has 0 on each axis."""
    scores = [episode.score for episode in episodes]
    means = {
        name: fmean(getattr(score, name) if score else 0.0 for score in scores)
        for name in ("score", "correctness", "grounding", "efficiency")
    }
    graded = next(filter(None, scores), None)
    like = graded.model_dump(include={"formula", "unofficial"}) if graded else {}
    return Score.model_validate(
        {"formula": "product", "criteria": [], "contract": []} | like | means
    )


def _group(branches: Sequence[Trial], point: ForkPoint) -> Group:
    """The earlier replies are still in the later requests, where they are context and no more."""
    steps = [one for one in branches[0].episode.events[: point.events] if isinstance(one, Step)]
    trials = [
        Trial(one.model_copy(update={"events": [*steps, *one.events[point.events :]]}), run)
        for one, run in branches
    ]
    return Group(trials, point, len(steps))


def shared_events(episode: Trajectory, passed: set[ForkPoint]) -> int:
    """How many of its first events an earlier episode has too. It adds its points to `passed`."""
    shared = max((point.events for point in episode.forks if point in passed), default=0)
    passed.update(episode.forks)
    return shared
