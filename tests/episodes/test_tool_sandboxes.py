"""Tools that run in a sandbox of their own."""

import json
import os
from pathlib import Path

import pytest

import harness
from harness import Limits, Secret, Task, tool
from support.helpers import leftovers, sh
from support.paths import TOP


@tool(memory_mb=128, hidden_args=["key"])
def probe(key: str, megabytes: int = 0, seconds: float = 0) -> dict:
    """Look around.

    Args:
        megabytes: Memory to fill.
        seconds: Time to pass.
    """
    import time

    found = os.listdir(".")
    Path("left-behind").touch()
    time.sleep(seconds)
    return {"files": found, "key": len(key), "filled": len(b"x" * (megabytes << 20))}


@tool(dockerfile=TOP / "examples/dice/dice/image/Dockerfile")
def has_highest() -> bool:
    """Look for the program that only this tool's image has."""
    return os.path.exists("/usr/local/bin/highest")


@tool(gpu=True)
def on_a_gpu() -> str:
    """Need a GPU."""
    return "ran"


@tool(memory_mb=128)
def crash(how: int = 6) -> None:
    """End by a signal.

    Args:
        how: Its number.
    """
    os.kill(os.getpid(), how)


def call(env, name, **arguments):
    return env.step({"tool": name, "args": arguments})[0]


def test_each_call_has_a_fresh_sandbox_with_its_own_limits(start, kind):
    env = start(
        tools=[probe],
        files={"mine.txt": b"x"},
        secret=Secret(state={"key": "abc"}),
        limits=Limits(command_seconds=5),
    )
    with env.fork(1)[0] as branch:
        for one in (env, env, branch):
            assert json.loads(call(one, "probe")) == {"files": [], "key": 3, "filled": 0}
    assert "memory" in call(env, "probe", megabytes=300).lower()
    assert "took over 5 s" in call(env, "probe", seconds=99)
    assert sh(env, "ls; python3 -c \"print(len(b'x' * (300 << 20)) >> 20)\"") == "mine.txt\n300"
    assert env.trajectory.sandbox["tools"]["probe"]["sandbox"] == kind
    env.close()
    assert not leftovers(kind, os.getpid())


def test_a_crash_that_no_argument_can_have_caused_is_an_error(start):
    assert "crash failed" in call(start(tools=[crash]), "crash", how=11)
    for arguments in ({}, {"how": 9}):
        with pytest.raises(harness.SandboxError, match="The tool crash"):
            call(env := start(tools=[crash]), "crash", **arguments)
        assert env.trajectory.status == "error"


def test_a_tool_has_an_image_that_the_agent_lacks(docker_api):
    with harness.make(Task(id="t", prompt="t", tools=[has_highest]), "docker") as env:
        env.reset()
        assert call(env, "has_highest") == "true"
        assert sh(env, "command -v highest || echo absent") == "absent"
        facts = env.trajectory.sandbox
    assert facts["tools"]["has_highest"]["image"] != facts["image"]


def test_a_task_whose_tool_cannot_run_is_skipped_before_it_starts(start, kind):
    if kind == "docker" and os.path.exists("/dev/nvidiactl"):
        assert call(start(tools=[on_a_gpu]), "on_a_gpu") == "ran"
        return
    with pytest.raises(harness.Skipped, match="needs a gpu"):
        start(tools=[on_a_gpu])
