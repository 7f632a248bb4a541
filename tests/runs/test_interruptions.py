"""Whole runs that are interrupted: nothing is lost, and nothing is left behind."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

import harness
from harness.sandbox.images import recipes
from support.helpers import agent_file, cli, host_processes, leftovers, question, sh, spawn
from support.needs import absent, eventually, one_sandbox

# The first `quick` trials finish at once. The others hang in a command that ignores SIGTERM, for as
# long as the file `hold` exists.
AGENT = """
import os
env.reset()
env.step({{"tool": "bash", "args": {{"command": "echo first step"}}}})
if context.trial >= {quick} and os.path.exists({hold!r}):
    forks = env.unwrapped.fork(1) if {fork} else []
    env.step({{"tool": "bash", "args": {{"command": "trap '' TERM INT; sleep {marker}"}}}})
env.step({{"tool": "submit", "args": {{"answer": "42"}}}})
"""


@contextlib.contextmanager
def stuck_run(tmp_path, kind, fork=False):
    """A run with two episodes scored and two under way."""
    marker = random.SystemRandom().randrange(10**6, 10**7)
    (hold := tmp_path / "hold").touch()
    agent = agent_file(tmp_path, AGENT.format(quick=2, hold=str(hold), marker=marker, fork=fork))
    arguments = ["eval", question(tmp_path), "--agent", agent, "--sandbox", kind, "--json"]
    arguments += ["--trials", 5, "--workers", 2, "--out", tmp_path / "run"]
    process = spawn(*arguments)
    try:
        eventually(lambda: len(host_processes(marker)) == 2)
        hold.unlink()
        yield process, arguments, marker
    finally:
        process.kill()
        process.communicate()


def scores(document):
    return [(one["trial"], one["score"], one["steps"]) for one in document["episodes"]]


WHOLE = [(trial, 1, 2) for trial in range(5)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupted_run_cleans_up_and_resumes(tmp_path, kind, number):
    with stuck_run(tmp_path, kind, fork=True) as (process, arguments, marker):
        process.send_signal(number)
        _, complaint = process.communicate(timeout=60)
    assert process.returncode == 130 and "To resume" in complaint and "Traceback" not in complaint
    assert not host_processes(marker) and not leftovers(kind, process.pid)
    assert cli("report", tmp_path / "run", "--json").json["summary"]["unfinished"] == 3
    assert scores(cli(*arguments).json) == WHOLE


def test_a_killed_run_leaves_nothing_and_touches_no_other(tmp_path, kind, start):
    neighbour = start()
    with stuck_run(tmp_path, kind, fork=True) as (process, arguments, marker):
        process.kill()
    eventually(lambda: not host_processes(marker))
    database = sqlite3.connect(tmp_path / "run/run.db")
    broken_off = "SELECT body FROM events JOIN attempts ON attempt = id WHERE status IS NULL"
    assert ["first step" in body for (body,) in database.execute(broken_off)] == [True, True]
    database.close()
    resumed = spawn(*arguments)  # a new process, which reaps the dead one's fork files
    assert resumed.communicate(timeout=120) and resumed.returncode == 0
    assert scores(cli("report", tmp_path / "run", "--json").json) == WHOLE
    assert not leftovers(kind, process.pid)
    assert sh(neighbour, "echo untouched") == "untouched"


@one_sandbox
def test_two_runs_cannot_share_a_folder(tmp_path, kind):
    with stuck_run(tmp_path, kind) as (_, arguments, _):
        second = cli(*arguments)
        assert second.code == 2 and "Another run is writing" in second.err
        assert cli("report", tmp_path / "run", "--json").json["summary"]["scored"] == 2


def test_sandboxes_that_die_mid_run_are_retried(tmp_path, kind):
    with stuck_run(tmp_path, kind) as (process, _, marker):
        for pid in host_processes(marker):
            for _ in range(2):  # from the command to its shell, and on to the guest
                pid = int(Path(f"/proc/{pid}/stat").read_text().split()[3])
            os.kill(pid, signal.SIGKILL)
        assert process.wait(120) == 0
    assert scores(cli("report", tmp_path / "run", "--json").json) == WHOLE


@contextlib.contextmanager
def small_disk(megabytes):
    if os.geteuid():
        absent("mounting a small disk takes root")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", folder], check=True
        )
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with contextlib.suppress(OSError), open(folder / "filler", "wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free)
    return folder / "filler"


class Engine:
    """A second Docker engine, which a test may stop."""

    def __init__(self, folder):
        self.folder, self.address = folder, f"unix://{folder}/sock"

    def start(self):
        flags = f"--data-root={self.folder}/data --exec-root={self.folder}/x --pidfile={self.folder}/pid"
        flags += (
            f" -H {self.address} --bridge=none --iptables=false --ip-forward=false --ip-masq=false"
        )
        flags += " --shutdown-timeout=1 --containerd-namespace=harness-test"
        self.process = subprocess.Popen(["dockerd", *flags.split()], stderr=subprocess.DEVNULL)
        self.api = docker.APIClient(self.address, version="1.41")
        eventually(self.answers)

    def answers(self):
        with contextlib.suppress(OSError):
            return self.api.ping()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)


@contextlib.contextmanager
def second_engine(api, monkeypatch):
    if not shutil.which("dockerd"):
        absent("there is no dockerd to start")
    harness.sandbox.images.builder.build(api, "shell")
    with small_disk(1500) as folder:
        engine = Engine(folder)
        engine.start()
        try:
            list(engine.api.load_image(api.get_image(recipes.recipe("shell").tag)))
            monkeypatch.setenv("DOCKER_HOST", engine.address)
            yield engine
        finally:
            engine.stop()


def check_a_full_sandbox_disk(tmp_path, kind, folder):
    with harness.make(question(tmp_path), kind) as env:
        env.reset()
        filler = fill(folder)
        with pytest.raises(harness.SandboxError, match="is full"):
            sh(env, "echo 42 >answer")
        filler.unlink()
        env.reset()
        assert sh(env, "echo 42 >answer; cat answer") == "42"


def test_an_engine_restarts_mid_run_and_then_its_disk_fills(tmp_path, docker_api, monkeypatch):
    """In one test, since a second engine takes seconds to load its image."""
    with second_engine(docker_api, monkeypatch) as engine:
        with stuck_run(tmp_path, "docker") as (process, _, _):
            engine.stop()
            engine.start()
            assert process.wait(120) == 0
        assert scores(cli("report", tmp_path / "run", "--json").json) == WHOLE
        assert not engine.api.containers(all=True)
        check_a_full_sandbox_disk(tmp_path, "docker", engine.folder)


@one_sandbox
def test_a_full_sandbox_disk_is_an_error_and_no_0(tmp_path, kind, monkeypatch):
    with small_disk(20) as folder:
        monkeypatch.setenv("HARNESS_SCRATCH", str(folder))
        check_a_full_sandbox_disk(tmp_path, kind, folder)


@one_sandbox
def test_a_full_run_disk_stops_the_run_and_it_resumes(tmp_path, kind):
    with small_disk(2) as folder:
        body = f"""
        import os, test_interruptions
        if context.trial == 2 and not os.path.exists("{tmp_path}/filled"):
            open("{tmp_path}/filled", "w").close()
            test_interruptions.fill(test_interruptions.Path("{folder}"))
        env.step({{"tool": "bash", "args": {{"command": "true"}}}})
        env.step({{"tool": "submit", "args": {{"answer": "42"}}}})
        """
        arguments = [
            "eval",
            question(tmp_path),
            "--agent",
            agent_file(tmp_path, body),
            "--sandbox",
            kind,
        ]
        arguments += ["--trials", 5, "--workers", 1, "--out", folder / "run", "--json"]
        stopped = cli(*arguments)
        assert stopped.code == 1 and "disk is full" in stopped.err.splitlines()[-1]
        (folder / "filler").unlink()
        resumed = cli(*arguments)
        assert "after 2 already scored" in resumed.err and scores(resumed.json) == WHOLE
