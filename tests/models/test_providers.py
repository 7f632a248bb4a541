"""Servers that behave as today's providers do, by their own documents and by public reports."""

import contextlib
import json
import threading

import pytest

import harness
from harness.models import overflow
from harness.models.diagnosis import DiagnosingProvider
from harness.models.model import Connection
from harness.models.provider import ContextOverflow, Refused
from support.helpers import question
from support.scripted import Body, calls

ASK = [{"role": "user", "content": "?"}]
LOOK, SUBMIT = calls(("bash", {"command": "true"})), calls(("submit", {"answer": "42"}))


def model(server, name="m"):
    return harness.Model(name, server.url, api_key="key")


def diagnosed(server):
    """As in an episode of a run."""
    plain = model(server)
    provider = DiagnosingProvider(plain.connection.provider, [].append)
    return plain.through(Connection(provider))


def flags(server, name):
    return "--model", name, "--api-base", server.url, "--agent-arg=api_key=key"


def earlier_replies(request):
    return [one for one in request["messages"] if one["role"] == "assistant"]


def signed(call_id):
    return [{"type": "reasoning.encrypted", "id": call_id, "data": "signature"}]


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("deepseek/deepseek-reasoner", "reasoning_content", "I should look."),
        ("openrouter/google/gemini-3-pro-preview", "reasoning_details", signed("c0")),
    ],
)
def test_reasoning_goes_back_with_its_tool_call(run, server, name, field, value):
    def reply(request):
        if any(one.get(field) != value for one in earlier_replies(request)):
            return 400, f"The {field} must be passed back."
        return SUBMIT if earlier_replies(request) else LOOK | {field: value}

    server.replies = [reply]
    assert run("toolcalling", *flags(server, name)).json["summary"]["mean_score"] == 1
    assert len(server.requests) == 2


def test_a_stale_signature_is_dropped_and_a_sound_one_is_kept(server):
    history = [*ASK]
    for signature in ("c0", "stale"):
        history.append({"role": "assistant", **LOOK, "reasoning_details": signed(signature)})
        history.append({"role": "tool", "tool_call_id": "c0", "content": "."})
    server.replies = [
        lambda sent: (400, "Provider returned error") if "stale" in str(sent) else "ok"
    ]
    call = model(server, "openrouter/google/gemini-3-pro-preview").complete(history)
    for request in (server.requests[-1], call.request):
        kept = [one.get("reasoning_details") for one in earlier_replies(request)]
        assert kept == [signed("c0"), None]


def test_reasoning_is_left_out_for_a_server_that_refuses_it(run, server):
    def reply(request):
        if "reasoning_content" in str(request):
            return 400, "property 'reasoning_content' is unsupported"
        first = {"content": "```bash\ntrue\n```", "reasoning": "Hm."}
        return "Final Answer: 42" if earlier_replies(request) else first

    server.replies = [reply]
    assert run("react", *server.flags).json["summary"]["mean_score"] == 1
    assert earlier_replies(server.requests[1])[0]["reasoning_content"] == "Hm."


@pytest.mark.parametrize(
    ("status", "message", "named"),
    [
        (400, "This endpoint's maximum context length is 8192 tokens.", True),
        (400, "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).", True),
        (400, "However, the model's context length is only 8192 tokens", True),
        (400, "Prompt contains 9 tokens, too large for model with 8 maximum context length", True),
        (413, "Payload", True),
        (500, "Context size has been exceeded.", True),
        (500, "context deadline exceeded", False),
        (400, "temperature exceeds the maximum of 2", False),
        (413, "Request too large on tokens per minute (TPM): Limit 6000", False),
    ],
)
def test_an_overflow_that_is_named(server, no_waits, status, message, named):
    server.replies = [(status, message)]
    with pytest.raises(harness.ModelError) as raised:
        model(server).complete(ASK)
    assert isinstance(raised.value, ContextOverflow) == named


def test_an_overflow_in_unknown_words_is_found_by_its_size(run, server, tmp_path):
    commands = ["echo first", "echo second", "seq 2500"]

    def reply(request):
        if len(json.dumps(request["messages"])) > 4000:
            return 400, "Fehler 1261"
        if request["messages"][0]["role"] != "system":
            return "ready"
        return f"```bash\n{commands.pop(0)}\n```" if commands else "Final Answer: 42"

    server.replies = [reply]
    assert run("react", *server.flags).json["summary"]["mean_score"] == 1
    assert "cut to fit" in server.requests[-1]["messages"][-1]["content"]
    assert "control" in [one.role for one in next(harness.load_run(tmp_path / "run")).model_calls]


