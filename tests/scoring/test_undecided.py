"""A policy gains nothing by an error, and our errors leave a range open."""

import csv
import dataclasses
import itertools
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

import harness
from harness.reports import publish, report
from harness.runs import rows
from harness.runs.store import Store
from harness.server.ui import ranking
from harness.server.ui.viewer import create_app
from harness.training import trl
from support.bench_client import BenchRun, ok
from support.generators import counting
from support.helpers import agent_file, cli
from support.live_server import Client
from support.remote_tasks import serving
from support.stored import write

ANSWERS = ["1", "0.9", "I give up", "no idea"]


def number(submission, reference):
    return float(submission.answer)


TASK = harness.Task(id="number", prompt="Name a number.", secret=harness.Secret(grader=number))


def submission(answer):
    return {"tool": "submit", "args": {"answer": answer}}


class Answers:
    def run(self, env, model, context):
        env.step(submission(ANSWERS[context.trial]))


def attempts(folder):
    with Store(folder) as store:
        return store._query("SELECT count(*) FROM attempts")[0][0]


def test_garbage_counts_as_0_in_means_and_advantages_and_is_not_played_again(tmp_path):
    for _ in range(2):
        results = harness.evaluate(TASK, Answers, trials=4, sandbox="embedded", out=tmp_path)
    assert (results.total_score, *results.score_range) == pytest.approx((0.475,) * 3)
    assert (results.pass_at_k[1], results.undecided, attempts(tmp_path)) == (0.25, 2, 4)
    assert [row["status"] for row in results.episodes] == ["scored"] * 2 + ["error"] * 2
    text = cli("report", tmp_path).out
    assert "Passed 1 of 4 episodes, mean score 0.475 " in text and "2 errors are undecided" in text

    def exported(form):
        cli("export", tmp_path, "--format", form, "--out", out := tmp_path / form)
        return [json.loads(line) for line in out.read_text().splitlines()]

    (group,), (art,), wanted = exported("grpo"), exported("art"), [1, 0.9, 0, 0]
    assert group["rewards"] == wanted and max(group["advantages"][2:]) < 0 and not group["errors"]
    assert [one["reward"] for one in art["trajectories"]] == wanted and not art["exceptions"]
    assert [one["reward"] for one in exported("jsonl")] == wanted
    assert [one["extra"]["reward"] for one in exported("atif")] == wanted
    cells = [trl._cells(trl._row(one, 0), one) for one in harness.load_run(tmp_path)]
    assert [one["score"] for one in cells] == wanted
    page = TestClient(create_app([tmp_path]), "http://127.0.0.1").get("/").text
    assert "0.475" in page and "2 errors are undecided" in page


def test_a_chain_goes_on_after_an_undecided_link(tmp_path):
    class Garbage:
        def run(self, env, model, context):
            env.step(submission("0" if env.task.after else "no idea"))

    tasks = [TASK, dataclasses.replace(TASK, id="next", after=["number"])]
    results = harness.evaluate(tasks, Garbage, sandbox="embedded", out=tmp_path)
    assert (results.score_range, results.undecided, results.missing) == ((0, 0), 1, 0)


class Fragile(harness.TextProtocol):
    name = "fragile"

    def parse(self, reply):
        return submission(str(json.loads(reply)))


def test_the_vector_env_pays_0_where_a_grader_or_a_protocol_fails_on_a_reply():
    task = dataclasses.replace(TASK, protocols={"fragile": Fragile})
    envs = harness.make_vec(task, 3, "embedded", protocol="fragile")
    try:
        envs.reset(seed=0)
        _, rewards, terminated, _, info = envs.step(["1", '"no idea"', "{"])
    finally:
        envs.close()
    assert rewards.tolist() == [1, 0, 0] and terminated.all()
    assert info["undecided"].tolist() == [False, True, True]


def test_on_a_server_it_is_a_0_that_uses_up_an_attempt(tmp_path):
    with serving(tmp_path, [TASK], max_attempts=1) as host:
        with harness.connect(host.url, token=(token := host.token()), run="mine") as env:
            env.reset()
            with pytest.raises(harness.Undecided, match="counts as 0"):
                env.step(submission("no idea"))
        assert [one.reward for one in host.stored("mine")] == [0]
        host.store = tmp_path
        run = BenchRun(host, "number", client=Client(host.url, token))
        assert run.score("number", "no idea") == 0 and run.post("number", "1").status_code == 409
        summary = ok(run.http.get("/bench/results"))
        assert (summary["errors"], summary["weighted_pass_rate_range"]) == (0, [0, 0])


def test_a_servers_run_refuses_a_generator_that_changed_for_a_seed_that_it_played(tmp_path):
    with serving(tmp_path, [counting(0)]) as host:
        token = host.token()
        with harness.connect(host.url, token=token, run="mine") as env:
            assert env.reset(seed=4)[0] == "Seed 4."
    with (
        serving(tmp_path, [counting(1)]) as host,
        harness.connect(host.url, token=token, run="mine") as env,
        pytest.raises(harness.UsageError, match="another version of count"),
    ):
        env.reset(seed=0)


def test_the_leaderboard_takes_it_as_a_first_try_and_our_errors_as_open():
    who = ranking.Entrant("me", "agent", None, False, 1)
    tries = [("a", None, True), ("a", 1, False), ("b", 1, False), ("c", None, False)]
    fields = ("task", "score", "undecided")
    entries = ranking.standings(
        ranking.Try(who, dict(zip(fields, one, strict=True), finished=n, unofficial=None))
        for n, one in enumerate(tries)
    )
    (row,) = ranking.table(entries, list("abcd"), {})
    assert (row["mean_score"], row["mean_score_range"]) == (0.25, [0.25, 0.5])


