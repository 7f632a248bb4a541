"""Equilibrium among ideal sublattice solutions of three elements. None of this is secret.

Energies are in kT for each atom. Every array's first axis counts systems, which are solved at once.
"""

from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
LEAST = 5  # at.%: a library holds no less of any element
OPEN = 0.4  # the share of a sublattice's sites that another element can enter
GRID = np.array([(a, b, 100 - a - b) for a in range(5, 95, 5) for b in range(5, 100 - a, 5)])


class Phases(NamedTuple):
    """Each phase has a sublattice for each element, which the other two can enter at a cost."""

    sites: Array  # [system, phase, sublattice]: its share of the sites, so the ideal composition
    energies: Array  # [system, phase]: of the perfect crystal
    weights: Array  # [system, phase, sublattice, element]: the Boltzmann factor of that occupant


class State(NamedTuple):
    """What is found at each point."""

    potentials: Array  # [system, element, point]
    fractions: Array  # [system, phase, point], of the atoms
    gaps: Array  # [system, phase, point]: how far a phase lies above the common tangent plane
    compositions: Array  # [system, phase, element, point]


def near_envelope(sites: Array, heights: Array, costs: Array, depth: float) -> Phases:
    """Phases at `heights` above a regular solution whose binaries reach -`depth` / 4. `costs` are
    the energies of their antisite defects, at that solution's chemical potentials."""
    slopes = depth * (sites[..., None, :] - sites[..., None])
    weights = np.exp((-costs - slopes) * (1 - np.eye(3)))
    return Phases(sites, depth * ((sites**2).sum(axis=-1) - 1) / 2 + heights, weights)


def equilibrium(phases: Phases, points: Array, softness: float, steps: int) -> State:
    """The lowest free energy at `points` (rows that sum to 1), by a primal-dual interior method.

    It ends with fraction times gap near `softness`, which rounds the corners of the phase fields.
    """
    systems, count = phases.energies.shape
    pairs = (phases.weights[..., None] * phases.weights[..., None, :]).reshape(systems, -1, 9).mT
    wanted, diagonal, fixed = points.T, np.eye(3)[:, :, None], (1 - OPEN) * phases.sites
    potentials = np.repeat(7.0 * wanted[None], systems, axis=0)
    drives, found, sums = respond(phases, potentials)
    lift = drives.max(axis=1, keepdims=True) + 0.15
    potentials, drives = potentials - lift, drives - lift
    gaps = -drives
    fractions = gaps**-2 / (gaps**-2).sum(axis=1, keepdims=True)
    for _ in range(steps):
        target = np.maximum(0.15 * (fractions * gaps).mean(axis=1, keepdims=True), softness)
        stiffness, activities = fractions / gaps, np.exp(potentials)
        pull = target / gaps + stiffness * (drives + gaps)
        held = fractions[:, :, None] * (OPEN * phases.sites[..., None]) / sums**2
        mobile = np.einsum("skn,skin->sin", fractions, found) - fixed.mT @ fractions
        matrix = np.einsum("skin,skjn->sijn", found * stiffness[:, :, None], found)
        matrix += diagonal * (mobile[:, None] + 1e-9)
        paired = (pairs @ held.reshape(systems, 3 * count, -1)).reshape(matrix.shape)
        matrix -= paired * activities[:, None] * activities[:, :, None]
        missing = wanted - np.einsum("skn,skin->sin", pull, found)
        move = np.linalg.solve(matrix.transpose(0, 3, 1, 2), missing.mT[..., None])[..., 0].mT
        rise = np.einsum("sin,skin->skn", move, found)
        narrowing, growth = drives + gaps + rise, pull + stiffness * rise - fractions
        limit = np.maximum(abs(move).max(axis=1) / 1.5, (narrowing / gaps).max(axis=1) / 0.95)
        dual = 1 / np.maximum(limit, 1)[:, None]
        primal = 1 / np.maximum((-growth / fractions).max(axis=1, keepdims=True) / 0.95, 1)
        potentials, gaps = potentials + dual * move, gaps - dual * narrowing
        fractions = fractions + primal * growth
        drives, found, sums = respond(phases, potentials)
    return State(potentials, fractions / fractions.sum(axis=1, keepdims=True), gaps, found)


def respond(phases: Phases, potentials: Array) -> tuple[Array, Array, Array]:
    """Each phase's driving force and composition, and its sublattices' partition sums."""
    systems, count = phases.energies.shape
    activities = np.exp(potentials)
    sums = (phases.weights.reshape(systems, -1, 3) @ activities).reshape(systems, count, 3, -1)
    mixing, fixed = OPEN * phases.sites, (1 - OPEN) * phases.sites
    drives = (mixing[:, :, None] @ np.log(sums))[:, :, 0] + fixed @ potentials
    found = phases.weights.mT @ (mixing[..., None] / sums) * activities[:, None]
    return drives - phases.energies[..., None], found + fixed[..., None], sums
