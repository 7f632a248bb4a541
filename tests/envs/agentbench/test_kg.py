"""AgentBench's knowledge-graph environment."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.kg import endpoint, standin
from harness.envs.agentbench.kg.inside import queries
from harness.envs.agentbench.kg.inside.tools import GraphTools, f1
from harness.envs.agentbench.kg.protocol import parse
from harness.errors import Undecided
from harness.tasks import catalog
from support.games import named, only
from support.helpers import cli
from support.needs import absent, available, eventually

DOGS = "kg-test-000"
TEMPERAMENT = "biology.animal_breed.temperament"
FIRST_HOP = [
    ("get_relations", {"variable": "german shepherds"}),
    ("get_neighbors", {"variable": "german shepherds", "relation": TEMPERAMENT}),
]


@pytest.fixture(autouse=True)
def no_endpoint(monkeypatch):
    monkeypatch.delenv(endpoint.VARIABLE, raising=False)


def explorer(task):
    return GraphTools(task.instance(0).secret.state, 0)


def turtle(task, seed=0):
    return standin.build(task.secret.state, seed)["turtle"]


def gold(task):
    """Each gold call, with names for ids."""
    names = {id_: name for name, id_ in task.secret.state["entities"].items()}
    return [(tool, [names.get(v, v) for v in rest]) for tool, *rest in task.secret.state["calls"]]


def replay(task, state, protocol):
    """The toolkit after the gold calls, and their F1."""
    kit = GraphTools(state, 0)
    kit.protocol = protocol
    for tool, values in gold(task):
        try:
            if not protocol:
                getattr(kit, tool)(*values)
            elif isinstance(call := parse(f"Action: {tool}({', '.join(values)})"), dict):
                getattr(kit, tool)(**call["args"])
            else:
                return kit, 0
        except ValueError:
            return kit, 0
    return kit, kit.submit(list(kit.variables)[-1]).reward


def call(env, tool, **arguments):
    return env.step({"tool": tool, "args": arguments})


def test_gold_calls_reach_the_answer_and_the_official_rules_miss_the_flagged_tasks(agentbench):
    tasks, misses, refused = catalog.select(["kg"]), [], []
    assert len(tasks) == 20 + 150
    for task in tasks:
        state = task.instance(0).secret.state
        assert "calls" not in state
        kit, score = replay(task, state, None)
        misses += [task.id] * (score < 1)
        refused += [task.id] * (replay(task, state, "agentbench")[1] < 1)
        # Stopping early does not do, and no listing gives the path away.
        assert all(kit.submit(name).reward < 0.7 for name in list(kit.variables)[:-1]), task.id
        relations = [found for (tool, _), found in kit.listed.items() if tool == "get_relations"]
        assert all(len(found) > 1 for found in relations), task.id
    assert misses == ["kg-dev-017", "kg-test-041", "kg-test-073"]
    assert refused == [task.id for task in tasks if "broken" in task.labels]


def test_decoys_are_on_the_subject_and_some_lead_to_the_right_type(agentbench):
    kit = explorer(*named(DOGS))
    listed = kit.get_relations("german shepherds")[1:-1].split(", ")
    assert len(listed) > 5 and all(name.startswith("biology.") for name in listed)
    kinds = [kit.ranges[name] for name in kit.get_relations("first dog")[1:-1].split(", ")]
    assert kinds.count("biology.animal_breed") > 1


def test_counting_a_decoy_never_gives_the_number(agentbench):
    for task in [t for t in catalog.select(["kg:test"]) if gold(t)[-1][0] == "count"][:8]:
        kit, (_, (entity,)) = explorer(task), gold(task)[0]
        for relation in kit.get_relations(entity)[1:-1].split(", "):
            if relation != gold(task)[1][1][1]:
                kit.get_neighbors(entity, relation)
                kit.count(list(kit.variables)[-1])
                assert kit.submit(list(kit.variables)[-1]).reward == 0


def test_a_seed_fixes_the_graph(agentbench):
    (task,) = named(DOGS)
    code = (
        "from harness.envs.agentbench.kg.tasks import load;"
        "print(next(load('test')).instance(3).secret.state['turtle'], end='')"
    )
    elsewhere = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert elsewhere == turtle(task, 3) != turtle(task, 4)


def test_f1():
    assert f1({"a", "b", "c"}, {"a", "d"}) == pytest.approx(2 * (1 / 3) * (1 / 2) / (1 / 3 + 1 / 2))
    assert f1(set(), {"a"}) == f1({"b"}, {"a"}) == 0


def test_superlatives_keep_ties_and_queries_drop_other_languages_and_their_own_entity():
    import pyoxigraph

    store = pyoxigraph.Store()
    triples = ':e :r :e, :a, :b, :c, "x"@en, "y"@de . :e :n 99 . :a :n 10 . :b :n 10 . :c :n 9 .'
    store.load(f"@prefix : <{queries.NAMESPACE}> . {triples}", pyoxigraph.RdfFormat.TURTLE)

    def values(*more):
        query = queries.values(standin.expression_of([["get_neighbors", "e", "r"], *more]))
        return {row[0].value.removeprefix(queries.NAMESPACE) for row in store.query(query)}

    assert values() == {"a", "b", "c", "x"} and values(["count", "#0"]) == {"4"}
    assert values(["argmax", "#0", "n"]) == {"a", "b"} and values(["argmin", "#0", "n"]) == {"c"}


def test_no_argument_reaches_a_query_unchecked_and_none_grows_without_bound(agentbench):
    kit = explorer(*named(DOGS))
    with pytest.raises(ValueError, match="no entity"):
        kit.get_relations("m.0km5c> ?r ?o } UNION { ?s")
    with pytest.raises(ValueError, match="has not listed"):
        kit.get_neighbors("german shepherds", TEMPERAMENT)
    for tool, arguments in FIRST_HOP:
        getattr(kit, tool)(**arguments)
    with pytest.raises(ValueError, match="over 100 patterns"):
        for number in range(13):
            kit.intersection(f"#{number}", f"variable #{number}")
    assert kit.submit(list(kit.variables)[-1]).reward == kit.submit("#0").reward > 0


def test_an_episode_forks_with_its_variables(agentbench, start):
    env = start(*named(DOGS))
    assert not env.episode.toolbox.on_host
    seen = [call(env, tool, **arguments)[0] for tool, arguments in FIRST_HOP]
    assert seen[1] == "variable #0, which holds instances of biology.breed_temperament"
    (branch,) = env.fork(1)
    with branch:
        assert call(branch, "count", variable="#0")[0] == "variable #1, which holds a number"
        assert "is no variable" in call(env, "submit", answer="#1")[0]
        ends = [call(one, "submit", answer="#0") for one in (env, branch)]
    assert ends[0] == ends[1] and 0 < ends[0][1] < 0.7
    scores = {one["name"]: one["score"] for one in ends[0][4]["score"]["criteria"]}
    assert scores == {"f1": pytest.approx(ends[0][1]), "exact_match": 0, "not_empty": 1}
    assert "invented" in ends[0][4]["score"]["unofficial"]
    env.reset(seed=0)
    assert "has not listed" in call(env, FIRST_HOP[1][0], **FIRST_HOP[1][1])[0]
    assert [call(env, tool, **arguments)[0] for tool, arguments in FIRST_HOP] == seen


def test_the_text_protocol(agentbench):
    available("docker")
    with harness.make(named(DOGS, "kg-test-007"), "docker", protocol="agentbench") as env:
        for name, score in ((DOGS, 1), ("kg-test-007", 0)):  # the second has unequal types
            env.reset(seed=0, options={"task": name})
            assert "is no variable" in env.step("Final Answer: #0")[0]
            for tool, values in gold(env.unwrapped.tasks[name]):
                reply = f"Thought: so.\nAction: {tool}({', '.join(values)})\n"
                text, *_, info = env.step(reply + "Observation: Final Answer: #0")
            assert info["messages"][-2]["content"] == reply
            assert ("must have one type" in text) == (not score)
            assert env.step("Final Answer: #3")[1:3] == (score, bool(score))
        outcomes = [env.step("I wonder.") for _ in range(15 - 9)]
        assert [one[3] for one in outcomes] == [False] * 5 + [True]


@given(st.lists(st.sampled_from(["Action", ": ", "count(", "argmax(", ")", ",", "#0", "\n"])))
def test_any_reply_is_a_call_or_a_hint(parts):
    found = parse(reply := "".join(parts))
    assert isinstance(found, str) or f"{found['tool']}(" in reply
    assert parse(reply + "Final Answer: #2") == {"tool": "submit", "args": {"answer": "#2"}}


@contextlib.contextmanager
def sparql_server(monkeypatch, turtle):
    """Oxigraph's own server, on loopback."""
    if not (program := Path(sys.executable).with_name("oxigraph")).exists():
        absent("The oxigraph server is not installed: pip install '.[dev]'")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def load():
        with contextlib.suppress(requests.ConnectionError):
            headers = {"Content-Type": "text/turtle"}
            return requests.post(f"http://{address}/store?default", turtle, headers=headers).ok

    with subprocess.Popen([program, "serve", "--bind", address], stderr=subprocess.DEVNULL) as one:
        try:
            eventually(load)
            monkeypatch.setenv(endpoint.VARIABLE, f"http://me:hunter2@{address}/query")
            yield one
        finally:
            one.kill()


