"""`harness rescore`: today's grade for a stored episode, or a flag."""

import json

import pytest

import harness
from harness.runs import divergence
from harness.runs.store import Store
from harness.trajectory import Step
from support.helpers import agent_file, checklist, cli, question

AGENT = """
import os
open(os.environ["PLAYED"], "a").write("x")
env.reset()
commands = {"noisy": "cat /proc/sys/kernel/random/uuid", "messy": "head -c 16 /dev/urandom > it"}
env.step({"tool": "bash", "args": {"command": commands.get(context.task, "cat in.txt")}})
env.step({"tool": "submit", "args": {"answer": "42"}})
"""


def by_task(result):
    return {row["task"]: row for row in result.json["episodes"]}


def test_a_mended_grader_is_applied_and_another_replay_is_flagged(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYED", str(played := tmp_path / "played"))
    bank, old, new = (tmp_path / name for name in ("bank", "old", "new"))
    for name in ("mended", "noisy", "messy", "reworded", "refilled"):
        question(bank, name, files={"in.txt": "6"}, **checklist("answer_number", 41))
    cli("eval", bank, "--agent", agent_file(tmp_path, AGENT), "--sandbox", "embedded", "--out", old)
    before = (old / "run.db").read_bytes()
    for name in ("mended", "noisy", "messy"):
        question(bank, name, files={"in.txt": "6"})
    question(bank, "reworded", files={"in.txt": "6"}, human_prompt_seed="What is 21 times 2?")
    question(bank, "refilled", files={"in.txt": "7"})
    assert "--tasks" in cli("rescore", old, "--out", new, "--tasks", "samplemath").err

    result = cli("rescore", old, "--out", new, "--json")
    rows, changes = by_task(result), result.json["summary"]["runs"][0]["rescored"]
    assert (rows["mended"]["score"], changes["raised"], changes["flagged"]) == (1, 1, 4)
    causes = {"noisy": "step 1", "messy": "file 'it'", "reworded": "prompt", "refilled": "input"}
    for name, cause in causes.items():
        assert rows[name]["score"] is None and cause in rows[name]["reason"]
    assert result.code == 1 and changes["criteria"] == {"it": 1}
    assert "1 score rose, 0 fell" in cli("report", new).out
    summary = cli("report", old, new, "--json").json["summary"]
    assert (summary["comparisons"][0]["difference"], summary["mean_score"]) == (1, None)
    cli("export", new, "--format", "grpo", "--out", tmp_path / "groups")
    assert json.loads((tmp_path / "groups").read_text())["rewards"] == [1]

    rows = by_task(cli("rescore", old, "--out", new, "--allow-drift", "--json"))
    assert rows["noisy"]["score"] == 1 and "other outputs" in rows["noisy"]["unofficial"]
    assert rows["reworded"]["score"] is None and not rows["mended"]["unofficial"]
    seen = [[t.steps[0].observation for t in harness.load_run(one)] for one in (old, new)]
    assert seen[0] == seen[1] and played.read_text() == "x" * 5
    assert "folder of its own" in cli("rescore", old, "--out", old).err
    assert "holds another run" in cli("rescore", new, "--out", old).err
    assert (old / "run.db").read_bytes() == before


def test_a_ruling_stands_only_for_the_criterion_that_it_was_given_on(tmp_path, server, monkeypatch):
    def judged(criterion):
        item = {"id": "style", "criterion": criterion, "verify": "llm_binary_judge"}
        return question(tmp_path, scoring_checklist=[item], reference_answers=[])

    def rescore(out, *flags):
        return by_task(cli("rescore", tmp_path / "old", "--out", tmp_path / out, "--json", *flags))[
            "q"
        ]

    monkeypatch.setenv("MAT_BENCH_LLM_BASE_URL", server.url)
    server.replies = [
        lambda sent: json.dumps(
            {"reason": "So.", "verdict": "FAIL" if "stern" in sent["model"] else "PASS"}
        )
    ]
    flags = ["--sandbox", "embedded", "--out", tmp_path / "old", "--llm-judge", "kind"]
    assert cli("eval", judged("It is polite."), "--agent", "oracle", *flags).code == 0
    assert rescore("same")["score"] == 1 and len(server.requests) == 1
    judged("It is brief.")
    assert "pass --llm-judge" in rescore("flagged")["reason"]
    assert rescore("stern", "--llm-judge", "stern")["score"] == 0
    (episode,) = harness.load_run(tmp_path / "stern")
    assert [call.request["model"].split("/")[-1] for call in episode.model_calls] == ["stern"]


def test_seeds_and_unfinished_episodes_carry_over(tmp_path):
    task, old = "samplemath-single-1", tmp_path / "old"
    harness.evaluate(task, "oracle", seeds=[3, 4], sandbox="embedded", out=old)
    with Store(old, write=True) as store:
        store.plan({}, [], {task: store.hashes()[task]}, 2, seeds={task: [4]})
    document = cli("rescore", old, "--out", tmp_path / "new", "--json").json
    assert [(row["instance"], row["score"]) for row in document["episodes"]] == [(3, 1), (4, 1)]
    assert [(row["seed"], row["trial"]) for row in document["unfinished"]] == [(4, 1)]


@pytest.mark.parametrize(
    ("was", "now", "differs"),
    [
        ("-rw-r--r-- 1 a a 3 Jan  9 23:59 x", "-rw-r--r-- 1 a a 3 Feb 10 00:00 x", False),
        ("Modify: 2027-01-09 23:59:01.123456789", "Modify: 2027-02-10 00:00:02.5", False),
        ("-rw-r--r-- 1 a a 3 Jan  9 23:59 x", "-rw-r--r-- 1 a a 4 Jan  9 23:59 x", True),
        ("ratio 10:20", "ratio 10:21", True),
    ],
)
def test_only_the_time_of_day_may_differ(was, now, differs):
    def episode(text):
        step = Step(action={"tool": "bash"}, observation=text, started=0, seconds=0)
        return harness.Trajectory(task="t", env="e", task_hash="", seed=0, events=[step])

    assert bool(divergence.drift(episode(was), episode(now))) == differs
