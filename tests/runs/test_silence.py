"""A model server that takes requests and does not answer."""

import threading

import pytest

import harness
from harness.models import client, quirks, throttle
from harness.models.provider import Endpoint, Request

TASK = harness.Task(id="t", prompt="?")
ASKED = [{"role": "user", "content": "?"}]


class Asker:
    def run(self, env, model, context):
        model.complete(ASKED)


@pytest.fixture
def hang():
    """A reply that does not come during the test."""
    over = threading.Event()
    yield lambda request: over.wait(120) and "late"
    over.set()


def evaluate(server, folder, agent=Asker, **settings):
    where = {"model": "m", "api_base": server.url, "sandbox": "embedded", "out": folder}
    return harness.evaluate(TASK, agent, **where, **settings)


def test_a_large_run_stops_and_resumes(server, no_waits, hang, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.runs.flight._LEAST_DEFAULT", 8)
    monkeypatch.setattr("harness.runs.run.machine_slots", lambda: 2)
    evaluate(server, tmp_path, trials=1)
    server.replies = [hang]
    with monkeypatch.context() as short:
        short.setattr(client, "_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(harness.UsageError, match="m takes requests and does not answer"):
            evaluate(server, tmp_path, trials=500)
    first, *others = harness.load_run(tmp_path)
    assert first.status == "scored" and 0 < len(others) < 499
    assert all(one.status == "error" and not one.undecided for one in others)
    server.replies = ["ok"]
    assert {row["status"] for row in evaluate(server, tmp_path, trials=3).episodes[:3]} == {
        "scored"
    }


def test_a_queue_that_times_out_and_has_no_order_loses_nothing(server, no_waits, tmp_path):
    arrived, newer_is_answered = threading.Barrier(2, timeout=60), threading.Event()

    class Tells(Asker):
        def run(self, env, model, context):
            super().run(env, model, context)
            newer_is_answered.set()

    def late(request):
        arrived.wait()
        return 504, "late"

    server.replies = [late] * 4 + [lambda request: newer_is_answered.wait(60) and "ok", "ok"]
    results = evaluate(server, tmp_path, Tells, trials=3, workers=2)
    assert [row["status"] for row in results.episodes] == ["scored"] * 3
    assert [one["messages"] for one in server.requests] == [ASKED] * 7


def test_a_run_goes_on_if_only_one_episodes_request_times_out(
    server, no_waits, tmp_path, monkeypatch
):
    verdicts, looked, is_silent = [], threading.Event(), client.is_silent

    def watched(request, stop):
        verdicts.append(is_silent(request, stop))
        looked.set()
        return verdicts[-1]

    def after_the_look(request):
        assert request["messages"] == [quirks.PING] or looked.wait(60)
        return "ok"

    monkeypatch.setattr(client, "is_silent", watched)
    server.replies = [(504, "late")] * 3 + [after_the_look]
    results = evaluate(server, tmp_path, trials=2, workers=1)
    assert [row["status"] for row in results.episodes] == ["error", "scored"]
    assert verdicts == [False]
    assert [one["max_tokens"] for one in server.requests if "max_tokens" in one] == [16]


def test_timeouts_that_cost_no_episode_are_not_looked_into(server, no_waits, tmp_path, monkeypatch):
    class Copes:
        def run(self, env, model, context):
            with pytest.raises(harness.ModelError):
                model.complete(ASKED)

    looks = []
    monkeypatch.setattr("harness.runs.silence.SilenceWatch.look_into", looks.append)
    server.replies = [(504, "late")]
    results = evaluate(server, tmp_path, Copes, trials=2, workers=1)
    assert [row["status"] for row in results.episodes] == ["scored"] * 2 and not looks


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_server_that_answers_another_call_is_not_silent(server, hang, monkeypatch, overtaken):
    endpoint = Endpoint("m", server.url)
    shared, one_try = throttle.throttle_for(endpoint), client._Call._try

    def meanwhile(*arguments):
        if overtaken:
            shared.on_answer()
        one_try(*arguments)

    monkeypatch.setattr(client._Call, "_try", meanwhile)
    server.replies = [hang]
    request = Request(endpoint, "policy", {"messages": ASKED, "timeout": 0.05})
    assert client.is_silent(request, threading.Event()) != overtaken


def test_nor_is_one_behind_a_gateway_that_gives_up_for_a_while(server, monkeypatch):
    monkeypatch.setattr(client, "_PING_SECONDS", 0)
    server.replies = [(504, "late")] * 2 + ["ok"]
    request = Request(Endpoint("m", server.url), "policy", {"messages": ASKED})
    assert not client.is_silent(request, threading.Event()) and len(server.requests) == 3
