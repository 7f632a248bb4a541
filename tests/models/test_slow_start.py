"""Sixty-four episodes ask a simulated server, on a simulated clock."""

import heapq
import random

import pytest

from harness.models.slow_start import SlowStart

TIMEOUT = 600


def play(at_once, length):
    """(when it was sent, its crowd, its latency) for 400 calls. `length(n)` is the nth's work."""
    start, free, due, calls, now = SlowStart(), [0.0] * at_once, [], [], 0.0
    while len(calls) < 400:
        while len(due) + 1 <= min(64, start.room):
            sent = start.begin(now)
            ends = max(now, free[0]) + length(len(calls))
            heapq.heapreplace(free, ends)
            heapq.heappush(due, (ends, len(calls), sent))
            calls.append((now, sent.crowd, ends - now))
        now, _, sent = heapq.heappop(due)
        start.on_answer(sent, now, TIMEOUT)
        start.end(sent)
    return calls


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
    assert max(latency for _, _, latency in play(1, length)) < TIMEOUT


def test_nor_if_replies_differ_in_length():
    for seed in range(20):
        rng = random.Random(seed)
        calls = play(1, lambda n, rng=rng: 20 * rng.lognormvariate(0, 0.7))
        assert max(latency for _, _, latency in calls) < TIMEOUT


@pytest.mark.parametrize(("seconds", "spread"), [(0.5, 0), (6, 0), (6, 0.3), (6, 1), (120, 0.7)])
def test_a_provider_gets_32_calls_within_a_few_calls_time(seconds, spread):
    for seed in range(10):
        rng = random.Random(seed)
        calls = play(64, lambda n, rng=rng: seconds * rng.lognormvariate(-(spread**2) / 2, spread))
        assert next(at for at, crowd, _ in calls if crowd >= 32) < 6 * seconds


def test_timeouts_halve_the_room_down_to_four():
    start, rooms = SlowStart(), []
    start.room = 24
    for _ in range(3):
        start.on_timeout()
        rooms.append(start.room)
    assert rooms == [12, 6, 4]
