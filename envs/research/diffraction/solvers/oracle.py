"""A Bayesian fit of free energies to all of a library's counts, and scans chosen to settle it.

A thin survey comes first. Each later round goes where it most lowers the maps' expected error.
"""

import pickle
from pathlib import Path

import numpy as np

from ..inside import section
from ..inside.section import GRID, Array
from . import design, files, model
from .search import Search

# Tuned on train seeds.
_SURVEY = 0.22  # of the beam time, beyond an equal round's share of the rest
_HEAT = 4.0  # Laplace's evidence is rough, so it is tempered
_TRACE = 0.005  # a fraction that comes only from the rounding of the phase fields
_KEPT = Path("guesses.pickle")


def estimate(fits: list[model.Fit], candidates: int) -> Array:
    """[grid point, candidate]: a median over the fits, which suits an absolute error."""
    odds = np.exp((fits[0].loss - np.array([one.loss for one in fits])) / _HEAT)
    guess = model.stacked([one.guess for one in fits])
    fractions = section.equilibrium(guess.phases(), GRID / 100, model.SOFTNESS, 7).fractions
    maps = np.maximum(fractions - _TRACE, 0).mT @ (guess.cards[..., None] == np.arange(candidates))
    maps = np.sort(np.repeat(maps, (32 * odds / odds.sum()).round().astype(int), axis=0), axis=0)
    # At each point, the quantile whose fractions come nearest to a sum of 1.
    return np.asarray(maps[abs(maps.sum(axis=2) - 1).argmin(axis=0), np.arange(len(GRID))])


def act() -> files.Call | None:
    """One round, or after the last, the maps."""
    libraries, ledger = files.read()
    left, rounds = ledger["seconds_left"], ledger["rounds_left"]
    if not ledger["scans"]:
        _KEPT.unlink(missing_ok=True)
        return files.survey(ledger, [*libraries], _SURVEY + (1 - _SURVEY) / rounds)
    kept = pickle.loads(_KEPT.read_bytes()) if _KEPT.exists() else {}
    random, maps, plans = np.random.default_rng(rounds), {}, {}
    for name, library in libraries.items():
        patterns, earlier = kept.get(name) or (library.patterns(model.STRAINS).astype("f4"), [])
        of = model.Model(library, patterns)
        fits = Search(of, random).run(earlier, max(1, of.slots // 4) + (not rounds))
        kept[name] = patterns, [one.guess for one in fits]
        maps[name] = estimate(fits, len(patterns))
        if rounds:
            plans[name] = design.Plan(of, fits[0], random)
    _KEPT.write_bytes(pickle.dumps(kept))
    files.hand_in(libraries, maps)
    scans = design.fill(plans, ledger, left // rounds) if rounds else []
    return ("measure", {"scans": scans}) if scans else None
