import json
from types import SimpleNamespace

import numpy as np
import pytest
from ase import Atoms
from ase.calculators.eam import EAM
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from harness.envs.research.inside.lab import Unusable
from harness.envs.research.potential import family
from harness.envs.research.potential.inside import adp, cells, properties
from harness.envs.research.potential.solvers import model, posterior

SETTINGS = {"metals": 2, "angular": True, "credits": 3000, "rounds": 2}
ONE_ATOM = {"cell": [[0, 2, 2], [2, 0, 2], [2, 2, 0]], "positions": [[0, 0, 0]]}


def new_lab(entropy=5):
    lab = family.lab.__new__(family.lab)
    lab.entropy, lab.settings = entropy, SETTINGS
    lab.files = lab.begin()
    return lab


@pytest.fixture(scope="module")
def lab():
    """One that no test spends from."""
    return new_lab()


def truth(lab):
    return {
        name: {key: rows.tolist() for key, rows in adp.rescaled(metal.tables, metal.d).items()}
        for name, metal in lab.metals().items()
    }


def share(lab, handed):
    text = handed if isinstance(handed, bytes) else json.dumps(handed).encode()
    found = family.regret(lab, SimpleNamespace(read=lambda path: text))
    return found.value / found.idle


def skewed():
    vectors, sites = cells.stack("fcc", (2, 1, 1), 3)
    random = np.random.default_rng(0)
    sites = sites + random.normal(0, 0.04, sites.shape) + [[0], [7], [-3]] * vectors[0]
    return cells.Cell(vectors, sites).deformed(np.eye(3) + random.normal(0, 0.03, (3, 3)))


def by_ase(lab, name, cell, positions):
    """ASE's own ADP on SciPy's splines, with the true tables as they would be handed in."""
    splines = {
        k: CubicSpline(*np.array(v).T, bc_type="natural") for k, v in truth(lab)[name].items()
    }
    keys = ["phi", "electron_density", "embedded_energy", "d", "q"]
    functions = {}
    for key, ours in zip(keys, adp.FUNCTIONS, strict=True):
        shape = (1,) if key.startswith("e") else (1, 1)
        for prefix, spline in ("", splines[ours]), ("d_", splines[ours].derivative()):
            functions[prefix + key] = np.full(shape, spline, object)
    atoms = Atoms(["Al"] * len(positions), positions, cell=cell, pbc=True)
    atoms.calc = EAM(elements=["Al"], form="adp", cutoff=1.9 * lab.metals()[name].d, **functions)
    return atoms


def test_labels_are_what_ase_gives_with_the_noise_that_the_prompt_states():
    lab = new_lab()
    metal = lab.metals()["bcc02"]
    cell = skewed().deformed(metal.d)
    atoms = by_ase(lab, "bcc02", *cell)
    energy, forces, stress = atoms.get_potential_energy(), atoms.get_forces(), atoms.get_stress()
    ours = adp.evaluate(metal.tables, cells.Batch([skewed()]))
    assert ours.energies[0] == pytest.approx(energy, abs=1e-9)
    assert ours.forces / metal.d == pytest.approx(forces, abs=1e-9)
    assert ours.virials[0] / atoms.get_volume() == pytest.approx(stress, abs=1e-9)

    asked = {"cell": cell.vectors.tolist(), "positions": cell.positions.tolist()}
    labels = json.loads(lab.label({"bcc02": [asked] * 400}).files["results.json"])
    volume = atoms.get_volume()
    g = metal.noise * np.sqrt(1 + np.mean(forces**2) + np.mean((stress * volume / 3 / 2) ** 2))
    spreads = 0.02 * g * 3**0.5, 0.1 * g, 0.2 * g * 3**0.5 / volume
    for key, true, spread in zip(
        ("energy", "forces", "stress"), (energy, forces, stress), spreads, strict=True
    ):
        errors = (
            np.array([one[key] for one in labels["metals"]["bcc02"]["labels"]]) - true
        ) / spread
        assert abs(errors.mean(axis=0)).max() < 0.2 and errors.std() == pytest.approx(1, abs=0.1)


def test_a_spline_goes_on_straight_past_its_ends():
    x, y = np.array([0, 1, 2.5, 3]), np.array([1, -1, 0.5, 2])
    ends = CubicSpline(x, y, bc_type="natural")([0, 3], 1)
    assert adp.Spline(x, y)(np.array([-1, 4]))[0] == pytest.approx([1 - ends[0], 2 + ends[1]])


