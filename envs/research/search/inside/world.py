"""The particles of the pool, and how an episode draws and disguises some of them."""

import functools
from random import Random
from typing import NamedTuple

import numpy as np

from . import pool
from .potential import Array, Particle, Structure, energy

# The sizes rise with the place in a pool, so a level draws from a range of places.
_PLACES, _SIZES = (0, 16, 40, 63), (40, 90, 220, 380)


class Entry(NamedTuple):
    """A particle of an episode."""

    particle: Particle
    start: Structure
    idle: float  # the energy of `start`, in eV
    best: float  # the lowest that is known


def original(split: str, place: int) -> Particle:
    """A particle of the pool. A change here needs a new pool."""
    random = Random(f"search {split} {place}")  # unlike NumPy's, this stream never changes

    def uniform(low: float, high: float, count: int = 1) -> Array:
        return np.array([low + (high - low) * random.random() for _ in range(count)])

    def mixed(values: Array) -> Array:
        return np.asarray((values[:, None] + values) / 2)

    size = int(np.interp(place, _PLACES, _SIZES) * uniform(0.96, 1.04)[0])
    count = 4 if place < _PLACES[1] else 5 + place % 2
    shares = uniform(1, 3, count)
    counts = (size * shares / shares.sum()).astype(int)
    counts[0] += size - counts.sum()
    radii = uniform(0, 1, count)
    mismatch = uniform(0.10, 0.28)  # between the largest element and the smallest
    r0 = mixed(2.7 * (1 + mismatch * ((radii - radii.min()) / np.ptp(radii) - 0.5)))
    p = mixed(uniform(9.3, 12.5) + uniform(-0.6, 0.6, count))
    q = mixed(uniform(2.2, 4.0) + uniform(-0.35, 0.35, count))
    # Most unlike pairs attract, and no ordering can satisfy them all.
    affinity = np.triu(uniform(-0.04, 0.12, count**2).reshape(count, count), 1)
    cohesion = mixed(uniform(3.15, 3.85, count)) * (1 + affinity + affinity.T)
    return Particle(counts, cohesion * q / (p - q) / 12, cohesion * p / (p - q) / 12**0.5, p, q, r0)


def disguised(particle: Particle, random: np.random.Generator) -> tuple[Particle, float]:
    """The same problem in other units and labels, and the factor on each of its energies."""
    order = random.permutation(len(particle.counts))
    A, xi, p, q, r0 = (matrix[np.ix_(order, order)] for matrix in particle[1:])
    factor, length = random.uniform(0.85, 1.15), random.uniform(0.92, 1.08)
    return Particle(particle.counts[order], A * factor, xi * factor, p, q, r0 * length), factor


def ball(particle: Particle, random: np.random.Generator) -> Structure:
    """A round piece of a random fcc solution, not relaxed."""
    grid = np.indices((15, 15, 15)).reshape(3, -1).T - 7
    sites = grid[grid.sum(axis=1) % 2 == 0] - random.random(3)
    nearest = sites[np.argsort((sites**2).sum(axis=1))[: particle.size]]
    return Structure(particle.shuffled(random), (nearest * particle.spacing / 2**0.5).round(5))


@functools.lru_cache(maxsize=1)
def entries(entropy: int, split: str, systems: int, first: int, last: int) -> dict[str, Entry]:
    """The particles of one episode by name, from the places `first` to `last` of the pool."""
    random, found = np.random.default_rng(entropy), dict[str, Entry]()
    for place in random.choice(np.arange(first, last + 1), systems, replace=False).tolist():
        particle, factor = disguised(original(split, place), random)
        start = ball(particle, random)
        best = pool.BEST[split][place] * factor
        found[f"p{len(found) + 1:02d}"] = Entry(particle, start, energy(particle, start), best)
    return found
