"""The textbook loop: relax the smallest cells, fit a short cluster expansion by ridge
regression, relax its predicted ground states, and repeat. Every system gets an equal budget."""

import numpy as np

from ..inside import clusters, hull, orderings
from . import files


def act() -> files.Call | None:
    """One round."""
    results, credits, rounds = files.results()
    known, atoms = results["relaxed"], credits // files.PRICES["relaxed"]
    request: dict[str, list[int]] = {}
    for lattice in orderings.LATTICES if rounds else ():
        cells = files.cells_of(lattice)
        chosen = clusters.orbits(lattice, 2, 2.01) + clusters.orbits(lattice, 3, 1.42)
        features, sizes = clusters.correlations(cells, chosen), orderings.sizes(cells)
        grid = hull.Grid(orderings.fractions(cells))
        for name in (name for name in known if name.startswith(lattice)):
            ids, energies = np.array([*known[name]], int), np.array([*known[name].values()])
            ranked, allowed = np.arange(len(sizes)), atoms / len(known) / 2
            if len(ids):
                gram = features[ids].T @ features[ids] + 0.01 * np.eye(len(chosen))
                predicted = features @ np.linalg.solve(gram, features[ids].T @ energies)
                above = predicted - grid.hull(ranked, predicted)[0, grid.column]
                ranked = np.argsort(above.round(6), kind="stable")
                ranked = ranked[~np.isin(ranked, ids)]
                allowed = min(atoms / len(known), max(atoms / len(known) / rounds, sizes.max()))
            request[name] = ranked[np.cumsum(sizes[ranked]) <= allowed].tolist()
    return files.calculate(relaxed=request)
