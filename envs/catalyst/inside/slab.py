"""A slab's geometry, whatever its cell, origin and orientation. Lengths are in Å."""

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .files import Unfit

Array = NDArray[np.float64]

# {name: [(element, position)]}, upright and binding atom first. The shapes are the G2 set's.
MOLECULES: dict[str, list[tuple[str, tuple[float, float, float]]]] = {
    **{atom: [(atom, (0, 0, 0))] for atom in "HCNO"},
    "CO": [("C", (0, 0, 0)), ("O", (0, 0, 1.15))],
    "OH": [("O", (0, 0, 0)), ("H", (0, 0, 0.98))],
    "CO2": [("C", (0, 0, 0)), ("O", (1.18, 0, 0)), ("O", (-1.18, 0, 0))],
    "H2O": [("O", (0, 0, 0)), ("H", (0.763, 0, 0.596)), ("H", (-0.763, 0, 0.596))],
    "NH3": [
        ("N", (0, 0, 0)),
        ("H", (0, 0.94, 0.388)),
        ("H", (0.814, -0.47, 0.388)),
        ("H", (-0.814, -0.47, 0.388)),
    ],
}
_DIRECTIONS = [one for one in itertools.product((0, 1, -1, 2, -2), repeat=3) if 1 in one]


class Slab(NamedTuple):
    """A substrate and its adsorbate, in one piece, with the adsorbate's face towards +z."""

    cell: Array  # the first two rows are the shortest ones in the plane
    symbols: list[str]
    places: Array
    guests: list[str]  # the adsorbate's atoms
    guest_places: Array

    @property
    def thickness(self) -> float:
        """From the slab's lowest atom to its highest, without any adsorbate."""
        return float(np.ptp(self.places[:, 2]))

    @property
    def vacuum(self) -> float:
        """The empty height between periodic images, with any adsorbate counted."""
        return float(self.cell[2, 2] - np.ptp([*self.places[:, 2], *self.guest_places[:, 2]]))

    @property
    def width(self) -> float:
        """The distance from a point to its nearest periodic image in the plane."""
        return float(np.linalg.norm(self.cell[:2], axis=1).min())

    def around(self, point: Array, places: Array, reach: int = 1) -> Array:
        """The vectors from `point` to `places` and their images in the plane: [place, image]."""
        plane = self.cell[:2]
        vectors = places - point
        vectors = vectors - np.round(vectors[:, :2] @ np.linalg.inv(plane[:, :2])) @ plane
        shifts = np.array(list(itertools.product(range(-reach, reach + 1), repeat=2))) @ plane
        return np.asarray(vectors[:, None] + shifts)

    def nearest(self, point: Array, places: Array) -> Array:
        """The vector from `point` to the nearest image of each of `places`."""
        vectors = self.around(point, places)
        return np.asarray(vectors[range(len(places)), (vectors**2).sum(axis=2).argmin(axis=1)])

    def atoms(self) -> Any:
        """The slab and its adsorbate as ASE atoms."""
        from ase import Atoms

        places = [*self.places, *self.guest_places]
        return Atoms(self.symbols + self.guests, places, cell=self.cell, pbc=True)

    def holding(self, molecule: str, point: Array) -> "Slab":
        """With the molecule's binding atom at `point`, and as much vacuum as before."""
        symbols, places = zip(*MOLECULES[molecule], strict=True)
        guest_places = np.vstack([self.guest_places, point + np.array(places)])
        found = self._replace(guests=[*self.guests, *symbols], guest_places=guest_places)
        return found.spaced(self.vacuum)

    def spaced(self, vacuum: float) -> "Slab":
        """The same slab with this much vacuum."""
        period = self.cell[2, 2] - self.vacuum + vacuum
        return self._replace(cell=np.vstack([self.cell[:2], [0, 0, period]]))


def slab_of(atoms: Any, guests: list[int] | None = None) -> Slab:
    """`guests` are the adsorbate's atoms. A slab that lies in the xy plane keeps its place."""
    inside = np.isin(np.arange(len(atoms)), guests or [], invert=True)
    if not inside.any():
        raise Unfit("it has no substrate")
    cell, bottom = _stacked(atoms.cell.minkowski_reduce()[0].array, atoms.positions[inside])
    normal = np.cross(cell[0], cell[1])
    normal /= np.linalg.norm(normal) * np.sign(normal @ cell[2])
    x = np.eye(3)[0 if abs(normal[0]) < 0.9 else 1]
    x -= x @ normal * normal
    turn = np.array([x, np.cross(normal, x), normal * np.linalg.norm(x)]).T / np.linalg.norm(x)
    cell, places = cell @ turn, atoms.positions @ turn
    floor, period = places[inside][bottom, 2], cell[2, 2]
    thickness = ((places[inside, 2] - floor + 1e-6) % period).max()
    # Cut in the middle of the vacuum, so that an adsorbate goes with the nearer face.
    places -= np.floor((places[:, 2:] - floor + (period - thickness) / 2) / period) * cell[2]
    if not inside.all() and places[~inside, 2].mean() < floor + thickness / 2:
        places[:, 2], cell[2, :2] = 2 * floor + thickness - places[:, 2], -cell[2, :2]
    cell[:2] = reduced(cell[:2]) * [1, 1, 0]
    symbols = np.array(atoms.get_chemical_symbols())
    kept, others = symbols[inside].tolist(), symbols[~inside].tolist()
    return Slab(cell, kept, places[inside], others, places[~inside])


def reduced(plane: Array) -> Array:
    """The two shortest vectors of a plane's lattice, turning anticlockwise about z."""
    short, long = sorted(plane, key=lambda one: one @ one)
    while abs(times := long @ short / (short @ short)) > 0.5 + 1e-6:
        short, long = sorted([short, long - round(times) * short], key=lambda one: one @ one)
    return np.array([short, long if np.cross(short, long)[2] >= 0 else -long])


def _stacked(cell: Array, places: Array) -> tuple[Array, int]:
    """A cell whose third vector crosses the widest gap, and the first atom beyond that gap."""
    widest, inverse = (0.0, np.zeros(3), 0), np.linalg.inv(cell)
    for direction in np.array(_DIRECTIONS):
        across = inverse @ direction
        sign = np.sign(across[np.abs(across).argmax()])  # so that it is +z, and never -z
        levels = places @ (sign * across) % 1
        order = np.argsort(levels)
        gaps = np.diff(levels[order], prepend=levels.max() - 1) / np.linalg.norm(across)
        if gaps.max() > widest[0]:
            widest = gaps.max(), sign * direction, order[gaps.argmax()]
    _, direction, bottom = widest
    third = int(np.flatnonzero(np.abs(direction) == 1)[0])
    out = cell[third] * direction[third]
    plane = [cell[axis] - direction[axis] * out for axis in range(3) if axis != third]
    return np.array([*plane, out]), int(bottom)


def adsorbate_in(atoms: Any, host: set[str], molecule: str) -> list[int]:
    """Atoms of elements that the crystal lacks, and the nearest of any element that both have."""
    symbols = atoms.get_chemical_symbols()
    found = [index for index, symbol in enumerate(symbols) if symbol not in host]
    wanted = Counter(symbol for symbol, _ in MOLECULES.get(molecule, ()))
    for symbol in host & wanted.keys() if found else ():
        if alike := [index for index, one in enumerate(symbols) if one == symbol]:
            distances = atoms.get_distances(found[0], alike, mic=True)
            found += [alike[one] for one in np.argsort(distances)[: wanted[symbol]]]
    return found
