"""`harness sweep`, and choosing tasks by their outcome in an earlier run."""

import shlex

import pytest

import harness
from harness.reports import sweeps
from harness.runs import outcomes
from support.helpers import cli, question
from support.manual import blocks
from support.stored import write

GRID = """
tasks: bank
sandbox: embedded
workers: 1
max_cost: 1.5
api_base: {url}
models: [weak, {{model: strong, name: best}}]
agents: [react, null]
prompts: {{terse: {{file: terse.txt}}}}
settings: {{temperature: {temperatures}, top_p: 9e-1}}
"""


def test_a_grid_shares_its_cost_limit_resumes_and_grows(tmp_path, server):
    question(tmp_path / "bank")
    (tmp_path / "terse.txt").write_text("Be terse.")
    server.replies = [lambda sent: f"Final Answer: {42 if 'strong' in sent['model'] else 41}"]
    server.usage = {"cost": 1}

    def sweep(temperatures, *flags):
        (file := tmp_path / "grid.yaml").write_text(
            GRID.format(url=server.url, temperatures=temperatures)
        )
        return cli("sweep", file, "--out", tmp_path / "out", *flags)

    assert "5 cells, 5 episodes" in sweep([0, 1], "--dry-run").out
    assert not (tmp_path / "out").exists()
    stopped = sweep([0, 1])
    assert "Stopped at --max-cost, with $2 spent" in stopped.err and len(server.requests) == 2
    # A cell that has left the grid still counts toward the limit.
    assert "$2 spent" in sweep(0).err and len(server.requests) == 2
    document = sweep([0, 1], "--max-cost", 9, "--json").json
    sent = [(one["model"].split("/")[-1], one["temperature"]) for one in server.requests]
    assert sent == [("weak", 0), ("weak", 1), ("strong", 0), ("strong", 1)]
    assert all(one["top_p"] == 0.9 and "Be terse." in str(one) for one in server.requests)
    table = sweeps.table(tmp_path / "out")
    assert document["sweep"] == table | {"cells": document["sweep"]["cells"]}
    assert [cell["totals"]["mean_score"] for cell in table["cells"]] == [0, 0, 0, 1, 1]
    assert [cell["comparison"]["family"] for cell in table["cells"][1:]] == [4] * 4
    assert document["summary"]["mean_score"] is None and document["summary"]["cost"] == 4
    assert [one.score.score for one in harness.load_run(table["cells"][-1]["run"])] == [1]
    lines = cli("report", tmp_path / "out").out.splitlines()
    assert len(lines) <= 12 and max(map(len, lines)) <= 130
    assert "corrected for 4 comparisons" in lines[-2] and "cost $4.0000 of $9" in lines[-1]
    (tmp_path / "terse.txt").write_text("Be brief.")
    assert "has the agent" in sweep([0, 1]).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agnets: [oracle]", "unknown key 'agnets'. Did you mean 'agents'?"),
        ("agents: oracle\nlimt: 1", "Did you mean 'limit'?"),
        ("agents: react\nmodels: [{model: m, api_bas: x}]", "'api_bas' in models. Did you mean"),
        ("agents: react\nmodels: m\nsettings: {temprature: [0]}", "Did you mean 'temperature'?"),
        ("agents: oracle\nagents: react", "repeats the key agents"),
        ("agents: [oracle", "not valid YAML"),
        ("agents: []", "agents: "),
        ("agents: oracle\ntrials: yes", "trials: "),
        ("agents: oracle\nlimit: 0", "limit takes what --limit does"),
        ("agents: oracle\nseeds: 9-1", "rising range"),
        ("agents: react", "needs the key models"),
        ("agents: react\nmodels: [m, m]\napi_base: http://127.0.0.1:1", "Two cells are both"),
        ("agents: react\nsettings: {api_key: sk-hunter2}", "may be committed"),
        ("agents: react\nmodels: {model: m, api_key_env: UNSET_KEY}", "UNSET_KEY is not set"),
        ("agents: {agent: react, settings: {a: 1}}\nsettings: {a: 2}", "two places"),
        ("agents: react\nprompts: {a: {file: gone}}", "Cannot read the prompt a"),
        (f"agents: react\nsettings: {{a: {[*range(101)]}}}", "at most 100"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_refused_before_a_folder_is_made(tmp_path, text, message):
    (tmp_path / "grid.yaml").write_text(f"tasks: samplemath:single\n{text}")
    result = cli("sweep", tmp_path / "grid.yaml", "--out", tmp_path / "out")
    assert (result.code, result.err.count("\n")) == (2, 1) and message in result.err
    assert "hunter2" not in result.err and not (tmp_path / "out").exists()


@pytest.fixture
def earlier(tmp_path):
    scores = [[1, 1], [0, 0], [0, 1], [0.2, 0.6], [1, None]]
    instances = {("samplemath-single-1", seed): some for seed, some in enumerate(scores)}
    return write(tmp_path / "earlier", instances | {"samplemath-single-2": [1, 1]})


def test_instances_are_chosen_by_outcome(earlier):
    wanted = {"solved": [0, 4], "unsolved": [1, 3], "failed": [1, 2, 3], "mixed": [2]}
    wanted |= {"varied": [2, 3], "missing": [4], "mixed,missing": [2, 4]}
    for outcome, seeds in wanted.items():
        assert outcomes.choose(earlier, [outcome]).seeds["samplemath-single-1"] == seeds
    assert "Did you mean 'mixed'" in cli("list", "--from", earlier, "--outcome", "mixd").err
    assert "needs --from" in cli("list", "samplemath", "--outcome", "mixed").err


def test_just_those_instances_are_played_again(earlier, tmp_path):
    flags = ["--agent", "null", "--sandbox", "embedded", "--out", tmp_path / "again", "--json"]
    rows = cli("eval", "samplemath", "--from", earlier, "--outcome", "varied", *flags).json
    assert [(row["task"][-1], row["seed"]) for row in rows["episodes"]] == [("1", 2), ("1", 3)]
    listed = cli("list", "--from", tmp_path / "again", "--outcome", "failed", "--json").json
    assert [row["id"] for row in listed] == ["samplemath-single-1"]
    assert "No task in" in cli("list", "--from", tmp_path / "again", "--outcome", "solved").err
    chosen = {"from_run": earlier, "outcome": "mixed", "out": tmp_path / "third"}
    results = harness.evaluate("samplemath", "null", sandbox="embedded", **chosen)
    assert [row["seed"] for row in results.episodes] == [2]


def test_the_manuals_examples(tmp_path, server, monkeypatch):
    page = "docs/reference/experiments.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")  # so the sandbox is embedded
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, server.url)
    server.replies, server.usage = ["Final Answer: done"], {"cost": 0.01}
    grid = blocks(page, "yaml")[0].replace("http://127.0.0.1:8000/v1", server.url)
    (tmp_path / "sweep.yaml").write_text(grid)
    lines = "".join(blocks(page, "bash")).splitlines()
    results = [cli(*shlex.split(line)[1:]) for line in lines]
    assert [one.code for one in results] == [0] * 6
    seeds, sweep, report, again, rescored, compared = (one.out for one in results)
    assert "Passed 6 of 6" in seeds and "Passed 0 of 6" in again
    assert sweep == report and "cost $0.0800 of $5" in sweep
    assert "6 are the same" in rescored and "a difference of +0.000" in compared