def test_an_agent_that_chokes_on_a_reply_gets_no_second_sample(run, server, tmp_path):
    body = 'env.reset(); float(model.complete([{"role": "user", "content": "Go."}]).text)'
    for _ in range(2):
        summary = run(agent_file(tmp_path, body), *server.flags).json["summary"]
    assert (summary["undecided"], summary["mean_score"], len(server.requests)) == (1, 0, 1)


@pytest.mark.parametrize("status", [400, 403, 422])
def test_a_request_that_is_refused_for_the_policys_text(run, server, status):
    server.replies = [lambda sent: (status, "Flagged.") if "curse" in str(sent) else "A curse."]
    summary = run("react", *server.flags).json["summary"]
    assert (summary["undecided"], summary["mean_score_range"]) == (1, [0, 0])


@pytest.mark.parametrize("then", [[(400, "No credit.")], [(400, "A hiccup."), "Fine."]])
def test_a_refusal_that_is_not_about_the_text_is_no_0(run, server, then):
    server.replies = ["Hmm.", *then]
    summary = run("react", *server.flags).json["summary"]
    assert (summary["errors"], summary["undecided"], summary["mean_score"]) == (1, 0, None)


@pytest.mark.parametrize(("prompt", "status"), [(100, "error"), (5000, "scored")])
def test_a_max_tokens_that_the_model_cannot_give_is_not_the_agents_overflow(
    run, server, prompt, status
):
    refusal = 400, "This model's maximum context length is 1000 tokens"
    server.replies = [lambda sent: refusal if prompt + sent["max_tokens"] > 1000 else "Hmm."]
    (episode,) = run("react", *server.flags, "--agent-arg", "max_tokens=4000").json["episodes"]
    assert (episode["status"], episode["undecided"]) == (status, False)
    assert status == "scored" or "max_tokens=4000" in episode["reason"]


@pytest.mark.parametrize("unfinished", [False, True])
def test_seven_passes_of_twelve_leave_a_range_open(tmp_path, unfinished):
    folder = write(tmp_path / "run", {f"a{n}": [1] for n in range(7)})
    if unfinished:
        with Store(folder, write=True) as store:
            store.plan({}, [], {f"a{n}": "h" for n in range(7, 12)}, 1)
    else:
        write(folder, {f"a{n}": [None] for n in range(7, 12)})
    text = cli("report", folder, "--csv", tmp_path / "out.csv").out
    assert "Passed 7 of 12 episodes, mean score 0.583 to 1.000 [0.32, 1.00]" in text
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert [sum(float(one[f"score_{end}"]) for one in lines) for end in ("low", "high")] == [7, 12]
    logged = publish._metrics(report.report([folder])["summary"])
    assert (logged["overall/mean_score_least"], logged["overall/pass@1_most"]) == (7 / 12, 1)
    whole = write(tmp_path / "whole", {f"a{n}": [int(n < 9)] for n in range(12)})
    (pair,) = report.report([whole, folder])["summary"]["comparisons"]
    assert pair["difference_range"] == pytest.approx([-2 / 12, 3 / 12])
    client = TestClient(create_app([folder, whole]), "http://127.0.0.1")
    listing = client.get("/runs").text
    ids = [part[:8] for part in listing.split('href="/runs/')[1:]]
    pages = (
        listing,
        client.get(f"/runs/{ids[0]}").text,
        client.get("/compare", params={"run": ids}).text,
    )
    assert all("0.583 to 1.000" in page for page in pages)


def test_agentbenchs_table_gives_the_range(tmp_path):
    write(tmp_path, {"dev-1": [1], "dev-2": [None]})
    episodes = [row | {"env": "os"} for row in report.report([tmp_path])["episodes"]]
    episodes += [rows.unfinished(f"dev-{n}", 0, {"env": "os"}) for n in (3, 4)]
    (line,) = report.sections({}, episodes)["sections"]["agentbench"]["rows"]
    assert line[2:4] == ["1 of 26, 1 errors, 2 unfinished", "25.0 to 100.0"]


BLANK = rows.summarise(harness.Trajectory(task="", env="e", task_hash="", seed=0))
TRIALS = st.lists(st.sampled_from([0, 0.5, 1, None]), min_size=1, max_size=3)


@settings(max_examples=40)
@given(st.lists(TRIALS, min_size=1, max_size=2), st.booleans())
def test_a_range_is_just_what_the_missing_episodes_could_make_of_a_figure(tasks, dependent):
    def totals(fill):
        scores = [(n, next(fill) if s is None else s) for n, some in enumerate(tasks) for s in some]
        made = [
            BLANK
            | {"task": n, "score": s, "dependent": dependent}
            | {"status": "error" if s is None else "scored"}
            for n, s in scores
        ]
        found = report._totals(made, [2])
        return {name: one["2"] if name.startswith("pass_") else one for name, one in found.items()}

    shown, holes = totals(itertools.repeat(None)), sum(some.count(None) for some in tasks)
    possible = [totals(iter(fill)) for fill in itertools.product((0, 1), repeat=holes)]
    for name in ("mean_score", "success_rate", "pass_at_k", "pass_hat_k"):
        if values := [one[name] for one in possible if one[name] is not None]:
            assert all(map(math.isclose, shown[f"{name}_range"], (min(values), max(values))))
