"""Read-only mounts, what is withheld of a mounted POTCAR, and GPUs. Every POTCAR here is made up."""

import contextlib
import gzip
import os
import pickle
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.sandbox import mounts, withholding
from harness.sandbox.base import Spec
from harness.sandbox.docker import gpus
from harness.tasks import preparation
from harness.tasks.options import Options
from support.helpers import checklist, cli, graded, question, sh, submit
from support.potcars import made_up_potcar

MARK = "[POTCAR contents withheld]"


@pytest.fixture
def licensed(tmp_path):
    (folder := tmp_path / "licensed, 1").mkdir()
    (folder / "Si").mkdir()
    (folder / "Si/POTCAR").write_text(made_up_potcar()[0])
    (folder / "vasp_std").write_text("#!/bin/sh\nhead -n 8 POTCAR >OUTCAR; echo ' 1 F= -.54E+01'\n")
    (folder / "vasp_std").chmod(0o755)
    return folder


@pytest.mark.parametrize("root", [False, True])
def test_a_mount_is_seen_in_forks_too_and_never_written(start, tmp_path, root):
    (folder := tmp_path / "a:b, c").mkdir()
    (file := folder / "file").write_text("host")
    for path in (folder, file):
        path.chmod(0o777)  # so that only the mount stands in the way
    env = start(mounts={"/mnt/folder": folder, "/data/one.txt": file}, root=root)
    assert "`/data/one.txt`, `/mnt/folder`" in preparation.describe(env.task)
    assert env.trajectory.sandbox["mounts"] == ["/data/one.txt", "/mnt/folder"]
    with env.fork(1)[0] as branch:
        for one in (env, branch):
            assert sh(one, "cat /mnt/folder/file /data/one.txt") == "hosthost"
            writes = "echo >/data/one.txt; rm /mnt/folder/file; touch /mnt/folder/new; chmod 0 /mnt/folder"
            assert sh(one, writes).count("Read-only file system") == 4
    assert (os.listdir(folder), file.read_text()) == (["file"], "host")


def test_make_and_make_vec_take_mounts(kind, tmp_path):
    (file := tmp_path / "note.txt").write_text("mounted")
    task, given = harness.Task(id="t", prompt="Look."), [str(file), f"{file}:/data/note"]
    action = {"tool": "bash", "args": {"command": "cat /mnt/note.txt /data/note"}}
    with harness.make(task, kind, mounts=given) as env:
        assert "`/data/note`, `/mnt/note.txt`" in env.reset()[0]
        assert env.step(action)[0] == "mountedmounted"
    with contextlib.closing(harness.make_vec(task, 2, kind, mounts=given)) as envs:
        envs.reset()
        assert list(envs.step([action] * 2)[0]) == ["mountedmounted"] * 2


def test_a_mount_counts_against_no_disk_limit(start, tmp_path):
    (folder := tmp_path / "data").mkdir()
    env = start(mounts={"/mnt/data": folder}, limits=harness.Limits(disk_mb=2), secret=graded())
    (folder / "big").write_bytes(bytes(8 << 20))
    assert sh(env, "wc -c </mnt/data/big") == str(8 << 20)
    assert submit(env, "42")["score"] == 1


def test_a_mount_that_is_absent_or_unreadable_skips_the_task(start, tmp_path):
    with pytest.raises(harness.Skipped, match="nowhere"):
        start(mounts={"/mnt/x": tmp_path / "nowhere"})
    (closed := tmp_path / "closed").mkdir(0)
    try:
        with pytest.raises(harness.Skipped, match=r"cannot read .*closed"):
            start(mounts={"/mnt/x": closed})
    finally:
        closed.chmod(0o700)


@pytest.mark.parametrize(
    "inside", ["/", "x", "//x", "/mnt/../etc", "/usr/bin", "/opt", "/workspace/x", "/tmp", "/proc"]
)
def test_a_mount_may_cover_nothing_that_the_harness_uses(tmp_path, inside):
    with pytest.raises(harness.UsageError):
        mounts.check(Spec(mounts=((inside, tmp_path),)))


def test_a_mount_may_show_no_task_and_no_special_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to(tmp_path)
    for source, problem in [("link", "would show"), ("pipe", "no ordinary")]:
        with pytest.raises(harness.UsageError, match=problem):
            mounts.check(Spec(mounts=(("/mnt/x", tmp_path / source),), hidden=(tmp_path / "bank",)))


def test_the_option_is_host_then_inside(licensed, monkeypatch):
    monkeypatch.chdir(licensed)
    assert mounts.parse(["Si/", "vasp_std:/opt/vasp/vasp_std:ro", f"{licensed}:/data/"]) == {
        "/mnt/Si": licensed / "Si",
        "/opt/vasp/vasp_std": licensed / "vasp_std",
        "/data": licensed,
    }
    for wrong in (["absent"], [":/x"], ["Si:rw"], ["Si:/x", "vasp_std:/x"], ["Si:/x", "Si:/x/y"]):
        with pytest.raises(harness.UsageError):
            mounts.parse(wrong)


