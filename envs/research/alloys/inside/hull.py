"""The lower convex hull of formation energies, between the two pure elements at 0."""

import numpy as np

from .orderings import Array


def lower_hull(x: Array, energies: Array) -> Array:
    """Each row's hull at `x`, which rises from 0 to 1. An energy may be infinite, for none."""
    energies = np.minimum(np.atleast_2d(energies), 0)
    rows, hull = np.arange(len(energies)), np.zeros_like(energies)
    for n in range(1, len(x) - 1):  # from each point of a hull, it follows the steepest way down
        slopes = (energies[:, n:] - hull[rows, n - 1, None]) / (x[n:] - x[n - 1])
        hull[:, n] = hull[:, n - 1] + slopes.min(axis=1) * (x[n] - x[n - 1])
    return np.asarray(hull)


class Grid:
    """The compositions that a list of orderings has, with the two pure elements."""

    def __init__(self, fractions: Array) -> None:
        self.x, where = np.unique(np.r_[fractions.round(9), 0, 1], return_inverse=True)
        self.column = where[:-2]  # of each ordering
        self.weights = np.gradient(self.x)  # of the trapezoid rule; the ends are always 0

    def hull(self, ids: Array, energies: Array) -> Array:
        """The hull of these orderings. `energies` may have a row for each of many samples."""
        energies = np.atleast_2d(energies)
        lowest = np.zeros((len(energies), len(self.x)), energies.dtype)
        for column in np.unique(self.column[ids]):
            lowest[:, column] = energies[:, self.column[ids] == column].min(axis=1)
        return lower_hull(self.x, lowest)

    def depth(self, ids: Array, energies: Array) -> float:
        """The mean depth of their hull over all compositions."""
        return float(-self.hull(ids, energies)[0] @ self.weights)
