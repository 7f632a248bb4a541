"""How vendors, gateways and model servers differ, in what they take, reply and fail with.

Whatever is true of one provider and not of another belongs here. `request` is always the arguments
of `litellm.completion`, and `response` its reply as JSON.
"""

import contextlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any, TypeGuard

from harness import keys
from harness.errors import ModelError
from harness.messages import one_line
from harness.models import overflow
from harness.models.provider import ContextOverflow, Refused
from harness.trajectory import REASONING

Json = dict[str, Any]

# What they take

LENGTH_SETTINGS = ("max_tokens", "max_completion_tokens")
LEAST_LENGTH = 16  # the lowest value of those that every provider takes
DROP_UNSUPPORTED = {"drop_params": True}  # some models take no temperature
PING = {"role": "user", "content": "Reply with the word ready."}  # which no filter turns down
OPEN_WEIGHTS = "openai/gpt-oss"  # OpenAI does not serve these, so the prefix is part of the name
_SERVE_CLAUDE = ("bedrock", "vertex_ai", "azure_ai", "openrouter")


def cache_marks(request: Json, vendor: str) -> Json:
    """The setting that has Claude cache a history, which it does only up to a mark."""
    claude = vendor == "anthropic" or (vendor in _SERVE_CLAUDE and "claude" in request["model"])
    if not claude or '"cache_control":' in json.dumps(request, default=str):
        return {}
    points = [{"location": "message", "index": index} for index in (0, -1)]
    return {"cache_control_injection_points": points}


def plainer(request: Json, problem: str) -> Iterator[Json]:
    """Ever plainer forms of a request that was turned down, each without something optional.

    Some providers demand a model's reasoning back, some refuse the field, and a gateway may hand
    out a signature that it then finds stale. Their errors do not say which.
    """
    optional = request.get("drop_params") and "temperature" in request
    if optional and "temperature" in problem.lower():  # litellm drops it only for models it knows
        yield (request := {key: value for key, value in request.items() if key != "temperature"})
    messages = request["messages"]
    last = max((n for n, one in enumerate(messages) if one.get("reasoning_details")), default=0)
    bound = [_without_stale_signatures(one) for one in messages]
    latest = [_without(one, "reasoning_details") for one in bound[:last]] + bound[last:]
    for form in (bound, latest, [_without(one, *REASONING) for one in messages]):
        if form != messages:
            yield request | {"messages": (messages := form)}


def _without(message: Json, *names: str) -> Json:
    return {key: value for key, value in message.items() if key not in names}


def _without_stale_signatures(message: Json) -> Json:
    """Gemini's are tied to a tool call by its id."""
    if not isinstance(details := message.get("reasoning_details"), list):
        return message
    ids = [call.get("id") for call in message.get("tool_calls") or ()]
    kept = [
        one
        for one in details
        if not (isinstance(one, dict) and one.get("type") == "reasoning.encrypted")
        or one.get("id") in ids
    ]
    rest = _without(message, "reasoning_details")
    return rest | {"reasoning_details": kept} if kept else rest


# How they fail

TEXT_STATUSES = (400, 403, 413, 422, 451)  # with which filters and validation turn a text down
_NO_CREDIT = re.compile(
    r"credit balance|insufficient[ _](credit|balance|funds)|balance is (too low|insufficient)"
    r"|(out of|used all available|not enough) credits|billing[ _]hard[ _]limit|arrearage"
    r"|reached (your|its) [\w ]{0,20}(usage|spending) limit",
    re.I,
)
_BAD_KEY = re.compile(  # which Gemini and xAI say with the status 400
    r"api[ _]key[ _](not valid|invalid|expired)|(incorrect|invalid) api[ _]key", re.I
)
_BROKEN_CALL = re.compile(r"MALFORMED_FUNCTION_CALL|(UNEXPECTED|TOO_MANY)_TOOL_CALL", re.I)
_FLAGGED = re.compile(r"flagged|moderation", re.I)
_BROKEN_OFF = re.compile(
    r"abort|cancel|error(?!_toxic)|fail|insufficient|interrupt|overload|time.?out|unavailable"
    rf"|malformed|missing|{_BROKEN_CALL.pattern}",
    re.I,
)
_MAX_RETRY_AFTER_SECONDS = 120


