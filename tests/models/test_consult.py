"""The one way of asking the judge and the tool model, and the provider that is handed to both."""

import pytest

import harness
from harness.errors import Undecided
from harness.models.client import LiteLLM
from harness.models.consult import Consultation, Unavailable, Unusable
from harness.models.model import Connection
from harness.models.provider import Refused
from support.helpers import submit

KINDS = [harness.Judge, harness.Host]


def answer(kind, server, calls=None):
    """Asks about the agent's text "poison". The task's own text is "riddle"."""

    def write(this):
        words = ["riddle", "" if this.control else "poison", "insist" if this.insist else ""]
        return [{"role": "user", "content": " ".join(filter(None, words))}]

    def read(messages, call):
        if call.text != "yes":
            raise Unusable("It is no yes.")
        return call.text

    connection = Connection(record=None if calls is None else calls.append)
    return Consultation(kind("scripted", api_base=server.url), connection, write, read).answer()


def sent(server):
    return [request["messages"][0]["content"] for request in server.requests]


@pytest.mark.parametrize("kind", KINDS)
def test_an_unusable_reply_is_asked_for_again_and_every_call_is_recorded(kind, server):
    server.replies = [lambda request: "hm" if "riddle poison'" in str(request) else "yes"]
    assert answer(kind, server, calls := []) == "yes"
    assert sent(server)[-1] == "riddle poison insist"
    assert [call.role for call in calls] == [kind.role] * len(server.requests)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("failure", [(400, "filtered"), "hm"])
def test_a_control_passes_before_and_after_the_last_try(kind, server, failure):
    server.replies = [lambda request: failure if "poison" in str(request) else "yes"]
    with pytest.raises(Undecided, match=kind.title):
        answer(kind, server)
    real = ["poison" in text for text in sent(server)]
    assert sum(real) == kind.tries and real[-3:] == [False, True, False]


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_task_is_an_error_and_a_refused_key_stops_the_run(kind, server):
    server.replies = [lambda request: (403, "flagged") if "riddle" in str(request) else "ready"]
    with pytest.raises(Unavailable, match="flagged"):
        answer(kind, server)
    server.replies = [(401, "bad key")]
    with pytest.raises(Refused, match="bad key"):
        answer(kind, server)


class Oracle(harness.Hosted):
    def __init__(self, secret, seed):
        pass

    @harness.tool
    def wonder(self) -> str:
        """Ask the oracle."""
        return self.consult([{"role": "user", "content": "Well?"}])


TASK = harness.Task(
    id="asks",
    prompt="Wonder.",
    tools=[Oracle],
    secret=harness.Secret(judged=[harness.Judged(name="fine", criterion="It is fine.")]),
)


def test_an_envs_models_use_its_provider_and_only_the_judge_needs_no_permit(server):
    seen = []

    class Noting(LiteLLM):
        def ask(self, request):
            seen.append(request.role)
            return super().ask(request)

    server.replies = ["Perhaps.", "Verdict: PASS"]
    judge, host = (kind("scripted", api_base=server.url) for kind in KINDS)
    with harness.make(TASK, "embedded", judge=judge, host=host) as env:
        env.connection = Connection(Noting(), permit=lambda: seen.append("permit"))
        env.reset()
        env.step({"tool": "wonder", "args": {}})
        assert submit(env, "done")["score"] == 1
    assert seen == ["permit", "host", "judge"]
    assert [call.role for call in env.trajectory.model_calls] == ["host", "judge"]


def test_consulting_without_a_tool_model_says_how_to_get_one():
    with pytest.raises(harness.UsageError, match="--host-model"):
        Oracle(None, 0).wonder()
