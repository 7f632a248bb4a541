"""The screen may rule out only pairs that pymatgen's matcher does not fit."""

import numpy as np
import pytest
from pymatgen.core import Structure

from harness.genbench.analysis import Cell, Crystal
from harness.genbench.matching import Matcher, Pairs
from harness.genbench.pool import Pool
from harness.genbench.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore")
FORMULAS = (["Cu"], ["Na", "Cl"], ["Si"] * 3, ["Ti", "O", "O"] * 2, ["Li", "Fe", "O", "O"] * 3)
CHANGES = ("rattled", "one_site", "two_sites", "stretched", "sheared", "everything")


def crystal(draw, species, skew=0.25):
    lattice = (np.eye(3) + draw.normal(0, skew, (3, 3))) * np.exp(draw.normal(0, 2 * skew, (3, 1)))
    found = Structure(lattice, species, draw.random((len(species), 3)))
    return found.scale_lattice(15 * len(species))


def change(draw, base, kind):
    """A function from an amount to a changed structure. 1 is well past the tolerance."""
    moves, strain = np.zeros((len(base), 3)), np.zeros((3, 3))
    if kind in ("rattled", "everything"):
        moves = draw.normal(0, 1, moves.shape)
    elif kind in ("one_site", "two_sites"):
        moves[0] = draw.normal(0, 1.5, 3)
        moves[-1] -= moves[0] * (kind == "two_sites")
    if kind in ("stretched", "everything"):
        strain += np.diag(draw.normal(0, 0.3, 3)).clip(-0.6, 0.6)
    if kind in ("sheared", "everything"):
        strain += np.triu(draw.normal(0, 0.3, (3, 3)), 1)
    sites, moves = base.frac_coords + draw.random(3), moves @ base.lattice.inv_matrix
    lattice = base.lattice.matrix * draw.uniform(0.8, 1.2)
    return lambda amount: Structure(
        lattice @ (np.eye(3) + amount * strain), base.species, sites + amount * moves
    )


def passes(matcher, first, second):
    return any(matcher.candidates(first, [second]))


def check_the_edge(seed, halvings=7):
    """Bisects to where the matcher stops fitting. Returns how many pairs it fitted."""
    draw, matcher = np.random.default_rng(seed), Matcher((0.1, 0.1, 0.2, 0.03)[seed % 4])
    base = crystal(draw, FORMULAS[seed % 5])
    changed, first = change(draw, base, CHANGES[seed % 6]), matcher.prepare(base)
    low, high, fitted = 0, 1, 0
    for _ in range(halvings):
        second = matcher.prepare(changed(amount := (low + high) / 2))
        if matcher.same(first, second):
            assert passes(matcher, first, second), (seed, amount)
            low, fitted = amount, fitted + 1
        else:
            high = amount
    return fitted


def test_no_pair_at_the_edge_of_the_tolerances_is_ruled_out():
    assert sum(map(check_the_edge, range(30))) > 60


def test_groups_are_those_of_the_plain_matcher_and_few_pairs_reach_it():
    draw, matcher, structures = np.random.default_rng(0), Matcher(0.1), []
    for kind in CHANGES[:4]:
        base = crystal(draw, FORMULAS[3], skew=0.03)
        larger = base.copy().make_supercell([[1, 1, 0], [0, 2, 0], [1, 0, -1]])
        structures += [base, larger, *map(change(draw, base, kind), (0.1, 0.5))]
    forms = [matcher.prepare(one) for one in structures]
    crystals = [
        Crystal({"density": 1}, str(i), Cell.of(one), {"Ti": 1, "O": 2})
        for i, one in enumerate(structures)
    ]
    found = Pairs(crystals, Settings(), Pool(1, 60)).next_match(range(len(forms)))
    fitted = let_through = 0
    for i, form in enumerate(forms):
        later = forms[i + 1 :]
        fits = [place for place, other in enumerate(later) if matcher.same(form, other)]
        kept = [place for batch in matcher.candidates(form, later) for place in batch]
        assert set(fits) <= set(kept)
        assert found[i] == (i + 1 + fits[0] if fits else None)
        fitted, let_through = fitted + len(fits), let_through + len(kept)
    assert 12 <= fitted <= let_through <= fitted + 10


def test_a_needle_too_long_to_screen_is_left_to_the_matcher():
    matcher = Matcher(0.1)
    needle, cube = (
        matcher.prepare(Structure(np.diag(lengths), ["Cu"], [[0, 0, 0]]))
        for lengths in ([2, 2, 900], [3, 3, 3])
    )
    assert list(matcher.candidates(cube, [cube, needle])) == [[0, 1]]
    assert list(matcher.candidates(needle, [cube])) == [[]]
