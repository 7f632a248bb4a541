"""A language model. Every call is recorded."""

import copy
from collections.abc import Callable
from typing import Any, Self

from harness.models import provider
from harness.models.provider import ContextOverflow, Refused
from harness.sandbox import stopwatch
from harness.trajectory import ModelCall, Role

__all__ = ["ContextOverflow", "Model", "Refused"]


class Model:
    """`name` is litellm's. With `api_base`, a bare name is an OpenAI-style server's."""

    # On a Ray node this is the driver, so that keys and model servers need reach no further.
    _provider: Any = provider

    def __init__(
        self,
        name: str | None,
        api_base: str | None = None,
        *,
        api_key: str | None = None,
        role: Role = "policy",
        record: Callable[[ModelCall], None] | None = None,
    ) -> None:
        self.name, self.api_base, self.role = name, api_base, role
        self._api_key, self._record = api_key, record
        self._permit: Callable[[], None] | None = None  # raises if the run may spend no more

    @stopwatch.waiting()
    def check(self) -> None:
        """Raise UsageError if the name or the key is missing. Sends nothing."""
        self._provider.check(self.name, self.api_base, self._api_key)

    @stopwatch.waiting()
    def complete(self, messages: list[dict[str, Any]], **settings: Any) -> ModelCall:
        """Ask the model. `settings` go to litellm: temperature, max_tokens, tools and so on."""
        if self._permit:
            self._permit()
        body = {"messages": messages} | settings
        call: ModelCall = self._provider.ask(
            self.name, self.api_base, self._api_key, self.role, body
        )
        if self._record:
            self._record(call)
        return call

    def using(self, name: str, api_base: str | None = None) -> Self:
        """Another model, recorded as this one is. `api_base=""` leaves this one's server."""
        other = copy.copy(self)
        other.name = name
        if api_base is not None and api_base != self.api_base:
            other.api_base, other._api_key = api_base or None, None
        return other

    @stopwatch.waiting()
    def sees_images(self) -> bool:
        """Whether litellm knows it to take images."""
        return bool(self._provider.sees_images(self.name, self.api_base))
