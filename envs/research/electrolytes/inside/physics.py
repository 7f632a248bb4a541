"""Textbook laws for a doped, sintered ion conductor. The constants of each host are not here.

Every field may be an array, and they broadcast. Energies are in eV, and amounts are fractions.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
BOLTZMANN, ZERO, ROOM = 8.617333e-5, 273.15, 25.0


class Host(NamedTuple):
    """The constants of an undoped compound. Those named `log_` are natural logarithms."""

    log_prefactor: Any  # of conductivity times temperature, in S K/cm
    barrier: Any
    log_vacancies: Any
    log_crowding: Any  # how much vacancies hinder each other
    best_strain: Any  # in %: the lattice at which the bottleneck fits the mobile ion
    log_stiffness: Any  # of the barrier against strain
    sinters: Any  # the temperature in K at which half of the pores close
    log_sintering: Any  # its activation temperature
    evaporates: Any  # the temperature in K at which 6% of the mobile ion is lost
    log_boundary: Any  # resistance of clean boundaries over that of the grains, at 25 °C
    space_charge: Any  # what a boundary adds to the barrier
    log_tolerance: Any  # the amount of second phases that begins to block the boundaries


class Dopant(NamedTuple):
    """The constants of one dopant in one host."""

    solution: Any  # its heat of solution
    binding: Any  # to a vacancy
    barrier: Any  # the change of the migration barrier for each unit dissolved
    swelling: Any  # strain in % for each unit dissolved
    flux: Any  # the shift of the sintering temperature, in K
    segregation: Any  # the change of `log_boundary` when it covers the boundaries
    charge: Any  # vacancies made by each dissolved atom


class Pellet(NamedTuple):
    """What can be measured. Conductivities are log10 of S/cm."""

    bulk: Any
    total: Any
    density: Any
    second_phases: Any
    strain: Any


def lost(host: Host, celsius: Any) -> Any:
    """The share of the mobile ion that evaporates in a firing."""
    rate = 0.06 * np.exp(24000 * (1 / host.evaporates - 1 / (celsius + ZERO)))
    return rate / (1 + rate)


def pellet(
    host: Host,
    doping: Sequence[tuple[Dopant, Any]],
    excess: Any,
    celsius: Any,
    measured: Any = ROOM,
    pairing: Any = 0.0,
) -> Pellet:
    """A pellet with two (dopant, amount), fired at `celsius` and held at `measured` °C.

    `pairing` is what the two dopants together add to the barrier, for each unit of both.
    """
    fired, thermal = celsius + ZERO, BOLTZMANN * (measured + ZERO)
    vacancies, barrier, sinters = np.exp(host.log_vacancies), host.barrier, host.sinters
    boundary, traps, strain, undissolved = host.log_boundary, 0.0, 0.0, 0.0
    for dopant, amount in doping:
        saturation = (amount * np.exp(dopant.solution / (BOLTZMANN * fired))) ** 2
        dissolved = amount / np.sqrt(np.sqrt(1 + saturation * saturation))
        coverage = amount / (amount + 0.03)  # Langmuir and McLean
        undissolved = undissolved + amount - dissolved
        vacancies = vacancies + dopant.charge * dissolved
        traps = traps + 4 * dissolved * np.exp(dopant.binding / thermal)
        barrier, pairing = barrier + dopant.barrier * dissolved, pairing * dissolved
        strain = strain + dopant.swelling * dissolved
        sinters = sinters + dopant.flux * coverage
        boundary = boundary + dopant.segregation * coverage
    barrier = barrier + pairing + np.exp(host.log_crowding) * vacancies**2
    misfit = np.exp(host.log_stiffness) * (strain - host.best_strain) ** 2
    barrier = barrier + misfit / (1 + misfit / 0.25)
    carriers = vacancies * np.maximum(1 - vacancies, 0.01) / (1 + traps)

    progress = np.exp(np.exp(host.log_sintering) * (1 / sinters - 1 / fired))
    loss = lost(host, celsius)
    pores = 1 - (0.985 - 0.38 / (1 + progress)) * (1 - 0.7 * loss)
    balance = excess - loss  # too little decomposes the host, and too much stays as a salt
    second = 1.2 * undissolved + 0.9 * np.sqrt(balance**2 + 0.008**2) - 0.35 * balance
    second = second / (1 + second)
    grain = np.cbrt(1 + progress / 8)

    # Bruggeman's law for what does not conduct, and the brick-layer model for the boundaries.
    carriers = carriers * ((1 - pores) * (1 - second)) ** 1.5 / (measured + ZERO)
    bulk = host.log_prefactor + np.log(carriers) - barrier / thermal
    boundary = boundary + host.space_charge * (1 / thermal - 1 / (BOLTZMANN * (ROOM + ZERO)))
    blocked = (1 + second / np.exp(host.log_tolerance)) ** 2
    total = bulk - np.log(1 + np.exp(boundary + 9 * pores) * blocked / grain)
    return Pellet(bulk / np.log(10), total / np.log(10), 1 - pores, second, strain)
