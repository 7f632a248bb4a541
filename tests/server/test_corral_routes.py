"""Corral's routes, called as a CorralRouter calls them: by URL alone, with no header."""

import json

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.server.episodes import corral_forms
from harness.trajectory import Step, Trajectory
from support import remote_tasks
from support.needs import available
from support.remote_tasks import REFERENCE, serving


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    available("embedded")
    with serving(tmp_path_factory.mktemp("store"), remote_tasks.tasks()) as server:
        yield server


class Router:
    def __init__(self, url):
        self.url = url

    def __call__(self, method, path, status=200, **request):
        reply = requests.request(method, f"{self.url}/{path}", timeout=120, **request)
        assert reply.status_code == status, reply.text
        assert REFERENCE not in reply.text
        return reply.json()

    def get(self, task, route, status=200, **params):
        return self("GET", f"tasks/{task}/{route}", status, params=params)

    def post(self, task, route, status=200, **body):
        return self("POST", f"tasks/{task}/{route}", status, json=body or None)

    def execute(self, task, tool, **arguments):
        return self.post(task, "tools/execute", tool_name=tool, arguments=arguments)["result"]


@pytest.fixture
def router(host, request):
    name = request.node.name[:100]
    router = Router(f"{host.url}/corral/{host.token()}/run/{name}")
    router.stored = lambda: host.stored(name)
    return router


def test_a_trial(router):
    assert router("GET", "tasks") == ["mineral", "short", "broken", "absent", "second"]
    router.get("mineral", "last_score", 404)
    router.get("nothing", "prompt", 404)
    assert router.post("mineral", "configure")["trial_id"] == "0"
    calls = [
        router.execute("mineral", "combine", numbers="[1, 2.5]"),
        router.execute("mineral", "divide", by=0),
        router.execute("mineral", "combine", numbers=[1], how="min"),
        router.execute("mineral", "combine", numbers=[]),
        router.execute("mineral", "bash", command="touch done"),
    ]
    statuses = ["success", "invalid_tool", "invalid_args", "execution_error", "success"]
    assert [call["status"] for call in calls] == statuses
    assert (calls[0]["result"], calls[0]["error_message"]) == ("3.5", None)
    assert (calls[1]["tool_name"], calls[1]["arguments"]) == ("divide", {"by": 0})
    assert router.get("mineral", "status")["tool_statistics"]["failed_calls"] == 3
    done = router.post("mineral", "submit", answer=7)
    assert (done["score"], done["trial_id"], done["surrendered"]) == (1, "0", False)
    assert done["state"]["submitted_answer"] == "7"
    assert done["state"]["tool_statistics"]["tool_calls"] == calls
    assert router.get("mineral", "last_score") == {"score": 1, "trial_id": "0"}
    assert router.get("mineral", "trials/0") == {"trial_state": done["state"]}
    assert router.get("mineral", "trials") == {"trials": {"0": done["state"]}}
    router.get("mineral", "trials/1", 404)
    blank = router.get("mineral", "state")
    assert (blank["trial_id"], blank["score"], blank["is_attempted"]) == ("1", None, False)
    assert [len(one.steps) for one in router.stored()] == [6]


def test_verbosity_and_looking_opens_no_trial(router, host):
    def combine(level):
        tools = router.get("mineral", "tools", verbosity=level)["tools"]
        assert [one["name"] for one in tools] == ["bash", "combine", "photograph"]
        return tools[1]

    assert combine("MINIMAL")["arguments"][0] == {
        "name": "numbers",
        "type": "list[float]",
        "required": True,
    }
    assert combine("brief")["description"] == "Combine numbers."
    how = combine("brief")["arguments"][1]
    assert (how["type"], how["default"], how["choices"]) == ("str", "sum", ["sum", "max"])
    assert "empty list" in combine("detailed")["description"]
    router.get("mineral", "tools", 422, verbosity="loud")
    guide = router.get("mineral", "tools/guide", verbosity="detailed")["prompt"]
    assert "empty list" in guide and "- numbers (list[float], required): The numbers." in guide
    whole = router.get("mineral", "guide", verbosity="detailed")["prompt"]
    assert whole == f"Task: Name the mineral.\n\n{guide}"
    assert router.get("mineral", "trials") == {"trials": {}}
    assert router.post("mineral", "submit", answer="quartz")["trial_id"] == "0"


def test_a_crashed_agent_leaves_nothing_to_the_next_trial(router):
    router.post("mineral", "configure")
    router.execute("mineral", "bash", command="touch left-behind")
    assert router.post("mineral", "configure")["trial_id"] == "1"
    assert router.execute("mineral", "bash", command="ls")["result"] == ""
    router.execute("mineral", "bash", command="touch done")
    done = router.post("mineral", "surrender")
    assert (done["score"], done["trial_id"], done["surrendered"]) == (0, "1", True)
    assert [one.ending for one in router.stored()] == ["stopped", "surrendered"]


