"""Conformance, on both sandboxes: the persistent shell and file transfer."""

import os
import random
import tracemalloc

import pytest

import harness
from support.helpers import bash, graded, sh, submit


def test_folder_variables_and_functions_last(start):
    env = start()
    assert sh(env, "pwd") == "/workspace"
    sh(env, "mkdir a; cd a; x=1; export y=2; declare -A m=([k]=v); f() { echo $x$y${m[k]}; }")
    assert sh(env, "f; pwd; bash -c 'echo [$x][$y]'") == "12v\n/workspace/a\n[][2]"


def test_exit_code_and_both_streams(start):
    observation, *_, info = bash(start(), "echo out; echo err >/dev/stderr; (exit 3)")
    assert (observation, info["exit_code"]) == ("out\nerr\n[exit code 3]", 3)


def test_a_step_starts_with_the_last_ones_status(start):
    env = start()
    sh(env, "(exit 3)")
    assert sh(env, "echo $?") == "3"
    sh(env, "(exit 4)")
    for one in (*env.fork(1), env):
        with one:
            assert sh(one, "echo $?; echo $?") == "4\n0"


def test_errexit_ends_the_shell_only_where_it_would_at_a_prompt(start):
    env = start()
    shell = sh(env, "set -e; trap 'echo trapped' ERR; echo $$")
    assert bash(env, "false && true")[0] == "[exit code 1]"
    assert sh(env, "echo $$") == shell
    assert bash(env, "false; echo after")[0].startswith("trapped\n[exit code 1]\n[the shell ended")


def test_a_function_with_an_extended_pattern_outlasts_the_shell(start):
    env = start()
    sh(env, "cd /tmp; shopt -s extglob\nf() { case a in +(a)) pwd;; esac; }")
    sh(env, "exit")
    assert sh(env, "f") == "/tmp"


def test_a_trace_shows_only_the_agents_commands(start):
    env = start()
    sh(env, "set -x")
    assert sh(env, "echo one") == "++ echo one\none"


def test_timeout_ends_stubborn_children_and_keeps_the_rest(start):
    env = start()
    sh(env, "sleep 7001 & kept=yes")
    stubborn = "trap '' TERM; sleep 7002 & setsid sleep 7002 & sleep 0.3; pgrep -cf '^sleep 7002'; "
    output = sh(env, f'late=too; bash -c "{stubborn} while :; do :; done"; echo after', timeout=2)
    assert output.startswith("2\n")  # the children did exist
    assert "after" not in output.replace("[stopped after 2 s]", "") and "[stopped after" in output
    assert (
        sh(env, "pgrep -cf '^sleep 7002'; pgrep -cf '^sleep 7001'; echo $kept $late")
        == "0\n1\nyes too"
    )


@pytest.mark.parametrize(
    "command",
    [
        "while :; do :; done",
        "f() { g; echo no; }; g() { while :; do :; done; }; f; echo no",
        "while :; do read -p 'Continue? ' answer; done",
        "trap '' USR1; while :; do :; done",
        "kill -STOP $$",
        "cat",
        "cat <<END\nnever closed",
        "echo 'never closed",
        "exit",
        "exec sleep 999",
        "set -e; false",
        "set -u; echo $unset_name",
        "kill -9 $$",
        "builtin() { :; }; enable -n .",
        "exec 240>&- 241>&- 242>&- 0<&-",
    ],
)
def test_the_next_step_works_after(start, command):
    env = start()
    sh(env, "cd /tmp; kept=1")
    assert len(sh(env, command, timeout=0.5)) < 17_000
    if "enable" in command:  # it lames the shell without ending it
        sh(env, "true", timeout=0.5)
        assert submit(env)["score"] == 0
    else:
        assert sh(env, "echo $kept $PWD") == "1 /tmp"


def test_a_redirection_of_the_shell_ends_with_its_step(start):
    env = start()
    for command in (
        "exec >/dev/null 2>&1",
        "exec &>log",
        "exec >&-",
        "exec 2>&-",
        "exec >&- 2>&- <&-",
        "exec > >(cat >/dev/null)",
        "exec 3>&1 4>&2 >/dev/null 2>&1",
        "f() { exec 1</dev/null; }; f",
        "exec >/dev/null 2>&1; sleep 9",
    ):
        bash(env, f"kept=1; {command}", timeout=0.3 if "sleep" in command else 60)
        assert sh(env, "echo out $kept; echo err >&2") == "out 1\nerr", command
    assert sh(env, "exec 5>five >one; echo hidden") == ""
    assert sh(env, "echo later >&5; cat one five") == "hidden\nlater"


