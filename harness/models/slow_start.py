"""How many calls a server has shown that it can take at once.

A server that queues calls never objects, and may work on at one that has timed out. So calls grow
in number only on a sign that it works on several at once. There are two. If replies are alike in
length, a crowd is answered nearly as soon as one call. If they differ, some overtake others.
"""

import collections
import math
from dataclasses import dataclass

FEW = 4  # calls at first, and later for each that the server works on at once
_QUEUE_SHARE = 1 / 8  # of the timeout: small, since later calls may be far longer
_CLEARLY_EARLIER_SECONDS = 1  # calls that are sent closer together may arrive in any order


@dataclass(frozen=True, eq=False)
class Sent:
    """A try that is with the server. `crowd` is how many were as it was sent, itself included."""

    at: float
    crowd: int


class SlowStart:
    """`room` is how many calls may be under way. Times are in seconds. It is not thread-safe."""

    def __init__(self) -> None:
        self.room: float = FEW
        self._under_way: set[Sent] = set()
        self._recent: collections.deque[tuple[int, float]] = collections.deque(maxlen=16)
        self._quickest, self._overtaken = math.inf, 0

    def begin(self, now: float) -> Sent:
        """A try is sent."""
        self._under_way.add(sent := Sent(now, len(self._under_way) + 1))
        return sent

    def end(self, sent: Sent) -> None:
        """It has ended, in whatever way."""
        self._under_way.discard(sent)

    def on_answer(self, sent: Sent, now: float, timeout: float) -> None:
        """The room follows what the server shows. It at most quadruples in a round of calls."""
        took = max(now - sent.at, 1e-6)
        self._quickest = min(self._quickest, took)
        self._recent.append((sent.crowd, took))
        calls, seconds = map(sum, zip(*self._recent, strict=True))
        rate = calls / seconds  # of answers, by Little's law
        # The share bounds the queue if the first calls were slow, as while a model is loaded.
        by_rate = rate * min(FEW * self._quickest, _QUEUE_SHARE * timeout)
        earlier = sent.at - min(_CLEARLY_EARLIER_SECONDS, took / 2)
        self._overtaken = max(self._overtaken, sum(one.at < earlier for one in self._under_way))
        self.room = min(self.room + FEW - 1, max(by_rate, FEW * (self._overtaken + 1)))

    def on_timeout(self) -> None:
        """Halves the room, and forgets the signs: they may have misled."""
        self.room, self._overtaken = max(FEW, self.room / 2), 0
        self._recent.clear()
