"""The usual provider: a vendor's API or any OpenAI-style server, through litellm, with retries."""

import functools
import os
import random
import time
from typing import Any

from harness import keys
from harness.errors import ModelError, UsageError
from harness.models import quirks
from harness.models.provider import Endpoint, Refused, Request
from harness.trajectory import ModelCall

RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16)  # each up to a quarter more, at random
_TIMEOUT_SECONDS = 600


@functools.cache
def library() -> Any:
    """litellm, set up to fetch nothing and to report nothing. The import takes seconds."""
    # Before the import: else it downloads a price table and reads .env.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    return litellm


class LiteLLM:
    """A `Provider`. No key is left in the calls that it returns, or in its errors."""

    def ask(self, request: Request) -> ModelCall:
        """The finished call. A failure that may pass is retried after each of RETRY_SECONDS."""
        arguments, first = _route(request.endpoint) | request.body, time.time()
        started, response, priced = _complete(arguments)
        seconds = time.time() - started
        sent = {k: v for k, v in arguments.items() if k != "api_base" and not keys.is_secret(k)}
        return ModelCall(
            role=request.role,
            request=keys.scrubbed_json(sent, arguments),
            response=response,
            started=started,
            seconds=seconds,
            waited=started - first,
            cost=quirks.cost(arguments, response, priced),
            **quirks.contents(response),
        )

    def check(self, endpoint: Endpoint) -> None:
        """Raise UsageError if the name is unknown, or a vendor's key is not set."""
        name = _route(endpoint)["model"]
        if not endpoint.api_base and not endpoint.api_key:
            found = library().validate_environment(name)
            if not found["keys_in_environment"] and (missing := found["missing_keys"]):
                raise UsageError(f"{endpoint.name} needs a key: set {' or '.join(missing)}.")

    def sees_images(self, endpoint: Endpoint) -> bool:
        """Whether litellm's table says that the model takes images."""
        return bool(library().supports_vision(_route(endpoint)["model"]))


def _route(endpoint: Endpoint) -> dict[str, Any]:
    """The arguments that tell litellm where a request goes."""
    name, api_base, api_key = endpoint.name, endpoint.api_base, endpoint.api_key
    if not name:
        raise UsageError("This agent needs a model: pass --model, as in `make eval MODEL=...`.")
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


def _complete(arguments: dict[str, Any]) -> tuple[float, dict[str, Any], Any]:
    """When the try that succeeded began, its response, and litellm's price for it."""
    waits = list(RETRY_SECONDS)
    while True:
        started = time.time()
        try:
            reply = library().completion(
                **{"timeout": _TIMEOUT_SECONDS, "max_retries": 0, **arguments}
            )
            response = keys.scrubbed_json(reply.model_dump(), arguments)
            quirks.check_whole(response)
            return started, response, reply._hidden_params.get("response_cost")
        except Exception as error:
            problem = quirks.explain(error, arguments, library())
            if not waits or not quirks.may_pass(error) or type(problem) is not ModelError:
                problem.status = getattr(error, "status_code", None)
                raise problem from None
            time.sleep(max(waits.pop(0) * random.uniform(1, 1.25), quirks.retry_after(error)))
