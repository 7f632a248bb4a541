"""A run is one experiment: what would mix two is refused, or else shown."""

import dataclasses
import sqlite3

import pytest

import harness
from harness.runs import conditions
from support.generators import counting
from support.helpers import agent_file, always, cli, equals, question
from support.paths import TESTS

SUBMIT = 'env.step({"tool": "submit", "args": {"answer": %s}})'
PLAIN = harness.Task(id="t", prompt="Say 42.", secret=harness.Secret(grader=equals, reference="42"))


@pytest.fixture
def evaluate(tmp_path):
    def call(tasks, agent="null", **options):
        return harness.evaluate(tasks, agent, sandbox="embedded", out=tmp_path / "run", **options)

    return call


def test_a_generator_that_changed_for_the_runs_seed(evaluate, tmp_path):
    evaluate(counting(0), seed=3)
    with pytest.raises(harness.UsageError, match="count from its generator, for seed 3"):
        evaluate(counting(1), seed=3, trials=2)
    assert len(evaluate(counting(0), seed=3, trials=2).episodes) == 2
    harness.evaluate(counting(1), "null", sandbox="embedded", out=tmp_path / "other", seed=3)
    document = cli("report", tmp_path / "run", tmp_path / "other", "--json").json
    assert document["summary"]["comparisons"][0]["changed"] == 1


class Peeks:
    def run(self, env, model, context):
        before = env.task
        assert env.reset()[0] == before.prompt == env.task.prompt == "Seed 5."
        env.step({"tool": "submit", "args": {"answer": env.task.secret.reference}})


def test_an_agent_sees_the_instance_of_its_seed(evaluate):
    assert evaluate(counting(1), Peeks, seed=5).total_score == 1


def test_another_address_is_refused_and_another_key_is_not(run, server, tmp_path):
    first = server.url.replace("//", "//me:hunter2hunter2@") + "/?key=sesame-sesame"
    assert run("null", "--model", "m", "--api-base", first).code == 0
    assert run("null", "--model", "m", "--api-base", server.url).code == 0
    refused = run("null", "--model", "m", "--api-base", server.url.replace("v1", "v2"))
    assert refused.code == 2 and "api_base for the model" in refused.err
    stored = (tmp_path / "run/run.db").read_bytes()
    assert b"hunter2" not in stored and b"sesame" not in stored


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("gpt-4o", "OPENAI_API_BASE"),
        ("openai/x", "OPENAI_BASE_URL"),
        ("anthropic/x", "ANTHROPIC_BASE_URL"),
        ("hosted_vllm/x", "HOSTED_VLLM_API_BASE"),
    ],
)
def test_an_address_in_the_environment(evaluate, monkeypatch, server, model, variable):
    policy = harness.Model(model, api_key="none")
    monkeypatch.setenv(variable, server.url)
    evaluate(PLAIN, model=policy)
    monkeypatch.setenv(variable, f"{server.url}2")
    with pytest.raises(harness.UsageError, match="api_base for the model"):
        evaluate(PLAIN, model=policy)


class Riddler(harness.Hosted):
    def __init__(self, secret, seed):
        pass

    @harness.tool
    def wonder(self) -> str:
        """Ask for a hint."""
        return self.consult([{"role": "user", "content": "Well?"}])


def test_the_address_of_a_judge_or_a_host(evaluate, server):
    judged = [harness.Judged(name="fine", criterion="It is fine.")]
    task = harness.Task(id="t", prompt="Go.", secret=harness.Secret(grader=always, judged=judged))
    server.replies = ['{"verdict": "PASS", "reason": "It is."}']

    def play(judge, host):
        model = harness.Host("h", api_base=server.url + host)
        hosted = dataclasses.replace(task, host=model, tools=[Riddler])
        return evaluate(hosted, judge=harness.Judge("j", api_base=server.url + judge))

    assert play("", "").summary["scored"] == play("/", "/").summary["scored"] == 1
    for judge, host, name in (("2", "", "judge j"), ("", "2", "host h")):
        with pytest.raises(harness.UsageError, match=f"api_base for the {name}"):
            play(judge, host)


def test_a_module_that_the_agent_imports(run, tmp_path):
    (tmp_path / "its_helper.py").write_text("def say():\n    from its_words import WORD\n")
    (tmp_path / "its_words.py").write_text("WORD = '42'")
    agent = agent_file(tmp_path, "import its_helper")
    assert run(agent).code == run(agent, "--trials", 2).code == 0
    (tmp_path / "its_words.py").write_text("WORD = '43'")
    assert "version of the module its_words" in run(agent, "--trials", 3).err