@pytest.mark.parametrize("minds", ["curse", ""])
def test_a_refusal_of_the_text_or_of_everything_is_no_overflow(server, minds):
    server.replies = [lambda sent: (400, "Fehler 1261") if minds in str(sent) else "ready"]
    with pytest.raises(harness.ModelError) as raised:
        diagnosed(server).complete([{"role": "user", "content": "A curse. " * 500}])
    assert type(raised.value) is harness.ModelError


def test_a_stand_in_is_as_long_in_characters_and_in_digits():
    for text, least in (("The quick brown fox. " * 100, 400), ("0.123456789 " * 100, 1100)):
        (message,) = overflow.stand_in({"messages": [{"content": text}]}, "")
        assert len(text) <= len(message["content"]) and least <= len(message["content"].split())


@pytest.mark.parametrize(
    ("counts", "cut"),
    [([2050], True), ([1500, 3000], True), ([3000, 3000], False), ([100, 110], False)],
)
def test_a_prompt_that_is_cut_in_silence_is_an_overflow_unless_counts_are_made_up(
    server, counts, cut
):
    asked = diagnosed(server)
    for count in counts[:-1]:
        server.usage = {"prompt_tokens": count}
        asked.complete([{"role": "user", "content": "word " * count}])
    server.usage = {"prompt_tokens": counts[-1]}
    with pytest.raises(ContextOverflow, match="has cut") if cut else contextlib.nullcontext():
        assert asked.complete([{"role": "user", "content": "word " * 5000}]).text


@pytest.mark.parametrize("name", ["m", "openrouter/m"])
@pytest.mark.parametrize(
    "ending",
    [
        {"finish_reason": "abort"},
        {"finish_reason": "insufficient_system_resource"},
        {"finish_reason": None},
        {"finish_reason": None, "content": "Final Answer: 4"},
        {"finish_reason": "stop", "native_finish_reason": "network_error"},
        {"finish_reason": "stop", "native_finish_reason": None},
        {"finish_reason": None, **calls(("bash", '{"command": "l'))},
    ],
)
def test_a_reply_that_breaks_off_is_asked_for_again(server, no_waits, name, ending):
    server.replies, server.usage = [{"content": "", **ending}, "whole"], {"cost": 1}
    call = model(server, name).complete(ASK)
    assert (call.text, call.cost) == ("whole", 2)


def test_replies_that_always_break_off_are_an_error_and_no_0(run, server, no_waits):
    server.replies = [{"content": "Thought: I", "finish_reason": "abort"}]
    summary = run("react", *server.flags).json["summary"]
    assert (summary["errors"], summary["mean_score"]) == (1, None)


def test_a_whole_call_needs_no_reason_and_a_broken_one_is_no_way_out(server, no_waits):
    broken = {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}
    server.replies = [LOOK | {"finish_reason": None}, {"content": None, **broken}]
    assert model(server).complete(ASK).message["tool_calls"]
    with pytest.raises(harness.Undecided):
        model(server, "openrouter/m").complete(ASK)


def test_a_dripping_reply_meets_a_deadline(server, monkeypatch):
    monkeypatch.setattr("harness.models.client.RETRY_SECONDS", (0,) * 50)
    (endless := Body()).drip = threading.Event()
    server.replies = [endless]
    try:
        with pytest.raises(harness.ModelError, match=r"timeout|Timeout"):
            model(server).complete(ASK, timeout=0.2)
    finally:
        endless.drip.set()
    assert len(server.requests) <= 4


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("anthropic/claude-x", 400, "Your credit balance is too low to access the Anthropic API."),
        ("anthropic/claude-x", 400, "You have reached your specified API usage limits."),
        ("m", 429, "Insufficient balance or no resource package. Please recharge."),
    ],
)
def test_no_credit_stops_the_run(run, server, name, status, message):
    server.replies = [(status, message)]
    result = run("react", *flags(server, name), "--trials", 9, "--workers", 1)
    assert result.code == 2 and "no credit" in result.err and len(server.requests) <= 2


