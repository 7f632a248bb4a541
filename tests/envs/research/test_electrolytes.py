import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Submission
from harness.envs.research.electrolytes.inside import orders, physics, world
from harness.envs.research.electrolytes.inside.lab import Laboratory, regret
from harness.envs.research.inside.lab import Unusable

SETTINGS = {"hosts": 2, "dopants": 3, "days": 6, "places": 2, "rig": 3}
SETTINGS |= {"purse": 400, "shelf": 10, "lead": 3}
PELLET = {"host": "H1", "dopants": {"Ax": 4}, "excess": 8}
FIRE = {"celsius": 1100, "pellets": [PELLET]}
IDEAL = physics.Host(11, 0.3, np.log(0.01), -99, 0, -99, 1300, 10.8, 1400, 0, 0.1, -3.7)


@contextlib.contextmanager
def opened(entropy=1):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield Laboratory({"entropy": entropy, "settings": SETTINGS}, 0)


@pytest.fixture
def lab():
    with opened() as one:
        yield one


def day(lab, **request):
    return json.loads(lab.day(request).files["lab.json"])


def judged(lab, recipes):
    Path("recipes.json").write_text(recipes if isinstance(recipes, str) else json.dumps(recipes))
    facts = dict.fromkeys(["answer", "ending", "protocol", "turns", "tokens", "seconds", "reward"])
    facts |= {"workdir": str(Path.cwd()), "files": [], "actions": []}
    return regret(lab, Submission(facts, b""))


def test_arrhenius_plots_give_back_the_barrier_the_binding_and_the_space_charge():
    celsius = np.array([-60.0, -40.0])
    kelvin = celsius + 273.15

    def energy(log10):
        return -np.diff(np.log(10**log10 * kelvin))[0] / np.diff(11604.52 / kelvin)[0]

    for binding, trapped in ((-1, 0), (0.25, 0.25)):
        dopant = physics.Dopant(0, binding, 0, 0, 0, 0, 1)
        made = physics.pellet(IDEAL, [(dopant, 0.05)], 0.05, 1100, celsius)
        assert energy(made.bulk) == pytest.approx(0.3 + trapped, abs=1e-4)
        boundary = -np.log10(10**-made.total - 10**-made.bulk)  # the two are in series
        assert energy(boundary) == pytest.approx(0.4 + trapped, abs=1e-4)


def test_strain_follows_vegard_s_law_up_to_the_solubility_limit():
    dopant, limit = physics.Dopant(0.4, 0, 0, 5, 0, 0, 1), np.exp(-0.4 * 11604.52 / 1373.15)
    amounts = np.array([limit / 5, limit * 5])
    made = physics.pellet(IDEAL, [(dopant, amounts)], 0.05, 1100)
    assert made.strain == pytest.approx([limit, 5 * limit], rel=1e-3)
    assert made.second_phases[1] > made.second_phases[0] + 0.1


def test_no_point_of_a_dense_grid_beats_the_optimum_and_one_comes_close():
    axes = np.ix_(*[np.linspace(0, 20, 21)] * 2, np.linspace(0, 25, 26), np.linspace(800, 1400, 31))
    for compound in world.World(5, 2, 3, 1).hosts.values():
        best = max(compound.made(*pair, axes).total.max() for pair in ((0, 1), (0, 2), (1, 2)))
        assert best - 1e-4 < compound.optimum() < best + 0.05


def test_everything_arrives_on_its_day_and_is_paid_for_once(lab):
    offer = lab.world().catalogue["Bz"]
    books = [day(lab, buy={"Bz": 1}, calculate={"H2": ["Ax", "Ax"]}, fire=FIRE)]
    with pytest.raises(ValueError, match="ready on day 3"):
        day(lab, impedance=[{"pellet": 1}])
    books += [day(lab), day(lab, diffract=[1, 1], calculate={"H2": ["Ax"]})]
    assert [bool(one["calculations"]["H2"]["Ax"]) for one in books] == [False, True, True]
    assert ["density" in one["pellets"]["1"] for one in books] == [False, True, True]
    arrived = [110 if n >= offer["lead_days"] else 10 for n in (1, 2, 3)]
    assert [one["shelf"]["Bz"] for one in books] == arrived and books[2]["shelf"]["Ax"] == 6
    assert lab.purse == 400 - offer["price"] - orders.CALCULATION - orders.DIFFRACTION
    for _ in range(3):
        day(lab)
    with pytest.raises(ValueError, match="no day is left"):
        day(lab)


