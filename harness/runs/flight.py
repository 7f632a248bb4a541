"""How many of a run's episodes are in flight, and how many of those compute.

Waiting for a model is nearly free, and computing is not. So a further episode starts only while
fewer than the machine's slots are doing anything else, and steps take turns. Episodes that never
wait for a `Model`, such as the oracle's, therefore run no more at once than there are slots.
"""

import collections
import contextlib
import math
import os
import threading
from collections.abc import Iterator

from harness.errors import SandboxError, UsageError
from harness.models import throttle
from harness.models.provider import Provider, Request, TimedOut
from harness.runs.budget import Budget
from harness.sandbox import machine, stopwatch
from harness.tasks.task import Limits, Task, tool_tasks
from harness.trajectory import ModelCall

_LEAST_DEFAULT = 64
_LOOK_SECONDS = 0.5  # between two looks at what nothing announces: free memory, and a stop
# What we reckon that a waiting sandbox holds: a shell alone, or with libraries or servers too.
_BARE_MB, _LOADED_MB = 128, 384
_MEMORY_SHARE = 0.75


def held_mb(task: Task, program: bool = False) -> int:
    """What an episode may hold as it waits. A `program` is an agent in the sandbox."""
    if any("gpu" in one.requires for one in (task, *tool_tasks(task).values())):
        return machine.memory_mb()  # all, as we cannot tell what the GPU has room for
    if task.limits.memory_mb > Limits.memory_mb:
        return task.limits.memory_mb
    if program:  # its steps take no turns, since its own timeouts would run meanwhile
        return 2 * machine.SANDBOX_MB
    loaded = task.image != "shell" or task.dockerfile or task.pip or task.services
    return _LOADED_MB if loaded or task.secret.imports else _BARE_MB


class _Turns:
    """A semaphore that serves in order, and that a stop wakes."""

    def __init__(self, count: float, stop: threading.Event) -> None:
        self._free, self._stop, self._lock = count, stop, threading.Lock()
        self._queue: collections.deque[threading.Event] = collections.deque()

    def take(self, wait: bool = True) -> None:
        with self._lock:
            if self._free > 0 or not wait:
                self._free -= 1
                return
            self._queue.append(given := threading.Event())
        with stopwatch.waiting():
            while not (given.wait(_LOOK_SECONDS) or self._stop.is_set()):
                pass

    def give(self) -> None:
        with self._lock:
            if self._queue and self._free >= 0:
                self._queue.popleft().set()
            else:
                self._free += 1


class Flight:
    """Says when a further episode may start.

    If the user has `chosen` their number, they start whatever the others are doing. Under a cost
    limit, no more start than the budget can see through, unless there are fewer than `slots`.
    """

    def __init__(self, chosen: bool, slots: int, budget: Budget, stop: threading.Event) -> None:
        computing = _chosen_turns()
        self.slots, self.budget, self.stop = computing or slots, budget, stop
        self.turns = _Turns(computing or (math.inf if chosen else slots), stop)
        self.usual = max(_LEAST_DEFAULT, 4 * self.slots)  # the most in flight, if none is chosen
        self.throttles: set[throttle.Throttle] = set()  # held, so that what they learn lasts
        self.elastic, self._memory_mb = not chosen, _MEMORY_SHARE * machine.memory_mb()
        self._seats: set[Seat] = set()
        self._waiting = 0  # of the seats, for a model
        self._changed = threading.Condition()

    def admit(self, megabytes: int, steps: int) -> "Seat":
        """Waits until there is room for an episode that holds and may take that much."""
        with self._changed:
            while not (self._has_room(megabytes, steps) or self.stop.is_set()):
                self._changed.wait(_LOOK_SECONDS)
            self._seats.add(seat := Seat(self, megabytes))
        return seat

    def _has_room(self, megabytes: int, steps: int) -> bool:
        count = len(self._seats)
        if count < self.slots:
            return True
        if not self.budget.covers(count + 1, steps):
            return False
        return not self.elastic or (
            count - self._waiting < self.slots
            and megabytes + sum(seat.megabytes for seat in self._seats) <= self._memory_mb
            and machine.free_mb() >= megabytes + self.slots * machine.SANDBOX_MB
        )

    def remove(self, seat: "Seat") -> None:
        """Makes the seat's room free."""
        with self._changed:
            self._seats.discard(seat)
            self._waiting -= bool(seat.calls)  # an agent may leave a thread behind
            self._changed.notify()

    def count_calls(self, seat: "Seat", change: int) -> None:
        """One of the episode's model calls has begun (1) or ended (-1)."""
        with self._changed:
            was, seat.calls = bool(seat.calls), seat.calls + change
            if seat in self._seats:
                self._waiting += bool(seat.calls) - was
                self._changed.notify()


class Seat:
    """One episode's place in a flight."""

    def __init__(self, flight: Flight, megabytes: int) -> None:
        self._flight, self.megabytes, self.calls = flight, megabytes, 0
        self._computing: set[int] = set()  # threads
        self.timed_out: Request | None = None  # the last that failed so

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """For a reset, a step or the grading. The wait is not the agent's time.

        An agent's own code needs none: it might hold a lock that those with a turn are waiting for.
        """
        self._flight.turns.take()
        self._computing.add(threading.get_ident())
        try:
            if self._flight.stop.is_set():
                raise SandboxError("The harness is stopping.")
            yield
        finally:
            self._computing.discard(threading.get_ident())
            self._flight.turns.give()

    def leave(self) -> None:
        """The episode has ended."""
        self._flight.remove(self)

    def ask(self, provider: Provider, request: Request) -> ModelCall:
        """Makes a call if the budget allows it. Meanwhile the episode counts as waiting."""
        flight, in_step = self._flight, threading.get_ident() in self._computing
        token = throttle.unwanted.set(flight.stop)
        slowly = throttle.starts_slowly.set(flight.elastic)
        flight.throttles.add(throttle.throttle_for(request.endpoint))
        flight.count_calls(self, 1)
        if in_step:  # the judge or the tool model
            flight.turns.give()
        try:
            if request.role == "host":
                flight.budget.permit()
            if request.role != "policy":
                return provider.ask(request)
            with flight.budget.calling(flight.slots):
                return provider.ask(request)
        except TimedOut:
            self.timed_out = request
            raise
        finally:
            if in_step:
                flight.turns.take(wait=False)  # a tool may hold a lock too
            flight.count_calls(self, -1)
            throttle.unwanted.reset(token)
            throttle.starts_slowly.reset(slowly)


class Seated:
    """A `Provider` that passes an episode's calls on to another, through its seat."""

    def __init__(self, provider: Provider, seat: Seat) -> None:
        self._provider, self._seat = provider, seat
        self.check, self.sees_images = provider.check, provider.sees_images

    def ask(self, request: Request) -> ModelCall:
        """As `Provider.ask`."""
        return self._seat.ask(self._provider, request)


def _chosen_turns() -> int | None:
    if not (text := os.environ.get("HARNESS_COMPUTING")):
        return None
    if not (text.isdecimal() and len(text) < 5 and 1 <= int(text) <= 1024):
        raise UsageError(f"HARNESS_COMPUTING must be a whole number from 1 to 1024, not {text!r}.")
    return int(text)
