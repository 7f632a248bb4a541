"""The three APIs in which a program may ask the model. litellm translates two into the third.

An adapter is given only the fields that hold the conversation and its settings. It is never given
a model's name that the program chose, because litellm may look that model's provider up.
"""

import functools
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Protocol

from harness.episodes.relay import wire
from harness.models import overflow
from harness.models.client import library

Json = dict[str, Any]

MODEL = "policy"  # the name that replies give, whichever was asked for
# Each API's clients know an overflow by these words or this code, and then shorten their history.
_OVERFLOW = "prompt is too long: it exceeds the context window, the model's maximum context length."
_OVERFLOW_CODE = "context_length_exceeded"
_WHOLE = 1 << 30  # characters in one event of a stream


class Dialect(Protocol):
    """One request, in one API. Making it raises only for a fault of ours."""

    def request(self) -> Json:
        """As a chat completion's, not yet checked. It may raise anything for a malformed one."""

    def reply(self, completion: Json) -> bytes:
        """The HTTP reply that carries a chat completion, as a stream if that was asked for."""

    def overflow(self) -> bytes:
        """The HTTP reply which says that the prompt has outgrown the model."""


class Chat:
    """OpenAI's chat completions."""

    def __init__(self, body: Json) -> None:
        self._body = body

    def request(self) -> Json:
        """As `Dialect.request`."""
        return self._body

    def reply(self, completion: Json) -> bytes:
        """As `Dialect.reply`."""
        if not self._body.get("stream"):
            return wire.as_json(completion)
        (choice,) = completion["choices"]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
        head = {key: completion[key] for key in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"
        last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        chunks = [
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            head | {"choices": [last], "usage": completion["usage"]},
        ]
        return wire.as_stream([*map(wire.event, chunks), b"data: [DONE]\n\n"])

    def overflow(self) -> bytes:
        """As `Dialect.overflow`."""
        return wire.refusal(_OVERFLOW, code=_OVERFLOW_CODE)


class Messages(Chat):
    """Anthropic's Messages."""

    _FIELDS = (
        *("messages", "system", "tools", "tool_choice", "thinking", "output_config"),
        *("max_tokens", "temperature", "top_p", "stop_sequences"),
    )

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._adapter = _adapters().Messages()
        self._names: dict[str, str] = {}  # of tools, where a name was too long for OpenAI's API

    def request(self) -> Json:
        """As `Dialect.request`."""
        given = _only(self._body, self._FIELDS) | {"model": f"openai/{MODEL}"}
        request, self._names = self._adapter.translate_anthropic_to_openai(
            given, preserve_midturn_system=True
        )
        return dict(request)

    def reply(self, completion: Json) -> bytes:
        """As `Dialect.reply`."""
        message = self._adapter.translate_openai_response_to_anthropic(
            library().ModelResponse(**completion), self._names
        )
        if self._body.get("stream"):
            return wire.as_stream(_adapters().message_events(message))
        return wire.as_json(message)


class Responses(Chat):
    """OpenAI's Responses. Nothing is stored, so each request must hold the whole conversation."""

    _FIELDS = (
        *("instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text"),
        *("max_output_tokens", "temperature", "top_p"),
    )

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._adapter, self._given = _adapters().Responses, _only(body, self._FIELDS)

    def request(self) -> Json:
        """As `Dialect.request`."""
        for name in _only(self._body, ("previous_response_id", "conversation")):
            raise wire.BadRequest(f"{name} is not supported: send the whole conversation.")
        request: Json = self._adapter.transform_responses_api_request_to_chat_completion_request(
            MODEL, self._body["input"], self._given, custom_llm_provider="openai"
        )
        return request

    def reply(self, completion: Json) -> bytes:
        """As `Dialect.reply`."""
        response = self._adapter.transform_chat_completion_response_to_responses_api_response(
            self._body["input"], self._given, completion
        )
        if not self._body.get("stream"):
            return wire.as_json(_plain(response))
        events = _adapters().response_events(
            transformed=response, logging_obj=None, chunk_size=_WHOLE
        )
        return wire.as_stream(
            wire.event(_plain(one) | {"sequence_number": n}) for n, one in enumerate(events)
        )

    def overflow(self) -> bytes:
        """As `Dialect.overflow`. A stream tells it in an event."""
        if not self._body.get("stream"):
            return super().overflow()
        failed = {"status": "failed", "error": {"code": _OVERFLOW_CODE, "message": _OVERFLOW}}
        return wire.as_stream([wire.event({"type": "response.failed", "response": failed})])


BY_PATH: dict[str, Callable[[Json], Dialect]] = {
    "/chat/completions": Chat,
    "/messages": Messages,
    "/responses": Responses,
}


def count_tokens(body: Json) -> bytes:
    """The reply to Anthropic's `count_tokens`: an estimate, since we have no model's tokenizer."""
    size = overflow.size({"messages": _only(body, ("system", "messages", "tools"))})
    return wire.as_json({"input_tokens": size // 4})


def _only(body: Json, names: tuple[str, ...]) -> Json:
    return {name: body[name] for name in names if body.get(name) is not None}


def _plain(value: Any) -> Json:
    dumped: Json = value.model_dump(mode="json", exclude_none=True, warnings=False)
    return dumped


@functools.cache
def _adapters() -> SimpleNamespace:
    library()  # first, as it turns litellm's downloads and reports off
    # pydantic says this of a dozen of litellm's types, at their first use.
    warnings.filterwarnings("ignore", r"Items? .* on TypedDict class 'ChatCompletion.*`ReadOnly`")
    from litellm.llms.anthropic.messages.adapters import transformation as messages
    from litellm.llms.anthropic.messages.native import fake_stream_iterator
    from litellm.responses import streaming_iterator
    from litellm.responses.litellm_completion_transformation import transformation as responses

    return SimpleNamespace(
        Messages=messages.LiteLLMAnthropicMessagesAdapter,
        message_events=fake_stream_iterator.FakeAnthropicMessagesStreamIterator,
        Responses=responses.LiteLLMCompletionResponsesConfig,
        response_events=streaming_iterator.build_synthetic_response_events,
    )
