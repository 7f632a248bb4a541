"""One request to a model's provider, through litellm, with retries."""

import contextlib
import functools
import math
import os
import random
import re
import time
from typing import Any, TypeGuard

from harness import keys
from harness.errors import ModelError, UsageError
from harness.messages import one_line
from harness.trajectory import ModelCall, Role

RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16)  # each up to a quarter more, at random
_MAX_RETRY_AFTER_SECONDS = 120
_TIMEOUT_SECONDS = 600
_TOO_LONG = re.compile(r"longer than the maximum model length|exceeds? the context window")


class ContextOverflow(ModelError):
    """The prompt has outgrown the model. That is the agent's doing, so the episode is graded."""


class Refused(UsageError):
    """The provider refuses the key or the model. Every episode would meet it, so the run stops."""

    status: int | None = None  # of its HTTP reply


@functools.cache
def library() -> Any:
    # Before the import: else it downloads a price table and reads .env.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    return litellm


def route(name: str | None, api_base: str | None, api_key: str | None) -> dict[str, Any]:
    """The part of a request that says where it goes."""
    if not name:
        raise UsageError("This agent needs a model: pass --model, or MODEL= to make.")
    litellm = library()
    if api_base:
        if not api_base.startswith(("http://", "https://")):
            raise UsageError("--api-base must start with http:// or https://.")
        name = name if name.partition("/")[0] in litellm.provider_list else f"openai/{name}"
        if name.startswith("openai/") and not os.environ.get("OPENAI_API_KEY"):
            api_key = api_key or "none"
    else:
        try:
            litellm.get_llm_provider(name)
        except litellm.BadRequestError:
            raise Refused(
                f"No provider is known for the model {name!r}: write it as PROVIDER/NAME, or pass "
                "--api-base for a server of your own."
            ) from None
    fields = {"model": name, "api_base": api_base, "api_key": api_key}
    return {key: value for key, value in fields.items() if value}


def check(name: str | None, api_base: str | None, api_key: str | None) -> None:
    model = route(name, api_base, api_key)["model"]
    if not api_base and not api_key:
        found = library().validate_environment(model)
        if not found["keys_in_environment"] and found["missing_keys"]:
            raise UsageError(f"{name} needs a key: set {' or '.join(found['missing_keys'])}.")


def sees_images(name: str | None, api_base: str | None) -> bool:
    return bool(library().supports_vision(route(name, api_base, None)["model"]))


def ask(
    name: str | None, api_base: str | None, api_key: str | None, role: Role, body: dict[str, Any]
) -> ModelCall:
    request = route(name, api_base, api_key) | body
    first, waits = time.time(), list(RETRY_SECONDS)
    while True:
        started = time.time()
        try:
            reply = library().completion(
                **{"timeout": _TIMEOUT_SECONDS, "max_retries": 0, **request}
            )
            response = _whole(keys.scrubbed_json(reply.model_dump(), request))
            break
        except Exception as error:
            problem = _explain(error, request)
            if not waits or not _is_passing(error) or type(problem) is not ModelError:
                problem.status = getattr(error, "status_code", None)
                raise problem from None
            time.sleep(max(waits.pop(0) * random.uniform(1, 1.25), _retry_after(error)))
    seconds = time.time() - started
    sent = {k: v for k, v in request.items() if k != "api_base" and not keys.is_secret(k)}
    return ModelCall(
        role=role,
        request=keys.scrubbed_json(sent, request),
        response=response,
        started=started,
        seconds=seconds,
        waited=started - first,
        cost=_cost(reply, request, response),
        **_read(response),
    )


def _whole(response: dict[str, Any]) -> dict[str, Any]:
    """A gateway may report its provider's failure inside a reply with status 200."""
    if not response.get("choices"):
        raise ModelError("The reply has no choices.")
    choice = _first_choice(response)
    if choice.get("error") or "error" in map(choice.get, ("finish_reason", "native_finish_reason")):
        raise ModelError(f"The reply ends in an error: {choice.get('error') or 'no cause given'}")
    return response


def _first_choice(response: dict[str, Any]) -> dict[str, Any]:
    """With the fields that litellm does not know."""
    choice: dict[str, Any] = response["choices"][0]
    return choice | (choice.get("provider_specific_fields") or {})


def _is_passing(error: Exception) -> bool:
    status = getattr(error, "status_code", 500)
    return status >= 500 or status in (408, 409, 429)


def _explain(error: Exception, request: dict[str, Any]) -> ModelError | Refused:
    name, cause = request["model"], one_line(keys.scrub(str(error), request), 400)
    status = getattr(error, "status_code", 500)
    too_long = status == 400 and _TOO_LONG.search(str(error))
    if too_long or isinstance(error, library().ContextWindowExceededError):
        return ContextOverflow(cause)
    if isinstance(error, library().UnsupportedParamsError):
        return Refused(f"{name} does not take one of these settings: {cause}")
    # Gemini has the same words for a limit that passes, and then says when to retry.
    spent = "exceeded your current quota" in cause and "retry" not in str(error).lower()
    if status == 402 or (status == 429 and spent and not _retry_after(error)):
        return Refused(f"{name} was refused, as the account has no credit: {cause}")
    if status in (401, 403, 404) or isinstance(error, library().AuthenticationError):
        address = ", and the address, which mostly ends in /v1" * (
            status == 404 and "api_base" in request
        )
        return Refused(f"{name} was refused; check its name and key{address}: {cause}")
    return ModelError(f"{name} failed: {cause}")


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    with contextlib.suppress(ValueError):  # it may be a date
        if (seconds := float(headers.get("retry-after", 0))) > 0:
            return min(seconds, _MAX_RETRY_AFTER_SECONDS)
    return 0


def _cost(reply: Any, request: dict[str, Any], response: dict[str, Any]) -> float | None:
    """What the provider bills, or its token counts at litellm's prices. Unknown is not 0."""
    usage = response.get("usage") or {}
    if _is_number(billed := usage.get("cost")) and billed >= 0:
        return float(billed)
    if not (usage.get("prompt_tokens") or usage.get("completion_tokens")):
        return None
    if "input_cost_per_token" in request:
        prices = request["input_cost_per_token"], request.get("output_cost_per_token", 0)
        counts = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        return float(prices[0] * counts[0] + prices[1] * counts[1])
    priced = reply._hidden_params.get("response_cost")
    return float(priced) if _is_number(priced) and priced > 0 else None


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, float | int) and math.isfinite(value)


def _ids(value: Any) -> list[int] | None:
    usable = isinstance(value, list) and value and all(type(one) is int for one in value)
    return value if usable else None


def _read(response: dict[str, Any]) -> dict[str, Any]:
    choice, usage = _first_choice(response), response.get("usage") or {}
    logprobs = [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or []]
    return {
        "text": choice["message"].get("content") or "",
        "prompt_tokens": usage.get("prompt_tokens") or 0,
        "completion_tokens": usage.get("completion_tokens") or 0,
        "prompt_token_ids": _ids(
            response.get("prompt_token_ids") or choice.get("prompt_token_ids")
        ),
        "token_ids": _ids(choice.get("token_ids")),
        "logprobs": logprobs if logprobs and all(map(_is_number, logprobs)) else None,
    }
