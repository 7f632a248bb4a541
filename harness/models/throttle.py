"""Calls to one model back off together when its provider limits their rate, or queues them."""

import contextlib
import math
import threading
import time
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

from harness.errors import ModelError
from harness.models.provider import Endpoint
from harness.models.slow_start import FEW, Sent, SlowStart

_GROWTH = 0.02  # places that an answer adds, for each answer since the last refusal
# Set by a run, so that once it has stopped, none of its waiting calls is sent and paid for.
unwanted: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)
# Set by a run whose number of episodes at once the user has not chosen.
starts_slowly: ContextVar[bool] = ContextVar("starts_slowly", default=False)


class Throttle:
    """How many calls may be under way. Unless they start slowly, there is no limit at first.

    Each refusal takes one place away, which leaves as many as the provider has accepted.
    """

    def __init__(self) -> None:
        self.places, self.answered = math.inf, 0
        self._taken = self._pauses = self._streak = 0
        self._changed, self._start = threading.Condition(), SlowStart()

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        """Waits for a place. A call keeps it while it backs off, or the next would be refused."""
        stop = unwanted.get() or threading.Event()
        with self._changed:
            while not self._has_place() and not stop.is_set():
                self._changed.wait(1)
            if stop.is_set():
                raise ModelError("The harness is stopping.")
            self._taken += 1
        try:
            yield
        finally:
            with self._changed:
                self._taken -= 1
                self._changed.notify(FEW)  # this place, and the most that an answer adds

    def _has_place(self) -> bool:
        room = self._start.room if starts_slowly.get() else math.inf
        return not self._pauses and self._taken + 1 <= min(self.places, room)

    @contextlib.contextmanager
    def sending(self, timeout: float) -> Iterator[Sent]:
        """Times a try. It has been answered unless it raises."""
        with self._changed:
            sent = self._start.begin(time.monotonic())
        try:
            yield sent
            with self._changed:
                self._start.on_answer(sent, time.monotonic(), timeout)
        finally:
            with self._changed:
                self._start.end(sent)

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
        """For a rate limit, or a server that is busy."""
        self._shrink(1)

    def on_timeout(self, sent: Sent) -> bool:
        """Whether the try may have waited behind a crowd whose size we chose, and not the user."""
        with self._changed:
            self._shrink(FEW)  # it may be an outage, and then each try lasts the whole timeout
            return self._start.on_timeout(sent, time.monotonic()) and starts_slowly.get()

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
