"""The first rung: its splits share no compound, and each oracle reads its answer from the file."""

import subprocess
from types import SimpleNamespace

import pytest

import harness
from harness.envs.lookup import environment
from harness.envs.lookup.inside.grader import grade
from support.needs import available


def instances(split, seeds):
    return [task.instance(seed) for task in environment.load(split) for seed in range(seeds)]


def test_nothing_of_train_is_tested():
    train, test, unseen = (instances(split, 10) for split in environment.splits)
    compounds = [
        {name.split(".")[0] for t in tasks for name in t.files} for tasks in (train, test + unseen)
    ]
    assert all(compounds) and not set.intersection(*compounds)
    kinds = [{task.id.split("-")[1] for task in tasks} for tasks in (train, test, unseen)]
    assert kinds[0] == kinds[1] and kinds[2] and not kinds[0] & kinds[2]


def test_each_oracle_reads_the_reference_from_its_file(tmp_path):
    answers = []

    def step(action):
        if action["tool"] == "submit":
            return answers.append(action["args"]["answer"])
        return [
            subprocess.check_output(action["args"]["command"], shell=True, cwd=tmp_path, text=True)
        ]

    tasks = instances("train", 3) + instances("unseen", 3)
    for task in tasks:
        for name, data in task.files.items():
            (tmp_path / name).write_bytes(data)
        task.secret.solution(SimpleNamespace(step=step))
    assert answers == [task.secret.reference[0] for task in tasks]


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("-27.10 eV", ("-27.10", "eV"), True),
        ("-2.71e1", ("-27.10", "eV"), True),
        ("0.5641 nm", ("5.641", "Å"), True),
        ("31.70°", ("31.70", "°"), True),
        ("179.4 Å^3", ("179.4", "Å^3"), True),
        ("60 Ry", ("60", "Ry"), True),
        ("There are 42 steps.", ("42", None), True),
        ("27.10", ("-27.10", "eV"), False),
        ("-27.11", ("-27.10", "eV"), False),
        ("31.70 912", ("31.70", "°"), False),
        ("41 or 42", ("42", None), False),
        (None, ("42", None), False),
    ],
)
def test_the_notation_does_not_matter_and_the_number_does(answer, reference, right):
    assert grade(SimpleNamespace(answer=answer), reference).score == right


def test_the_grader_runs_in_a_sandbox():
    available("embedded")
    with harness.make([*environment.load("test")], sandbox="embedded") as env:
        env.reset(seed=0, options={"task": "lookup-cell_length-test"})
        answer = f"{env.task.secret.reference[0]} Å"
        assert env.step({"tool": "submit", "args": {"answer": answer}})[1] == 1
