"""The grader and the tools that run in a sandbox are the ones that their author wrote."""

import collections
import dataclasses
import functools
import importlib
import linecache
import os
import pickle
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import Secret, Task, Toolkit, UsageError, Verdict, tool
from harness.tasks import shipping
from harness.tasks.hashing import content_hash
from support.helpers import cli, graded, submit
from support.needs import absent
from support.shipped import FILES, LIBRARY_FILES, task_of


def score(task, answer=None):
    with harness.make(task, "embedded") as env:
        env.reset()
        return submit(env, answer)


def in_sandbox(value):
    task = task_of(lambda submission, reference: Verdict("it", 1, repr(value())))
    return score(task)["criteria"][0]["reason"]


@pytest.mark.parametrize("style", FILES | LIBRARY_FILES)
def test_the_sandbox_computes_what_the_host_does(style, write):
    value = write((FILES | LIBRARY_FILES)[style]).value
    assert in_sandbox(value) == repr(value())


OTHER_GUEST = """
import pickle, sys
source, data, sizes = pickle.load(sys.stdin.buffer)
exec(source)
install(data[: sizes["code_bytes"]])
print(repr(resolve("harness.guest.values:load")(data[sizes["code_bytes"] :])[0]()))
"""


def in_another_python(value):
    if not (python := os.environ.get("PYTHON312")) or not os.path.exists(python):
        absent("PYTHON312 does not name another Python")
    package = shipping.pack({"It": value})
    importer = Path(harness.guest.importer.__file__).read_text()
    sent = pickle.dumps((importer, package.data, package.sizes))
    done = subprocess.run([python, "-I", "-S", "-c", OTHER_GUEST], input=sent, capture_output=True)
    return (done.stdout or done.stderr).decode().strip()


@pytest.mark.parametrize("style", FILES)
def test_an_image_with_another_python_does_too(style, write):
    value = write(FILES[style]).value
    assert in_another_python(value) == repr(value())


@pytest.mark.parametrize("path", ["pkg/main.py", "pkg/inside/rules.py"])
def test_a_reloaded_module_runs_its_new_code(path, write, tmp_path):
    write({"pkg/main.py": "from .inside import rules"} | {path: "def value(): return 1"})
    module = sys.modules[path[:-3].replace("/", ".")]
    assert in_sandbox(module.value) == "1"
    (tmp_path / path).write_text("def value(): return 2")
    assert in_sandbox(module.value) == "1"  # the host has not read the edit either
    assert in_sandbox(importlib.reload(module).value) == "2"


def test_an_edit_before_the_first_episode_never_runs_unasked(write, tmp_path):
    old, new = "def value(): return 1", "def value(): return 2"
    module = write({"pkg/main.py": f"from .inside import rules\n{old}", "pkg/inside/rules.py": old})
    (tmp_path / "pkg/main.py").write_text(f"\n{new}")
    (tmp_path / "pkg/inside/rules.py").write_text(new)
    assert in_sandbox(module.value) == "1"
    assert "has changed since it was imported" in in_another_python(module.value)
    with pytest.raises(UsageError, match=r"rules.value has been edited .* reload"):
        in_sandbox(module.rules.value)


def test_a_notebooks_cells(monkeypatch):
    names = {"__name__": "__main__"}
    cells = [
        "import math\nTABLE = {}",
        "def value(): return math.sqrt(TABLE['a'])",
        "TABLE['a'] = 4",
    ]
    for number, cell in enumerate(cells):
        file = f"<ipython-input-{number}>"
        monkeypatch.setitem(linecache.cache, file, (len(cell), None, cell.splitlines(True), file))
        exec(compile(cell, file, "exec"), names)
    assert in_sandbox(names["value"]) == in_another_python(names["value"]) == "2.0"


