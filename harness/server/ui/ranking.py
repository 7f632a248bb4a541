"""The leaderboard's rules. Neither leaving out hard tasks nor trying again can raise a score."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.reports import totals
from harness.runs.rows import Row, reward


@dataclass(frozen=True)
class Entrant:
    """Who a line of the leaderboard stands for."""

    owner: str
    agent: str
    model: str | None
    self_reported: bool
    # Entrants with the same `party` may be one player under several names.
    party: Hashable
    anonymous: bool = False  # anyone can become another such party, so it gets no rank


class Try(NamedTuple):
    """One attempt of an entrant at a task."""

    entrant: Entrant
    row: Row  # of an attempt that has a reward, or is an error
    current: bool = True  # else the task has changed since
    apart: bool = False  # an operator vouches for its agent, so the party's others do not cap it
    run: str = ""


@dataclass
class Standing:
    """An entrant's scores so far."""

    entrant: Entrant
    own: dict[str, float] = field(default_factory=dict)  # by task, its first score
    counted: dict[str, float] = field(default_factory=dict)  # that, or its party's first if lower
    # By task: the try behind `own`, and the one that caps it, which may be the same.
    sources: dict[str, tuple[Try, Try]] = field(default_factory=dict)
    unofficial: set[str] = field(default_factory=set)
    tries: int = 0
    failed: set[str] = field(default_factory=set)  # the tasks that have met an error of ours


def standings(attempts: Iterable[Try]) -> list[Standing]:
    """The standing of each entrant that has a score. Only a first try at a task counts."""
    found: dict[Entrant, Standing] = {}
    firsts: dict[tuple[Hashable, str | None, str], Try] = {}  # by party, agent or any, and task
    for attempt in sorted(attempts, key=lambda one: one.row["finished"]):
        entrant, row, current = attempt.entrant, attempt.row, attempt.current
        task, score = row["task"], reward(row)
        if score is None:
            if current:
                found.setdefault(entrant, Standing(entrant)).failed.add(task)
            continue
        of_party = firsts.setdefault((entrant.party, None, task), attempt)
        of_agent = firsts.setdefault((entrant.party, entrant.agent, task), attempt)
        first = of_agent if attempt.apart else of_party
        if not current:  # it earns nothing, but it was a look at the task
            continue
        standing = found.get(entrant) or found.setdefault(entrant, Standing(entrant))
        standing.tries += 1
        if task not in standing.own:
            standing.own[task] = score
            standing.counted[task] = min(score, reward(first.row) or 0.0)
            standing.sources[task] = attempt, first
            standing.unofficial.update(filter(None, [row["unofficial"]]))
    return [one for one in found.values() if one.tries]


def table(
    entries: Sequence[Standing], tasks: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> list[Row]:
    """Best first, over all of `tasks`: one that was not tried counts as 0. Equals share a rank."""

    def over(
        scores: Mapping[str, float], some: Sequence[str], failed: Set[str] = frozenset()
    ) -> Row:
        ranges = [
            (scores.get(task, 0.0), scores.get(task, 1.0 if task in failed else 0.0))
            for task in some
        ]
        return {"tasks": len(some)} | totals.figures("mean_score", [r[0] for r in ranges], ranges)

    rows: list[Row] = [
        over(one.counted, tasks, one.failed)
        | {
            "standing": one,
            "tried": len(one.own.keys() & tasks),
            "uncapped": over(one.own, tasks)["mean_score"],
            "groups": {name: over(one.counted, some, one.failed) for name, some in groups.items()},
        }
        for one in entries
    ]
    rows.sort(key=lambda row: (row["standing"].entrant.anonymous, -row["mean_score"]))
    ranks: dict[float, int] = {}
    for place, row in enumerate(rows, 1):
        anonymous = row["standing"].entrant.anonymous
        row["rank"] = None if anonymous else ranks.setdefault(round(row["mean_score"], 9), place)
    return rows
