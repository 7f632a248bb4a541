"""`--max-cost`."""

import threading

from harness.errors import HarnessError
from harness.models.provider import Refused
from harness.trajectory import ModelCall


class OutOfBudget(HarnessError):
    """Breaks an episode off ungraded: the limit is the user's, and says nothing of the agent."""


class Budget:
    """A call that has begun is paid for, so a run can pass its limit by one call a worker."""

    def __init__(self, limit: float | None = None, spent: float = 0.0) -> None:
        self.limit, self.spent = limit, spent
        self._unpriced: ModelCall | None = None
        self._lock = threading.Lock()

    def add(self, call: ModelCall) -> None:
        """Counts a call's cost. Safe from any thread."""
        with self._lock:
            self.spent += call.cost or 0.0
            if call.cost is None and call.role == "policy":
                self._unpriced = call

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
