"""Loading questions, and the smoke suite."""

import pytest

import harness
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from support.helpers import checklist, cli, question, sh, submit
from support.needs import one_sandbox


@one_sandbox
def test_idling_earns_nothing_in_the_smoke_suite(kind, tmp_path):
    """The oracle plays it in test_docs.py, and on each sandbox in .ci/run."""
    result = cli("eval", "smoke", "--agent", "null", "--sandbox", kind, "--out", tmp_path, "--json")
    assert [episode["score"] for episode in result.json["episodes"]] == [0] * 12
    assert result.code == 0


def test_only_declared_files_enter_the_sandbox(start, tmp_path):
    folder = question(tmp_path, files={"data/in.txt": "1"}, setup="echo 2 >made")
    (folder / "private.txt").write_text("42")
    assert sh(start(*catalog.select([folder])), "find . -type f | sort") == "./data/in.txt\n./made"


def test_the_oracles_answer_is_the_last_line_of_standard_output(tmp_path):
    question(tmp_path / "bank", "a", solution="echo 1\r\necho $((6 * 7))\r\necho warning 9 >&2\r\n")
    question(tmp_path / "bank", "b", solution=None)
    result = cli(
        "eval", tmp_path / "bank", "--agent", "oracle", "--out", tmp_path / "run", "--json"
    )
    assert [(one["status"], one["score"]) for one in result.json["episodes"]] == [
        ("scored", 1),
        ("skipped", None),
    ]
    assert (result.code, cli("report", tmp_path / "run", "--strict").code) == (0, 1)


@pytest.mark.parametrize("head", ["ARG BASE\nFROM ${BASE}", "FROM debian:12-slim"])
def test_a_question_with_a_dockerfile_of_its_own(docker_api, tmp_path, head):
    folder = question(
        tmp_path, solution="test ! -e /context/solution.sh && echo $((FACTOR * $(cat /six)))"
    )
    (folder / "Dockerfile").write_text(f"{head}\nRUN echo 6 >/six\nENV FACTOR=7\nCOPY . /context\n")
    result = cli(
        "eval",
        folder,
        "--agent",
        "oracle",
        "--sandbox",
        "docker",
        "--out",
        tmp_path / "run",
        "--json",
    )
    assert result.json["episodes"][0]["score"] == 1


def test_the_embedded_sandbox_runs_on_an_unpacked_image(docker_api, tmp_path, monkeypatch):
    folder = question(tmp_path)
    (folder / "Dockerfile").write_text("ARG BASE\nFROM ${BASE}\nENV FACTOR=7\n")
    with (
        harness.make(folder, "embedded") as env,
        pytest.raises(harness.Skipped, match="Docker engine"),
    ):
        env.reset()
    monkeypatch.setenv("HARNESS_ROOT", "auto")
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    for _ in range(2):
        with harness.make(folder, "embedded") as env:
            env.reset()
            assert (
                sh(env, "echo $FACTOR $(type -P tree); touch /usr/x 2>/dev/null")
                == "7 /usr/bin/tree\n[exit code 1]"
            )
            assert env.trajectory.sandbox["image"].startswith("sha256:")
            assert submit(env, 42)["score"] == 1
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/gone")  # it is unpacked once
    harness.sandbox.backend("embedded").remove(tmp_path / "cache")


def test_a_broken_dockerfile_is_reported_before_any_episode(docker_api, tmp_path):
    (question(tmp_path) / "Dockerfile").write_text(
        "ARG BASE\nFROM ${BASE}\nRUN echo no such thing; false\n"
    )
    result = cli(
        "eval", tmp_path / "q", "--agent", "null", "--sandbox", "docker", "--out", tmp_path / "run"
    )
    assert result.code == 1 and "no such thing" in result.err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


