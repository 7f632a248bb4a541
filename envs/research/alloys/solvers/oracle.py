"""Bayesian cluster expansions, with one budget shared out by expected gain for each atom.

A round is filled greedily. An ordering is worth what it would deepen the hull over samples of the
posterior, and in early rounds also what it would teach about the likely ground states.
"""

import heapq
import pickle
from pathlib import Path

import numpy as np

from ..inside import clusters, hull, orderings
from ..inside.orderings import Array
from . import files

# Chosen on train seeds.
TUNED = {
    "noise": 1.5,
    "learning": 1.0,
    "fade": 1.0,
    "first": 2.0,
    "many": 4.5,
    "pairs": 6.0,
    "samples": 128,
}
_SHORTLIST = 120


class Candidates:
    """A lattice's orderings, with features scaled so that each coefficient's prior is N(0, 1)."""

    def __init__(self, lattice: str) -> None:
        cells = files.cells_of(lattice)
        self.sizes, x = orderings.sizes(cells), orderings.fractions(cells)
        self.grid = hull.Grid(x)
        reaches = {2: 3.7, 3: 2.01, 4: 1.75}
        chosen = [one for item in reaches.items() for one in clusters.orbits(lattice, *item)]
        order, spread, count = np.array([(o.order, o.spread, len(o.members)) for o in chosen]).T
        decay = np.exp((1 - spread) / 0.45)
        pairs = TUNED["pairs"] * count * np.hypot(0.85 * decay, 0.7 / spread**3)
        many = TUNED["many"] * np.sqrt(count) * decay * np.where(order == 3, 1.4, 0.9)
        plain = clusters.correlations(cells, chosen)
        chemical = plain * np.where(order == 2, pairs, many)
        strain = clusters.waves(lattice, cells, 0.62)
        both = np.c_[chemical, strain * [25, 9, 7]]
        tilted = (
            (x[:, None] - 0.5) * np.c_[chemical[:, order == 2][:, :5], strain[:, 0] * 40] * 0.45
        )
        self.features = np.c_[both, tilted].astype(np.float32)
        self.prior = (7 * count[0] * plain[:, 0] + 25 * strain[:, 0]).astype(np.float32)


class System:
    """The posterior of one alloy, and its part of the round that is being filled."""

    def __init__(self, among: Candidates, known: dict[int, float], learning: float) -> None:
        self.among, self.learning, self.taken = among, learning, list[int]()
        ids, energies = np.array([*known], int), np.array([*known.values()])
        rows, noise = among.features[ids].astype(float), TUNED["noise"] ** 2
        self.covariance = np.linalg.inv(np.eye(rows.shape[1]) + rows.T @ rows / noise)
        mean = self.covariance @ rows.T @ (energies - among.prior[ids]) / noise
        random = np.random.default_rng(len(ids))
        half = random.normal(size=(int(TUNED["samples"]) // 2, len(mean)))
        drawn = mean + np.r_[half, -half] @ np.linalg.cholesky(self.covariance).T
        samples = among.prior + drawn.astype(np.float32) @ among.features.T
        self.hulls = np.repeat(among.grid.hull(ids, energies), len(samples), axis=0)
        below = np.maximum(self.hulls[0, among.grid.column].astype(np.float32) + 1 - samples, 0)
        below[:, ids] = 0
        # The likely ground states, and the cheap cells that teach the most for their price.
        promise = below.mean(axis=0) / np.sqrt(among.sizes)
        winners = [self._best_at(below, column) for column in range(1, len(among.grid.x) - 1)]
        votes = np.bincount(np.concatenate(winners), minlength=len(promise)) * promise
        cheap = np.setdiff1d(np.arange(min(len(promise), 60)), ids)
        likely = np.r_[
            np.argsort(-votes)[: _SHORTLIST // 2], np.argsort(-promise)[: _SHORTLIST // 2]
        ]
        self.ids = np.setdiff1d(np.union1d(likely, cheap), ids)
        self.samples = samples[:, self.ids] + random.normal(size=(len(samples), len(self.ids)))
        self.rows = among.features[self.ids].astype(float)
        self.stake = self._gains() if len(self.ids) else np.zeros(0)

    def _best_at(self, below: Array, column: int) -> Array:
        here = np.flatnonzero(self.among.grid.column == column)
        return np.asarray(here[below[:, here].argmax(axis=1)])

    def _gains(self) -> Array:
        """By how much each ordering would deepen the hull, on average."""
        grid = self.among.grid
        columns = grid.column[self.ids]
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
        return np.bincount(which, gained @ grid.weights, len(self.ids)) / len(self.samples)

    def best(self, affordable: int) -> tuple[float, int]:
        """The most that an atom can earn here, and that ordering's place on the shortlist."""
        sizes = self.among.sizes[self.ids]
        allowed = (sizes <= affordable) & ~np.isin(self.ids, self.taken)
        if not allowed.any():
            return 0.0, -1
        worth = self._gains()
        if self.learning:
            shared = self.rows @ self.covariance @ self.rows.T
            variances = np.diag(shared) + TUNED["noise"] ** 2
            explained = shared**2 / variances / variances[:, None]
            likely = self.stake**2 / max(self.stake @ self.stake, 1e-12)
            worth = worth + self.learning * self.stake.max() * explained @ likely
        worth = np.where(allowed, worth / sizes, -1)
        return float(worth.max()), int(worth.argmax())

    def take(self, place: int) -> None:
        """Add an ordering to the round. Its result is not known, only what it will settle."""
        grid, lever = self.among.grid, self.covariance @ self.rows[place]
        self.covariance -= np.outer(lever, lever) / (self.rows[place] @ lever + TUNED["noise"] ** 2)
        column = grid.column[self.ids[place]]
        self.hulls[:, column] = np.minimum(self.hulls[:, column], self.samples[:, place])
        self.hulls = hull.lower_hull(grid.x, self.hulls)
        self.taken.append(int(self.ids[place]))


def act() -> files.Call | None:
    """One round."""
    known, atoms, rounds = files.results()
    if not rounds:
        return None
    if not (cache := Path("candidates.pickle")).exists() or not any(known.values()):
        cache.write_bytes(pickle.dumps({name: Candidates(name) for name in orderings.LATTICES}))
    candidates = pickle.loads(cache.read_bytes())
    learning = TUNED["learning"] * ((rounds - 1) / 5) ** TUNED["fade"]
    systems = {name: System(candidates[name[:3]], one, learning) for name, one in known.items()}
    share = 1 if any(known.values()) else TUNED["first"]
    left = int(atoms * share / (rounds - 1 + share))

    def offer(name: str) -> tuple[float, str, int]:
        worth, place = systems[name].best(left)
        return -worth, name, place

    offers = sorted(offer(name) for name in systems)
    while offers and offers[0][2] >= 0:
        _, name, place = heapq.heappop(offers)
        if (size := systems[name].among.sizes[systems[name].ids[place]]) <= left:
            left -= size
            systems[name].take(place)
        heapq.heappush(offers, offer(name))
    return files.calculate({name: one.taken for name, one in systems.items()})
