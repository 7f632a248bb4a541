"""Whether a slab is a piece of a given crystal, between two planes of a given facet."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .slab import Array, Slab, reduced

STRAIN = 0.01  # the most that a lattice constant may be off
MISFIT = 0.15  # Å: the most that an atom may be off its place in the crystal
_LEVEL = 0.01  # Å: places in the crystal that differ by less are in one layer


def crystal_of(crystal: dict[str, Any], primitive: bool = False) -> Any:
    """A job's crystal as ASE atoms, in its conventional or its primitive cell."""
    from ase.spacegroup import crystal as build

    symbols, places = list(crystal["sites"]), list(crystal["sites"].values())
    cell = [crystal["a"], crystal["a"], crystal["c"], 90, 90, 90]
    return build(
        symbols, places, spacegroup=crystal["group"], cellpar=cell, primitive_cell=primitive
    )


def problem(slab: Slab, crystal: dict[str, Any], miller: list[int]) -> str | None:
    """Lay the slab over the crystal in every way that its cell allows, until its atoms fit."""
    bulk = crystal_of(crystal, primitive=True)
    cell, symbols = bulk.cell.array, np.array(bulk.get_chemical_symbols())
    normal = np.array(miller) / [crystal["a"], crystal["a"], crystal["c"]]
    normal /= np.linalg.norm(normal)
    centre = int(np.abs(slab.places[:, 2] - slab.places[:, 2].mean()).argmin())
    places = slab.nearest(slab.places[centre], slab.places)
    plane, spacing = _plane(cell, normal)
    unlike = np.array(slab.symbols)[:, None] != symbols
    for onto in _overlays(slab.cell[:2], plane, normal):
        for origin in bulk.positions[symbols == slab.symbols[centre]]:
            moved = places @ onto + origin
            offsets = (moved[:, None] - bulk.positions) @ np.linalg.inv(cell)
            errors = (offsets - np.round(offsets)) @ cell
            misfits = np.linalg.norm(errors, axis=2) + unlike
            errors = errors[range(len(moved)), misfits.argmin(axis=1)]
            spread = np.linalg.norm(errors - errors.mean(axis=0), axis=1)
            if misfits.min(axis=1).max() > 2 * MISFIT or spread.max() > MISFIT:
                continue
            depths = ((moved - errors) @ normal)[:, None] - bulk.positions @ normal
            layers = np.floor((depths.max(axis=0) + _LEVEL) / spacing)
            layers -= np.floor((depths.min(axis=0) - _LEVEL) / spacing)
            in_layer = round(_area(slab.cell[:2] @ onto) / _area(plane))
            whole = layers.sum() * in_layer == len(places) and not _doubled(slab)
            return None if whole else "a layer has a vacancy, or two atoms in one place"
    return "its atoms do not lie on that crystal, cut along that plane"


def _area(plane: Array) -> float:
    return float(np.linalg.norm(np.cross(plane[0], plane[1])))


def _doubled(slab: Slab) -> bool:
    pairs = (slab.nearest(one, slab.places[:index]) for index, one in enumerate(slab.places))
    return any((np.linalg.norm(vectors, axis=1) < 1).any() for vectors in pairs)


def _plane(cell: Array, normal: Array) -> tuple[Array, float]:
    """The shortest two lattice vectors in the plane, and the distance to the next such plane."""
    vectors = np.array(list(itertools.product(range(-6, 7), repeat=3))) @ cell
    flat = sorted(vectors[np.abs(vectors @ normal) < 1e-6], key=lambda one: one @ one)[1:]
    second = next(one for one in flat if _area(np.array([flat[0], one])) > 1e-6)
    plane = reduced(np.array([flat[0], second]))
    return plane, abs(np.linalg.det(cell)) / _area(plane)


def _overlays(sides: Array, plane: Array, normal: Array) -> Iterator[Array]:
    """The nearly rigid maps that take a slab's two sides to lattice vectors in the plane."""
    lengths = np.linalg.norm(sides, axis=1)
    reach = int(1.2 * lengths.max() / np.linalg.norm(plane[0])) + 1
    vectors = np.array(list(itertools.product(range(-reach, reach + 1), repeat=2))) @ plane
    sizes = np.linalg.norm(vectors, axis=1)
    choices = (vectors[np.abs(sizes / one - 1) <= STRAIN + 1e-4] for one in lengths)
    for pair in itertools.product(*choices):
        flat = np.linalg.solve(sides[:, :2], np.array(pair))
        stretches = np.linalg.svd(flat, compute_uv=False)
        if np.abs(stretches - 1).max() <= STRAIN + 1e-4:
            for face in (1, -1):
                yield np.vstack([flat, face * stretches.mean() * normal])
