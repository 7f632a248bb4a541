"""The standard descriptors of an ordering: cluster correlations, and long concentration waves."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from .orderings import LATTICES, Array, Supercell, rotations


class Orbit(NamedTuple):
    """Clusters that symmetry makes equal."""

    members: Array  # [cluster, point, axis], in primitive vectors; one for each translation class
    spread: float  # the mean distance between its points, in nearest-neighbour distances

    @property
    def order(self) -> int:
        """How many points each cluster has."""
        return int(self.members.shape[1])


@functools.cache
def orbits(lattice: str, order: int, reach: float) -> list[Orbit]:
    """Those of `order` points with no two over `reach` nearest-neighbour distances apart."""
    unit = LATTICES[lattice] / np.linalg.norm(LATTICES[lattice][0])
    span = range(-int(reach * 1.5), int(reach * 1.5) + 1)
    box = [point for point in itertools.product(span, repeat=3) if point > (0, 0, 0)]
    near = np.array(box)[np.linalg.norm(box @ unit, axis=1) < reach + 1e-6]
    rest = np.array([*itertools.combinations(near, order - 1)])
    clusters = np.concatenate([np.zeros_like(rest[:, :1]), rest], axis=1)
    gaps = np.linalg.norm((clusters[:, None] - clusters[:, :, None]) @ unit, axis=-1)
    fits = gaps.max(axis=(1, 2)) < reach + 1e-6
    spreads = gaps[fits].sum(axis=(1, 2)) / (order * (order - 1))
    found, seen = [], set()
    for spread, cluster in sorted(zip(spreads.round(9), clusters[fits].tolist(), strict=True)):
        if _anchored(cluster) not in seen:
            images = {_anchored(one) for one in (cluster @ rotations(lattice)).tolist()}
            found.append(Orbit(np.array(sorted(images)), float(spread)))
            seen |= images
    return found


def shapes(chosen: list[Orbit]) -> tuple[Array, Array, Array]:
    """Each orbit's order, spread and number of members."""
    return (
        np.array([one.order for one in chosen]),
        np.array([one.spread for one in chosen]),
        np.array([len(one.members) for one in chosen]),
    )


def _anchored(points: list[list[int]]) -> tuple[tuple[int, ...], ...]:
    first = min(points)
    return tuple(sorted(tuple(a - b for a, b in zip(one, first, strict=True)) for one in points))


def correlations(cells: list[Supercell], chosen: list[Orbit]) -> Array:
    """[ordering, orbit]: the mean product of spins, less what the unmixed elements would give."""
    points = np.concatenate([orbit.members.reshape(-1, 3) for orbit in chosen])
    ends = np.cumsum([orbit.members[..., 0].size for orbit in chosen])[:-1]
    blocks = []
    for cell in cells:
        size = len(cell.sites)
        masks = 1 << cell.site_of(cell.sites[:, None] + points)
        # A product of spins depends only on which sites the cluster covers an odd number of times.
        covered = [
            np.bitwise_xor.reduce(part.reshape(-1, orbit.order), axis=1)
            for part, orbit in zip(np.split(masks, ends, axis=1), chosen, strict=True)
        ]
        kinds, which = np.unique(np.concatenate(covered), return_inverse=True)
        column = np.repeat(np.arange(len(chosen)), [len(one) for one in covered])
        shares = np.zeros((len(kinds), len(chosen)))
        np.add.at(shares, (which, column), 1)
        odd = cell.occupations @ (kinds[:, None] >> np.arange(size) & 1).T.astype(float) % 2
        mean_spin = 1 - 2 * cell.occupations.mean(axis=1, keepdims=True)
        unmixed = mean_spin ** np.array([orbit.order % 2 for orbit in chosen])
        blocks.append((1 - 2 * odd) @ (shares / shares.sum(axis=0)) - unmixed)
    return np.concatenate(blocks)


def waves(lattice: str, cells: list[Supercell], cutoff: float) -> Array:
    """[ordering, 3]: the power in concentration waves, damped past `cutoff` (in 2π/a), and that
    power weighted by the cubic harmonics of order 4 and 6 of each wave's direction."""
    reciprocal = np.linalg.inv(LATTICES[lattice]).T
    around = np.array([*itertools.product(range(-2, 2), repeat=3)])
    blocks = []
    for cell in cells:
        size = len(cell.sites)
        reduced = np.rint(cell.sites[1:] @ np.linalg.inv(cell.vectors).T * size) % size / size
        images = (reduced[:, None] + around) @ reciprocal
        lengths = np.linalg.norm(images, axis=2)
        nearest = lengths < lengths.min(axis=1, keepdims=True) + 1e-9
        x, y, z = np.moveaxis((images / lengths[..., None]) ** 2, -1, 0)
        fourth = x * y + y * z + z * x
        harmonics = np.stack(
            [np.ones_like(x), 1 - 5 * fourth, 30 * x * y * z - 2.7 * fourth + 0.26]
        )
        damped = nearest * np.exp(-((lengths / cutoff) ** 2)) / nearest.sum(axis=1, keepdims=True)
        amplitudes = cell.occupations @ np.exp(2j * np.pi * cell.sites @ reduced.T) * 2 / size
        blocks.append(abs(amplitudes) ** 2 @ (harmonics * damped).sum(axis=2).T)
    return np.concatenate(blocks)
