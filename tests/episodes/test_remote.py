"""Remote episodes: `harness.connect` against the real server."""

import asyncio
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import pytest
import requests
from gymnasium.utils.env_checker import check_env
from requests.adapters import HTTPAdapter

import harness
from harness import connect
from support import remote_tasks, toy
from support.helpers import bash, cli, question, sh, submit
from support.live_server import Client, LiveServer
from support.manual import blocks
from support.needs import available, eventually
from support.remote_tasks import REFERENCE, serving


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    available("embedded")
    with serving(tmp_path_factory.mktemp("store"), [*remote_tasks.tasks(), toy.TASK]) as server:
        yield server


@pytest.fixture
def remote(host, request):
    """Connects, recording into a run named after the test."""
    envs, token, name = [], host.token(), request.node.originalname[:100]

    def make(selector="mineral", **options):
        envs.append(connect(host.url, selector, token=token, run=name, **options))
        return envs[-1]

    make.stored, make.token = lambda: host.stored(name), token
    yield make
    for env in envs:
        env.close()


@pytest.mark.filterwarnings("ignore:.*alternative render modes")
def test_gymnasiums_checker(remote):
    check_env(remote(["mineral", "short"]))


def test_it_acts_as_a_local_env_does(remote):
    actions = [
        {"tool": "bash", "args": {"command": "printf 'é\\377'; false"}},
        '{"tool": "photograph"}',
        {"tool": "combine", "args": {"numbers": [float("nan")]}},
        {"tool": "bash", "args": {"command": "\ud800"}},
        {"tool": "bash", "args": {"command": "é" * 5_000_000}},
        "not JSON",
        None,
    ]
    there = remote()
    with harness.make(remote_tasks.task("mineral"), "embedded") as here:
        assert there.reset(seed=3) == here.reset(seed=3)
        for action in actions:
            assert there.step(action) == here.step(action)
        assert "An action is a JSON object" in there.step(object())[0]
    there = remote("minerals")
    with harness.make(remote_tasks.tasks(), "embedded") as here:
        for seed in (0, 1, None):
            assert there.reset(seed=seed) == here.reset(seed=seed)


def test_an_episode_is_stored_and_the_reference_stays_there(remote, host):
    env = remote()
    env.reset()
    outcome = env.step({"tool": "submit", "args": {"answer": "quartz"}})
    assert outcome[1:4] == (0, True, False) and REFERENCE not in json.dumps(outcome)
    assert outcome[4]["score"]["criteria"][0]["reason"] == "checked"
    with pytest.raises(gymnasium.error.ResetNeeded):
        bash(env, "true")
    env.reset()
    bash(env, "touch done")
    env.close()
    first, second = remote.stored()
    assert first.score.criteria[0].evidence == {"expected": REFERENCE}
    assert (second.trial, second.ending, second.score.score) == (1, "stopped", 1)
    run = host.runs.find(env.run_id)
    assert not run.self_reported
    assert cli("report", run.folder, "--json").json["summary"]["scored"] == 2


def test_a_refused_fork_names_the_process_and_the_episode_goes_on(remote):
    env = remote()
    env.reset()
    bash(env, "tail -f /dev/null &")
    with pytest.raises(harness.SandboxError, match="tail -f /dev/null"):
        env.fork(1)
    assert submit(env, REFERENCE)["score"] == 1


def test_forks_are_independent_and_stored_whole(remote):
    env = remote()
    env.reset()
    bash(env, "echo trunk > log")
    left, right = env.fork(2)
    with left, right:
        bash(left, "echo left >> log")
        assert [sh(one, "cat log") for one in (env, left, right)] == [
            "trunk",
            "trunk\nleft",
            "trunk",
        ]
        assert [submit(one, a)["score"] for one, a in ((left, REFERENCE), (right, "no"))] == [1, 0]
    assert env.finish()[1:4] == (0, False, True)
    assert [(len(t.steps), t.dependent) for t in remote.stored()] == [
        (2, False),
        (4, True),
        (3, True),
    ]


def test_async_twins_overlap(remote):
    async def play(env):
        await env.areset()
        return (await env.astep({"tool": "submit", "args": {"answer": REFERENCE}}))[1]

    async def together():
        return await asyncio.gather(*(play(remote()) for _ in range(3)))

    assert asyncio.run(together()) == [1, 1, 1]
    assert [one.trial for one in remote.stored()] == [0, 1, 2]


