"""Calls to one model back off together when its provider limits their rate."""

import contextlib
import math
import threading
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

from harness.errors import ModelError
from harness.models.provider import Endpoint

_GROWTH = 0.02  # places that an answer adds, for each answer since the last refusal
_LEAST_AFTER_TIMEOUT = 4  # it may be an outage, and then each try lasts the whole timeout
# Set by a run, so that once it has stopped, none of its waiting calls is sent and paid for.
unwanted: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)


class Throttle:
    """How many calls may be under way. There is no limit until the provider shows one.

    Each refusal takes one place away, which leaves as many as the provider has accepted.
    """

    def __init__(self) -> None:
        self.places, self.answered = math.inf, 0
        self._taken = self._pauses = self._streak = 0
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        """Waits for a place. A call keeps it while it backs off, or the next would be refused."""
        stop = unwanted.get() or threading.Event()
        with self._changed:
            while (self._pauses or self._taken + 1 > self.places) and not stop.is_set():
                self._changed.wait(1)
            if stop.is_set():
                raise ModelError("The harness is stopping.")
            self._taken += 1
        try:
            yield
        finally:
            with self._changed:
                self._taken -= 1
                self._changed.notify(2)  # an answer adds one place at most

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """No call starts meanwhile."""
        with self._changed:
            self._pauses += 1
        try:
            yield
        finally:
            with self._changed:
                self._pauses -= 1
                self._changed.notify_all()

    def on_answer(self) -> None:
        """Places come back slowly at first, and then double with each round of calls."""
        with self._changed:
            self.answered += 1
            self._streak += 1
            self.places += min(1, _GROWTH * self._streak)

    def on_refusal(self) -> None:
        """For a rate limit."""
        self._shrink(1)

    def on_timeout(self) -> None:
        """A server that queues requests shows only in this way that it has too many."""
        self._shrink(_LEAST_AFTER_TIMEOUT)

    def _shrink(self, least: int) -> None:
        with self._changed:
            self.places = min(self.places, max(least, min(self.places, self._taken) - 1))
            self._streak = 0


_throttles = weakref.WeakValueDictionary[tuple[Endpoint, str | None], Throttle]()
_lock = threading.Lock()


def throttle_for(endpoint: Endpoint) -> Throttle:
    """The one that this process's calls to a model share. It is forgotten when none is left."""
    with _lock:
        return _throttles.setdefault((endpoint, endpoint.api_key), Throttle())
