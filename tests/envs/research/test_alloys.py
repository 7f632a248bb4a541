import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.research.alloys import family
from harness.envs.research.alloys.inside import hull, orderings
from harness.envs.research.inside import scale
from support.helpers import sh, submit
from support.needs import available


@pytest.mark.parametrize("lattice", orderings.LATTICES)
def test_the_orderings_are_as_many_as_hart_and_forcade_counted(lattice):
    sizes = orderings.sizes(orderings.enumerated(lattice, 8))
    assert list(np.bincount(sizes)[2:]) == [2, 6, 19, 28, 80, 104, 390]


@given(st.lists(st.floats(-100, 50), min_size=5, max_size=5))
def test_the_hull_is_the_lowest_tie_line_at_each_composition(inner):
    x, energies = np.array([0, 0.1, 0.25, 0.5, 2 / 3, 0.9, 1]), np.array([0, *inner, 0])
    lowest = energies.copy()
    for a, n, b in itertools.combinations(range(len(x)), 3):
        lowest[n] = min(lowest[n], np.interp(x[n], x[[a, b]], energies[[a, b]]))
    assert hull.lower_hull(x, energies)[0] == pytest.approx(lowest, abs=1e-9)


def test_one_list_for_every_system_stays_far_from_the_oracle():
    level, best = family.levels[0], {"fcc": [0, 1, 5, 22, 23], "bcc": [1, 11, 12, 24]}
    scores = []
    for entropy in range(5):
        lab = family.lab.__new__(family.lab)
        lab.entropy, lab.settings = entropy, level.settings
        lab.begin()
        lab.calculate({name: best[alloy.lattice] for name, alloy in lab.alloys().items()})
        found = family.regret(lab, None)
        scores.append(scale.score(found.value / found.idle, level.anchors))
    assert 0 < np.mean(scores) < 0.3


def calculate(env, request, kind="relaxed"):
    return env.step({"tool": "calculate", "args": {kind: request}})[0]


def test_the_ledger_binds_a_fork_too_and_no_file_can_change_it():
    available("docker")
    with harness.make("research-alloys-1-train", "docker") as env:
        env.reset(seed=0)
        everything = {name: [*range(135)] for name in ("fcc01", "bcc02")}
        assert "that costs" in calculate(env, everything)
        assert "whole numbers" in calculate(env, {"fcc01": [-1]})
        sh(env, "ln -s /proc/self/mem link")
        assert "not behind a link" in calculate(env, "link")
        for n in range(5):
            assert f"{5 - n} rounds" in calculate(env, {"fcc01": [n]})
        (branch,) = env.fork(1)
        with branch:
            assert "0 rounds" in calculate(branch, {"fcc01": [0, 1]}) + calculate(
                branch, {"fcc01": [5]}
            )
            assert "no round is left" in calculate(branch, {"fcc01": [6]})
        (forger,) = env.fork(1)
        with forger:
            assert "Ran 135" in calculate(forger, {"bcc02": [*range(135)]}, "quick")  # not found
            forged = {"credits_left": 9999, "relaxed": {"bcc02": {"0": -9999}}}
            sh(forger, f"echo '{json.dumps(forged)}' >results.json")
            assert submit(forger)["score"] == submit(env)["score"] > 0
