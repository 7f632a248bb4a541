"""The settings that the built-in agents take. One that nothing would act on is refused."""

import inspect
from typing import Any

from harness import UsageError
from harness.messages import suggest
from harness.models.client import library

_OURS = ("model", "messages", "tools", "stream", "stream_options", "n", "logger_fn")
_NUMBERS = ("temperature", "top_p", "timeout", "input_cost_per_token", "output_cost_per_token")
_AGENTS = ("system_prompt", "max_iterations", "vision")
# The usual ones of litellm's, which saves importing it.
_USUAL = (*_NUMBERS, "max_tokens", "logprobs", "api_key", "extra_body", "extra_headers", "seed")
# litellm passes these on unread, to vLLM, SGLang, llama.cpp, Ollama, OpenRouter or a vendor.
_SERVERS = (
    *("top_k", "top_a", "min_p", "typical_p", "repetition_penalty", "repeat_penalty"),
    *("length_penalty", "min_tokens", "ignore_eos", "stop_token_ids", "bad_words"),
    *("skip_special_tokens", "include_stop_str_in_output", "prompt_logprobs", "priority"),
    *("return_token_ids", "return_tokens_as_token_ids", "structured_outputs", "cache_salt"),
    *("chat_template", "chat_template_kwargs", "separate_reasoning", "enable_thinking"),
    *("thinking_budget", "reasoning", "reasoning_format", "include_reasoning", "cache_prompt"),
    *("num_ctx", "num_predict", "keep_alive", "think", "provider", "transforms", "models"),
    *("route", "usage", "safety_settings", "safe_prompt", "output_config", "cache_control"),
)
_CLOUDS = ("aws_", "azure_", "vertex_", "watsonx_")
_ACCESS = ("timeout", "api_version", "organization")


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a model call, as given. Raises UsageError for a wrong or unknown one."""
    for name, value in settings.items():
        if name in _OURS:
            raise UsageError(f"{name} is not a setting of the agent's: the harness sets it.")
        if not _is_known(name):
            raise UsageError(
                f"Unknown setting {name!r}.{suggest(name, [*_AGENTS, *_USUAL, *_SERVERS])} To send "
                f'a server a field of its own, use extra_body={{"{name}": ...}}.'
            )
        if name in _NUMBERS and not (type(value) in (int, float) and value >= 0):
            raise UsageError(f"{name} must be a number from 0 up, not {value!r}.")
        if name == "max_tokens":
            count(name, value)
    return settings


def _is_known(name: str) -> bool:
    if name in _USUAL or name in _SERVERS or name.startswith(_CLOUDS):
        return True
    litellm = library()
    named = inspect.signature(litellm.completion).parameters.keys() - {"kwargs"}
    own = (*litellm.types.utils.all_litellm_params, *litellm.OPENAI_CHAT_COMPLETION_PARAMS)
    return name in named or name in own or name in ("drop_params", "allowed_openai_params")


def is_access(name: str) -> bool:
    """Whether a setting says how to reach a provider, and not how to sample."""
    return name in _ACCESS or name.startswith(_CLOUDS)


def count(name: str, value: int | None) -> int | None:
    """The value, which must be None or a whole number above 0, or else UsageError names it."""
    if value is not None and (type(value) is not int or value < 1):
        raise UsageError(f"{name} must be a whole number above 0, not {value!r}.")
    return value


def prompt(value: str | None) -> str | None:
    """The value of `system_prompt`, which must be None or text."""
    if not isinstance(value, str | None):
        raise UsageError(
            f"system_prompt must be text, not {type(value).__name__}: a value that reads as JSON "
            "needs double quotes around it."
        )
    return value
