"""Which episodes an export holds, and in which groups: runs, seeds, filters and forks."""

import contextlib
import itertools
import json
import sqlite3
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.runs.store import Store
from harness.server.recorded import Recorded
from harness.training import forks, save_run
from harness.training.instances import Trial
from harness.trajectory import ForkPoint
from support.exported import asked, episode, exported, user
from support.helpers import bash, cli, graded, submit
from support.paths import TESTS
from support.stored import write


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    first = {("gen", 0): [1, 0], ("gen", 1): [1, 1], ("gen", 2): [0.5, 0, None], "fixed": [0]}
    write(top / "a", first, model="m")
    write(top / "b", {("gen", 1): [0], ("gen", 3): [1], "fixed": [1]}, model="m")
    write(top / "other", {("gen", 0): [1]}, model="n")
    write(top / "regraded", {("gen", 0): [1]}, model="m", digest="new")
    return top


def rewards(lines):
    return [(line["task"], line["seed"], line["rewards"]) for line in lines]


def test_a_group_is_an_instance_as_one_policy_played_it(runs):
    summary, lines = exported([runs / name for name in ("a", "b", "other", "regraded")], "grpo")
    assert rewards(lines) == [
        ("gen", 0, [1, 0]),
        ("gen", 1, [1, 1, 0]),
        ("gen", 2, [0.5, 0]),
        ("fixed", 0, [0, 1]),
        ("gen", 3, [1]),
        ("gen", 0, [1]),
        ("gen", 0, [1]),
    ]
    a, b, *_ = (run["id"] for run in summary["runs"])
    assert [(one["run"], one["trial"]) for one in lines[1]["rollouts"]] == [(a, 0), (a, 1), (b, 0)]
    assert [line["model"] for line in lines[-2:]] == ["n", "m"]
    assert "its own model, of m, n" in summary["warnings"][-1]
    assert (summary["groups"], summary["scored"], summary["filtered"]) == (7, 12, 0)


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("", [1, 0, 1, 1, 0.5, 0, None, 0]),
        ("--min-score 0.5", [1, 1, 1, 0.5]),
        ("--min-score 0", [1, 0, 1, 1, 0.5, 0, 0]),
        ("--max-score 0.5", [0, 0.5, 0, 0]),
        ("--min-pass-rate 0.5", [1, 0, 1, 1]),
        ("--max-pass-rate 0", [0.5, 0, None, 0]),
        ("--max-pass-rate 0.5 --min-score 1", [1]),  # the rate is that of all its trials
        ("--drop-equal", [1, 0, 0.5, 0, None]),
        ("--drop-equal --min-score 1", [1]),
    ],
)
def test_filters(runs, flags, kept):
    summary, lines = exported([runs / "a"], "jsonl", *flags.split())
    assert [line["reward"] for line in lines] == kept and summary["filtered"] == 8 - len(kept)


def test_advantages_are_those_of_the_rewards_that_a_line_has(runs):
    summary, (line,) = exported([runs / "a"], "grpo", "--max-score", 0.5, "--drop-equal")
    assert (line["rewards"], line["errors"], summary["filtered"]) == ([0.5, 0], [], 6)
    assert line["advantages"] == pytest.approx([0.707, -0.707], abs=1e-3)
    assert "compare only" in summary["warnings"][-1]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--format dpo", 2, "choose from art, grpo, sft"),
        ("--format sft --min-score 50", 2, "--min-score must be from 0 to 1"),
        ("--format sft --max-pass-rate nan", 2, "--max-pass-rate must be from 0 to 1"),
        ("--format sft --min-score 1 --max-score 0", 2, "nothing would be left"),
        ("--format sft --demonstrate-as planner", 2, "toolcalling or react"),
        ("--format grpo --prompt-completion", 2, "are for --format sft"),
        ("--format grpo a/../a", 2, "hold the same episodes"),
        ("--format grpo missing", 2, "not a run folder"),
        ("--format grpo --min-pass-rate 0.6 --max-pass-rate 0.9", 1, "left out 8 episodes"),
    ],
)
def test_bad_calls(runs, monkeypatch, tmp_path, flags, code, message):
    monkeypatch.chdir(runs)
    result = cli("export", "a", "--out", tmp_path / "out", *flags.split())
    assert result.code == code and message in result.err + result.out
    assert (tmp_path / "out").exists() == (code == 1)


