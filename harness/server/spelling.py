"""Refuse a key that would be ignored, since its sender believes that it has an effect."""

import difflib
import itertools
from collections.abc import Collection, Iterable
from typing import Any

from fastapi import Depends, Request
from pydantic import BaseModel, model_validator

from harness.messages import suggest
from harness.server.errors import Rejected

_MAX_COMPARED = 20  # comparing is slow, and a client chooses how many there are


def only(given: Iterable[str], known: Collection[str], place: str) -> None:
    """Raises Rejected at the first key that is not known."""
    for key in given:
        if key not in known:
            hint = suggest(key[:60].lower(), known)
            takes = f"It takes {', '.join(known)}."
            raise Rejected(400, f"{place} has the unknown key {key[:60]!r}.{hint} {takes}")


def not_misspelt(given: Collection[str], known: Collection[str], place: str, like: float) -> None:
    """Where others add keys of their own: refuses only one that is `like` an absent, known key."""
    absent = [key for key in known if key not in given]
    for key in itertools.islice(given, _MAX_COMPARED):
        if key not in known and difflib.get_close_matches(key[:60].lower(), absent, 1, like):
            only([key], known, place)


def query(*known: str) -> Any:
    """A route's dependency, which refuses every other parameter in the address."""

    async def check(request: Request) -> None:
        only(request.query_params, known, "The address")

    return Depends(check)


class Exact(BaseModel):
    """A request's body, which has no keys but its fields."""

    @model_validator(mode="before")
    @classmethod
    def _only_fields(cls, given: Any) -> Any:
        if isinstance(given, dict):
            only(given, cls.model_fields, "The body")
        return given
