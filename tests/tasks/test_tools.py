"""Tools, secrets, services and text protocols, mostly through the toy game."""

import base64
import subprocess
import sys
from typing import Literal

import pytest

import harness
from harness import Limits, Task, Toolkit, ToolResult, tool
from harness.agents import ReActAgent
from support import toy
from support.helpers import prove_isolated, sh
from support.needs import one_sandbox
from support.scripted import ids

SCALE = {"m": 1, "km": 1000}


@tool
def convert(value: float, unit: Literal["m", "km"] = "m") -> str:
    """Write a length in metres to a file.

    Args:
        value: The length,
            of any size.
        unit (str): Its unit.

    Returns:
        The number.
    """
    with open("length", "w") as file:
        file.write(str(value * SCALE[unit]))
    return str(1 / value)


@tool
def nap() -> ToolResult:
    """Sleep the first time."""
    import os
    import time

    if not os.path.exists("slept"):
        open("slept", "w").close()
        time.sleep(999)
    return ToolResult("x" * 99_999, images=[b"PNG"])


class Till(Toolkit):
    host = True

    def __init__(self, secret, seed):
        self.left = secret

    @tool
    def take(self) -> ToolResult:
        """Take a coin."""
        self.left -= 1
        return ToolResult(f"{self.left} left", reward=0.4, done=not self.left)


def call(env, name, **arguments):
    return env.step({"tool": name, "args": arguments})


def test_a_tools_schema_comes_from_its_hints_and_docstring():
    schema = harness.episodes.toolbox.Toolbox(Task(id="t", prompt="t", tools=[convert])).schemas()[
        2
    ]["function"]
    assert schema["description"] == "Write a length in metres to a file."
    assert schema["parameters"]["required"] == ["value"]
    assert schema["parameters"]["properties"] == {
        "value": {"description": "The length, of any size.", "type": "number"},
        "unit": {"description": "Its unit.", "type": "string", "enum": ["m", "km"], "default": "m"},
    }


def test_a_badly_defined_tool_fails_at_definition():
    def undocumented(a: int): ...

    def untyped(a):
        """Text."""

    def misnamed(a: int):
        """Text.

        Args:
            b: Other.
        """

    for function, message in (
        (undocumented, "docstring"),
        (untyped, "parameter a"),
        (misnamed, "describes b"),
    ):
        with pytest.raises(ValueError, match=message):
            tool(function)


def test_a_tool_runs_in_the_sandbox_as_the_agent(start):
    env = start(tools=[convert, nap], limits=Limits(command_seconds=1))
    assert call(env, "convert", value="2", unit="km")[0] == "0.5"
    assert sh(env, "cat length; test -O length && echo ' mine'") == "2000.0 mine"
    assert "ZeroDivisionError" in call(env, "convert", value=0)[0]
    assert "unit" in call(env, "convert", value=1, unit="mile")[0]
    assert "took over 1 s" in call(env, "nap")[0]
    observation, *_, info = call(env, "nap")
    assert len(observation) < 17_000
    assert info["images"] == ["data:image/png;base64," + base64.b64encode(b"PNG").decode()]


@one_sandbox
def test_host_tools_fork_and_rewards_add_up_to_the_score(start):
    env = start(tools=[Till], secret=harness.Secret(state=3))
    assert call(env, "take")[:3] == ("2 left", 0.4, False)
    with env.fork(1)[0] as branch:
        rewards = [call(env, "take")[1], call(env, "take")[1]]
        assert 0.4 + sum(rewards) == pytest.approx(1) and env.trajectory.ending == "ended"
        assert call(branch, "take")[0] == "1 left"


def test_the_toy_game_ends_itself_and_is_graded_with_its_service_up(start):
    env = start(toy.TASK)
    assert [schema["function"]["name"] for schema in env.trajectory.tools] == [
        "bash",
        "guess",
        "roll",
    ]
    toy.solve(env)
    assert env.trajectory.steps[-1].observation == f"open: {toy.MOTTO}"
    assert (env.trajectory.ending, env.trajectory.score.score) == ("ended", 1)


