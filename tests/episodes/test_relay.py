"""What a program in the sandbox can ask on its loopback, and what of that reaches the model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.episodes.relay import allowed, wire
from harness.training.sequences import sequences
from support.programs import actions, lattice, play, python, task
from support.scripted import ScriptedModel, calls

PIXEL = "data:image/png;base64,AAAA"
TOKENS = {"logprobs": True, "return_token_ids": True}


def test_the_official_clients_of_openai_and_mcp(tmp_path, server):
    code = """
import asyncio, mcp, openai
client, hello = openai.OpenAI(max_retries=0), [{"role": "user", "content": "Hello"}]
assert [one.id for one in client.models.list()] == ["policy"]
with client.chat.completions.stream(model="any", messages=hello) as stream:
    whole = stream.get_final_completion()
assert whole.usage.total_tokens == 110
assert whole.choices[0].message.tool_calls[1].function.arguments == '{"n": 2}'
assert client.responses.create(model="any", input="Hello").output_text == "plain"
with client.responses.stream(model="any", input=hello) as stream:
    assert stream.get_final_response().output_text == "streamed"
async def use_tools():
    async with mcp.Client(os.environ["HARNESS_MCP_URL"]) as tools:
        assert [one.name for one in (await tools.list_tools()).tools] == ["submit", "lattice"]
        assert (await tools.call_tool("lattice", {"element": "Xx"})).is_error
        assert (await tools.call_tool("lattice", {"element": "Cu"})).content[0].text == "3.61"
        await tools.call_tool("submit", {"answer": "42"})
asyncio.run(use_tools())
"""
    server.replies = [calls(("one", {"n": 1}), ("two", {"n": 2})), "plain", "streamed"]
    played = play(tmp_path, python(code), server, task(tools=[lattice]))
    assert played.reward == 1, played.reason
    assert actions(played)[:2] == [("lattice", "Xx"), ("lattice", "Cu")]
    assert actions(played)[2:] == [("one", 1), ("two", 2), ("submit", "42")]


def test_the_model_is_sent_its_own_reply_again_whatever_the_api_has_lost(tmp_path, server):
    code = """
messages = [{"role": "user", "content": "Hello"}]
for turn in range(3):
    reply = json.loads(send("/v1/messages?beta=true", {"max_tokens": 9, "messages": messages})[1])
    uses = [block for block in reply["content"] if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": one["id"], "content": "ok"} for one in uses]
    messages += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]
print([one["input"] for one in uses])
"""
    spelt = '{"command":   "l\\u0073"}'
    first = calls(("bash", spelt)) | {"content": "Look.", "reasoning_content": "Hmm."}
    server.replies = [first, calls(("bash", spelt)), calls(("bash", "{broken"), ("bash", "[]"))]
    played = play(tmp_path, python(code), server, agent_args=TOKENS)
    assert played.answer == "[{}, {}]"
    assert server.requests[2]["messages"][1] == {"role": "assistant", **first}
    (one,) = sequences(played, "scripted")
    assert sum(one.loss_mask) == sum(len(call.token_ids) for call in played.model_calls)


def test_no_field_of_a_request_chooses_a_model_an_address_or_a_price(tmp_path, server):
    with ScriptedModel() as other:
        url = other.url
        fields = {"model": "other", "api_base": url, "base_url": url, "api_key": "theirs"}
        fields |= {"extra_body": {"model": "other"}, "extra_headers": {"X-Theirs": "1"}}
        fields |= {"fallbacks": ["other"], "custom_llm_provider": "azure", "mock_response": "41"}
        fields |= {"input_cost_per_token": 0, "logprobs": False, "web_search_options": {}}
        fields |= {"metadata": {"user_id": url}, "temperature": 1.5, "top_p": 0.5}
        hosted = [{"type": "mcp", "server_label": "x", "server_url": url}, {"type": "web_search"}]
        parts = {
            "chat/completions": [
                {"type": "image_url", "image_url": {"url": url}},
                {"type": "file", "file": {"file_id": url}},
            ],
            "messages": [{"type": "image", "source": {"type": "url", "url": url}}],
            "responses": [{"type": "input_image", "image_url": url}],
        }
        bodies = {
            path: {
                "input" if path == "responses" else "messages": [
                    {"role": "user", "content": content}
                ]
            }
            for path, content in parts.items()
        }
        bodies["messages"]["tools"] = [{"type": "web_search_20250305", "name": "web_search"}]
        bodies["responses"]["tools"] = bodies["chat/completions"]["tools"] = hosted
        code = f"print([send('/v1/' + path, {fields!r} | body)[0] for path, body in {bodies!r}.items()])"
        settings = {"temperature": 0.25, "vision": True, **TOKENS}
        played = play(tmp_path, python(code), server, agent_args=settings)
    assert played.answer == "[200, 200, 200]" and not other.requests
    left_out = "[left out: only text and inline images reach the model]"
    for request, headers in zip(server.requests, server.headers, strict=True):
        assert set(request.pop("messages")[0]["content"].split("\n")) == {left_out}
        assert request == {"model": "scripted", "temperature": 0.25, "top_p": 0.5, **TOKENS}
        assert "X-Theirs" not in headers and "theirs" not in headers["Authorization"]
    assert [call.cost for call in played.model_calls] == [None] * 3


def test_bad_requests_are_refused_and_the_episode_goes_on(tmp_path, server):
    code = """
