"""Few k-points that sample a cell's zone better than a regular mesh of as many."""

import itertools
from typing import Any

import numpy as np

_NEAR = np.array([one for one in itertools.product(range(-5, 6), repeat=3) if one > (0, 0, 0)])


def lattice(cell: Any, count: int) -> str:
    """The card for `count` points on a line that winds round the zone, and their opposites.

    Such a set mistakes some lattice vectors for zero. The best one makes those long.
    """
    lengths = np.linalg.norm(_NEAR @ cell, axis=1)
    nearest = np.argsort(lengths)[: 20 * count]
    order = 2 * count
    steps = np.random.default_rng(0).integers(order, size=(400, 3))
    cost = (steps @ _NEAR[nearest].T % order == 0) @ lengths[nearest] ** -6.0
    points = (np.arange(count)[:, None] + 0.5) * steps[cost.argmin()] / order
    rows = ("{:.8f} {:.8f} {:.8f} 1".format(*one) for one in (points + 0.5) % 1 - 0.5)
    return "\n".join(["K_POINTS crystal", str(count), *rows])
