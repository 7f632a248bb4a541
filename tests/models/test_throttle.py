"""Many calls to one provider that limits them."""

import contextlib
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness.models import throttle
from harness.models.provider import Endpoint
from support.needs import eventually

ASKED = [{"role": "user", "content": "?"}]


@pytest.mark.parametrize("status", [429, 503])
def test_refused_calls_wait_for_the_places_that_the_provider_has(server, no_waits, status):
    arrived, room = threading.Barrier(12, timeout=60), threading.Semaphore(2)
    model, shared = harness.Model("m", server.url), throttle.throttle_for(Endpoint("m", server.url))

    def first_wave(request):
        admitted = room.acquire(blocking=False)
        arrived.wait()
        if not admitted:
            return status, "slow"
        eventually(lambda: shared.places <= 2)
        sent.append(len(server.requests))
        released.wait()
        return "ok"

    sent, released = [], threading.Barrier(2, timeout=60)
    server.http.socket.listen(64)
    server.replies = [first_wave] * 12 + ["ok"]
    with ThreadPoolExecutor(12) as threads:
        assert {call.text for call in threads.map(model.complete, [ASKED] * 12)} == {"ok"}
    assert sent == [12, 12] and len(server.requests) == 22


@pytest.mark.parametrize("status", [429, 503])
def test_a_refusal_uses_no_retry_while_others_are_answered(server, no_waits, status):
    shared = throttle.throttle_for(Endpoint("m", server.url))
    server.replies = [lambda request: shared.on_answer() or (status, "slow")] * 6 + ["ok"]
    assert harness.Model("m", server.url).complete(ASKED).text == "ok"
    server.replies = [(status, "slow")] * 3 + ["ok"]
    with pytest.raises(harness.ModelError, match="slow"):
        harness.Model("m", server.url).complete(ASKED)


def test_a_pause_holds_every_call_and_a_stop_drops_them(server):
    shared, stop = throttle.throttle_for(Endpoint("m", server.url)), threading.Event()

    def ask():
        throttle.unwanted.set(stop)
        return harness.Model("m", server.url).complete(ASKED)

    with ThreadPoolExecutor(1) as threads, shared.paused():
        call = threads.submit(ask)
        eventually(lambda: shared._changed._waiters)
        stop.set()
        with shared._changed:
            shared._changed.notify()
        assert "stopping" in str(call.exception()) and not server.requests


def test_a_timeout_in_a_crowd_names_the_workers(server, no_waits):
    shared = throttle.throttle_for(Endpoint("m", server.url))
    server.replies = [(504, "late")]
    for others in (0, 4):
        with contextlib.ExitStack() as crowd, pytest.raises(harness.ModelError) as raised:
            for _ in range(others):
                crowd.enter_context(shared.sending(600))
            harness.Model("m", server.url).complete(ASKED)
        assert ("--workers" in str(raised.value)) == bool(others)


@pytest.mark.parametrize(("slowly", "tries"), [(True, 23), (False, 3)])
def test_a_timeout_in_a_crowd_of_our_making_uses_no_retry(server, no_waits, slowly, tries):
    shared = throttle.throttle_for(Endpoint("m", server.url))
    server.replies = [(504, "late")]

    def ask():
        throttle.starts_slowly.set(slowly)
        harness.Model("m", server.url).complete(ASKED)

    with contextlib.ExitStack() as crowd, pytest.raises(harness.ModelError, match="late"):
        for _ in range(4):
            crowd.enter_context(shared.sending(600))
        contextvars.copy_context().run(ask)
    assert len(server.requests) == tries