hello = {"messages": [{"role": "user", "content": "Hello"}]}
far = {"type": "function", "function": {"name": "f", "parameters": {"$ref": "other.json"}}}
print([send(*request)[0] for request in [
    ("/v1/embeddings", hello), ("/v1/chat/completions", b"", "GET"), ("/v1/messages", b"[]"),
    ("/v1/chat/completions", b"{"), ("/v1/chat/completions", b'{"a": ' + b"[" * 300 + b"]" * 300 + b"}"),
    ("/v1/chat/completions", hello | {"top_p": float("nan")}), ("/v1/chat/completions", hello | {"tools": [far]}),
    ("/v1/messages", {"messages": [5]}), ("/v1/responses", {"input": "Hello", "previous_response_id": "1"}),
]])
chat("half \\ud83d" + "x" * 2_000_000)
"""
    server.replies = ["y" * 2_000_000]
    played = play(tmp_path, python(code), server)
    assert played.answer == str([404, 405, *[400] * 7]), played.reason
    assert [one["messages"][0]["content"][:7] for one in server.requests] == ["half ?x"]


@pytest.mark.parametrize("vision", [True, False])
def test_a_tools_image_follows_its_result_if_the_model_can_see(tmp_path, server, vision):
    code = f"""
messages = [{{"role": "user", "content": "Hello"}}]
reply = chat(messages)
content = [{{"type": "image_url", "image_url": {{"url": {PIXEL!r}}}}}]
chat([*messages, reply, {{"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": content}}])
"""
    server.replies = [calls(("view", {}))]
    play(tmp_path, python(code), server, agent_args={"vision": vision})
    last = server.requests[1]["messages"][-1]
    assert (last["role"], PIXEL in json.dumps(last)) == ("user" if vision else "tool", vision)


@given(st.binary(max_size=200), st.integers(1, 50))
def test_a_request_may_come_in_any_pieces_and_garbage_is_one_problem(body, size):
    inbox = wire.Inbox()
    data = b"POST /a?b HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    for start in range(0, len(data), size):
        inbox.add(1, data[start : start + size])
    for piece in (b"\0" + body, b""):
        inbox.add(2, piece)
    good, bad = inbox.whole
    assert (good.path, good.body, good.problem) == ("/a", body, None) and bad.problem.status == 400


def test_unanswered_requests_share_one_limit(monkeypatch):
    monkeypatch.setattr(wire, "MAX_BYTES", 100)
    inbox = wire.Inbox()
    for connection in (1, 2):
        inbox.add(connection, b"POST / HTTP/1.0\r\nContent-Length: 99\r\n\r\n" + b"x" * 60)
    assert [(one.connection, one.problem.status) for one in inbox.whole] == [(2, 413)]


WORDS = st.sampled_from(["type", "text", "image_url", "url", "role", "content", "user", "http://x"])
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_any_content_becomes_plain_text_or_is_refused(content):
    try:
        (message,) = allowed.of({"messages": [{"role": "user", "content": content}]})["messages"]
    except wire.BadRequest:
        assert not isinstance(content, str | list)
    else:
        assert all(
            part == {"type": "text", "text": str(part["text"])} for part in message["content"]
        )
