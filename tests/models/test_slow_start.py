"""Sixty-four episodes ask a simulated server, on a simulated clock."""

import heapq
import random
from types import SimpleNamespace

import pytest

from harness.models.slow_start import SlowStart

TIMEOUT = 600


def play(at_once, length, pick=lambda count: 0):
    """300 calls, of which a call is lost with its third timeout that counts. `length(n)` is the
    nth's work, and `pick` takes a place in the queue. The server also works on what was given up."""
    start, now, worked, waiting = SlowStart(), 0.0, 0, [0] * 300
    under_way, queue, due = {}, [], []
    seen = SimpleNamespace(timeouts=0, lost=0, reached_32=None)
    while waiting or under_way:
        assert seen.timeouts < 2000
        while waiting and len(under_way) + 1 <= min(64, start.room):
            queue.append(sent := start.begin(now))
            under_way[sent] = waiting.pop()
            if len(under_way) == 32 and seen.reached_32 is None:
                seen.reached_32 = now
        while queue and len(due) < at_once:
            heapq.heappush(due, (now + length(worked), worked, queue.pop(pick(len(queue)))))
            worked += 1
        if (sent := next(iter(under_way))).at + TIMEOUT < due[0][0]:
            now = sent.at + TIMEOUT
            counted = under_way[sent] + (not start.on_timeout(sent, now))
            seen.timeouts, seen.lost = seen.timeouts + 1, seen.lost + (counted == 3)
            waiting += [counted] if counted < 3 else []
        else:
            now, _, sent = heapq.heappop(due)
            if sent in under_way:
                start.on_answer(sent, now, TIMEOUT)
        under_way.pop(sent, None)
        start.end(sent)
    return seen


@pytest.mark.parametrize(
    "length",
    [
        lambda n: 84,
        lambda n: 140,
        lambda n: 1 if n < 64 else 100,  # short first steps
        lambda n: 20 if n else 120,  # the model is loaded first
    ],
)
def test_no_call_times_out_in_a_queue_that_four_at_once_would_pass(length):
    assert not play(1, length).timeouts


def test_nor_if_replies_differ_in_length():
    for seed in range(20):
        rng = random.Random(seed)
        assert not play(1, lambda n, rng=rng: 20 * rng.lognormvariate(0, 0.7)).timeouts


@pytest.mark.parametrize("length", [lambda n: 20, lambda n: 50, lambda n: 1 if n < 100 else 50])
def test_no_call_is_lost_in_a_queue_that_has_no_order(length):
    for seed in range(5):
        seen = play(1, length, random.Random(seed).randrange)
        assert not seen.lost and seen.timeouts < 150
    assert not play(1, lambda n: 20, lambda count: -1).lost  # the newest first


@pytest.mark.parametrize(
    ("seconds", "spread", "rounds"),
    [(0.5, 0, 6), (6, 0, 6), (6, 0.3, 6), (6, 1, 6), (120, 0, 6), (120, 0.7, 6), (300, 0, 12)],
)
def test_a_provider_gets_32_calls_within_a_few_calls_time(seconds, spread, rounds):
    for seed in range(10):
        rng = random.Random(seed)
        seen = play(64, lambda n, rng=rng: seconds * rng.lognormvariate(-(spread**2) / 2, spread))
        assert seen.reached_32 < rounds * seconds


def test_an_outage_still_ends_every_call():
    assert play(64, lambda n: 5 if n < 100 else 1e9).lost == 200


def test_a_call_that_hangs_while_many_are_answered_is_not_excused():
    start = SlowStart()
    hung, *_ = (start.begin(0) for _ in range(8))
    for now in range(40):
        start.on_answer(sent := start.begin(now), now + 1, TIMEOUT)
        start.end(sent)
    room = start.room
    assert not start.on_timeout(hung, TIMEOUT) and start.room == room / 2