def test_timeout_cannot_exceed_the_tasks_limit(start):
    env = start(limits=harness.Limits(command_seconds=0.3))
    assert sh(env, "sleep 50", timeout=1000).endswith("[stopped after 0.3 s]")


def test_a_gigabyte_of_output_leaves_head_tail_and_a_count(start):
    env = start()
    tracemalloc.start()
    output = sh(env, "echo head; head -c 1000000000 /dev/zero | tr '\\0' x; echo tail")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.startswith("head\nxxx") and output.endswith("xxxtail")
    assert f"[{10**9 + 10 - 16_000} bytes left out]" in output
    assert peak < 5_000_000


def test_bytes_that_are_not_text(start):
    env = start()
    assert sh(env, r"printf 'a\xff\0b\xc3'; sleep 0.1; printf '\x85'") == "a\ufffd\0bÅ"
    assert sh(env, "echo Å → 材料") == "Å → 材料"


@pytest.mark.parametrize("prefix", ["", "setsid"])
def test_a_background_job_returns_at_once_and_lives_on(start, prefix):
    env = start()
    server = "import socket; socket.create_server(('localhost', 8000)).accept()[0].send(b'hi')"
    assert sh(env, f'{prefix} sleep 999 & {prefix} python3 -c "{server}" &', timeout=20) == ""
    assert sh(env, "until cat </dev/tcp/localhost/8000; do sleep 0.05; done 2>/dev/null") == "hi"


def test_a_timeout_keeps_a_shell_that_splits_words_at_letters(start):
    env = start()
    shell = sh(env, 'IFS=aeiou_; echo "$$"')
    assert "[stopped after" in sh(env, "while :; do :; done", timeout=0.3)
    assert sh(env, 'echo "$$"') == shell


def test_a_long_command(start):
    assert sh(start(), f"wc -c <<'END'\n{'x' * 300_000}\nEND") == "300001"


def test_files_go_in_and_out_unchanged(start):
    big = random.Random(0).randbytes(20_000_000)
    env = start(files={"deep/er/big.bin": big, "empty": b"", "Å b.txt": b"\r\n"})
    sandbox = env.episode.sandbox
    assert sandbox.read("deep/er/big.bin") == big
    assert sh(env, "wc -c <empty; od -An -c 'Å b.txt'; touch deep/er/mine && echo ok").split() == [
        *("0", "\\r", "\\n", "ok")
    ]
    sh(env, "mkfifo pipe")
    with pytest.raises(harness.SandboxError, match="not a regular file"):
        sandbox.read("pipe")


def test_produced_files_are_kept_up_to_a_limit(start):
    env = start(files={"input": b"x", "edited": b"x"}, secret=graded())
    sh(env, r"echo y >edited; mkdir d; printf '\0\1' >d/$'\xff'; head -c 2000000 /dev/zero >big")
    submit(env)
    kept = {file.path: (file.size, file.content) for file in env.trajectory.files}
    assert kept == {
        "edited": (2, b"y\n"),
        os.fsdecode(b"d/\xff"): (2, b"\0\1"),
        "big": (2_000_000, None),
    }


def test_setup_is_seeded_and_its_failure_is_an_error(start):
    env = start(setup=["echo $RANDOM $HARNESS_SEED >n"])
    drawn = []
    for seed in (5, 5, 6):
        env.reset(seed=seed)
        drawn.append(sh(env, "cat n"))
    assert drawn[0] == drawn[1] != drawn[2] and drawn[0].endswith(" 5")
    with pytest.raises(harness.SandboxError, match="setup exited with 4: oops"):
        start(setup=["echo oops; exit 4"])


def test_shell_setup_can_hand_over_to_another_user(start):
    typed = "useradd -m -s /bin/bash jack && su - jack"
    env = start(root=True, requires=["users"], shell_setup=typed)
    assert sh(env, "whoami; pwd; x=1") == "jack\n/home/jack"
    shell = sh(env, "echo $$")
    sh(env, "sleep 7003", timeout=0.2)
    assert sh(env, "pgrep -cf '^sleep 7003'; echo $$") == f"0\n{shell}"
    for fork in env.fork(1):
        fork.close()
    assert bash(env, "exit 3")[-1]["exit_code"] == 3
    assert sh(env, "whoami; echo $x $HOME") == "jack\n1 /home/jack"


@pytest.mark.parametrize(
    "need", ["no-such-program", "python:no_such_module", "open_files:999999999"]
)
def test_a_task_whose_needs_are_missing_is_skipped(start, need):
    with pytest.raises(harness.Skipped, match=need):
        start(requires=["bash", "python:json", need])
