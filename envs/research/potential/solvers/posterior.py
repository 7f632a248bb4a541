"""Gaussian-process priors on a metal's five functions, and a Laplace posterior."""

import functools

import numpy as np

from ..inside import adp, cells
from ..inside.cells import Array
from . import files, model

_R = np.linspace(cells.CLOSEST, cells.CUTOFF, 25)
_ROOTS = np.linspace(0, 2.4, 25)
_TAPER = np.sin(np.pi / 2 * np.minimum((cells.CUTOFF - _R) / 0.5, 1)) ** 2


def _columns(mean: Array, covariance: Array, count: int, scale: Array) -> Array:
    """The mean, and the prior's leading modes when measured against `scale`."""
    scale = np.maximum(scale, 1e-3)
    variances, modes = np.linalg.eigh(covariance / np.outer(scale, scale))
    return np.asarray(np.c_[mean, scale[:, None] * modes[:, -count:] * variances[-count:] ** 0.5])


def _kernel(x: Array, size: Array, length: float) -> Array:
    return np.asarray(np.outer(size, size) * np.exp(-(((x[:, None] - x) / length) ** 2) / 2))


def prior(binding: float, angular: bool) -> model.Model:
    """For a metal that is bound by about this many eV. Each parameter's prior is N(0, 1)."""
    r, s = _R, _ROOTS
    wall, tail = 0.06 * _TAPER * np.exp(9 * (1 - r)), _TAPER / r**3
    pair = _kernel(r, 0.018 * tail, 0.12) + _kernel(r, 0.55 * wall, 0.8)
    density = _TAPER * np.exp(4.2 * (1 - r)) / 14
    varied = _kernel(r, 0.18 * density, 0.25) + _kernel(r, 0.7 * (r - 1.03) * density, 10)
    embedding = -1.3 * s**1.2
    bent = _kernel(s, 0.06 * s, 0.4) + _kernel(s, 0.12 * embedding, 10)
    bent += _kernel(s, 0.18 * embedding * np.log(s + 1e-9), 10)
    functions = {
        "pair": (r, binding * _columns(wall, pair, 13, np.hypot(tail, 5 * wall))),
        "density": (r, _columns(density, varied, 6, density * r**2)),
        "embedding": (s**2, binding * _columns(embedding, bent, 7, 0.3 + s**3)),
    }
    for name, power, size in (("dipole", 1, 0.07), ("quadrupole", 2, 0.1)) if angular else ():
        shape = size * binding**0.5 * _TAPER * np.exp(2 * (1 - r)) / r**power
        functions[name] = r, _columns(shape, _kernel(r, 0.6 * shape, 0.25), 6, shape * r**2)
    return model.Model(functions)


class Posterior:
    """The most probable potential of a metal, and the covariance of its parameters."""

    def __init__(self, metal: files.Metal, angular: bool, start: Array | None = None) -> None:
        self.metal = metal
        self.batch = cells.Batch([cells.primitive(metal.lattice), *metal.cells])
        binding = 4.0
        if metal.cells:
            unit = prior(1, angular)
            guess = adp.evaluate(unit.tables(np.zeros(unit.size)), self.batch).energies[1:]
            binding = float(np.clip(guess @ metal.labels.energies / (guess @ guess), 1, 12))
        self.model = prior(binding, angular)
        self.slopes = model.Slopes(self.model, self.batch)
        self.parameters = np.zeros(self.model.size) if start is None else start
        # The first cell is the crystal, of which we know that it is under no stress.
        self.known = adp.Labels(
            np.r_[0, metal.labels.energies],
            np.r_[np.zeros((1, 6)), metal.labels.virials.reshape(-1, 6)],
            np.r_[np.zeros((1, 3)), metal.labels.forces.reshape(-1, 3)],
        )
        self._descend(self.known, 0.1, 4)
        self._descend(self._predict(self.parameters), 0.005, 12)

    @functools.cached_property
    def tables(self) -> adp.Tables:
        """The potential."""
        return self.model.tables(self.parameters)

    def _predict(self, parameters: Array) -> adp.Labels:
        return adp.evaluate(self.model.tables(parameters), self.batch)

    def _descend(self, expected: adp.Labels, stress: float, steps: int) -> None:
        """Gauss-Newton steps, with the noise that the `expected` labels would have."""
        spreads = adp.noise(expected, self.batch, self.metal.d, self.metal.noise)
        spreads.energies[0], spreads.virials[0] = np.inf, stress
        weights, known = 1 / model.flat(spreads), model.flat(self.known)

        def misfit(parameters: Array) -> Array:
            return np.append((known - model.flat(self._predict(parameters))) * weights, -parameters)

        left = misfit(self.parameters)
        for _ in range(steps):
            rows = np.r_[self.slopes(self.parameters) * weights[:, None], np.eye(self.model.size)]
            self.covariance = np.linalg.inv(rows.T @ rows)
            step = self.covariance @ (rows.T @ left)
            if left @ rows @ step < 0.05:
                return
            for share in 1, 0.4, 0.1, 0.02:
                if (tried := misfit(self.parameters + share * step)) @ tried < left @ left:
                    self.parameters, left = self.parameters + share * step, tried
                    break
            else:
                return