def numbered(seed):
    return harness.Task(id="t", prompt=str(seed))


def test_generated_instances_get_the_mounts(tmp_path):
    task = harness.Task(id="t", prompt="0", instance=numbered)
    made = pickle.loads(pickle.dumps(Options(mounts={"/x": tmp_path}))).instance(task, 7)
    assert (made.prompt, made.mounts) == ("7", {"/x": tmp_path})


def quote_the_potcar(submission, reference):
    text = submission.read("POTCAR").decode()
    return harness.Verdict("whole", text == reference, text, {"lines": text.splitlines()})


def test_a_potcar_can_be_used_and_reaches_no_observation_or_record(start, licensed):
    text, digits = made_up_potcar()
    env = start(
        mounts={"/opt/vasp": licensed},
        contract=harness.Contract(programs=["/opt/vasp/vasp_std"], files=["OUTCAR"]),
        secret=graded(quote_the_potcar, text),
    )
    assert sh(env, "cat /opt/vasp/Si/POTCAR >POTCAR; /opt/vasp/vasp_std") == "1 F= -.54E+01"
    assert "ENMAX  =  250.000" in sh(env, "grep ENMAX POTCAR")
    looks = ["cat POTCAR", "sed -n 10,14p POTCAR", "cat -n POTCAR", "grep -rn . /opt/vasp/Si"]
    looks += ["grep -H RCORE POTCAR", "grep -n -A1 PSCTR POTCAR", "tail -n 2 POTCAR"]
    looks += [
        "tail -n 9 POTCAR | tr -s ' \\n' ,",
        "python3 -c 'print(open(0).read().split()[40:])' <POTCAR",
    ]
    for look in [*looks, "diff POTCAR /dev/null", "sed 's/$/\\r/' POTCAR"]:
        assert MARK in sh(env, look), look
    sh(env, "cp POTCAR renamed.txt; gzip <POTCAR >run.gz; echo Si >POTCAR.spec")
    sh(env, r"printf '\x89PNG\r\n\x1a\n' >plot.png")
    assert submit(env)["score"] == 1  # the grader saw the real file
    files = {one.path: one.content for one in env.trajectory.files}
    assert (files["POTCAR"], files["run.gz"], files["POTCAR.spec"]) == (None, None, b"Si\n")
    assert b"TITEL" in files["OUTCAR"] and files["plot.png"].startswith(b"\x89PNG")
    everything = repr(env.trajectory.model_dump())
    assert [secret for secret in [*digits, "1.987"] if secret in everything] == []


def test_the_tables_of_a_potcar_among_the_inputs_are_withheld():
    task = harness.Task(id="t", prompt="t", files={"POTCAR": made_up_potcar()[0].encode()})
    with harness.make(task, "embedded") as env:
        env.reset()
        assert sh(env, "sed -n 10,14p P*") == MARK


def test_a_mounted_potcar_reaches_no_model_judge_store_or_export(kind, licensed, tmp_path, server):
    folder = question(
        tmp_path / "bank", requires=["/opt/vasp/vasp_std"], **checklist("llm_binary_judge", None)
    )
    command = "cat /opt/vasp/Si/POTCAR | tee POTCAR copy.txt"
    server.replies = [
        f"Act: bash\n```bash\n{command}\n```",
        "Final Answer: 42",
        '{"verdict": "PASS", "reason": "Fine."}',
    ]
    judge = {"MAT_BENCH_LLM_MODEL": "scripted", "MAT_BENCH_LLM_BASE_URL": server.url}
    call = ["eval", folder, "--agent", "react", *server.flags, "--sandbox", kind, "--json"]
    with mock.patch.dict(os.environ, judge):
        (without,) = cli(*call, "--out", tmp_path / "bare").json["episodes"]
        result = cli(*call, "--out", tmp_path / "run", "--mount", f"{licensed}:/opt/vasp")
    assert (without["status"], result.json["episodes"][0]["score"]) == ("skipped", 1)
    assert "/opt/vasp" in str(server.requests[0]) and len(server.requests) == 3
    assert all(MARK in str(request) for request in server.requests[1:])
    assert (
        cli("export", tmp_path / "run", "--format", "jsonl", "--out", tmp_path / "out.jsonl").code
        == 0
    )
    assert MARK in (exported := (tmp_path / "out.jsonl").read_text())
    assert not any(secret in exported + str(server.requests) for secret in made_up_potcar()[1])
    assert cli("replay", tmp_path / "run").code == 0


