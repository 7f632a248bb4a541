"""Whose doing it is when a provider turns the agent's request down. A control request shows it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness.errors import HarnessError, ModelError, Undecided
from harness.models import quirks
from harness.models.provider import ContextOverflow, Endpoint, Provider, Refused, Request
from harness.trajectory import ModelCall


class DiagnosingProvider:
    """Passes one episode's requests on to `provider`, and remembers enough to explain a failure.

    `record` is given the control calls.
    """

    def __init__(self, provider: Provider, record: Callable[[ModelCall], None]) -> None:
        self._provider, self._record = provider, record
        self.check, self.sees_images = provider.check, provider.sees_images
        self._accepted: dict[Endpoint, Request] = {}  # each model's first request
        self._failed: tuple[BaseException, Request] | None = None

    def ask(self, request: Request) -> ModelCall:
        """As `Provider.ask`."""
        try:
            call = self._provider.ask(request)
        except HarnessError as error:
            self._failed = error, request
            raise
        self._accepted.setdefault(request.endpoint, request)
        return call

    def explain(self, error: ModelError | Refused) -> HarnessError:
        """What an error that ended the agent's run really is. Often it is just that error."""
        if not self._failed or self._failed[0] is not error:
            return error
        request = self._failed[1]
        first = self._accepted.get(request.endpoint)
        if isinstance(error, ContextOverflow):
            return error if first else self._first_overflow(error, request)
        if not self._accepted or error.status not in quirks.TEXT_STATUSES:
            return error
        # Neither holds the policy's text. Then the failed one again, as the fault may have passed.
        passes = self._passes(first) if first else self._passes(request, messages=[quirks.PING])
        if not passes:
            return error
        if self._passes(request):
            return ModelError(str(error))
        return Undecided(
            "The provider refuses the request that holds the policy's own text, and accepts one "
            f"without it: {error}"
        )

    def _first_overflow(self, error: ContextOverflow, request: Request) -> HarnessError:
        if not (limits := [name for name in quirks.LENGTH_SETTINGS if request.body.get(name)]):
            return error
        try:
            self._control(request, dict.fromkeys(limits, quirks.LEAST_LENGTH))
        except ContextOverflow:  # the prompt alone is too long for this model
            return error
        except (ModelError, Refused) as other:
            return other
        setting, name = f"{limits[0]}={request.body[limits[0]]}", request.endpoint.name
        return ModelError(f"{setting} leaves {name} no room for the prompt: lower it. {error}")

    def _passes(self, request: Request, **changes: Any) -> bool:
        try:
            self._control(request, changes)
        except (ModelError, Refused):
            return False
        return True

    def _control(self, request: Request, changes: dict[str, Any]) -> None:
        control = replace(request, role="control", body=request.body | changes)
        self._record(self._provider.ask(control))
