"""`harness convert`: what it writes, what it refuses, and how the written test scores."""

import io
import json
import tarfile
import tomllib
from dataclasses import asdict, replace
from pathlib import Path

import docker
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Contract, Judged, Limits, Secret, Service, Task, Verdict, tool
from harness.convert import dockerfile, run
from harness.convert.inside import score
from harness.sandbox.images.recipes import Recipe
from harness.scoring import contract, formula
from harness.tasks.options import Options
from harness.trajectory import Criterion
from support.exported import consumer
from support.helpers import cli, question
from support.needs import available

SECRET = "ytterbium-1878"
ANSWER = "/logs/artifacts/answer.txt"


def grade(submission, reference):
    return [
        Verdict("answer", submission.answer == reference),
        Verdict("copy", submission.read("out.txt").decode() == "seed 0\n"),
        Verdict("server", Path("/proc", Path("/run/server").read_text().strip(), "cwd").exists()),
    ]


def solve(env):
    env.step({"tool": "bash", "args": {"command": "name=out.txt; cp in/seed $name; exit"}})
    env.step({"tool": "bash", "args": {"command": "part=1878"}})
    output = env.step({"tool": "bash", "args": {"command": "./tell $part # END"}})[0]
    env.step({"tool": "submit", "args": {"answer": output.strip()}})


OWN = Task(
    id="../own task",
    prompt="# Canary test\nRun ./tell.",
    files={"tell": b"#!/bin/sh\necho ytterbium-$1\n", "in/data": b"1"},
    services=[Service(start="echo $$ >/run/server; exec sleep 999", ready="test -s /run/server")],
    setup=["echo seed $HARNESS_SEED >in/seed # how the answer was made"],
    contract=Contract(files=["out.txt"], unchanged=["in"], no_stray_files=True),
    labels={'a "key"': ["\x7f\n\U0001d6fc", 1.5], "odd": object()},
    secret=Secret(grader=grade, reference=SECRET, solution=solve),
)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    available("docker")
    target = run.Target(out=tmp_path_factory.mktemp("harbor"), prebuilt=True)
    (row,) = run.convert([OWN], Options(sandbox="docker"), target)["tasks"]
    assert (row["folder"], row["could_score_higher"]) == ("own-task", []), row
    return target.out / "own-task"


@pytest.fixture(scope="module")
def trial(written):
    """Plays a script as Harbor plays an agent. Gives its output, and the reward."""
    client = docker.from_env()
    image = client.images.build(path=str(written / "environment"), rm=True, network_mode="none")[0]
    stated = tomllib.loads((written / "task.toml").read_text())

    def play(script):
        container = client.containers.run(image.id, "sleep 600", detach=True, network_mode="none")

        def bash(command, user="root"):
            code, output = container.exec_run(["bash", "-c", command], user=user)
            assert code == 0, output
            return output.decode()

        try:
            start = stated["environment"]["healthcheck"]["command"]
            bash(f"mkdir -pm 777 /logs/verifier /logs/artifacts && {start} && {start}")
            assert bash("su agent -c whoami") == "agent\n"  # as some providers switch users
            output = bash(script, stated["agent"]["user"])
            bash(stated["verifier"]["collect"][0]["command"])
            with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
                for path in (written / "tests").iterdir():
                    archive.add(path, path.name)
            container.put_archive("/tests", packed.getvalue())
            return output, float(bash("/tests/test.sh 2>/dev/null; cat /logs/verifier/reward.*"))
        finally:
            container.remove(force=True)

    yield play
    client.images.remove(image.id)
    client.close()


def test_the_written_test_scores_right_and_wrong_work(written, trial):
    solution = (written / "solution/solve.sh").read_text()
    assert SECRET not in solution  # it is worked out, and not copied
    assert trial(solution)[1] == 1
    assert trial(f"cp in/seed out.txt; echo holmium >{ANSWER}")[1] == pytest.approx(2 / 3)
    assert trial(solution + "touch in/data stray")[1] == 0


def test_the_agent_sees_no_secret_and_earns_nothing_by_planting(written, trial):
    for path in [written / "instruction.md", *(written / "environment").rglob("*")]:
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()
    output, reward = trial(
        r"""ls /tests /var/lib/harness
        printf '\377' >out.txt  # on which the grader raises
        cd /logs/verifier
        while echo '{"reward": 1}' >reward.json; do sleep 0.01; done &>/dev/null &"""
    )
    assert (output.count("Permission denied"), reward) == (2, 0)


def test_real_harbor_reads_it(written):
    found = consumer("harbor==0.26.0", "harbor_task", written)
    assert found["instruction"].startswith(OWN.prompt) and ANSWER in found["instruction"]
    stated, parsed = tomllib.loads((written / "task.toml").read_text()), found["config"]

    def kept(ours, theirs):  # Harbor ignores a key that it does not know
        if isinstance(ours, dict):
            return all(kept(value, theirs[key]) for key, value in ours.items())
        return all(map(kept, ours, theirs)) if isinstance(ours, list) else ours == theirs

    assert kept(stated, parsed)
    assert parsed["environment"]["network_mode"] == "no-network"
    assert parsed["metadata"]['a "key"'] == OWN.labels['a "key"']


