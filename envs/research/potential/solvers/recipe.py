"""The textbook method: label strained and rattled cells of the crystal, an equal share for each
metal, and fit by weighted ridge regression. Density and angular terms are plain exponentials."""

import itertools

import numpy as np

from ..inside import adp, cells
from . import files, model

_RIDGE = 3.0


def _training_set(lattice: str, credits: int, random: np.random.Generator) -> list[cells.Cell]:
    vectors, sites = cells.stack(lattice, (1, 0, 0), 2)
    sites = np.concatenate([sites + shift @ vectors for shift in np.ndindex(2, 2, 1)])
    crystal, chosen = cells.Cell(vectors * [[2], [2], [1]], sites), list[cells.Cell]()
    volumes = itertools.cycle([1.0, 0.85, 1.2, 0.93, 1.1])
    while len(chosen) < credits // files.price(crystal):
        rattled = crystal._replace(positions=sites + random.normal(0, 0.05, sites.shape))
        strain = (np.eye(3) + random.normal(0, 0.03, (3, 3))) * next(volumes) ** (1 / 3)
        if not cells.flaw(cell := rattled.deformed(strain)):
            chosen.append(cell)
    return chosen


def _model(angular: bool) -> model.Model:
    r, rho = np.linspace(cells.CLOSEST, cells.CUTOFF, 25), np.linspace(0, 2.4, 25) ** 2
    taper = np.minimum((cells.CUTOFF - r) / 0.3, 1)[:, None]
    bumps = np.exp(-(((r[:, None] - np.linspace(0.8, 1.8, 8)) / 0.2) ** 2)) / r[:, None] ** 3
    decay = taper * np.exp(4 * (1 - r[:, None]))
    functions = {
        "pair": (r, taper * np.c_[0 * r, np.exp(9 * (1 - r)), 0.3 * bumps]),
        "density": (r, decay / 14),
        "embedding": (rho, np.c_[0 * rho, 10 * np.sqrt(rho), 0.3 * rho**2]),
    }
    for name in ("dipole", "quadrupole") if angular else ():
        functions[name] = r, decay * [0.1, 0.2]
    return model.Model(functions)


def _fit(metal: files.Metal, form: model.Model) -> adp.Tables:
    batch, parameters = cells.Batch(metal.cells), np.zeros(form.size)
    spreads = model.flat(adp.noise(metal.labels, batch, metal.d, metal.noise))
    slopes = model.Slopes(form, batch)
    for _ in range(4 if "dipole" in form.functions else 1):  # only angular terms are not linear
        left = model.flat(metal.labels) - model.flat(adp.evaluate(form.tables(parameters), batch))
        rows = slopes(parameters) / spreads[:, None]
        gram = rows.T @ rows + _RIDGE * np.eye(form.size)
        parameters += np.linalg.solve(gram, rows.T @ (left / spreads) - _RIDGE * parameters)
    return form.tables(parameters)


def act() -> files.Call | None:
    """Label everything at once, and then fit."""
    metals, credits, _ = files.results()
    if any(metal.cells for metal in metals.values()):
        form = _model(files.angular())
        files.hand_in(metals, {name: _fit(metal, form) for name, metal in metals.items()})
        return None
    random, share = np.random.default_rng(0), credits // len(metals)
    return files.label(
        metals, {k: _training_set(m.lattice, share, random) for k, m in metals.items()}
    )
