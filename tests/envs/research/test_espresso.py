import itertools
import json
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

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
OUTPUT = (
    "Forces acting on atoms\n" + " atom 1 type 1 force = 1 0 0\n" * 2 + "(kbar)" + "\n1 0 0" * 3
)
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
def test_no_atoms_overlap_and_each_formula_has_its_queue(level):
    sizes, counts = level.settings["sizes"], level.settings["counts"]
    structures = world.structures(7, sizes, counts)
    assert len({tuple(one["symbols"]) for one in structures.values()}) == len(sizes)
    shifts = np.array([*itertools.product(range(-3, 4), repeat=3)])
    for one in structures.values():
        at = np.array(one["positions"])
        distances = np.linalg.norm((at[:, None] - at)[:, :, None] + shifts @ one["cell"], axis=-1)
        assert (distances < 1.5).sum() == len(at)  # each atom from itself
    queues = world.queues(7, [*structures], counts)
    assert sorted(itertools.chain(*queues)) == [*structures]
    assert all(len({str(structures[n]["symbols"]) for n in queue}) == 1 for queue in queues)


def test_any_structure_of_a_formula_may_be_checked():
    names = [f"s{n:04d}" for n in range(20)]
    drawn = [world.queues(entropy, names, [5, 15]) for entropy in range(250)]
    assert {queue[0] for queues in drawn for queue in queues} == {*names}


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


def test_outputs_are_read_only_up_to_a_total_size(monkeypatch):
    monkeypatch.setattr(lab, "MAX_OUTPUT_BYTES", 3 * len(OUTPUT))
    read = mock.Mock(return_value=OUTPUT.encode())
    many = {f"s{n}": PAIR["s01"] for n in range(50)}
    assert [*lab.handed_in(many, SimpleNamespace(read=read))] == ["s0", "s1", "s2"]
    assert read.call_count == 4  # with labels.json


def test_only_pw_xs_own_refusal_moves_the_check_to_another_structure(monkeypatch):
    cells = lab.DataSet.__new__(lab.DataSet)
    cells.entropy, cells.settings = 1, {"sizes": [2], "counts": [3], "cutoff": 9, "spacing": 1}
    (queue,) = world.queues(1, [*cells.structures()], [3])
    monkeypatch.setattr(lab, "_calculated", lab._calculated.__wrapped__)

    def checked(first_output):
        monkeypatch.setattr(pw, "printed", mock.Mock(side_effect=[first_output, OUTPUT]))
        return [*lab.regret(cells, SimpleNamespace(read=lambda path: OUTPUT.encode())).detail]

    assert checked("convergence NOT achieved after  30 iterations: stopping") == [queue[1]]
    with pytest.raises(RuntimeError, match="cut short"):
        checked("iteration #  1")  # as when it is killed for memory


_SLOPES = """
import json, re, subprocess, numpy as np
from research.espresso.inside.pw import parsed, reference
one = json.load(open("structures.json"))["structures"]["s0001"]
def run(**change):
    given = reference(one | change, 20, 1.2)
    out = subprocess.run(["pw.x"], input=given, capture_output=True, text=True).stdout
    return float(re.search(r"^!.*= +(\\S+)", out, re.M)[1]), parsed(out)
step = np.array([[0.01, 0.02, -0.015], [0, 0, 0]])
(before, first), (after, second) = (run(positions=one["positions"] + s * step) for s in (0, 1))
print(before - after, np.sum((first.forces + second.forces) / 2 * step / 0.529177))
"""


_BOTH = """
import numpy as np
from research.espresso.inside import pw
from research.espresso.solvers import dft
one = {
    "symbols": ["B", "Mg", "As"],
    "cell": [[3.4, 0, 0], [0.6, 3.7, 0], [-0.5, 0.8, 3.9]],
    "positions": [[0, 0, 0], [1.9, 1.7, 0.3], [0.4, 1.1, 1.9]],
}
true = pw.run(pw.reference(one, 20, 1.2, 1e-9), ".")
assert pw.gave_up(pw.printed(pw.reference(one, 6, 9).replace("step = 30", "step = 1"), "."))
own = dft.label(one, 20, 1.2, dft.Fidelity(12, 1e-5, (3,) * 8))
print(*(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(own, true)))
"""


def printed(env, program):
    """The two numbers that a program prints, which may import the oracle's modules."""
    files = solving.sources(solving.module_of("espresso", "oracle")) | {"main.py": program}
    typed = (f"install -D /dev/stdin {path} <<'END'\n{text}END\n" for path, text in files.items())
    return map(float, sh(env, "".join(typed) + "python3 main.py").split()[-2:])


def test_the_oracles_c_files_are_package_data():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())
    patterns = ["*.py", *project["tool"]["setuptools"]["package-data"]["*"]]
    paths = [*map(Path, solving.sources(solving.module_of("espresso", "oracle")))]
    assert Path("research/espresso/solvers/scf.c") in paths
    assert all(any(map(path.match, patterns)) for path in paths)


def test_the_oracles_code_agrees_with_pw_x():
    available("docker")
    with harness.make("research-espresso-2-train", "docker") as env:
        env.reset(seed=0)
        forces, stress = printed(env, _BOTH)
    assert forces < 0.015 and stress < 0.015  # it takes only one step in the full basis


def test_forces_are_the_energys_slope_and_an_output_of_the_true_input_has_no_error():
    available("docker")
    (task,) = catalog.select(["research-espresso-1-train"])
    entropy = task.instance(0).secret.state["entropy"]
    with harness.make(task, "docker") as env:
        env.reset(seed=0)
        fall, work = printed(env, _SLOPES)
        assert fall == pytest.approx(work, rel=0.03) and abs(work) > 1e-4
        checked = world.queues(entropy, ["s0001", "s0002"], [2])[0][0]
        sh(env, f"mkdir outputs; pw.x <inputs/{checked}.in >outputs/{checked}.out; rm -r inputs")
        assert 0 < submit(env)["score"] < 0.1
        errors = env.trajectory.score.criteria[0].evidence["detail"]
        assert errors.pop(checked) == 0 and min(errors.values()) > 50
