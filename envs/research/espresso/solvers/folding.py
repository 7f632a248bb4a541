"""A small Hamiltonian for the long waves, with the short ones folded in by Löwdin's partition.

Its eigenvectors are the first states, and its inverse is the preconditioner.
"""

import numpy as np

from . import pseudo
from .basis import Basis, adjoint
from .pseudo import Grid


def _scatterers(basis: Basis) -> tuple[Grid, Grid]:
    """The bras and strengths of the atoms' separable models."""
    x, y, z = basis.q / np.sqrt(basis.kinetic)
    d = [3**0.5 * one for one in (x * y, x * z, y * z, (x * x - y * y) / 2)] + [1.5 * z * z - 0.5]
    harmonics = [np.ones_like(x)], [x, y, z], d
    rows, strengths = [np.zeros_like(basis.phases[0])], [1.0]  # soft atoms have no term
    for phase, symbol in zip(basis.phases, basis.crystal.symbols, strict=True):
        for momentum, strength, table in pseudo.scattering(symbol):
            row = phase * basis.radial(table)
            rows += [row * one for one in harmonics[momentum]]
            strengths += [strength] * (2 * momentum + 1)
    return np.stack(rows, 1), np.array(strengths, "f4")


def _local(basis: Basis, potential: Grid, rows: int, columns: int) -> Grid:
    """The potential's matrix between the first waves."""
    shape, miller = basis.crystal.shape, basis.miller[:, :, :rows]
    reach = 2 * abs(miller).max((1, 2))
    fourier = np.fft.fftn(potential.reshape(shape), norm="forward").astype("c8")
    table = fourier[np.ix_(*(np.arange(-m, m + 1) % n for m, n in zip(reach, shape, strict=True)))]
    flat = (miller[0] * table.shape[1] + miller[1]) * table.shape[2] + miller[2]
    return np.asarray(table.take((flat + table.size // 2)[:, :, None] - flat[:, None, :columns]))


class Folded:
    """The first `long` waves are exact, the next couple to them, and all feel the atoms' models."""

    def __init__(self, basis: Basis, potential: Grid, size: float) -> None:
        self._long = long = min(int(size * (30 + 0.11 * basis.crystal.volume)), basis.counts.min())
        self._middle = middle = min(4 * long, basis.counts.min())
        self._average = float(potential.mean())
        bras, strengths = _scatterers(basis)
        both = np.concatenate([basis.projectors[:, :, :middle], bras[:, :, :middle]], 1)
        signed = np.concatenate([basis.strengths, -strengths[:, None]])
        h = _local(basis, potential, middle, long) + adjoint(both) @ (signed * both[:, :, :long])
        h[:, range(long), range(long)] += basis.kinetic[:, :long]
        self._free = (basis.used / np.maximum(basis.kinetic, 1))[:, :, None]
        self._free[:, :long] = 0
        self._tail = h[:, long:] * -self._free[:, long:middle]
        self._tail_back = adjoint(self._tail)
        coupling = bras[:, :, :long] + bras[:, :, long:middle] @ self._tail
        self._kets = adjoint(bras) * self._free
        self._bras = adjoint(self._kets)
        self._repeated = -np.linalg.inv(np.diag(1 / strengths) + bras @ self._kets)
        self._scattered = self._repeated @ coupling
        folded = h[:, :long] + self._tail_back @ h[:, long:] - adjoint(coupling) @ self._scattered
        self.levels, self._vectors = np.linalg.eigh(folded)

    def _unfolded(self, long: Grid, sources: Grid | float) -> Grid:
        states: Grid = self._kets @ (self._scattered @ long + sources)
        states[:, : self._long] = long
        states[:, self._long : self._middle] += self._tail @ long
        return states

    def states(self, bands: int) -> tuple[Grid, Grid]:
        """The lowest states, not yet orthonormal, and their energies."""
        states = self._unfolded(self._vectors[:, :, :bands], 0)
        norms = np.einsum("kwb,kwb->kb", states.conj(), states).real
        return states, self._average + (self.levels[:, :bands] - self._average) / norms

    def correction(self, residuals: Grid, energies: Grid) -> Grid:
        """What to take from states of these energies to remove their residuals."""
        sources = self._bras @ residuals
        long = residuals[:, : self._long] + adjoint(self._scattered) @ sources
        long += self._tail_back @ residuals[:, self._long : self._middle]
        levels = np.maximum(self.levels, self.levels[:, energies.shape[1], None])
        gaps = np.maximum(levels[:, :, None] - energies[:, None], 0.12).astype("f4")
        long = self._vectors @ (adjoint(self._vectors) @ long / gaps)
        return np.asarray(self._unfolded(long, self._repeated @ sources) + residuals * self._free)