def explain(error: Exception, request: Json, litellm: Any) -> ModelError | Refused:
    """Our error for one that litellm raised. Only a plain ModelError is worth a retry."""
    name, cause = request["model"], one_line(keys.scrub(str(error), request), 400)
    status = status_of(error)
    too_long = overflow.is_named(status, str(error))
    if too_long or isinstance(error, litellm.ContextWindowExceededError):
        return ContextOverflow(cause)
    if isinstance(error, litellm.UnsupportedParamsError):
        return Refused(f"{name} does not take one of these settings: {cause}")
    # Gemini has the same words for a limit that passes, and then says when to retry.
    spent = "exceeded your current quota" in cause and "retry" not in str(error).lower()
    spent = (status == 429 and spent) or (status < 500 and bool(_NO_CREDIT.search(cause)))
    if status == 402 or (spent and not retry_after(error)):
        return Refused(f"{name} was refused, as the account has no credit: {cause}")
    if status == 403 and _FLAGGED.search(cause):
        return ModelError(f"{name} refused the request's text: {cause}")
    bad_key = status == 400 and _BAD_KEY.search(cause)
    if status in (401, 403, 404) or bad_key or isinstance(error, litellm.AuthenticationError):
        misplaced = status == 404 and "api_base" in request
        address = ", and the address, which mostly ends in /v1" if misplaced else ""
        return Refused(f"{name} was refused; check its name and key{address}: {cause}")
    return ModelError(f"{name} failed: {cause}")


def status_of(error: Exception) -> int:
    """Of the HTTP reply. A failure that had none counts as the server's."""
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) and status >= 400 else 500


def misses_model(problem: ModelError | Refused) -> bool:
    """Whether a server may know no model of the name that it was asked for."""
    unknown = r"model.{0,80}(not (found|exist|supported|a valid))|(invalid|unknown|no such) model"
    return problem.status == 404 or bool(re.search(f"{unknown}|pinned to", str(problem), re.I))


