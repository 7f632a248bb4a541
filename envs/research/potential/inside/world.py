"""The hidden metals: second-moment potentials with Friedel oscillations, random smooth parts in
every function, and angular terms."""

import functools
from typing import NamedTuple

import numpy as np

from . import adp, cells, properties
from .cells import Array

_R = np.linspace(cells.CLOSEST, cells.CUTOFF, 25)
_ROOTS = np.linspace(0, 2.4, 25)  # of the density, which is 1 in the crystal
_TAPER = np.sin(np.pi / 2 * np.minimum((cells.CUTOFF - _R) / 0.5, 1)) ** 2


class Metal(NamedTuple):
    """Only its tables are secret. They are in units of `d`, which is in Å."""

    lattice: str
    d: float
    noise: float
    tables: adp.Tables


@functools.lru_cache(maxsize=1)
def metals(entropy: int, count: int, angular: bool) -> dict[str, Metal]:
    """The metals of one episode, by name."""
    random, found = np.random.default_rng([entropy, 0]), dict[str, Metal]()
    while len(found) < count:
        lattice = "bcc" if angular and len(found) % 2 else "fcc"
        tables, suite = _tables(lattice, angular, random), _screen(lattice)
        values = suite.matrix @ adp.evaluate(tables, suite.batch).energies
        if values.min() > 0.005:  # else the crystal is unstable, or a rival lies lower
            d, noise = round(random.uniform(2.5, 3.2), 3), round(2 ** random.uniform(-1, 1), 2)
            found[f"{lattice}{len(found) + 1:02d}"] = Metal(lattice, d, noise, tables)
    return found


@functools.cache
def _screen(lattice: str) -> properties.Suite:
    return properties.Suite(lattice, properties.of_crystals(lattice))


@functools.cache
def _shells(lattice: str) -> Array:
    return np.asarray(cells.Batch([cells.primitive(lattice)]).distances)


def _smooth(x: Array, length: float, random: np.random.Generator) -> Array:
    """A random function of unit variance, which varies over `length`."""
    phases = np.outer(x, random.normal(0, 1 / length, 32)) + random.uniform(0, 2 * np.pi, 32)
    return np.asarray(np.cos(phases).sum(axis=1) / 4)


def _tables(lattice: str, angular: bool, random: np.random.Generator) -> adp.Tables:
    r, shells = _R, _shells(lattice)
    binding, rough = 2 * 4 ** random.random(), random.lognormal(0, 0.3)
    density = _TAPER * np.exp(random.uniform(3, 5.5) * (1 - r) + 0.2 * _smooth(r, 0.25, random))
    density /= adp.Spline(r, density)(shells)[0].sum()
    embedding = -1.3 * _ROOTS ** random.uniform(0.9, 1.5)
    embedding += 0.06 * rough * _ROOTS * _smooth(_ROOTS, 0.4, random)
    friedel = np.cos(random.uniform(7, 12) * r + random.uniform(0, 2 * np.pi))
    pair = random.uniform(0, 0.03) * friedel + 0.012 * rough * _smooth(r, 0.13, random)
    pair, wall = _TAPER * pair / r**3, _TAPER * np.exp(random.uniform(7, 11) * (1 - r))
    # The wall is as high as leaves the crystal without pressure.
    virials = shells @ adp.Spline(r, np.c_[pair / 2, density, wall / 2])(shells)[1]
    steepness = adp.Spline(_ROOTS**2, embedding)(np.ones(1))[1][0]
    pair -= wall * (virials[0] + steepness * virials[1]) / virials[2]
    tables = {
        "pair": np.c_[r, binding * pair],
        "density": np.c_[r, density],
        "embedding": np.c_[_ROOTS**2, binding * embedding],
    }
    for name, power, size in (("dipole", 1, 0.07), ("quadrupole", 2, 0.1)) if angular else ():
        shape = (1 + 0.6 * _smooth(r, 0.25, random)) * _TAPER * np.exp(2 * (1 - r)) / r**power
        tables[name] = np.c_[r, size * binding**0.5 * shape]
    return tables
