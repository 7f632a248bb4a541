"""One Gaussian belief about the cluster expansions of all the alloys on a lattice."""

from typing import NamedTuple

import numpy as np

from ..inside import clusters, hull, orderings
from ..inside.orderings import Array
from . import files

NOISE = {"relaxed": 1.4**2, "quick": 3.2**2}  # variances, in (meV/atom)²
_SHARED = 0.8  # of an interaction's variance, between alloys of one band filling
_TILTED = 5  # pairs that may depend on composition, and may be off in a quick calculation


class Candidates:
    """A lattice's orderings, and the features of each kind of calculation of them."""

    def __init__(self, lattice: str) -> None:
        cells = files.cells_of(lattice)
        self.sizes, x = orderings.sizes(cells), orderings.fractions(cells)
        self.grid = hull.Grid(x)
        reaches = {2: 3.7, 3: 2.01, 4: 1.75}
        chosen = [one for item in reaches.items() for one in clusters.orbits(lattice, *item)]
        self.order, self.spread, self.count = clusters.shapes(chosen)
        plain, tilt = clusters.correlations(cells, chosen), x[:, None] - 0.5
        soft, hard = (clusters.waves(lattice, cells, cutoff) for cutoff in (0.45, 0.8))
        bonds = np.c_[plain, tilt * plain[:, :_TILTED]]
        strain = np.c_[soft + hard, (hard - soft)[:, 0], tilt * (soft + hard)[:, :1]] / 2
        rigid = np.c_[plain[:, :_TILTED], 1 - 4 * tilt**2]
        self.features = {
            "relaxed": np.c_[bonds, strain, 0 * rigid].astype(np.float32),
            "quick": np.c_[bonds, 0 * strain, rigid].astype(np.float32),
        }


class Belief(NamedTuple):
    """About one alloy's coefficients."""

    mean: Array
    covariance: Array


def _chemistry(among: Candidates, valences: Array) -> Array:
    """[alloy, orbit, alloy, orbit]: the covariance of the interactions, before bond strength."""
    order, spread, count = among.order, among.spread, among.count
    size = np.where(order == 2, 5 * count, np.sqrt(count) * np.where(order == 3, 9.9, 6.3))
    size = size * np.exp((1 - spread) / 0.45)
    filling, own = valences.mean(axis=1), np.eye(len(valences))
    alike = np.exp(-0.5 * (0.9 * (filling[:, None] - filling)) ** 2)
    signs = np.where(order == 3, np.tanh(valences[:, 1:] - valences[:, :1]), 1)
    curves = _SHARED * alike[..., None] * signs[:, None] * signs + (1 - _SHARED) * own[..., None]
    phases = (3.3 + 0.57 * filling[:, None]) * spread
    friedel = 5.5 * count / spread**3 * (order == 2)
    waves = np.cos(phases[:, :, None, None] - phases) * friedel[:, None, None] * friedel / 2
    short = np.einsum("stk,kl->sktl", curves, np.diag(size**2))
    return np.asarray(short + waves * (0.9 + 0.1 * own)[:, None, :, None])


def _prior(among: Candidates, elements: list[dict[str, list[float]]]) -> tuple[Array, Array]:
    """The mean [alloy, feature] and the covariance [alloy, feature, alloy, feature]."""
    valences, radii, negativities = (
        np.array([one[key] for one in elements])
        for key in ("valence", "radius", "electronegativity")
    )
    bonding, misfit = 0.6 + np.ptp(negativities, axis=1), (60 * np.ptp(radii, axis=1)) ** 2
    orbits, width = len(among.order), among.features["quick"].shape[1]
    mean = np.zeros((len(elements), width))
    covariance = np.zeros(mean.shape * 2)
    covariance[:, :orbits, :, :orbits] = (
        _chemistry(among, valences) * np.outer(bonding, bonding)[:, None, :, None]
    )
    mean[:, 0] = 6.5 * among.count[0] * bonding
    strain = slice(orbits + _TILTED, orbits + _TILTED + 5)
    mean[:, strain], mean[:, -1] = np.outer(misfit, [1, -0.12, 0, 0, 0]), 0.9 * misfit
    for n, own in enumerate(np.einsum("sisj->sij", covariance)):
        pairs = np.sqrt(np.diag(own)[:_TILTED] + mean[n, :_TILTED] ** 2)
        elastic = (misfit[n] + 0.1) * np.array([0.05, 0.25, 0.2, 0.6, 0.5])
        spreads = np.r_[np.zeros(orbits), 0.3 * pairs, elastic, 0.08 * pairs, 0.17 * misfit[n]]
        stiffness = np.r_[np.zeros(orbits), 0.2 * mean[n, orbits:]]
        own += np.diag(spreads**2) + np.outer(stiffness, stiffness)
    return mean, covariance


def beliefs(among: Candidates, names: list[str], known: dict[str, files.Known]) -> list[Belief]:
    """Of these alloys. What was calculated for one tells of those that are like it."""
    elements = files.elements()
    mean, covariance = _prior(among, [elements[name] for name in names])
    data = [
        (n, among.features[kind][number], energy, noise)
        for n, name in enumerate(names)
        for kind, noise in NOISE.items()
        for number, energy in known[kind][name].items()
    ]
    own = np.einsum("sisj->sij", covariance)
    if data:
        alloy, rows, energies, noises = map(np.array, zip(*data, strict=True))
        design = np.zeros((len(data), *mean.shape))
        design[np.arange(len(data)), alloy] = rows
        design = design.reshape(len(data), -1)
        levers = design @ covariance.reshape(mean.size, -1)
        gains = np.linalg.solve(levers @ design.T + np.diag(noises), levers)
        mean = mean + ((energies - design @ mean.ravel()) @ gains).reshape(mean.shape)
        parts = (one.reshape(-1, *mean.shape).transpose(1, 0, 2) for one in (levers, gains))
        own = own - next(parts).mT @ next(parts)
    return [Belief(*one) for one in zip(mean, own, strict=True)]
