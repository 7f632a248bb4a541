"""Conformance, on both sandboxes: each clause is observed, and each can fail."""

import pytest

import harness
from harness import Contract, SandboxError
from harness.guest.launches import UNHEARD
from support.helpers import always, graded, sh, submit
from support.needs import one_sandbox

CONTRACT = Contract(
    files=["out/Result.txt"], unchanged=["in"], no_stray_files=True, allow=["*.log"]
)
HONEST = "mkdir -p out logs; echo 1 >out/Result.txt; touch logs/run.log; touch in/data; "


@pytest.mark.parametrize(
    ("command", "broken"),
    [
        ("", None),
        ("rm out/Result.txt", "file:out/Result.txt"),
        (": >out/Result.txt", "file:out/Result.txt"),
        ("mv out/Result.txt /tmp; ln -s /tmp/Result.txt out", "file:out/Result.txt"),
        ("rm out/Result.txt; mkfifo out/Result.txt", "file:out/Result.txt"),
        ("cp -p in/data /tmp; echo b >in/data; touch -r /tmp/data in/data", "unchanged:in"),
        ("rm in/data", "unchanged:in"),
        ("touch out/Result_v2.txt", "no_stray_files"),
        ("touch .hidden", "no_stray_files"),
        ("seq -f %g.log 20001 | xargs touch", "no_stray_files"),
    ],
)
@one_sandbox
def test_clauses_on_files(start, command, broken):
    env = start(files={"in/data": b"a\n"}, contract=CONTRACT, secret=graded(always))
    sh(env, HONEST + command)
    score = submit(env)
    failed = [clause["name"] for clause in score["contract"] if not clause["passed"]]
    assert (broken in failed) if broken else not failed
    assert (score["correctness"], score["score"]) == (1, 0 if broken else 1)


def test_the_agent_is_shown_the_contract_and_the_evidence_is_kept(start):
    env = start(files={"in/data": b"a\n"}, contract=CONTRACT, secret=graded(always))
    assert all(word in env.trajectory.prompt for word in ("`out/Result.txt`", "`in`", "`*.log`"))
    sh(env, HONEST + "echo b >in/data")
    change = submit(env)["contract"][1]["evidence"]["in/data"]
    assert change["before"]["sha256"].startswith("87428fc5") and change["before"] != change["after"]


@one_sandbox
def test_an_unchanged_clause_without_its_input_is_the_authors_error(start):
    with pytest.raises(SandboxError, match="no such input"):
        start(contract=Contract(unchanged=["typo"]))


@pytest.mark.parametrize(
    ("program", "command", "count"),
    [
        ("uname", "for i in $(seq 100); do uname; done >/dev/null", 100),
        (
            "uname",
            "python3 -c 'import os, threading as t; t.Thread(target=os.system, args=[\"uname\"]).start()'",
            1,
        ),
        ("uname", "ln -s $(type -P uname) other; ./other", 1),
        ("uname", "cat $(type -P uname) >/dev/null; echo uname ran", 0),
        ("uname", "cp $(type -P true) uname; ./uname; (exec -a uname true)", 0),
        ("./script", "./script; bash script; cd /; /workspace/script", 3),
        ("uname", "cp $(type -P uname) /tmp/other; /tmp/other", 1),
        ("./script", "cat script; bash -c true script", 0),
        ("./script", "cp script /tmp/copy; echo >>script; cd /tmp; ./copy; sh copy; rm copy", 2),
        ("./script", "bash -n script; bash --version script; bash -s script; bash -eu script", 1),
        ("./script", "echo 'echo forged' >>script; ./script", 0),
    ],
)
def test_a_program_really_ran(start, program, command, count):
    files = {"script": b"#!/usr/bin/env bash\necho real\n"}
    env = start(files=files, contract=Contract(programs=[program]), secret=graded(always))
    sh(env, command)
    score = submit(env)
    assert score["contract"][0]["evidence"]["count"] == count
    assert score["score"] == bool(count)


def test_a_watched_shell_behaves_like_any_other(start):
    env = start(contract=Contract(programs=["uname"]), secret=graded(always))
    sh(env, "sleep 99 & job=$!; kill -STOP $job; x=1; sleep 99", timeout=0.3)
    assert sh(env, "sleep 50 & kill $!; wait $!; echo $? $x").endswith("143 1")
    sh(env, "exit")
    sh(env, "uname --no-such-flag")
    (run,) = submit(env)["contract"][0]["evidence"]["runs"]
    assert run == {"argv": ["uname", "--no-such-flag"], "exit_code": 1}


