"""The properties that a potential is judged on, each a weighted sum of the energies of cells.

Their definitions are public, except for the disordered snapshots that the grader draws.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import cells
from .cells import Array, Cell

# So that each kind adds about as much to the error of a good fit.
WEIGHTS = {
    "defects": 0.25,
    "surfaces": 1.5,
    "faults": 3.0,
    "elastic": 0.04,
    "phonons": 0.015,
    "structures": 2.0,
    "disorder": 2.5,
}
_STRAIN, _AMPLITUDE, _THICKNESS = 0.02, 0.01, 4.0


class Property(NamedTuple):
    """The sum of coefficient times (a cell's energy, less that of as many atoms of the crystal)."""

    kind: str
    name: str
    terms: Sequence[tuple[float, Cell]]


class Suite:
    """Properties, ready to be worked out from the energies of `batch`."""

    def __init__(self, lattice: str, listed: Sequence[Property]) -> None:
        terms = [(row, *term) for row, one in enumerate(listed) for term in one.terms]
        self.batch = cells.Batch([cells.primitive(lattice), *(cell for *_, cell in terms)])
        self.kinds = np.array([[*WEIGHTS].index(one.kind) for one in listed])
        self.matrix = np.zeros((len(listed), len(terms) + 1))  # includes the kinds' weights
        for column, (row, coefficient, _) in enumerate(terms, 1):
            self.matrix[row, column] = coefficient * WEIGHTS[listed[row].kind]
        self.matrix[:, 0] = -self.matrix @ self.batch.sizes

    def by_kind(self, errors: Array) -> Array:
        """The root mean square of each kind's errors."""
        return np.asarray(np.sqrt(np.bincount(self.kinds, errors**2) / np.bincount(self.kinds)))


def as_json(listed: Sequence[Property]) -> list[dict[str, Any]]:
    """As properties.json has them."""

    def term(coefficient: float, cell: Cell) -> dict[str, Any]:
        vectors, positions = (part.round(9).tolist() for part in cell)
        return {"coefficient": coefficient, "cell": vectors, "positions": positions}

    return [{"kind": k, "name": n, "terms": [term(*t) for t in terms]} for k, n, terms in listed]


@functools.cache
def of_crystals(lattice: str) -> list[Property]:
    """The cheap ones, which are all above 0 if the crystal is the stable one."""
    return [*_elastic(lattice), *_phonons(lattice), *_structures(lattice)]


def listed(lattice: str, random: np.random.Generator) -> list[Property]:
    """All of them. Only the disordered snapshots depend on `random`."""
    faulty = [*_defects(lattice), *_surfaces(lattice), *_faults(lattice)]
    return [*faulty, *of_crystals(lattice), *_disorder(lattice, random)]


def _name(indices: Sequence[int]) -> str:
    return "".join(map(str, indices))


def _cube(lattice: str) -> Cell:
    return cells.cubic(lattice, 2 if lattice == "fcc" else 3)


def _defects(lattice: str) -> Iterator[Property]:
    vectors, sites = _cube(lattice)  # the first two sites are nearest neighbours
    vacant = {"vacancy": sites[1:], "divacancy": sites[2:]}
    vacant["vacancy at its saddle"] = np.r_[sites[1:2] / 2, sites[2:]]
    for name, positions in vacant.items():
        yield Property("defects", name, [(1, Cell(vectors, positions))])
    for axis in (1, 0, 0), (1, 1, 0), (1, 1, 1):
        half = 0.4 * np.array([axis]) / np.linalg.norm(axis)
        crowded = cells.eased(Cell(vectors, np.r_[half, -half, sites[1:]]), 0.95)
        yield Property("defects", f"<{_name(axis)}> dumbbell", [(1, crowded)])


def _slab(lattice: str, miller: tuple[int, int, int]) -> tuple[Cell, Array, float]:
    """A thick stack of planes, with their normal and their area."""
    normal = np.cross(*cells.stack(lattice, miller, 1).vectors[:2])
    area = float(np.linalg.norm(normal))
    thick = cells.stack(lattice, miller, int(_THICKNESS * area / cells.VOLUME) + 1)
    return thick, np.array(miller) / np.linalg.norm(miller), area


def _sheared(cell: Cell, shift: Array) -> Cell:
    return Cell(cell.vectors + np.outer([0, 0, 1], shift), cell.positions)


def _surfaces(lattice: str) -> Iterator[Property]:
    for miller in (1, 0, 0), (1, 1, 0), (1, 1, 1), (2, 1, 0), (2, 1, 1):
        slab, normal, area = _slab(lattice, miller)
        opened = _sheared(slab, normal * cells.CUTOFF)
        yield Property("surfaces", f"({_name(miller)}) surface", [(0.5 / area, opened)])


def _faults(lattice: str) -> Iterator[Property]:
    slips = {
        "fcc": [((1, 1, 1), (1, 1, -2), (12, 6)), ((1, 1, 1), (1, -1, 0), (8, 4))],
        "bcc": [((1, 1, 0), (1, -1, 1), (8, 4)), ((2, 1, 1), (-1, 1, 1), (8, 4))],
    }
    for miller, direction, divisors in slips[lattice]:
        slab, _, area = _slab(lattice, miller)
        for divisor in divisors:
            shift = np.array(direction) * cells.EDGES[lattice] / divisor
            name = f"({_name(miller)}) slipped by a[{_name(direction)}]/{divisor}"
            yield Property("faults", name, [(1 / area, _sheared(slab, shift))])


def _elastic(lattice: str) -> Iterator[Property]:
    strains = {
        "bulk modulus": np.eye(3) / 3,
        "(C11 - C12)/2": np.diag([0.5, -0.5, 0]),
        "C44": np.array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]),
    }
    for name, strain in strains.items():
        both = [
            cells.primitive(lattice).deformed(np.eye(3) + s * _STRAIN * strain) for s in (1, -1)
        ]
        yield Property("elastic", name, [(_STRAIN**-2, cell) for cell in both])


