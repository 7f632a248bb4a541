"""What an agent was given is told apart from how it is graded, by every command that looks back."""

import dataclasses
import shutil
import sqlite3

import pytest

import harness
from harness.runs import rows
from harness.tasks.hashing import problem_hashes
from harness.training import save_run
from harness.trajectory import Criterion, ForkPoint
from support.exported import episode
from support.helpers import cli
from support.stored import write

TASKS = """
import harness

def grade(submission, reference):
    return {score}

def make(random):
    files = {{"n.txt": str(random.random() + {shift}).encode()}}
    return harness.Task(id="n", prompt="Read it.", files=files, secret=harness.Secret(grader=grade))

tasks = [harness.generated(make, "train")]
"""
FLAGS = ["--agent", "null", "--sandbox", "embedded"]


@harness.tool
def peek() -> str:
    """Looks."""
    return "a"


def changes(result):
    return result.json["summary"]["runs"][0]["rescored"]


def test_each_part_of_a_problem_has_a_hash_that_no_grader_changes():
    task = harness.Task(id="t", prompt="?", tools=[peek], secret=harness.Secret(state=1))
    edits = {
        "prompt": {"prompt": "!"},
        "input files": {"files": {"a": b"1"}},
        "setup": {"setup": ["true"]},
        "hidden state": {"secret": harness.Secret(state=2)},
        "tools": {"bash": False},
        "image": {"pip": ["numpy"]},
        None: {"secret": harness.Secret(state=1, grader=lambda *_: 1, reference=3)},
    }
    for part, edit in edits.items():
        now = problem_hashes(dataclasses.replace(task, **edit))
        assert [k for k, v in problem_hashes(task).items() if now[k] != v] == [part] * bool(part)


def test_another_instance_is_flagged_and_refused_and_an_older_run_is_warned_of(tmp_path):
    def version(name, score, shift):
        (file := tmp_path / f"{name}.py").write_text(TASKS.format(score=score, shift=shift))
        return file

    def rescore(source, out, tasks, *flags):
        return cli("rescore", source, "--out", tmp_path / out, "--tasks", tasks, *flags)

    old, first = tmp_path / "old", version("first", 0, 0)
    mended, redrawn = version("mended", 1, 0), version("redrawn", 1, 1)
    cli("eval", first, *FLAGS, "--seeds", "1", "--out", old)
    found = changes(rescore(old, "a", mended, "--json"))
    assert (found["raised"], found["unchecked"]) == (1, 0)
    for source, out in ((old, "b"), (tmp_path / "b", "c")):
        found = changes(rescore(source, out, redrawn, "--allow-drift", "--json"))
        assert "its input files" in found["episodes"][0]["flag"]
    assert "is a rescoring" in cli("eval", redrawn, *FLAGS, "--out", tmp_path / "b").err
    assert not cli("list", mended, "--from", old).err
    refused = cli("eval", redrawn, "--from", old, *FLAGS, "--out", tmp_path / "d")
    assert refused.code == 2 and "n-train at seed 1 (its input files)" in refused.err

    save_run(tmp_path / "own", harness.load_run(old), tasks=first)
    assert changes(rescore(tmp_path / "own", "e", redrawn, "--json"))["flagged"] == 1
    save_run(tmp_path / "bare", harness.load_run(old))
    refused = rescore(tmp_path / "bare", "g", redrawn)
    assert refused.code == 2 and "without `tasks`" in refused.err
    assert changes(rescore(tmp_path / "bare", "g", mended, "--allow-drift", "--json"))["unchecked"]
    older = shutil.copytree(old, tmp_path / "older")
    with sqlite3.connect(older / "run.db") as db:
        db.execute("DELETE FROM conditions WHERE name LIKE 'problem in %'")
    db.close()
    text = rescore(older, "f", mended).out
    assert "1 score rose" in text and "for 1 episode, the old run did not record" in text
    assert "did not record enough" in cli("list", redrawn, "--from", older).err
    assert not cli("list", first, "--from", older).err


def test_a_sweep_is_previewed_exported_and_rescored_whole(tmp_path):
    table, grid, out, new = (tmp_path / name for name in ("k.csv", "grid.yaml", "out", "new"))
    table.write_text("question,answer\nOne?,2\n")
    grid.write_text("tasks: k.csv\nagents: [oracle, null]\nsandbox: embedded\nseeds: 100")
    plain = cli("sweep", grid, "--dry-run")
    assert "2 cells, 2 episodes." in plain.out and "write 0-99" in plain.err
    cli("sweep", grid, "--out", out)
    assert "0 left to play" in cli("sweep", grid, "--dry-run", "--out", out).out
    for folders in ([out], [*out.iterdir()]):
        flags = ["--format", "jsonl", "--out", tmp_path / "lines", "--json"]
        assert cli("export", *folders, *flags).json["lines"] == 2
    assert "oracle-" in cli("list", "--from", out).err
    table.write_text("question,answer\nOne?,1\n")
    assert "`harness rescore`" in cli("sweep", grid, "--dry-run", "--out", out).err
    text = cli("rescore", out, "--out", new).out
    assert f"Sweep: {new}" in text and "1 fell and 1 is the same" in text
    assert "holds another sweep" in cli("rescore", new, "--out", out).err
    table.write_text("question,answer\nNew?,7\nOne?,1\n")
    with pytest.raises(harness.UsageError, match=r"k-1 \(its prompt\)"):
        harness.evaluate(table, "null", from_run=next(out.glob("null-*")), out=tmp_path / "again")


def test_forks_are_saved_once_and_reported_as_forks(tmp_path):
    point = [ForkPoint(id="p", events=1)]
    forks = [episode([], score, forks=point, started=n) for n, score in enumerate([0, 1, 1, 1])]
    save_run(tmp_path, forks[:2] * 2), save_run(tmp_path, forks)
    summary, text = cli("report", tmp_path, "--json").json["summary"], cli("report", tmp_path).out
    assert (summary["episodes"], summary["pass_at_k"]["1"]) == (4, 0.75)
    assert "4 are forks" in text and "the agent saw" not in text
    assert "does not record where" in cli("rescore", tmp_path, "--out", tmp_path / "new").err


def test_a_lost_trial_makes_no_task_worse(tmp_path):
    a = write(tmp_path / "a", {"t": [1, 0], "u": [0, 0]})
    b = write(tmp_path / "b", {"t": [None, 0], "u": [1, None]})
    assert "better on 1, worse on 0" in cli("report", a, b).out


def test_a_verdict_without_a_reason_is_just_named():
    one = episode([], 0)
    one.score.criteria.append(Criterion(name="close", score=0))
    assert rows.summarise(one)["reason"] == "close"


def test_a_table_drops_a_header_in_another_case_and_asks_for_percent(tmp_path):
    (file := tmp_path / "t.csv").write_text("question,answer\na,12.5%\nQuestion,Answer\nb,2\n")
    assert [one.prompt for one in harness.table(file)] == ["a\n\nGive the answer in percent.", "b"]
