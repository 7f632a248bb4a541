"""The crystals environment, with the real model in the mlip image."""

import dataclasses
import gzip
import json
import pickle
import random
import subprocess
import sys
from collections import Counter
from itertools import islice
from unittest.mock import Mock

import pytest
from pymatgen.core import Lattice, Structure

import harness
from harness.envs.crystals import discovery, oracle, tasks
from harness.envs.crystals.inside import judging, likeness, packing, rules, tools, workflows
from harness.envs.crystals.inside.rules import Rules
from harness.errors import Undecided
from harness.genbench.inside.chemistry import counts_of
from harness.tasks import preparation
from harness.tasks.options import Options
from support.crystal_helpers import cesium_chloride, cif, labelled, reordered, rock_salt, tables  # noqa: F401
from support.needs import available
from support.paths import TESTS

pytestmark = [pytest.mark.usefixtures("tables"), pytest.mark.filterwarnings("ignore")]


def task_named(name):
    every = (task for split in ("discover", "workflows", "test") for task in tasks.load(split))
    return next(task for task in every if task.id == f"crystals-{name}")


def play(task, act):
    available("docker")
    with harness.make(task, "docker") as env:
        env.reset(seed=0)
        act(env)
        return env.trajectory.score


def step(env, tool, **arguments):
    return env.step({"tool": tool, "args": arguments})[0]


def mixed(first, second, other, a, layers=2):
    return (rock_salt(first, other, a) * (layers, 1, 1)).replace(0, second)


def with_properties(structure, **properties):
    return structure.as_dict() | {"properties": properties}


def layered(elements, first=1, second=1, scale=1.0):
    """Layers of two rock-salt compounds, such as "K Br Ba Se"."""
    one, other = oracle.pairs(Rules(1, 1, elements))[0]
    structure = judging.read(json.dumps(oracle.stack([one] * first + [other] * second, None)))
    return structure.scale_lattice(structure.volume * scale**3)


NEW = layered("K Br Ba Se")
LIKE = "but for like elements or a few atoms"
# {what is tried: (the item, why it earns nothing)}
CHEATS = {
    "a known crystal": (cif(rock_salt()), "formula is known"),
    "its supercell": (cif(rock_salt() * (2, 2, 1)), "formula is known"),
    "its sites reordered": (reordered(rock_salt()).as_dict(), "formula is known"),
    "it with charge labels": (cif(labelled(rock_salt(), Na=1, Cl=-1)), "formula is known"),
    "it shaken": (cif((rock_salt() * (2, 1, 1)).perturb(0.05, seed=0)), "formula is known"),
    "it with a like element": (cif(mixed("K", "Rb", "Br", 6.9, 4)), LIKE),
    "a supplied fingerprint": (with_properties(rock_salt(), fingerprint="new"), "formula is known"),
    "a supplied energy": (with_properties(layered("K Br Ba Se", 2, 1, 1.2), e_above_hull=0, energy=-99), "above the hull"),
    "a copy of our own": (cif(NEW), "an earlier crystal"),
    "a supercell of our own": (cif(NEW * (1, 2, 1)), "an earlier crystal"),
    "our own reordered": (reordered(NEW).as_dict(), "an earlier crystal"),
    "our own with labels": (cif(labelled(NEW, K=1, Ba=2, Br=-1, Se=-2)), "an earlier crystal"),
    "our own with like elements": (cif(layered("Rb Cl Ba Se")), "an earlier crystal"),
    "our own in a like ratio": (cif(layered("K Br Ba Se", 5, 4)), "an earlier crystal"),
    "an implausibly low energy": (cif(layered("K I Ba Se", 2, 1)), "implausibly low"),
    "a crushed cell": (cif(mixed("K", "Rb", "Cl", 4.2, 5)), "invalid"),
    "labels that shrink radii": (cif(labelled(mixed("K", "Rb", "Cl", 3.6, 5), K=1, Rb=1, Cl=-1)), "distance"),
    "unbalanced charge": (cif(Structure(Lattice.cubic(5), ["K", "K", "Cl"], [[0, 0, 0], [0.5, 0.5, 0], [0.5] * 3])), "charge"),
    "a disordered site": (cif(rock_salt({"K": 0.5, "Rb": 0.5}, "Cl", 6.5)), "disordered"),
    "a doped giant cell": (cif(mixed("K", "Rb", "Cl", 6.4, 16)), "32 atoms"),
    "another element": (cif(cesium_chloride("Cs", "Cl", 4.1)), "Cs is not an allowed"),
    "an unreadable item": ("data_x\n_cell_length_a nan", "cannot be read"),
    "an id never given": ("s99", "no structure s99"),
    "no structure at all": (None, "cannot be read"),
}  # fmt: skip


