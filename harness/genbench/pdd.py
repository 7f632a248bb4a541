"""The pointwise distance distribution (Widdowson and Kurlin), written from its definition."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pymatgen.core import Structure

NEIGHBOURS = 100


class Distribution(NamedTuple):
    """A crystal's PDD, with equal rows merged. `mean` is the rows' mean over all sites."""

    weights: NDArray[np.float64]  # the share of the sites that has each row
    rows: NDArray[np.float64]  # a site's distances to its nearest neighbours, ascending, in Å
    mean: NDArray[np.float64]


def distribution(structure: Structure) -> Distribution:
    """The PDD over each site's NEIGHBOURS nearest neighbours."""
    count = len(structure)
    reach = 1.1 * (3 * NEIGHBOURS * structure.volume / count / (4 * math.pi)) ** (1 / 3)
    while True:
        centres, _, _, distances = structure.get_neighbor_list(reach)
        found = np.bincount(centres, minlength=count)
        if found.min() >= NEIGHBOURS:
            break
        reach *= 1.2
    starts = np.cumsum(found) - found
    rows = distances[np.lexsort((distances, centres))][starts[:, None] + np.arange(NEIGHBOURS)]
    _, first, repeats = np.unique(rows.round(6), axis=0, return_index=True, return_counts=True)
    return Distribution(repeats / count, rows[first], rows.mean(axis=0))


def distance(a: Distribution, b: Distribution) -> float:
    """The earth mover's distance, with rows as far apart as their largest difference."""
    from scipy import optimize, sparse, spatial

    costs = spatial.distance.cdist(a.rows, b.rows, "chebyshev")
    n, m = costs.shape
    if 1 in (n, m):
        return float(a.weights @ costs @ b.weights)
    sums = sparse.vstack(
        [sparse.kron(sparse.eye(n), np.ones((1, m))), sparse.kron(np.ones((1, n)), sparse.eye(m))]
    )
    plan = optimize.linprog(costs.ravel(), A_eq=sums, b_eq=np.concatenate([a.weights, b.weights]))
    return float(plan.fun)


def within(a: Distribution, b: Distribution, tolerance: float) -> bool:
    """Whether their distance is at most `tolerance` Å."""
    # The means' difference is a lower bound, and settles nearly every pair.
    return bool(abs(a.mean - b.mean).max() <= tolerance) and distance(a, b) <= tolerance
