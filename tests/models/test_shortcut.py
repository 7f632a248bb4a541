"""A request that skips litellm must be the one that litellm would send, and be read alike."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness.models import client, shortcut
from support.scripted import calls

TOOL = {"name": "bash", "description": "Runs it.", "parameters": {"type": "object"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Å?"}]
CALLED = [
    *ASKED,
    {"role": "assistant", **calls(("bash", {"command": "ls"})), "content": ""},
    {"role": "tool", "tool_call_id": "c0", "content": "a.txt"},
    {"role": "user", "content": [{"type": "text", "text": "Look."}, IMAGE]},
]
PARTS = {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "ok"}]}
SAMPLED = {"logprobs": True, "return_token_ids": True, "top_k": 5, "extra_headers": {"X-A": "b"}}


@pytest.fixture
def through_litellm(monkeypatch, no_waits):
    """The calls that litellm has made."""
    monkeypatch.setattr(shortcut, "_patterns", {})
    monkeypatch.setattr(shortcut, "_named", {})
    monkeypatch.setattr(shortcut, "_heard", set())
    litellm, made = client.library(), []
    whole = litellm.completion
    monkeypatch.setattr(litellm, "completion", lambda **given: made.append(1) or whole(**given))
    return made


def outcome(server, model, messages, settings):
    before = len(server.requests)
    try:
        result = model.complete(messages, **settings).model_dump(
            exclude={"started", "seconds", "waited"}
        )
    except harness.HarnessError as error:
        result = type(error), str(error), error.status
    return result, server.requests[before:], dict(server.headers[-1])


@pytest.mark.parametrize(
    ("messages", "settings", "reply", "short"),
    [
        (ASKED, {"temperature": 0.5, "max_tokens": 9}, "<think>hm</think>ok", True),
        (ASKED, SAMPLED | {"input_cost_per_token": 0.5}, "ok", True),
        (CALLED, {"tools": [{"type": "function", "function": TOOL}]}, calls(("bash", "{")), True),
        (ASKED, {}, {"content": "o", "reasoning": "hm", "finish_reason": "length"}, True),
        (ASKED, {}, {"content": "", "finish_reason": "content_filter"}, False),
        (ASKED, {}, {"content": "o", "finish_reason": "abort"}, False),
        (ASKED, {}, PARTS, False),
        (ASKED, {}, (400, "This model's maximum context length is 9 tokens."), False),
        (ASKED, {}, (429, "slow"), False),
        (ASKED, {}, (401, "revoked"), False),
    ],
)
def test_both_ways_agree(server, through_litellm, messages, settings, reply, short):
    model, longer = harness.Model("own", server.url, api_key="k"), [*messages, ASKED[1]]
    server.replies = [reply]
    in_full = outcome(server, model, longer, settings)
    shortcut._patterns.clear()
    server.replies = ["first", reply]
    model.complete(messages, **settings)
    through_litellm.clear()
    assert shortcut._patterns and shortcut._named
    assert outcome(server, model, longer, settings) == in_full
    assert bool(through_litellm) is not short


def test_litellm_keeps_what_it_prices_changes_or_reports(server, through_litellm, monkeypatch):
    priced = harness.Model("gpt-4o-mini", server.url)
    priced.complete(ASKED, input_cost_per_token=1)
    assert all(0 < priced.complete(ASKED).cost < 1 for _ in range(2))
    own, marked = harness.Model("own", server.url), [ASKED[1] | {"name": None}]
    for _ in range(2):
        own.complete(marked)
    assert server.requests[-1]["messages"] == [ASKED[1]]
    own.complete(ASKED)
    monkeypatch.setattr(client.library(), "input_callback", [lambda *given, **more: None])
    own.complete(ASKED)
    assert len(through_litellm) == 7


@pytest.mark.parametrize("name", ["own", "gpt-4o-mini"])
def test_calls_that_are_all_sent_before_any_reply(server, through_litellm, name):
    everyone = threading.Barrier(5, timeout=60)  # the server's queue of connections holds 5

    def echo(request):
        everyone.wait()
        return request["messages"][0]["content"]

    server.replies, model = [echo], harness.Model(name, server.url)
    with ThreadPoolExecutor(5) as threads:
        made = [*threads.map(lambda n: model.complete([ASKED[1] | {"content": n}]), "abcde")]
    assert [call.text for call in made] == [*"abcde"] and len(server.requests) == 5
    assert {bool(call.cost) for call in made} == {name != "own"}
