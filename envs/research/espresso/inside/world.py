"""The structures of an episode, and the hidden choice of those that the grader checks."""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .pw import Array

# Radii in Å and volumes in Å³, near those of each element's dense phases.
_RADIUS = {"B": 0.9, "Mg": 1.5, "Al": 1.33, "Si": 1.2, "As": 1.25}
_VOLUME = {"B": 7.5, "Mg": 21.0, "Al": 16.5, "Si": 16.0, "As": 19.0}
_CLOSEST = 0.88  # of the sum of two radii
_IMAGES = np.array([*itertools.product((-1, 0, 1), repeat=3)], float)
_BELOW = np.tri(3, k=-1)


@functools.lru_cache(maxsize=1)
def structures(entropy: int, sizes: tuple[int, ...], counts: tuple[int, ...]) -> dict[str, Any]:
    """Unrelated triclinic cells by name: `counts[n]` of a formula that has `sizes[n]` atoms."""
    random = np.random.default_rng(entropy)
    found: dict[str, Any] = {}
    for symbols, count in zip(_formulas(random, sizes), counts, strict=True):
        for _ in range(count):
            cell, positions = _packed(random, symbols)
            found[f"s{len(found) + 1:04d}"] = {
                "symbols": symbols,
                "cell": cell.round(4).tolist(),
                "positions": positions.round(4).tolist(),
            }
    return found


def queues(entropy: int, names: Sequence[str], counts: Sequence[int]) -> list[list[str]]:
    """Each formula's structures in a secret order. The grader checks the first that converges."""

    def rank(name: str) -> bytes:  # no random stream that the structures could give away
        return hashlib.sha256(f"{entropy} {name}".encode()).digest()

    bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
    return [sorted(names[start:end], key=rank) for start, end in bounds]


def _formulas(random: np.random.Generator, sizes: Sequence[int]) -> list[list[str]]:
    """Dealt from a deck with equally many of each element, so that episodes are equally hard."""
    elements = [*_RADIUS]
    deck = np.resize(random.permutation(len(elements)), sum(sizes))
    while True:
        hands = [
            tuple(sorted(h)) for h in np.split(random.permutation(deck), np.cumsum(sizes)[:-1])
        ]
        if len(set(hands)) == len(hands) and all(len(set(hand)) > 1 for hand in hands):
            return [[elements[n] for n in hand] for hand in hands]


def _packed(random: np.random.Generator, symbols: Sequence[str]) -> tuple[Array, Array]:
    """A random cell and positions in which no two atoms are too close."""
    radii = _CLOSEST * np.array([_RADIUS[one] for one in symbols])
    first, second = np.array([*itertools.combinations(range(len(symbols)), 2)]).T
    contact, others = (radii[first] + radii[second]) ** 2, _IMAGES.any(axis=1)
    while True:
        shape = np.eye(3) + random.uniform(-0.5, 0.5, (3, 3)) * _BELOW
        shape *= random.lognormal(0, 0.18, 3)
        volume = sum(_VOLUME[one] for one in symbols) * random.uniform(0.95, 1.25)
        cell = shape * np.cbrt(volume / shape.diagonal().prod())
        shifts = _IMAGES @ cell
        squares = (shifts**2).sum(1)
        if squares[others].min() <= (2 * radii.max()) ** 2:  # an atom touches its own image
            continue
        tries = random.random((100, len(symbols), 3))
        apart = (tries[:, first] - tries[:, second]).reshape(-1, 3)
        apart = (apart - apart.round()) @ cell
        nearest = (2 * shifts @ apart.T + squares[:, None]).min(0) + (apart**2).sum(1)
        if (fits := (nearest.reshape(100, -1) > contact).all(1)).any():
            return cell, tries[fits.argmax()] @ cell
