"""Choose which element goes on which site, with a lattice model that allows for relaxation.

Around a relaxed structure, each bond keeps its strain when its elements change, and works against
its present tension. A harmonic network of the nearest bonds gives what the misfit then costs.
"""

import numpy as np
from scipy import linalg, sparse

from ..inside.potential import TAPER, Array, Particle, Structure, distances, terms


class Model:
    """The energy of an ordering on a structure's sites, up to a constant.

    For occupations c[element, site], it is onsite·c + c·bonds·c / 2 + d·elastic·d / 2, where d is
    the sum over elements of `growth` times c. `caution` scales the cost of misfit.
    """

    def __init__(self, particle: Particle, structure: Structure, caution: float) -> None:
        self.particle, self.kinds = particle, structure.kinds
        kinds, x = structure
        size, elements = len(kinds), np.arange(len(particle.counts))
        apart = distances(x, x)
        i, j = np.nonzero(np.triu(apart < (TAPER[1] - 0.1) * particle.spacing, 1))
        a, b, r, n = kinds[i], kinds[j], apart[i, j], np.arange(len(i))
        u = r / particle.r0[a, b]
        repulsion, density = terms(particle, elements[:, None, None], elements[:, None], u)
        around = [np.bincount(i, d[b, n], size) + np.bincount(j, d[a, n], size) for d in density]
        root = np.sqrt(np.array(around) + 1e-3)
        slope = 0.5 / root[:, None, i] + 0.5 / root[None, :, j]
        pairs = 2 * repulsion - slope * density
        ends = (terms(particle, a, b, (r + step) / particle.r0[a, b]) for step in (-0.01, 0.01))
        shorter, longer = (2 * one - slope[a, b, n] * other for one, other in ends)
        springs = np.maximum((shorter + longer - 2 * pairs[a, b, n]) / 1e-4, 0.1) * caution
        pairs -= (longer - shorter) / 0.02 * (particle.r0[:, :, None] * u - r)
        rows, columns = np.broadcast_arrays(
            elements[:, None, None] * size + i, elements[:, None] * size + j
        )
        upper = sparse.csr_array(
            (pairs.ravel().astype(np.float32), (rows.ravel(), columns.ravel())),
            shape=(root.size, root.size),
        )
        self.bonds, near = upper + upper.T, u < 1.2
        self.elastic = _misfit(x, i[near], j[near], springs[near])
        radii = np.diag(particle.r0) / 2
        self.growth = (radii[:, None] - radii[kinds]).astype(np.float32)
        self.onsite = (np.diag(self.elastic) * self.growth**2 / 2 - root / 2).astype(np.float32)
        np.fill_diagonal(self.elastic, 0)

    def field(self, occupations: Array) -> Array:
        """[element, site]: its energy there, among these occupations of the other sites."""
        chemical = (self.bonds @ occupations.ravel()).reshape(occupations.shape)
        strain = self.elastic @ (self.growth * occupations).sum(axis=0)
        return np.asarray(self.onsite + chemical + self.growth * strain)

    def occupations(self, kinds: Array) -> Array:
        """[element, site]: 1 where it is."""
        return np.asarray(kinds == np.arange(len(self.onsite))[:, None], np.float32)


def _misfit(x: Array, i: Array, j: Array, springs: Array) -> Array:
    """The second derivatives of a relaxed network's energy by its atoms' radii."""
    size, along = len(x), x[i] - x[j]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    axes = np.arange(3)
    columns = np.c_[3 * i[:, None] + axes, 3 * j[:, None] + axes, 3 * size + i, 3 * size + j]
    values = np.c_[along, -along, np.ones((len(i), 2))] * np.sqrt(springs)[:, None]
    stretch = sparse.csr_array(
        (values.ravel().astype(np.float32), columns.ravel(), np.arange(len(i) + 1) * 8),
        shape=(len(i), 4 * size),
    )
    whole, cut = (stretch.T @ stretch).toarray(), 3 * size
    whole[np.arange(cut), np.arange(cut)] += 0.02  # pins the free motions
    factor = linalg.cholesky(whole[:cut, :cut], lower=True, check_finite=False)
    relief = linalg.solve_triangular(factor, whole[:cut, cut:], lower=True, check_finite=False)
    return np.ascontiguousarray(whole[cut:, cut:] - relief.T @ relief)


def annealed(model: Model, heat: float, random: np.random.Generator, turns: int = 60) -> Array:
    """An ordering from noisy mean-field annealing, which starts at kT = `heat` in eV."""
    counts, now = model.particle.counts, model.occupations(model.kinds)
    noise = random.normal(0, 0.5, (turns, *now.shape)).astype(np.float32)
    field, wanted = model.field(now), counts[:, None].astype(np.float32)
    potentials = (field - field.mean(axis=0)).mean(axis=1, keepdims=True)
    for kt, jolt in zip(np.geomspace(heat, 0.006, turns).tolist(), noise, strict=True):
        logs = (potentials - model.field(now)) / kt + jolt
        weights = np.exp(np.maximum(logs - logs.max(axis=0), -30))
        for _ in range(3):  # Sinkhorn's iteration keeps the composition
            weights /= weights.sum(axis=0)
            lack = wanted / weights.sum(axis=1, keepdims=True)
            weights *= lack
            potentials += kt * np.log(lack)
        now += 0.5 * (weights - now)
    kinds, left = np.full(now.shape[1], -1), counts.tolist()
    for flat in np.argsort(-now, axis=None).tolist():
        element, site = divmod(flat, len(kinds))
        if left[element] and kinds[site] < 0:
            kinds[site], left[element] = element, left[element] - 1
    return _descended(model, kinds, potentials)


def _descended(model: Model, kinds: Array, potentials: Array) -> Array:
    """After the best swap among the least settled sites, again and again while one pays."""
    size, sites = len(kinds), np.arange(len(kinds))
    for _ in range(15):
        now = model.occupations(kinds)
        field = model.field(now) - potentials
        costs = field - field[kinds, sites] + 99 * now
        new = np.argpartition(costs, 60, axis=None)[:60]
        element, site = np.divmod(new, size)
        old = kinds[site] * size + site
        grown = model.growth.flat[new] - model.growth.flat[old]
        changed = model.bonds[new] - model.bonds[old]
        coupling = (changed[:, new] - changed[:, old]).toarray()
        coupling += model.elastic[site[:, None], site] * grown * grown[:, None]
        fits = element[:, None] == kinds[site]
        change = (costs.flat[new][:, None] + costs.flat[new] + coupling) * (fits & fits.T)
        if change.min() > -1e-4:
            break
        pair = [*divmod(change.argmin(), len(new))]
        kinds[site[pair]] = element[pair]
    return kinds