@pytest.mark.parametrize(
    "request_, cause",
    [
        ({"buy": {"Ax": 9}}, "more than the purse"),
        ({"buy": {"Ax": -1}}, "from 0 to 99"),
        ({"buy": {"Ax": 0.5}}, "sold whole"),
        ({"calculate": {"H1": [["Ax"]]}}, "a dopant must be one of"),
        ({"fire": FIRE | {"pellets": [PELLET] * 2}}, "too little Ax"),
        ({"fire": FIRE | {"pellets": [{"host": "H1"}] * 3}}, "at most 2"),
        ({"fire": FIRE | {"pellets": [PELLET | {"celsius": 900}]}}, "keys among"),
        ({"fire": FIRE | {"celsius": float("nan")}}, "from 800 to 1400"),
        ({"impedance": [{"pellet": 1}] * 3, "standard": True}, "at most 2"),
        ({"impedance": [{"pellet": 1}, {"pellet": 7}]}, "go by their numbers"),
        ({"sell": {}}, "keys among"),
    ],
)
def test_a_refused_day_changes_nothing(lab, request_, cause):
    day(lab, fire=FIRE), day(lab)
    before = json.dumps([lab.today, lab.purse, lab.shelf, lab.pellets, lab.deliveries])
    with pytest.raises(ValueError, match=cause):
        day(lab, **{"diffract": [1], "buy": {"Bz": 1}, "calculate": {"H1": ["Ax"]}} | request_)
    assert json.dumps([lab.today, lab.purse, lab.shelf, lab.pellets, lab.deliveries]) == before
    assert not lab.due


def test_a_fork_reads_the_same_noise_and_a_second_measurement_does_not(lab):
    day(lab, fire=FIRE), day(lab)
    saved, again = lab.snapshot(), [{"pellet": 1, "celsius": 25}] * 3
    first = day(lab, impedance=again)
    lab.restore(saved)
    assert day(lab, impedance=again) == first
    assert len({one["total"] for one in first["pellets"]["1"]["impedance"]}) > 1


def test_the_standard_takes_the_drift_out_of_a_reading():
    hidden, pellet = world.World(1, 1, 3, 1), PELLET | {"celsius": 1100}
    read = np.array([hidden.impedance(1, pellet, 25, n, 0)["total"] for n in range(1, 57)])
    assert (read - [hidden.standard(n) for n in range(1, 57)]).std() < 0.045 < read.std()


def test_a_recipe_counts_only_for_a_host_that_was_fired(lab):
    recipe = {"dopants": {"Ax": 4}, "excess": 8, "celsius": 1100}
    with pytest.raises(Unusable):
        judged(lab, {"H1": recipe})
    day(lab, fire=FIRE)
    found = judged(lab, {"H1": recipe, "H2": recipe})
    assert found.value == judged(lab, {}).value < found.idle
    assert judged(lab, {"H1": {"celsius": 800}}).value == pytest.approx(found.idle)


@pytest.mark.parametrize(
    "junk",
    [
        "[" * 100_000,
        "[1]",
        '{"H1": {"celsius": NaN}}',
        '{"H1": {"celsius": 1' + "0" * 400 + "}}",
        '{"H1": {"celsius": 1100, "dopants": {"Ax": 1, "Bz": 1, "Cy": 1}}}',
        '{"H1": {"celsius": 1100, "dopants": {"Ax": 21}}}',
        '{"H1": {"celsius": 1100, "dopants": ["Ax"]}}',
    ],
    ids=range(7),
)
def test_junk_leaves_the_last_pellet_to_be_judged(lab, junk):
    day(lab, fire=FIRE)
    assert judged(lab, junk) == judged(lab, {})


@settings(max_examples=8, deadline=None)
@given(
    st.integers(0, 2**128),
    st.floats(0, 20),
    st.floats(0, 20),
    st.floats(0, 25),
    st.floats(800, 1400),
)
def test_the_regret_is_the_gap_to_the_optimum_and_at_most_the_idle_one(
    entropy, one, other, excess, celsius
):
    recipe = {"dopants": {"Cy": one, "Bz": other}, "excess": excess, "celsius": celsius}
    with opened(entropy) as lab:
        day(lab, fire=FIRE)
        found, compound = judged(lab, {"H1": recipe}), lab.world().hosts["H1"]
    gap = compound.optimum() - compound.made(1, 2, (other, one, excess, celsius)).total
    assert 0 < found.value <= found.idle + 1e-12 and gap > 0
    assert found.detail["H1"] == pytest.approx(gap, abs=1e-3) or found.value == pytest.approx(
        found.idle
    )
