"""Bayesian cluster expansions, with one budget shared out by expected gain for each credit.

A round is filled greedily. A relaxation is worth what it would deepen the hull over samples of the
belief. Before the last round, any calculation is also worth what it would settle about the likely
ground states, and a relaxation earns nothing for what later rounds would better anyway.
"""

import heapq
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..inside import hull, orderings
from ..inside.orderings import Array
from . import files
from .belief import NOISE, Belief, Candidates, beliefs


class Stage(NamedTuple):
    """How a round is played."""

    share: float  # of the credits that are left
    learning: float  # what settling a doubt is worth, beside deepening the hull
    margin: float  # how near the truth later rounds will bring the hull, in meV/atom


# Chosen on train seeds.
STAGES = [
    Stage(0.15, 2, 0),
    Stage(0.2, 2, 0),
    Stage(0.25, 1.5, 1),
    Stage(0.33, 1, 2),
    Stage(0.55, 0.6, 4),
    Stage(1, 0, 1000),
]
_SAMPLES = 128
_SHORTLIST = 120
_SMALL = 130  # the first orderings, which are cheap to learn from


class System:
    """One alloy, and its part of the round that is being filled."""

    def __init__(
        self, among: Candidates, belief: Belief, known: dict[str, dict[int, float]], stage: Stage
    ) -> None:
        self.grid, self.taken = among.grid, {kind: list[int]() for kind in known}
        random = np.random.default_rng(sum(map(len, known.values())))
        values, vectors = np.linalg.eigh(belief.covariance)
        half = random.normal(size=(_SAMPLES // 2, len(values))) * np.sqrt(abs(values)) @ vectors.T
        drawn = (belief.mean + np.r_[half, -half]).astype(np.float32)
        samples = drawn @ among.features["relaxed"].T
        found, energies = np.array([*known["relaxed"]], int), [*known["relaxed"].values()]
        samples[:, found] = energies
        truths, votes = self._ground_states(samples)
        self.hulls = np.minimum(self.grid.hull(found, np.array(energies)), truths + stage.margin)
        self.hulls = hull.lower_hull(self.grid.x, self.hulls)
        below = np.maximum(self.hulls[:, self.grid.column].astype(np.float32) + 1 - samples, 0)
        promise = below.mean(axis=0) / np.sqrt(among.sizes)
        likely = (np.argsort(-one)[: _SHORTLIST // 2] for one in (votes * promise, promise))
        self.ids = np.unique(np.r_[*likely, np.arange(min(len(votes), _SMALL))])
        self.samples = samples[:, self.ids] + random.normal(size=(_SAMPLES, len(self.ids)))
        self.prices = np.concatenate([p * among.sizes[self.ids] for p in files.PRICES.values()])
        self.open = np.concatenate([~np.isin(self.ids, [*known[kind]]) for kind in files.PRICES])
        rows = np.concatenate([among.features[kind][self.ids] for kind in files.PRICES])
        self.shared = rows @ belief.covariance @ rows.T
        self.noise = np.repeat([NOISE[kind] for kind in files.PRICES], len(self.ids))
        # What choosing by the mean would lose, spread over the likely ground states.
        means = samples.mean(axis=0)
        on_hull = means <= self.grid.hull(np.arange(len(means)), means)[0, self.grid.column] + 1e-3
        best = np.union1d(np.flatnonzero(on_hull), found)
        doubt = (self.grid.hull(best, samples[:, best]) - truths).mean(axis=0) @ self.grid.weights
        weights = votes[self.ids] / max(votes[self.ids].sum(), 1)
        self._contrast(weights, stage.learning * doubt)
        self.gains = self._gains()

    def _ground_states(self, samples: Array) -> tuple[Array, Array]:
        """Each sample's hull, and how often each ordering is on it."""
        lowest = np.zeros((len(samples), len(self.grid.x)))
        winners = np.zeros(lowest.shape, int)
        for column in range(1, len(self.grid.x) - 1):
            here = np.flatnonzero(self.grid.column == column)
            winners[:, column] = here[samples[:, here].argmin(axis=1)]
        lowest[:, 1:-1] = np.take_along_axis(samples, winners, 1)[:, 1:-1]
        truths = hull.lower_hull(self.grid.x, lowest)
        on_it = (lowest <= truths + 1e-6) & (lowest < 0)
        return truths, np.bincount(winners[on_it], minlength=samples.shape[1])

    def _contrast(self, weights: Array, doubt: float) -> None:
        """What matters of a likely ground state is its energy against its rivals nearby."""
        likely = np.flatnonzero(weights)
        x = self.grid.x[self.grid.column[self.ids[likely]]]
        rivals = weights[likely] * np.exp(-abs(x[:, None] - x) / 0.1)
        contrasts = np.eye(len(likely)) - rivals / rivals.sum(axis=1, keepdims=True)
        self.levers = contrasts @ self.shared[likely]
        variances = np.einsum("ij,ij->i", self.levers[:, likely], contrasts) + 1
        stakes = weights[likely] * np.sqrt(variances)
        self.stakes = doubt * stakes / max(stakes.sum(), 1e-9) / variances

    def _gains(self) -> Array:
        """By how much each calculation would deepen the hull, on average."""
        grid, columns = self.grid, self.grid.column[self.ids]
        sample, which = np.nonzero(self.samples < self.hulls[:, columns] - 1e-6)
        hulls, energy = self.hulls[sample], self.samples[sample, which, None]
        away = grid.x - grid.x[columns[which], None]
        slopes = (hulls - energy) / np.maximum(abs(away), 1e-9)
        gained = hulls - energy
        for side in (away < 0, away > 0):  # the new hull runs along the tangent on each side
            tangent = np.where(side, slopes, np.inf).argmin(axis=1)[:, None]
            line = energy + np.take_along_axis(slopes, tangent, 1) * abs(away)
            inside = abs(away) <= abs(np.take_along_axis(away, tangent, 1))
            gained = np.where(side, (hulls - line) * inside, gained)
        return np.bincount(which, gained @ grid.weights, len(self.prices)) / _SAMPLES

    def best(self, affordable: int) -> tuple[float, int]:
        """The most that a credit can earn here, and that calculation's place; -1 for none."""
        settled = self.stakes @ self.levers**2 / (np.diag(self.shared) + self.noise)
        worth = (self.gains + settled) / self.prices * (self.open & (self.prices <= affordable))
        return (float(worth.max()), int(worth.argmax())) if worth.max() > 0 else (0.0, -1)

    def take(self, place: int) -> None:
        """Add a calculation to the round. Its result is not known, only what it will settle."""
        told = self.shared[place] / (self.shared[place, place] + self.noise[place])
        self.levers -= np.outer(self.levers[:, place], told)
        self.shared -= np.outer(self.shared[place], told)
        self.open[place] = False
        is_quick, place = divmod(place, len(self.ids))
        self.taken["quick" if is_quick else "relaxed"].append(int(self.ids[place]))
        if not is_quick:
            column = self.grid.column[self.ids[place]]
            self.hulls[:, column] = np.minimum(self.hulls[:, column], self.samples[:, place])
            self.hulls = hull.lower_hull(self.grid.x, self.hulls)
            self.gains = self._gains()


def _systems(known: dict[str, files.Known], stage: Stage) -> dict[str, System]:
    if not (cache := Path("candidates.pickle")).exists() or stage is STAGES[0]:
        cache.write_bytes(pickle.dumps({name: Candidates(name) for name in orderings.LATTICES}))
    systems = {}
    for lattice, among in pickle.loads(cache.read_bytes()).items():
        names = [name for name in known["relaxed"] if name.startswith(lattice)]
        for name, belief in zip(names, beliefs(among, names, known), strict=True):
            systems[name] = System(among, belief, {k: v[name] for k, v in known.items()}, stage)
    return systems


def act() -> files.Call | None:
    """One round."""
    known, credits, rounds = files.results()
    if not rounds:
        return None
    systems, left = _systems(known, STAGES[-rounds]), int(credits * STAGES[-rounds].share)

    def offer(name: str) -> tuple[float, str, int]:
        worth, place = systems[name].best(left)
        return -worth, name, place

    offers = sorted(offer(name) for name in systems)
    while offers[0][2] >= 0:
        _, name, place = heapq.heappop(offers)
        if (price := systems[name].prices[place]) <= left:
            left -= price
            systems[name].take(place)
        heapq.heappush(offers, offer(name))
    return files.calculate(
        **{kind: {name: one.taken[kind] for name, one in systems.items()} for kind in known}
    )
