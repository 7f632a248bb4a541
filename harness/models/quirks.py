"""How vendors, gateways and model servers differ, in what they take, reply and fail with.

Whatever is true of one provider and not of another belongs here. `request` is always the arguments
of `litellm.completion`, and `response` its reply as JSON.
"""

import contextlib
import math
import re
from typing import Any, TypeGuard

from harness import keys
from harness.errors import ModelError
from harness.messages import one_line
from harness.models.provider import ContextOverflow, Refused

# What they take

LENGTH_SETTINGS = ("max_tokens", "max_completion_tokens")
LEAST_LENGTH = 16  # the lowest value of those that every provider takes
DROP_UNSUPPORTED = {"drop_params": True}  # some models take no temperature
PING = {"role": "user", "content": "Reply with the word ready."}  # which no filter turns down

# How they fail

TEXT_STATUSES = (400, 403, 413, 422, 451)  # with which filters and validation turn a text down
_TOO_LONG = re.compile(r"longer than the maximum model length|exceeds? the context window")
_MAX_RETRY_AFTER_SECONDS = 120


def explain(error: Exception, request: dict[str, Any], litellm: Any) -> ModelError | Refused:
    """Our error for one that litellm raised. Only a plain ModelError is worth a retry."""
    name, cause = request["model"], one_line(keys.scrub(str(error), request), 400)
    status = getattr(error, "status_code", 500)
    too_long = status == 400 and _TOO_LONG.search(str(error))
    if too_long or isinstance(error, litellm.ContextWindowExceededError):
        return ContextOverflow(cause)
    if isinstance(error, litellm.UnsupportedParamsError):
        return Refused(f"{name} does not take one of these settings: {cause}")
    # Gemini has the same words for a limit that passes, and then says when to retry.
    spent = "exceeded your current quota" in cause and "retry" not in str(error).lower()
    if status == 402 or (status == 429 and spent and not retry_after(error)):
        return Refused(f"{name} was refused, as the account has no credit: {cause}")
    if status in (401, 403, 404) or isinstance(error, litellm.AuthenticationError):
        misplaced = status == 404 and "api_base" in request
        address = ", and the address, which mostly ends in /v1" if misplaced else ""
        return Refused(f"{name} was refused; check its name and key{address}: {cause}")
    return ModelError(f"{name} failed: {cause}")


def may_pass(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    status = getattr(error, "status_code", 500)
    return status >= 500 or status in (408, 409, 429)


def retry_after(error: Exception) -> float:
    """The seconds that the provider asks us to wait, or 0."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    with contextlib.suppress(ValueError):  # it may be a date
        if (seconds := float(headers.get("retry-after", 0))) > 0:
            return min(seconds, _MAX_RETRY_AFTER_SECONDS)
    return 0


def check_whole(response: dict[str, Any]) -> None:
    """Raise ModelError for a failure that a gateway reports inside a reply with status 200."""
    if not response.get("choices"):
        raise ModelError("The reply has no choices.")
    choice = _first_choice(response)
    if choice.get("error") or "error" in map(choice.get, ("finish_reason", "native_finish_reason")):
        raise ModelError(f"The reply ends in an error: {choice.get('error') or 'no cause given'}")


# What they reply


def contents(response: dict[str, Any]) -> dict[str, Any]:
    """The fields of a ModelCall that a response gives: its text, counts, token ids and logprobs."""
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


def cost(request: dict[str, Any], response: dict[str, Any], priced: Any) -> float | None:
    """In US dollars: the provider's bill, or the tokens at the request's prices, or else `priced`,
    which is litellm's figure. Unknown is None, not 0."""
    usage = response.get("usage") or {}
    if _is_number(billed := usage.get("cost")) and billed >= 0:
        return float(billed)
    if not (usage.get("prompt_tokens") or usage.get("completion_tokens")):
        return None
    if "input_cost_per_token" in request:
        prices = request["input_cost_per_token"], request.get("output_cost_per_token", 0)
        counts = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        return float(prices[0] * counts[0] + prices[1] * counts[1])
    return float(priced) if _is_number(priced) and priced > 0 else None


def without_thoughts(reply: str, asked: str) -> str:
    """A reasoning model's reply, less the thoughts that some servers leave in front of it.

    A chat template may supply the opening tag. The closing one then counts only if `asked` lacks
    it, for otherwise the model may be quoting it.
    """
    opened = re.match(r"\s*<think(ing)?>", reply)
    parts = re.split(r"</think(?:ing)?>", reply)
    if opened and len(parts) == 1:
        return ""
    return (parts[-1] if opened or "/think" not in asked else reply).strip()


def _first_choice(response: dict[str, Any]) -> dict[str, Any]:
    """With the fields that litellm does not know."""
    choice: dict[str, Any] = response["choices"][0]
    return choice | (choice.get("provider_specific_fields") or {})


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, float | int) and math.isfinite(value)


def _ids(value: Any) -> list[int] | None:
    usable = isinstance(value, list) and value and all(type(one) is int for one in value)
    return value if usable else None
