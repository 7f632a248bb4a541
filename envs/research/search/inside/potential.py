"""A particle's second-moment (Gupta) potential, and its files. None of this is secret."""

from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
ELEMENTS = "ABCDEF"
TAPER = 1.25, 1.65  # where an interaction starts to fade and where it ends, in r0
MASS = 60.0
_POINTS = 600


class Particle(NamedTuple):
    """How many atoms of each element there are, and a symmetric matrix of each parameter."""

    counts: Array
    A: Array  # eV
    xi: Array  # eV
    p: Array
    q: Array
    r0: Array  # Å

    @property
    def size(self) -> int:
        """The number of atoms."""
        return int(self.counts.sum())

    @property
    def spacing(self) -> float:
        """The mean distance between neighbours, roughly, in Å."""
        return float(self.counts @ np.diag(self.r0) / self.size)

    @property
    def cohesion(self) -> float:
        """The elements' mean binding energy in the bulk, roughly, in eV/atom."""
        return float(self.counts @ np.diag(12**0.5 * self.xi - 12 * self.A) / self.size)

    @property
    def mismatch(self) -> float:
        """How much the largest element is larger than the smallest, over their mean."""
        return float(2 * np.ptp(self.r0) / (self.r0.min() + self.r0.max()))

    def shuffled(self, random: np.random.Generator) -> Array:
        """Each atom's element, at random."""
        return random.permutation(np.repeat(np.arange(len(self.counts)), self.counts))


class Structure(NamedTuple):
    """An arrangement of a particle's atoms."""

    kinds: Array  # places in ELEMENTS
    positions: Array  # Å


def terms(particle: Particle, a: Any, b: Any, u: Array) -> tuple[Array, Array]:
    """The repulsion and the density that an atom of `a` gets from one of `b`, `u` r0 away."""
    t = np.clip((u - TAPER[0]) / (TAPER[1] - TAPER[0]), 0, 1)
    fade = np.maximum(1 - t * t * t * (10 - 15 * t + 6 * t * t), 0)
    repulsion = particle.A[a, b] * np.exp(particle.p[a, b] * (1 - u))
    density = particle.xi[a, b] ** 2 * np.exp(2 * particle.q[a, b] * (1 - u))
    return repulsion * fade, density * fade


def distances(one: Array, other: Array) -> Array:
    """From each point of one list to each of the other."""
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def energy(particle: Particle, structure: Structure) -> float:
    """The potential energy in eV."""
    kinds, positions = structure
    apart = distances(positions, positions)
    np.fill_diagonal(apart, np.inf)
    i, j = np.nonzero(apart < TAPER[1] * particle.r0.max())
    a, b = kinds[i], kinds[j]
    repulsion, density = terms(particle, a, b, apart[i, j] / particle.r0[a, b])
    return float(repulsion.sum() - np.sqrt(np.bincount(i, density, len(kinds))).sum())


def table(particle: Particle) -> str:
    """The potential, for LAMMPS's pair_style eam/fs."""
    count, cutoff = len(particle.counts), TAPER[1] * particle.r0.max()
    r = np.linspace(0, cutoff, _POINTS)
    rho = np.linspace(0, 40 * particle.xi.max() ** 2, _POINTS)

    def rows(values: Array) -> str:
        return ("%.8g %.8g %.8g %.8g %.8g\n" * (_POINTS // 5)) % tuple(values.tolist())

    def pair(a: int, b: int) -> tuple[Array, Array]:
        return terms(particle, a, b, r / particle.r0[a, b])

    text = f"A second-moment potential\n\n\n{count} {' '.join(ELEMENTS[:count])}\n"
    text += f"{_POINTS} {rho[1]:.12g} {_POINTS} {r[1]:.12g} {cutoff:.12g}\n"
    for a in range(count):
        text += f"{a + 1} {MASS} {particle.r0[a, a] * 2**0.5:.4f} fcc\n" + rows(-np.sqrt(rho))
        text += "".join(rows(pair(a, b)[1]) for b in range(count))
    return text + "".join(rows(2 * r * pair(a, b)[0]) for a in range(count) for b in range(a + 1))


def as_xyz(structure: Structure) -> str:
    """The text of an XYZ file."""
    atoms = zip(structure.kinds.tolist(), structure.positions.tolist(), strict=True)
    lines = (f"{ELEMENTS[kind]} {x:.5f} {y:.5f} {z:.5f}\n" for kind, (x, y, z) in atoms)
    return f"{len(structure.kinds)}\n\n" + "".join(lines)


def from_xyz(text: str, particle: Particle) -> Structure:
    """The particle in an XYZ file. ValueError if it is malformed, or has other atoms."""
    rows = [line.split() for line in text.rstrip().split("\n", particle.size + 2)[2:]]
    if len(rows) != particle.size or min(map(len, rows)) < 4:
        raise ValueError(f"it must have two lines of heading, then {particle.size} atoms")
    known = {name: n for n, letter in enumerate(ELEMENTS) for name in (letter, str(n + 1))}
    kinds = np.array([known.get(row[0], len(ELEMENTS)) for row in rows])
    if not np.array_equal(np.bincount(kinds), particle.counts):
        raise ValueError("its composition is wrong")
    try:
        positions = np.array([[float(word) for word in row[1:4]] for row in rows])
    except ValueError:
        raise ValueError("a coordinate is no number") from None
    if not (abs(positions) <= 1000).all():
        raise ValueError("a coordinate is not within 1000 Å of 0")
    return Structure(kinds, positions)
