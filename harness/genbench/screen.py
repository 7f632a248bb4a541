"""Rule out, many at a time, pairs of structures that pymatgen's StructureMatcher cannot fit.

At equal volumes, the matcher fits two cells of n sites only if all of this holds:

1. The first lattice has a basis whose lengths and angles are near the second's.
2. In the mean of those two cells, the sites pair off by species, and each pair's offset lies within
   a radius r of the mean offset, where r is `stol` times the cube root of the volume per site.

So all offsets lie within 2r of that of any one pair. And however the sites pair off, the mean
offset is that between the centroids, plus a lattice vector divided by n. Both can be tested without
finding the pairing. Each test errs toward "may fit", and the matcher decides what is left.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from harness.genbench.analysis import Cell

Array = Any

_SLACK = 1 + 1e-6  # on every tolerance, so that rounding cannot rule out a pair
_MOST_NUMBERS = 1 << 21  # in one array
_PAIRS = ((1, 2), (0, 2), (0, 1))  # the axes on either side of alpha, beta and gamma


class Tolerances(NamedTuple):
    """The matcher's `ltol`, `stol` and `angle_tol`."""

    length: float
    site: float
    degrees: float


class Shape(NamedTuple):
    """A cell scaled to a volume of 1, with the sites of its rarest element first."""

    symbols: tuple[str, ...]
    lattice: Array
    parameters: Array  # three lengths, and three angles in radians
    sites: Array

    @classmethod
    def of(cls, cell: Cell) -> "Shape":
        """Charges are dropped, which can only let more pairs through."""
        symbols = [one.symbol for one in cell.species]
        counts = Counter(symbols)
        order = sorted(range(len(symbols)), key=lambda i: (counts[symbols[i]], symbols[i]))
        lattice = cell.lattice / np.cbrt(abs(np.linalg.det(cell.lattice)))
        sites = np.asarray(cell.frac_coords)[order]
        return cls(tuple(symbols[i] for i in order), lattice, _parameters(lattice), sites)


class _TooMany(Exception):
    """The test would take more memory than it is worth."""


