"""Every way to order two elements on a lattice, up to a size of cell. None of this is secret."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
# Primitive vectors as rows, in units of the cubic lattice constant.
LATTICES = {
    "fcc": np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2,
    "bcc": np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1]]) / 2,
}


class Supercell(NamedTuple):
    """Its vectors are lower triangular, so its sites are the box that their diagonal spans."""

    vectors: Array  # rows, in primitive vectors
    occupations: Array  # a row of 0 and 1 for each ordering

    @property
    def sites(self) -> Array:
        """In primitive vectors."""
        return np.array([*np.ndindex(*np.diag(self.vectors))])

    def site_of(self, points: Array) -> Array:
        """Which site each lattice point is an image of."""
        for axis in (2, 1, 0):
            points = (
                points - points[..., axis, None] // self.vectors[axis, axis] * self.vectors[axis]
            )
        return np.asarray(
            np.ravel_multi_index(tuple(np.moveaxis(points, -1, 0)), np.diag(self.vectors))
        )


@functools.cache
def rotations(lattice: str) -> Array:
    """The cube's 48 operations, as they act on rows of primitive coordinates."""
    basis = LATTICES[lattice]
    signs = itertools.product((1, -1), repeat=3)
    cubic = [
        np.eye(3)[[*order]] * sign for sign in signs for order in itertools.permutations(range(3))
    ]
    return np.asarray(np.rint(basis @ np.array(cubic) @ np.linalg.inv(basis)), int)


@functools.cache
def enumerated(lattice: str, largest: int) -> list[Supercell]:
    """The distinct orderings of 2 to `largest` atoms, by Hart and Forcade's method."""
    cells = (_filled(*one) for size in range(2, largest + 1) for one in _shapes(lattice, size))
    return list(cells)


def _shapes(lattice: str, size: int) -> list[tuple[Array, Array]]:
    """Each distinct superlattice of this size, with the rotations that keep it."""
    forms = np.array(
        [
            [[a, 0, 0], [b, c, 0], [d, e, size // (a * c)]]
            for a, c in itertools.product(range(1, size + 1), repeat=2)
            if size % (a * c) == 0
            for b, d, e in itertools.product(range(a), range(a), range(c))
        ]
    )
    turns, found = rotations(lattice), []
    adjugates = np.rint(np.linalg.inv(forms) * size).astype(int)
    while len(forms):
        same = ~((forms[0] @ turns)[None] @ adjugates[:, None] % size).any(axis=(2, 3))
        found.append((forms[0], turns[same[0]]))
        forms, adjugates = forms[~same.any(axis=1)], adjugates[~same.any(axis=1)]
    return found


def _filled(vectors: Array, turns: Array) -> Supercell:
    cell = Supercell(vectors, np.empty(0))
    sites = cell.sites
    codes = np.arange(1 << len(sites))
    bits = (codes[:, None] >> np.arange(len(sites)) & 1).astype(np.float32)
    weights = np.float32(2) ** np.arange(len(sites), dtype=np.float32)
    shifted = bits @ weights[cell.site_of(sites[1:, None] + sites)].T
    moves = cell.site_of((sites @ turns)[:, None] + sites[:, None]).reshape(-1, len(sites))
    first = (bits @ weights[np.unique(moves, axis=0)].T).min(axis=1) == codes
    repeats = (shifted == codes[:, None]).any(axis=1)  # those belong to a smaller cell
    return Supercell(vectors, bits[first & ~repeats].astype(np.int8))


def as_json(lattice: str, cells: list[Supercell]) -> dict[str, Any]:
    """What the agent is given. An ordering's id is its place in the whole list."""
    firsts = itertools.accumulate((len(cell.occupations) for cell in cells), initial=0)
    described = [
        {
            "vectors": cell.vectors.tolist(),
            "sites": cell.sites.tolist(),
            "first_id": first,
            "orderings": ["".join("AB"[bit] for bit in row) for row in cell.occupations.tolist()],
        }
        for cell, first in zip(cells, firsts, strict=False)
    ]
    return {"primitive_vectors": LATTICES[lattice].tolist(), "supercells": described}


def from_json(document: dict[str, Any]) -> list[Supercell]:
    """The reverse of `as_json`."""
    return [
        Supercell(
            np.array(cell["vectors"]),
            np.array([[letter == "B" for letter in row] for row in cell["orderings"]], np.int8),
        )
        for cell in document["supercells"]
    ]


def fractions(cells: list[Supercell]) -> Array:
    """Each ordering's share of B."""
    return np.concatenate([cell.occupations.mean(axis=1) for cell in cells])


def sizes(cells: list[Supercell]) -> Array:
    """Each ordering's number of atoms."""
    return np.concatenate([np.full(len(cell.occupations), len(cell.sites)) for cell in cells])
