"""Whose doing it is when a provider turns the agent's request down. A control request shows it."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.errors import HarnessError, ModelError, Undecided
from harness.models import overflow, quirks
from harness.models.provider import ContextOverflow, Endpoint, Provider, Refused, Request
from harness.trajectory import ModelCall


@dataclass
class _Sizes:
    """What an episode has shown of one model's room, by `overflow.size`."""

    taken: int = 0
    too_long: float = math.inf
    counts: set[int] = field(default_factory=set)  # of prompt tokens, where they were sound


class DiagnosingProvider:
    """Passes one episode's requests on to `provider`, and remembers enough to explain a failure.

    `record` is given the control calls. `overflows` counts the requests that were too long.
    """

    def __init__(self, provider: Provider, record: Callable[[ModelCall], None]) -> None:
        self._provider, self._record = provider, record
        self.check, self.sees_images = provider.check, provider.sees_images
        self._accepted: dict[Endpoint, Request] = {}  # each model's first request
        self._failed: tuple[BaseException, Request] | None = None
        self._sizes: defaultdict[Endpoint, _Sizes] = defaultdict(_Sizes)
        self._words: dict[int, int] = {}
        self.overflows = 0

    def ask(self, request: Request) -> ModelCall:
        """As `Provider.ask`. It also finds the overflow that a server does not name."""
        try:
            call = self._measured(request)
        except HarnessError as error:
            self._failed = error, request
            self.overflows += isinstance(error, ContextOverflow)
            raise
        self._accepted.setdefault(request.endpoint, request)
        return call

    def _measured(self, request: Request) -> ModelCall:
        sizes, size = self._sizes[request.endpoint], overflow.size(request.body)
        try:
            call = self._provider.ask(request)
        except ModelError as error:
            if isinstance(error, ContextOverflow) or not _may_be_the_size(error):
                raise
            if size <= sizes.taken:
                raise
            if size < sizes.too_long and not self._minds_the_size(request):
                raise
            sizes.too_long = min(sizes.too_long, size)
            raise ContextOverflow(str(error)) from None
        if not overflow.falls_short(request.body, counted := call.prompt_tokens, self._words):
            sizes.counts.add(counted)
        elif overflow.is_a_window(counted, sizes.counts):
            self._record(call.model_copy(update={"role": "control"}))  # it has been paid for
            raise ContextOverflow(f"The server has cut the prompt to {counted} tokens.")
        sizes.taken = max(sizes.taken, size)
        return call

    def _minds_the_size(self, request: Request) -> bool:
        """Whether a harmless request of this size is refused too, and a short one is not."""
        harmless = overflow.stand_in(request.body, quirks.PING["content"])
        try:
            self._control(request, {"messages": harmless})
        except (ModelError, Refused) as error:
            return _may_be_the_size(error) and self._passes(request, messages=[quirks.PING])
        return False

    def explain(self, error: ModelError | Refused, any_status: bool = False) -> HarnessError:
        """What an error that ended the agent's run really is. Often it is just that error.

        A policy that writes its whole request can provoke `any_status`, but for a wait.
        """
        if not self._failed or self._failed[0] is not error:
            return error
        request = self._failed[1]
        first = self._accepted.get(request.endpoint)
        if isinstance(error, ContextOverflow):
            return error if first else self._first_overflow(error, request)
        provoked = any_status and self._accepted and error.status not in (None, 408, 429)
        if error.status not in quirks.TEXT_STATUSES and not provoked:
            return error
        if not self._accepted:  # the policy has had no say, but this task may be the only one
            alone = isinstance(error, Refused) and self._passes(request, messages=[quirks.PING])
            return ModelError(f"The provider refuses this task's text. {error}") if alone else error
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
        except (ModelError, Refused) as other:
            return (
                error if _may_be_the_size(other) else other
            )  # the prompt alone is too long for this model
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


def _may_be_the_size(error: ModelError | Refused) -> bool:
    unclear = isinstance(error, ModelError) and error.status in overflow.STATUSES
    return unclear or isinstance(error, ContextOverflow)
