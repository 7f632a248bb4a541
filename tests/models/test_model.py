"""Calls to a model: retries, refusals, keys and cost."""

import threading
import time

import pytest

import harness
from support.helpers import cli

KEY = "sk-very-secret-key-0123456789"


def test_an_outage_is_retried_then_an_error_and_a_resume_mends_it(
    run, server, no_waits, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-key")
    server.replies = [(503, "down for sk-very-secret-key")]
    result = run("react", *server.flags)
    (episode,) = result.json["episodes"]
    assert (result.code, episode["status"], episode["score"], len(server.requests)) == (
        1,
        "error",
        None,
        3,
    )
    assert "down for [key]" in episode["reason"] and result.json["summary"]["mean_score"] is None
    server.replies = [(429, "slow down"), "Final Answer: 42"]
    assert [one["score"] for one in run("react", *server.flags).json["episodes"]] == [1]


def test_a_wrong_key_stops_the_run(run, server):
    server.replies = [(401, "bad key")]
    result = run("react", *server.flags, "--trials", 20, "--workers", 1)
    assert (result.code, len(server.requests)) == (2, 1) and "check its name and key" in result.err


def test_a_reply_without_choices_is_retried(run, server, no_waits):
    server.choices = lambda choice: [choice] * (len(server.requests) > 1)
    assert run("react", *server.flags).json["summary"]["mean_score"] == 1
    assert len(server.requests) == 2


@pytest.mark.parametrize("fields", [{"finish_reason": "error"}, {"error": {"message": "lost"}}])
def test_a_failure_inside_a_200_is_an_error(run, server, no_waits, fields):
    server.replies, server.choices = [""], lambda choice: [choice | fields]
    (episode,) = run("react", *server.flags).json["episodes"]
    assert (episode["status"], len(server.requests)) == ("error", 3)


def test_a_quota_that_passes_is_waited_for_and_half_a_character_is_survived(run, server, no_waits):
    quota = 429, "You exceeded your current quota. Please retry in 2s."
    server.replies = [quota, "```bash\necho \ud83d\n```", "Final Answer: 42"]
    assert run("react", *server.flags).json["summary"]["mean_score"] == 1


def test_max_cost_refuses_a_server_that_counts_no_tokens(run, server):
    server.replies = ["hm"]
    server.usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    result = run("react", *server.flags, "--max-cost", 5, "--agent-arg=input_cost_per_token=1")
    assert result.code == 2 and "no token counts" in result.err


def test_waits_grow_and_obey_retry_after(server, monkeypatch):
    waits, sleep, caller = [], time.sleep, threading.current_thread()
    monkeypatch.setattr(
        time,
        "sleep",
        lambda s: waits.append(s) if threading.current_thread() is caller else sleep(s),
    )
    server.replies = [(503, "down"), (503, "down"), (429, "slow", {"Retry-After": "50"}), "ok"]
    assert harness.Model("m", server.url).complete([{"role": "user", "content": "?"}]).text == "ok"
    assert 1 <= waits[0] < 2 <= waits[1] < 3 and waits[2:] == [50]


def test_waiting_out_a_rate_limit_is_not_the_agents_time(server):
    task = harness.Task(id="t", prompt="?", limits=harness.Limits(seconds=600))
    with harness.make(task, "embedded") as env:
        env.reset()
        server.replies = [(429, "slow", {"Retry-After": "1.5"}), "ok"]
        call = harness.Model("m", server.url).complete([{"role": "user", "content": "?"}])
        assert call.waited >= 1.5
        env.episode.set_clock(599)
        time.sleep(1.1)
        env.record(call)
        assert env.step({"tool": "submit"})[4]["ending"] == "submitted"


@pytest.mark.parametrize(
    "refusal", [(401, "revoked"), (402, "pay"), (429, "You exceeded your current quota")]
)
def test_a_key_that_fails_mid_episode_stops_the_run(run, server, refusal):
    server.replies = ["```bash\ntrue\n```", refusal]
    result = run("react", *server.flags, "--trials", 5, "--workers", 1)
    assert (result.code, len(server.requests)) == (2, 2) and "was refused" in result.err


def test_keys_reach_no_store_export_or_message(run, server, tmp_path, no_waits):
    server.replies = [f"Your key is {KEY}.", (500, f"bad {KEY} and header-secret-0123456789")]
    header = '--agent-arg=extra_headers={"X-Token": "header-secret-0123456789"}'
    address = server.url.replace("//", "//user:hunter2hunter2@")
    result = run(
        "reflexion",
        "--model",
        "m",
        "--api-base",
        server.url,
        f"--agent-arg=api_key={KEY}",
        header,
        f"--agent-arg=reflection_api_base={address}",
    )
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert server.headers[0]["X-Token"] == "header-secret-0123456789"
    cli("export", tmp_path / "run", "--format", "jsonl", "--out", tmp_path / "out")
    everything = (
        (tmp_path / "run/run.db").read_text("latin-1")
        + (tmp_path / "out").read_text()
        + result.out
        + result.err
    )
    assert "Your key is [key]" in everything
    assert not [one for one in (KEY, "header-secret", "hunter2") if one in everything]


@pytest.mark.parametrize(
    ("model", "usage", "flags", "cost"),
    [
        ("scripted", {}, [], None),
        ("scripted", {"cost": 0.25}, [], 0.25),
        ("gpt-4o-2024-08-06", {}, [], 100 * 2.5e-6 + 10 * 1e-5),
        ("scripted", {}, ["input_cost_per_token=0.001", "output_cost_per_token=0.01"], 0.2),
    ],
)
def test_cost_comes_from_the_reply(run, server, tmp_path, model, usage, flags, cost):
    server.usage = usage
    settings = [f"--agent-arg={flag}" for flag in flags]
    summary = run("react", "--model", model, "--api-base", server.url, *settings).json["summary"]
    assert next(harness.load_run(tmp_path / "run")).model_calls[0].cost == pytest.approx(cost)
    assert (summary["cost"], summary["unpriced_calls"]) == (pytest.approx(cost), cost is None)
    assert "input_cost_per_token" not in server.requests[0]


def test_max_cost_stops_without_a_0_and_holds_across_resumes(run, server):
    server.usage = {"cost": 1}
    server.replies = [lambda request: "Final Answer: 42" if len(request["messages"]) > 2 else "hm"]
    flags = [*server.flags, "--trials", 3, "--workers", 1, "--max-cost"]
    result = run("react", *flags, 3)
    summary = result.json["summary"]
    assert "Stopped at --max-cost" in result.err and len(server.requests) == 3
    assert [
        summary[key]
        for key in ("scored", "mean_score", "errors", "unfinished", "cost", "lost_cost")
    ] == [1, 1, 0, 2, 2, 1]
    assert run("react", *flags, 3, "--strict").code == 1 and len(server.requests) == 3
    assert run("react", *flags, 100).json["summary"]["scored"] == 3


def test_max_cost_refuses_a_model_without_a_price(run, server):
    server.replies = ["hm"]
    result = run("react", *server.flags, "--max-cost", 5)
    assert (result.code, len(server.requests)) == (2, 1) and "no price is known" in result.err
