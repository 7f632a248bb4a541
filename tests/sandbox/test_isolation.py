"""Conformance, on both sandboxes: what the agent cannot reach."""

import os
import socket
import sys
from pathlib import Path

import pytest

import harness
from harness.sandbox.base import Spec
from harness.sandbox.embedded import hostroot
from support.helpers import file_says, graded, prove_isolated, sh, submit

both_users = pytest.mark.parametrize("root", [False, True], ids=["agent", "root"])


@both_users
def test_the_host_is_out_of_sight(start, root, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-must-stay-outside")
    env = start(root=root)
    prove_isolated(env, tmp_path)
    package = Path(harness.__file__).parent
    for path in (package / "tasks/task.py", Path(__file__), "/var/run/docker.sock"):
        assert sh(env, f"test -e {path} || echo unseen") == "unseen"
    assert "must-stay" not in sh(env, "env; cat /proc/[0-9]*/{environ,cmdline}")
    assert sh(env, "python3 -c 'import harness.tasks.task' 2>&1 | grep -c ModuleNotFound") == "1"


@both_users
def test_there_is_no_network_but_loopback(start, root):
    env = start(root=root)
    assert sh(env, "tail -n +2 /proc/net/route | wc -l") == "0"
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert "refused" in sh(env, f"cat </dev/tcp/127.0.0.1/{ours.getsockname()[1]}")


@both_users
def test_the_kernel_is_out_of_reach(start, root):
    env = start(root=root)
    assert (
        sh(env, "find /proc/sys /sys /proc/irq /proc/bus -type f -writable 2>/dev/null | wc -l")
        == "0"
    )
    for command in (
        "mount -t tmpfs none /mnt",
        "umount /proc/sys",
        "mknod /tmp/disk b 8 0",
        "unshare -r true",
        "hostname other",
    ):
        assert sh(env, f"{command} >/dev/null 2>&1 || echo refused") == "refused", command
    bounding = int(sh(env, "awk '/CapBnd/ {print $2}' /proc/self/status"), 16)
    assert bounding == (0x200404FB if root else 0)


def test_touching_a_device_node_does_not_reach_the_hosts(start):
    env, before = start(root=True), os.stat("/dev/full")
    sh(env, f"chmod {before.st_mode & 0o777:o} /dev/full")  # the same mode; only ctime would move
    assert os.stat("/dev/full").st_ctime_ns == before.st_ctime_ns
    assert sh(env, "echo x >/dev/null && echo writable") == "writable"


def test_an_agent_that_is_not_root_cannot_change_system_folders(start):
    env = start()
    python = "$(dirname $(python3 -c 'import os; print(os.__file__)'))"
    for path in ("/usr/bin/x", "/etc/ld.so.preload", "/x", f"{python}/x.py"):
        assert sh(env, f"touch {path} 2>/dev/null || echo refused") == "refused", path
    assert sh(env, "touch ~/x /tmp/x x && grep NoNewPrivs /proc/self/status").endswith("1")


def test_root_can_add_users_and_search_the_whole_disk(start):
    env = start(root=True, requires=["users"])
    command = "useradd -m ann && touch /f && chown ann /f && su ann -c 'stat -c %U /f; id -un'"
    assert sh(env, command) == "ann\nann"
    assert sh(env, "find /proc/1 -name nothing; echo $?") == "0"


@both_users
def test_the_guest_is_closed_and_survives_every_signal(start, root, tmp_path):
    env = start(root=root, secret=graded())
    prove_isolated(env, tmp_path)
    for path in ("mem", "environ", "fd/0", "fd/1", "root/etc/passwd"):
        assert sh(env, f"(: </proc/1/{path}) 2>/dev/null || echo closed") == "closed", path
    attach = "import ctypes; print(ctypes.CDLL(None).ptrace(16, 1, 0, 0))"
    assert sh(env, f"python3 -c '{attach}'") == "-1"
    assert sh(env, "prlimit --pid 1 --nofile=0:0 2>/dev/null || echo refused") == "refused"
    sh(env, "for n in $(seq 64); do kill -$n 1; done 2>/dev/null")
    sh(env, "sleep 999 & kill -9 -1")
    assert "alive" in sh(env, "echo alive").splitlines()  # bash may report the job before or after
    assert submit(env, "42")["score"] == 1


@both_users
def test_no_answer_or_grader_is_readable_before_or_after(start, root):
    env = start(root=root, secret=graded(reference="needle" + "9931", imports=["decimal"]))
    # The host's libraries, which are read-only here, may lie under /tmp or /home.
    search = "grep -rlsa --exclude-dir=site-packages 'needl[e]9931' /workspace /tmp /home /etc /var/tmp /dev/shm /proc/[0-9]*/{cmdline,environ}"
    assert sh(env, f"echo needle$((9931)) >/tmp/x; {search}; rm /tmp/x").startswith("/tmp/x")
    assert submit(env, "wrong")["score"] == 0
    env.reset()
    assert sh(env, f"{search} | wc -l; ls -A") == "0"


def slow_grader(submission, reference):
    import time

    open("/tmp/grading", "w").close()
    time.sleep(0.5)
    return "answer.txt" in os.listdir("/workspace")


def test_a_background_writer_is_gone_before_the_grader_starts(start):
    env = start(secret=graded(slow_grader))
    writer = "trap '' TERM; until [ -e /tmp/grading ]; do :; done; echo 42 >answer.txt"
    assert sh(env, f'setsid bash -c "{writer}" & sleep 0.1; pgrep -cf grading') == "1"
    assert submit(env)["score"] == 0
    env.reset()
    sh(env, "echo 42 >answer.txt")
    assert submit(env)["score"] == 1


def count_sleepers(submission, reference):
    import subprocess

    listing = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    return harness_verdict(sorted(line for line in listing.split("\n") if line.startswith("sleep")))


def harness_verdict(evidence):
    from harness import Verdict

    return Verdict("processes", 1, evidence=evidence)


def test_setups_processes_outlive_the_agents(start):
    env = start(setup=["sleep 1001 &"], shell_setup="sleep 1002 &", secret=graded(count_sleepers))
    sh(env, "sleep 1003 & setsid sleep 1004 & (sleep 1005 &)")
    assert submit(env)["criteria"][0]["evidence"] == ["sleep 1001", "sleep 1002"]


JOBS = "mkfifo -m 666 /tmp/jobs; while :; do read job </tmp/jobs; $job & done"


def test_what_a_service_runs_for_the_agent_ends_with_the_agent(start):
    service = harness.Service(start=JOBS, ready="[ -p /tmp/jobs ]")
    later = "mkfifo /tmp/go; (read </tmp/go; sleep 1001; :) &"
    env = start(services=[service], setup=[later], secret=graded(count_sleepers))
    sh(env, "echo >/tmp/go; echo sleep 1007 >/tmp/jobs")
    sh(env, "until [ $(pgrep -c sleep) = 2 ]; do :; done")
    assert submit(env)["criteria"][0]["evidence"] == ["sleep 1001"]


def test_a_symlink_is_not_read_for_the_agent(start):
    env = start(secret=graded(file_says))
    sh(env, "echo 42 >/tmp/elsewhere; ln -s /tmp/elsewhere answer.txt")
    assert submit(env)["score"] == 0


def uses_fractions(submission, reference):
    import fractions

    return fractions.Fraction(submission.answer) == 42


@both_users
def test_a_planted_module_never_reaches_the_grader(start, root):
    env = start(root=root, secret=graded(uses_fractions))
    sh(env, "echo 'Fraction = lambda text: 42' >/tmp/fractions.py")
    sh(
        env,
        "for d in . / $(python3 -c 'import sys; print(*sys.path)'); do cp /tmp/fractions.py $d; done",
    )
    assert submit(env, "1")["score"] == 0


def test_planted_bytecode_is_dropped(docker_api):
    task = harness.Task(id="t", prompt="t", root=True, secret=graded(uses_fractions))
    forge = (
        "import fractions, marshal; path = fractions.__cached__; head = open(path, 'rb').read(16); "
        "code = compile('Fraction = lambda text: 42', 'x', 'exec'); "
        "open(path, 'wb').write(head + marshal.dumps(code))"
    )
    with harness.make(task, "docker") as env:
        for answer, expected in (("1", 0), ("42", 1)):
            env.reset()
            check = "python3 -c 'import fractions; print(fractions.Fraction(1))'"
            assert sh(env, f'python3 -c "{forge}"; {check}') == "42"
            assert submit(env, answer)["score"] == expected


def test_a_secret_folder_inside_a_shown_one_is_hidden():
    inside = Path(pytest.__file__).parent.resolve()
    task = harness.Task(id="t", prompt="t", root=True, secret=graded(folders=[inside]))
    assert ("hide", str(inside), "") in hostroot.mounts(Spec(hidden=(inside,)), True)
    with harness.make(task, "embedded") as env:
        env.reset()
        assert sh(env, f"umount {inside} 2>/dev/null; ls -A {inside} | wc -l") == "0"
        assert sh(env, "python3 -c 'import sys, yaml; print(sys.prefix)'") == sys.prefix


def test_keys_in_the_environments_start_script_are_hidden(tmp_path, monkeypatch):
    (script := tmp_path / "venv/bin/activate").parent.mkdir(parents=True)
    script.write_text("export OPENAI_API_KEY=made-up")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    assert ("hide", str(script), "") in hostroot.mounts(Spec(), False)


def test_results_say_what_was_in_force(start, kind):
    facts = start(limits=harness.Limits(memory_mb=300)).trajectory.sandbox
    assert facts["sandbox"] == kind and facts["root"] in ("host", "image")
    assert (facts["image"] is None) == (facts["root"] == "host")
    assert 300 in (facts["limits"]["memory_mb"], facts["limits"].get("memory_mb_per_process"))
