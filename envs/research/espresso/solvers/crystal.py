"""A structure's grid for densities and potentials, and the LDA potential on it."""

import numpy as np

from ..inside.pw import Structure
from . import pseudo
from .pseudo import Grid

_BOHR = 0.529177210903  # Å
_SIZES = sorted(2**a * 3**b * 5**c for a in range(8) for b in range(5) for c in range(4))


def box(reach: Grid) -> Grid:
    """All integer triples within `reach` of zero, so ordered that reversing negates them."""
    reach = reach.astype(int)
    return np.asarray(np.indices(tuple(2 * reach + 1)).reshape(3, -1).T - reach)


def lda(density: Grid) -> tuple[Grid, Grid]:
    """Perdew and Zunger's energy for each electron, and their potential, in Ry."""
    rs = np.cbrt(3 / (4 * np.pi) / np.maximum(abs(density), 1e-10))
    exchange, root = -0.458165293283143 / rs, np.sqrt(rs)
    below = 1 + 1.0529 * root + 0.3334 * rs
    energy = -0.1423 / below
    potential = energy * (1 + 7 / 6 * 1.0529 * root + 4 / 3 * 0.3334 * rs) / below
    if (dense := rs < 1).any():
        r, log = rs[dense], np.log(rs[dense])
        energy[dense] = 0.0311 * log - 0.048 + 0.002 * r * log - 0.0116 * r
        potential[dense] = 0.0311 * log - 0.048 + (0.004 * r * log - 0.0311 - 0.0252 * r) / 3
    return 2 * (exchange + energy), 2 * (4 / 3 * exchange + potential)


class Crystal:
    """A field is a vector of Fourier coefficients, one for each of the wave vectors `g`."""

    def __init__(self, structure: Structure, cutoff: float) -> None:
        self.cutoff, self.symbols = cutoff, structure["symbols"]
        self.cell: Grid = np.array(structure["cell"]) / _BOHR
        self.positions: Grid = np.array(structure["positions"]) / _BOHR
        self.elements = [pseudo.element(one) for one in self.symbols]
        self.charges: Grid = np.array([one.charge for one in self.elements])
        self.volume = float(abs(np.linalg.det(self.cell)))
        self.reciprocal: Grid = 2 * np.pi * np.linalg.inv(self.cell).T
        limit = max(2.25 * cutoff, 36)
        miller = box(limit**0.5 * np.linalg.norm(self.cell, axis=1) / 2 / np.pi)
        self.miller: Grid = miller[((miller @ self.reciprocal) ** 2).sum(1) <= limit]
        self.g: Grid = self.miller @ self.reciprocal
        self.g2: Grid = (self.g**2).sum(1)
        self.inverse_g2: Grid = (self.g2 > 0) / np.maximum(self.g2, 1e-9)
        self.shape = tuple(next(n for n in _SIZES if n > 2 * m) for m in self.miller.max(0))
        self._half = (*self.shape[:2], self.shape[2] // 2 + 1)
        self._upper = np.flatnonzero(self.miller[:, 2] >= 0)
        self._slots = np.ravel_multi_index((self.miller[self._upper] % self.shape).T, self._half)
        place = np.sqrt(self.g2) / pseudo.STEP
        self._row, self._part = place.astype(int), place % 1
        self.phases: Grid = np.exp(-1j * (self.positions @ self.g.T)) / self.volume
        self.coulomb: Grid = 8 * np.pi * np.exp(-self.g2 / 4) * self.inverse_g2
        local = self.radial("local") - self.charges[:, None] * self.coulomb
        local[:, len(self.g) // 2] = [one.average for one in self.elements]
        # These three have a row for each atom.
        self.local: Grid = local * self.phases
        self.valence: Grid = self.radial("valence") * self.phases
        self.core: Grid = self.radial("core") * self.phases

    def radial(self, table: str, row: int = 0) -> Grid:
        """A row of each atom's table of this name, at the lengths of `g`."""
        values = np.array([getattr(one, table)[row] for one in self.elements])
        low, high = values.take(self._row, 1), values.take(self._row + 1, 1)
        return np.asarray(low + (high - low) * self._part)

    def atomic_density(self) -> Grid:
        """The sum of the free atoms' densities, with the right number of electrons."""
        density = self.valence.sum(0)
        return np.asarray(density * self.charges.sum() / self.volume / density[len(self.g) // 2])

    def on_grid(self, field: Grid) -> Grid:
        """A field's values in real space, flattened."""
        half = np.zeros(self._half, complex)
        half.ravel()[self._slots] = field[self._upper]
        return np.fft.irfftn(half, self.shape, (0, 1, 2), norm="forward").ravel()

    def field(self, values: Grid) -> Grid:
        """The reverse of `on_grid`."""
        upper = np.fft.rfftn(values.reshape(self.shape), norm="forward").ravel()[self._slots]
        field = np.empty(len(self.g), complex)
        field[-1 - self._upper], field[self._upper] = upper.conj(), upper
        return field

    def potential(self, density: Grid) -> Grid:
        """The local Kohn-Sham potential in real space."""
        electrostatic = self.on_grid(self.local.sum(0) + 8 * np.pi * self.inverse_g2 * density)
        return np.asarray(electrostatic + lda(self.on_grid(density + self.core.sum(0)))[1])

    def screening(self) -> Grid:
        """The electron gas's inverse dielectric function, which damps a step of the density."""
        fermi = (3 * np.pi**2 * self.charges.sum() / self.volume) ** (1 / 3)
        y = np.sqrt(self.g2) / 2 / fermi + 1e-9
        lindhard = 0.5 + (1 - y * y) / 4 / y * np.log(abs((1 + y) / (1 - y)))
        kernel = 8 * np.pi * self.inverse_g2 - 1.8 * np.pi / fermi**2
        return np.where(self.g2 > 0, 1 / (1 + fermi / 2 / np.pi**2 * lindhard * kernel), 0)
