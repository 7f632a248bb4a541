"""`harness genbench` without the MLIPs: parity with upstream, and each algorithm."""

import itertools
import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Element, Lattice, Structure

from harness.genbench import bawl, distribution, evaluate, pdd
from harness.genbench.inside import charge
from harness.tasks import data
from support.crystal_helpers import cesium_chloride, column, labelled, reordered, rock_salt, tables  # noqa: F401
from support.helpers import cli
from support.needs import absent

pytestmark = [pytest.mark.usefixtures("tables"), pytest.mark.filterwarnings("ignore")]
QUICK = ["distribution", "diversity", "uniqueness", "hhi"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def dev():
    folder = data.folder("genbench") / "dev"
    if not folder.is_dir():
        absent("The 300 structures with upstream's results are not here.")
    return folder / "cifs", json.loads((folder / "expected.json").read_text())


def assert_same(ours, theirs):
    for key, value in theirs.items():
        if isinstance(value, dict):
            assert_same(ours[key], value)
        else:
            assert ours[key] == pytest.approx(value, abs=1e-6), key


def validity(*structures):
    return evaluate(list(structures), families=["validity"])["structures"]


def test_parity_with_upstream(dev):
    folder, expected = dev
    result = cli(
        "genbench", "--cifs", folder, "--families", *QUICK, "--fingerprint-method", "bawl", "--json"
    )
    document, totals = result.json, expected["aggregate"]
    assert result.code == 0 and not os.listdir() and "Checking structures" in result.err
    assert column(document, "source") == sorted(expected["structures"])
    for row in document["structures"]:
        theirs = expected["structures"][row["source"]]
        assert row["valid"] == theirs.get("overall_valid", False) == (row["reason"] is None)
        assert row["fingerprint"] == theirs.get("bawl")
        assert (row["fingerprint"] and bawl.shorten(row["fingerprint"])) == theirs.get("short-bawl")
        assert_same(row, {key: theirs[key] for key in (theirs.keys() & row.keys()) - {"source"}})
    ours = document["results"]
    assert_same(document["validity_filtering"], totals["validity_filtering"])
    assert_same(ours, {"validity": totals["validity"], "hhi": totals["hhi"]})
    assert_same(ours["uniqueness"], totals["uniqueness"]["bawl"])
    assert_same(ours["diversity"], totals["diversity"]["final_scores"])
    assert_same(ours["diversity"]["details"], totals["diversity"]["details"])
    assert_same(ours["distribution"]["details"], totals["distribution"])
    assert_same(
        ours["validity"], {"total_inputs": 300, "unreadable_count": 1, "unchecked_count": 1}
    )


def test_parity_of_the_matcher(dev):
    folder, expected = dev
    document = evaluate(folder, families=["uniqueness"])
    theirs = [
        expected["structures"][name].get("structure_matcher_unique")
        for name in column(document, "source")
    ]
    assert column(document, "unique") == theirs
    assert document["results"]["uniqueness"]["unique_structures_count"] == 221


@pytest.mark.parametrize(
    ("method", "same"),
    [
        ("bawl", [True, False, True, False, False]),
        ("short-bawl", [True, False, True, True, False]),  # both have one bond, Na to Cl
        ("structure-matcher", [True, True, True, False, False]),
        ("pdd", [True, True, False, False, False]),
    ],
)
def test_what_each_fingerprint_takes_for_the_same(method, same):
    salt = rock_salt()
    shifted = salt.copy().translate_sites([0, 1], [0.1, 0.2, 0.3])
    edits = [shifted, salt * (2, 1, 1), rock_salt(a=5.9), cesium_chloride(), rock_salt("K")]
    *labels, original = column(
        evaluate([*edits, salt], families=["uniqueness"], fingerprint_method=method), "fingerprint"
    )
    assert original and [label == original for label in labels] == same


def test_a_hash_orders_its_formula_as_upstreams_pymatgen_did():
    assert bawl.bawl(cesium_chloride("He", "Hf"), 221).endswith("_221_He1Hf1")
    assert bawl.bawl(cesium_chloride("Ru", "Pd"), 221).endswith("_221_Ru1Pd1")
    assert bawl.bawl(cesium_chloride("Cl", "Na"), None).endswith("__Na1Cl1")


def test_the_pdd_has_its_defining_properties():
    cubic = pdd.distribution(Structure(Lattice.cubic(2), ["Po"], [[0, 0, 0]]))
    assert cubic.rows[0, :26] == pytest.approx(2 * np.sqrt([1] * 6 + [2] * 12 + [3] * 8))
    cell = rock_salt() * (2, 2, 1)
    moved = cell.copy().perturb(0.02, seed=1)
    a, b = pdd.distribution(cell), pdd.distribution(moved)
    assert abs(a.mean - b.mean).max() <= pdd.distance(a, b) <= 2 * 0.02
    assert pdd.distance(b, pdd.distribution(reordered(moved * (1, 1, 2)))) < 1e-6
    assert pdd.distance(b, pdd.distribution(cell.copy().perturb(0.02, seed=2))) > 1e-3


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans())
def test_bonds_are_those_of_pymatgen(seed, charged):
    from pymatgen.analysis.local_env import EconNN

    structure = (rock_salt("Fe", "O", 5) * (2, 1, 1)).perturb(0.5, seed=seed)
    structure = labelled(structure, Fe=2.5, O=-2) if charged else structure
    finder = EconNN(tol=0.2, cutoff=10, use_fictive_radius=True)
    theirs = {
        tuple(sorted((i, one["site_index"])))
        for i in range(4)
        for one in finder.get_nn_info(structure, i)
    }
    assert bawl.bonds(structure) == theirs