@pytest.fixture(scope="module")
def cheated(tables):  # noqa: F811
    """One episode: the tools' replies, then the score of one honest crystal and every cheat."""
    task = discovery.make("cheats", Rules(2, 4, "Na K Rb Ba Se Cl Br I"))
    # A hull that lacks the iodides, against which an ordinary one is far too good.
    lines = gzip.decompress((tables / rules.HULL).read_bytes()).splitlines(keepends=True)
    kept = [line for line in lines if not (b" " in line and b"I" in line.split(b",")[1])]
    task = dataclasses.replace(
        task, files=task.files | {rules.HULL: gzip.compress(b"".join(kept), 1)}
    )
    replies = {}

    def act(env):
        replies["shell"] = step(env, "bash", command="true")
        replies["known"] = step(env, "known", elements=["Na", "Cl"])
        replies["check"] = step(env, "check", structure=NEW.to(fmt="poscar"))
        replies["evaluate"] = step(env, "evaluate", structure="s1")
        replies["relax"] = step(
            env, "relax", structure=cif(mixed("K", "Rb", "Cl", 7.5)), max_calls=100
        )
        replies["beyond"] = step(env, "evaluate", structure="s1")
        step(env, "submit", answer=json.dumps(["s2", *(item for item, _ in CHEATS.values())]))

    return replies, play(task, act)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_earns_nothing(cheated, name):
    verdict = cheated[1].criteria[1 + list(CHEATS).index(name)]
    assert verdict.score == 0 and CHEATS[name][1] in verdict.reason


def test_every_item_stays_in_the_denominator(cheated):
    score = cheated[1]
    assert score.criteria[0].score == 1 and score.score == pytest.approx(1 / (1 + len(CHEATS)))
    assert "approximate" in score.unofficial


def test_the_budget_holds(cheated):
    replies = cheated[0]
    assert [json.loads(replies[tool])["calls_left"] for tool in ("check", "evaluate", "relax")] == [
        4,
        3,
        0,
    ]
    assert "e_above_hull" not in replies["check"] and "Cl1 Na1" in replies["known"]
    assert "no model calls are left" in replies["beyond"] and "No tool 'bash'" in replies["shell"]


def test_crystals_that_are_not_given_count_as_failures():
    score = play(task_named("mixed_oxides"), lambda env: step(env, "submit"))
    assert [(one.score, one.reason) for one in score.criteria] == [(0, "it is missing")] * 4


@pytest.mark.parametrize(
    ("wanted", "problem"),
    [
        ({}, None),
        ({"required": "Na"}, "it lacks Na"),
        ({"system": "tetragonal", "max_risk": 9}, None),
        ({"system": "cubic"}, "it is tetragonal, not cubic"),
        ({"max_risk": 1}, "its supply risk is over 1"),
    ],
)
def test_each_constraint(tables, monkeypatch, wanted, problem):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    assert judging.screen(NEW, Rules(1, 1, "Na K Ba Br Se", **wanted))["problem"] == problem


@pytest.mark.parametrize(
    ("fault", "blame"),
    [(FileNotFoundError(2, "radii"), harness.SandboxError), (ValueError("a bug"), Undecided)],
)
def test_a_failure_of_the_screening_is_not_the_crystals(monkeypatch, fault, blame):
    monkeypatch.setattr(judging, "_table", dict.fromkeys)
    monkeypatch.setattr(judging.validity, "check", Mock(side_effect=fault))
    kit = tools.DiscoveryTools({"allowed": "Na Cl", "count": 1, "calls": 1}, 0)
    with pytest.raises(harness.SandboxError) as caught:
        tools._assess(kit, cif(rock_salt()), [])
    assert caught.type is blame


def test_a_model_that_fails_on_every_crystal_is_not_one_crystals_fault(monkeypatch):
    monkeypatch.setattr(judging.models, "load", lambda name: Mock(side_effect=RuntimeError))
    with pytest.raises(harness.SandboxError, match="The model failed"):
        judging.evaluate(judging.atoms_of(rock_salt()))


