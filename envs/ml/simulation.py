"""Formation energies from a model whose parameters the seed draws. No published energy goes in.

A disguise would not do. Whoever remembers the public table can undo renamed elements, a change of
scale or an added function from the training rows, and then knows each target's remainder exactly.

The model has the form of Miedema's. Unlike elements attract by their difference in
electronegativity, and repel by their difference in size. A third term is for the filling of a band.
"""

import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from .inside.chemistry import ELEMENTS, counts_of

_STRUCTURE = 0.04  # eV/atom: the scatter of ground states, which no formula foretells
_POLYMORPH = 0.12  # eV/atom: how far another polymorph lies above the ground state, on average


class _Element(NamedTuple):
    pull: float  # electronegativity
    size: float  # the logarithm of the radius
    electrons: float


def _trend(random: Random) -> dict[str, float]:
    """A shift of about 1 for each element. Neighbours in the periodic table get similar ones."""
    waves = [
        (random.gauss(0, 0.5), random.gauss(0, 0.3), random.uniform(0, math.tau)) for _ in range(8)
    ]
    return {
        symbol: sum(math.cos(down * period + across * group + at) for down, across, at in waves) / 2
        + random.gauss(0, 0.3)
        for symbol, (_, period, group, _, _) in ELEMENTS.items()
    }


class World:
    """One seed's chemistry. In an `alien` one, each element behaves like some other."""

    def __init__(self, random: Random, alien: bool = False) -> None:
        pulls, sizes, electrons = (_trend(random) for _ in range(3))
        self._elements = {
            symbol: _Element(
                (pull or 2.2) + 0.08 * pulls[symbol],
                math.log(radius) + 0.05 * sizes[symbol],
                group + 0.5 * electrons[symbol],
            )
            for symbol, (_, _, group, pull, radius) in ELEMENTS.items()
        }
        if alien:
            shuffled = random.sample(list(self._elements.values()), len(ELEMENTS))
            self._elements = dict(zip(ELEMENTS, shuffled, strict=True))
        self._attraction, self._repulsion = random.uniform(10, 13), random.uniform(0.5, 1.5)
        self._band_width, self._band_depth = random.uniform(7, 10), random.uniform(0.25, 0.35)
        self._band_start = random.uniform(0, math.tau)

    def energies(self, polymorphs: Sequence[str], random: Random) -> list[float]:
        """In eV/atom, for all the crystals of one composition. One of them is the ground state."""
        ground = self._smooth(polymorphs[0]) + random.gauss(0, _STRUCTURE)
        above = [0.0, *(random.expovariate(1 / _POLYMORPH) for _ in polymorphs[1:])]
        random.shuffle(above)
        return [round(ground + one, 4) for one in above]

    def _smooth(self, formula: str) -> float:
        """It is 0 for a pure element."""
        counts = counts_of(formula)
        atoms = sum(counts.values())
        parts = [(count / atoms, self._elements[symbol]) for symbol, count in counts.items()]
        energy = self._band(sum(share * one.electrons for share, one in parts))
        energy -= sum(share * self._band(one.electrons) for share, one in parts)
        for (x, a), (y, b) in itertools.combinations(parts, 2):
            ionicity = 1 - math.exp(-((a.pull - b.pull) ** 2) / 4)
            energy += (
                x * y * (self._repulsion * (a.size - b.size) ** 2 - self._attraction * ionicity)
            )
        return energy

    def _band(self, electrons: float) -> float:
        return self._band_depth * math.cos(
            math.tau * electrons / self._band_width + self._band_start
        )