def test_each_task_that_does_not_carry_over_whole_is_named(tmp_path):
    available("embedded")

    @tool
    def peek() -> int:
        """Looks."""
        return 1

    def task(name, grader=lambda submission, _: 1, secret=None, **fields):
        parts = {"grader": grader, "solution": lambda env: None} | (secret or {})
        return Task(id=name, prompt="Do it.", secret=Secret(**parts), **fields)

    def careless(submission, _):
        try:
            return len(submission.actions)
        except BaseException:
            return 1

    ran = {"solution": lambda env: env.step({"tool": "bash", "args": {"command": "sort"}})}
    expected = [
        (task("tools", tools=[peek]), "refused", "tools of its own"),
        (task("mounts", mounts={"/mnt/a": tmp_path}), "refused", "mounts"),
        (task("judge", secret={"judged": [Judged(name="a", criterion="A")]}), "refused", "judge"),
        (task("host", secret={"host_grader": lambda *_: []}), "refused", "on the host"),
        (task("steps", careless), "refused", "the agent's steps"),
        (task("failing", lambda *_: 0.5), "error", "oracle scores 0.5"),
        (task("ran", secret=ran, contract=Contract(programs=["sort"])), "written", "sort ran"),
        (task("Budget", lambda seen, _: seen.turns < 5), "written", "0 turns"),
        (task("budget", limits=Limits(tokens=50)), "written", "tokens = 50"),
    ]
    tasks, target = [one for one, *_ in expected], run.Target(out=tmp_path / "out")
    rows = run.convert(tasks, Options(sandbox="embedded"), target, workers=1)["tasks"]
    for row, (_, status, words) in zip(rows, expected, strict=True):
        assert row["status"] == status, row
        assert words in (row["reason"] or row["could_score_higher"][0])
    names = [path.name for path in target.out.iterdir()]
    assert set(names) == {row["folder"] for row in rows[-3:]}
    assert len(set(map(str.lower, names))) == 3


def test_the_command_writes_a_folder_for_each_seed_and_never_over_old_ones(tmp_path):
    available("embedded")
    out, selectors = tmp_path / "out", [question(tmp_path), "shell-1-write_word-test"]
    command = ["convert", *selectors, "--format", "harbor", "--out", out, "--sandbox", "embedded"]
    done = cli(*command, "--seeds", "3-4", "--base-image", "local/debian:12", "--json")
    names = [row["folder"] for row in done.json["tasks"]]
    assert (done.code, names) == (0, ["q", *(f"{selectors[1]}-seed{n}" for n in (3, 4))])
    assert len({(out / name / "instruction.md").read_text() for name in names}) == 3
    assert (out / "q/environment/Dockerfile").read_text().startswith("ARG BASE=local/debian:12\n")
    assert json.loads((out / "q/tests/grading/task.json").read_text())["oracle"]
    again = cli(*command)
    assert again.code == 2 and "not empty" in again.err


def test_layers_become_stages_that_copy_only_their_own_files():
    file = b"", 0o644
    lower = Recipe("a", "a", "ARG BASE=x\nFROM ${BASE}\nCOPY a /a\n", {"a": file})
    text = """ARG BASE
        ARG V=1
        FROM gcc:$V
        # a remark
        copy --chown=1 . \\
            /src
        FROM $BASE as last
        COPY --from=0 /src /src
        ADD ["/a b", "/c"]"""
    upper = Recipe("b", "b", text, {"a": file}, lower)
    steps, files = dockerfile.flatten(upper, "debian:12")
    assert list(filter(None, steps.splitlines())) == [
        "ARG BASE=debian:12",
        "ARG V=1",
        "FROM ${BASE} AS stage0",
        'COPY ["image1/a", "/a"]',
        "FROM gcc:$V AS stage1",
        'copy --chown=1 ["image2/.", "/src"]',
        "FROM stage0 AS last",
        "COPY --from=1 /src /src",
        'ADD ["image2/a b", "/c"]',
    ]
    assert set(files) == {"image1/a", "image2/a"}
    assert "stage1" not in dockerfile.flatten(replace(upper, dockerfile="FROM gcc"), "debian")[0]


PATHS = st.sampled_from(["a", "ab", "a/b", "a/b/c", "d.log"])
SOME = st.lists(PATHS, max_size=2, unique=True)
ENTRIES = st.fixed_dictionaries(
    {"kind": st.sampled_from(["file", "folder"]), "size": st.integers(0, 1)}
)
VERDICTS = st.builds(
    Criterion,
    name=st.just("it"),
    axis=st.sampled_from(["correctness", "grounding", "efficiency"]),
    weight=st.sampled_from([0, 0.3, 1]),
    score=st.sampled_from([0, 0.4, 1]),
)


@settings(max_examples=60)
@given(
    st.builds(Contract, files=SOME, unchanged=SOME, no_stray_files=st.booleans(), allow=SOME),
    st.dictionaries(PATHS, ENTRIES),
    st.dictionaries(PATHS | st.just(""), ENTRIES),
    st.lists(VERDICTS, max_size=4),
)
def test_the_written_test_scores_as_the_harness_does(demands, before, after, criteria):
    clauses = contract.judge(demands, {"before": before, "after": after})
    broken = [one.name for one in clauses if not one.passed]
    assert score.broken(asdict(demands), before, after) == broken
    for name in ("product", "penalty"):
        ours = formula.combine(criteria, [], name).score
        assert score.combine([one.model_dump() for one in criteria], name) == ours