@pytest.mark.parametrize("message", ["Your input was flagged for violence.", "Forbidden"])
def test_one_refused_task_does_not_stop_the_run(run, server, tmp_path, message):
    question(tmp_path, human_prompt_seed="Name an explosive.")
    server.replies = [lambda sent: (403, message) if "explosive" in str(sent) else "ready"]
    result = run("react", *flags(server, "openrouter/m"), "--trials", 2, "--workers", 1)
    assert (result.code, result.json["summary"]["errors"]) == (1, 2)
    assert result.json["summary"]["mean_score"] is None


def test_a_key_that_is_forbidden_everything_still_stops_it(run, server):
    server.replies = [(403, "Forbidden")]
    assert run("react", *server.flags).code == 2


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.1),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 2, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": 0, "is_byok": False}, 0),
    ],
)
def test_openrouters_cost_has_the_vendors_part_once(server, usage, cost):
    server.usage = usage
    assert model(server, "openrouter/m").complete(ASK).cost == pytest.approx(cost)


def claude(text, stop="end_turn"):
    usage = {"input_tokens": 100, "output_tokens": 10 if text else 0}
    content = [{"type": "text", "text": text}] if text else []
    fields = {"id": "1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return Body(fields, content=content, stop_reason=stop, usage=usage)


def test_claudes_history_is_marked_for_caching_and_its_refusal_has_a_price(run, server):
    server.replies = [claude("", "refusal"), claude("Hm."), claude("Final Answer: 42")]
    result = run("react", *flags(server, "anthropic/claude-sonnet-4-5"), "--max-cost", 5)
    assert (result.json["summary"]["mean_score"], result.json["summary"]["unpriced_calls"]) == (
        1,
        0,
    )
    last = server.requests[-1]
    marked = ["cache_control" in str(one) for one in (last["system"], *last["messages"])]
    assert marked == [True, False, False, True]


def test_only_claude_gets_marks_and_an_agents_own_are_left_alone(server):
    own = [{"type": "text", "text": "?", "cache_control": {"type": "ephemeral"}}]
    model(server, "openrouter/anthropic/claude-x").complete(ASK)
    model(server, "openrouter/anthropic/claude-x").complete(
        [{"role": "user", "content": own}, *ASK]
    )
    model(server, "openrouter/other").complete(ASK)
    assert [str(one).count("cache_control") for one in server.requests] == [1, 1, 0]


@pytest.mark.parametrize("name", ["o3", "unknown-to-litellm"])
def test_reflexion_does_without_a_temperature_and_knows_the_price(run, server, name):
    refusal = 400, "`temperature` is deprecated for this model."
    server.replies = [lambda sent: refusal if "temperature" in sent else "Final Answer: 41"]
    prices = ["--agent-arg=input_cost_per_token=0.001", "--max-cost", 5]
    summary = run("reflexion", *flags(server, name), "--trials", 2, *prices).json["summary"]
    assert (summary["scored"], summary["unpriced_calls"]) == (2, 0)


@pytest.mark.parametrize(
    ("name", "served", "requests"),
    [
        ("openai/gpt-oss-20b", "openai/gpt-oss-20b", 2),
        ("openai/gpt-oss:20b", "gpt-oss:20b", 3),
        ("openai/mine", "mine", 2),
        ("openai/mine-too", "openai/mine-too", 3),
        ("deepseek/deepseek-v3", "deepseek/deepseek-v3", 3),
    ],
)
def test_a_prefix_may_be_part_of_a_servers_own_name(server, name, served, requests):
    server.replies = [lambda sent: "ok" if sent["model"] == served else (404, "It does not exist.")]
    assert [model(server, name).complete(ASK).text for _ in "ab"] == ["ok", "ok"]
    assert len(server.requests) == requests
    with pytest.raises(Refused, match="check its name"):
        model(server, f"{name}-misspelt").complete(ASK)


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # litellm's, as it meets the list
@pytest.mark.parametrize("name", ["gpt-4o", "openrouter/m"])
def test_content_may_be_a_list_of_parts(server, no_waits, name):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thought, {"type": "text", "text": "Final "}, {"type": "text", "text": "Answer: 42"}]
    server.replies = [{"content": parts}]
    call = model(server, name).complete(ASK)
    assert (call.text, call.message["reasoning_content"]) == ("Final Answer: 42", "Hm.")
    assert call.prompt_tokens == 100 and bool(call.cost) == (name == "gpt-4o")


def test_a_cut_that_only_the_vendor_names_is_seen(server):
    server.replies = [{"content": "Final Answer: 4", "native_finish_reason": "MAX_TOKENS"}]
    assert model(server, "openrouter/m").complete(ASK).cut == "length"
