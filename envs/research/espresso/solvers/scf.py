"""Iterate the states, their occupations and the density together towards self-consistency."""

import math
from typing import NamedTuple

import numpy as np

from .basis import Basis, adjoint
from .folding import Folded
from .pseudo import Grid

_X = np.linspace(-6, 6, 4801)
_ERFC = np.array([*map(math.erfc, _X)])
_HISTORY = 6


class Solution(NamedTuple):
    """The last iterate."""

    states: Grid
    filling: Grid
    given: Grid  # the density that made the potential
    density: Grid  # that of the states


def _filled(basis: Basis, energies: Grid, smearing: float) -> tuple[Grid, float]:
    """Each state's electrons and the Fermi level, by Newton's method within a bracket."""
    electrons = basis.crystal.charges.sum()
    low, high = energies.min() - 0.2, energies.max() + 0.2
    fermi = np.sort(energies.ravel())[int(electrons / 2 * len(energies)) - 1]
    for _ in range(50):
        x = (energies - fermi) / smearing
        filling = np.interp(x, _X, _ERFC)
        if abs(excess := basis.weights @ filling.sum(1) - electrons) < 1e-6:
            break
        low, high = (low, fermi) if excess > 0 else (fermi, high)
        slope = basis.weights @ np.exp(-np.minimum(x * x, 50)).sum(1) * 2 / np.pi**0.5 / smearing
        fermi -= excess / (slope + 1e-12)
        if not low < fermi < high:
            fermi = (low + high) / 2
    return filling, float(fermi)


def _packed(*parts: Grid) -> Grid:
    return np.concatenate([part.ravel() for part in parts], dtype="c8").view("f4")


def _mixed(results: list[Grid], errors: list[Grid]) -> Grid:
    """Pulay's combination of the last results: the one whose error is least."""
    overlap = np.array([[a @ b for a in errors[-_HISTORY:]] for b in errors[-_HISTORY:]], float)
    scale = np.diag(overlap) ** -0.5
    regular = overlap * scale * scale[:, None] + 1e-4 * np.eye(len(scale))
    shares = scale * np.linalg.solve(regular, scale)
    return np.asarray((shares / shares.sum()).astype("f4") @ results[-_HISTORY:]).view("c8")


def _level_error(basis: Basis, change: Grid, above: Grid, filling: Grid, matter: Grid) -> Grid:
    """A change of the bands' matrix, weighted by how far it would move electrons."""
    shift = (np.einsum("kbb->kb", change).real * matter).sum() / matter.sum()
    gaps = np.maximum(abs(above[:, :, None] - above[:, None]), 0.05)
    response = abs(filling[:, :, None] - filling[:, None]) / gaps
    response += 20 * np.exp(-(above[:, :, None] ** 2 + above[:, None] ** 2) / 0.006)
    weight = np.sqrt(0.3 * response * basis.weights[:, None, None])
    return np.asarray((change - shift * np.eye(above.shape[1])) * weight)


def solve(basis: Basis, given: Grid, steps: int, smearing: float, size: float = 0.7) -> Solution:
    """Take `steps` steps from the density `given`. `size` scales the folded Hamiltonian."""
    crystal, screening = basis.crystal, basis.crystal.screening()
    metric = np.sqrt(crystal.volume * 4 * np.pi * (crystal.inverse_g2 + 0.1) * screening)
    folded = Folded(basis, crystal.potential(given), size)
    levels = folded.levels[:, : int(crystal.charges.sum() + 1) // 2 + 3].astype(float)
    reach = _filled(basis, levels, smearing)[1] + 2 * smearing + 0.01 * steps
    states, energies = folded.states(int((levels < reach).sum(1).max()))
    unit = np.eye(energies.shape[1])
    matrix = (energies[:, :, None] * unit).astype("c8")
    results: list[Grid] = []
    errors: list[Grid] = []
    while True:
        norms, axes = np.linalg.eigh(adjoint(states) @ states)
        energies, turn = np.linalg.eigh(matrix)
        states = states @ (axes * norms[:, None] ** -0.5 @ adjoint(axes) @ turn)
        filling, fermi = _filled(basis, energies.astype(float), smearing)
        on_grid = basis.on_grid(states)
        density = basis.density(on_grid, filling)
        if len(results) == steps:
            return Solution(states, filling, given, density)
        following, bras, back = (
            given + screening * (density - given),
            adjoint(states),
            adjoint(turn),
        )
        residuals = basis.hamiltonian(states, on_grid, crystal.potential(following))
        within = bras @ residuals
        residuals -= states @ within
        step = folded.correction(residuals, energies)
        step -= states @ (bras @ step)
        within -= adjoint(residuals) @ step
        within, above = (within + adjoint(within)) / 2, energies - fermi
        matter = basis.weights[:, None] * (1.00001 - np.tanh((above - 0.02) / 0.03))
        moved = step @ (np.sqrt(matter).astype("f4")[:, :, None] * back)
        moved *= np.sqrt(basis.kinetic + 0.5)[:, :, None]
        change = _level_error(basis, within - energies[:, :, None] * unit, above, filling, matter)
        errors.append(_packed(moved, turn @ change @ back, (density - given) * metric))
        results.append(_packed((states - step) @ back, turn @ within @ back, following))
        parts = np.split(_mixed(results, errors), [states.size, states.size + matrix.size])
        states, matrix = parts[0].reshape(states.shape), parts[1].reshape(matrix.shape)
        given = parts[2].astype(complex)
