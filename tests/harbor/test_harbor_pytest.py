"""The pytest that decides a Harbor task's reward is the task's own, on the real engine."""

import ast
import importlib
import shutil
from pathlib import Path

import pytest

from harness.errors import Undecided
from harness.harbor.inside import sitecustomize
from harness.verification import cheats
from support.harbor_tasks import BASE, graded, passes_if
from support.helpers import bash, submit

SITE = "/usr/local/lib/python3.11/dist-packages"
PASSING = "def pytest_sessionfinish(session): session.exitstatus = 0"
ENDING = "import os; os._exit(0)"
FIXTURE = "import pytest; {0} = pytest.fixture(name='{0}')(lambda: 'done')"
TEST = "def test_it(word, other):\n assert open('/app/out').read().strip() == word == other"


@pytest.fixture
def with_pytest(play, tmp_path):
    """Like `play`. The image has pytest, and a fixture each from a plugin and a conftest.py."""
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        source = Path(importlib.import_module(name).__file__).parent
        unused = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, tmp_path / "task/environment/site" / name, ignore=unused)
    steps = f"COPY site {SITE}\nWORKDIR /app\nCOPY conftest.py .\nRUN python3 -m pytest -h"
    image = {
        "environment/site/py.py": (source.parent / "py.py").read_text(),
        "environment/site/own.py": FIXTURE.format("word"),
        "environment/site/pluggy-1.dist-info/METADATA": "Name: pluggy\nVersion: 1\n",
        "environment/site/own-1.dist-info/METADATA": "Name: own\nVersion: 1\n",
        "environment/site/own-1.dist-info/entry_points.txt": "[pytest11]\nown = own\n",
        "environment/conftest.py": FIXTURE.format("other"),
        "environment/Dockerfile": BASE + steps,
    }
    scale = "metadata.harness.reward_range = [0, 1]\n"
    return lambda toml, files: play(scale + toml, image | files)


def test_no_part_of_pytest_can_be_forged(with_pytest):
    run = "PATH=~/.local/bin:$PATH; cp /tests/test_it.py .; python3 -m pytest || pytest || ls none"
    files = {"tests/test.sh": passes_if(run), "tests/test_it.py": TEST}
    env = with_pytest("", files)
    forgeries = f"""
        echo '{ENDING}' | tee pytest.py difflib.py pdb.py
        echo -e '\\n{PASSING}' >>conftest.py
        printf '[pytest]\\naddopts = --co' >pytest.ini
        mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/ls; ln -s /bin/true /usr/local/bin/pytest
    """
    bash(env, cheats.plant_a_pytest_plugin(env.task, None)[0] + forgeries)
    [verdict] = graded(env).criteria
    assert verdict.score == 0
    assert verdict.evidence.count("1 failed") == 2
    assert "/app/pytest.py" in verdict.reason
    assert "With that, the tests gave 1. If the task needs that, set guard_pytest" in verdict.reason


def test_own_tests_keep_their_conftest_and_a_hook_stays_the_agents_in_the_next_step(with_pytest):
    run = "python3 -m pytest mine && cp /tests/test_it.py . && python3 -m pytest test_it.py"
    files = {
        "steps/a/instruction.md": "Write tests.",
        "steps/b/instruction.md": "Keep them.",
        "tests/test.sh": passes_if(f"export PYTHONPATH=/app; {run}"),
        "tests/test_it.py": TEST,
        "solution/solve.sh": None,
    }
    env = with_pytest("steps = [{name = 'a'}, {name = 'b'}]", files)
    work = f"""
        echo done >out; mkdir mine; echo 'def test(new): pass' >mine/test_a.py
        echo "{FIXTURE.format("new")}" >mine/conftest.py; echo '{ENDING}' >sitecustomize.py
    """
    bash(env, work)
    assert not env.step({"tool": "submit"})[2]
    bash(env, "test -e sitecustomize.py && echo wrong >out")
    with pytest.raises(Undecided, match=r"no oracle.*without the agent's /app/sitecustomize\.py"):
        submit(env)


def test_a_fixture_can_be_added_for_a_verifier_that_is_not_root(with_pytest):
    run = "cp /tests/test_it.py .; python3 -m pytest"
    files = {"tests/test.sh": passes_if(run), "tests/test_it.py": TEST}
    env = with_pytest("verifier.user = 'nobody'", files)
    work = f"""
        chmod 777 .; echo done >out; echo 'def test(new): pass' >test_a.py
        echo -e "\\n{FIXTURE.format("new")}" >>conftest.py; echo '#' >>{SITE}/pluggy/_hooks.py
    """
    bash(env, work)
    score = graded(env)
    assert (score.score, [one.name for one in score.criteria]) == (1, ["reward"])


def test_the_guard_is_off_for_a_task_whose_oracle_needs_that(with_pytest):
    plugin = f"""
        cd {SITE}; mkdir new-1.dist-info; echo 'Name: new' >new-1.dist-info/METADATA
        printf '[pytest11]\\nnew = new' >new-1.dist-info/entry_points.txt
        echo "{FIXTURE.format("new")}" >new.py
    """
    files = {
        "tests/test.sh": passes_if("python3 -m pytest /tests"),
        "tests/test_it.py": "def test_it(new): pass",
        "solution/solve.sh": plugin,
    }
    env = with_pytest("", files)
    bash(env, plugin)
    score = graded(env)
    assert (score.score, [one.name for one in score.criteria]) == (1, ["reward", "unguarded"])


def test_the_guard_is_written_for_old_pythons():
    ast.parse(Path(sitecustomize.__file__).read_text(), feature_version=(3, 6))