def test_a_grader_in_a_test_file_may_assert():
    def value():
        assert Fraction(1, 2) < 1
        return "fine"

    assert in_sandbox(value) == "'fine'"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("import threading\nLOCK = threading.Lock()\ndef value(): return LOCK", "LOCK in pkg.main"),
        ("ROWS = (n for n in [1])\ndef helper(): return ROWS\nvalue = lambda: helper()", "ROWS"),
        ("def make(file): return lambda: file\nvalue = make(open(__file__))", "file in make"),
        ("import sqlite3\nclass Db:\n  link = sqlite3.connect(':memory:')\nvalue = Db", "Db.link"),
        ("import harness\ndef ask(): return harness.Model\nvalue = lambda: ask()", "ask .*Model"),
        ("import os\nTOKEN = os.environ['MY_API_KEY']\nvalue = lambda: TOKEN", "TOKEN .* a key"),
        (
            "import pathlib\nHERE = pathlib.Path(__file__).parent\nvalue = lambda: HERE.glob('*')",
            "HERE .* on the host",
        ),
        ("HUGE = bytes(40 << 20)\nvalue = lambda: HUGE", "HUGE .* over 32 MiB"),
    ],
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_what_cannot_be_sent_is_refused_by_name(text, named, write, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789abcdefghij")
    value = write(text).value
    tasks = [Task(id="fine", prompt="t"), task_of(lambda submission, reference: value())]
    with pytest.raises(UsageError, match=named):
        harness.evaluate(tasks, "null", out=tmp_path / "run", sandbox="embedded")
    assert not (tmp_path / "run" / "run.db").exists()


def test_a_library_that_the_image_lacks_is_refused_before_the_agent_acts(docker_api):
    @tool
    def mean() -> float:
        """Give the mean."""
        return np.mean([1, 2])

    grader = task_of(lambda submission, reference: np.isclose(1, 1))
    for task in (grader, Task(id="t", prompt="t", tools=[mean])):
        refusal = pytest.raises(UsageError, match=r"np in test_shipping does not load.*numpy")
        with harness.make(task, "docker") as env, refusal:
            env.reset()
    with harness.make(task_of(lambda _, given: given == 1.5, np.float64(1.5)), "docker") as env:
        env.reset()
        assert submit(env)["score"] == 1


def test_what_only_eval_could_reach_needs_no_library_of_the_image(write, docker_api):
    grade = write("""
import numpy, pydantic
GRID, LIMIT = numpy.ones(2), 3
class Model(pydantic.BaseModel):
    size: int = 1
def grade(submission, reference): return eval("LIMIT") == 3""").grade
    with harness.make(task_of(grade), "docker") as env:
        env.reset()
        assert submit(env)["score"] == 1


def test_what_was_left_behind_never_passes_for_a_verdict(write):
    value = write("""
import threading
LOCK = threading.Lock()
def value():
    try: return globals()["lock".upper()].locked()
    except Exception: return False""").value
    with pytest.raises(harness.SandboxError, match=r"LOCK in pkg.main cannot be sent"):
        in_sandbox(value)


def test_a_tool_takes_along_only_what_it_uses(write):
    module = write("""
import math
ANSWER = "top secret"
def grade(submission, reference): return submission.answer == ANSWER
def calculate(text): return eval(text)""")
    data = shipping.pack({"It": module.calculate}, for_tools=True).data
    assert b"top secret" not in data and b"submission.answer == ANSWER" not in data
    assert in_another_python(functools.partial(module.calculate, "math.floor(2.5)")) == "2"


def test_a_module_of_the_agents_is_not_replaced_by_the_hosts_namesake(write):
    grade = write({"checks.py": "RIGHT = True", "pkg/main.py": """
import sys
def grade(submission, reference):
    sys.path.insert(0, submission.workdir)
    import checks
    return checks.RIGHT"""}).grade  # fmt: skip
    assert score(task_of(grade, files={"checks.py": b"RIGHT = False"}))["score"] == 0


def test_references_and_state_keep_their_types(start):
    @dataclasses.dataclass
    class Peak:
        angle: float

    data = {(1, 1, 1): Peak(38.2), 2: {Fraction(1, 2)}, "path": Path("a"), "raw": b"x"}

    class Instrument(Toolkit):
        def __init__(self, secret, seed):
            self.text = repr(secret["data"])

        @tool(hidden_args=["data"])
        def look(self, data: dict) -> list:
            """Look."""
            return [self.text, repr(data)]

    def grade(submission, reference):
        return reference == data and submission.toolkit(Instrument).text == repr(data)

    env = start(tools=[Instrument], secret=graded(grade, data, state={"data": data}))
    assert env.step({"tool": "look", "args": {}})[0].count(repr(data)) == 2
    assert submit(env)["score"] == 1


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (np.True_, 1),
        (np.float32(0.5), 0.5),
        (np.array(0.25), 0.25),
        (Fraction(1, 4), 0.25),
        (
            [
                Verdict("a", np.True_, evidence={(1, 2): np.ones(2)}, weight=np.int64(3)),
                Verdict("b", 0),
            ],
            0.75,
        ),
    ],
)
def test_a_grader_may_return_numpys_values(result, expected):
    assert score(task_of(lambda submission, reference: result))["score"] == expected
    on_host = Secret(host_grader=lambda trajectory, reference: result)
    assert score(Task(id="t", prompt="t", secret=on_host))["score"] == expected