def test_the_properties_count_the_bonds_that_textbooks_count():
    bond = {"pair": np.array([[0.95, -1.0], [1.05, -1.0]])}  # 1 eV for each nearest neighbour
    listed = properties.listed("fcc", np.random.default_rng(0))
    suite = properties.Suite("fcc", listed)
    values = suite.matrix @ adp.evaluate(bond, suite.batch).energies
    found = {p.name: v / properties.WEIGHTS[p.kind] for p, v in zip(listed, values, strict=True)}
    expected = {
        "vacancy": 6,
        "divacancy": 11,
        "(111) surface": 3 / 2 / 0.75**0.5,
        "(100) surface": 4 / 2,
        "(110) surface": 6 / 2 / 2**0.5,
        "(111) slipped by a[11-2]/6": 0,
        "hcp at 1 of the volume": 0,
        "simple cubic at 1 of the volume": 3,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_crystals_are_at_rest_at_the_lattice_constants_given(lab):
    for name, metal in json.loads(lab.files["results.json"])["metals"].items():
        vectors = {"fcc": (1 - np.eye(3)) / 2, "bcc": 0.5 - np.eye(3)}[metal["lattice"]]
        assert abs(by_ase(lab, name, vectors * metal["a"], [[0, 0, 0]]).get_stress()).max() < 1e-5


def test_the_solvers_jacobian_is_the_evaluators_slope():
    form, batch = posterior.prior(4, angular=True), cells.Batch([skewed(), cells.primitive("bcc")])
    at, step = np.random.default_rng(0).normal(size=(2, form.size)) * [[0.5], [1e-6]]
    low, high = (model.flat(adp.evaluate(form.tables(at + s), batch)) for s in (-step, step))
    assert model.Slopes(form, batch)(at) @ step == pytest.approx((high - low) / 2, abs=1e-10)


def test_the_ledger_binds_and_noise_repeats_only_in_a_replay():
    lab, replay = new_lab(), new_lab()
    box = (np.eye(3) * 20).tolist()
    for cell, why in [
        ({"cell": box}, "needs"),
        ({"cell": box, "positions": [[0, 0, "0"]]}, "needs"),
        ({"cell": box, "positions": [[0, 0, float("nan")]]}, "needs"),
        ({"cell": box, "positions": [[0, 0, 0]] * 65}, "needs"),
        ({"cell": box, "positions": [[0, 0, 1e9]]}, "is over"),
        ({"cell": box, "positions": [[0, 0, 0], [20, 0, 0]]}, "atoms under"),
        (ONE_ATOM | {"cell": [[3, 0, 0]] * 3}, "volume"),
        (ONE_ATOM | {"cell": [[20, 0, 0], [0, 20, 0], [9, 9, 0.1]]}, "faces"),
    ]:
        with pytest.raises(ValueError, match=why):
            lab.label({"fcc01": [ONE_ATOM], "bcc02": [cell]})
    for request, why in [
        ({"fcc01": [ONE_ATOM] * 1001}, "costs 3003"),
        ({"fcc01": []}, "no cell"),
        ({"gold": [ONE_ATOM]}, "the metals are"),
        ("[1]", "must be like"),
    ]:
        with pytest.raises(ValueError, match=why):
            lab.label(request)
    request = {"fcc01": [ONE_ATOM], "bcc02": [ONE_ATOM | {"cell": box}]}
    assert lab.label(request).files == replay.label(json.dumps(request)).files
    lab.label(request)
    assert lab.credits_left == 3000 - 12 and lab.labels["fcc01"][0] != lab.labels["fcc01"][1]
    assert abs(lab.labels["bcc02"][0]["energy"]) < 0.2  # a lone atom
    with pytest.raises(ValueError, match="no round"):
        lab.label(request)


def test_the_truth_leaves_nothing_and_half_of_it_earns_its_part(lab):
    true = truth(lab)
    halves = [share(lab, {name: true[name]}) for name in true]
    assert share(lab, true) < 1e-9 and min(halves) > 0 and sum(halves) == pytest.approx(1)


def test_the_prompts_example_earns_a_little_and_other_metals_stay_far_from_the_recipe(lab):
    prompt = family.prompt(SETTINGS)
    example, _ = json.JSONDecoder().raw_decode(prompt[prompt.index('{"fcc01"') :])
    worst = max(level.anchors.recipe for level in family.levels)
    assert 2 * worst < share(lab, example) < 1
    assert 2 * worst < share(lab, truth(new_lab(6)))


@pytest.mark.parametrize("text", [b"", b"[]", b"\xff", b"[" * 100_000], ids=len)
def test_a_file_that_holds_no_potentials_is_unusable(lab, text):
    with pytest.raises(Unusable):
        share(lab, text)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2]],
        [[3, 1], [2, 0]],
        [[2, 1], [2, 1], [2, 1]],
        [[2, float("nan")], [5, 0]],
        [[2, 10**400], [5, 0]],
        [[0, 1e99], [1e-11, -1e99], [9, 1e99]],
    ],
)
def test_junk_tables_get_the_idle_error(lab, rows):
    assert share(lab, {"fcc01": dict.fromkeys(adp.FUNCTIONS, rows), "bcc02": rows}) == 1


@settings(max_examples=6)
@given(st.floats(0.05, 1.95), st.floats(-5, 5))
def test_the_error_follows_the_energy_scale_and_not_the_gauge(lab, factor, offset):
    handed = {}
    for name, tables in truth(lab).items():
        scales = {"pair": factor, "density": 3, "embedding": factor}
        scaled = {k: np.array(v) * [1, scales.get(k, -(factor**0.5))] for k, v in tables.items()}
        scaled["embedding"] = scaled["embedding"] * [3, 1] + [0, offset]
        handed[name] = {key: rows.tolist() for key, rows in scaled.items()}
    assert share(lab, handed) == pytest.approx(abs(factor - 1), abs=1e-7)