def test_runs_of_the_first_release_pool_and_export_in_every_format(tmp_path):
    for folder in (folders := [tmp_path / "one", tmp_path / "two"]):
        folder.mkdir()
        with contextlib.closing(sqlite3.connect(folder / "run.db")) as database:
            database.executescript((TESTS / "samples/run-format-1.sql").read_text())
    found = {form: exported(folders, form)[1] for form in ("grpo", "art", "sft", "atif", "jsonl")}
    assert [len(lines) for lines in found.values()] == [1, 1, 2, 2, 2]
    assert len({one["run"] for one in found["grpo"][0]["rollouts"]}) == 2


def say(env, history, text):
    """Records a reply, whose one token is its text's first letter."""
    env.record(call := asked(history, text, ids=True))
    return [*history, call.message, user("ok")]


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    """a, then b (1) or c; and after c, d (1) or e (0). Apart from these, z (0)."""
    task = harness.Task(id="t", prompt="?", secret=graded())
    with harness.make(task, sandbox="embedded") as env:
        env.reset(seed=7)
        history = say(env, [user("?")], "a")
        bash(env, "true")
        (branch,) = env.fork(1)
        with branch:
            say(env, history, "b"), submit(env, "42")
            history = say(branch, history, "c")
            bash(branch, "true")
            played = [env.trajectory]
            for twig, text, answer in zip(branch.fork(2), "de", ["42", "0"], strict=True):
                with twig:
                    say(twig, history, text), submit(twig, answer)
                    played.append(twig.trajectory)
            top = tmp_path_factory.mktemp("forks")
            with pytest.raises(harness.UsageError, match="has not ended"):
                save_run(top / "tree", [*played, branch.trajectory])
        save_run(top / "tree", played)
        env.reset(seed=7)
        say(env, [user("?")], "z"), submit(env, "0")
        save_run(top / "more", played), save_run(top / "more", [env.trajectory])
    return top


def trained(line):
    """Each rollout's trained tokens, and its reward."""
    return {
        "".join(
            chr(token)
            for one in rollout["sequences"]
            for token, mask in zip(one["token_ids"], one["loss_mask"], strict=True)
            if mask
        ): rollout["reward"]
        for rollout in line["rollouts"]
    }


def test_forks_are_compared_from_where_they_part(forked):
    summary, (early, late) = exported([forked / "tree"], "grpo", "--strict")
    assert (trained(early), trained(late)) == ({"b": 1, "c": 0.5}, {"d": 1, "e": 0})
    assert [one["content"] for one in late["prompt"]] == ["?", "a", "ok", "c", "ok"]
    assert [one["ending"] for one in early["rollouts"]] == ["submitted", "forked"]
    counts = [summary[name] for name in ("scored", "fork_groups", "trainable_tokens", "filtered")]
    assert counts == [3, 2, 4, 0] and not summary["warnings"]
    _, (root, *others) = exported([forked / "more"], "grpo")
    assert (trained(root), root["fork"], len(others)) == ({"z": 0, "a": 0.75}, None, 2)


def test_no_format_trains_what_forks_share_twice(forked):
    def replies(messages):
        return "".join(one["content"] for one in messages if one["role"] == "assistant")

    run = [forked / "more"]
    summary, rows = exported(run, "sft")
    assert [replies(row["messages"]) for row in rows] == ["ab", "z"]
    assert "2 forks are left out" in summary["warnings"][0]
    rows = exported(run, "sft", "--prompt-completion")[1]
    pairs = [(replies(row["prompt"]), replies(row["completion"])) for row in rows]
    assert pairs == [("", "ab"), ("a", "cd"), ("ac", "e"), ("", "z")]
    choices = [
        one["message"]["content"]
        for group in exported(run, "art")[1]
        for trajectory in group["trajectories"]
        for one in trajectory["messages_and_choices"]
        if "message" in one
    ]
    steps = [step for document in exported(run, "atif")[1] for step in document["steps"]]
    own = [s["message"] for s in steps if s["source"] == "agent" and "is_copied_context" not in s]
    assert sorted(choices) == sorted(own) == list("abcdez")


