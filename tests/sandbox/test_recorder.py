"""What a grader is told of each launch of a contract's program."""

import base64

import harness
from support.helpers import graded, sh, submit


def launches(submission, reference):
    keys = ("argv", "stdin", "files", "exit_code")
    found = [{key: one[key] for key in keys} for one in submission.launches["sort"]]
    return harness.Verdict("launches", 1, evidence=found)


def recorded(env):
    submit(env)
    return env.trajectory.score.criteria[0].evidence


def test_an_input_is_recorded_however_it_arrives(start):
    env = start(contract=harness.Contract(programs=["sort"]), secret=graded(launches))
    commands = [
        "sort <<<piped",
        "echo file >in; sort <in",
        "mkfifo go; (echo early; cat go; echo late) | sort & echo between >go; wait",
        "sort <(echo passed)",
    ]
    shown = [sh(env, command) for command in commands]
    assert shown[0] == "piped" and "between\nearly\nlate" in shown[2] and shown[3] == "passed"
    texts = [one["stdin"] for one in recorded(env)]
    assert texts == ["piped\n", "file\n", "early\nbetween\nlate\n", "passed\n"]


def test_named_files_are_recorded_as_they_were_and_a_fork_inherits_them(start):
    env = start(contract=harness.Contract(programs=["sort"]), secret=graded(launches))
    sh(env, "echo 'include b' >a; echo first >b; sort a; rm a b; sort a")
    (fork,) = env.fork(1)
    with fork:
        first, second = recorded(fork)
    files = {path: base64.b64decode(text) for path, text in first["files"].items()}
    assert files == {"/workspace/a": b"include b\n", "/workspace/b": b"first\n"}
    assert (first["exit_code"], second["exit_code"], second["files"]) == (0, 2, {})
