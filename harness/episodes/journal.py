"""An episode's events: added to its trajectory, counted, and told to the listener in order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.sandbox.stopwatch import Stopwatch, waiting
from harness.trajectory import ModelCall, Step, Trajectory

Listener = Callable[[Trajectory, ModelCall | Step | None], None]


@dataclass
class Journal:
    """`listener` hears of the start (with None) and of each event, as it happens.

    An agent that runs in a sandbox reports a step's result only with its next request. Until then
    the step is `unsettled`, or holds one of the `places` among the events. Both are by call id.
    """

    trajectory: Trajectory
    clock: Stopwatch
    listener: Listener | None = None
    steps: int = 0
    tokens: int = 0  # of the policy
    unsettled: dict[str, Step] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)

    def record(self, event: ModelCall | Step) -> None:
        """Add an event to the trajectory, count it toward the limits, and tell the listener."""
        if isinstance(event, Step):
            self.steps += 1
        else:
            with waiting():
                event = event.packed()
            self.clock.excuse(event.waited + event.seconds)
            if event.role == "policy":
                self.tokens += event.prompt_tokens + event.completion_tokens
                self.trajectory.unseen_usage |= not (event.prompt_tokens or event.completion_tokens)
        self.trajectory.events.append(event)
        if not self.places:
            self.tell(event)

    def tell(self, event: ModelCall | Step | None) -> None:
        """The listener's time is not the agent's."""
        if self.listener:
            with waiting():
                self.listener(self.trajectory, event)

    def hold_place(self, name: str) -> None:
        """Record an unsettled step ahead of its result. The listener waits for `release_places`."""
        self.places[name] = len(self.trajectory.events)
        self.record(self.unsettled.pop(name))

    def release_places(self) -> None:
        """Tell the listener of the steps whose places were held, and of all since."""
        if self.places:
            first, self.places = min(self.places.values()), {}
            for event in self.trajectory.events[first:]:
                self.tell(event)

    def settle(self) -> None:
        """Record the steps whose results the agent has not reported."""
        self.release_places()
        for name in list(self.unsettled):
            self.record(self.unsettled.pop(name))