def _phonons(lattice: str) -> Iterator[Property]:
    branches = {
        (1, 0, 0): [(1, 0, 0), (0, 1, 0)],
        (1, 1, 0): [(1, 1, 0), (1, -1, 0), (0, 0, 1)],
        (1, 1, 1): [(1, 1, 1), (1, -1, 0)],
    }
    for miller, polarisations in branches.items():
        for along in polarisations:
            for signs in (1, -1), (1, 1, -1, -1):
                vectors, sites = cells.stack(lattice, miller, len(signs))
                moved = sites + _AMPLITUDE * np.outer(signs, along) / np.linalg.norm(along)
                name = f"period of {len(signs)} ({_name(miller)}) planes, along [{_name(along)}]"
                term = 1 / len(signs) / _AMPLITUDE**2, Cell(vectors, moved)
                yield Property("phonons", name, [term])


def _structures(lattice: str) -> Iterator[Property]:
    hexagonal = np.array([[1, 0, 0], [0.5, 0.75**0.5, 0], [0, 0, (8 / 3) ** 0.5]])
    chains = [np.roll([x, 0, 0.5], turn) for x in (0.25, 0.75) for turn in range(3)]
    rivals = {name: cells.primitive(name) for name in cells.EDGES} | {
        "hcp": Cell(hexagonal, np.array([[0, 0, 0], [1 / 3, 1 / 3, 0.5]]) @ hexagonal),
        "A15": Cell(np.eye(3), np.array([[0, 0, 0], [0.5, 0.5, 0.5], *chains])),
        "simple cubic": Cell(np.eye(3), np.zeros((1, 3))),
    }
    for name, cell in rivals.items():
        for volume in 0.85, 1, 1.2:
            size = len(cell.positions)
            factor = (volume * size * cells.VOLUME / abs(np.linalg.det(cell.vectors))) ** (1 / 3)
            if (name, volume) != (lattice, 1):
                term = 1 / size, cell.deformed(factor)
                yield Property("structures", f"{name} at {volume} of the volume", [term])


def _disorder(lattice: str, random: np.random.Generator) -> Iterator[Property]:
    def hot() -> Cell:
        vectors, sites = cells.cubic(lattice, 2).deformed(1.02)
        return cells.eased(Cell(vectors, sites + random.normal(0, 0.09, sites.shape)), 0.87)

    def melt(volume: float, diameter: float) -> Cell:
        edge = (20 * volume * cells.VOLUME) ** (1 / 3)
        return cells.eased(Cell(np.eye(3), random.random((20, 3))).deformed(edge), diameter)

    for _ in range(2):
        drawn = {"hot crystal": hot(), "melt": melt(1.15, 0.97), "compressed melt": melt(0.8, 0.9)}
        for name, cell in drawn.items():
            yield Property("disorder", name, [(1 / len(cell.positions), cell)])
