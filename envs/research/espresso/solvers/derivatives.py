"""The forces and the stress of a solution, term by term."""

import math

import numpy as np

from ..inside.pw import Label
from .basis import Basis
from .crystal import Crystal, box, lda
from .pseudo import Grid
from .scf import Solution

_KBAR = 147105.08  # in a Ry/bohr³
_SPLIT, _REACH = 0.8, 5.2  # Ewald's parameter, and the range of his sum in real space


def label(basis: Basis, solution: Solution) -> Label:
    """In the units and signs of pw.x."""
    terms = _ions(basis.crystal), _fields(basis.crystal, solution), _states(basis, solution)
    forces, stress = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
    return Label(forces - forces.mean(0), (stress + stress.T) / 2 * _KBAR)


def _ions(crystal: Crystal) -> tuple[Grid, Grid]:
    g, z, volume = crystal.g, crystal.charges, crystal.volume
    total = z @ crystal.phases
    kernel = 4 * np.pi * np.exp(-crystal.g2 / 4 / _SPLIT) * crystal.inverse_g2
    forces = -2 * volume * z[:, None] * ((crystal.phases * total.conj() * kernel).imag @ g)
    energy = kernel * abs(total) ** 2
    stress = np.eye(3) * (energy.sum() - np.pi * (z.sum() / volume) ** 2 / _SPLIT)
    stress -= g.T * (energy * (2 * crystal.inverse_g2 + 0.5 / _SPLIT)) @ g
    images = box(_REACH * np.linalg.norm(crystal.reciprocal, axis=1) / 2 / np.pi + 0.5)
    apart = (crystal.positions[:, None] - crystal.positions) @ crystal.reciprocal.T / 2 / np.pi
    apart = ((apart - apart.round())[:, :, None] + images) @ crystal.cell
    r = np.linalg.norm(apart, axis=3)
    near = np.nonzero((r < _REACH) & (r > 1e-6))
    apart, r = apart[near], r[near]
    push = np.array([*map(math.erfc, _SPLIT**0.5 * r)]) / r
    push += 2 * (_SPLIT / np.pi) ** 0.5 * np.exp(-_SPLIT * r * r)
    push *= 2 * z[near[0]] * z[near[1]] / r**2
    np.add.at(forces, near[0], push[:, None] * apart)
    return forces, stress + apart.T * push @ apart / 2 / volume


def _fields(crystal: Crystal, solution: Solution) -> tuple[Grid, Grid]:
    """Local, Hartree and exchange-correlation terms, and the force's correction for a density
    that is not yet self-consistent."""
    density, core, inverse = solution.density, crystal.core.sum(0), crystal.inverse_g2
    whole = crystal.on_grid(density + core)
    energy, potential = lda(whole)
    xc = crystal.field(potential)
    unsettled = xc - crystal.field(lda(crystal.on_grid(solution.given + core))[1])
    unsettled += 8 * np.pi * inverse * (density - solution.given)
    overlap = crystal.local * density.conj() + crystal.core * xc.conj()
    forces = -crystal.volume * ((overlap + crystal.valence * unsettled.conj()).imag @ crystal.g)
    hartree = 4 * np.pi * abs(density) ** 2 * inverse
    pressure = (xc.conj() @ density + overlap.sum()).real - (energy * whole).mean() + hartree.sum()
    slope = crystal.radial("local", 1)
    slope += crystal.charges[:, None] * crystal.coulomb * (0.5 + 2 * inverse)
    strain = crystal.phases * (density.conj() * slope + xc.conj() * crystal.radial("core", 1))
    weights = strain.real.sum(0) - 2 * hartree * inverse
    return forces, pressure * np.eye(3) + crystal.g.T * weights @ crystal.g


def _states(basis: Basis, solution: Solution) -> tuple[Grid, Grid]:
    """Kinetic and nonlocal terms."""
    states, q = solution.states, basis.q.reshape(3, -1)
    shares = (solution.filling * basis.weights[:, None]).astype("f4")[:, None]
    overlaps = basis.projectors @ states
    weighted = overlaps.conj() * shares * basis.strengths
    stress = np.eye(3) * (weighted * overlaps).real.sum(dtype=float) / 2
    rows = iter((weighted @ states.swapaxes(1, 2)).swapaxes(0, 1))
    weights = (abs(states) ** 2 @ shares.swapaxes(1, 2))[:, :, 0]
    forces = np.zeros((len(basis.phases), 3))
    for force, phase, element in zip(forces, basis.phases, basis.crystal.elements, strict=True):
        for momentum, _, table in element.projectors:
            value, terms = basis.radial(table[0]), [next(rows) * phase]
            if momentum:
                terms += [next(rows) * phase, next(rows) * phase]
                stress += (np.real(terms) * value).reshape(3, -1) @ q.T
            term = (basis.q * terms).sum(0) if momentum else terms[0]
            force += 2 * q @ (term.imag * value).ravel()
            weights += term.real * basis.radial(table[1])
    stress += q.astype(float) * weights.ravel() @ q.T
    return forces, 2 * stress / basis.crystal.volume
