"""Reading Harbor's folders. Nothing here starts a sandbox."""

import json
import math
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.convert import folder as converted
from harness.errors import Skipped
from harness.harbor import files, variables
from harness.harbor.inside import rewards
from harness.sandbox.images import foreign
from harness.scoring import formula, handover
from harness.tasks import catalog
from harness.tasks.hashing import content_hash, problem_hashes
from harness.trajectory import Criterion
from support.harbor_tasks import BASE, write_task
from support.helpers import question

COMPOSE = "environment/docker-compose.yaml"


def load(folder, toml="", others=None):
    [task] = catalog.select([write_task(folder / "t", toml, others)])
    return task


def test_a_folder_of_tasks_loads_with_their_settings(tmp_path):
    toml = """
        version = "1.0"
        unknown = 1
        task = {name = "lab/first", keywords = ["a"]}
        metadata = {category = "chemistry", tags = ["b"], solution_outline = "secret"}
        agent = {timeout_sec = 90}
        environment = {memory = "1.5G", storage_mb = 300, cpus = 1.5, allow_internet = false}
    """
    prompt = "<!-- a CANARY line -->\n# canary\n\n# Title\nA canary sings.\n"
    write_task(tmp_path / "set/one", toml, {"instruction.md": prompt})
    write_task(tmp_path / "two", files={"solution/solve.sh": None})
    first, second = catalog.select([tmp_path])
    assert (first.id, first.env, first.prompt) == (
        "lab-first",
        "harbor",
        "# Title\nA canary sings.",
    )
    assert first.labels == {"domain": "chemistry", "tags": ["b", "a"]}
    limits = first.limits
    assert (limits.seconds, limits.memory_mb, limits.disk_mb, limits.cpus) == (90, 1536, 300, 2)
    assert first.unofficial is None
    assert "without the network" in second.unofficial
    assert (second.id, second.secret.solution) == ("two", None)


def test_a_question_with_a_task_toml_stays_a_question(tmp_path):
    question(tmp_path, files={"task.toml": ""})
    assert [task.env for task in catalog.select([tmp_path])] == ["questions"]


@pytest.mark.parametrize(
    ("toml", "others", "reason"),
    [
        ("[agent", {}, "not valid TOML"),
        ("agent.timeout_sec = -1", {}, "wrong agent.timeout_sec"),
        ('environment.memory = "lots"', {}, "a size such as 2G"),
        ('environment.os = "Windows"', {}, "windows container"),
        ('agent = {network_mode = "allowlist", allowed_hosts = ["a.invalid"]}', {}, "allowlist"),
        ('environment.mcp_servers = [{name = "m", url = "http://a.invalid"}]', {}, "m is on the n"),
        ('steps = [{name = "a"}]', {}, "no folder steps/a"),
        ('steps = [{name = "../a"}]', {}, "wrong steps.0.name"),
        ('verifier.collect = [{command = "x", service = "db"}]', {}, "service db"),
        ("metadata.harness.reward_range = [1, 1]", {}, "must differ"),
        ("metadata.harness.rewards = 'a'", {}, "wrong metadata.harness.rewards"),
        ("", {"task.toml": None}, "no task.toml"),
        ("", {"instruction.md": None}, "no instruction.md"),
        ("", {"tests/test.sh": None}, "no tests/test.sh"),
        ("", {"environment/Dockerfile": None}, "no environment/Dockerfile"),
        ("", {"environment/Dockerfile": BASE + "COPY <<EOF /a\n$A\nEOF\n"}, "heredoc to expand"),
        ("", {"environment/Dockerfile": BASE + "COPY --chmod=700 --from=a b /"}, "--chmod"),
        ("", {"environment/Dockerfile": BASE + "RUN --mount=type=cache,target=/c ls"}, "--mount"),
        ("", {COMPOSE: "services: {main: {privileged: true}}"}, "`privileged`"),
        ("", {COMPOSE: "services: {main: {volumes: ['/:/host']}}"}, "volume /:/host"),
        ("", {COMPOSE: "services: {db: {image: a, network_mode: host}}"}, "network_mode host"),
        ("", {COMPOSE: "services: {db: {build: ../tests}}"}, "leads out"),
        ("", {COMPOSE: "services: {a: {expose: [80]}, b: {ports: ['1:80']}}"}, "port 80"),
        ("", {COMPOSE: "services: {a: {image: a, depends_on: [a]}}"}, "CycleError"),
        ("", {COMPOSE: "[]"}, "is not valid"),
    ],
)
def test_what_is_unsupported_skips_only_that_task(tmp_path, toml, others, reason):
    write_task(tmp_path / "bad", toml, others)
    write_task(tmp_path / "good")
    bad, good = catalog.select([tmp_path])
    assert (bad.id, good.skip) == ("bad", None)
    assert reason in bad.skip