CLEAN = """id: q
human_prompt_seed: |
  Which element, at 3 Å?
  Say its symbol.
reference_answers:
  - {key: it, value: No}
  - {key: e, value: 1e-6, tolerance: 1e-8}
scoring_checklist:
  - {id: it, verify: answer_equals}
  - {id: e, verify: answer_number}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"---\n\n{CLEAN}\n...\n".encode(),
        f"{CLEAN}limits:\nsource: mine\n---\n".encode(),
        CLEAN.replace("id: q", "ID: q").replace("answer_equals", "Answer_Equals").encode(),
        f"```yaml\n{CLEAN}```\n".encode(),
        CLEAN.replace("answer_number", "\uff41nswer_number.").encode(),
    ],
    ids=range(8),
)
def test_a_file_as_people_save_it_loads_like_the_clean_one(tmp_path, saved):
    (tmp_path / "question.yaml").write_text(CLEAN)
    (clean,) = catalog.select([tmp_path])
    assert [check["parameters"]["value"] for check in clean.secret.reference] == ["No", 1e-6]
    (tmp_path / "question.yaml").write_bytes(saved)
    assert content_hash(*catalog.select([tmp_path])) == content_hash(clean)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id: [", "not valid YAML at line 1"),
        ("", "must be a mapping"),
        (CLEAN + "id: other\n", "line 11 repeats the key 'id'"),
        (CLEAN + "contrcat: {}\n", "did you mean 'contract'"),
        (CLEAN + "contract: {file: [a]}\n", "contract.file"),
        (CLEAN + "contract: {files: [../a]}\n", "plain path"),
        (CLEAN.replace("tolerance", "tol"), "did you mean 'tolerance'"),
        (CLEAN + "limits: {steps: 0}\n", "steps must be above 0"),
        (CLEAN + "image: vsap\n", "Unknown image 'vsap'"),
        (CLEAN + "data_files: [{path: gone.txt}]\n", "gone.txt is missing"),
        (CLEAN + "data_files: [{path: /etc/passwd}]\n", "leads out"),
        (CLEAN + "data_files: [{path: question.yaml}]\n", "holds the answer"),
        (CLEAN.replace("answer_equals", "answer_equal"), "Did you mean 'answer_equals'"),
        (CLEAN.replace("key: it", "key: other"), "criterion it: reference_answers needs"),
        (CLEAN.replace("1e-6", "1,5"), "with a point"),
        (CLEAN.replace("1e-6", "NaN"), "criterion e: value"),
        (CLEAN.replace("Å", "\udcc5"), "line 3 .* not UTF-8"),
        ("a: " + "[" * 5000, "nests deeper"),
        (BOMB, "over 100000 values"),
        ("#" * 2_000_000, "over the limit"),
        (CLEAN.replace("id: q", "id:\u00a0q"), "line 1 has a no-break space"),
        (CLEAN.replace("  - {id: e", "\t- {id: e"), "line 10 is indented with a tab"),
    ],
    ids=range(22),
)
def test_a_broken_question_is_named_with_its_cause(tmp_path, text, message):
    (tmp_path / "question.yaml").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(harness.UsageError, match=message) as caught:
        catalog.select([tmp_path])
    assert str(tmp_path / "question.yaml") in str(caught.value) and "\n" not in str(caught.value)


def test_two_questions_with_one_id_are_refused(tmp_path):
    question(tmp_path, "a", id="same")
    question(tmp_path, "b", id="same", **checklist("answer_number", 1))
    with pytest.raises(harness.UsageError, match="Two different tasks"):
        catalog.select([tmp_path])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"capability": "scientific_analyis"}, "did you mean 'scientific_analysis'"),
        ({"contract": {"unchanged": ["cel.json"]}}, "cel.json is not among the data files"),
    ],
)
def test_a_slip_that_would_load_is_named(tmp_path, fields, message):
    result = cli("list", question(tmp_path, files={"cell.json": "{}"}, **fields))
    assert result.code == 2 and message in result.err and "question.yaml" in result.err


def test_two_questions_with_one_id_that_differ_only_in_a_label_are_refused(tmp_path):
    first, second = (question(tmp_path / name, domain=name) for name in ("alloy", "battery"))
    assert f"the second in {second}" in cli("list", first, second).err
