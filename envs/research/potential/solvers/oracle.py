"""Bayesian fits, from the cells that shrink the properties' posterior error most for their price.

The candidates evolve: those that served one metal best are mutated and offered to the next. Each
round's credits go to the metals by what they would gain.
"""

import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..inside import adp, cells, properties
from ..inside.cells import Array, Cell
from . import files, model, posterior

# Tuned on train seeds. Larger cells teach no more for their price.
_KEPT, _MUTANTS, _FRESH, _LARGEST = 30, 90, 20, 4
_FIRST = 0.8  # the first round's credits, as a share of an even split


def _fresh(lattice: str, random: np.random.Generator) -> Cell:
    """A few planes of a crystal, strained, and perhaps slipped, cleaved or rattled."""
    miller = [(1, 0, 0), (1, 1, 0), (1, 1, 1), (2, 1, 1)][random.integers(4)]
    lattice = lattice if random.random() < 0.7 else str(random.choice([*cells.EDGES]))
    vectors, sites = cells.stack(lattice, miller, int(random.integers(1, _LARGEST + 1)))
    slip, gap, rattle, strain = random.random(4) * (random.random(4) < 0.5)
    vectors[2] += slip * random.random(2) @ vectors[:2] + gap * np.array(miller) / np.linalg.norm(
        miller
    )
    cell = Cell(vectors, sites + random.normal(0, 0.1 * rattle, sites.shape))
    return cell.deformed(
        np.eye(3) * random.uniform(0.93, 1.1) + random.normal(0, 0.1 * strain, (3, 3))
    )


def _mutant(cell: Cell, random: np.random.Generator) -> Cell:
    size, choice = 0.01 * 8 ** random.random(), random.random()
    vectors, sites = cell
    if choice < 0.1 and len(sites) > 1:
        return Cell(vectors, np.delete(sites, random.integers(len(sites)), axis=0))
    if choice < 0.2 and 2 * len(sites) <= _LARGEST:
        doubled = np.eye(3)[random.integers(3)]
        vectors, sites = vectors * (1 + doubled[:, None]), np.r_[sites, sites + doubled @ vectors]
    if choice < 0.45:
        return Cell(vectors, sites + random.normal(0, size, sites.shape))
    if choice < 0.6:
        return Cell(vectors + np.outer([0, 0, 1], random.normal(0, 2 * size, 3)), sites)
    if choice < 0.7:
        return cell.deformed(1 + random.normal(0, size / 2))
    return cell.deformed(np.eye(3) + random.normal(0, size / 1.5, (3, 3)))


def _allowed(cell: Cell) -> bool:
    return not cells.flaw(cell.deformed(0.9999))  # with a margin for the change of unit


