"""The examples in the README and the docs run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.helpers import cli
from support.manual import blocks
from support.paths import TOP


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def test_the_readmes_agent(server):
    Path("my_agent.py").write_text(blocks("README.md", "python")[0])
    server.replies = ["cd scratch; du -sb * | sort -n | tail -n 1 | cut -f 2"]
    result = cli("eval", "smoke_disk_hog", "--agent", "my_agent.py:MyAgent", *server.flags)
    assert "Passed 1 of 1" in result.out


def test_the_readmes_rollouts():
    output = subprocess.check_output(
        [sys.executable, "-c", blocks("README.md", "python")[1]], text=True
    )
    assert output == "1.0 the answer is right\n0.0 the answer is wrong\n"


def test_the_question():
    Path("my_bank/lightest").mkdir(parents=True)
    Path("my_bank/lightest/question.yaml").write_text(
        blocks("docs/reference/questions.md", "yaml")[0]
    )
    output = subprocess.check_output(
        ["bash", "-ec", blocks("docs/reference/questions.md", "bash")[0]], text=True
    )
    assert "1 of 1 tasks are ok" in output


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
def test_the_one_call_examples(page, printed):
    Path("example.py").write_text(blocks(f"docs/{page}", "python")[0])
    assert subprocess.check_output([sys.executable, "example.py"], text=True) == printed


def test_links_lead_somewhere():
    for page in (TOP / "README.md", *TOP.glob("docs/**/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([\w/.-]+)#?([\w-]*)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / path).read_text(errors="replace"))
            assert not anchor or anchor in [one.lower().replace(" ", "-") for one in headings], (
                page,
                anchor,
            )
