"""The textbook method: an even grid with equal exposures, non-negative least squares on each
pattern with shifted copies of the references, and linear interpolation between the points."""

import numpy as np
from scipy.interpolate import griddata
from scipy.optimize import nnls

from ..inside.section import GRID, Array
from . import files

_STRAINS = np.array([-0.005, 0, 0.005])


def unmix(library: files.Library) -> Array:
    """[scan, candidate]: the fractions that fit each scan. A second fit keeps its best three."""
    patterns = library.patterns(_STRAINS)
    columns = np.c_[patterns.reshape(-1, patterns.shape[2]).T, np.ones(patterns.shape[2])]
    found = np.zeros((len(library.points), len(patterns)))
    for row, counts, dwell in zip(found, library.counts, library.dwell, strict=True):
        errors = np.sqrt(np.convolve(counts, [0.25, 0.5, 0.25], "same") + 2)
        signal, kept = (counts - dwell * library.substrate) / errors, np.ones(len(row), bool)
        for _ in range(2):
            used = np.r_[np.repeat(kept, len(_STRAINS)), True]
            amounts = nnls(columns[:, used] * (dwell / errors)[:, None], signal, maxiter=2000)[0]
            row[:] = 1e-9
            row[kept] += amounts[:-1].reshape(-1, len(_STRAINS)).sum(axis=1)
            kept = row >= np.sort(row)[-3]
    return np.asarray(found / found.sum(axis=1, keepdims=True))


def act() -> files.Call | None:
    """One round of scans, and then the maps."""
    libraries, ledger = files.read()
    if not ledger["scans"]:
        return files.survey(ledger, [*libraries], 1)
    inside = GRID[:, :2] / 100 * (1 - 3e-5) + 1e-5  # rounding must not put an edge outside
    maps = {k: griddata(one.points[:, :2], unmix(one), inside) for k, one in libraries.items()}
    files.hand_in(libraries, maps)
    return None
