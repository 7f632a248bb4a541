"""The command line: runs, resume, agents and bad input."""

import json
import re
import sqlite3
import subprocess
import sys

import pytest

import harness
from support.helpers import agent_file, checklist, cli, question
from support.paths import TESTS

SUBMIT = 'env.step({"tool": "submit", "args": {"answer": "42"}})'


def test_a_users_agent_sees_its_earlier_trials_and_may_print(run, tmp_path):
    body = """
    print("thinking")
    answer = 40 + len(context.earlier)
    env.step({"tool": "submit", "args": {"answer": answer}})
    """
    result = run(agent_file(tmp_path, body), "--trials", 3, "--workers", 3)
    assert [(one["trial"], one["score"]) for one in result.json["episodes"]] == [
        (0, 0),
        (1, 0),
        (2, 1),
    ]


@pytest.mark.parametrize(
    ("body", "status", "score"),
    [
        ("env.reset(); 1 / 0", "error", None),
        ("raise SystemExit", "error", None),
        (f"{SUBMIT}; 1 / 0", "scored", 1),
        (f'env.step({{"tool": "submit"}}); env.reset(); {SUBMIT}', "scored", 0),
        ("pass", "scored", 0),
    ],
)
def test_an_agents_misbehaviour(run, tmp_path, body, status, score):
    (episode,) = run(agent_file(tmp_path, body)).json["episodes"]
    assert (episode["status"], episode["score"]) == (status, score)
    assert status == "scored" or "agent.py:3" in episode["reason"]


def test_an_agent_may_be_async(run, tmp_path):
    name = agent_file(tmp_path, "await " + SUBMIT.replace("step", "astep"))
    (path := tmp_path / "agent.py").write_text(path.read_text().replace("def run", "async def run"))
    assert run(name).json["episodes"][0]["score"] == 1


def test_our_fault_is_retried_a_bounded_number_of_times(run, tmp_path, no_waits):
    question(tmp_path, setup="exit 3")
    result = run("null")
    assert (result.code, [one["status"] for one in result.json["episodes"]]) == (1, ["error"])
    assert sqlite3.connect(tmp_path / "run/run.db").execute(
        "SELECT count(*) FROM attempts"
    ).fetchone() == (3,)


def test_resume_runs_only_what_is_missing_and_refuses_another_kind_of_run(run, tmp_path):
    first = run("oracle").json["episodes"]
    second = run("oracle", "--trials", 2)
    assert "Running 1 episode " in second.err and second.json["episodes"][:1] == first
    assert cli("report", tmp_path / "run", "--json").json == second.json
    assert "the agent" in run("null").err and "the seed" in run("oracle", "--seed", 1).err
    assert "the model" in run("oracle", "--model", "m", "--api-base", "http://127.0.0.1:1").err
    (tmp_path / "q/in.txt").write_text("7")
    refused = run("oracle")
    assert refused.code == 2 and "q or its grader has changed" in refused.err
    assert len(list(harness.load_run(tmp_path / "run"))) == 2