def test_the_secret_is_unreadable_and_survives_a_killed_worker(start, tmp_path):
    env, twin = start(toy.TASK), start(toy.TASK)
    prove_isolated(env, tmp_path)
    places = "/workspace /tmp /home /etc /dev/shm /proc/[0-9]*/{cmdline,environ}"
    assert sh(env, f"grep -rlsa 'xyzzy-plug[h]' {places} | wc -l") == "0"
    worker = "$(pgrep -nf 'import os,marsha[l]')"
    assert "denied" in sh(env, f"test {worker} -gt 1 && (: </proc/{worker}/mem)")
    assert call(env, "roll")[0] == call(twin, "roll")[0]
    sh(env, f"kill -9 {worker}; sleep 0.1")
    assert call(env, "roll")[0] == call(twin, "roll")[0]


def midpoint(request):
    (message,) = request["messages"]  # a fresh history on each call
    low, high = (int(word.strip(".")) for word in message["content"].split()[4::2])
    return f"I say {(low + high) // 2}"


@one_sandbox
def test_a_model_plays_through_the_text_protocol(kind, server):
    server.replies = ["Hmm.", midpoint]
    with harness.make(toy.TASK, kind, protocol="amnesia") as env:
        env.reset(seed=1)  # which fixes the next seed too, or the first guess could be right
        model = harness.Model("scripted", server.url, record=env.unwrapped.record)
        ReActAgent(logprobs=True, return_token_ids=True).run(env, model, harness.Context("safe", 0))
        trajectory = env.unwrapped.trajectory
    assert (trajectory.score.score, trajectory.protocol) == (1, "amnesia")
    assert [event.kind for event in trajectory.events][:4] == ["model", "model", "step", "model"]
    assert [call.request["messages"] for call in trajectory.model_calls] == [
        r["messages"] for r in server.requests
    ]
    call = trajectory.model_calls[0]
    assert (call.role, call.text, call.token_ids) == ("policy", "Hmm.", ids("Hmm."))
    assert call.logprobs == [-number / 1000 for number in call.token_ids]
    assert call.prompt_token_ids[-10:] == ids("assistant")
    assert trajectory.tokens == 110 * len(server.requests)


def test_a_protocol_owns_its_rounds_and_forks_with_its_state():
    with harness.make(toy.TASK, "embedded", protocol="amnesia") as env:
        env.reset(seed=0)
        env.step("10")
        (branch,) = env.fork(1)
        assert env.step("I give up")[2:4] == (True, False)
        with branch:
            outcomes = [branch.step("no number") for _ in range(9)]
    assert outcomes[0][4]["messages"][0]["content"] == "Name a code from 11 to 99."
    assert [outcome[3] for outcome in outcomes] == [False] * 8 + [True]
    assert outcomes[-1][4]["ending"] == "rounds"


def test_a_script_can_hold_its_own_tool_and_grader(tmp_path):
    (script := tmp_path / "script.py").write_text(
        """
import harness, gymnasium
from harness import *

@tool
def double(n: int) -> int:
    '''Twice n.

    Args:
        n: A number.
    '''
    return 2 * n

def grade(submission, reference):
    return harness.Verdict("answer", submission.answer == reference)

secret = harness.Secret(grader=grade, reference="4")
with harness.make(harness.Task(id="t", prompt="t", tools=[double], secret=secret), "embedded") as env:
    env.reset()
    answer = env.step({"tool": "double", "args": {"n": 2}})[0]
    print(env.step({"tool": "submit", "args": {"answer": answer}})[1])
"""
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "1.0\n"


def _break_down():
    raise harness.SandboxError("the lamp has burnt out")


@tool
def lamp() -> None:
    """Fail in the task's sandbox."""
    _break_down()


@tool(host=True)
def host_lamp() -> None:
    """Fail on the host."""
    _break_down()


@tool(memory_mb=200)
def own_lamp() -> None:
    """Fail in a sandbox of its own."""
    _break_down()


@pytest.mark.parametrize("one", [lamp, host_lamp, own_lamp], ids=lambda one: one.__name__)
@one_sandbox
def test_a_tool_can_say_that_the_fault_is_ours(start, one):
    env = start(tools=[one])
    with pytest.raises(harness.SandboxError, match="burnt out"):
        call(env, one.__name__)
    assert (env.trajectory.status, env.trajectory.undecided) == ("error", False)


def test_an_image_given_as_text_is_the_authors_error():
    @tool(host=True)
    def look() -> ToolResult:
        """Show a picture."""
        return ToolResult("Here.", images=["data:image/png;base64,UE5H"])

    with harness.make(harness.Task(id="t", prompt="?", tools=[look]), "embedded") as env:
        env.reset()
        with pytest.raises(harness.SandboxError, match="bytes of PNG files"):
            env.step({"tool": "look"})
