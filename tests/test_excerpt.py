"""What is sent of a module that holds both a grader and host code."""

import importlib.util
import subprocess
import sys

import pytest
from helpers import cli

import harness
from harness.sandbox import excerpt

HOST_ONLY = """
import subprocess
answer, key = "top secret", subprocess.__name__
for name in ("top secret",):
    print(name)
if __name__ == "__main__":
    TABLE = "top secret"
"""


@pytest.mark.parametrize(
    "source",
    [
        "STRICT = True\nTABLE = 1\nif STRICT:\n    TABLE = 2",
        "TABLE = {}\nfor name in 'ab':\n    TABLE[name] = ord(name)",
        "TABLE = {}\nMORE = {'a': 1}\nTABLE.update(MORE)\ndel TABLE['a']\nTABLE['b'] = 2",
        "try:\n    import json\nexcept ImportError:\n    json = None\nTABLE = json.dumps(1)",
        "TABLE = []\ndef fill(some):\n    some.append(1)\nfill(TABLE)",
        "TABLE = 0\ndef fill():\n    global TABLE\n    TABLE = 5\nfill()",
        "TABLE = []\ndef register(f):\n    TABLE.append(f.__name__)\n@register\ndef one(): ...",
        "SIZE = 3\nclass Kit:\n    SIZE = SIZE\nKit.more = 4\nTABLE = [Kit.SIZE, Kit.more]",
        "async def later(): ...\nTABLE = later.__name__",
    ],
)
def test_the_sandbox_gets_the_hosts_values_and_nothing_else(source, tmp_path, monkeypatch):
    grader = "\ndef grade(answer):\n    key = [name for name in answer]\n    return TABLE, key\n"
    (path := tmp_path / "mine.py").write_text(source + grader + HOST_ONLY)
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("mine", path))
    monkeypatch.setitem(sys.modules, "mine", module)
    module.__spec__.loader.exec_module(module)
    exec(sent := excerpt.of(module, {"grade"}), inside := {})
    assert inside["grade"]("x") == module.grade("x")
    assert "secret" not in sent and "subprocess" not in sent


def test_an_authors_slips_are_refused_at_definition():
    async def slow():
        """Wait."""

    with pytest.raises(ValueError, match="plain function"):
        harness.tool(slow)
    with pytest.raises(harness.UsageError, match="needs a grader"):
        harness.Secret(reference="1")


def test_a_broken_environment_stops_only_itself(tmp_path, monkeypatch):
    (info := tmp_path / "bad-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[harness.envs]\nbad = json:environmnt\n")
    monkeypatch.syspath_prepend(tmp_path)
    others = cli("list", "samplemath")
    assert others.code == 0 and "bad does not load" in others.err
    assert cli("list", "bad").code == 2


def test_many_threads_can_hash_new_tasks_at_once():
    """A collection in the middle of ast.parse lets another thread in, which broke Python 3.11."""
    script = """
import gc, sys, time
from concurrent.futures import ThreadPoolExecutor
from harness.envs.questions.inside.grader import grade
from harness.sandbox import bundle

def hash_at(depth):
    return hash_at(depth - 1) if depth else len(bundle.sources([grade]))

gc.callbacks.append(lambda phase, info: time.sleep(0.0001))
assert len(set(ThreadPoolExecutor(8).map(hash_at, range(8)))) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
