"""A task's hash changes with all that could change a score, and with nothing else."""

import os
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Secret, Task
from harness.tasks import shipping
from harness.tasks.hashing import content_hash
from support.shipped import FILES, LIBRARY_FILES


def test_a_hash_is_the_same_in_every_process_and_place(tmp_path):
    steady = {
        name: files
        for name, files in (FILES | LIBRARY_FILES).items()
        if name not in ("drawn at random", "an inside package that the host changed")
    }
    script = """
import importlib, pathlib, pickle, sys
from harness.tasks import shipping
for number, files in enumerate(pickle.load(sys.stdin.buffer).values()):
    for name, text in files.items():
        (path := pathlib.Path(sys.argv[1], str(number), name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    sys.path.insert(0, f"{sys.argv[1]}/{number}")
    given = {"It": importlib.import_module("pkg.main").value, "Set": set("abcdef")}
    assert shipping.host_digest(given) == shipping.host_digest(given), files
    print(shipping.digest(given), shipping.host_digest(given))
    for name in [one for one in sys.modules if one.split(".")[0] in ("pkg", "checks")]:
        del sys.modules[name]
    del sys.path[0]
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script, tmp_path / seed],
            input=pickle.dumps(steady),
            env=os.environ | {"PYTHONHASHSEED": seed},
        ).splitlines()
        for seed in "12"
    )
    assert dict(zip(steady, first, strict=True)) == dict(zip(steady, second, strict=True))
    assert len(set(first)) == len(steady)


EDITED = """
import threading
LIMIT, WEIGHTS = 1, {"a": 2}
class Rule:
    size = 3
def helper(extra=4): return LIMIT + WEIGHTS["a"] + Rule.size + extra + 5
def make(n): return lambda: n
PAIR = make(6), make(7)
def grade(work, reference): return helper() + PAIR[0]()
UNUSED = 8
"""


@pytest.mark.parametrize("field", ["grader", "host_grader"])
def test_a_hash_changes_with_all_that_the_code_uses_and_nothing_else(field, write):
    def digest(text):
        secret = Secret(**{field: write(text).grade})
        return content_hash(Task(id="t", prompt="t", secret=secret))

    texts = [EDITED.replace(digit, "99") for digit in "1234567"]
    texts.append(EDITED.replace("make(6), make(7)", "make(7), make(6)"))
    assert len({digest(text) for text in (EDITED, *texts)}) == len(texts) + 1
    assert digest("\n\n" + EDITED.replace("8", "99")) == digest(EDITED)


def test_host_code_may_keep_state_without_changing_the_hash(write):
    module = write("""
import requests, threading
LOG, LOCK, SESSION, calls = [], threading.Lock(), requests.Session(), 0
def grade(trajectory, reference):
    global calls
    with LOCK:
        calls += 1
        LOG.append(SESSION.cookies.set("a", "b"))""")
    task = Task(id="t", prompt="t", secret=Secret(host_grader=module.grade))
    before = content_hash(task)
    module.grade(None, None)
    assert content_hash(task) == before


plain_data = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


@given(plain_data, plain_data)
def test_references_have_equal_digests_only_if_they_are_equal(one, other):
    same = shipping.digest({"It": one}) == shipping.digest({"It": other})
    assert not same or one == other
    assert shipping.digest({"It": pickle.loads(pickle.dumps(one))}) == shipping.digest({"It": one})


def test_many_threads_can_hash_new_tasks_at_once():
    """A collection in the middle of ast.parse lets another thread in, which broke Python 3.11."""
    script = """
import gc, sys, time
from concurrent.futures import ThreadPoolExecutor
from harness.envs.questions.inside.grader import grade
from harness.tasks import shipping

def hash_at(depth):
    return hash_at(depth - 1) if depth else shipping.digest({"It": grade})

gc.callbacks.append(lambda phase, info: time.sleep(0.0001))
assert len(set(ThreadPoolExecutor(8).map(hash_at, range(8)))) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_a_host_graders_files_and_settings_are_part_of_its_hash(write, tmp_path, monkeypatch):
    module = write({"pkg/key.json": "1", "pkg/main.py": """
import os, pathlib
def grade(trajectory, reference):
    return pathlib.Path(__file__).with_name("key.json").read_text() == os.getenv("MY_LIMIT")"""})  # fmt: skip
    task = Task(id="t", prompt="t", secret=Secret(host_grader=module.grade))
    hashes = [content_hash(task)]
    monkeypatch.setenv("MY_LIMIT", "2")
    hashes.append(content_hash(task))
    (tmp_path / "pkg/key.json").write_text("2")
    assert len({*hashes, content_hash(task)}) == 3
