"""Whose doing it is when a provider turns a request down. A control request shows that."""

from collections.abc import Callable
from typing import Any

from harness.errors import HarnessError, ModelError, Undecided
from harness.models.provider import ContextOverflow, Refused
from harness.trajectory import ModelCall

_Request = tuple[Any, ...]  # the arguments of `provider.ask`: name, address, key, role and body
_LIMITS = ("max_tokens", "max_completion_tokens")
_LEAST_TOKENS = 16  # that every provider takes
_ABOUT_THE_TEXT = (400, 403, 413, 422, 451)  # the statuses of filters and of validation


class Witness:
    """Stands between one episode's models and their provider, and notes what was accepted."""

    def __init__(self, provider: Any, record: Callable[[ModelCall], None]) -> None:
        self._provider, self._record = provider, record
        self.accepted: dict[tuple[Any, ...], _Request] = {}  # each model's first request
        self._failed: tuple[BaseException, _Request] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._provider, name)

    def ask(self, *request: Any) -> ModelCall:
        *route, body = request
        request = (*route, body | {"messages": list(body["messages"])})  # agents append to theirs
        try:
            call: ModelCall = self._provider.ask(*request)
        except HarnessError as error:
            self._failed = error, request
            raise
        self.accepted.setdefault(request[:2], request)
        return call

    def explain(self, error: ModelError | Refused) -> HarnessError:
        """What an error that ended the agent's run really is. Often it is just that error."""
        if not self._failed or self._failed[0] is not error:
            return error
        request = self._failed[1]
        first = self.accepted.get(request[:2])
        if isinstance(error, ContextOverflow):
            return error if first else self._first_overflow(error, request)
        if not self.accepted or error.status not in _ABOUT_THE_TEXT:
            return error
        # Neither holds the policy's text. Then the failed one again, as the fault may have passed.
        plain = request[-1] | {"messages": [{"role": "user", "content": "Reply with ready."}]}
        if not self._passes(first or (*request[:-1], plain)):
            return error
        if self._passes(request):
            return ModelError(str(error))
        return Undecided(
            "The provider refuses the request that holds the policy's own text, and accepts one "
            f"without it: {error}"
        )

    def _first_overflow(self, error: ContextOverflow, request: _Request) -> HarnessError:
        *route, body = request
        if not (limits := [name for name in _LIMITS if body.get(name)]):
            return error
        try:
            self._control((*route, body | dict.fromkeys(limits, _LEAST_TOKENS)))
        except ContextOverflow:  # the prompt alone is too long for this model
            return error
        except (ModelError, Refused) as other:
            return other
        setting = f"{limits[0]}={body[limits[0]]}"
        return ModelError(f"{setting} leaves {route[0]} no room for the prompt: lower it. {error}")

    def _passes(self, request: _Request) -> bool:
        try:
            self._control(request)
        except (ModelError, Refused):
            return False
        return True

    def _control(self, request: _Request) -> None:
        name, address, key, _, body = request
        self._record(self._provider.ask(name, address, key, "control", body))