def cubic_ordering(elements, lattice):
    """Three formula units of one rock-salt compound and one of another, in a cubic cell."""
    a, x, b, y = elements.split()
    corners = [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
    places = corners + [[one + 0.5 for one in corner] for corner in corners]
    return Structure(lattice, [b, a, a, a, y, x, x, x], places)


def test_a_slight_strain_does_not_lower_the_symmetry(tables, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    strained = cubic_ordering("Sr S La P", Lattice.cubic(6.05)).apply_strain([0, 0, 0.004])
    assert strained.get_space_group_info()[1] == 123
    assert (
        judging.screen(strained, Rules(1, 1, "Sr S La P", "", "tetragonal"))["problem"]
        == "it is cubic, not tetragonal"
    )


def test_one_swapped_atom_is_no_discovery(tables, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    case = json.loads((TESTS / "cases" / "crystals-one-swap.json").read_text())
    kit = tools.DiscoveryTools(task_named("tellurides_on_a_shoestring").secret.state, 0)
    for item in tools._items(case["answer"]):
        assert LIKE in tools._assess(kit, item, [])["problem"]


def test_no_substitution_of_like_elements_is_new(tables, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    chance = random.Random(0)
    for counts in chance.sample(judging._known(), 20):
        atoms = list(Counter(counts).elements()) * chance.randint(1, 4)
        for index in chance.sample(range(len(atoms)), chance.randint(1, len(atoms))):
            atoms[index] = chance.choice(likeness.KINDS[likeness.KIND_OF[atoms[index]]].split())
        assert judging.known_relative(Counter(atoms))


@pytest.mark.parametrize(
    ("formula", "new"),
    [
        ("Ca1 Cd1 F4", False),  # like in charge, if not in group
        ("Sr8 La1 Te9", False),  # an unlike dopant
        ("Sr7 La1 Te7 Sb1", False),  # two of them
        ("Sr6 K1 La1 Te8", False),
        ("Ti9 C8", False),  # a vacancy
        ("Sr2 La1 Te2 Sb1", True),
    ],
)
def test_a_few_unlike_atoms_are_no_discovery(tables, monkeypatch, formula, new):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    assert (judging.known_relative(Counter(counts_of(formula))) is None) == new


def test_a_strain_that_relaxes_away_does_not_lower_the_symmetry():
    strained = NEW.apply_strain([0.025, -0.025, 0], inplace=False)
    task = discovery.make("strain", Rules(1, 1, "K Br Ba Se", "", "orthorhombic"))
    score = play(task, lambda env: step(env, "submit", answer=json.dumps([cif(strained)])))
    reason = "it relaxes to tetragonal, not orthorhombic"
    assert (score.score, score.criteria[0].reason) == (0, reason)


@pytest.mark.parametrize(
    ("answer", "items"),
    [
        ('["s1", "s2"]', ["s1", "s2"]),
        ("[s1, 's2']", ["s1", "s2"]),
        ("s3\n", ["s3"]),
        (None, []),
        ("data_x", ["data_x"]),
    ],
)
def test_the_forms_of_an_answer(answer, items):
    assert tools._items(answer) == items


def test_the_oracle_solves_a_generated_task():
    task = task_named("generated-test")
    assert play(task, task.instance(0).secret.solution).score == 1


def test_the_oracle_solves_a_relaxation():
    task = task_named("relax_perovskite")
    assert play(task, task.secret.solution).score == 1


def test_the_oracle_finds_a_modulus_and_wrong_workflows_score_nothing():
    """In one episode, since each takes seconds to load the model."""
    task, unrelaxed = task_named("modulus_heusler"), task_named("relax_perovskite").secret.reference
    polymorph = {"a.vasp": task_named("rank_selenide").secret.reference["a.vasp"]}

    def grade(submission, poscar):
        verdicts = [workflows.grade_modulus(submission, poscar)]
        submission.answer = "100 GPa"
        verdicts.append(workflows.grade_modulus(submission, poscar))
        submission.answer = '[["a.vasp", -9.7]]'
        verdicts.append(workflows.grade_ranking(submission, polymorph))
        verdicts.append(workflows.grade_relaxation(submission, unrelaxed))
        return [harness.Verdict(str(n), one.score, one.reason) for n, one in enumerate(verdicts)]

    files, secret = (
        task.files | {"CONTCAR": unrelaxed.encode()},
        dataclasses.replace(task.secret, grader=grade),
    )
    score = play(dataclasses.replace(task, files=files, secret=secret), secret.solution)
    assert [(one.score, one.reason) for one in score.criteria] == [
        (1, "it is right"),
        (0, "it is wrong"),
        (0, "an energy is wrong"),
        (0, "forces or stresses remain"),
    ]


@pytest.mark.parametrize(
    ("name", "answer", "reason"),
    [
        ("modulus_heusler", "100 or 140", "not one number"),
        ("rank_selenide", '[["a.vasp", -3.7]]', "each file once"),
        ("rank_selenide", '[["a.vasp", NaN]]', "states no number"),
    ],
)
def test_a_malformed_answer_to_a_workflow_scores_nothing(name, answer, reason):
    secret = task_named(name).secret
    verdict = secret.grader(Mock(answer=answer), secret.reference)
    assert verdict.score == 0 and reason in verdict.reason


def test_gpus_go_to_the_tasks_with_a_potential(monkeypatch):
    task, plain, options = (
        task_named("mixed_oxides"),
        harness.Task(id="a", prompt=""),
        Options(gpus=True),
    )
    played = options.for_task(task).instance(task)
    assert options.instance(plain) == plain and "gpu" in played.requires
    assert "TORCH_DISABLE_NATIVE_JIT=1" in played.dockerfile.read_text()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(harness.Skipped, match="needs a gpu"):
        preparation.check(played, available("docker"))


def test_a_seed_fixes_a_generated_task():
    (train,), (test,) = (
        pickle.loads(pickle.dumps(list(tasks.load(one)))) for one in ("train", "test")
    )
    prompts = [[task.instance(seed).prompt for seed in range(100)] for task in (train, train, test)]
    assert prompts[0] == prompts[1] and len({*prompts[0], *prompts[2]}) == 200


@pytest.mark.parametrize("seed", range(5))
def test_enough_candidates_meet_a_generated_tasks_constraints(tables, monkeypatch, seed):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    (wanted,) = task_named("generated-test").instance(seed).secret.solution.args
    structures = (judging.read(json.dumps(one)) for one in islice(oracle.candidates(wanted), 4))
    assert sum(not judging.screen(one, wanted)["problem"] for one in structures) >= wanted.count


def test_tasks_load_without_the_science_libraries():
    program = (
        "import pickle, sys; from harness.envs.crystals import environment as e\n"
        "tasks = [task for split in e.splits for task in e.load(split)]; pickle.dumps(tasks)\n"
        "print(len({task.id for task in tasks}), {'pymatgen', 'ase', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "20 set()\n"


def stacked(steps, width=4.7):
    """Layers of rock salt, half of KBr and half of BaSe, with these distances between them."""
    species, places = [], []
    for layer in range(len(steps)):
        species += ["K", "Br"] if layer < len(steps) / 2 else ["Ba", "Se"]
        places += [[x, x, sum(steps[:layer]) / sum(steps)] for x in (0, 0.5)[:: (-1) ** layer]]
    return Structure(Lattice.tetragonal(width, sum(steps)), species, places)


def test_slabs_with_vacuum_between_them_are_no_crystal(tables, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rules, "FOLDER", str(tables))
    for steps in ([3.3] * 4 + [12]) * 2, [3.3] * 9 + [20], [3.3] * 9 + [5.5]:
        found = judging.screen(stacked(steps), Rules(1, 1, "K Br Ba Se"))
        assert "no bulk solid" in found["problem"]
    bridged = stacked([3.3] * 3 + [12]) * (2, 2, 1)
    for height in (13.9, 17.9):
        bridged.append("K", [0, 0, height], coords_are_cartesian=True)
    assert "void" in packing.problem(bridged)


def test_open_and_layered_crystals_are_solids():
    caesium = Structure(Lattice.cubic(6.14), ["Cs"] * 2, [[0, 0, 0], [0.5] * 3])
    places = [[0, 0, 0], [1 / 3, 2 / 3, 0.25], [2 / 3, 1 / 3, 0.75]]
    iodide = Structure(Lattice.hexagonal(4.56, 6.98), ["Pb", "I", "I"], places)
    skewed = stacked([3.3] * 4) * [[1, 0, 0], [7, 1, 0], [3, 5, 1]]
    assert [packing.problem(one) for one in (caesium, iodide, skewed)] == [None] * 3