CELL = """
import harness
WORD, SETTINGS, calls = {word!r}, {{"temperature": {temperature}}}, []
def say():
    return WORD{suffix}
class Mine:
    def run(self, env, model, context):
        calls.append(SETTINGS)
        env.step({{"tool": "submit", "args": {{"answer": say()}}}})
class Spoken(harness.TextProtocol):
    name = "spoken"
    def parse(self, reply):
        return {{"tool": "submit", "args": {{"answer": say()}}}}
"""


def cell(word="42", temperature=0, suffix=""):
    names = {"__name__": "__main__"}
    exec(CELL.format(word=word, temperature=temperature, suffix=suffix), names)
    return names


def test_what_a_notebooks_agent_refers_to(evaluate):
    first = cell()["Mine"]
    for trials, agent in enumerate((first, first, cell()["Mine"]), 1):
        assert evaluate(PLAIN, agent, trials=trials).total_score == 1
    for change, name in (("word", "WORD"), ("temperature", "SETTINGS"), ("suffix", "say")):
        with pytest.raises(harness.UsageError, match=f"value of {name} in"):
            evaluate(PLAIN, cell(**{change: "*2"} if change == "suffix" else {change: 1})["Mine"])


def test_a_change_in_place_is_shown(evaluate):
    names = cell()
    assert [evaluate(PLAIN, names["Mine"], trials=n).agent_changes for n in (1, 2)] == [[], []]
    names["SETTINGS"]["temperature"] = 1
    assert evaluate(PLAIN, names["Mine"], trials=3).agent_changes == [
        "value of SETTINGS in Mine.run"
    ]


def test_a_protocols_code(evaluate):
    def play(**change):
        task = dataclasses.replace(PLAIN, protocols={"spoken": cell(**change)["Spoken"]})
        return evaluate(task, protocol="spoken")

    assert play().episodes == play().episodes
    with pytest.raises(harness.UsageError, match="which the protocol spoken uses"):
        play(suffix=".strip()")


def test_what_a_mount_holds(run, tmp_path):
    (data := tmp_path / "data").mkdir()
    for text, code in (("1", 0), ("1", 0), ("2", 2)):
        (data / "table").write_text(text)
        result = run("null", "--mount", data)
        assert result.code == code
    assert "mounts for q" in result.err


def test_an_images_recipe(run, monkeypatch):
    run("null")
    monkeypatch.setattr(conditions, "_image", lambda name: "mat-harness/shell:edited")
    assert "build of the image" in run("null").err


@pytest.mark.parametrize("when", ["in run", "on import"])
def test_the_report_shows_a_changed_prompt_file(run, tmp_path, when):
    read = f"open({str(tmp_path / 'prompt.txt')!r}).read()"
    scratch = f"open({str(tmp_path / 'log')!r}, 'a').write('x'); open({str(tmp_path / 'log')!r})"
    agent = agent_file(tmp_path, f"{scratch}; {SUBMIT % (read if when == 'in run' else 'TEXT')}")
    if when == "on import":
        (file := tmp_path / "agent.py").write_text(f"TEXT = {read}\n{file.read_text()}")
    for trials, text in enumerate(("42", "42", "41"), 1):
        (tmp_path / "prompt.txt").write_text(text)
        changes = run(agent, "--trials", trials).json["summary"]["runs"][0]["agent_changes"]
        assert len(changes) == (text == "41")
    found = [(one["invocations"], one["mean_score"]) for one in changes[0]["versions"]]
    assert found == [([1, 2], 1), ([3], 0)]
    assert "prompt.txt changed during this run" in cli("report", tmp_path / "run").out


def test_the_report_shows_a_changed_request_whatever_its_source(run, tmp_path, server, monkeypatch):
    body = """
    import os
    text = os.environ["ITS_PROMPT"] + env.reset()[0]
    model.complete([{"role": "user", "content": text}])
    """
    for trials, text in enumerate(("Think.", "Think.", "Guess."), 1):
        monkeypatch.setenv("ITS_PROMPT", text)
        result = run(agent_file(tmp_path, body), *server.flags, "--trials", trials)
        assert len(result.json["summary"]["runs"][0]["agent_changes"]) == (text == "Guess.")


def test_a_run_of_the_first_release_is_not_resumed(tmp_path):
    database = sqlite3.connect(tmp_path / "run.db")
    database.executescript((TESTS / "samples/run-format-1.sql").read_text())
    database.close()
    result = cli("eval", question(tmp_path), "--agent", "null", "--out", tmp_path)
    assert result.code == 2 and "earlier mat-harness" in result.err
    assert "Passed 1 of 1" in cli("report", tmp_path).out