def may_pass(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    status = status_of(error)
    return status >= 500 or status in (408, 409, 429)


def is_rate_limit(error: Exception) -> bool:
    """Whether the provider has too many requests. Anthropic says 529, and local servers 503."""
    return status_of(error) in (429, 503, 529)


def is_timeout(error: Exception) -> bool:
    """Whether we, the server or a proxy in front of it gave up waiting."""
    return isinstance(error, TimeoutError) or status_of(error) in (408, 504)


def retry_after(error: Exception) -> float:
    """The seconds that the provider asks us to wait, or 0."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    with contextlib.suppress(ValueError):  # it may be a date
        if (seconds := float(headers.get("retry-after", 0))) > 0:
            return min(seconds, _MAX_RETRY_AFTER_SECONDS)
    return 0


def check_whole(response: Json, raw: Json) -> None:
    """Raise ModelError for a failure that is reported inside a reply with status 200.

    `raw` is the reply as it came, for litellm makes "stop" of any ending that it does not know.
    """
    if not response.get("choices"):
        raise ModelError("The reply has no choices.")
    choice, given = _first_choice(response), _given_choice(raw)
    endings = _endings(choice) + _endings(given)
    broken = next((one for one in endings if _BROKEN_OFF.search(one)), None)
    if cause := choice.get("error") or broken:
        raise ModelError(f"The reply ends in an error: {cause}")
    if given and not _is_finished(given, choice["message"]):
        raise ModelError("The reply breaks off, with no reason for its end.")


def _is_finished(given: Json, message: Json) -> bool:
    """A few servers never give a reason, so a reply that is plainly whole needs none."""
    text, calls = (message.get("content") or "").rstrip(), message.get("tool_calls")
    if given.get("finish_reason") or given.get("finish_details"):
        lost = given.get("finish_reason") == "stop" and not given.get("native_finish_reason", True)
        return bool(text or calls or not lost)
    if calls:
        return str((calls[-1].get("function") or {}).get("arguments")).rstrip().endswith("}")
    return len(text) > 200 and text.endswith(("```", ".", "!", "?"))


def is_malformed_call(response: Json, raw: Json) -> bool:
    """Whether a gateway reports as its own failure that the model wrote a broken tool call."""
    read = _endings(_first_choice(response)) if response.get("choices") else []
    return any(map(_BROKEN_CALL.match, read + _endings(_given_choice(raw))))


# What they reply


def flatten(response: Json) -> bool:
    """Make text of content that is a list of parts, and say if it was. Thoughts are set apart."""
    message = _given_choice(response).get("message") or {}
    if not isinstance(message.get("content"), list):
        return False
    parts = [one if isinstance(one, dict) else {"text": one} for one in message["content"]]
    thoughts = [one for one in parts if one.get("type") in ("thinking", "reasoning")]
    message["content"] = _text([one for one in parts if one not in thoughts])
    if thoughts and not message.get("reasoning_content"):
        message["reasoning_content"] = _text(thoughts)
    return True


def _text(part: Any) -> str:
    if isinstance(part, list):
        return "".join(map(_text, part))
    if isinstance(part, dict):
        return _text([part.get(key) for key in ("text", "thinking", "reasoning", "refusal")])
    return part if isinstance(part, str) else ""


def mark_if_cut(response: Json, raw: Json) -> None:
    """A gateway may say only in its vendor's own word that a reply ran out of tokens. vLLM stops
    one that repeats itself, which would have."""
    endings = _endings(_first_choice(response)) + _endings(_given_choice(raw))
    if any(re.fullmatch(r"length|max_\w*tokens|repetition", one, re.I) for one in endings):
        response["choices"][0]["finish_reason"] = "length"


def contents(response: Json) -> Json:
    """The fields of a ModelCall that a response gives: its text, counts, token ids and logprobs."""
    choice, usage = _first_choice(response), response.get("usage") or {}
    logprobs = [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or []]
    return {
        "text": choice["message"].get("content") or choice["message"].get("refusal") or "",
        "prompt_tokens": usage.get("prompt_tokens") or 0,
        "completion_tokens": usage.get("completion_tokens") or 0,
        "prompt_token_ids": _ids(
            response.get("prompt_token_ids") or choice.get("prompt_token_ids")
        ),
        "token_ids": _ids(choice.get("token_ids")),
        "logprobs": logprobs if logprobs and all(map(_is_number, logprobs)) else None,
    }


def cost(request: Json, response: Json, priced: Any) -> float | None:
    """In US dollars: the provider's bill, or the tokens at the request's prices, or else `priced`,
    which is litellm's figure. Unknown is None, not 0."""
    usage = response.get("usage") or {}
    if (billed := _bill(usage)) is not None:
        return billed
    counts = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    if any(counts) and "input_cost_per_token" in request:
        prices = request["input_cost_per_token"], request.get("output_cost_per_token", 0)
        return float(prices[0] * counts[0] + prices[1] * counts[1])
    if any(counts) and _is_number(priced) and priced > 0:
        return float(priced)
    choice = (response.get("choices") or [{}])[0]
    refused = choice.get("finish_reason") == "content_filter"
    return 0.0 if refused and (priced == 0 or not any(counts)) else None  # it is not billed


def _bill(usage: Json) -> float | None:
    """With a user's own key, OpenRouter bills only its fee, and the vendor the rest. Otherwise the
    vendor's part is within the bill."""
    if isinstance(billed := usage.get("cost"), dict):  # Perplexity's is itemised
        billed = billed.get("total_cost")
    if not _is_number(billed) or billed < 0:
        return None
    details = usage.get("cost_details")
    upstream = details.get("upstream_inference_cost") if isinstance(details, dict) else None
    if not _is_number(upstream):
        return None if usage.get("is_byok") else float(billed)
    return float(billed + upstream if usage.get("is_byok", upstream > billed) else billed)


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


def _first_choice(response: Json) -> Json:
    """With the fields that litellm does not know."""
    choice: Json = response["choices"][0]
    return choice | (choice.get("provider_specific_fields") or {})


def _given_choice(raw: Json) -> Json:
    """Empty unless the reply has OpenAI's form."""
    choices = raw.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}


def _endings(choice: Json) -> list[str]:
    return [
        str(choice[key]) for key in ("native_finish_reason", "finish_reason") if choice.get(key)
    ]


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, float | int) and math.isfinite(value)


def _ids(value: Any) -> list[int] | None:
    usable = isinstance(value, list) and value and all(type(one) is int for one in value)
    return value if usable else None
