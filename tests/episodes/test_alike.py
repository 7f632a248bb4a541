"""A reply means the same to a built-in agent and to a program in the sandbox."""

import json

import pytest

import harness
from harness import Limits
from harness.agents.sandboxed import ClaudeCode, Codex, SandboxAgent
from harness.agents.sandboxed.command import Launch
from support.programs import LOOP, actions, lattice, play, python, task
from support.scripted import calls

pytestmark = pytest.mark.usefixtures("no_waits")

BASH = {"type": "function", "function": {"name": "bash"}}
PROGRAM = python(LOOP.replace("chat(messages)", f"chat(messages, tools=[{BASH}])"))
both = pytest.mark.parametrize("agent", ["toolcalling", PROGRAM], ids=["built-in", "program"])


def tagged(command):
    call = {"name": "bash", "arguments": {"command": command}}
    return f"<tool_call>{json.dumps(call)}</tool_call>"


@both
def test_calls_are_repaired_and_unfinished_replies_are_not_taken(tmp_path, server, agent):
    two = calls(("bash", {"command": "echo d"}), ("bash", {"command": "echo half"}))
    server.replies = [
        f"Look. {tagged('echo a')}",
        calls(("bash", json.dumps('{"command": "echo b"}'))),
        {"content": "", "reasoning_content": f"{tagged('echo draft')} No. {tagged('echo c')}"},
        two | {"finish_reason": "repetition"},
        {"content": "Final Answer: 4", "finish_reason": "content_filter"},
        {"content": "Final Answer: 4", "finish_reason": "MALFORMED_FUNCTION_CALL"},
        "Final Answer: **42**.",
    ]
    played = play(tmp_path, agent, server)
    assert actions(played) == [*(("bash", f"echo {one}") for one in "abcd"), ("submit", "42")]


@both
@pytest.mark.parametrize("tokens", [0, 10])
def test_a_filter_that_stays_is_an_error(tmp_path, server, agent, tokens):
    server.replies = [{"content": "", "finish_reason": "content_filter"}]
    server.usage = {"completion_tokens": tokens}
    played = play(tmp_path, agent, server)
    assert (played.status, played.undecided) == ("error", bool(tokens))
    assert "content filter" in played.reason


def test_a_limit_on_tokens_that_nobody_counted_is_labelled(tmp_path, server):
    server.usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    played = play(tmp_path, "react", server, task(limits=Limits(tokens=5)))
    assert "limit on tokens was not kept" in played.score.unofficial


def test_a_bad_key_with_the_status_400_stops_the_run(tmp_path, server):
    server.replies = [(400, "API key not valid. Please pass a valid API key.")]
    with pytest.raises(harness.UsageError, match="check its name and key"):
        play(tmp_path, "react", server)


@pytest.mark.filterwarnings("ignore:Pydantic")  # pytest resets the filter that the client sets
def test_an_unknown_ending_is_not_logged_and_an_itemised_cost_is_read(server, caplog):
    server.replies = [{"content": "", "finish_reason": "abort"}, "whole"]
    server.usage = {"cost": {"total_cost": 0.25}}
    assert harness.Model("m", server.url).complete([{"role": "user", "content": "?"}]).cost == 0.5
    assert "Unmapped" not in caplog.text


def test_steps_keep_their_order_and_their_results(tmp_path, server):
    code = """
reply = chat()
send("/tools/lattice", {"element": "Cu"})
results = [{"role": "tool", "tool_call_id": one["id"], "content": str(n)} for n, one in enumerate(reply["tool_calls"])]
chat([{"role": "user", "content": "Hello"}, reply, *results])
hello = {"messages": [{"role": "user", "content": "word " * 80}]}
assert send("/v1/chat/completions", hello | {"n": 2})[0] == 400
assert 80 < json.loads(send("/v1/messages/count_tokens", hello)[1])["input_tokens"] < 160
"""
    shell = ("bash", {"command": "ls"})
    server.replies = [calls(shell, ("lattice", {"element": "Cu"}), shell), "**42**"]
    played = play(tmp_path, python(code), server, task(tools=[lattice]))
    assert [step.observation for step in played.steps] == ["0", "3.61", "2", "Submitted."]
    assert played.answer == "42"


@pytest.mark.parametrize(
    ("first", "last", "answer"),
    [
        ({"content": "Final Answer: 4", "finish_reason": "length"}, "2", "42"),
        ({"content": "Final Answer: 4", "finish_reason": "length"}, "Final Answer: 42", "42"),
        ("41", "42", "42"),
        ("42", "", None),
    ],
)
def test_a_presets_answer_is_the_whole_last_message(
    tmp_path, server, monkeypatch, first, last, answer
):
    monkeypatch.setattr(SandboxAgent, "prints_last_reply", True)
    code = """
first = chat()
print(chat([first, {"role": "user", "content": "Go on."}])["content"] or first["content"])
"""
    server.replies = [first, last]
    assert play(tmp_path, python(code), server).answer == answer


def test_claude_codes_notice_does_not_hide_why_it_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(SandboxAgent, "notices", ClaudeCode.notices)
    command = 'echo "Claude Code doesn\'t recognize the model m" >&2; echo Cause; exit 1'
    assert play(tmp_path, f"sandbox:{command}").reason.endswith("said: Cause")


@pytest.mark.parametrize("preset", [ClaudeCode, Codex])
def test_a_preset_is_told_its_context_window(preset):
    launch = Launch("m", "http://127.0.0.1:1", Limits(), "3.11")
    assert "=32768" in preset(context_window=32768).command(launch)


def test_a_program_that_is_killed_for_memory_has_wrecked_its_episode(tmp_path, docker_api):
    agent = python("x = b'x' * (400 << 20)")
    played = play(tmp_path, agent, of=task(limits=Limits(memory_mb=128)), sandbox="docker")
    assert (played.ending, played.reward) == ("wrecked", 0)
    assert "128 MiB of memory" in played.score.contract[0].reason
