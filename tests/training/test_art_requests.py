"""What a live ART rollout sends. ART itself runs in test_exports.py, in a Python of its own."""

import asyncio
from types import SimpleNamespace

import harness
from harness.training import ArtRollouts, art


def test_a_request_has_the_settings_of_arts_own_client(server, monkeypatch):
    template = {"preserve_thinking": True, "enable_thinking": True}
    model = SimpleNamespace(
        get_inference_name=lambda: "policy",
        inference_base_url=server.url,
        inference_api_key="key",
        _default_chat_completion_extra_body=lambda: {
            "return_token_ids": True,
            "chat_template_kwargs": template,
        },
    )
    monkeypatch.setattr(art, "_as_object", lambda entry: entry)
    server.replies = [{"content": "Hm.", "reasoning_content": "So."}, "Final Answer: 42"]
    own = {"chat_template_kwargs": {"enable_thinking": False}}
    rollouts = ArtRollouts(harness.Task(id="t", prompt="?"), sandbox="embedded", agent_args=own)
    assert not asyncio.run(rollouts(model, "t"))["additional_histories"]
    last = server.requests[-1]
    assert last["chat_template_kwargs"] == {"preserve_thinking": True, "enable_thinking": False}
    assert last["logprobs"] and last["return_token_ids"]
    assert last["messages"][2]["reasoning_content"] == "So."
