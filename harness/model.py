"""A language model, through litellm. Every call is recorded."""

import functools
import json
import math
import os
import time
from collections.abc import Callable
from typing import Any, Literal

from harness.errors import ModelError, UsageError
from harness.messages import one_line
from harness.runs.record import ModelCall

_RETRY_SECONDS = (1, 4, 16)
_SECRET_SETTINGS = ("api_key", "extra_headers", "headers")


class ContextOverflow(ModelError):
    """The prompt has outgrown the model. That is the agent's doing, so the episode is graded."""


@functools.cache
def _litellm() -> Any:
    # Before the import: else it downloads a price table and reads .env.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    return litellm


class Model:
    """`name` is litellm's. With `api_base`, a bare name is an OpenAI-style server's."""

    def __init__(
        self,
        name: str | None,
        api_base: str | None = None,
        *,
        role: Literal["policy", "host", "judge"] = "policy",
        record: Callable[[ModelCall], None] | None = None,
    ) -> None:
        self.name, self.api_base, self.role, self._record = name, api_base, role, record

    def check(self) -> None:
        """Raise UsageError if the name or the key is missing. Sends nothing."""
        route = self._route()
        if not self.api_base:
            found = _litellm().validate_environment(route["model"])
            if not found["keys_in_environment"] and found["missing_keys"]:
                raise UsageError(
                    f"{self.name} needs a key: set {' or '.join(found['missing_keys'])}."
                )

    def complete(self, messages: list[dict[str, Any]], **settings: Any) -> ModelCall:
        """Ask the model. `settings` go to litellm: temperature, max_tokens, tools and so on."""
        request = self._route() | {"messages": messages} | settings
        started = time.time()
        response = json.loads(
            json.dumps(self._send(request).model_dump(), default=str), parse_constant=str
        )
        public = {key: value for key, value in request.items() if key not in _SECRET_SETTINGS}
        public.pop("api_base", None)  # an address may hold a password
        call = ModelCall(
            role=self.role,
            request=json.loads(json.dumps(public, default=str)),
            response=response,
            started=started,
            seconds=time.time() - started,
            **_read(response),
        )
        if self._record:
            self._record(call)
        return call

    def _route(self) -> dict[str, Any]:
        if not self.name:
            raise UsageError("This agent needs a model: pass --model, or MODEL= to make.")
        litellm, name = _litellm(), self.name
        if self.api_base:
            if not self.api_base.startswith(("http://", "https://")):
                raise UsageError(
                    f"--api-base must start with http:// or https://, unlike {self.api_base!r}."
                )
            name = name if name.partition("/")[0] in litellm.provider_list else f"openai/{name}"
            keyless = name.startswith("openai/") and not os.environ.get("OPENAI_API_KEY")
            return {"model": name, "api_base": self.api_base} | (
                {"api_key": "none"} if keyless else {}
            )
        try:
            litellm.get_llm_provider(name)
        except litellm.BadRequestError:
            raise UsageError(
                f"No provider is known for the model {name!r}: write it as PROVIDER/NAME, or pass "
                "--api-base for a server of your own."
            ) from None
        return {"model": name}

    def _send(self, request: dict[str, Any]) -> Any:
        litellm, waits = _litellm(), list(_RETRY_SECONDS)
        while True:
            try:
                return litellm.completion(**{"timeout": 600, "max_retries": 0, **request})
            except litellm.ContextWindowExceededError as error:
                raise ContextOverflow(_without_keys(error, request)) from None
            except Exception as error:
                status, cause = getattr(error, "status_code", 500), _without_keys(error, request)
                if status in (401, 403, 404):
                    raise UsageError(
                        f"{self.name} was refused; check its name and key: {cause}"
                    ) from None
                if not waits or (status < 500 and status not in (408, 429)):
                    raise ModelError(f"{self.name} failed: {cause}") from None
            time.sleep(waits.pop(0))


def _read(response: dict[str, Any]) -> dict[str, Any]:
    if not response.get("choices"):
        raise ModelError("The model's reply has no choices.")
    choice, usage = response["choices"][0], response.get("usage") or {}
    extra = choice | (choice.get("provider_specific_fields") or {})
    logprobs = [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or []]
    usable = logprobs and all(
        isinstance(one, float | int) and math.isfinite(one) for one in logprobs
    )
    return {
        "text": choice["message"].get("content") or "",
        "prompt_tokens": usage.get("prompt_tokens") or 0,
        "completion_tokens": usage.get("completion_tokens") or 0,
        "prompt_token_ids": response.get("prompt_token_ids") or extra.get("prompt_token_ids"),
        "token_ids": extra.get("token_ids"),
        "logprobs": logprobs if usable else None,
    }


def _without_keys(error: Exception, request: dict[str, Any]) -> str:
    text = str(error)
    keys = [v for k, v in os.environ.items() if k.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
    for key in (*keys, request.get("api_key") or ""):
        if len(key) >= 8:
            text = text.replace(key, "[key]")
    return one_line(text, 400)