@given(
    st.dictionaries(
        st.sampled_from(["Na", "O", "Fe", "Sb", "Pd", "F", "He", "Au"]),
        st.integers(1, 3),
        min_size=1,
        max_size=3,
    )
)
def test_charge_sums_agree_with_trying_every_combination(counts):
    states = {symbol: Element(symbol).oxidation_states for symbol in counts}
    sums = [
        {
            sum(c)
            for c in itertools.combinations_with_replacement(states[symbol], n)
            if max(c) - min(c) <= 1
        }
        - {0}
        for symbol, n in counts.items()
    ]
    neutral = [
        np.divide(one, list(counts.values())) for one in itertools.product(*sums) if not sum(one)
    ]
    assert charge._balances(counts, states) == bool(neutral)
    pauling = [Element(symbol).X for symbol in counts]
    assert charge._follows_electronegativity(counts) == any(
        np.corrcoef(one, pauling)[0, 1] < 0 for one in neutral
    )


@given(*[st.lists(st.floats(0, 60), min_size=1, max_size=150)] * 2)
def test_the_kernel_mean_is_the_full_one(a, b):
    full = np.exp(-(np.subtract.outer(a, b) ** 2) / 2).mean()
    assert distribution.mean_kernel(np.array(a), np.array(b)) == pytest.approx(full, abs=1e-12)


def test_the_frechet_distance_is_the_textbooks():
    from scipy.linalg import sqrtm

    ours, theirs = np.random.default_rng(0).normal(size=(2, 40, 6)) * [[[1]], [[2]]]
    a, b = np.cov(ours.T), np.cov(theirs.T)
    expected = ((ours.mean(0) - theirs.mean(0)) ** 2).sum() + np.trace(
        a + b - 2 * sqrtm(a @ b).real
    )
    assert distribution.frechet(theirs.mean(0), b, ours) == pytest.approx(expected)
    assert distribution.frechet(ours[:3].mean(0), np.cov(ours[:3].T), ours[:3]) == pytest.approx(
        0, abs=1e-5
    )


def test_coordination_is_reported_apart_from_validity():
    chain = Structure(Lattice.orthorhombic(1.05, 5, 5), ["Cu"], [[0, 0, 0]])
    crushed = Structure(rock_salt(a=2.4).lattice, ["Al"], [[0, 0, 0]])
    rows = validity(rock_salt(), chain, rock_salt(a=10), crushed)
    assert all(row["valid"] for row in rows)
    reasons = [row["coordination_reason"] for row in rows]
    assert reasons == [
        None,
        "Cu overlaps a neighbour",
        "Na has no neighbour",
        "Al has 42 neighbours, over 24",
    ]
    assert [row["coordination_valid"] for row in rows] == [True, False, False, False]