def test_forks_without_model_calls_have_their_shared_steps_as_the_prompt(tmp_path):
    task = harness.Task(id="t", prompt="?", secret=graded())
    with (
        harness.make(task, sandbox="embedded") as env,
        Store(tmp_path / "run", write=True) as store,
    ):
        fixed = {"agent": {"name": "remote"}, "model": None, "protocol": None, "seed": 0}
        store.plan(fixed, [], {"t": "h"}, 3)
        trials = itertools.count()
        parent = Recorded(env, store, lambda trajectory: next(trials))  # as the server does
        parent.reset(0, {})
        bash(parent, "echo shared")
        for branch, answer in zip([parent, *parent.fork(1)], ["42", "0"], strict=True):
            submit(branch, answer)
    summary, (line,) = exported([tmp_path / "run"], "grpo")
    assert [one["content"] for one in line["prompt"]] == ["?", "", "shared\n"]
    assert (line["rewards"], line["fork"]["events"], len(summary["warnings"])) == ([1, 0], 1, 1)


def test_a_saved_run_is_a_run(forked, runs):
    stored = list(harness.load_run(forked / "more"))
    assert [(one.trial, one.dependent) for one in stored] == [*enumerate([True] * 3 + [False])]
    assert cli("report", forked / "more", "--json").json["summary"]["mean_score"] == 0.5
    for folder, episodes, names, message in [
        (runs / "a", stored, {}, "did not write"),
        (forked / "more", stored, {"model": "another"}, "has the model"),
        (forked / "more", [stored[0].model_copy(update={"task_hash": "x"})], {}, "has changed"),
        (forked / "more", [json], {}, "not a module"),
    ]:
        with pytest.raises(harness.UsageError, match=message):
            save_run(folder, episodes, **names)
    assert list(harness.load_run(forked / "more")) == stored


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=14),
    st.lists(st.sampled_from([0, 0.5, 1, None, "dropped"]), min_size=16, max_size=16),
)
def test_in_any_tree_a_call_is_trained_at_most_once_among_its_equals(moves, scores):
    paths = [([], []), ([], [])]  # each episode's calls and fork points
    for number, (which, fork) in enumerate(moves):
        calls, points = paths[which % len(paths)]
        if not fork:
            calls.append(asked([user(one.text) for one in calls], str(number)))
            continue
        if not points or points[-1].events < len(calls):
            points.append(ForkPoint(id=str(number), events=len(calls)))
        paths.append((list(calls), list(points)))
    trials = [
        Trial(episode(calls, score, forks=points), {})
        for (calls, points), score in zip(paths, scores, strict=False)
        if score != "dropped"
    ]
    seen, ended = [], 0
    for group in forks.groups(trials):
        members = [one for one, _ in group.trials if one.reward is not None]
        ended += sum(one.ending != forks.STEM for one, _ in group.trials)
        seen += [call.text for one in members for call in one.model_calls]
        assert len({str(one.events[0].request) for one in members if one.events}) <= 1
        assert len(members) > 1 or not group.fork
        for stem in (one for one in members if one.ending == forks.STEM):
            last = stem.events[-1]
            onward = [one.reward for one, _ in trials if last in one.events]
            known = [reward for reward in onward if reward is not None]
            assert min(known) <= stem.reward <= max(known)
            assert len(known) > 2 or stem.reward == fmean(known)
    counted = [one for one, _ in trials if one.reward is not None]
    everywhere = {call.text for one in counted for call in one.model_calls}
    untrained = everywhere - set(seen)
    assert len(seen) == len(set(seen)) and ended == len(trials)
    assert all(untrained <= {call.text for call in one.model_calls} for one in counted)