def test_an_endpoint_answers_each_kind_of_question(agentbench, monkeypatch, tmp_path):
    tasks = {gold(task)[-1][0]: task for task in reversed(catalog.select(["kg:test"]))}
    tasks = [tasks[last] for last in ("intersection", "count", "argmin")]
    triples = "".join(
        turtle(task).replace("invented_", f"invented_{number}_")
        for number, task in enumerate(tasks)
    )
    with sparql_server(monkeypatch, triples):
        names = [task.id for task in tasks]
        result = cli("eval", *only(*names), "--agent", "oracle", "--out", tmp_path, "--json")
        assert [one["score"] for one in result.json["episodes"]] == [1, 1, 1]
        assert "invented" not in json.dumps(result.json) and "hunter2" not in result.out
        with pytest.raises(harness.SandboxError, match="it has no fact about"):
            endpoint.Freebase(named("kg-dev-000")[0].secret.state, 0)


def test_a_server_that_is_down_is_an_error_and_a_heavy_query_is_not(agentbench, monkeypatch):
    """Upstream's user report 153."""
    (task,) = named(DOGS)
    assert not task.secret.state["endpoint"] and task.labels["stand_in"]
    hub = "".join(f"<{queries.NAMESPACE}m.hub> <urn:relation:{n}> 1 .\n" for n in range(1000))
    with (
        sparql_server(monkeypatch, turtle(task) + hub) as server,
        harness.make(named(DOGS)) as env,
    ):
        env.reset()
        monkeypatch.setattr(endpoint, "_MAX_BYTES", 20_000)
        assert "too large" in call(env, "get_relations", variable="m.hub")[0]
        server.kill()
        server.wait()
        for fails in (lambda: call(env, "get_relations", variable="first dog"), env.reset):
            with pytest.raises(harness.SandboxError, match=endpoint.VARIABLE) as caught:
                fails()
            assert env.trajectory.status == "error" and "hunter2" not in str(caught.value)
    monkeypatch.setenv(endpoint.VARIABLE, "localhost:3001/sparql")
    assert "http://" in named(DOGS)[0].skip


