"""The adapter, under the real `vf-eval` in an environment of its own."""

import json

import pytest

from support.exported import consumer
from support.helpers import leftovers, question
from support.scripted import ScriptedModel, calls

pytestmark = pytest.mark.xdist_group("verifiers")

GENERATOR = "shell-1-make_folder-train"
SECRET = "reference-nobody-may-see"


def reply(request):
    name, messages = request["model"], request["messages"]
    if name == "broken":
        return 424, "no"
    if name == "text":
        return "Final Answer: 42"
    if len(messages) == 2:
        return calls(("bash", {"command": "echo 42; touch made"}))
    return calls(("submit", {"answer": messages[-1]["content"].strip()}))


@pytest.fixture(scope="module")
def evals(tmp_path_factory):
    top = tmp_path_factory.mktemp("verifiers")
    (top / "chain.py").write_text(
        "import harness\n"
        "def says(submission, reference):\n    return submission.answer == reference\n"
        "def link(name, answer, *after):\n"
        "    secret = harness.Secret(grader=says, reference=answer)\n"
        "    return harness.Task(id=name, prompt=f'Link {name}.', after=after, secret=secret)\n"
        "tasks = [link('second', '7', 'first'), link('first', '42')]\n"
    )
    (top / "made.py").write_text(
        "import os, harness\n"
        "def grade(submission, reference):\n    return os.path.exists('/workspace/made')\n"
        f"secret = harness.Secret(grader=grade, reference={SECRET!r})\n"
        "tasks = [harness.Task(id='made', prompt='Make it.', secret=secret)]\n"
    )
    fixed = ["--env.taskset.task.sandbox", "embedded", "--env.taskset.selectors"]
    asked = [*fixed, str(question(top))]
    plans = {
        "tools": [*asked, GENERATOR, "--env.taskset.seeds", "3-4"],
        "text": [*fixed, str(top / "chain.py"), "--env.taskset.task.agent", "react"],
        "stopped": [*fixed, str(top / "made.py"), "--env.agent.max-turns", "1"],
        "broken": asked,
        "foreign": [*asked, "--env.agent.harness.id", "null"],
    }
    with ScriptedModel() as server:
        server.replies = [reply]
        found = consumer("verifiers==0.4.0", "verifiers_evals", server.url, top, json.dumps(plans))
    assert not leftovers("embedded", found["pid"])
    assert SECRET not in (top / "stopped/traces.jsonl").read_text()
    return found["traces"], server.requests


def test_each_instance_is_one_conversation_with_our_score(evals):
    traces, requests = evals
    assert {one["id"]: one["rewards"]["episode_score"] for one in traces["tools"]} == {
        "q@3": 1,
        f"{GENERATOR}@3": 0,
        f"{GENERATOR}@4": 0,
    }
    for one in traces["tools"]:
        assert one["roles"] == [["system", "user", "assistant", "tool", "assistant"]]
        assert (one["metrics"]["steps"], one["errors"]) == (2, [])
    assert len({one["messages"][1]["content"] for one in requests if one["model"] == "tools"}) == 3


def test_a_chain_is_one_rollout(evals):
    traces, requests = evals
    (chain,) = traces["text"]
    assert (chain["id"], chain["rewards"]) == ("second@0", {"episode_score": 0.5})
    assert chain["roles"] == [["system", "user", "assistant"]] * 2
    _, second = (one["messages"][1]["content"] for one in requests if one["model"] == "text")
    assert second.startswith("Link second.") and 'first: "42"' in second


def test_at_a_limit_of_theirs_the_work_so_far_is_graded(evals):
    (trace,) = evals[0]["stopped"]
    assert (trace["stop"], trace["rewards"]) == ("max_turns", {"episode_score": 1})


def test_a_fault_or_another_harness_gives_an_error_and_no_reward(evals):
    traces, requests = evals
    (broken,), (foreign,) = traces["broken"], traces["foreign"]
    assert (broken["stop"], broken["rewards"], foreign["rewards"]) == ("provider_error", {}, {})
    assert "their own agent and sandbox" in foreign["errors"][0]
    assert not any(one["model"] == "foreign" for one in requests)
