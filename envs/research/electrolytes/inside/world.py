"""The hidden electrolytes, what the instruments read from them, and their best recipes."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import orders, physics
from .physics import ROOM, ZERO, Array, Dopant, Host, Pellet

_NAMES = ("Ax", "Bz", "Cy", "Dx", "Ez", "Fy", "Gx", "Hz", "Jy", "Kx", "Lz", "My")
_CALCULATED = ("solution_eV", "binding_eV", "barrier_eV_per_unit")
_SPREAD = np.array([0.07, 0.028, 0.22, 1.0, 45, 0.9])  # of a dopant's constants about their trends
_LIMITS = np.array([orders.AMOUNT, orders.AMOUNT, orders.EXCESS, orders.FURNACE], float).T


class Compound:
    """One host, and every dopant in it."""

    def __init__(self, random: np.random.Generator, charge: Array, radius: Array, habits: Array):
        normal, count = random.normal, len(charge)
        site, usual = int(random.integers(64, 81)), 10 * int(random.integers(98, 119))
        self.public = {"site_radius_pm": site, "usual_celsius": usual}
        sinters = usual + ZERO + normal(-70, 50)
        self.host = Host(
            log_prefactor=normal(11.5, 0.6),
            barrier=normal(0.29, 0.025),
            log_vacancies=normal(-4.6, 0.5),
            log_crowding=normal(-0.5, 0.5),
            best_strain=normal(0, 0.4),
            log_stiffness=normal(-2.0, 0.4),
            sinters=sinters,
            log_sintering=normal(10.8, 0.2),
            evaporates=sinters + normal(80, 45),
            log_boundary=normal(-0.7, 0.7),
            space_charge=random.uniform(0.05, 0.17),
            log_tolerance=normal(-3.7, 0.3),
        )
        misfit = radius / site - 1
        trends = np.zeros((6, count))
        trends[0], trends[1] = 0.22 + 1.2 * misfit**2 + 0.03 * charge, 0.015 + 0.022 * charge
        trends[3] = 20 * misfit
        own = 0.5 * habits[:6] + 0.87 * normal(size=(6, count))
        self.dopants = np.vstack([trends + _SPREAD[:, None] * own, charge])
        pairing = np.triu(normal(0, 0.25, (count, count)), 1)
        self.pairing = pairing + pairing.T
        # A functional errs by host, by element and by case, and does so again if it is asked again.
        error = 0.7 * normal(size=(3, 1)) + 0.4 * habits[6:] + 0.6 * normal(size=(3, count))
        self.calculated = self.dopants[:3] + _SPREAD[:3, None] * error

    def made(self, first: Any, second: Any, settings: Any, measured: float = ROOM) -> Pellet:
        """The ideal pellet. `settings` are the two dopants' mol%, the excess and the firing."""
        pair = zip((first, second), settings[:2], strict=True)
        doping = [(Dopant(*self.dopants[:, which]), amount / 100) for which, amount in pair]
        pairing = self.pairing[first, second]
        return physics.pellet(self.host, doping, settings[2] / 100, settings[3], measured, pairing)

    def of(self, recipe: Mapping[str, Any], measured: float = ROOM, hotter: float = 0) -> Pellet:
        """The same, from a recipe as the agent writes it."""
        doping = [(_NAMES.index(name), amount) for name, amount in recipe["dopants"].items()]
        (first, one), (second, other) = [*doping, (0, 0), (0, 0)][:2]
        settings = one, other, recipe["excess"], recipe["celsius"] + hotter
        return self.made(first, second, settings, measured)

    def optimum(self) -> float:
        """The highest conductivity at 25 °C, by differential evolution for every pair at once."""
        random, size = np.random.default_rng(0), 32
        first, second = (one[:, None] for one in np.triu_indices(len(self.pairing), 1))
        points = random.uniform(_LIMITS[0], _LIMITS[1], (len(first), size, 4)).transpose(2, 0, 1)
        values = self.made(first, second, points).total
        for _ in range(120):
            a, b, c = (points[..., random.permutation(size)] for _ in range(3))
            trial = np.where(random.random(points.shape) < 0.9, a + 0.6 * (b - c), points)
            trial = np.clip(trial, *_LIMITS[..., None, None])
            found = self.made(first, second, trial).total
            points, values = np.where(found > values, trial, points), np.maximum(found, values)
        return float(values.max())


