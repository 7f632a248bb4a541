"""What the built-in agents make of real models' replies, and of their own settings."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.agents import (
    LLMPlanner,
    ReActAgent,
    ReflexionAgent,
    ToolCallingAgent,
    replies,
)
from harness.episodes.toolbox import Toolbox
from harness.models import text_calls
from support.helpers import agent_file
from support.scripted import calls

TOOLS = Toolbox(harness.Task(id="t", prompt="?")).schemas()
NOTES = "cat > a.md <<'END'\n```\ncode\n```\nEND"
ESSAY = "The cell relaxes to a cubic structure with a smaller volume.\n\nIt is stable at 0 K."


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("Thought: let me look. ```bash\nls\n```", "ls"),
        ("```bash\ncd a\nls```", "cd a\nls"),
        ("```bash\necho `date````", "echo `date`"),
        ("Thought: so ```bash ls -la``` will do.", "ls -la"),
        ("```ls -la```", "ls -la"),
        ("```bash ls \\\n  -la\n```", "ls \\\n  -la"),
        ("1. Look:\n   ```Bash\n   ls\n   ```", "   ls"),
        (f"```bash\n{NOTES}\n```", NOTES),
        (f"```bash\n{NOTES}```", NOTES),
        ("```bash\necho $((1 << n))\n```", "echo $((1 << n))"),
        ("It has ```three``` marks.\n```bash\nls\n```", "ls"),
        ("I must count. Final answer: a number.\n```bash\nls\n```", "ls"),
        ("final answer: not yet\n```bash\nls\n```", "ls"),
        ('<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>', "ls"),
    ],
)
def test_a_command_is_read_whole(reply, command):
    assert replies.parse(reply) == {"tool": "bash", "args": {"command": command}}


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("## Final Answer\n\n42", "42"),
        ("**Final Answer**\n42", "42"),
        ("### Final Answer\nFinal Answer: 42", "42"),
        ("Final Answer: 42\n\nLet me know if you need anything else!", "42"),
        ("Final Answer: 3.2 eV\nThis is the gap at 0 K.", "3.2 eV"),
        ("Final Answer: 42\n\n(I counted hidden files too)", "42"),
        ("Final Answer: 42\n\nHope this helps", "42"),
        ("Final Answer: **42**. I hope this helps.", "42"),
        ("**Final Answer: 42**\n\n---\n**Note:** it is exact.", "42"),
        ("Final Answer:\n```\na\n\nb\n```\nThat is the file.", "a\n\nb"),
        ("Thought: I know the final answer: it is six times seven.\nFinal Answer: 42", "42"),
        ("Thought: Done. Final answer: the product.\nFinal Answer: 42", "42"),
        ("Thought: Final Answer: 42", "42"),
        ("Final Answer: 41\nNo, wait.\nFinal Answer: 42", "42"),
        ("Final Answer: 42\nObservation: Wrong.\nFinal Answer: 7", "42"),
        ("Final Answer: 2\n\nH 0 0 0\nH 0 0 0.74", "2\n\nH 0 0 0\nH 0 0 0.74"),
        ("Final Answer: Iron oxide\nZinc oxide", "Iron oxide\nZinc oxide"),
        ("Final Answer: Two steps:\nFirst relax the cell.", "Two steps:\nFirst relax the cell."),
        (f"Final Answer: {ESSAY}", ESSAY),
    ],
)
def test_an_answer_is_read_alone(reply, answer):
    assert replies.parse(reply) == {"tool": "submit", "args": {"answer": answer}}
    assert replies.final_answer(reply) == answer


PIECES = ["```", "bash", "\n", " ", "<<E", "E", "Final Answer", ":", "**", "<tool_call>", "{", '"']
PIECES += ["</think>", "<function=a>", "</function>", "[ARGS]", "Observation:", ". ", "`"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_reply_raises_and_a_cut_one_never_answers(reply):
    text_calls.find(reply, TOOLS)
    replies.parse(reply)
    assert "submit" not in str(replies.parse(reply, cut=True))


@pytest.mark.parametrize(
    "text",
    [
        'So.\n<tool_call>\n{"name": "bash", "arguments": {"command": "42"}}\n</tool_call>',
        '<tool_call>{"name": "bash", "arguments": "{\\"command\\": \\"42\\"}"}',
        "<tool_call>\n<function=bash>\n<parameter=command>\n42\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>42</arg_value>\n</tool_call>",
        '[TOOL_CALLS][{"name": "bash", "arguments": {"command": "42"}}]',
        '[TOOL_CALLS]bash[ARGS]{"command": "42"}',
        '<function=bash>{"command": "42"}</function>',
        '{"name": "bash", "parameters": {"command": "42"}}',
    ],
)
def test_a_call_that_was_left_in_the_text(text):
    ((name, arguments),) = text_calls.find(text, TOOLS)
    assert (name, json.loads(arguments)) == ("bash", {"command": "42"})
    assert not text_calls.find(text[: text.index("42") + 1], TOOLS, cut=True)


def test_toolcalling_runs_such_a_call_and_one_that_is_encoded_twice(run, server):
    left = '<tool_call>{"name": "bash", "arguments": {"command": "echo 42"}}</tool_call>'
    server.replies = [f"Let me see.\n{left}", calls(("submit", json.dumps('{"answer": "42"}')))]
    (episode,) = run("toolcalling", *server.flags).json["episodes"]
    assert (episode["score"], episode["tool_errors"]) == (1, 0)
    reply, result = server.requests[1]["messages"][2:]
    assert (reply["content"], result["content"]) == ("Let me see.", "42\n")
    assert reply["tool_calls"][0]["id"] == result["tool_call_id"]


def cut(reply, reason="length"):
    return (reply if isinstance(reply, dict) else {"content": reply}) | {"finish_reason": reason}


@pytest.mark.parametrize("agent", ["react", "toolcalling", "planner"])
def test_a_cut_reply_is_neither_submitted_nor_a_tool_error(run, server, agent):
    half = calls(("submit", {"answer": "4"})) if agent == "toolcalling" else "Final Answer: 4"
    server.replies = [cut(half), cut(half, "content_filter"), cut(""), "Final Answer: 42"]
    (episode,) = run(agent, *server.flags).json["episodes"]
    assert (episode["score"], episode["steps"], episode["tool_errors"]) == (1, 1, 0)
    assert "ran out of tokens" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("agent", "reply"),
    [
        ("react", "```bash\ntrue\n```\nAnd then I wi"),
        ("toolcalling", calls(("bash", {"command": "true"}), ("bash", '{"command": "rm -r'))),
    ],
)
def test_an_action_that_was_finished_before_the_cut_is_taken(run, server, agent, reply):
    server.replies = [cut(reply), "Final Answer: 42"]
    (episode,) = run(agent, *server.flags).json["episodes"]
    assert (episode["score"], episode["steps"], episode["tool_errors"]) == (1, 2, 0)


@pytest.mark.parametrize(
    ("reason", "tokens", "outcome"),
    [
        ("length", 10, ("scored", "max_tokens", False)),
        ("content_filter", 10, ("error", None, True)),
        ("content_filter", 0, ("error", None, False)),
    ],
)
def test_replies_that_are_always_cut(run, server, reason, tokens, outcome):
    server.replies, server.usage = [cut("", reason)], {"completion_tokens": tokens}
    (episode,) = run("react", *server.flags).json["episodes"]
    assert (episode["status"], episode["ending"], episode["undecided"]) == outcome
    assert (len(server.requests), episode["tool_errors"]) == (3, 0)


@pytest.mark.parametrize("agent", ["react", "toolcalling", "planner", "reflexion"])
def test_a_system_prompt_leads_every_request(run, server, agent):
    server.replies = ["Look.", "Final Answer: 41"]
    trials = 3 if agent == "reflexion" else 1
    run(agent, *server.flags, "--agent-arg=system_prompt=Be terse.", "--trials", trials)
    systems = [one["messages"][0]["content"] for one in server.requests]
    assert len(systems) > 1 and not any("system_prompt" in one for one in server.requests)
    assert all(one.startswith("Be terse.\n\n") and one.count("terse") == 1 for one in systems)
    assert systems[-1].count("- Final Answer: 41") == trials - 1  # reflexion's notes


def test_a_system_prompt_reaches_a_text_protocol_and_a_users_actor(run, server, tmp_path):
    class Spoken:
        def reset(self):
            return "?", {"messages": [{"role": "user", "content": "?"}]}

        def step(self, action):
            return "", 0, True, False, {}

    ReActAgent(system_prompt="Be terse.").run(Spoken(), harness.Model("m", server.url), None)
    actor = agent_file(tmp_path, 'model.complete([{"role": "user", "content": "?"}])')
    settings = [f"--agent-arg=actor={actor}", "--agent-arg=system_prompt=Be terse."]
    run("reflexion", *server.flags, *settings)
    system = {"role": "system", "content": "Be terse."}
    assert [one["messages"][0] for one in server.requests] == [system, system]


@pytest.mark.parametrize("make", [ReActAgent, ToolCallingAgent, LLMPlanner, ReflexionAgent])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colour": "red"}, "Unknown setting 'colour'"),
        ({"system": "Be terse."}, "Unknown setting 'system'"),
        ({"systemprompt": "Be terse."}, "Did you mean 'system_prompt'"),
        ({"system_prompt": 3}, "must be text"),
        (
            {"reasoning_effort": "low", "top_k": 5, "drop_params": True, "extra_body": {"x": 1}},
            None,
        ),
    ],
)
def test_a_setting_that_nothing_would_act_on_is_refused(make, settings, message):
    with pytest.raises(harness.UsageError, match=message) if message else contextlib.nullcontext():
        assert make(**settings).needs_model


def test_another_agents_setting_is_refused():
    with pytest.raises(harness.UsageError, match="Unknown setting 'memory'"):
        ReActAgent(memory=2)
