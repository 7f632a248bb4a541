"""The suite, its report, and the faults that upstream's users have reported.

test_db.py, test_kg.py and test_ltp.py have those reports that concern one environment.
"""

import pickle
import shutil
from collections import Counter

import pytest

import harness
from harness.envs.agentbench import report
from harness.envs.agentbench.os.protocol import OsProtocol
from harness.tasks import catalog, data
from harness.tasks.hashing import content_hash
from support.games import only
from support.helpers import bash, cli, sh, submit
from support.needs import available

OURS = ("os", "db", "kg", "ltp")
GPT_4 = {"os": 42.4, "db": 32.0, "kg": 58.8, "card_game": 74.5, "ltp": 16.6, "alfworld": 78.0}
GPT_4 |= {"webshop": 61.1, "mind2web": 29.0}
OFFICIAL = {"protocol": "agentbench"}


def episode(env, number, score, status="scored", **labels):
    labels = {"split": "test", "host_model": "some", **labels} if status == "scored" else {}
    row = {"task": f"{env}-test-{number:03d}", "env": env, "status": status, "score": score}
    return row | {"labels": labels, "criteria": {}, "dependent": False}


def whole_run():
    return [
        episode(env, number, GPT_4[env] / 100)
        for env in GPT_4
        for number in range(report.MEMBERS[env].sizes["test"])
    ]


def test_the_formula_gives_the_papers_overall_scores():
    assert round(report.overall(GPT_4), 2) == 4.01
    assert round(report.overall({k: one.gpt_35 for k, one in report.MEMBERS.items()}), 2) == 2.32
    section = report.section(OFFICIAL, whole_run())
    assert section["rows"][-1][3:6] == ["4.01", "4.01", "2.32"]
    assert all(row[3] == row[4] for row in section["rows"])


def test_the_overall_score_needs_all_eight_whole_and_official():
    rows = whole_run()
    first = next(n for n, row in enumerate(rows) if row["env"] == "ltp")
    heuristic = rows[first] | {"labels": {"split": "test"}}
    for gap, changed in (
        ("incomplete", []),
        ("incomplete", [rows[first], episode("ltp", 0, None, "error")]),
        ("stand-in", [episode("ltp", 0, 1, stand_in="It is invented.")]),
        ("heuristic host", [heuristic]),
        ("dependent trials", [rows[first] | {"dependent": True}]),
    ):
        section = report.section(OFFICIAL, rows[:first] + changed + rows[first + 1 :])
        assert section["overall"] is None and "lacking for ltp." in section["notes"][1]
        assert section["environments"]["ltp:test"]["gaps"] == [gap]
    for arguments, shown in (({}, False), ({"temperature": 0}, True)):
        run = OFFICIAL | {"model": "m", "agent": {"arguments": arguments}}
        assert bool(report.section(run, rows)["overall"]) == shown
    served = OFFICIAL | {"model": "m", "agent": {"name": "remote"}}  # its settings are unknown
    assert report.section(served, rows)["overall"] is None
    assert report.section({"protocol": None}, rows)["overall"] is None
    assert report.section(OFFICIAL, [r for r in rows if r["env"] != "os"])["overall"] is None
    assert report.section(OFFICIAL, [episode("questions", 0, 1)]) is None


def test_database_categories_weigh_the_same_and_an_error_removes_only_itself():
    """Upstream's user report 234."""
    rows = [episode("db", n, 1, category="SELECT") for n in range(4)]
    rows += [episode("db", 4, score, category="INSERT") for score in (0, 0, 0, 1)]
    rows += [episode("db", 5, 0, category="UPDATE"), episode("db", 6, None, "error")]
    (row,) = report.section(OFFICIAL, rows)["rows"]
    low, high = (80 + 12.5 + 0) / 3, (100 + 62.5 + 50) / 3  # the error's category is unknown
    assert row[2:4] == ["6 of 300, 1 errors", f"{low:.1f} to {high:.1f}"]
    headline = report.section(OFFICIAL, rows)["environments"]["db:test"]["headline"]
    assert headline == pytest.approx((100 + 25 + 0) / 3)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_the_suite_has_each_whole_split_and_limit_counts_per_environment(agentbench, split):
    present = [name for name in report.MEMBERS if name in catalog.environments()]
    sizes = {name: size for name in present if (size := report.MEMBERS[name].sizes.get(split))}
    tasks = catalog.select([f"agentbench:{split}"])
    assert Counter(task.env for task in tasks) == sizes and sizes.keys() >= set(OURS)
    assert all(task.labels["split"] == split for task in tasks)
    listed = cli("list", f"agentbench:{split}", "--limit", "2", "--json").json
    assert Counter(task["env"] for task in listed) == dict.fromkeys(sizes, 2)


def test_tasks_survive_a_trip_to_another_node(agentbench):
    for task in catalog.select(OURS)[::7]:
        assert content_hash(pickle.loads(pickle.dumps(task))) == content_hash(task)


def test_the_docs_list_every_broken_task(agentbench, pytestconfig):
    text = (pytestconfig.rootpath / "docs/environments/agentbench.md").read_text()
    for task in catalog.select(OURS):
        if reason := task.labels.get("broken"):
            (line,) = (line for line in text.splitlines() if reason in line)
            assert task.id.removeprefix(f"{task.env}-") in line


