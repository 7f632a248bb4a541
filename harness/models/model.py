"""A language model. Every call is recorded."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from harness.models.client import LiteLLM
from harness.models.provider import Endpoint, Provider, Request
from harness.sandbox import stopwatch
from harness.trajectory import ModelCall, Role


@dataclass(frozen=True)
class Connection:
    """Who answers a model's calls, who allows them, and who is told of them."""

    provider: Provider = field(default_factory=LiteLLM)
    permit: Callable[[], None] | None = None  # raises if the run may spend no more
    record: Callable[[ModelCall], None] | None = None

    @stopwatch.waiting()
    def ask(self, request: Request) -> ModelCall:
        """Make the call if it is permitted, and record it. The wait is not the agent's time."""
        if self.permit:
            self.permit()
        call = self.provider.ask(request)
        if self.record:
            self.record(call)
        return call


class Model:
    """The model that an agent asks.

    `name` is litellm's. With `api_base`, a bare name is an OpenAI-style server's. `record` is given
    each finished call.
    """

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
        self.connection, self._api_key = Connection(record=record), api_key

    @property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.name, self.api_base, self._api_key)

    @stopwatch.waiting()
    def check(self) -> None:
        """Raise UsageError if the name or the key is missing. Sends nothing."""
        self.connection.provider.check(self._endpoint)

    def complete(self, messages: list[dict[str, Any]], **settings: Any) -> ModelCall:
        """Ask the model. `settings` go to litellm: temperature, max_tokens, tools and so on."""
        body = {"messages": list(messages)} | settings  # a copy, as agents append to theirs
        return self.connection.ask(Request(self._endpoint, self.role, body))

    @stopwatch.waiting()
    def sees_images(self) -> bool:
        """Whether it is known to take images."""
        return self.connection.provider.sees_images(self._endpoint)

    def using(self, name: str, api_base: str | None = None) -> Self:
        """Another model, recorded as this one is. `api_base=""` leaves this one's server."""
        other = copy.copy(self)
        other.name = name
        if api_base is not None and api_base != self.api_base:
            other.api_base = api_base or None
            other._api_key = None  # noqa: SLF001 (a Model too; its key is for the other server)
        return other

    def through(self, connection: Connection) -> Self:
        """A copy of this model, whose calls go through `connection`."""
        other = copy.copy(self)
        other.connection = connection
        return other
