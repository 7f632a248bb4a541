"""How many calls a server has shown that it can take at once.

A server that queues calls never objects, and may work on at one that has timed out. So calls grow
in number only on a sign that it works on several at once. There are two. If replies are alike in
length, a crowd is answered nearly as soon as one call. If they differ, some overtake others.

Neither is proof: any times could also be those of one call after another, in some order. So the
room is also bounded by the rate of answers, which no order changes, and a timeout that our own
queue may have caused is not held against its call.
"""

import collections
import math
from dataclasses import dataclass

FEW = 4  # calls at first, and later for each that the server works on at once
_CLEARLY_EARLIER_SECONDS = 1  # calls that are sent closer together may arrive in any order


@dataclass(eq=False)
class Sent:
    """A try that is with the server."""

    at: float
    answers: int  # how many had come by then
    crowd: float = 0  # the most tries that the server may have held since, itself included


class SlowStart:
    """`room` is how many calls may be under way. Times are in seconds. It is not thread-safe."""

    def __init__(self) -> None:
        self.room: float = FEW
        self._under_way: set[Sent] = set()
        self._recent: collections.deque[tuple[int, float]] = collections.deque(maxlen=16)
        self._quickest, self._overtaken, self._answers = math.inf, 0, 0
        # When the server will be through with each try that we gave up in its queue.
        self._given_up: collections.deque[float] = collections.deque()

    def begin(self, now: float) -> Sent:
        """A try is sent."""
        self._under_way.add(sent := Sent(now, self._answers))
        crowd = len(self._under_way) + self._backlog(now)
        for one in self._under_way:
            one.crowd = max(one.crowd, crowd)
        return sent

    def end(self, sent: Sent) -> None:
        """It has ended, in whatever way."""
        self._under_way.discard(sent)

    def on_answer(self, sent: Sent, now: float, timeout: float) -> None:
        """The room follows what the server shows. It at most quadruples in a round of calls."""
        took = max(now - sent.at, 1e-6)
        self._quickest, self._answers = min(self._quickest, took), self._answers + 1
        self._recent.append((self._answers - sent.answers, took))
        answers, seconds = map(sum, zip(*self._recent, strict=True))
        rate = answers / seconds
        earlier = sent.at - min(_CLEARLY_EARLIER_SECONDS, took / 2)
        self._overtaken = max(self._overtaken, sum(one.at < earlier for one in self._under_way))
        at_once = max(rate * self._quickest, self._overtaken + 1)
        in_time = math.ceil(rate * (self._quickest + timeout) / 2)
        self.room = max(FEW, min(self.room + FEW - 1, FEW * at_once, in_time))

    def on_timeout(self, sent: Sent, now: float) -> bool:
        """Halves the room, and forgets the signs. Says whether our own queue may be the cause.

        It is not if the server has meanwhile answered the whole crowd several times over.
        """
        ours = sent.crowd > FEW and self._answers - sent.answers < FEW * sent.crowd
        if ours:  # a server that is too slow for this would fail the first few too
            self._given_up.append(max([now, *self._given_up]) + (now - sent.at) / FEW)
        # One at a time, or retries could come as fast as the server gets through its backlog.
        least = 1 if self._backlog(now) else FEW
        self.room, self._overtaken = max(least, self.room / 2), 0
        self._recent.clear()
        return ours

    def _backlog(self, now: float) -> int:
        while self._given_up and self._given_up[0] <= now:
            self._given_up.popleft()
        return len(self._given_up)
