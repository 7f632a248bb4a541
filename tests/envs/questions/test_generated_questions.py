"""The seeded generators of the questions environment."""

import json
import math
import pickle
import re
import subprocess
import sys

import pytest

import harness
from harness.envs.questions import generators
from harness.scoring.formula import combine
from harness.tasks.hashing import content_hash
from harness.trajectory import Criterion
from support.checking import verdicts

NAMES = [make.__name__ for make in generators.MAKERS]


def task_of(name, split="train"):
    return harness.generated(generators.MAKERS[NAMES.index(name)], split)


def score(env, seed, act):
    env.reset(seed=seed)
    act(env.task.secret)(env)
    assert not any(step.exit_code for step in env.trajectory.steps), env.trajectory.steps
    return env.trajectory.score.score


@pytest.mark.parametrize("name", [make.__name__ for make in generators.ALL_OR_NOTHING])
def test_the_oracle_solves_each_seed_and_the_wrong_solution_does_not(docker_api, name):
    with harness.make(task_of(name), "docker") as env:
        assert [score(env, seed, lambda secret: secret.solution) for seed in (1, 2, 3)] == [1] * 3
        assert score(env, 4, lambda secret: secret.wrong["wrong"]) == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_fixes_the_instance_and_the_splits_share_none(name):
    train, test = (pickle.loads(pickle.dumps(task_of(name, split))) for split in ("train", "test"))
    assert content_hash(train.instance(5)) == content_hash(task_of(name).instance(5))
    instances = [task.instance(seed) for task in (train, test) for seed in range(30)]
    assert len({(one.prompt, *one.files.values()) for one in instances}) == 60


def pay(task, answer=None, files=None):
    given = {name: data.decode() for name, data in task.files.items()}
    found = verdicts(task, answer, given | (files or {}))
    keys = ("name", "score", "reason", "axis", "weight")
    return combine(
        [Criterion(**{key: getattr(one, key) for key in keys}) for one in found], []
    ).score


def instances(name, count=20):
    return [task_of(name).instance(seed) for seed in range(count)]


def test_the_last_energy_of_a_log_earns_nothing():
    for task in instances("stalled_steps"):
        energy = float(re.findall(r"E0= (\S+)", task.files["OSZICAR"].decode())[-1])
        assert pay(task, files={"report.json": json.dumps({"steps": [], "energy": energy})}) == 0


def test_the_tags_of_the_prompt_earn_nothing():
    for task in instances("hubbard_inputs"):
        cutoff = re.search(r"cutoff of (\d+)", task.prompt)[1]
        incar = f"ENCUT={cutoff}; ISPIN=2; LDAU=T; LMAXMIX=4"
        mesh = " ".join(map(str, task.secret.reference[-1]["parameters"]["mesh"]))
        assert pay(task, files={"INCAR": incar, "KPOINTS": f"x\n0\nG\n{mesh}"}) == 0


def test_two_points_are_no_fit():
    for task in instances("arrhenius", 50):
        head, *lines = task.files["diffusion.csv"].decode().split()
        zero, knee = 273.15 if "_C," in head else 0, int(re.search(r"at (\d+) K", task.prompt)[1])
        rows = [(float(t) + zero, float(d)) for t, d in (line.split(",") for line in lines)]
        (cold, slow), *_, (hot, fast) = (row for row in rows if row[0] > knee)
        assert pay(task, f"{8.617333e-5 * math.log(fast / slow) / (1 / cold - 1 / hot):.4f}") == 0


@pytest.mark.parametrize("name", ["slab", "defect"])
def test_a_lattice_constant_that_is_half_a_percent_off_earns_nothing(name):
    for task in instances(name, 3):
        rule = task.secret.reference[0]["parameters"]
        assert pay(task, files={rule["filename"]: rule["target"]}) == 1
        scaled = rule["target"].replace("\n1.0\n", "\n1.005\n", 1)
        assert pay(task, files={rule["filename"]: scaled}) == 0


def test_drawing_instances_imports_no_scientific_library():
    code = """
import sys
from harness.envs.questions import generators
[task.instance(1) for task in generators.load("train")]
print(sorted({"pymatgen", "ase", "scipy"} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