def test_no_link_brings_in_a_file_of_the_hosts(tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    folder = write_task(tmp_path / "t")
    (folder / "environment/link").symlink_to(secret)
    [task] = catalog.select([folder])
    assert foreign.plain(task.build).files["link"][0] == bytes(secret)
    (folder / "tests/link").symlink_to(secret)
    assert "tests/link leads out" in catalog.select([folder])[0].skip


def test_the_hosts_variables_need_consent(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    toml = 'verifier.env = {A = "${TOKEN:-none}", B = "x${TOKEN}"}'
    service = {COMPOSE: "services: {db: {image: a, environment: [TOKEN, 'B=$$${TOKEN}']}}"}
    pip = {"tests/test.sh": "pip install six"}
    assert load(tmp_path / "a", toml).secret.reference[0]["variables"] == {
        "A": "none",
        "B": "x${TOKEN}",
    }
    assert "HARNESS_PASS_ENV=TOKEN" in load(tmp_path / "b", 'environment.env.A = "${TOKEN}"').skip
    assert "HARNESS_PASS_ENV=TOKEN" in load(tmp_path / "c", "", service).skip
    monkeypatch.setenv(variables.CONSENT, "OTHER,TOKEN")
    task = load(tmp_path / "d", toml, service | pip)
    assert task.secret.reference[0]["variables"]["A"] == "s3cret"
    assert dict(task.containers[0].variables) == {"TOKEN": "s3cret", "B": "$s3cret"}
    assert "x${TOKEN}" in repr(task.build)
    assert "s3cret" not in repr(task.build)


def test_bases_are_replaced_and_stages_are_not(tmp_path, monkeypatch):
    text = "ARG V=3\nFROM python:${V} AS one\nFROM one\nCOPY --from=x/uv /uv /\nCOPY --from=0 / /\n"
    toml, others = 'environment.docker_image = "far/away:1"', {"environment/Dockerfile": text}
    assert load(tmp_path, toml, others).build.dockerfile == "FROM far/away:1\n"
    monkeypatch.setenv(foreign.VARIABLE, "python:3=mine:1,*=mine:2")
    task = load(tmp_path, toml, others)
    assert foreign.plain(task.build).dockerfile == text.replace("python:${V}", "mine:1").replace(
        "x/uv", "mine:2"
    )
    assert "It ran on mine:1 in place of python:3." in task.unofficial
    monkeypatch.setenv(foreign.VARIABLE, "python")
    with pytest.raises(harness.UsageError, match="PATTERN=IMAGE"):
        load(tmp_path, toml, others)


def test_new_tests_change_the_hash_but_not_the_problem(tmp_path):
    first, moved = load(tmp_path / "a"), load(tmp_path / "b")
    retested = load(tmp_path / "c", others={"tests/test.sh": "pip install six"})
    rebuilt = load(tmp_path / "d", others={"environment/data": "1"})
    assert content_hash(first) == content_hash(moved)
    assert len({content_hash(one) for one in (first, retested, rebuilt)}) == 3
    assert problem_hashes(first) == problem_hashes(retested) != problem_hashes(rebuilt)


def test_harborignore_agrees_with_git(tmp_path):
    rules = "# note\n*.log\n!keep.log\n/top\nbuild/\na/**/z\ndocs/**\n[!x]y\n\\#hash\n"
    names = (
        "a.log keep.log top b/top b/build/f build a/z a/b/c/z b/a/z docs/d/e ay xy #hash b/c.log"
    )
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for folder, text in ((tmp_path, rules), (tmp_path / "b", "!c.log\n")):
        (folder / files.IGNORE).write_text(text)
    ours = set(files.listed(tmp_path, tmp_path, ignoring=True))
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listing = ["git", "ls-files", "-o", f"--exclude-per-directory={files.IGNORE}", "-x", ".harb*"]
    theirs = subprocess.check_output(listing, cwd=tmp_path, text=True).split()
    assert ours == set(theirs) == {"keep.log", "b/top", "build", "b/a/z", "xy", "b/c.log"}


@given(st.dictionaries(st.text(), st.floats() | st.integers(-9, 9) | st.text(), max_size=3))
def test_only_finite_numbers_are_rewards(given):
    data = json.dumps(given).encode()
    if given and all(not isinstance(v, str) and math.isfinite(v) for v in given.values()):
        assert rewards.parse("reward.json", data) == given
    else:
        with pytest.raises(ValueError, match=r"reward|finite"):
            rewards.parse("reward.json", data)


@pytest.mark.parametrize(
    ("table", "given", "score", "asks_the_oracle"),
    [
        ("", {"count": 7, "reward": 0.25}, 0.25, True),
        ("", {"reward": 0}, 0, False),
        ("", {"reward": -1}, 0, True),
        ("", {"reward": 20}, None, True),
        ("", {"accuracy": 0, "mae": 4.21}, None, True),
        ("", {"a": 1, "b": 0}, 0.5, True),
        ("", {"a": 1, "b": 1}, 1, True),
        ("reward_range = [0, 100]", {"reward": 20}, 0.2, False),
        ("reward = 'accuracy'", {"mae": 4.21, "accuracy": 0}, 0, False),
        ("reward = 'mae', reward_range = [4, 0]", {"mae": 1, "reward": 1}, 0.75, False),
    ],
)
def test_a_reward_is_scored_as_its_task_says(tmp_path, table, given, score, asks_the_oracle):
    scale = load(tmp_path, f"metadata.harness = {{{table}}}").secret.reference[0]["scale"]
    found = [vars(one) for one in rewards.verdicts(given, **scale)]
    scorable = all(one.get("scorable", True) for one in found)
    total = formula.combine([Criterion(**one) for one in found], []).score
    assert (total if scorable else None) == score
    assert any(one["raised"] or "scorable" in one for one in found) == asks_the_oracle


def test_a_converted_task_loads_and_keeps_its_prebuilt_image(tmp_path, monkeypatch):
    monkeypatch.setenv(foreign.VARIABLE, "*=mine:1")
    toml = converted.settings(harness.Task(id="a", prompt=""), "a", 1, ["a loss"], False)
    task = load(tmp_path, toml, {"environment/Dockerfile": "FROM mat-harness/shell:12ab\n"})
    assert (task.skip, task.unofficial) == (None, None)
    assert foreign.plain(task.build).dockerfile == "FROM mat-harness/shell:12ab\n"


def test_a_link_crosses_only_if_it_cannot_lead_out():
    within = ["x", "./x/", ".", "..", "../y/z"]
    for target in [*within, "/app/x", "../..", "../../app/x", "x/..", "../x/../.."]:
        assert handover.stays_within("/app", "/app/sub/link", target) == (target in within)


def test_windows_line_ends_in_the_solution_skip_the_oracle(tmp_path):
    task = load(tmp_path, others={"solution/solve.sh": "#!/bin/bash\r\ntrue\r\n"})
    assert task.skip is None
    with pytest.raises(Skipped, match=r"solve\.sh has Windows line ends"):
        task.secret.solution(None)


def test_a_misspelt_key_is_named_and_a_wrong_value_keeps_the_id(tmp_path, capsys):
    toml = """
        schema_version = "1.4"
        environment = {memory = "1G", gpu_types = ["a"]}
        verifier = {enviroment_mode = "separate", collect = [{command = "x", timeout_secs = 1}]}
    """
    assert load(tmp_path / "a", toml).skip is None
    first, second = capsys.readouterr().err.splitlines()
    assert "verifier.enviroment_mode is ignored. Did you mean 'environment_mode'?" in first
    assert "verifier.collect.timeout_secs" in second
    assert load(tmp_path / "b", 'task.name = "me/x"\nagent.timeout_sec = "long"').id == "me-x"


def test_a_copy_of_several_files_gets_the_slash_that_buildkit_does_without(tmp_path):
    same = BASE + "COPY a b c/\nCOPY --chown=1 a b\nRUN echo '<<A' \\\n# A\n $((1 << 2 ))\n"
    task = load(tmp_path, others={"environment/Dockerfile": same + "COPY a b .\n"})
    assert task.build.dockerfile == same + "COPY a b ./\n"