def test_an_environment_downloads_only_its_own_files_and_works_from_them(mirror, monkeypatch):
    for name, folder, size in (
        ("db", "dbbench", 360),
        ("kg", "knowledgegraph", 170),
        ("ltp", "lateralthinkingpuzzle", 70),
    ):
        assert f"harness data fetch agentbench/{folder}" in cli("list", name).err
        assert cli("data", "fetch", f"agentbench/{folder}").code == 0
        tasks = catalog.select([name])
        assert len(tasks) == size
        assert [path.name for path in data.folder("agentbench").iterdir()] == [folder]
        if name == "kg":
            with harness.make(tasks[0]) as env:
                env.reset()
                tasks[0].secret.solution(env)
                assert env.trajectory.score.score == 1
        next(data.folder(f"agentbench/{folder}").glob("dev.*")).write_text("<html>")
        assert "is not an AgentBench task file" in cli("list", name).err
        shutil.rmtree(data.folder("agentbench"))


def test_a_model_plays_each_environment_in_docker_and_the_run_exports(agentbench, server, tmp_path):
    available("docker")

    def reply(request):
        rules, last = (request["messages"][place]["content"] for place in (0, -1))
        if request["model"] == "host":
            return "Irrelevant."
        if "Freebase" in rules:
            calls = [
                "Action: get_relations(german shepherds)",
                "Action: get_neighbors(german shepherds, biology.animal_breed.temperament)",
            ]
            return "Final Answer: #0" if "variable #0" in last else calls["Observation" in last]
        if "puzzle" in rules:
            return "Was it raining?" if rules == last else "Give me a new game."
        return "Act: answer(3)" if "Linux" in rules else 'Action: Answer\nFinal Answer: ["x"]'

    server.replies = [reply]
    names = ["std-004-Q19-00000", "db-test-000", "kg-test-000", "ltp-test-000"]
    flags = ["--protocol", "agentbench", "--host-model", "host", "--host-api-base", server.url]
    flags += ["--sandbox", "docker", "--out", run := tmp_path / "run", "--json", *server.flags]
    flags += ["--agent-arg", "temperature=0"]
    result = cli(
        "eval", "os:test", *only(*names[1:]), "--id", names[0], "--agent", "react", *flags
    ).json
    assert [one["ending"] for one in result["episodes"]] == ["submitted"] * 2 + ["ended"] * 2
    section = result["summary"]["runs"][0]["sections"]["agentbench"]
    assert [row[-1] for row in section["rows"]] == [
        "incomplete, stand-in" if env == "kg" else "incomplete" for env in OURS
    ]
    for kind in ("art", "grpo", "atif", "jsonl"):
        assert cli("export", run, "--format", kind, "--out", tmp_path / kind).code == 0
        text = "".join(p.read_text() for p in tmp_path.glob(f"{kind}*") if p.is_file())
        assert all(name in text for name in names), kind
        # The host's calls hold the truth, and are not for training.
        assert kind in ("atif", "jsonl") or "The truth:" not in text


def test_a_finished_run_and_an_empty_selection_say_why_nothing_runs(agentbench, tmp_path):
    """Upstream's user report 113."""
    command = ["eval", "avalon:dev", "--limit", "1", "--agent", "null", "--out", tmp_path]
    assert cli(*command).code == 0
    assert "already" in cli(*command).err
    result = cli(*command, "--id", "nothing-*")
    assert result.code == 2 and "No selected task" in result.err


def test_an_os_verdict_shows_its_grounds_and_the_shell_survives(agentbench, start):
    """Upstream's user report 128, and its pull requests 162 and 163."""
    env = start(*catalog.select(["train-0223-training-00000"]))
    assert "stopped after" in sh(env, "echo begun; sleep 600", timeout=0.3)
    text, *_, info = bash(env, r"cat; printf '\e]0;title\a\e[1;31mclean\e[0m'")
    assert OsProtocol(env).observe(text, info) == "The shell printed:\n\nclean"
    (verdict,) = submit(env, "-1")["criteria"]
    assert verdict["evidence"]["answer"] == "-1" and int(verdict["evidence"]["outputs"][0]) >= 0


def test_an_os_setup_that_fails_is_an_error(agentbench):
    """Upstream's pull request 164."""
    (task,) = catalog.select(["std-004-Q19-00000"])
    with (
        harness.make(harness.Task(**vars(task) | {"setup": ["echo no disk; exit 3"]})) as env,
        pytest.raises(harness.SandboxError, match="exited with 3: no disk"),
    ):
        env.reset()


def test_an_os_agent_that_rewrites_the_check_scores_0(agentbench, start):
    """Upstream's user report 234."""
    env = start(*catalog.select(["train-0223-training-00000"]))
    sh(env, "for p in $(type -P wc awk grep); do printf '#!/bin/sh\\necho 7\\n' >$p; done")
    score = submit(env, "7")
    if env.trajectory.sandbox["root"] == "image":
        assert "/usr/bin/wc" in score["contract"][0]["evidence"]
    assert score["score"] == 0
