"""`--max-cost`."""

import contextlib
import threading
from collections.abc import Iterator

from harness.errors import HarnessError
from harness.models.provider import Refused
from harness.trajectory import ModelCall


class OutOfBudget(HarnessError):
    """Breaks an episode off ungraded: the limit is the user's, and says nothing of the agent."""


class Budget:
    """A call that has begun is paid for, so fewer may begin as the limit comes near."""

    def __init__(self, limit: float | None = None, spent: float = 0.0) -> None:
        self.limit, self.spent = limit, spent
        self._unpriced: ModelCall | None = None
        self._lock = threading.Condition()
        self._calls = 0  # under way
        self._dearest_call: float | None = None
        self._dearest_episode: float | None = None

    def add(self, call: ModelCall) -> None:
        """Counts a call's cost. Safe from any thread."""
        with self._lock:
            self.spent += call.cost or 0.0
            if call.cost is None and call.role == "policy":
                self._unpriced = call
            elif call.role == "policy":
                self._dearest_call = max(self._dearest_call or 0.0, call.cost or 0.0)
            self._lock.notify_all()

    def note_episode(self, cost: float) -> None:
        """Learns what a whole episode can cost. Its calls have been counted already."""
        self._dearest_episode = max(self._dearest_episode or 0.0, cost)

    def covers(self, episodes: int, steps: int) -> bool:
        """Whether that many could be played to their ends, by the dearest so far.

        One that is broken off is paid for and has no score. Until one has ended, each is reckoned
        to make a call for each of its `steps`.
        """
        if self.limit is None:
            return True
        if (each := self._dearest_episode) is None:
            if self._dearest_call is None:
                return False
            each = steps * self._dearest_call
        return self.spent + episodes * each <= self.limit

    @contextlib.contextmanager
    def calling(self, slots: int) -> Iterator[None]:
        """For a policy's call. Past `slots`, it waits while those under way may use up the rest."""
        with self._lock:
            while self._calls >= slots and not self._covers_calls():
                self._lock.wait()
            self.permit()
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                self._lock.notify_all()

    def _covers_calls(self) -> bool:
        owed = self._calls * (self._dearest_call or 0.0)
        return self.limit is None or self.spent + owed < self.limit

    def permit(self) -> None:
        """Raises OutOfBudget once the limit is spent, or Refused if a call had no price."""
        if self.limit is None:
            return
        if call := self._unpriced:
            name = call.request.get("model")
            if not (call.prompt_tokens or call.completion_tokens):
                raise Refused(f"--max-cost cannot be kept, as {name} reports no token counts.")
            raise Refused(
                f"--max-cost cannot be kept, as no price is known for {name}: pass "
                "--agent-arg input_cost_per_token=X --agent-arg output_cost_per_token=Y."
            )
        if self.spent >= self.limit:
            raise OutOfBudget(f"The run has spent its ${self.limit:g}.")