def test_a_query_fails_alone_only_on_a_server_that_can_do_the_task(monkeypatch):
    calls, faults = [["get_neighbors", "m.e", "r"]], []

    def post(self, query):
        if any(fault(query) for fault in faults):
            raise endpoint.QueryFailed("HTTP status 503")
        return ["x"]

    monkeypatch.setattr(endpoint.Endpoint, "_post", post)
    server, blip = endpoint.Endpoint("http://127.0.0.1/", ["m.e"], calls), iter([True])
    faults.append(lambda query: next(blip, False))
    assert server.select("heavy") == ["x"]
    faults.append(lambda query: query == "heavy")
    with pytest.raises(endpoint.QueryFailed):
        server.select("heavy")
    faults.append(lambda query: "LIMIT 1" not in query)  # overloaded: it does only trivial ones
    with pytest.raises(harness.SandboxError, match="503"):
        server.select("heavy")


def test_an_unanswered_query_is_undecided_unless_the_answer_is_right(agentbench, monkeypatch):
    (task,), post = named(DOGS), endpoint.Endpoint._post

    def slow(self, query):
        if "m.hub" in query:
            raise endpoint.QueryFailed("it took over 60 s")
        return post(self, query)

    monkeypatch.setattr(endpoint.Endpoint, "_post", slow)
    with sparql_server(monkeypatch, turtle(task)), harness.make(named(DOGS)) as env:
        env.reset()
        assert "did not answer" in call(env, "get_relations", variable="m.hub")[0]
        with pytest.raises(Undecided, match="query of step 1"):
            env.finish()
        env.reset()
        call(env, "get_relations", variable="m.hub")
        task.secret.solution(env)
        assert env.trajectory.score.score == 1


def test_a_server_that_trickles_meets_the_deadline(monkeypatch):
    monkeypatch.setattr(endpoint, "QUERY_SECONDS", 0.5)
    done = threading.Event()

    def trickle(listener):
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            for _ in range(600):
                if not done.wait(0.05):
                    client.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=(listener,), daemon=True).start()
        with pytest.raises(harness.SandboxError, match="it took over"):
            endpoint.Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}/", ["m.e"], [])
        done.set()