def test_a_tool_may_return_numpys_values():
    @tool
    def count() -> dict:
        """Count."""
        return {"n": np.int64(3), "row": np.arange(2)}

    with harness.make(Task(id="t", prompt="t", tools=[count]), "embedded") as env:
        env.reset()
        assert env.step({"tool": "count", "args": {}})[0] == '{"n": 3, "row": [0, 1]}'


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


@pytest.mark.parametrize(
    ("setting", "use"),
    [
        ("decimal.getcontext().rounding = decimal.ROUND_HALF_UP", "decimal.Decimal('0.5')"),
        ("warnings.simplefilter('error')", "UserWarning"),
        ("math.TOLERANCE = 1", "getattr(math, 'TOLERANCE', 0)"),
        ("os.environ.setdefault('MY_TOLERANCE', '1')", "os.getenv('MY_TOLERANCE', 0)"),
        ("os.environ['MY_TOLERANCE'] = '1'", "os.environ.get('MY_TOLERANCE', 0)"),
    ],
)
def test_a_librarys_setting_on_the_host_is_refused_if_it_may_count(setting, use, write):
    head = f"import decimal, math, os\nimport warnings\ndef set_up():\n    {setting}\nif False:\n    set_up()\n"
    with pytest.raises(UsageError, match=re.escape(setting)):
        shipping.pack({"It": write(f"{head}def value(): return {use}").value})
    assert in_sandbox(write(f"{head}def value(): return os.sep").value) == "'/'"


def test_tools_may_be_partials_and_closures_and_a_fork_keeps_their_variables(start):
    def scale(factor: float, unit: str, length: float) -> str:
        """Scale a length.

        Args:
            factor: Fixed.
            unit: Fixed too.
            length: The length.
        """
        return f"{factor * length} {unit}"

    left, log = 3, []

    @tool
    def spend() -> list:
        """Spend one."""
        nonlocal left
        left -= 1
        log.append(Fraction(left))
        return [left, len(log)]

    env = start(tools=[tool(functools.partial(scale, 2, unit="m")), spend])
    assert list(env.trajectory.tools[2]["function"]["parameters"]["properties"]) == ["length"]
    assert env.step({"tool": "scale", "args": {"length": 2}})[0] == "4.0 m"
    assert env.step({"tool": "spend"})[0] == "[2, 1]"
    with env.fork(1)[0] as branch:
        assert branch.step({"tool": "spend"})[0] == env.step({"tool": "spend"})[0] == "[1, 2]"


def test_a_grader_cannot_count_on_a_variable_that_a_tool_changes():
    calls = []

    @tool
    def count() -> None:
        """Count."""
        calls.append(1)

    with pytest.raises(UsageError, match=r"count changes calls.*Toolkit"):
        content_hash(task_of(lambda submission, reference: len(calls), tools=[count]))


def test_a_toolkit_may_hold_a_lambda(start):
    class Tally(Toolkit):
        def __init__(self, secret, seed):
            self.counts = collections.defaultdict(lambda: secret)

        @tool
        def add(self) -> int:
            """Add one."""
            self.counts["a"] += 1
            return self.counts["a"]

    grade = lambda submission, reference: submission.toolkit(Tally).counts["b"] == 5  # noqa: E731
    env = start(tools=[Tally], secret=graded(grade, state=5))
    env.step({"tool": "add"})
    with env.fork(1)[0] as branch:
        assert branch.step({"tool": "add"})[0] == "7" and submit(branch)["score"] == 1
