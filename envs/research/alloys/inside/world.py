"""The hidden alloys: mixed-basis cluster expansions, which follow their elements' properties."""

import functools
from typing import NamedTuple

import numpy as np

from . import clusters, orderings
from .hull import Grid
from .orderings import Array

_REACH = {2: 3.7, 3: 2.01, 4: 1.75}  # by a cluster's order, in nearest-neighbour distances
_CUTOFFS = (0.45, 0.8)
_RANGES = {"valence": (3, 10), "radius": (1.25, 1.45), "electronegativity": (1.3, 2.3)}
_SHARED = 0.85  # of an interaction's variance: the part that the band filling decides
_WAVES = 12  # in each interaction's curve against the band filling
_UNMODELLED = 1.0  # meV/atom: what relaxation adds that no expansion captures
_COARSE_MESH = 3.0  # meV/atom
_SHALLOWEST = 10.0  # meV/atom; an alloy that hardly orders is drawn again


class Alloy(NamedTuple):
    """A binary system, with the formation energy of every ordering in meV/atom."""

    lattice: str
    elements: dict[str, list[float]]  # each property, of A and of B
    energies: Array
    quick: Array  # on the ideal lattice, with a coarse mesh


class _Basis:
    def __init__(self, lattice: str, largest: int) -> None:
        cells = orderings.enumerated(lattice, largest)
        orbits = [one for item in _REACH.items() for one in clusters.orbits(lattice, *item)]
        self.order, self.spread, self.count = clusters.shapes(orbits)
        self.correlations = clusters.correlations(cells, orbits)
        self.waves = [clusters.waves(lattice, cells, cutoff) for cutoff in _CUTOFFS]
        self.x = orderings.fractions(cells)
        self.grid = Grid(self.x)


_basis = functools.cache(_Basis)


class _Law:
    """How one lattice's interactions swing with the band filling, as in tight-binding theory."""

    def __init__(self, basis: _Basis, random: np.random.Generator) -> None:
        self.basis, self.random, size = basis, random, len(basis.order)
        self.rates = random.normal(0, 0.9, (size, _WAVES))  # for each valence electron
        self.phases = random.uniform(0, 2 * np.pi, (size, _WAVES))
        self.friedel_phase = random.uniform(0, 2 * np.pi)
        self.present = self._sparse()

    def _sparse(self) -> Array:
        share = np.choose(self.basis.order - 2, [1, 0.5, 0.2])
        return np.asarray(self.random.random(len(share)) < share)

    def interactions(self, valences: list[float]) -> Array:
        """Of one alloy, for each orbit of clusters."""
        order, spread, count = self.basis.order, self.basis.spread, self.basis.count
        filling = np.mean(valences)
        curves = np.cos(self.rates * filling + self.phases).sum(axis=1) * np.sqrt(2 / _WAVES)
        # Exchanging A and B turns the sign of a triplet.
        curves *= np.where(order == 3, np.tanh(valences[1] - valences[0]), 1) * self.present
        own = self.random.normal(size=len(order)) * self._sparse()
        chemical = np.sqrt(_SHARED) * curves + np.sqrt(1 - _SHARED) * own
        chemical *= np.exp((1 - spread) / 0.45)
        phase = (3.3 + 0.57 * filling) * spread + self.friedel_phase + self.random.normal(0, 0.3)
        pairs = (5 * chemical + 5.5 * np.cos(phase) / spread**3 + 6 * (spread == 1)) * count
        return np.asarray(np.where(order == 2, pairs, 14 * chemical * np.sqrt(count)))


@functools.lru_cache(maxsize=1)
def alloys(entropy: int, systems: int, largest: int) -> dict[str, Alloy]:
    """The systems of one episode, by name."""
    random, found = np.random.default_rng(entropy), dict[str, Alloy]()
    laws = {name: _Law(_basis(name, largest), random) for name in orderings.LATTICES}
    while len(found) < systems:
        lattice = ("fcc", "bcc")[len(found) % 2]
        alloy, grid = _drawn(lattice, laws[lattice], random), laws[lattice].basis.grid
        if grid.depth(np.arange(len(alloy.energies)), alloy.energies) > _SHALLOWEST:
            found[f"{lattice}{len(found) + 1:02d}"] = alloy
    return found


def _drawn(lattice: str, law: _Law, random: np.random.Generator) -> Alloy:
    elements = {key: random.uniform(*ends, 2).round(3).tolist() for key, ends in _RANGES.items()}
    basis, tilt = law.basis, law.basis.x - 0.5
    bonding = (0.6 + np.ptp(elements["electronegativity"])) * random.lognormal(0, 0.1)
    strengths = bonding * law.interactions(elements["valence"])
    # The volume changes with composition, and the interactions with it.
    swelling = 1 + random.normal(0, 0.35) * tilt
    # Coherent layers of unequal size are strained, by more in stiff directions.
    misfit = (60 * np.ptp(elements["radius"])) ** 2 * random.lognormal(0, 0.2)
    shape = [1, random.uniform(-0.55, 0.3), random.normal(0, 0.2)]
    blend = random.random()
    layers = (blend * basis.waves[0] + (1 - blend) * basis.waves[1]) @ shape
    strain = misfit * layers * (1 + random.normal(0, 0.5) * tilt)
    relaxed = basis.correlations @ strengths * swelling + strain
    # Unrelaxed, every ordering of a composition is strained alike, and the bonds are a little off.
    rigid = basis.correlations @ (strengths * random.normal(1, 0.08, len(strengths))) * swelling
    rigid += misfit * random.uniform(0.6, 1.2) * (1 - 4 * tilt**2)
    return Alloy(
        lattice,
        elements,
        (relaxed + random.normal(0, _UNMODELLED, len(tilt))).round(2),
        (rigid + random.normal(0, _COARSE_MESH, len(tilt))).round(2),
    )