class Design:
    """A metal's posterior, as it will be once the cells chosen so far are labelled."""

    def __init__(self, fitted: posterior.Posterior, suite: properties.Suite) -> None:
        self.fitted, self.suite, self.covariance = fitted, suite, fitted.covariance
        slopes = model.Slopes(fitted.model, suite.batch)(fitted.parameters, forces=False)
        self.targets = suite.matrix @ slopes

    def errors(self) -> Array:
        """The expected error of each kind of property."""
        return self.suite.by_kind(np.sqrt((self.targets @ self.covariance * self.targets).sum(1)))

    def _rows(self, pool: list[Cell]) -> Iterator[tuple[Array, Array]]:
        """For each size: the cells' places in the pool, and their Jacobians over the noise."""
        fitted, metal, batch = self.fitted, self.fitted.metal, cells.Batch(pool)
        spreads = adp.noise(adp.evaluate(fitted.tables, batch), batch, metal.d, metal.noise)
        rows = model.Slopes(fitted.model, batch)(fitted.parameters) / model.flat(spreads)[:, None]
        places = np.arange(len(pool))
        owner = np.r_[places, places.repeat(6), batch.cell.repeat(3)]
        rows, owner = rows[np.argsort(owner, kind="stable")], np.sort(owner)
        for size in np.unique(batch.sizes):
            alike = rows[batch.sizes[owner] == size].reshape(-1, 7 + 3 * size, rows.shape[1])
            yield places[batch.sizes == size], alike

    def choose(self, pool: list[Cell], credits: int) -> tuple[list[Cell], Array]:
        """Spend the credits greedily. Also returns how near each cell came to being chosen."""
        groups, prices = [*self._rows(pool)], np.array([files.price(cell) for cell in pool])
        rows = {n: one for places, alike in groups for n, one in zip(places, alike, strict=True)}
        chosen, merit, kinds = [], np.zeros(len(pool)), self.suite.kinds
        while credits >= prices.min():
            # The measure is a sum of roots, so a variance counts by the inverse of its root.
            weighted = self.targets / np.sqrt(self.errors() * np.bincount(kinds))[kinds, None]
            stakes = self.covariance @ weighted.T @ weighted @ self.covariance
            worth = np.zeros(len(pool))
            for places, alike in groups:
                turned = alike.transpose(0, 2, 1)
                spread = alike @ self.covariance @ turned + np.eye(alike.shape[1])
                gains = np.linalg.solve(spread, alike @ stakes @ turned)
                worth[places] = np.einsum("cii->c", gains) / prices[places]
            merit = np.maximum(merit, worth / worth.max())
            best = int(np.argmax(worth * (prices <= credits)))
            precision = np.linalg.inv(self.covariance) + rows[best].T @ rows[best]
            self.covariance, credits = np.linalg.inv(precision), credits - prices[best]
            chosen.append(pool[best])
            merit[best] = 2
        return chosen, merit


def _pool(lattice: str, kept: list[Cell], random: np.random.Generator) -> list[Cell]:
    new = [_fresh(lattice, random) for _ in range(_FRESH if kept else 200)]
    parents = random.integers(len(kept), size=_MUTANTS) if kept else range(0)
    return [*kept, *filter(_allowed, new + [_mutant(kept[n], random) for n in parents])]


def _shares(designs: list[Design], credits: int, rounds: int) -> Array:
    """This round's credits for each metal. Errors fall about as the root of what is spent."""
    metals = [one.fitted.metal for one in designs]
    spent = np.array([sum(map(files.price, metal.cells)) for metal in metals])
    if not spent.all():
        need = np.array([metal.noise for metal in metals]) ** 0.5
        return np.asarray(need / need.sum() * credits / rounds * _FIRST)
    need = (np.array([one.errors().mean() for one in designs]) * spent**0.5) ** (2 / 3)
    more = np.maximum(need / need.sum() * (spent.sum() + credits) - spent, 0)
    return np.asarray(more / more.sum() * credits / rounds)


def act() -> files.Call | None:
    """One round, or the last fit."""
    metals, credits, rounds = files.results()
    memory, random = Path("oracle.pickle"), np.random.default_rng(rounds)
    kept, starts = dict[str, list[Cell]](), dict[str, Array]()
    if memory.exists():
        kept, starts = pickle.loads(memory.read_bytes())
    lattices, angular = {metal.lattice for metal in metals.values()}, files.angular()
    fits = {k: posterior.Posterior(metal, angular, starts.get(k)) for k, metal in metals.items()}
    files.hand_in(metals, {name: one.tables for name, one in fits.items()})
    if not rounds:
        return None
    suites = {lattice: files.suite(lattice) for lattice in lattices}
    designs = [Design(one, suites[one.metal.lattice]) for one in fits.values()]
    chosen, purse = {}, 1e-6
    for name, design, share in zip(metals, designs, _shares(designs, credits, rounds), strict=True):
        lattice, purse = metals[name].lattice, purse + share
        pool = _pool(lattice, kept.get(lattice, []), random)
        chosen[name], merit = design.choose(pool, int(purse))
        purse -= sum(map(files.price, chosen[name]))
        if chosen[name]:
            kept[lattice] = [pool[n] for n in np.argsort(-merit)[:_KEPT]]
    memory.write_bytes(pickle.dumps((kept, {name: one.parameters for name, one in fits.items()})))
    return files.label(metals, chosen)