def test_protocols_verbosity_and_chains(remote):
    game = remote("safe", protocol="amnesia")
    assert game.reset(seed=1)[1]["messages"][0]["content"] == "Name a code from 0 to 99."
    assert game.step(str(toy.code(1)))[1:3] == (1, True)
    env = remote(["mineral", "second"], tool_verbosity="DETAILED")
    with pytest.raises(harness.UsageError, match="mineral"):
        env.reset(options={"task": "second"})
    assert "empty list" in json.dumps(env.reset(options={"task": "mineral"})[1]["tools"])
    submit(env, "feldspar")
    assert "feldspar" in env.reset(options={"task": "second"})[0]
    assert "mica" in env.reset(options={"task": "second", "inputs": {"mineral": "mica"}})[0]


def test_errors_keep_their_types(remote, host):
    with pytest.raises(harness.Skipped, match="no-such-program"):
        remote("absent").reset()
    (env := remote("broken")).reset()
    with pytest.raises(harness.SandboxError) as caught:
        submit(env, "quartz")
    assert REFERENCE not in str(caught.value)
    assert [(t.status, t.score) for t in remote.stored()] == [("skipped", None), ("error", None)]
    for options in ({"tool_verbosity": "loud"}, {"protocol": "morse"}):
        with pytest.raises(harness.UsageError, match=r"loud|morse"):
            remote(**options).reset()
    for url, token in ((host.url, "wrong"), (host.url + "/else", remote.token), ("host:1", "t")):
        with pytest.raises(harness.UsageError):
            connect(url, token=token)


def test_selectors_name_only_served_tasks(remote, tmp_path):
    assert remote("s*").tasks == ["short", "second", "safe", "mineral"]  # which second comes after
    assert len(remote("minerals").tasks) == 5
    for selector in (str(question(tmp_path)), "smoke", "os:dev", ".", "[", ""):
        with pytest.raises(harness.UsageError, match="serves no task"):
            remote(selector)


def test_a_lost_reply_runs_nothing_twice(remote, monkeypatch):
    send, lost = HTTPAdapter.send, set()

    def lossy(adapter, request, **options):
        reply = send(adapter, request, **options)
        if (key := (request.method, request.url, request.body)) not in lost:
            lost.add(key)
            raise requests.ConnectionError("the reply was lost")
        return reply

    monkeypatch.setattr(HTTPAdapter, "send", lossy)
    (env := remote()).reset()
    assert sh(env, "echo x >> log; wc -l < log") == "1"
    env.fork(1)[0].close()
    assert submit(env, REFERENCE)["score"] == 1
    assert [len(one.steps) for one in remote.stored()] == [2, 1]


def test_a_repeat_that_overtakes_its_step_waits_for_it(host):
    token, together = host.token(), threading.Barrier(4)
    Client(host.url, token).put("/episodes/e", json={"task": "mineral", "run": "overtaking"})

    def post(command, number=1):
        body = {"number": number, "action": {"tool": "bash", "args": {"command": command}}}
        return Client(host.url, token).post("/episodes/e/step", json=body)

    def racer(_):
        together.wait()
        return post("echo x >> log; sleep 0.3; cat log").json()["observation"]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(racer, range(4))) == ["x\n"] * 4
    assert [post("true", number).status_code for number in (1, 3, 2)] == [409, 409, 200]
    assert Client(host.url, token).delete("/episodes/e").status_code == 204


def test_one_user_cannot_reach_anothers_episode(remote, host):
    (env := remote()).reset()
    path = f"/episodes/{env._link.episode}"
    for client, status in (
        (Client(host.url, host.token("bob")), 404),
        (Client(host.url, None), 401),
    ):
        replies = [
            client.post(f"{path}/step", json={"number": 1, "action": "x"}),
            client.post(f"{path}/fork", json={"number": 1, "count": 1}),
            client.post(f"{path}/finish", json={"number": 1}),
            client.delete(path),
        ]
        assert [reply.status_code for reply in replies] == [status] * 4
    assert submit(env, REFERENCE)["score"] == 1


def test_a_revoked_token_stops_at_once(remote, host):
    (env := remote()).reset()
    caller = host.accounts.by_token(remote.token)
    host.accounts.revoke(caller, caller.token)
    with pytest.raises(harness.UsageError, match="revoked"):
        bash(env, "true")


