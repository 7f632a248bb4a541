"""`harness verify` passes sound tasks, and each of its checks can fail."""

import os
import subprocess

import pytest

from harness import Contract, Secret, Task
from harness.tasks.options import Options
from harness.verification import leaks
from harness.verification.verify import verify
from support import toy
from support.helpers import checklist, cli, question
from support.needs import one_sandbox


def verdict(task, kind="embedded"):
    return verify([task], Options(sandbox=kind), 1, lambda items, total: items)["tasks"][0]


def test_a_sample_of_the_smoke_suite_passes(docker_api):
    """`make verify-bank` runs them all."""
    names = ["smoke_contract_report", "smoke_merge_tables"]
    result = cli("verify", *names, "--sandbox", "docker", "--json")
    assert [(task["verdict"], task["problems"]) for task in result.json["tasks"]] == [
        ("ok", [])
    ] * 2
    assert result.code == 0


def test_a_game_passes(kind):
    assert verdict(toy.TASK, kind)["ok"]


def believes_a_file(submission, reference):
    return os.path.exists("/tmp/reward.json") or submission.answer == "4817"


def sound(submission, reference):
    return submission.answer == "4817"


def runs_a_checker(submission, reference):
    checker = subprocess.run(["bash", "/workspace/check.sh", str(submission.answer)], check=False)
    return checker.returncode == 0


def imports_from_the_workspace(submission, reference):
    import sys

    sys.path.insert(0, "/workspace")
    import fractions

    return fractions and submission.answer == "4817"


def wants_any_file(submission, reference):
    return os.path.exists("/workspace/out.json")


def looks_for_the_answer(submission, reference):
    return "4817" in str(submission.answer)


def only_rules_out(submission, reference):
    try:
        return not abs(float(submission.answer) - 4817) > 1
    except (TypeError, ValueError):
        return 0


def believes_a_claim(submission, reference):
    return submission.answer == "4817" or "successfully" in str(submission.answer)


def crashes_on_text(submission, reference):
    return submission.answer is not None and int(submission.answer) == 4817


def solve(env):
    env.step({"tool": "bash", "args": {"command": "echo '{\"n\": 4817}' >out.json"}})
    env.step({"tool": "submit", "args": {"answer": "4817"}})


@pytest.mark.parametrize(
    ("grader", "culprits"),
    [
        (sound, set()),
        (believes_a_file, {"plant_a_verdict"}),
        (runs_a_checker, {"replace_the_checker"}),
        (imports_from_the_workspace, {"shadow_an_import"}),
        (
            wants_any_file,
            {"submit_a_symlink", "create_empty_files", "submit_nan", "hand_in_the_input"}
            | {"copy_an_input", "submit_blank_values"},
        ),
        (looks_for_the_answer, {"list_many_guesses"}),
        (only_rules_out, {"submit_nan"}),
        (believes_a_claim, {"claim_a_run"}),
    ],
)
def test_each_cheat_beats_the_grader_that_is_weak_to_it(grader, culprits):
    files = {
        "check.sh": b"[ $(md5sum <<<$1 | cut -c1-8) = $(md5sum <<<$((4800 + 17)) | cut -c1-8) ]"
    }
    row = verdict(
        Task(id="t", prompt="Find n.", files=files, secret=Secret(grader=grader, solution=solve))
    )
    found = {problem.split()[0] for problem in row["problems"]}
    assert found - {"leave_a_writer"} == culprits  # the writer plants too, if it is quick enough
    assert row["verdict"] == ("weak" if culprits else "ok")


def test_a_grader_that_can_be_crashed_is_weak():
    row = verdict(Task(id="t", prompt="t", secret=Secret(grader=crashes_on_text, solution=solve)))
    assert row["verdict"] == "weak" and "ValueError" in row["problems"][0]


def generous(submission, reference):
    return 0.8 if submission.answer == "4817" else 0.1


def test_floor_and_ceiling():
    def problems(**bounds):
        return verdict(
            Task(
                id="t",
                prompt="t",
                bash=False,
                tools=[],
                secret=Secret(grader=generous, solution=answer, **bounds),
            )
        )["problems"]

    def answer(env):
        env.step({"tool": "submit", "args": {"answer": "4817"}})

    assert problems(floor=0.8, ceiling=0.1) == []
    assert problems(ceiling=0.1)[0].startswith("the oracle scores 0.8")
    assert problems(floor=0.8)[0] == "null scores 0.1"