def test_an_agents_text_stays_text_in_the_table(tmp_path):
    question(tmp_path, contract={"no_stray_files": True}, solution="touch $'\\e[2J[red]x'; echo 42")
    table = cli("eval", tmp_path / "q", "--agent", "oracle", "--out", tmp_path / "run").out
    assert "?[2J[red]x" in table and "\x1b" not in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval smok --agent null", "Did you mean 'smoke'"),
        ("eval os:val --agent null", "choose from dev, test, train"),
        ("eval smoke --agent orcale", "Did you mean 'oracle'"),
        ("eval smoke --agent gone.py:A", "gone.py does not exist"),
        ("eval smoke --agent json:Nothing", "has no class"),
        ("eval smoke --agent json:JSONDecoder", "run.env, model, context"),
        ("eval smoke --agent null --agent-arg x=1", "must take its arguments"),
        ("eval smoke --agent null --sandbox vm", "choose auto, docker or embedded"),
        ("eval smoke --agent null --protocol agentbench", "no text protocol"),
        ("eval smoke --agent react", "pass --model"),
        ("eval smoke --agent react --model openai/gpt-4o", "set OPENAI_API_KEY"),
        ("eval smoke --agent react --model mystery", "PROVIDER/NAME"),
        ("eval . --agent null", "holds no question.yaml"),
        ("report .", "not a run folder"),
        ("data fetch agentbenc", "Did you mean 'agentbench'"),
        ("images build vsap", "Unknown image"),
    ],
)
def test_bad_input_gets_one_line_before_any_episode(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    result = cli(*arguments.split())
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert re.search(message, result.err) and not list(tmp_path.iterdir())


def test_an_engine_that_is_down(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    flags = [question(tmp_path), "--agent", "oracle", "--out", tmp_path / "run", "--json"]
    result = cli("eval", *flags, "--sandbox", "docker")
    assert result.code == 1 and result.err.count("\n") == 1 and "--sandbox embedded" in result.err
    assert cli("eval", *flags).json["episodes"][0]["sandbox"]["sandbox"] == "embedded"
    checks = {check["name"]: check for check in cli("doctor", "--json").json["checks"]}
    assert not checks["docker"]["ok"] and checks["embedded"]["ok"]
    assert all(check["ok"] or check["fix"] for check in checks.values())


def test_where_namespaces_are_forbidden_nothing_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    forbid = (
        "from harness.guest import kernel as k; k.forbid_new_privileges(); k.filter_syscalls(); "
    )
    code = forbid + "k.bound_capabilities(k.AGENT_CAPS) if not __import__('os').geteuid() else 0; "
    folder = question(tmp_path, solution=f"touch {tmp_path}/escaped")
    command = [sys.executable, "-c", code + "from harness.cli import main; main()"]
    done = subprocess.run(
        [*command, "eval", folder, "--agent", "oracle"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "Install Docker" in done.stderr
    assert not (tmp_path / "escaped").exists()


def test_a_third_partys_environment_is_found_through_its_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "parlour-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: parlour\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[harness.envs]\nparlour = parlour:environment\n")
    (tmp_path / "parlour.py").write_text(
        "import harness\nfrom support import toy\nenvironment = harness.Environment(load=lambda split: [toy.TASK])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (episode,) = cli(
        "eval", "parlour", "--agent", "oracle", "--out", tmp_path / "run", "--json"
    ).json["episodes"]
    assert (episode["env"], episode["task"], episode["score"]) == ("parlour", "safe", 1)


def test_a_run_of_format_1_opens_whole(tmp_path):
    database = sqlite3.connect(tmp_path / "run.db")
    database.executescript((TESTS / "samples/run-format-1.sql").read_text())
    (stored,) = harness.load_run(tmp_path)
    assert [event.kind for event in stored.events] == ["model", "step", "model", "step"]
    assert (stored.score.score, stored.files[0].content, stored.model_calls[0].logprobs) == (
        1,
        b"42\n",
        [-0.5],
    )
    (head,) = database.execute("SELECT head FROM attempts").fetchone()
    fields = stored.model_dump()
    assert fields["score"]["contract"][0].pop("clause") == "file"  # which is read from its name
    assert json.loads(head).items() <= fields.items()  # no field is lost
    assert "Passed 1 of 1" in cli("report", tmp_path).out
    database.executescript("PRAGMA user_version = 99")
    assert "upgrade mat-harness" in cli("report", tmp_path).err


def test_replay_reports_each_difference_and_an_unseeded_setup(tmp_path, kind):
    bank = tmp_path / "bank"
    question(bank, "steady", setup="echo $RANDOM >n", solution="cat n; echo 42")
    question(bank, "noisy", setup="od -An -N8 -tu8 /dev/urandom >n", solution="cat n; echo 42")
    question(bank, "edited")
    cli("eval", bank, "--agent", "oracle", "--sandbox", kind, "--out", tmp_path / "run")
    assert cli("replay", tmp_path / "run").code == 0
    question(bank, "edited", **checklist("answer_number", 43))
    result = cli("replay", tmp_path / "run", "--json")
    found = {
        one["task"]: (
            [difference["what"] for difference in one["differences"]],
            bool(one["unseeded"]),
        )
        for one in result.json["episodes"]
    }
    assert result.code == 1 and found == {
        "steady": ([], False),
        "noisy": (["step 1 observation"], True),
        "edited": (["task content", "criterion it", "score"], False),
    }


def test_replay_keeps_token_limits_and_malformed_steps(run, server, tmp_path):
    question(tmp_path, limits={"tokens": 250})
    server.replies = ["no action", "```bash\necho hi\n```"]
    run("react", *server.flags)
    assert cli("replay", tmp_path / "run", "--json").json["summary"]["same"] == 1
