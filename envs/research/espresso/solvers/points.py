"""Sets of k-points in crystal coordinates, with weights. Each point stands for its opposite too."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..inside.pw import Array

_NEAR = np.array([one for one in itertools.product(range(-5, 6), repeat=3) if one > (0, 0, 0)])
_TRIES = np.random.default_rng(0).random((150, 3))


def mesh(divisions: Sequence[int]) -> tuple[Array, Array]:
    """The reference's mesh, which is shifted by half a step."""
    points = (np.indices(divisions).reshape(3, -1).T + 0.5) / np.array(divisions)
    weights = np.full((len(points) + 1) // 2, 2 / len(points))
    weights[-1] /= 1 + len(points) % 2  # the middle point is its own opposite
    return points[: len(weights)], weights


def lattice(cell: Any, count: int) -> tuple[Array, Array]:
    """`count` points on a line that winds round the zone: better than a mesh of as many.

    Such a set mistakes some lattice vectors for zero. The best one makes those long.
    """
    lengths = np.linalg.norm(_NEAR @ np.array(cell), axis=1)
    nearest = np.argsort(lengths)[: 30 + 6 * count]
    order = 2 * count
    steps = (_TRIES * order).astype(int)
    cost = (steps @ _NEAR[nearest].T % order == 0) @ lengths[nearest] ** -6.0
    points = (np.arange(count)[:, None] + 0.5) * steps[cost.argmin()] / order
    return points, np.full(count, 1 / count)