class World:
    """The hosts, the supplier's list and the instruments of one episode."""

    def __init__(self, entropy: int, hosts: int, dopants: int, lead: int) -> None:
        self.entropy, random = entropy, np.random.default_rng([entropy, 0])
        charge = random.permutation(np.resize([1, 2, 1, 0], dopants))
        radius = random.permutation(np.linspace(56, 90, dopants) + random.uniform(-2, 2, dopants))
        radius, habits = radius.round(), random.normal(size=(9, dopants))
        self.catalogue = {
            name: {
                "charge": int(charge[n]),
                "radius_pm": int(radius[n]),
                "price": 10 * int(random.integers(5, 19)),
                "lead_days": int(random.integers(max(1, lead // 3), lead + 1)),
            }
            for n, name in enumerate(_NAMES[:dopants])
        }
        self.hosts = {f"H{n + 1}": Compound(random, charge, radius, habits) for n in range(hosts)}

    def calculation(self, host: str, dopant: str) -> dict[str, float]:
        """What the computer says of a dopant in a host."""
        values = self.hosts[host].calculated[:, _NAMES.index(dopant)]
        return dict(zip(_CALCULATED, values.round(3).tolist(), strict=True))

    def density(self, number: int, pellet: Mapping[str, Any]) -> float:
        """In % of the crystal's."""
        found = 100 * self._real(number, pellet).density + self._noise(2, number).normal(0, 1)
        return round(float(found), 1)

    def diffraction(self, number: int, pellet: Mapping[str, Any]) -> dict[str, float]:
        """Second phases and lattice strain, both in %."""
        real, noise = self._real(number, pellet), self._noise(3, number)
        second = 100 * real.second_phases * noise.lognormal(0, 0.12) + noise.normal(0, 0.6)
        return {
            "second_phases": round(max(float(second), 0.0), 1),
            "strain": round(float(real.strain + noise.normal(0, 0.03)), 2),
        }

    def impedance(
        self, number: int, pellet: Mapping[str, Any], celsius: float, day: int, place: int
    ) -> dict[str, float | None]:
        """The conductivities from the fitted arcs, or None for one that is out of range."""
        real, noise = self._real(number, pellet, celsius), self._noise(4, day, place)
        bulk, total = (np.array(real[:2]) + self._drift(day) + noise.normal(0, 0.025, 2)).tolist()
        return {
            "total": round(total, 2) if total > orders.FAINTEST else None,
            "bulk": round(bulk, 2) if orders.FAINTEST < bulk < orders.RESOLVED else None,
        }

    def standard(self, day: int) -> float:
        """By how much the rig reads too high, in log10."""
        return round(self._drift(day) + self._noise(5, day).normal(0, 0.02), 2)

    def _drift(self, day: int) -> float:
        return float(self._noise(6).normal(0, 0.035, day).sum())

    def _real(self, number: int, pellet: Mapping[str, Any], measured: float = ROOM) -> Pellet:
        """No two pellets are alike: their places in the furnace, shapes and boundaries differ."""
        hotter, shape, boundary = self._noise(1, number).normal(0, [5, 0.06, 0.12])
        ideal = self.hosts[pellet["host"]].of(pellet, measured, hotter)
        ratio = (10 ** (ideal.bulk - ideal.total) - 1) * 10**boundary
        bulk = ideal.bulk + shape
        return ideal._replace(bulk=bulk, total=bulk - np.log10(1 + ratio))

    def _noise(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.entropy, *key])


drawn = functools.lru_cache(maxsize=1)(World)
