"""The `sft` format. test_trl.py has the real SFTTrainer train on it."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.agents.replies import parse
from harness.training import save_run
from harness.training.demonstration import Demonstrator
from harness.trajectory import Step
from support.exported import asked, episode, exported, user
from support.helpers import cli, graded
from support.scripted import calls

BASH, SUBMIT = ({"type": "function", "function": {"name": name}} for name in ("bash", "submit"))


def step(tool, observation="", at=0, **arguments):
    action = {"tool": tool, "args": arguments}
    return Step(action=action, observation=observation, started=at, seconds=0)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oracle") / "run"
    harness.evaluate("shell-1-copy_file-train", "oracle", seeds="3", sandbox="embedded", out=folder)
    return folder


@pytest.mark.parametrize("agent", ["toolcalling", "react"])
def test_a_model_that_imitates_the_oracle_has_the_same_conversation(oracle, server, agent):
    flags = "--demonstrate-as", agent, "--system-prompt", "Be brief.", "--strict"
    summary, (row,) = exported([oracle], "sft", *flags)
    replies = json.loads(json.dumps([m for m in row["messages"] if m["role"] == "assistant"]))
    for call in (call for reply in replies for call in reply.get("tool_calls", ())):
        call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    server.replies = replies
    played = harness.evaluate(
        row["task"],
        agent,
        seed=row["seed"],
        model="scripted",
        api_base=server.url,
        agent_args={"system_prompt": "Be brief."},
        sandbox="embedded",
        out=oracle.with_name(agent),
    )
    (imitation,) = exported([played.folder], "sft")[1]
    assert imitation | {"run": ""} == row | {"run": ""} and row["reward"] == 1
    last = server.requests[-1]
    assert [one["content"] or "" for one in last["messages"]] == [
        one["content"] for one in row["messages"][:-1]
    ]
    assert last.get("tools", []) == row["tools"] and len(server.requests) == 2
    assert row["messages"][0]["content"].startswith("Be brief.") and not summary["warnings"]


REACT = Demonstrator("react")
PIECES = st.sampled_from(
    ["```", "```bash", "\n", "\r\n", " ", "x", "Final Answer:", "**", "</think>"]
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*[st.lists(PIECES, min_size=1, max_size=6).map("".join)] * 2)
def test_react_reads_a_demonstration_as_the_steps_that_were_taken(command, answer):
    steps = [step("bash", command=command), step("other", x=answer), step("submit", answer=answer)]
    malformed = Step(action="{", observation="No.", started=0, seconds=0)
    found = REACT.calls(episode([malformed, *steps], tools=[BASH, SUBMIT]))
    read = [parse(found[place].text) for place in (1, 2, 3)]
    assert [json.loads(one) if isinstance(one, str) else one for one in read] == [
        one.action for one in steps
    ]


def export(tmp_path, episodes, *flags, form="sft"):
    if not (tmp_path / "run").exists():
        save_run(tmp_path / "run", episodes)
    return exported([tmp_path / "run"], form, *flags)


def texts(messages):
    return " ".join(one["content"] for one in messages)


def talk(words):
    """Messages of the user and the assistant in turn."""
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": word} for n, word in enumerate(words.split())]


def test_conversations_that_interleave_branch_and_restart(tmp_path):
    made = ["task a", "sub s", "task a 1 b", "sub s 2 t", "task a 1 retry", "task a 1 b 3 c"]
    made += ["summary d", "summary reworded 4 e"]
    events = [asked(talk(words)[:-1], words.split()[-1]) for words in made]
    summary, rows = export(tmp_path, [episode(events)])
    assert [texts(row["messages"]) for row in rows] == [
        "task a 1 b 3 c",
        "sub s 2 t",
        "task a 1 retry",
        "summary reworded 4 e",
    ]
    assert summary["warnings"][0].startswith("1 conversation repeats earlier replies")
    summary, rows = export(tmp_path, [], "--prompt-completion")
    assert [(texts(row["prompt"]), texts(row["completion"])) for row in rows] == [
        ("task", "a 1 b 3 c"),
        ("sub", "s 2 t"),
        ("task a 1", "retry"),
        ("summary", "d"),
        ("summary reworded 4", "e"),
    ]
    assert not summary["warnings"]


def test_atif_gives_a_programs_step_to_the_reply_that_asked_for_it(tmp_path):
    events = [asked(talk("task"), "a", at=1), asked(talk("sub"), "s", at=3)]
    events += [step("Task", "found", at=2), asked(talk("task a found"), "b", at=4)]
    (document,) = export(tmp_path, [episode(events, program="p", seed=5)], form="atif")[1]
    assert [
        (one["message"], one["extra"]["conversation"], "observation" in one)
        for one in document["steps"]
    ] == [("task", 1, False), ("a", 1, True), ("sub", 2, False), ("s", 2, False), ("b", 1, False)]
    assert document["trajectory_id"] == "t@5/0"


def test_messages_are_as_templates_take_them(tmp_path):
    parts = [{"type": "text", "text": text} for text in ("one", "half \ud800")]
    opening = [{"role": "developer", "content": parts}, user("?")]
    first = calls(("bash", '{"command":"ls"}'))
    result = {"role": "tool", "tool_call_id": "c0", "content": "out"}
    history = [*opening, {"role": "assistant", **calls(("bash", {"command": "ls"}))}, result]
    events = [asked(opening, first | {"reasoning_content": "hm"}, tools=[BASH])]
    events.append(asked(history, "done", tools=[BASH]))
    (row,) = export(tmp_path, [episode(events)])[1]
    function = {"name": "bash", "arguments": {"command": "ls"}}
    reply = {"tool_calls": [{"id": "c0", "type": "function", "function": function}]}
    assert row["tools"] == [BASH] and row["messages"] == [
        {"role": "system", "content": "one\nhalf ?"},
        user("?"),
        {"role": "assistant", "content": "", "reasoning_content": "hm", **reply},
        result,
        {"role": "assistant", "content": "done"},
    ]


def test_what_must_not_be_imitated_is_left_out_or_named(tmp_path):
    image = user([{"type": "image_url", "image_url": {"url": "data:"}}])
    broken = ["", calls(("bash", "{")), calls(("bash", '{"x": NaN}')), calls((None, {}))]
    claimed = {"turns": 1, "prompt_tokens": 0, "completion_tokens": 0}
    episodes = [
        episode([asked(talk("?"), "kept"), asked([*talk("? kept"), image], "seen")], 0.5),
        episode([asked(talk("?"), reply) for reply in broken]),
        episode([asked(talk("?"), "half", finish="length")]),
        episode([step("submit", answer="42")], tools=[SUBMIT], reported=claimed),
        episode([asked(talk("?"), "error")], None),
        episode([asked(talk("?"), "undecided")], None, undecided=True),
    ]
    summary, (row,) = export(tmp_path, episodes)
    assert texts(row["messages"]) == "? kept"
    beginnings = ["3 scored episodes give no", "1 reply is left out", "1 conversation scored"]
    assert all(map(str.startswith, summary["warnings"], beginnings))
    assert len(summary["warnings"]) == 3
    refused = cli("export", tmp_path / "run", "--format=sft", "--strict", "--out", tmp_path / "x")
    assert refused.code == 2 and "give no conversation" in refused.err


PROGRAM = """
import json, os, urllib.request
def ask(messages):
    body = json.dumps({"model": "any", "messages": messages}).encode()
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
main = [{"role": "user", "content": "main"}]
main.append(ask(main))
found = ask([{"role": "user", "content": "aside"}])["content"]
main.append({"role": "tool", "tool_call_id": main[1]["tool_calls"][0]["id"], "content": found})
print(ask(main)["content"])
"""


def test_a_program_in_the_sandbox_with_a_subagent(server, tmp_path):
    server.replies = [calls(("delegate", {"job": "aside"})), "found", "Final Answer: 42"]
    harness.evaluate(
        harness.Task(id="t", prompt="?", secret=graded()),
        f"sandbox:python3 -c {shlex.quote(PROGRAM)}",
        model="scripted",
        api_base=server.url,
        agent_args={"logprobs": True, "return_token_ids": True},
        sandbox="embedded",
        out=tmp_path / "run",
    )
    summary, rows = export(tmp_path, [], "--min-score", 1)
    assert [texts(row["messages"]) for row in rows] == [
        "main  found Final Answer: 42",
        "aside found",
    ]
    (group,) = export(tmp_path, [], "--strict", form="grpo")[1]
    assert [one["sampled"] for one in group["rollouts"][0]["sequences"]] == [[1, 3], [1]]
    (document,) = export(tmp_path, [], form="atif")[1]
    assert document["steps"][1]["observation"]["results"][0]["content"] == "found"
    assert not summary["warnings"]
