"""Potentials whose tables are linear in some parameters, and the slopes of their labels."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from ..inside import adp
from ..inside.cells import Array, Batch

# For each axis of a pull: the virials that it adds to, and the axis of the lever for each.
_VOIGT = np.array([[0, 4, 5], [1, 3, 3], [2, 2, 2]])
_LEVER = np.array([[0, 2, 1], [1, 2, 2], [2, 2, 2]])
_USED = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0]])  # the rest is padding


class Model:
    """Each function has knots, and columns of values there: a fixed one, then one a parameter."""

    def __init__(self, functions: Mapping[str, tuple[Array, Array]]) -> None:
        self.functions = functions
        self.splines = {name: adp.Spline(*one) for name, one in functions.items()}
        self.places, self.size = dict[str, slice](), 0
        for name, (_, columns) in functions.items():
            self.places[name] = slice(self.size, self.size + columns.shape[1] - 1)
            self.size = self.places[name].stop

    def mix(self, name: str, columns: Array, parameters: Array) -> Array:
        """The function that these parameters make of its columns."""
        return np.asarray(columns @ np.r_[1, parameters[self.places[name]]])

    def tables(self, parameters: Array) -> adp.Tables:
        """The potential."""
        return {
            name: np.c_[knots, self.mix(name, columns, parameters)]
            for name, (knots, columns) in self.functions.items()
        }


def flat(labels: adp.Labels) -> Array:
    """All the energies, then all the virials, then all the forces."""
    return np.concatenate([part.ravel() for part in labels])


def _summing(index: Array, count: int) -> sparse.csc_array:
    places = np.arange(len(index) + 1)
    return sparse.csc_array((np.ones(len(index)), index, places), (count, len(index)))


class Slopes:
    """The Jacobian of a batch's flat labels, by a model's parameters."""

    def __init__(self, model: Model, batch: Batch) -> None:
        self.model, self.batch, count = model, batch, len(batch.sizes)
        self.by_atom = _summing(batch.first, len(batch.cell))
        self.by_cell = _summing(batch.cell, count)
        self.radial = {k: s(batch.distances) for k, s in model.splines.items() if k != "embedding"}
        # From the energy's slope by each pair's vector to the virials and forces.
        x, axes = batch.vectors, np.arange(3)
        voigt, levers = 6 * batch.cell[batch.first, None, None] + _VOIGT, x[:, _LEVER] * _USED
        ends = 6 * count + 3 * np.c_[batch.first, batch.second][:, None] + axes[:, None]
        rows = np.concatenate([voigt, ends], axis=2)
        values = np.concatenate([levers, np.broadcast_to([1.0, -1.0], ends.shape)], axis=2)
        height, starts = 6 * count + 3 * len(batch.cell), np.arange(0, rows.size + 1, 5)
        self.spread = sparse.csc_array((values.ravel(), rows.ravel(), starts), (height, x.size))
        along = values * (x / batch.distances[:, None])[..., None]
        self.along = sparse.csc_array((along.ravel(), rows.ravel(), starts[::3]), (height, len(x)))

    def __call__(self, parameters: Array, forces: bool = True) -> Array:
        """[label, parameter]. Without `forces`, only the rows of the energies."""
        blocks = self._central(parameters)
        for name in self.radial.keys() & {"dipole", "quadrupole"}:
            blocks[name] = self._angular(name, parameters, forces)
        energies, rest = zip(*(blocks[name] for name in self.model.places), strict=True)
        found = self.by_cell @ np.hstack(energies)
        return np.asarray(np.r_[found, np.hstack(rest)] if forces else found)

    def _central(self, parameters: Array) -> dict[str, tuple[Array, Array]]:
        """For each function, the slopes of the atoms' energies, and of the other labels."""
        mix, first, embed = self.model.mix, self.batch.first, self.model.splines["embedding"]
        (pair, pair_slopes), (density, slopes) = self.radial["pair"], self.radial["density"]
        densities = self.by_atom @ density
        rho, slope = mix("density", densities, parameters), mix("density", slopes, parameters)
        embedded, steepnesses = embed(rho)
        steepness = mix("embedding", steepnesses, parameters)[:, None]
        bend = (mix("embedding", embed(rho + 1e-5)[1], parameters)[:, None] - steepness) / 1e-5
        by_density = steepness[first] * slopes + (bend * densities)[first] * slope[:, None]
        found = {
            "pair": (self.by_atom @ pair / 2, pair_slopes / 2),
            "density": (steepness * densities, by_density),
            "embedding": (embedded, steepnesses[first] * slope[:, None]),
        }
        return {k: (own[:, 1:], (self.along @ rest)[:, 1:]) for k, (own, rest) in found.items()}

    def _angular(self, name: str, parameters: Array, forces: bool) -> tuple[Array, Array]:
        """The same for a term that is half the square of sum(function(r) * harmonic(x))."""
        x, first, (values, slopes) = self.batch.vectors, self.batch.first, self.radial[name]
        if name == "dipole":
            harmonics, gradients = x, np.broadcast_to(np.eye(3), (len(x), 3, 3))
        else:
            gradients = (x @ _TRACELESS.reshape(3, 15)).reshape(-1, 3, 5) * 2
            harmonics = np.einsum("px,pxc->pc", x, gradients) / 2
        moments = np.stack([self.by_atom @ (h[:, None] * values) for h in harmonics.T], axis=1)
        moment = self.model.mix(name, moments, parameters)
        energies = np.einsum("ac,ack->ak", moment, moments[..., 1:])
        if not forces:
            return energies, energies[:0]
        value, slope = (self.model.mix(name, one, parameters) for one in (values, slopes))
        outward = x * (slope / self.batch.distances)[:, None]
        changes = value[:, None, None] * gradients + outward[..., None] * harmonics[:, None]
        pulls = changes @ moments[first] + gradients @ moment[first, :, None] * values[:, None]
        radial = slopes * np.einsum("pc,pc->p", harmonics, moment[first])[:, None]
        return energies, (self.spread @ pulls.reshape(x.size, -1) + self.along @ radial)[:, 1:]


def _traceless() -> Array:
    """[3, 3, 5]: an orthonormal basis of the symmetric matrices that have no trace."""
    shears = [np.roll([[0, 1, 0], [1, 0, 0], [0, 0, 0]], turn, (0, 1)) for turn in range(3)]
    basis = [*shears, np.diag([1, -1, 0]), np.diag([1, 1, -2])]
    return np.stack([one / np.linalg.norm(one) for one in basis], axis=2)


_TRACELESS = _traceless()
