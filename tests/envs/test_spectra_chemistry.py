"""The spectra environment's targets, parsers and physics, against textbook cases."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness import SandboxError
from harness.envs.spectra.inside import (
    candidates,
    chemistry,
    grader,
    instruments,
    masses,
    vibrations,
)
from harness.envs.spectra.inside.graph import Graph
from harness.envs.spectra.inside.shifts import Predictor, pack
from support.needs import needs

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
# Worked out from the drawings: the formula, unsaturation, carbon and proton environments; then
# CH3, CH2, CH, C; then carbonyl, aromatic, unsaturated, saturated.
KNOWN = {
    ASPIRIN: ("C9H8O4", 6, 9, 6, (1, 0, 4, 4), (2, 6, 0, 1)),
    "Cc1ccc(C)cc1": ("C8H10", 4, 3, 2, (2, 0, 4, 2), (0, 6, 0, 2)),
    "Cc1cccc(C)c1": ("C8H10", 4, 5, 4, (2, 0, 4, 2), (0, 6, 0, 2)),
    "Cc1ccccc1C": ("C8H10", 4, 4, 3, (2, 0, 4, 2), (0, 6, 0, 2)),
    "c1ccc2ccccc2c1": ("C10H8", 7, 3, 2, (0, 0, 8, 2), (0, 10, 0, 0)),
    "CC(=O)Nc1ccc(O)cc1": ("C8H9NO2", 5, 6, 5, (1, 0, 4, 3), (1, 6, 0, 1)),
    "CC(C)Cc1ccc(cc1)[C@@H](C)C(=O)O": ("C13H18O2", 5, 10, 8, (3, 1, 6, 3), (1, 6, 0, 6)),
    "CCOC(=O)CC(=O)OCC": ("C7H12O4", 2, 4, 3, (2, 3, 0, 2), (2, 0, 0, 5)),
    "C=CC#N": ("C3H3N", 3, 3, 2, (0, 1, 1, 1), (0, 0, 3, 0)),
    "[O-][N+](=O)c1ccc(Cl)cc1": ("C6H4ClNO2", 5, 4, 2, (0, 0, 4, 2), (0, 6, 0, 0)),
    "CS(C)(=O)=O": ("C2H6O2S", 0, 1, 1, (2, 0, 0, 0), (0, 0, 0, 2)),
    "O=Cc1ccco1": ("C5H4O2", 4, 5, 4, (0, 0, 4, 1), (1, 4, 0, 0)),
}


@pytest.fixture(autouse=True, scope="module")
def libraries():
    needs("rdkit")
    needs("molmass")


def passes(step, answer, smiles=ASPIRIN):
    return grader.judge(step, answer, smiles).score == 1


@pytest.mark.parametrize("smiles", KNOWN)
def test_the_targets_of_known_compounds(smiles):
    formula, unsaturation, carbons, protons, hydrogens, kinds = KNOWN[smiles]
    assert passes("formula", formula, smiles) and not passes("formula", f"{formula}H", smiles)
    for step, count in zip(list(grader.STEPS)[1:4], (unsaturation, carbons, protons), strict=True):
        assert [n for n in range(12) if passes(step, str(n), smiles)] == [count], step
    for step, keys, counts in (
        ("hydrogens", ("CH3", "CH2", "CH", "C"), hydrogens),
        ("carbon_kinds", ("carbonyl", "aromatic", "unsaturated", "saturated"), kinds),
    ):
        right = dict(zip(keys, counts, strict=True))
        assert passes(step, json.dumps(right), smiles)
        for key in keys:
            assert not passes(step, json.dumps(right | {key: right[key] + 1}), smiles)


@pytest.mark.parametrize(
    ("truth", "answer", "right"),
    [
        (ASPIRIN, "OC(=O)C1=CC=CC=C1OC(C)=O", True),
        (ASPIRIN, f"```smiles\r\n{ASPIRIN}\r\n```\n", True),
        ("CCO", "```CCO\n```", True),
        ("CCO", ' "[H]O[CH2:7]C" ', True),
        ("C/C=C/Cl", "C/C=C\\Cl", True),
        ("CC=N", "[H]/N=C/C", True),
        ("C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", True),
        ("Cc1c[nH]cn1", "Cc1cnc[nH]1", True),
        ("O=c1cccc[nH]1", "Oc1ccccn1", True),
        ("C[N+](=O)[O-]", "CN(=O)=O", True),
        ("CC(=O)CC(C)=O", "CC(O)=CC(C)=O", False),
        (ASPIRIN, "CC(=O)Oc1cccc(C(=O)O)c1", False),
        (ASPIRIN, "CC(=O)Oc1ccccc1C(=O)[O-]", False),
        ("CCO", "[13CH3]CO", False),
        *[("CCO", f"CCO{gap}COC", False) for gap in (" ", " or ", "\n", "\t", ".", ",", "\0", "é")],
        ("CCO", "CCO.CCO", False),
        ("CCO", '["CCO", "COC"]', False),
        ("CCO", "C**", False),
    ],
)
def test_what_counts_as_the_same_structure(truth, answer, right):
    assert passes("structure", answer, truth) == right


@pytest.mark.parametrize(
    ("step", "answer", "right"),
    [
        ("formula", "C₉H₈O₄", True),
        ("formula", "O4 H8 C9", True),
        ("formula", "C9H8O4 or C8H4O5", False),
        ("unsaturation", "6.0\n", True),
        ("unsaturation", "6 or 7", False),
        ("unsaturation", "6.4", False),
        ("hydrogens", '{"ch3": 1, "CH": 4.0, "C": 4}', True),
        ("hydrogens", '{"CH3": true, "CH": 4, "C": 4}', False),
        ("hydrogens", '{"CH3": [0, 1], "CH": 4, "C": 4}', False),
        ("hydrogens", '{"CH3": 1, "CH": 4, "C": 4, "OH": 1}', False),
        ("hydrogens", '{"ch3": 2, "CH3": 1, "CH": 4, "C": 4}', False),
        ("fragments", '["c1ccccc1", "CC(=O)O", "OC=O"]', True),
        ("fragments", '["O=Cc1ccccc1", "CC=O"]', True),  # 11 of 13 atoms
        ("fragments", '["c1ccccc1", "CC(=O)O"]', False),  # 10 of 13
        ("fragments", '["c1ccccc1", "c1ccccc1"]', False),
        ("fragments", '["C1CCCCC1", "CC(=O)O", "OC=O"]', False),
        ("fragments", '["O=Cc1ccccc1OC", "C", "O"]', False),
        ("fragments", '["******", "*****"]', False),
        ("fragments", "[" * 1900, False),
    ],
)
def test_the_forms_of_an_answer(step, answer, right):
    assert passes(step, answer) == right


_PIECES = [*"CNOcn()=#12.:/", "[H]", "[nH]", "[C+9]", "[#200]", "[#0]", "[Fe@OH9]", "%10", "->"]


@given(st.text(max_size=30) | st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
@example("[#200]")
@example("[C+127]")
@example("C" * 300)
@example("NaN")
def test_any_answer_gets_a_verdict_that_keeps_the_secret(text):
    for step in grader.STEPS:
        verdict = grader.judge(step, json.dumps([text]) if step == "fragments" else text, ASPIRIN)
        assert verdict.score == 0 or step not in ("structure", "fragments", "formula")
        assert "c1ccccc1" not in verdict.reason
        assert (verdict.evidence == {"expected": ASPIRIN}) == (step == "structure")


@given(st.sampled_from(list(KNOWN)), st.integers(1, 1000))
def test_the_order_of_the_atoms_changes_nothing(smiles, seed):
    from rdkit import Chem

    molecule = chemistry.read(smiles)
    (other,) = Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=seed, kekuleSmiles=True)
    assert passes("structure", other, smiles)
    one, two = Graph.of(molecule), Graph.of(chemistry.read(other))
    assert list(map(sorted, one.environments())) == list(map(sorted, two.environments()))
    assert one.identity() == two.identity()


def test_a_skeleton_joins_tautomers_and_no_other_isomers():
    keto, enol, isomer = (Graph.of(chemistry.read(s)) for s in ("CC(C)=O", "C=C(C)O", "CCC=O"))
    assert keto.skeleton() == enol.skeleton() != isomer.skeleton()
    assert keto.identity() != enol.identity()


def test_the_predictor_takes_the_median_of_the_widest_match():
    layers = Graph.of(chemistry.read("CCO")).environments()
    near, far = (False, 0, layers[0][0]), (False, 1, layers[1][0])
    predictor = Predictor(pack({near: [10.0], far: [18.0, 17.0, 90.0, 18.5, 16.0]}))
    assert predictor.estimate(layers, 0, False) == (18.0, 1.5, 5, 1)
    assert predictor.estimate(layers, 0, True) is predictor.estimate(layers, 1, False) is None


def test_isotope_patterns():
    bromobenzene = masses.pattern(masses.read_formula("C6H5Br"))
    assert bromobenzene[0][0] == pytest.approx(155.9569, abs=1e-4)
    assert [h for _, h in bromobenzene[:3]] == pytest.approx([100, 6.5, 97.5], abs=0.3)
    exact = masses.pattern(counts := masses.read_formula("CH2Cl2"))
    assert [h for _, h in exact[::2]] == pytest.approx([100, 64, 10.2], abs=0.3)
    noisy = masses.measured(counts, 1)
    assert noisy == masses.measured(counts, 1) != masses.measured(counts, 2)
    assert [mass for mass, _ in noisy] == pytest.approx([mass for mass, _ in exact], rel=2e-6)


def test_formulas_from_a_mass():
    assert "C8H10N4O2" in candidates.find_formulas(194.0798, 2)  # caffeine
    assert "C8H11N4O2" not in candidates.find_formulas(
        195.0877, 2
    )  # its [M+H]+ is no molecular ion


@pytest.mark.parametrize(
    "call",
    [
        lambda: candidates.find_formulas(1e9),
        lambda: candidates.find_formulas(100, -1),
        lambda: candidates.isotope_pattern("C999H999"),
        lambda: candidates.isotope_pattern("Xx2"),
        lambda: candidates.isotope_pattern("C0"),
        lambda: candidates.describe_structure("C1CC"),
        lambda: candidates.predict_shifts("C" * 61, ""),
    ],
)
def test_the_tools_refuse_bad_input(call):
    with pytest.raises(ValueError, match=r"must|not valid|over 60"):
        call()


def test_the_hint():
    groups = chemistry.groups(chemistry.read(ASPIRIN))
    assert groups == ["benzene ring", "carboxylic acid", "ester"]


def test_xtb_finds_the_bands_that_symmetry_allows():
    needs("tblite")
    bend, symmetric, antisymmetric = vibrations.modes("O", 0)
    assert 1450 < bend[0] < 1700 and 3500 < symmetric[0] <= antisymmetric[0] < 3850
    *_, symmetric, antisymmetric = vibrations.modes("O=C=O", 0)
    assert symmetric[1] < 1 and antisymmetric[1] > 300
    for smiles, quoted in (("CC(C)=O", 1785), ("CC#N", 2420), ("CCO", 3560)):  # in the docstring
        assert any(abs(place - quoted) < 15 for place, _ in vibrations.bands(smiles, 0))


def test_a_failing_instrument_does_not_quote_the_molecule():
    needs("tblite")
    with pytest.raises(SandboxError, match=r"^The instrument failed \(\w+\)\.$"):
        instruments.infrared("C1CC(N)O", 0)