def test_a_trial_that_reached_a_limit_keeps_its_score(router):
    for command in ("true", "touch done"):
        router.execute("short", "bash", command=command)
    assert "over (steps)" in router.execute("short", "bash", command="rm done")["error_message"]
    done = router.post("short", "submit", answer="late")
    assert (done["score"], done["trial_id"], done["state"]["ending"]) == (1, "0", "steps")


def test_a_chain_passes_on_the_answer_of_the_same_round(router):
    assert router("GET", "dependency_chain") == {"dependency_chain": True}
    router.post("second", "configure", 409)
    router.post("mineral", "submit", answer="feldspar")
    router.post("second", "configure")
    assert "feldspar" in router.get("second", "prompt")["prompt"]
    router.post("second", "surrender")
    router.post("mineral", "configure")  # and its agent crashes
    router.post("second", "configure")
    assert "feldspar" not in router.get("second", "prompt")["prompt"]


def test_a_skip_is_no_score_and_an_undecided_error_is_a_0(router):
    assert router.post("broken", "submit", answer="quartz")["score"] == 0
    router.post("absent", "configure", 424)
    router.get("absent", "last_score", 404)
    assert router.get("broken", "last_score")["score"] == 0
    assert [one.status for one in router.stored()] == ["error", "skipped"]


def test_odd_json_gets_an_answer(router, host):
    values = [
        '"\\ud800"',
        "NaN",
        "1e999",
        "9" * 400,
        "[" * 300 + "]" * 300,
        json.dumps("x" * (2 << 20)),
    ]
    raw = {"headers": {"Content-Type": "application/json"}}
    for value in values:
        body = f'{{"tool_name": "combine", "arguments": {{"numbers": {value}}}}}'
        result = router("POST", "tasks/mineral/tools/execute", data=body, **raw)["result"]
        assert (result["tool_name"], result["status"]) == ("combine", "invalid_args")
    router("POST", "tasks/mineral/tools/execute", data='{"tool_name": "\\ud800"}', **raw)
    for value in values:
        assert (
            router("POST", "tasks/mineral/submit", data=f'{{"answer": {value}}}', **raw)["score"]
            == 0
        )
    assert len(router.get("mineral", "trials")["trials"]) == len(values)


def test_clients_do_not_collide(host):
    alice, bob = host.token(), host.token("bob")
    routers = [
        Router(f"{host.url}/corral{end}")
        for end in (f"/{alice}/", f"/{alice}/run/b", f"/{bob}", "")
    ]
    for number, router in enumerate(routers):
        router.execute("mineral", "bash", command=f"touch {number}")
    for number, router in enumerate(routers):
        assert router.execute("mineral", "bash", command="ls")["result"] == f"{number}\n"
        assert router.get("mineral", "trials") == {"trials": {}}
        router.post("mineral", "surrender")


def test_who_needs_a_token(host, tmp_path):
    tokenless = Router(f"{host.url}/corral")
    for header in ("Origin", "Sec-Fetch-Site", "X-Forwarded-For"):
        tokenless("GET", "tasks", 401, headers={header: "x"})
    tokenless("GET", "wrong-token/tasks", 401)
    for number, (given_, status) in enumerate(
        [
            ({"host": "0.0.0.0"}, 401),  # only the setting: the test's server stays on loopback
            ({"hosts": ["bench.example"]}, 401),
            ({"corral_without_token": False}, 401),
            ({"host": "0.0.0.0", "corral_without_token": True}, 200),
        ]
    ):
        with serving(tmp_path / str(number), [], **given_) as server:
            Router(f"{server.url}/corral")("GET", "tasks", status)
            Router(f"{server.url}/corral")("GET", f"{server.token()}/tasks")


@settings(max_examples=60)
@given(
    st.text(), st.dictionaries(st.text(), st.floats() | st.text()), st.none() | st.integers(0, 60)
)
def test_any_malformed_call_can_be_shown(name, arguments, cut):
    text = json.dumps({"tool": name, "args": arguments}, ensure_ascii=False)
    step = Step(action=text[:cut], observation="no", failed=True, started=0, seconds=0)
    call = corral_forms.call(Trajectory(task="t", env="e", task_hash="", seed=0), step)
    json.dumps(call, allow_nan=False)
    assert call["status"] == "invalid_tool" and call["tool_name"] in (
        name,
        "" if cut is not None else name,
    )
