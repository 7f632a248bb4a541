"""A damaged run.db gives a clear error, and never a part of the result."""

import contextlib
import random
import shutil
import sqlite3

import pytest

import harness
from support.helpers import cli, question
from support.paths import TESTS

FLAGS = ["--agent", "oracle", "--sandbox", "embedded", "--trials", 3]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    top = tmp_path_factory.mktemp("sound")
    for name in "ab":
        question(top / "bank", name, solution="seq 3000 | tee made; echo 42")
    assert cli("eval", top / "bank", *FLAGS, "--out", top / "run").code == 0
    return top


def sql(script):
    def damage(file):
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript(script)

    return damage


def rewritten(change):
    return lambda file: file.write_bytes(change(file.read_bytes()))


OF_ANY_RUN = {
    "empty": rewritten(lambda data: b""),
    "garbage": rewritten(lambda data: b"junk" * 5000),
    "cut in half": rewritten(lambda data: data[: len(data) // 8192 * 4096]),
    "cut by a little": rewritten(lambda data: data[:-10]),
    "a blank page": rewritten(lambda data: data[:4096] + bytes(4096) + data[8192:]),
    **{f"no {name}": sql(f"DROP TABLE {name}") for name in ("run", "tasks", "events", "files")},
    "a cut event": sql("UPDATE events SET body = substr(body, 1, 30) WHERE rowid = 2"),
    "a lost event": sql("DELETE FROM events WHERE rowid = 2"),
    "a lost attempt": sql("DELETE FROM attempts WHERE id = (SELECT max(id) FROM attempts)"),
    "a lost task": sql("DELETE FROM tasks WHERE rowid = 1"),
    "a lost setting": sql("DELETE FROM run WHERE key = 'model'"),
    "a wrong head": sql("UPDATE attempts SET head = '[]' WHERE id = 1"),
    "a summary that is no text": sql("UPDATE attempts SET summary = CAST(x'ff' AS TEXT)"),
    "another score": sql("UPDATE attempts SET summary = json_set(summary, '$.score', 0)"),
}
DAMAGE = OF_ANY_RUN | {
    "no conditions": sql("DROP TABLE conditions"),
    "other text": sql("UPDATE events SET body = replace(body, '42', '43')"),
    "a lost file": sql("DELETE FROM files WHERE rowid = 1"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_every_reader_names_the_damaged_file(sound, tmp_path, name):
    run = shutil.copytree(sound / "run", tmp_path / "run")
    DAMAGE[name](file := run / "run.db")
    before = file.read_bytes()
    for command in (
        ["report", run],
        ["export", run, "--format", "grpo", "--out", tmp_path / "out"],
        ["replay", run],
        ["view", run],
        ["eval", sound / "bank", *FLAGS, "--out", run],
    ):
        result = cli(*command)
        assert (result.code, result.out) == (2, "") and f"{file} is damaged" in result.err
    with pytest.raises(harness.UsageError, match=r"run\.db is damaged"):
        next(harness.load_run(run))
    assert file.read_bytes() == before and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", [None, *OF_ANY_RUN])
def test_a_run_of_the_first_release_is_checked_too(tmp_path, name):
    sql((TESTS / "samples/run-format-1.sql").read_text())(tmp_path / "run.db")
    if name:
        OF_ANY_RUN[name](tmp_path / "run.db")
    for command in (["report"], ["export", "--format", "art", "--out", tmp_path / "out"]):
        result = cli(*command, tmp_path)
        assert (result.code, "is damaged" in result.err) == ((2, True) if name else (0, False))


def test_a_changed_byte_is_refused_or_changes_no_episode(sound, tmp_path):
    whole, data = list(harness.load_run(sound / "run")), (sound / "run/run.db").read_bytes()
    draw = random.Random(0)
    for _ in range(150):
        changed = bytearray(data)
        changed[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
        (tmp_path / "run.db").write_bytes(changed)
        try:
            assert list(harness.load_run(tmp_path)) == whole
        except harness.HarnessError as error:
            assert "run.db" in str(error)
