import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.envs.research import espresso, solving
from harness.envs.research.espresso.inside import lab, pw, world
from harness.tasks import catalog
from support.helpers import sh, submit
from support.needs import available

PAIR = {"s01": {"symbols": ["Al", "Si"]}}
ZEROS = {"forces": [[0] * 3] * 2, "stress": [[0] * 3] * 3}
JUNK = st.recursive(
    st.none() | st.floats() | st.integers(-(10**400), 10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*ZEROS]), inner),
    max_leaves=12,
)


def handed_in(files):
    def read(path):
        if path not in files:
            raise FileNotFoundError(path)
        return files[path].encode()

    return lab.handed_in(PAIR, SimpleNamespace(read=read))


@pytest.mark.parametrize("level", espresso.family.levels)
def test_no_atoms_overlap_and_any_structure_of_a_formula_may_be_checked(level):
    sizes, each = level.settings["sizes"], level.settings["each"]
    structures = world.structures(7, sizes, each)
    assert len({tuple(one["symbols"]) for one in structures.values()}) == len(sizes)
    shifts = np.array([*itertools.product(range(-3, 4), repeat=3)])
    for one in structures.values():
        at = np.array(one["positions"])
        distances = np.linalg.norm((at[:, None] - at)[:, :, None] + shifts @ one["cell"], axis=-1)
        assert (distances < 1.5).sum() == len(at)  # each atom from itself
    drawn = [world.queues(entropy, [*structures], each) for entropy in range(60)]
    assert {queue[0] for queues in drawn for queue in queues} == {*structures}
    assert all(len({str(structures[n]["symbols"]) for n in queue}) == 1 for queue in drawn[0])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.floats(-3, 3))
def test_the_error_is_in_proportion_to_the_miss_and_never_above_that_of_no_label(seed, miss):
    random = np.random.default_rng(seed)
    true = pw.Label(random.normal(0, 0.03, (2, 3)), random.normal(0, 50, (3, 3)))
    found = lab.error(pw.Label(*(part * (1 + miss) for part in true)), true)
    assert found == pytest.approx(min(abs(miss), 1) * lab.error(None, true), abs=1e-9)


def test_the_error_is_in_the_units_that_the_prompt_states():
    volt_per_angstrom = 0.529177 / 13.605693
    true = pw.Label(np.full((2, 3), volt_per_angstrom), np.full((3, 3), 10))
    assert lab.error(None, true) == pytest.approx(1000 + 50, rel=1e-5)


@settings(max_examples=40)
@given(JUNK, st.sampled_from([*ZEROS]))
def test_junk_is_no_label(junk, part):
    for whole in (junk, {"s01": junk}, {"s01": ZEROS | {part: junk}}):
        for label in handed_in({"labels.json": json.dumps(whole)}).values():
            assert np.isfinite(lab.error(label, pw.Label(np.ones((2, 3)), np.eye(3))))


def test_only_a_whole_finite_label_counts():
    assert handed_in({"labels.json": json.dumps({"s01": ZEROS})})
    for forces in ([[0] * 3], [[float("nan")] * 3] * 2, [[1e300] * 3] * 2):
        assert not handed_in({"labels.json": json.dumps({"s01": ZEROS | {"forces": forces}})})
    assert not handed_in({"labels.json": "[" * 10**5, "outputs/s01.out": "Forces acting on atoms"})


_SLOPES = """
import json, re, subprocess, numpy as np
from pathlib import Path
from pw import parsed, reference
one = json.load(open("structures.json"))["structures"]["s01"]
def run(**change):
    given = reference(one | change, 20, 1.2)
    out = subprocess.run(["pw.x"], input=given, capture_output=True, text=True).stdout
    return float(re.search(r"^!.*= +(\\S+)", out, re.M)[1]), parsed(out)
step = np.array([[0.01, 0.02, -0.015], [0, 0, 0]])
(before, first), (after, second) = (run(positions=one["positions"] + s * step) for s in (0, 1))
print(before - after, np.sum((first.forces + second.forces) / 2 * step / 0.529177))
"""


def test_forces_are_the_energys_slope_and_an_output_of_the_true_input_has_no_error():
    available("docker")
    source = solving.sources(pw.__name__)["research/espresso/inside/pw.py"]
    (task,) = catalog.select(["research-espresso-1-train"])
    entropy = task.instance(0).secret.state["entropy"]
    with harness.make(task, "docker") as env:
        env.reset(seed=0)
        sh(env, f"cat >pw.py <<'END'\n{source}END\ncat >slopes.py <<'END'{_SLOPES}END")
        fall, work = map(float, sh(env, "python3 slopes.py").split()[-2:])
        assert fall == pytest.approx(work, rel=0.03) and abs(work) > 1e-4
        checked = world.queues(entropy, [f"s{n:02d}" for n in range(1, 9)], 2)[0][0]
        sh(env, f"mkdir outputs; pw.x <inputs/{checked}.in >outputs/{checked}.out; rm -r inputs")
        assert 0 < submit(env)["score"] < 0.1
        errors = env.trajectory.score.criteria[0].evidence["detail"]
        assert errors.pop(checked) == 0 and min(errors.values()) > 50
