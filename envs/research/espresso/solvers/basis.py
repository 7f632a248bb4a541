"""The plane waves of all k-points, and the Hamiltonian's action on states made of them."""

import numpy as np

from . import pseudo
from .crystal import Crystal
from .pseudo import Grid


def adjoint(matrices: Grid) -> Grid:
    """The conjugate transpose of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)


class Basis:
    """Each point's waves by rising energy, padded to one length. States have the shape
    (points, waves, bands)."""

    def __init__(self, crystal: Crystal, points: Grid, weights: Grid) -> None:
        self.crystal, self.weights = crystal, weights
        k = (points - points.round()) @ crystal.reciprocal
        near = crystal.g2 <= (crystal.cutoff**0.5 + np.linalg.norm(k, axis=1).max()) ** 2
        energy = crystal.g2[near] + 2 * k @ crystal.g[near].T + (k * k).sum(1)[:, None]
        self.counts: Grid = (energy <= crystal.cutoff).sum(1)
        order = np.argsort(energy, 1)[:, : self.counts.max()]
        self.used: Grid = np.arange(order.shape[1]) < self.counts[:, None]
        order = np.where(self.used, order, order[:, :1])
        self.kinetic: Grid = np.take_along_axis(energy, order, 1).clip(1e-12).astype("f4")
        self.miller: Grid = crystal.miller[near].T.take(order, 1)
        self.q: Grid = (crystal.g[near].T.take(order, 1) + k.T[:, :, None]).astype("f4")
        place = np.sqrt(self.kinetic) / pseudo.STEP
        self._row, self._part = place.astype(int), place - np.floor(place)
        angles = np.tensordot(crystal.positions.astype("f4"), self.q, 1)
        norm = self.used.astype("f4") / crystal.volume**0.5
        self.phases: Grid = (np.cos(angles) + 1j * np.sin(angles)) * norm
        rows, strengths = [], []
        for phase, element in zip(self.phases, crystal.elements, strict=True):
            for momentum, strength, table in element.projectors:
                row = phase * self.radial(table[0])
                rows += [*(row * self.q)] if momentum else [row]
                strengths += [strength] * (2 * momentum + 1)
        self.projectors: Grid = np.stack(rows, 1)  # as bras
        self.strengths: Grid = np.array(strengths, "f4")[:, None]
        self._kets = adjoint(self.projectors)
        # The waves fill a small box, so three matrix products beat a padded FFT.
        corner = self.miller - self.miller.min(2, keepdims=True)
        self._box = tuple(corner.max((1, 2)) + 1)
        self._slots = np.ravel_multi_index(tuple(corner), self._box)
        self._dft = [
            np.exp(2j * np.pi / n * np.outer(range(m), range(n))).astype("c8")
            for m, n in zip(self._box, crystal.shape, strict=True)
        ]

    def radial(self, table: Grid) -> Grid:
        """A table's values at the length of each wave vector."""
        low = table.take(self._row)
        return np.asarray(low + (table[1:].take(self._row) - low) * self._part)

    def on_grid(self, states: Grid) -> list[Grid]:
        """Each point's states in real space, as (bands, grid), but for a common phase."""
        found = []
        for state, slots, count in zip(states, self._slots, self.counts, strict=True):
            values = np.zeros((np.prod(self._box), states.shape[2]), "c8")
            values[slots[:count]] = state[:count]
            for matrix in self._dft:
                values = values.reshape(len(matrix), -1).T @ matrix
            found.append(values.reshape(states.shape[2], -1))
        return found

    def density(self, on_grid: list[Grid], filling: Grid) -> Grid:
        """The density field of states that hold `filling` electrons each."""
        shares = (filling * self.weights[:, None] / self.crystal.volume).astype("f4")
        squares = sum(w @ np.square(s.view("f4")) for w, s in zip(shares, on_grid, strict=True))
        return self.crystal.field(np.reshape(squares, (-1, 2)) @ np.ones(2))

    def hamiltonian(self, states: Grid, on_grid: list[Grid], potential: Grid) -> Grid:
        """The Hamiltonian times the states."""
        result = self._kets @ (self.strengths * (self.projectors @ states))
        result += self.kinetic[:, :, None] * states
        scaled = (potential / len(potential)).astype("c8")
        back = [matrix.conj() for matrix in self._dft[::-1]]
        for out, state, slots, count in zip(result, on_grid, self._slots, self.counts, strict=True):
            values = state * scaled
            for matrix in back:
                values = matrix @ values.reshape(-1, matrix.shape[1]).T
            out[:count] += values.reshape(-1, len(state)).take(slots[:count], 0)
        return np.asarray(result)
