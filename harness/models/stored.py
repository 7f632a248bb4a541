"""The provider of a replay, which asks no model."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.errors import ModelError
from harness.models.provider import Endpoint, Request
from harness.trajectory import Criterion, ModelCall


class StoredReplies:
    """Answers each request with the next stored call that had the same role and messages."""

    def __init__(self, calls: Iterable[ModelCall]) -> None:
        self._calls = list(calls)

    def ask(self, request: Request) -> ModelCall:
        """Raises ModelError if no such call is left."""
        wanted = request.body["messages"]
        for place, call in enumerate(self._calls):
            if call.role == request.role and call.peek("request").get("messages") == wanted:
                return self._calls.pop(place)
        raise ModelError("The stored episode has no reply to this request.")

    def check(self, endpoint: Endpoint) -> None:
        """No key is needed."""

    def sees_images(self, endpoint: Endpoint) -> bool:
        """No image is read."""
        return False


@dataclass(frozen=True)
class StoredVerdicts:
    """Stands in for the judge in a replay."""

    criteria: tuple[Criterion, ...]