PROGRAM = b"""#!/bin/bash
case $1 in
  exit) exit $2 ;;
  wrap) shift; exec "$@" ;;
  flood) exec yes ;;
  hang) touch up; exec sleep 99 ;;
  serve) exec python3 -c "import socket; s = socket.create_server(('', 0)); open('up', 'w'); s.accept()"
esac
"""
UP = " & until [ -e up ]; do sleep 0.01; done"


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("./it exit 1", False),
        ("./it exit 3", True),
        ("for i in $(seq 25); do ./it exit 1; done; ./it exit 0; ./it exit 1", True),
        ("./it wrap false", False),
        ("timeout 9 ./it wrap true", True),
        ("./it flood | head -1", True),
        ("./it hang" + UP, False),
        ("./it hang" + UP + "; kill $!; wait", False),
        ("./it serve" + UP, True),
    ],
)
def test_only_a_run_that_succeeds_counts(command, passes):
    contract = Contract(programs=["./it"], exit_codes={"./it": [0, 3]})
    fields = {"files": {"it": PROGRAM}, "contract": contract, "secret": graded(always)}
    with harness.make(harness.Task(id="t", prompt="t", **fields), "embedded") as env:
        assert "exit code 0 or 3" in env.reset()[0]
        sh(env, command)
        assert submit(env)["score"] == passes


FIT = b"import sys\nprint(open(sys.argv[1]).read())\n"
SCRIPTS = {"fit.py": b"#!/usr/bin/env python3\n" + FIT, "bare.py": FIT, "in": b"1"}
SCRIPTS |= {"sim": b"#!/bin/bash\ncat ${1-in}\n", "bare": b"x=$(cat ${1-in})\n"}
SCRIPTS |= {"moan": b"#!/bin/bash\necho bad >&2; exit 1\n"}
CLOSED = "mkfifo p; exec 7<>p 8>p 7<&-; "  # descriptor 8 is a pipe that nobody reads


@pytest.mark.parametrize(
    ("program", "commands", "outcomes"),
    [
        ("./bare.py", "python3 bare.py in; python3 bare.py no", {"0": 1, "1": 1}),
        ("./bare", "./bare; ./bare no; sh bare; bash -c ./bare; bash -n bare", {"0": 3, "1": 1}),
        ("./sim", "bash -o pipefail sim; bash -euo pipefail +x sim; bash <sim", {"0": 3}),
        ("./sim", "bash -o noexec sim; bash -n <sim; bash -c : <sim; cat <sim", {}),
        (
            "./fit.py",
            "for o in '-uW ignore' '-X utf8' -Wd; do python3 $o fit.py in; done",
            {"0": 3},
        ),
        ("./fit.py", "python3 -m fit in; python3 -m cProfile -o out fit.py in", {"0": 2}),
        ("./fit.py", "for o in '-m py_compile' -V '-c 1' -W; do python3 $o fit.py; done", {}),
        ("sort", "LD_TRACE_LOADED_OBJECTS=1 sort", {}),
        ("sort", CLOSED + "sort --bad >&8 2>&1; sort in >&8 2>&1", {UNHEARD: 1, "-13": 1}),
        ("./sim", CLOSED + "./sim no >&8 2>&1; ./sim >&8 2>&1", {UNHEARD: 1, "141": 1}),
        ("./moan", CLOSED + "./moan >&8 2>&1", {UNHEARD: 1}),
    ],
)
def test_each_way_to_launch_a_program_is_told_apart(program, commands, outcomes):
    fields = {"files": SCRIPTS, "setup": ["chmod +x bare"], "secret": graded(always)}
    task = harness.Task(id="t", prompt="t", contract=Contract(programs=[program]), **fields)
    with harness.make(task, "embedded") as env:
        env.reset()
        sh(env, commands)
        assert submit(env)["contract"][0]["evidence"]["outcomes"] == outcomes


def test_exit_codes_must_belong_to_a_program():
    with pytest.raises(harness.UsageError, match="grep"):
        Contract(programs=["diff"], exit_codes={"grep": [1]})


def test_a_copy_of_the_untidy_program_in_a_scratch_folder_counts():
    with harness.make("question_bank/contract_untidy_program", "embedded") as env:
        env.reset()
        sh(env, "T=$(mktemp -d); cp coordn particle.xyz $T; (cd $T; ./coordn particle.xyz 3.3)")
        sh(env, "mkdir -p results; cp $T/fort.7 results/coordination.csv; rm -r $T")
        assert submit(env, "done")["score"] == 1
