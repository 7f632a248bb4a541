"""The hidden alloys: mixed-basis cluster expansions with random interactions."""

import functools
from typing import NamedTuple

import numpy as np

from . import clusters, orderings
from .hull import Grid
from .orderings import Array

_REACH = {2: 3.7, 3: 2.01, 4: 1.75}  # by a cluster's order, in nearest-neighbour distances
_CUTOFFS = (0.45, 0.8)
_UNMODELLED = 1.0  # meV/atom: what relaxation adds that no expansion captures
_SHALLOWEST = 10.0  # meV/atom; an alloy that hardly orders is drawn again


class Alloy(NamedTuple):
    """A binary system, with the formation energy of every ordering in meV/atom."""

    lattice: str
    energies: Array


class _Basis:
    def __init__(self, lattice: str, largest: int) -> None:
        cells = orderings.enumerated(lattice, largest)
        self.orbits = [one for item in _REACH.items() for one in clusters.orbits(lattice, *item)]
        self.correlations = clusters.correlations(cells, self.orbits)
        self.waves = [clusters.waves(lattice, cells, cutoff) for cutoff in _CUTOFFS]
        self.x = orderings.fractions(cells)
        self.grid = Grid(self.x)


_basis = functools.cache(_Basis)


@functools.lru_cache(maxsize=1)
def alloys(entropy: int, systems: int, largest: int) -> dict[str, Alloy]:
    """The systems of one episode, by name."""
    random, found = np.random.default_rng(entropy), dict[str, Alloy]()
    while len(found) < systems:
        lattice = ("fcc", "bcc")[len(found) % 2]
        basis = _basis(lattice, largest)
        energies = _energies(basis, random).round(2)
        if basis.grid.depth(np.arange(len(energies)), energies) > _SHALLOWEST:
            found[f"{lattice}{len(found) + 1:02d}"] = Alloy(lattice, energies)
    return found


def _energies(basis: _Basis, random: np.random.Generator) -> Array:
    order = np.array([one.order for one in basis.orbits])
    spread = np.array([one.spread for one in basis.orbits])
    count = np.array([len(one.members) for one in basis.orbits])
    # Pairs: a short-ranged chemical part, and the Friedel oscillations of a metal.
    friedel = np.cos(random.uniform(5, 9) * spread + random.uniform(0, 2 * np.pi)) / spread**3
    chemical = random.normal(size=len(order)) * np.exp((1 - spread) / random.uniform(0.3, 0.6))
    pairs = (5 * chemical + random.uniform(2, 9) * friedel + 6 * (spread == 1)) * count
    # Many-body terms are sparse, and strong in some alloys only.
    present = random.random(len(order)) < np.where(order == 3, 0.5, 0.2)
    many = present * random.normal(size=len(order)) * np.exp((1 - spread) / 0.45) * np.sqrt(count)
    strengths = np.where(order == 2, pairs, many * random.uniform(4, 13))
    # The volume changes with composition, and the interactions with it.
    tilt = basis.x - 0.5
    ordering = basis.correlations @ strengths * (1 + random.normal(0, 0.35) * tilt)
    # Coherent layers of unequal size are strained, by more in stiff directions.
    shape = [1, random.uniform(-0.55, 0.3), random.normal(0, 0.2)]
    blend = random.random()
    layers = (blend * basis.waves[0] + (1 - blend) * basis.waves[1]) @ shape
    strain = random.uniform(0, 9) ** 2 * layers * (1 + random.normal(0, 0.5) * tilt)
    noise = random.normal(0, _UNMODELLED, len(tilt))
    return np.asarray(random.lognormal(0, 0.3) * (ordering + strain) + noise)
