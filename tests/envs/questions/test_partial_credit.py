"""The generated questions that give partial credit. `make verify-bank` puts all through the gate."""

import functools
import itertools
import json
import re
import warnings
from pathlib import Path
from statistics import fmean

import ase.io
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Structure
from pymatgen.io.vasp.outputs import Eigenval, Xdatcar

import harness
from harness.envs.questions import generators
from harness.envs.questions.generators.inside.closeness import closeness
from support.rehearsal import score, verdicts, work

MAKERS = {make.__name__: make for make in (*generators.REPORTS, *generators.STRUCTURES)}
REPORTS = [make.__name__ for make in generators.REPORTS]


@functools.cache
def drawn(name):
    task = harness.generated(MAKERS[name], "test")
    return [task.instance(seed) for seed in range(100)]


@pytest.mark.parametrize("name", MAKERS)
def test_the_oracle_earns_all_and_a_mistake_earns_less(name):
    tasks = drawn(name)[: 20 if name in REPORTS else 5]
    for task in tasks:
        oracle = task.secret.solution
        assert all(str(value) in task.prompt for value in oracle.given.values())
        assert score(task, work(task, oracle)) == 1
    assert tasks[0].secret.wrong
    for task in tasks[:5]:
        assert all(score(task, work(task, one)) < 0.7 for one in task.secret.wrong.values())


@pytest.mark.parametrize("name", REPORTS)
def test_another_seeds_values_earn_next_to_nothing(name):
    """Even under this seed's names for the rows, and even those of the luckiest seed."""
    tolerances = drawn(name)[0].secret.reference["tolerances"]
    answers = [list(task.secret.reference["parts"].values()) for task in drawn(name)]

    def pay(guess, truth):
        return fmean(
            min(closeness(mine[field], value, *tolerances[field]) for field, value in part.items())
            for mine, part in zip(guess, truth, strict=True)
        )

    pays = [fmean(pay(one, other) for other in answers if other is not one) for one in answers[:25]]
    assert fmean(pays) < 0.025 and max(pays) < 0.05


@pytest.mark.parametrize("name", [make.__name__ for make in generators.STRUCTURES])
def test_each_structure_earns_its_share_and_another_seeds_earns_nothing(name):
    tasks = drawn(name)[:6]
    for task, other in itertools.pairwise(tasks):
        own, theirs = (work(one, one.secret.solution) for one in (task, other))
        assert score(task, dict(zip(own, theirs.values(), strict=True))) == 0
        assert score(task, dict([own.popitem()])) == 0.5


@pytest.mark.parametrize("name", MAKERS)
def test_the_wording_varies(name):
    openings = {" ".join(re.findall("[a-z]{4,}", task.prompt)[:4]) for task in drawn(name)}
    assert len(openings) >= 3


@pytest.mark.parametrize(
    ("found", "expected", "credit"),
    [
        (10.1, 10, 1),
        ("9.8", 10, 0.5),
        (10.3, 10, 0),
        (-10, 10, 0),
        (float("nan"), 10, 0),
        (True, 1, 0),
        ([10], 10, 0),
        ([10, 20.4], [10, 20], 0.5),
        ([10, 20, 30], [10, 20], 0),
        (" f", "F", 1),
        ("P or F", "F", 0),
    ],
)
def test_credit_falls_from_one_tolerance_to_three(found, expected, credit):
    assert closeness(found, expected, 0.01, True) == pytest.approx(credit, abs=1e-9)


def test_a_row_earns_its_share_unless_it_is_one_of_several_guesses():
    task = drawn("oer_overpotential")[0]
    ((name, table),) = work(task, task.secret.solution).items()
    header, first, *others = table.splitlines()
    assert score(task, {name: b"\n".join([header.upper(), first])}) == pytest.approx(1 / 3)
    assert score(task, {name: b"\n".join([header, first, first, *others])}) == pytest.approx(2 / 3)


def test_a_value_that_could_be_guessed_earns_nothing_alone():
    task = drawn("powder_pattern")[0]
    ((name, report),) = work(task, task.secret.solution).items()
    guess = json.dumps({"centring": json.loads(report)["centring"]}).encode()
    found = verdicts(task, {name: guess})
    assert [one.score for one in found] == [0] * 3 and found[0].reason == "a is missing"


_JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["plateaus", "capacity", "cell"]), inner)
    ),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.binary(max_size=30) | _JSON.map(lambda one: json.dumps(one).encode()))
def test_any_file_gets_a_score(content):
    for task in (drawn("voltage_profile")[0], drawn("cycler_logs")[0]):
        assert score(task, {task.contract.files[0]: content}) == 0


def test_the_usual_libraries_read_the_files_and_agree(tmp_path):
    def files(name, seed=0):
        task = drawn(name)[seed]
        for path, content in task.files.items():
            (saved := tmp_path / Path(path).name).write_bytes(content)
            yield Path(path), saved, task.secret.reference["parts"]

    warnings.simplefilter("ignore")
    for path, saved, parts in itertools.chain(files("cif_densities"), files("cif_densities", 1)):
        crystal = Structure.from_file(saved)
        found = {"atoms": crystal.composition.num_atoms, "density": float(crystal.density)}
        assert found == pytest.approx(parts[path.stem], rel=2e-4)
    for path, saved, parts in files("band_edges"):
        gap = Eigenval(saved).eigenvalue_band_properties[0]
        assert gap == pytest.approx(parts[path.parent.name]["gap"], abs=1e-5)
    _, saved, _ = next(files("ionic_conductivity"))
    assert len(Xdatcar(saved).structures) == len(ase.io.read(saved, ":")) == 36
    _, saved, _ = next(files("chain_sizes"))
    assert len(ase.io.read(saved, format="lammps-dump-text")) > 80


@pytest.mark.parametrize("name", ["hull_distance", "hexagonal_stiffness", "adsorbed_molecule"])
def test_a_sandbox_gives_the_same_scores(docker_api, name):
    with harness.make(harness.generated(MAKERS[name], "test"), "docker") as env:
        for pick in (lambda secret: secret.solution, lambda secret: [*secret.wrong.values()][-1]):
            env.reset(seed=1)
            oracle = pick(env.task.secret)
            oracle(env)
            assert not any(step.exit_code for step in env.trajectory.steps)
            expected = score(env.task, work(env.task, oracle))
            assert env.trajectory.score.score == pytest.approx(expected)
