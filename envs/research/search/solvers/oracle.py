"""Race the structural motifs against each other, then refine the leaders.

Shapes come from a lattice gas, and orderings from a lattice model with elastic relaxation, so that
LAMMPS relaxes only promising structures. Short anneals find the reconstructions that no motif has.
"""

import time
from typing import Protocol

import numpy as np

from ..inside.potential import Particle, Structure
from . import engine, ordering, shapes

Found = tuple[float, Structure]  # a relaxed structure after its energy
# How often each move is tried. Tuned on train particles.
MOVES = {"carve": 2.0, "reorder": 3.0, "resurface": 0.7, "bake": 1.0}


class Engine(Protocol):
    """What the search needs of a simulation code."""

    def relax(self, structure: Structure, force: float = ...) -> Found:
        """The nearest minimum."""

    def anneal(self, structure: Structure, hot: float, cold: float, steps: int) -> Structure:
        """Molecular dynamics from one kT to another."""


class Search:
    """The best structure so far that descends from each motif, and the moves that improve it."""

    def __init__(self, particle: Particle, code: Engine, random: np.random.Generator) -> None:
        self.particle, self.code, self.random = particle, code, random
        self.best: dict[str, Found] = {}

    def ordered(self, structure: Structure, heat: float, caution: float = 1.15) -> Found:
        """A new ordering of a relaxed structure's sites. `heat` is kT over the cohesion."""
        model = ordering.Model(self.particle, structure, caution)
        kinds = ordering.annealed(model, heat * self.particle.cohesion, self.random)
        return self.code.relax(Structure(kinds, structure.positions))

    def polished(self, found: Found) -> Found:
        """Ordered again for as long as it gains much, and is in the running."""
        lead = min(map(_energy, self.best.values()), default=-np.inf)
        gain = 0.001 * (total := self.particle.cohesion * self.particle.size)
        while gain > 0.0003 * total and found[0] < lead + 2.5 * gain:
            new = self.ordered(found[1], 0.012)
            gain, found = found[0] - new[0], min(found, new, key=_energy)
        return found

    def carve(self, motif: str) -> Found:
        """A new shape of the motif. It relaxes as one element, since disorder would warp it."""
        radii, size = np.diag(self.particle.r0), self.particle.size
        middle = abs(radii - self.particle.spacing).argmin()
        sites = shapes.carve(motif, size, self.random) * radii[middle] * 0.98
        pure = self.code.relax(Structure(np.full(size, middle), sites), 0.5)[1]
        return self.polished(self.ordered(pure, 0.04))

    def reorder(self, motif: str) -> Found:
        """A new ordering."""
        heat, caution = self.random.uniform(0.006, 0.025), self.random.uniform(0.9, 1.7)
        return self.ordered(self.best[motif][1], heat, caution)

    def resurface(self, motif: str) -> Found:
        """The best of a few moves of surface atoms."""
        found = self.best[motif]
        for _ in range(4):
            moved = shapes.resurfaced(found[1], self.particle.spacing, self.random)
            found = min(found, self.code.relax(moved), key=_energy)
        return found

    def bake(self, motif: str, steps: int = 500) -> Found:
        """Warmed until its surface moves."""
        unit, hot = self.particle.cohesion, self.random.uniform(0.014, 0.020)
        warm = self.code.anneal(self.best[motif][1], hot * unit, 0.012 * unit, steps)
        found = self.code.relax(warm, 0.3)
        return self.polished(min(found, self.ordered(found[1], 0.012), key=_energy))

    def keep(self, motif: str, found: Found) -> None:
        """Make it the motif's best, if it is."""
        self.best[motif] = min(self.best.get(motif, found), found, key=_energy)

    def run(self, end: float) -> Found:
        """Search until that `time.process_time()`. Ever fewer motifs stay in the race."""
        began = time.process_time()
        # Close packing rarely survives a large mismatch.
        for motif in shapes.MOTIFS[: 2 if self.particle.mismatch > 0.2 else 4]:
            if not self.best or time.process_time() < end:
                self.keep(motif, self.carve(motif))
        odds = np.array([*MOVES.values()])
        while (now := time.process_time()) < end:
            spread = 0.0012 * self.particle.cohesion * self.particle.size
            luck = self.random.gumbel(size=len(self.best)) * spread * (end - now) / (end - began)
            motif = [*self.best][np.argmin([*map(_energy, self.best.values())] - luck)]
            move = self.random.choice([*MOVES], p=odds / odds.sum())
            self.keep(motif, getattr(self, move)(motif))
        return self.code.relax(min(self.best.values(), key=_energy)[1], 0.02)


def _energy(found: Found) -> float:
    return found[0]


def difficulty(particle: Particle) -> float:
    """How much time a particle is worth. Mismatch leads off the lattices, where search is slow."""
    return particle.size * particle.mismatch


def act() -> None:
    """The whole search."""
    lammps, random = engine.Lammps(), np.random.default_rng(0)
    for name, particle, end in engine.schedule(difficulty):
        lammps.load(name, particle)
        engine.hand_in(name, Search(particle, lammps, random).run(end)[1])