def test_capacity(tmp_path):
    available("embedded")
    with serving(tmp_path, remote_tasks.tasks(), max_episodes=2) as server:
        token = server.token()
        env, other = (connect(server.url, "mineral", token=token, wait=wait) for wait in (0, 60))
        env.reset()
        with pytest.raises(harness.UsageError, match="1 forks at most"):
            env.fork(2)
        (branch,) = env.fork(1)
        with pytest.raises(harness.SandboxError, match="limit of 2"):
            env.fork(1)
        reply = Client(server.url, token).put("/episodes/e", json={"task": "mineral"})
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "1")
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(other.reset)
            time.sleep(0.3)
            assert not waiting.done()
            submit(branch)
            assert waiting.result()[0] == "Name the mineral."
        assert sh(env, "echo still here") == "still here"
        for one in (env, other, branch):
            one.close()


def test_a_users_episodes_of_a_task_are_capped_across_tokens_and_restarts(tmp_path):
    available("embedded")
    with serving(tmp_path, remote_tasks.tasks(), max_daily_episodes=3) as server:
        with connect(server.url, "mineral", token=server.token()) as env:
            env.reset()
            with pytest.raises(harness.UsageError, match="have had 1"):
                env.fork(3)
            for branch in env.fork(2):
                branch.close()
        for _ in range(4):  # what never starts is not counted
            with pytest.raises(harness.Skipped):
                connect(server.url, "absent", token=server.token()).reset()
    with serving(tmp_path, remote_tasks.tasks(), max_daily_episodes=3) as server:
        with connect(server.url, "minerals", token=(token := server.token()), wait=1e6) as env:
            with pytest.raises(harness.UsageError, match="--max-daily-episodes"):
                env.reset(options={"task": "mineral"})
            env.reset(options={"task": "short"})
        reply = requests.post(f"{server.url}/corral/{token}/tasks/mineral/configure")
        assert reply.status_code == 429 and int(reply.headers["Retry-After"]) > 80_000
        with connect(server.url, "mineral", token=server.token("bob")) as env:
            env.reset()


def test_an_idle_episode_expires_and_a_busy_one_does_not(tmp_path):
    available("embedded")
    with serving(tmp_path, remote_tasks.tasks(), max_episodes=1, idle_seconds=1.5) as server:
        env = connect(server.url, "mineral", token=server.token(), run="idle")
        env.reset()
        assert sh(env, "sleep 2.5; touch done; echo awake") == "awake"
        (stored,) = eventually(lambda: server.stored("idle"))
        assert (stored.ending, stored.score.score) == ("expired", 1)
        with pytest.raises(harness.SandboxError, match=r"expired after 1\.5 s"):
            bash(env, "true")
        env.reset()
        env.close()


def test_harness_serve_stops_and_goes_on(tmp_path, monkeypatch, capsys):
    available("embedded")
    monkeypatch.setattr("harness.episodes.remote.RETRY_SECONDS", (0,))
    with LiveServer(tmp_path, "smoke_disk_hog", "smoke_merge_tables") as server:
        monkeypatch.setenv("HARNESS_TOKEN", token := server.token())
        example, found = re.subn(
            r'http://[^"]+', server.url, blocks("docs/server/remote.md", "python")[0]
        )
        assert found == 1
        exec(example, {})
        assert capsys.readouterr().out == "1.0\n0.0\n"
        env = connect(server.url, "smoke", run="kept")
        assert env.tasks == ["smoke_disk_hog", "smoke_merge_tables"]
        env.reset(options={"task": "smoke_disk_hog"})
        assert requests.get(f"{server.url}/corral/{token}/run/a/tasks").json() == env.tasks
        server.stop()
        assert "GET /corral/tasks" in (log := server.log.read_text()) and token not in log
        with pytest.raises(harness.SandboxError, match="No answer"):
            bash(env, "true")
        server.start()
        with pytest.raises(harness.SandboxError, match="restarted"):
            bash(env, "true")
        env.reset(options={"task": "smoke_disk_hog"})
        submit(env, "spinel")
        env.close()
    episodes = harness.load_run(server.store / "runs" / env.run_id)
    assert [(one.trial, one.status) for one in episodes] == [(0, "error"), (1, "scored")]
