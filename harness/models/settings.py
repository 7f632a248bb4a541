"""The models that the environment uses, as a user chooses them: the judge and the tool model.

The tool model is the one that a `Hosted` toolkit consults. Its public names say "host", after the
host of a puzzle. Everywhere else, the host is the machine outside the sandbox.
"""

import math
import os
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal, Self

from harness.errors import UsageError

JUDGE_PREFIX = "MAT_BENCH_LLM_"


@dataclass(frozen=True)
class EnvironmentModel:
    """`model` is litellm's name. With `api_base`, a bare name is an OpenAI-style server's."""

    model: str
    _: KW_ONLY
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)

    role: ClassVar[Literal["judge", "host"]]  # of its calls in a trajectory
    title: ClassVar[str]  # in messages
    how_to_reach: ClassVar[str]  # the settings that give its key and address
    tries: ClassVar[int]  # how often it is shown the agent's text, at most

    def settings(self) -> dict[str, Any]:
        """What each request has besides its messages."""
        return {"temperature": 0, "timeout": 120}


@dataclass(frozen=True)
class Judge(EnvironmentModel):
    """The model that rules on a task's judged criteria. `timeout` is in seconds, for one request.

    `model` is litellm's name. With `api_base`, a bare name is an OpenAI-style server's.
    """

    _: KW_ONLY
    temperature: float = 0
    max_tokens: int = 4096
    timeout: float = 180

    role, title, tries = "judge", "judge", 4
    how_to_reach = f"{JUDGE_PREFIX}API_KEY and {JUDGE_PREFIX}BASE_URL"

    def settings(self) -> dict[str, Any]:
        """What each request has besides its messages."""
        return {name: getattr(self, name) for name in ("temperature", "max_tokens", "timeout")}

    @classmethod
    def configured(cls, model: str | None = None) -> Self | None:
        """From the MAT_BENCH_LLM_* variables, or else ./.env. `model` overrides their model."""
        found = _judge_variables()
        if not (model := model or found.get("JUDGE") or found.get("MODEL")):
            return None
        numbers: dict[str, Any] = {}
        for name, kind in (("TEMPERATURE", float), ("MAX_TOKENS", int), ("TIMEOUT", float)):
            if text := found.get(name):
                try:
                    value = numbers[name.lower()] = kind(text)
                except ValueError:
                    value = math.nan
                if not 0 <= value < math.inf or (value == 0 and name != "TEMPERATURE"):
                    problem = f"{JUDGE_PREFIX}{name} must be a positive number, not {text!r}."
                    raise UsageError(problem)
        _check_address(base := found.get("BASE_URL"), f"{JUDGE_PREFIX}BASE_URL")
        # A .env can come with a bank, so the address that it names gets no other provider's key.
        key = found.get("API_KEY") or ("none" if base else None)
        return cls(model, api_base=base, api_key=key, **numbers)


@dataclass(frozen=True)
class Host(EnvironmentModel):
    """The tool model: the one that a task's `Hosted` toolkits consult.

    `model` is litellm's name. With `api_base`, a bare name is an OpenAI-style server's.
    """

    role, title, tries = "host", "tool model", 2
    how_to_reach = "HARNESS_HOST_API_KEY and --host-api-base"

    @classmethod
    def configured(cls, model: str | None = None, api_base: str | None = None) -> Self | None:
        """From the arguments, or else HARNESS_HOST_MODEL, _API_BASE and _API_KEY."""
        model = model or os.environ.get("HARNESS_HOST_MODEL")
        api_base = api_base or os.environ.get("HARNESS_HOST_API_BASE") or None
        if api_base and not model:
            raise UsageError("The tool model has an address and no name: pass --host-model.")
        _check_address(api_base, "The tool model's address")
        key = os.environ.get("HARNESS_HOST_API_KEY") or None
        return cls(model, api_base=api_base, api_key=key) if model else None


def _check_address(address: str | None, setting: str) -> None:
    if address and not address.startswith(("http://", "https://")):
        raise UsageError(f"{setting} must start with http:// or https://.")


def _judge_variables() -> dict[str, str]:
    """Those that have a value, without their prefix."""
    stored: dict[str, str | None] = {}
    if os.path.isfile(".env"):
        import dotenv

        try:
            stored = dotenv.dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"Cannot read .env as UTF-8 ({type(error).__name__}).") from None
    return {
        name.removeprefix(JUDGE_PREFIX): value.strip()
        for name, value in {**stored, **os.environ}.items()
        if value and name.startswith(JUDGE_PREFIX)
    }