@given(st.integers(0, 50), st.integers(0, 40), st.integers(1, 40))
def test_no_stretch_of_a_compressed_potcar_shows_a_number(tmp_path_factory, seed, first, count):
    text, digits = made_up_potcar(seed)
    folder = tmp_path_factory.mktemp("potentials")
    (folder / "POTCAR.Si.gz").write_bytes(gzip.compress(text.encode()))
    shown = withholding.filter_for((("/p", folder),)).value(
        "\n".join(text.split("\n")[first:][:count])
    )
    assert not any(secret in shown for secret in [*digits, "1.987"])


def test_other_outputs_stay_and_a_whole_potcar_is_known_without_a_mount(licensed, tmp_path):
    outputs = (
        "DAV:   1    -0.436228639123E+02   -0.43623E+02   -0.14180E+04   920   0.173E+03\n"
        "   1 F= -.43622864E+02 E0= -.43618664E+02  d E =-.43622864E+02\n"
        " 0.44062142953E+00 0.44635237036E+00 0.46294638829E+00 0.48881056285E+00\n"
    )
    assert withholding.filter_for((("/p", licensed),)).value(outputs) == outputs
    (other := tmp_path / "weights").mkdir()
    plain, (text, digits) = withholding.filter_for((("/p", other),)), made_up_potcar()
    assert plain.file("plot.png", b"\x89PNG") == (b"\x89PNG", True)
    assert not any(secret in plain.value(text) for secret in digits)


RULE = """name = "Acme force field"\nfiles = '\\.ff$'\npublic = "TITLE"\n"""
FORCE_FIELD = "TITLE Acme, version 3\nbond C-C 1.5291 317.25\n"


def test_a_mount_may_say_what_else_to_withhold(start, licensed):
    (licensed / "acme.ff").write_text(FORCE_FIELD)
    (licensed / "withhold.toml").write_text(RULE)
    env = start(mounts={"/mnt/data": licensed})
    shown = sh(env, "cp /mnt/data/acme.ff .; cat acme.ff; tail -n 3 /mnt/data/Si/POTCAR")
    assert shown.split("\n")[:2] == [
        "TITLE Acme, version 3",
        "[Acme force field contents withheld]",
    ]
    assert MARK in shown
    submit(env)
    assert [(one.path, one.content) for one in env.trajectory.files] == [("acme.ff", None)]


def test_a_rule_beside_a_dockerfile_holds_for_that_image_alone(tmp_path):
    rule = """name = "basis"\nfiles = "basis"\nsigns = ["(c) Acme"]\ntables = '\\d\\.\\d{6}'\n"""
    (tmp_path / "withhold.toml").write_text(rule)
    text, plain = "(c) Acme\n1.234567 7.654321", withholding.filter_for(())
    own = withholding.filter_for((), tmp_path / "Dockerfile")
    assert (own.value(text), plain.value(text)) == ("(c) Acme\n[basis contents withheld]", text)
    assert own.value("1.234567") == "1.234567"
    assert own.after({"command": "cat basis"}).value("1.234567") == "[basis contents withheld]"


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("name =", "cannot be read"),
        ('name = "x"', "files: Field required"),
        ('name = "x"\nfiles = "("', "files: .*regular expression"),
        (f"{RULE}tabels = 'x'", "tabels"),
    ],
)
def test_a_rule_that_is_not_valid_is_refused_and_not_passed_over(tmp_path, rule, problem):
    (tmp_path / "withhold.toml").write_text(rule)
    with pytest.raises(harness.UsageError, match=f"withhold.toml.* {problem}"):
        withholding.filter_for((("/p", tmp_path),))


def test_a_mount_too_large_to_search_is_refused(licensed, monkeypatch):
    monkeypatch.setattr(withholding, "MAX_ENTRIES", 2)
    with pytest.raises(harness.UsageError, match="smaller folder"):
        withholding.filter_for((("/p", licensed),))


def test_without_a_gpu_the_task_is_skipped(start, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(harness.Skipped, match="gpu"):
        start(requires=["gpu"])


def test_an_engine_that_refuses_the_device_request_skips_the_task(docker_api, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-00000000")  # no machine has it
    monkeypatch.setattr(gpus, "check_driver", lambda api: None)
    task = harness.Task(id="t", prompt="Test.", requires=["gpu"])
    with harness.make(task, "docker") as env, pytest.raises(harness.Skipped, match="toolkit"):
        env.reset()


@pytest.mark.parametrize(
    ("visible", "wanted"), [(None, (-1, [])), ("2, 0", (0, ["2", "0"])), ("1,-1,3", (0, ["1"]))]
)
def test_the_device_request_follows_the_scheduler(monkeypatch, visible, wanted):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (gpus.request().count, gpus.request().device_ids) == wanted
