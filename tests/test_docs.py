"""The examples in the README and the docs run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import harness
from support.helpers import cli
from support.manual import PAGES, anchors, blocks, prose
from support.needs import available
from support.paths import TOP
from support.scripted import calls

BIN = Path(sys.executable).parent


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    """The examples name no sandbox. With no engine they get the quick one."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    available("embedded")


@pytest.fixture
def follow(embedded, server, monkeypatch):
    """Runs a block of commands, with the scripted server as every model. Gives each one's output."""
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for name in ("ARGS", "MAKEFLAGS"):  # those of `make test` are not for the pages' `make eval`
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, server.url)

    def run(program, *words):
        if program == "make":  # with this Python, in place of a new .venv
            ready = ["-sf", TOP / "Makefile", "-o", ".venv/installed", f"BIN={BIN}"]
            return subprocess.check_output(["make", *ready, *words], text=True)
        assert program == "harness"
        result = cli(*words)
        assert result.code == 0, result
        return result.out

    def follow(block):
        text = block.replace("\\\n", " ").replace("http://127.0.0.1:8000/v1", server.url)
        lines = (shlex.split(line, comments=True) for line in text.splitlines())
        return [run(*words) for words in lines if words[0] not in ("export", "source")]

    return follow


def python(code):
    Path("example.py").write_text(code)
    return subprocess.check_output([sys.executable, "example.py"], text=True)


def flat(text):
    return " ".join(text.split())


def test_the_readme(follow, server):
    _, with_a_model, _ = blocks("README.md", "bash")[0].splitlines()
    assert "Passed 0 of 18 scored" in follow(with_a_model)[0] and len(server.requests) == 18
    assert python(blocks("README.md", "python")[0]) == "1.0\n"


def test_the_first_run(follow):
    page = "docs/start/first-run.md"
    first, doctor, report, listing = follow("".join(blocks(page, "bash")))
    totals, verdict = blocks(page, "text")
    assert flat(totals) in flat(first) and flat(totals) in flat(report)
    assert "a sandbox starts" in flat(doctor) and "shell-1-copy_file-test" in listing
    assert python(blocks(page, "python")[0]).endswith(verdict)


def test_playing_by_hand(embedded):
    (block,) = blocks("docs/reference/play.md", "bash")
    assert "Passed 1 of 1" in subprocess.check_output(["bash", "-ec", block], text=True)


def test_evaluating_a_model(follow, server):
    page = "docs/start/evaluate.md"
    react, own_server, compare, own_agent = blocks(page, "bash")
    assert "of 36 scored" in follow(react)[0]
    assert "of 3 scored" in follow(own_server)[0] and server.requests[-1]["temperature"] == 0
    server.replies = [calls(("submit", {"answer": "42"}))]
    assert "of 36 scored" in follow(compare)[0]
    (paired,) = cli("report", "runs/react", "runs/tools", "--json").json["summary"]["comparisons"]
    assert paired["tasks"] == 18
    Path("my_agent.py").write_text(blocks(page, "python")[0])
    server.replies = ["cd scratch; du -sb * | sort -n | tail -n 1 | cut -f 2"]
    assert "Passed 1 of 1" in follow(own_agent)[0]


def test_writing_a_task(follow):
    page = "docs/start/write-a-task.md"
    verified, scores = blocks(page, "text")
    assert verified.strip() in follow(blocks(page, "bash")[0])[1]
    task, check = blocks(page, "python")
    Path("scan.py").write_text(task)
    assert python(check) == scores


