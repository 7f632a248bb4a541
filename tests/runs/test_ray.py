"""Runs on a real Ray cluster of two nodes, on loopback."""

import contextlib
import ctypes
import fcntl
import json
import os
import secrets
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

import pytest

import harness
from support.helpers import agent_file, children, cli, question, spawn
from support.needs import absent, eventually, needs

pytestmark = pytest.mark.xdist_group("ray")


class Cluster:
    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))  # short, for its sockets
        # Without this file, the head asks cloud metadata addresses, even with its statistics off.
        (self.home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
        quiet["RAY_AUTH_TOKEN"] = secrets.token_hex()
        quiet["RAY_health_check_period_ms"] = "500"  # five failed checks make a node lost
        self.env = os.environ | quiet | {"RAY_TMPDIR": str(self.home), "HOME": str(self.home)}
        self.hidden = self.home / "driver"  # no node sees it, as if each were another machine
        self.hidden.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address, self.nodes = f"127.0.0.1:{self.port}", []

    def add(self, *flags):
        head = ["--head", f"--port={self.port}", "--include-dashboard=false", "--no-monitor"]
        command = [
            str(Path(sys.executable).with_name("ray")),
            "start",
            "--block",
            "--num-cpus=1",
            "--include-log-monitor=false",
            *flags,
        ]
        command += [f"--address={self.address}"] if self.nodes else head
        command += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
        hiding = 'mount -t tmpfs none "$0" && exec "$@"'
        command = ["unshare", "-m", "sh", "-c", hiding, str(self.hidden), *command]
        log = self.home / f"node-{len(self.nodes)}.log"
        with open(log, "w") as file:
            node = subprocess.Popen(
                command, env=self.env | {"PYTHONUNBUFFERED": "1"}, stdout=file, stderr=file
            )
        self.nodes.append(node)
        eventually(lambda: "runtime started" in log.read_text() or node.poll() is not None, 180)
        assert node.poll() is None, log.read_text()
        return node

    def kill(self, node):
        family = [node.pid] if node.poll() is None else []
        for pid in family:
            family += children(pid)
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        node.wait()

    def start(self, *arguments, env=None):
        flags = ["--sandbox", "embedded", "--ray", self.address, "--json"]
        return spawn("eval", *arguments, *flags, env=self.env | (env or {}))

    def evaluate(self, *arguments, env=None):
        return finish(self.start(*arguments, env=env))


def finish(process):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert out, err
    return json.loads(out)


@pytest.fixture(scope="module")
def only_loopback():
    """Ray would listen on the machine's own address. So this thread, and all that it starts, moves
    to a network of its own."""
    needs("ray")
    libc, network = ctypes.CDLL(None), 0x40000000  # CLONE_NEWNET
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(network):
            absent("a private network for Ray needs root")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
            yield
        finally:
            assert not libc.setns(before.fileno(), network)


@pytest.fixture(scope="module")
def head(only_loopback):
    cluster = Cluster()
    try:
        cluster.add()
        yield cluster
    finally:
        for node in reversed(cluster.nodes):
            cluster.kill(node)
        shutil.rmtree(cluster.home, ignore_errors=True)


def scores(document):
    return [
        tuple(one[k] for k in ("task", "seed", "trial", "status", "score"))
        for one in document["episodes"]
    ]


LAB = """
import dataclasses, harness

def grade(submission, reference):
    return submission.answer == reference

def make(seed):
    secret = harness.Secret(grader=grade, reference=str(seed + 1))
    files = {"in.txt": str(seed).encode()}
    return harness.Task(id="drawn", prompt="Go.", files=files, secret=secret)

tasks = [dataclasses.replace(make(0), instance=make)]
"""


def test_a_node_without_the_files_gets_them_and_gpu_tasks_go_to_the_gpu(head, tmp_path):
    """One worker, since Ray starts a process for each episode that is waiting for the driver."""
    home, bank = head.hidden, head.hidden / "bank"
    question(bank, "plain", files={"in.txt": "41"})
    question(bank, "gpu", requires=["gpu"])
    (home / "lab.py").write_text(LAB)
    body = """
    env.reset()
    start = int(env.step({"tool": "bash", "args": {"command": "cat in.txt"}})[0])
    env.step({"tool": "submit", "args": {"answer": str(start + len(context.earlier))}})
    """
    common = [bank, home / "lab.py", "--agent", agent_file(home, body), "--workers", 1]
    common += ["--out", tmp_path / "run"]
    first = head.evaluate(*common, "--seeds", 5)
    assert "no node of the Ray cluster has one" in first["episodes"][0]["reason"]
    head.add("--num-gpus=1")
    resumed = head.evaluate(*common, "--seeds", "5,8", "--trials", 2)
    instances = ("plain", 0), ("drawn", 5), ("drawn", 8)
    assert scores(resumed)[2:] == [(*one, n, "scored", n) for one in instances for n in (0, 1)]
    assert resumed["episodes"][2] == first["episodes"][1]
    episodes = list(harness.load_run(tmp_path / "run"))
    (with_gpu,) = {one.node for one in episodes if one.task == "gpu"}
    assert with_gpu not in (None, episodes[2].node)  # which was played when there was only the head


def test_two_nodes_score_as_one_machine_does_and_a_killed_node_loses_nothing(
    head, server, tmp_path
):
    """The model holds every episode open until all four slots are taken, two on each node."""
    running = [node for node in head.nodes[1:] if node.poll() is None]  # a start takes seconds
    second, release = running[0] if running else head.add(), threading.Event()

    def reply(request):
        release.wait(300)
        task = request["messages"][1]["content"]
        name = task.split()[-1].rstrip(".")
        return (
            f"```bash\nmkdir {name}\n```" if len(request["messages"]) == 2 else "Final Answer: done"
        )

    server.replies = [reply]
    common = ["shell:test", "--limit", 3, "--seeds", "0-1", "--agent", "react", *server.flags]
    key = {"OPENAI_API_KEY": "sk-only-the-driver-has-it"}
    running = head.start(*common, "--out", tmp_path / "ray", env=key)
    try:
        eventually(lambda: len(server.requests) == 4, 180)
        head.kill(second)
    finally:
        release.set()
    remote = finish(running)
    assert server.headers[0]["Authorization"] == "Bearer sk-only-the-driver-has-it"
    local = cli(
        "eval", *common, "--sandbox", "embedded", "--out", tmp_path / "local", "--json"
    ).json
    assert scores(remote) == scores(local) and {one[4] for one in scores(local)} == {0, 1}
    attempts = (
        sqlite3.connect(tmp_path / "ray/run.db")
        .execute("SELECT task, seed, status, head FROM attempts")
        .fetchall()
    )
    scored = Counter((task, seed) for task, seed, status, _ in attempts if status == "scored")
    assert (len(scored), set(scored.values())) == (6, {1})
    assert sum("Lost a Ray node" in row[3] for row in attempts) >= 2
    for there, here in zip(
        harness.load_run(tmp_path / "ray"), harness.load_run(tmp_path / "local"), strict=True
    ):
        assert [s.action for s in there.steps] == [
            s.action for s in here.steps
        ] and there.tokens == here.tokens


def test_a_wrong_key_and_the_cost_limit_stop_a_run_on_ray(head, server, tmp_path):
    common = [
        question(tmp_path),
        "--agent",
        "react",
        *server.flags,
        "--trials",
        9,
        "--workers",
        1,
        "--out",
        tmp_path / "run",
    ]
    server.replies, server.usage = [(401, "bad key"), "hm"], {"cost": 1}
    refused = head.start(*common)
    assert (
        "check its name and key" in refused.communicate(timeout=400)[1] and refused.returncode == 2
    )
    summary = head.evaluate(*common, "--max-cost", 2)["summary"]
    assert (summary["unfinished"], summary["lost_cost"], len(server.requests)) == (9, 2, 3)


@pytest.mark.parametrize(
    ("address", "message"),
    [("nonsense", "takes HOST:PORT"), ("127.0.0.1:1", "No Ray cluster answers")],
)
def test_a_bad_address_gets_one_line(run, address, message):
    needs("ray")
    result = run("oracle", "--ray", address)
    assert result.code == 2 and message in result.err
