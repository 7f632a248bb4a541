"""Tabulated angular-dependent potentials (Mishin, Mehl and Papaconstantopoulos, 2005).

The truth and the deliverable both have this form. None of it is secret.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .cells import Array, Batch

FUNCTIONS = ("pair", "density", "embedding", "dipole", "quadrupole")
VOIGT = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
Tables = Mapping[str, Array]  # rows of [x, y] for some of the functions; the others are 0
# The noise of a calm cell at a noise level of 1: eV, eV/Å, and eV again for stress times volume.
ENERGY_NOISE, FORCE_NOISE, VIRIAL_NOISE = 0.02, 0.1, 0.2
CALM_FORCE, CALM_VIRIAL = 1.0, 2.0  # eV/Å and eV/atom


class Spline:
    """A natural cubic spline that goes on straight past its ends. `y` may have many columns."""

    def __init__(self, x: Array, y: Array) -> None:
        self.x, step = x, np.diff(x)
        columns, width = y.reshape(len(x), -1), step[:, None]
        chords, bends = np.diff(columns, axis=0) / width, np.zeros(columns.shape)
        if len(x) > 2:
            band = np.diag(step[:-1] + step[1:]) + np.diag(step[1:-1], 1)
            bends[1:-1] = np.linalg.solve(band + band.T, 6 * np.diff(chords, axis=0))
        slopes = chords - width * (2 * bends[:-1] + bends[1:]) / 6
        pieces = np.array(
            [columns[:-1], slopes, bends[:-1] / 2, np.diff(bends, axis=0) / width / 6]
        )
        self.pieces = pieces.reshape(4, len(step), *y.shape[1:])

    def __call__(self, at: Array) -> tuple[Array, Array]:
        """The values and the slopes."""
        inside = np.clip(at, self.x[0], self.x[-1])
        piece = np.searchsorted(self.x[1:-1], inside)
        a, b, c, d = self.pieces.take(piece, axis=1)
        shape = (-1, 1)[: a.ndim]
        t, beyond = (inside - self.x[piece]).reshape(shape), (at - inside).reshape(shape)
        slope = b + t * (2 * c + 3 * t * d)
        return a + t * (b + t * (c + t * d)) + beyond * slope, slope


def rescaled(tables: Tables, factor: float) -> dict[str, Array]:
    """The same potential, for cells whose lengths are all multiplied by `factor`."""
    powers = {"dipole": 1, "quadrupole": 2}
    return {
        name: rows if name == "embedding" else rows * [factor, factor ** -powers.get(name, 0)]
        for name, rows in tables.items()
    }


class Labels(NamedTuple):
    """What a potential gives for a batch."""

    energies: Array  # of each cell
    virials: Array  # each cell's stress times its volume, in Voigt's order
    forces: Array  # on each atom


def _sums(index: Array, values: Array, count: int) -> Array:
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    found = np.array([np.bincount(index, column, count) for column in columns], float)
    return found.T.reshape(count, *values.shape[1:])


def evaluate(tables: Tables, batch: Batch) -> Labels:
    """Energies, virials and forces."""
    first, vectors, r, atoms = batch.first, batch.vectors, batch.distances, len(batch.cell)
    energies, radial = np.zeros(atoms), np.zeros(len(r))
    pulls = np.zeros_like(vectors)  # the energy's slope by each pair's vector, but for `radial`

    def at_pairs(name: str) -> Array:
        return np.where(r <= tables[name][-1, 0], Spline(*tables[name].T)(r), 0)

    if "pair" in tables:
        value, slope = at_pairs("pair") / 2
        energies, radial = energies + _sums(first, value, atoms), radial + slope
    if "embedding" in tables:
        value, slope = at_pairs("density") if "density" in tables else np.zeros((2, len(r)))
        embedded, steepness = Spline(*tables["embedding"].T)(_sums(first, value, atoms))
        energies, radial = energies + embedded, radial + steepness[first] * slope
    if "dipole" in tables:
        value, slope = at_pairs("dipole")
        dipoles = _sums(first, value[:, None] * vectors, atoms)
        energies += (dipoles**2).sum(axis=1) / 2
        radial += slope * np.einsum("px,px->p", dipoles[first], vectors)
        pulls += value[:, None] * dipoles[first]
    if "quadrupole" in tables:
        value, slope = at_pairs("quadrupole")
        tensors = _sums(first, np.einsum("px,py->pxy", value[:, None] * vectors, vectors), atoms)
        tensors -= np.einsum("axx->a", tensors)[:, None, None] * np.eye(3) / 3
        turned = np.einsum("pxy,py->px", tensors[first], vectors)
        energies += (tensors**2).sum(axis=(1, 2)) / 2
        radial += slope * np.einsum("px,px->p", turned, vectors)
        pulls += 2 * value[:, None] * turned
    pulls += (radial / r)[:, None] * vectors
    return Labels(
        _sums(batch.cell, energies, len(batch.sizes)),
        _sums(batch.cell[first], pulls[:, VOIGT[0]] * vectors[:, VOIGT[1]], len(batch.sizes)),
        _sums(first, pulls, atoms) - _sums(batch.second, pulls, atoms),
    )


def noise(labels: Labels, batch: Batch, d: float, level: float) -> Labels:
    """The standard deviation of each label. Forces are in eV per `d`, which is in Å."""
    forces = np.bincount(batch.cell, (labels.forces**2).mean(axis=1)) / batch.sizes / d**2
    virials = (labels.virials**2).mean(axis=1) / batch.sizes**2
    grown = level * np.sqrt(1 + forces / CALM_FORCE**2 + virials / CALM_VIRIAL**2)
    summed = grown * np.sqrt(batch.sizes)
    return Labels(
        ENERGY_NOISE * summed,
        VIRIAL_NOISE * summed[:, None] * np.ones(6),
        FORCE_NOISE * d * grown[batch.cell, None] * np.ones(3),
    )