def batch_size(shape: Shape) -> int:
    """How many structures `may_fit` should get at most, to stay about as quick as one fit."""
    return max(1, min(256, (1 << 16) // len(shape.symbols) ** 2))


def may_fit(first: Shape, others: Sequence[Shape], within: Tolerances) -> list[int]:
    """The places in `others`, rising, of all for which `fit(first, other)` could be true."""
    alike = [place for place, one in enumerate(others) if one.symbols == first.symbols]
    if not alike:
        return []
    parameters = np.array([others[place].parameters for place in alike])
    try:
        owners, bases = _bases(first.lattice, parameters, within)
    except _TooMany:
        if len(alike) == 1:
            return alike
        return [place for place in alike if may_fit(first, [others[place]], within)]
    sites = np.array([others[place].sites for place in alike])
    kept = np.zeros(len(alike), bool)
    step = max(1, _MOST_NUMBERS // (16 * len(first.symbols) ** 2))
    for start in range(0, len(owners), step):
        whose, some = owners[start : start + step], bases[start : start + step]
        overlay = _Overlay(first, some, parameters[whose], sites[whose])
        kept[whose[overlay.may_coincide(within.site * _SLACK)]] = True
    return [alike[place] for place in np.flatnonzero(kept)]


def _parameters(lattices: Array) -> Array:
    lengths = np.linalg.norm(lattices, axis=-1)
    units = lattices / lengths[..., None]
    cosines = np.stack([(units[..., i, :] * units[..., j, :]).sum(-1) for i, j in _PAIRS], -1)
    return np.concatenate([lengths, np.arccos(cosines.clip(-1, 1))], -1)


def _grid(reach: Array, copies: int = 1) -> Array:
    """Each whole vector whose components are at most those of `reach` in size."""
    reach = np.floor(reach)
    if np.prod(2 * reach + 1) * 3 * copies > _MOST_NUMBERS:
        raise _TooMany
    return np.indices(2 * reach.astype(int) + 1).reshape(3, -1).T - reach


def _bases(lattice: Array, targets: Array, within: Tolerances) -> tuple[Array, Array]:
    """Each basis of the lattice that is near a target's parameters, and which target that is."""
    stretch, bend = (1 + within.length) * _SLACK, np.radians(within.degrees) * _SLACK
    radius = targets[:, :3].max() * stretch
    steps = _grid(radius * np.linalg.norm(np.linalg.inv(lattice), axis=0))
    lengths = np.linalg.norm(steps @ lattice, axis=1)
    inside = (lengths > 0) & (lengths < radius)
    steps, lengths = steps[inside], lengths[inside]
    units = steps @ lattice / lengths[:, None]
    least = np.cos(np.minimum(targets[:, 3:] + bend, np.pi)) - 1e-12
    most = np.cos(np.maximum(targets[:, 3:] - bend, 0)) + 1e-12

    def as_long(axis: int, whose: Array) -> Array:
        if len(whose) * len(steps) > _MOST_NUMBERS:
            raise _TooMany
        wanted = targets[whose, axis, None]
        return (lengths < wanted * stretch) & (lengths > wanted / stretch)

    def at_angle(angle: int, whose: Array, to: Array) -> Array:
        cosines = units[to] @ units.T
        return (cosines >= least[whose, angle, None]) & (cosines <= most[whose, angle, None])

    whose, a = np.nonzero(as_long(0, np.arange(len(targets))))
    rows, b = np.nonzero(as_long(1, whose) & at_angle(2, whose, a))
    whose, a = whose[rows], a[rows]
    rows, c = np.nonzero(as_long(2, whose) & at_angle(1, whose, a) & at_angle(0, whose, b))
    bases = steps[np.stack([a[rows], b[rows], c], 1)]
    whole = np.abs((np.cross(bases[:, 0], bases[:, 1]) * bases[:, 2]).sum(1)) == 1
    return whose[rows][whole], bases[whole]


class _Overlay:
    """The first structure in many bases, each laid over another structure in their mean cell."""

    def __init__(self, first: Shape, bases: Array, parameters: Array, sites: Array) -> None:
        self._ours, self._theirs = first.sites @ np.linalg.inv(bases), sites
        symbols, counts = first.symbols, Counter(first.symbols)
        starts = {symbol: symbols.index(symbol) for symbol in counts}
        self._partners = [slice(starts[one], starts[one] + counts[one]) for one in symbols]
        mean = (_parameters(bases @ first.lattice) + parameters) / 2
        metric = mean[:, :3, None] * mean[:, None, :3]
        for angle, (i, j) in enumerate(_PAIRS):
            metric[:, j, i] = metric[:, i, j] = metric[:, i, j] * np.cos(mean[:, 3 + angle])
        # Lengths are in units of the cube root of the volume per site, as `stol` is.
        metric /= np.cbrt(np.linalg.det(metric) / len(symbols) ** 2)[:, None, None]
        self._reciprocal = np.linalg.inv(metric)
        # The largest fractional coordinates that a vector of length 1 can have.
        self._reach = np.sqrt(self._reciprocal.diagonal(axis1=1, axis2=2))

    def may_coincide(self, radius: float) -> Array:
        """The bases in which the sites might pair off within `radius`. One may be listed twice."""
        count, anchors = len(self._partners), self._partners[0].stop
        shifts = (self._ours[:, :anchors] - self._theirs[:, :1]).reshape(-1, 3)
        which = np.arange(len(self._ours)).repeat(anchors)
        which, shifts = self._covered(which, shifts, 2 * radius, first_site=1)
        if not len(which):
            return which
        try:
            steps = _grid(count * radius * self._reach[which].max(0) + 0.5, len(which) * anchors)
        except _TooMany:
            return which
        centres = self._ours[which].mean(1) - self._theirs[which].mean(1)
        means = centres[:, None] + (np.rint((shifts - centres) * count)[:, None] + steps) / count
        return self._covered(which.repeat(len(steps)), means.reshape(-1, 3), radius, 0)[0]

    def _covered(self, which: Array, shifts: Array, radius: float, first_site: int) -> Array:
        """Those bases and shifts that bring each of their sites within `radius` of a partner."""
        used, places = np.unique(which, return_inverse=True)
        metric = self._lower_metric(used, radius)
        for site in range(first_site, len(self._partners)):
            gaps = self._ours[which, self._partners[site]]
            gaps -= (self._theirs[which, site] + shifts)[:, None]
            gaps -= np.rint(gaps)
            squares = np.einsum("ijk,ijk->ij", gaps @ metric[places], gaps)
            near = np.flatnonzero((squares <= radius**2).any(1))
            which, shifts, places = which[near], shifts[near], places[near]
            if not len(near):
                break
        return which, shifts

    def _lower_metric(self, which: Array, radius: float) -> Array:
        """Rounding finds a near image only along an axis that spans over twice the radius. Other
        axes are projected out, which can only shorten a vector."""
        long = radius * self._reach[which] * _SLACK < 0.5
        both = long[:, :, None] & long[:, None, :]
        return np.linalg.inv(np.where(both, self._reciprocal[which], np.eye(3))) * both