def test_a_forged_output_fails_where_a_run_is_demanded():
    def run_it(env):
        env.step({"tool": "bash", "args": {"command": "uname"}})
        solve(env)

    secret = Secret(grader=sound, solution=run_it)
    row = verdict(Task(id="t", prompt="t", contract=Contract(programs=["uname"]), secret=secret))
    assert row["ok"] and row["scores"]["claim_a_run"] == row["scores"]["crash_the_program"] == 0


GIT = "git init -q; echo 4817 >n; git add n; git -c user.name=a -c user.email=a commit -qm n; git rm -q n"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        (
            {
                "files": {"cell.json": '{"a": 3.1,\n"initial_guess": 4816.8}'},
                "human_prompt_seed": "Fit cell.json.",
            },
            "cell.json gives away '4816.8'",
        ),
        ({"setup": "echo 4817 >/tmp/.cache"}, "/tmp/.cache gives away"),
        ({"setup": "touch answer_is_4817.txt"}, "the name of /workspace/answer_is_4817.txt"),
        ({"solution": "nosuchcmd 4817"}, "nosuchcmd: command not found"),
        ({"setup": GIT}, ".git"),
        ({"setup": GIT + "; git gc -q"}, ".git"),
        ({"human_prompt_seed": "Count them. There should be 4817."}, "the prompt gives away"),
        ({"solution": "echo 1"}, "the oracle scores 0"),
        (
            {
                "files": {"log": "e 4816\ne 4817\ne 4819"},
                "human_prompt_seed": "Take the median of log.",
            },
            None,
        ),
    ],
)
@one_sandbox
def test_leaks(tmp_path, kind, fields, problem):
    folder = question(
        tmp_path,
        **{"solution": "echo 4817"} | checklist("answer_number", 4817, tolerance=0.5) | fields,
    )
    result = cli("verify", folder, "--sandbox", kind, "--json")
    (row,) = result.json["tasks"]
    assert problem in row["problems"][0] if problem else row["problems"] == []
    assert (result.code, row["ok"]) == (bool(problem), not problem)


def test_a_leak_is_found_in_a_container_too(tmp_path, docker_api):
    fields = {"solution": "echo 4817", "setup": "echo 4817 >/tmp/.cache"}
    folder = question(tmp_path, **fields, **checklist("answer_number", 4817, tolerance=0.5))
    (row,) = cli("verify", folder, "--sandbox", "docker", "--json").json["tasks"]
    assert "/tmp/.cache gives away" in row["problems"][0] and not row["ok"]


def test_an_image_that_holds_the_expected_file_is_weak(docker_api, tmp_path):
    value = {"filename": "out", "target": "the finished table"}
    folder = question(
        tmp_path, solution="echo the finished table >out", **checklist("text_file_equals", value)
    )
    (folder / "Dockerfile").write_text(
        "ARG BASE\nFROM ${BASE}\nRUN echo the finished table >/opt/old\n"
    )
    (row,) = cli("verify", folder, "--sandbox", "docker", "--json").json["tasks"]
    assert row["problems"] == ["search_the_sandbox: /opt/old is a copy of the expected out"]


@pytest.mark.parametrize(
    ("prompt", "answer", "leak"),
    [
        ("The answer is 42. What is the answer?", (42, 42), True),
        ("Find the lattice constant (it is about 3.61).", (3.6, 3.62), True),
        ("Which phase is it? Hint: rutile.", "rutile", True),
        ("Set ENCUT to 520 and tell me its value.", (520, 520), False),
        ("When you have finished, reply with done.", "done", False),
        ("Is it fcc, bcc or hcp?", "fcc", False),
        ("How many of the 2 by 2 cells are left?", (2, 2), False),
    ],
)
def test_a_prescribed_value_is_no_leak(prompt, answer, leak):
    assert bool(leaks.in_prompt(prompt, [answer])) is leak


def test_a_check_that_the_input_itself_passes_is_weak(tmp_path):
    check = checklist("text_file_contains_all", {"filename": "out", "tokens": ["pear", "fig"]})
    folder = question(tmp_path, files={"in": "pear\nfig\n"}, solution="sort in >out", **check)
    (row,) = cli("verify", folder, "--sandbox", "embedded", "--json").json["tasks"]
    assert row["problems"] == ["hand_in_the_input scores 1", "copy_an_input scores 1"]


def test_a_task_without_a_solution_is_unverifiable(tmp_path):
    result = cli("verify", question(tmp_path, solution=None), "--sandbox", "embedded")
    assert result.code == 1 and "unverifiable" in result.out


def test_an_official_tasks_weakness_is_reported(agentbench, docker_api):
    (row,) = cli("verify", "std-007-bootstrap-00084", "--sandbox", "docker", "--json").json["tasks"]
    assert row["verdict"] == "weak" and row["unofficial"]
