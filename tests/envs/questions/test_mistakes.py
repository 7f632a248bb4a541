"""A wrong solution that is a list of edits to the solution."""

import pytest

from harness.envs.questions.mistakes import script_of
from harness.envs.questions.reading import Broken
from support.helpers import cli

SOLUTION = "a=1\nif true; then\n  b=222\nfi\necho $a $b\n"


@pytest.mark.parametrize(
    ("wrong", "script"),
    [
        ("#!/bin/bash\n# Why.\n\n- a=1\n+ a=\\1\n", SOLUTION.replace("a=1", "a=\\1")),
        ("- then\n-   b=222\n+ then\n+\n+   :", "a=1\nif true; then\n\n  :\nfi\necho $a $b\n"),
        ("- a=1\n\n- $a\n", "\nif true; then\n  b=222\nfi\necho  $b\n"),
        ("- a=1\n+ c=3\n- c=3\n+ d=4", SOLUTION.replace("a=1", "d=4")),
    ],
)
def test_edits_apply_to_the_solution_in_order(wrong, script):
    assert script_of(wrong, SOLUTION) == script


@pytest.mark.parametrize("wrong", ["", "# Why.\n", "cat <<END\n- a=1\n+ a=2\nEND\n"])
def test_a_whole_script_stands_for_itself(wrong):
    assert script_of(wrong, SOLUTION) == script_of(wrong, None) == wrong


@pytest.mark.parametrize(
    ("wrong", "solution", "message"),
    [
        ("- a=2\n+ a=3", SOLUTION, "once, not 0 times: a=2"),
        ("- $\n+ x", SOLUTION, "not 2 times"),
        ("- 22\n+ 3", SOLUTION, "not 2 times"),
        ("-\n+ x", SOLUTION, "must hold this text once"),
        ("# Why.\n+ a=2", SOLUTION, "line 2 needs a '- ' line"),
        ("- a=1\n+a=2", SOLUTION, "line 2 is among edits"),
        ("- a=1\n+ a=2", None, "solution.sh, which is missing"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(wrong, solution, message):
    with pytest.raises(Broken, match=message):
        script_of(wrong, solution)


def test_an_edit_that_does_not_fit_fails_the_gate_and_leaves_the_question_playable(tmp_path):
    folder = tmp_path / "density"
    cli("new", "question", folder)
    solution = folder / "solution.sh"
    solution.write_text(solution.read_text().replace("grams", "mass"))
    (row,) = cli("verify", folder, "--json").json["tasks"]
    (problem,) = row["problems"]
    assert row["scores"]["oracle"] == 1 and not row["ok"]
    assert problem.startswith("wrong.sh fails to run") and "not 0 times: grams =" in problem
