"""A Python file as a selector, the packages of a task, and the gate from Python."""

import shutil
import textwrap

import pytest

import harness
from harness.sandbox.images import packages, recipes
from harness.tasks import catalog, scripts
from harness.tasks.hashing import content_hash
from harness.tasks.task import spec_of
from support.helpers import cli, graded, sh, submit

TASKS = """
import harness, helpers
from pathlib import Path

print("loading")
ANSWER = Path(__file__).with_name("answer.txt").read_text()
solve = lambda env: env.step({"tool": "submit", "args": {"answer": "42"}})
secret = harness.Secret(grader=helpers.grade, reference=ANSWER, solution=solve)
tasks = [harness.Task(id=NAME, prompt="Six times seven?", secret=secret)]
"""


def folder_of_tasks(folder, name="mine", verdict="submission.answer == reference"):
    folder.mkdir(exist_ok=True)
    (folder / "helpers.py").write_text(f"def grade(submission, reference):\n    return {verdict}\n")
    (folder / "answer.txt").write_text("42")
    (folder / "tasks.py").write_text(TASKS.replace("NAME", repr(name)))
    return folder / "tasks.py"


def test_a_file_is_run_resumed_and_replayed_from_any_folder(tmp_path, monkeypatch):
    file, out = folder_of_tasks(tmp_path / "a"), tmp_path / "run"
    monkeypatch.chdir(file.parent)
    assert [row["id"] for row in cli("list", "tasks.py", "--json").json] == ["mine"]
    flags = ["--agent", "oracle", "--sandbox", "embedded", "--out", out, "--json"]
    assert cli("eval", "tasks.py", *flags).json["summary"]["mean_score"] == 1
    monkeypatch.chdir("/")
    assert "after 1 already scored" in cli("eval", file, *flags, "--trials", 2).err
    assert cli("replay", out, "--json").json["summary"]["same"] == 2
    file.with_name("answer.txt").write_text("43")
    assert cli("eval", file, *flags).code == 2
    assert "would show" in cli("eval", file, *flags[:4], "--mount", file.parent).err


def test_each_file_gets_the_helpers_beside_it(tmp_path):
    files = [folder_of_tasks(tmp_path / name, name, str(n)) for n, name in enumerate("ab")]
    assert [task.secret.grader(None, None) for task in catalog.select(files)] == [0, 1]


def test_another_machine_makes_the_same_task_from_the_source(tmp_path):
    file = folder_of_tasks(tmp_path / "a")
    file.with_name(".env").write_text("KEY=1")
    file.with_name("unused.txt").write_text("1")
    file.write_text(
        file.read_text()
        + 'Path(__file__).with_name(".env").exists() and open(Path(__file__).with_name(".env")).close()'
    )
    (task,) = catalog.select([file])
    source, digest = scripts.source_of(task), content_hash(task)
    assert [name for name, _ in source.files] == ["answer.txt", "helpers.py", "tasks.py"]
    shutil.rmtree(file.parent)
    assert content_hash(catalog.task_in(source, "mine")) == digest


def test_a_file_in_a_package_may_import_relatively(tmp_path):
    file = folder_of_tasks(tmp_path / "my_package")
    file.with_name("__init__.py").touch()
    file.write_text(file.read_text().replace("harness, helpers", "harness; from . import helpers"))
    assert content_hash(catalog.select([file])[0])


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("x = 1", "", "must define `tasks` or `environment`"),
        ("tasks = []", "", "gives no task"),
        ("tasks = ['a']", "", "gives a str"),
        ("\ntasks = 1 / 0", "", "tasks.py, line 2: ZeroDivisionError"),
        ("def tasks(:", "", "SyntaxError"),
        ("raise SystemExit(0)", "", "exits as it loads"),
        ("tasks = []", ":test", "only an `environment` has splits"),
        ("import harness\nenvironment = harness.Environment(load=list)", ":x", "no split 'x'"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, suffix, message):
    (tmp_path / "tasks.py").write_text(textwrap.dedent(text))
    result = cli("list", f"{tmp_path}/tasks.py{suffix}")
    assert result.code == 2 and message in result.err


def test_a_new_environment_passes_the_gate_and_a_spoilt_one_does_not(tmp_path):
    assert "harness verify" in cli("new", "environment", tmp_path / "lab").out
    file = tmp_path / "lab/tasks.py"
    found = harness.verify(f"{file}:test", seeds=[0], sandbox="embedded")
    assert found and str(found) == "1 of 1 tasks are ok."
    assert found.tasks[0]["scores"]["forgets_the_start"] == 0
    weak = harness.Task(
        id="weak", prompt="Hm.", bash=False, secret=graded(lambda *_: 1, solution=id)
    )
    found = harness.verify(weak, sandbox="embedded")
    assert not found and "weak, seed 0: null scores 1" in found.problems


@pytest.mark.parametrize(
    "fields",
    [{"pip": "numpy"}, {"pip": ["--index-url=x"]}, {"pip": ["a @ file:///a"]}, {"apt": ["a;b"]}],
)
def test_only_names_of_packages_are_taken(fields):
    with pytest.raises(harness.UsageError):
        harness.Task(id="a", prompt="", **fields)


def test_packages_change_the_hash_and_their_order_not_the_image():
    tasks = [harness.Task(id="a", prompt="", pip=pip) for pip in (["a", "b"], ["b", "a"], ["a"])]
    tags = [recipes.recipe("shell", None, spec_of(task).packages).tag for task in tasks]
    assert tags[0] == tags[1] != tags[2] and content_hash(tasks[0]) != content_hash(tasks[2])
    wanted = packages.checked(["numpy", "numpy<1", "no-such-one"], ["bash", "bash=0", "no-such"])
    assert wanted.missing_here() == ["no-such-one", "numpy<1", "bash=0", "no-such"]


def test_the_agent_and_the_grader_get_the_packages(docker_api):
    def grade(submission, _):
        import tabulate

        return tabulate.__version__ == submission.answer

    task = harness.Task(
        id="a", prompt="", pip=["tabulate==0.10.0"], apt=["ed"], secret=graded(grade)
    )
    with harness.make(task, "docker") as env:
        assert "tabulate==0.10.0, ed" in env.reset()[0]
        assert sh(env, "python3 -c 'import tabulate' && type -P ed").endswith("/ed")
        assert submit(env, "0.10.0")["score"] == 1
