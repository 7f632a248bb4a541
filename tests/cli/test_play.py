"""`harness play`, as separate processes in a folder of the test's."""

import json
import os
import subprocess
import sys

import pytest

import harness
from support.helpers import graded, question
from support.remote_tasks import serving


@pytest.fixture
def play(tmp_path):
    def run(*arguments, text=None, **variables):
        command = [sys.executable, "-m", "harness", "play", *map(str, arguments)]
        settings = {"cwd": tmp_path, "env": os.environ | variables, "input": text, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, **settings)

    question(tmp_path, files={"in.txt": "6"})
    yield run
    run("stop")


START = ("start", "q", "--sandbox", "embedded", "--out", "run", "--name", "ada")


def test_an_episode_is_played_and_recorded_and_the_next_start_is_the_next_trial(play, tmp_path):
    assert "submit: End the episode" in play(*START).stdout
    assert "is running here" in play(*START).stderr
    assert play("bash", "-", text="x=$(cat in.txt)\necho $((x * 7))").stdout == "42\n"
    assert "not JSON" in play("call", "bash", "{").stderr
    assert play("call", "bash", '{"command": "echo $x"}').stdout == "6\n"
    assert json.loads(play("show", "--json").stdout)["steps"] == 2
    ended = json.loads(play("submit", "42", "--json").stdout)
    assert (ended["score"], ended["ending"]) == (1, "submitted")
    assert not any("evidence" in one for one in ended["criteria"])
    late = play("bash", "true")
    assert late.returncode == 2 and "No episode is running" in late.stderr
    play(*START)
    assert "Score 0.000" in play("submit", "-1").stdout
    stored = [(t.trial, t.answer, len(t.steps)) for t in harness.load_run(tmp_path / "run")]
    assert stored == [(0, "42", 3), (1, "-1", 1)]


def test_a_start_that_fails_says_why_and_leaves_nothing_running(play):
    failed = play("start", "no-such-task")
    assert failed.returncode == 2 and "no-such-task" in failed.stderr
    assert "No episode is running" in play("show").stderr


def test_against_a_server(play, tmp_path):
    task = harness.Task(id="far", prompt="Say 42.", secret=graded())
    with serving(tmp_path / "store", [task]) as server:
        opening = play("start", "far", "--server", server.url, HARNESS_TOKEN=server.token())
        assert opening.stdout.startswith("Say 42.")
        assert play("bash", "echo hello").stdout == "hello\n"
        assert "Score 1.000" in play("submit", "42").stdout
        assert [one.score.score for one in server.stored("play")] == [1]
