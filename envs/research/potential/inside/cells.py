"""Periodic cells and their neighbours. None of this is secret.

Lengths are in units of a metal's `d`, the spacing that fcc would have at its crystal's density,
so one cell serves every metal.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
CUTOFF, CLOSEST, THINNEST, LARGEST = 1.9, 0.7, 0.4, 64
VOLUME = 0.5**0.5  # of an atom in the crystal
EDGES = {"fcc": (4 * VOLUME) ** (1 / 3), "bcc": (2 * VOLUME) ** (1 / 3)}
_PRIMITIVE = {"fcc": (1 - np.eye(3)) / 2, "bcc": 0.5 - np.eye(3)}
_BASES = {"fcc": [[0, 0, 0], *_PRIMITIVE["fcc"]], "bcc": [[0, 0, 0], [0.5, 0.5, 0.5]]}


class Cell(NamedTuple):
    """Atoms that repeat in all three directions."""

    vectors: Array  # rows
    positions: Array  # Cartesian

    def deformed(self, matrix: Array | float) -> "Cell":
        """With each row multiplied by a matrix, or by a number."""
        return Cell(np.dot(self.vectors, matrix), np.dot(self.positions, matrix))

    def heights(self) -> Array:
        """The distances between opposite faces."""
        return np.asarray(1 / np.linalg.norm(np.linalg.inv(self.vectors), axis=0))


def primitive(lattice: str) -> Cell:
    """The crystal's cell of one atom."""
    return Cell(_PRIMITIVE[lattice] * EDGES[lattice], np.zeros((1, 3)))


def cubic(lattice: str, repeats: int) -> Cell:
    """A cube of the crystal, with its first atom at the origin."""
    corners = np.indices([repeats] * 3).reshape(3, -1).T
    sites = (corners[:, None] + np.array(_BASES[lattice])).reshape(-1, 3)
    return Cell(np.eye(3) * repeats, sites).deformed(EDGES[lattice])


@functools.cache
def _planes(lattice: str, miller: tuple[int, int, int]) -> Array:
    """Two shortest vectors in a lattice plane, and the shortest step to the next one."""
    points = _shifts(3, 3, 3) @ primitive(lattice).vectors
    points = points[np.argsort(np.linalg.norm(points, axis=1).round(9), kind="stable")][1:]
    height = (points @ miller).round(9)
    flat = points[height == 0]
    second = flat[np.linalg.norm(np.cross(flat[0], flat), axis=1) > 1e-6][0]
    step = points[height == height[height > 0].min()][0]
    return np.array([flat[0], second * (1 if second @ flat[0] > -1e-9 else -1), step])


def stack(lattice: str, miller: tuple[int, int, int], layers: int) -> Cell:
    """The crystal as lattice planes of one atom each, which the first two vectors span."""
    *plane, step = _planes(lattice, miller)
    sideways = np.rint(layers * step @ np.linalg.pinv(plane)) @ plane
    return Cell(np.array([*plane, layers * step - sideways]), np.arange(layers)[:, None] * step)


def eased(cell: Cell, diameter: float) -> Cell:
    """A cubic cell after its atoms have pushed each other apart, as soft spheres."""
    edge, positions = cell.vectors[0, 0], cell.positions
    for _ in range(30):
        gaps = positions[:, None] - positions
        gaps -= edge * np.rint(gaps / edge)
        distances = np.sqrt(np.einsum("ijx,ijx->ij", gaps, gaps)) + 1e-9
        push = np.maximum(diameter / distances - 1, 0)
        positions = positions + 0.3 * np.einsum("ij,ijx->ix", push, gaps)
    return Cell(cell.vectors, positions)


@functools.cache
def _shifts(*reach: int) -> Array:
    return np.array([*itertools.product(*(range(-n, n + 1) for n in reach))], float)


def neighbours(cell: Cell) -> tuple[Array, Array, Array]:
    """Every ordered pair within the cutoff: both atoms, and the vector to the second."""
    size, gaps = len(cell.positions), cell.positions - cell.positions[:, None]
    gaps = (gaps - np.rint(gaps @ np.linalg.inv(cell.vectors)) @ cell.vectors).reshape(-1, 3)
    shifts = _shifts(*(CUTOFF / cell.heights() + 0.5).astype(int).tolist()) @ cell.vectors
    squares = (gaps**2).sum(axis=1)[:, None] + 2 * gaps @ shifts.T + (shifts**2).sum(axis=1)
    squares[:: size + 1, len(shifts) // 2] = np.inf  # no atom is its own neighbour
    pair, image = np.nonzero(squares < CUTOFF**2)
    return pair // size, pair % size, gaps[pair] + shifts[image]


def flaw(cell: Cell) -> str:
    """Why the calculator refuses this cell, or nothing if it takes it."""
    if abs(np.linalg.det(cell.vectors)) < len(cell.positions) * VOLUME * CLOSEST**3:
        return "has too small a volume for its atoms"
    if cell.heights().min() < THINNEST:
        return f"has opposite faces under {THINNEST} d apart"
    if ((neighbours(cell)[2] ** 2).sum(axis=1) < CLOSEST**2).any():
        return f"has atoms under {CLOSEST} d apart"
    return ""


class Batch:
    """The atoms and the pairs of many cells, numbered in one run."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.sizes = np.array([len(cell.positions) for cell in cells])
        self.cell = np.repeat(np.arange(len(cells)), self.sizes)  # of each atom
        first, second, vectors = zip(*map(neighbours, cells), strict=True)
        offsets = np.repeat(np.cumsum(self.sizes) - self.sizes, [len(one) for one in first])
        self.first, self.second = np.concatenate(first) + offsets, np.concatenate(second) + offsets
        self.vectors = np.concatenate(vectors)
        self.distances = np.linalg.norm(self.vectors, axis=1)