def test_training(follow, server):
    page = "docs/start/train.md"
    server.replies = [calls(("submit", {"answer": "42"}))]
    *_, demonstrations = follow("".join(blocks(page, "bash")[:2]))
    assert len(Path("groups.jsonl").read_text().splitlines()) == 6
    assert "Wrote 6 lines to sft.parquet" in demonstrations
    _, trl, art, loop = blocks(page, "python")  # tests/training has the first, with a tiny model
    script = flat((TOP / "examples/grpo_trl.py").read_text())
    assert all(flat(part) in script for part in trl.split("...\n"))
    exec(art.replace("import art\n", ""), names := {})  # ART has an environment of its own
    assert len(names["rollouts"].tasks) == 18
    assert python(loop) == blocks(page, "text")[0]
    assert "1 of the groups start" in follow("harness export runs/forks --format grpo --out f")[0]


def test_the_question_and_its_mistake(embedded):
    page, folder = "docs/reference/questions.md", Path("my_bank/lightest")
    folder.mkdir(parents=True)
    (folder / "question.yaml").write_text(blocks(page, "yaml")[0])
    (folder / "wrong.sh").write_text(blocks(page, "diff")[0])
    output = subprocess.check_output(["bash", "-ec", blocks(page, "bash")[0]], text=True)
    assert "1 of 1 tasks are ok" in output


def test_the_rule_that_withholds_a_mounted_file(embedded):
    Path("fields").mkdir()
    Path("fields/withhold.toml").write_text(blocks("docs/reference/sandboxes.md", "toml")[0])
    Path("fields/water.ff").write_text("TITLE a model of water\nbond O H 450.0 0.9572\n")
    with harness.make(harness.Task(id="read", prompt="Read."), mounts=["fields"]) as env:
        env.reset(seed=0)
        output, *_ = env.step({"tool": "bash", "args": {"command": "cat /mnt/fields/water.ff"}})
    assert flat(output) == "TITLE a model of water [force field contents withheld]"


def test_the_worked_environment_is_the_real_one():
    source = (TOP / "envs/samplemath/__init__.py").read_text()
    assert blocks("docs/reference/tasks.md", "python")[0] == source
    assert len(source.splitlines()) < 80


def test_a_third_partys_package_adds_an_environment_with_its_own_image(docker_api, monkeypatch):
    shutil.copytree(TOP / "examples", "examples")
    site = os.path.abspath("site")
    install, verify = blocks("docs/reference/tasks.md", "bash")[0].splitlines()
    subprocess.check_output([*install.split(), "--target", site])
    shutil.rmtree("examples")
    assert "No task, environment or path" in cli("list", "dice").err
    monkeypatch.setenv("PYTHONPATH", site)
    assert "2 of 2 tasks are ok" in subprocess.check_output(verify, shell=True, text=True)


@pytest.mark.parametrize(
    ("page", "printed"),
    [("reference/python.md", "1.0 1.0 1.0\n"), ("server/corral.md", "1.0 {1: 1.0, 2: 1.0}\n")],
)
def test_the_one_call_examples(embedded, page, printed):
    assert python(blocks(f"docs/{page}", "python")[0]) == printed


def links(page):
    """The file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    broken = [
        (page, target, anchor)
        for page, target, anchor in found
        if not target.is_file() or (anchor and anchor not in anchors(target))
    ]
    assert len(found) > 300 and not broken


def test_the_index_lists_every_page():
    index = TOP / "docs/README.md"
    assert not set(TOP.glob("docs/**/*.md")) - {index, *(target for target, _ in links(index))}


def test_the_source_files_that_pages_name_exist():
    pattern = r"[` ]((?:harness|envs|images|tests|benchmarks|examples)/[\w/.]*(?:/|\.\w+))[` ]"
    named = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    assert len(named) > 30 and not [path for path in named if not (TOP / path).exists()]


def test_the_architecture_shows_the_layers_of_the_contract():
    settings = tomllib.loads((TOP / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (one["layers"] for one in settings["contracts"] if one["type"] == "layers")
    section = prose(TOP / "docs/architecture.md").split("## Layers")[1].split("##")[0]
    rows = re.findall(r"(?m)^\| (`.*?) \|", section)
    assert ["__main__", *(row.replace("`", "").replace(",", " |") for row in rows)] == layers
