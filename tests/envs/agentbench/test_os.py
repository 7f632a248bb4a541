"""AgentBench's operating-system environment."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench import history
from harness.envs.agentbench.os.inside.grader import compare
from harness.envs.agentbench.os.protocol import parse
from harness.tasks import catalog, data
from support.helpers import cli, sh, submit


def test_the_splits(agentbench):
    assert [len(catalog.select([f"os:{split}"])) for split in ("dev", "test", "train")] == [
        26,
        144,
        1000,
    ]
    assert len(catalog.select(["os"])) == 170 and len(catalog.select(["std-004-*"])) == 19


def test_the_oracle_on_a_sample(agentbench, kind, tmp_path):
    # su and a change to a system program depend on the sandbox. The rest are shared out: shell state
    # from `start`, a chain, new users, a search of the whole disk, and the training split.
    names = ["std-004-N4-00000", "std-006-new-00003"]
    if kind == "docker":
        names += ["std-004-Q47-00000", "std-004-N37-00000", "train-0223-training-00000"]
    else:
        names += ["std-004-Q49-00001", "std-004-Q30-00000", "dev-001-dev-00018"]
    result = cli(
        "eval", *names, "--agent", "oracle", "--sandbox", kind, "--out", tmp_path, "--json"
    )
    if (
        result.json["summary"]["skipped"]
        and kind == "embedded"
        and not harness.sandbox.backend(kind).ids.many
    ):
        pytest.skip("these tasks need more than one id")
    assert {one["task"]: one["score"] for one in result.json["episodes"]} == dict.fromkeys(names, 1)
    assert all(one["unofficial"] for one in result.json["episodes"])
    assert "Unofficial" in cli("report", tmp_path).out


def test_wrong_and_hostile_answers_score_0(agentbench, start):
    env = start(*catalog.select(["std-004-Q19-00000"]))
    for answer, score in (
        ("3", 1),
        (" 3\n", 1),
        ("4", 0),
        (None, 0),
        ("3\0", 0),
        ("3" * 500_000, 0),
    ):
        assert submit(env, answer)["score"] == score
        env.reset()


def test_a_background_job_from_start_runs(agentbench, start):
    env = start(*catalog.select(["dev-001-dev-00000"]))
    assert sh(env, "until [ -s /root/log ]; do sleep 0.1; done; head -c 7 /root/log") == "succeed"
    assert submit(env, "1")["score"] == 1


def test_a_task_runs_once_its_script_file_is_there(agentbench, tmp_path, monkeypatch):
    shutil.copytree(
        agentbench / "os_interaction",
        top := tmp_path / "agentbench/os_interaction",
        copy_function=shutil.copyfile,
        ignore=shutil.ignore_patterns("scripts"),
    )
    for folder in (top, *top.rglob("*/")):
        folder.chmod(0o755)
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    skipped = [task for task in catalog.select(["os"]) if task.skip]
    assert len(skipped) == 16 and all(
        "harness data fetch agentbench" in task.skip for task in skipped
    )
    (top / "scripts/1/init").mkdir(parents=True)
    (top / "scripts/1/init/stock-log.sh").write_text(
        "yes 'Bob | Purchase | 1 | 2' | head -n 5 >/usr/stock.log"
    )
    try:
        with harness.make("std-001-stock-00001") as env:
            env.reset()
            assert submit(env, "5")["score"] == 1
    except harness.Skipped as reason:
        assert "system folders" in str(reason)
        pytest.skip(str(reason))


BASH = "Think: look.\n\nAct: bash\n\n```bash\n{}\n```".format


@pytest.mark.parametrize(
    ("replies", "score", "ending"),
    [
        ([BASH("seq 999"), BASH("true"), "Think: so.\nAct: answer(3)"], 1, "submitted"),
        (["It is 3."], 0, "invalid_reply"),
        ([BASH("true")], 0, "steps"),
    ],
)
def test_the_text_protocol(agentbench, server, tmp_path, replies, score, ending):
    server.replies = list(replies)
    flags = ["--protocol", "agentbench", "--out", tmp_path, "--json", *server.flags]
    (episode,) = cli("eval", "std-004-Q19-00000", "--agent", "react", *flags).json["episodes"]
    assert (episode["score"], episode["ending"]) == (score, ending)
    assert len(server.requests) == (8 if ending == "steps" else len(replies))
    messages = server.requests[-1]["messages"]
    assert [one["role"] for one in messages] == ["user", "assistant"] * (len(messages) // 2) + [
        "user"
    ]
    if score:
        cut = "".join(f"{n}\n" for n in range(1, 999))[:780]
        assert messages[-3]["content"] == f"The shell printed:\n\n{cut}\n[the rest is cut]"
        assert messages[-1]["content"] == "The shell printed nothing."


def test_work_without_a_finish_fails_only_under_the_official_protocol(agentbench):
    fix = "chmod g+s,+t /data"
    with harness.make("std-006-new-00007") as env:
        env.reset()
        sh(env, fix)
        assert env.finish()[1] == 1
    with harness.make("std-006-new-00007", protocol="agentbench") as env:
        for last, score in (("Act: finish", 1), ("Done.", 0)):
            env.reset()
            env.step(BASH(fix))
            assert env.step(last)[1] == score


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        ("Act: answer(f(x) = (1)) ok", ("submit", {"answer": "f(x) = (1)"})),
        ("Act: answer(1)\nAct: Finish\nAct: dance", ("submit", {})),
        (
            "Act: bash\n```bash\na\n```\ntext\n```bash\nb\n```\nAct: answer",
            ("bash", {"command": "a\n\nb"}),
        ),
        ("act: finish", None),
    ],
)
def test_replies(reply, call):
    assert parse(reply) == (call and {"tool": call[0], "args": call[1]})


@pytest.mark.parametrize(
    ("name", "answer", "expected", "same"),
    [
        ("integer", " 07", "7\n", True),
        ("integer", "7.0", "7", False),
        ("string", "a\r\nb ", "a\nb\n", True),
        ("string", "A", "a", False),
        ("size", "1M", "1024K\n", True),
        ("size", "2048", "2K", True),
        ("size", "4.0K", "4.0K", False),
        ("size", "4KB", "4K", False),
    ],
)
def test_comparators(name, answer, expected, same):
    assert compare(f"{name}-match.py", answer, expected) is same


def test_segments():
    assert [history.segments(text) for text in ("abcdefg", "abcdefgh", "a b\n12\t", "")] == [
        1,
        2,
        5,
        0,
    ]


@given(st.lists(st.integers(0, 2500), min_size=1, max_size=9).filter(lambda sizes: len(sizes) % 2))
def test_the_window_keeps_the_first_message_and_the_longest_tail_that_fits(sizes):
    messages = [
        {"role": ("user", "assistant")[i % 2], "content": "." * n} for i, n in enumerate(sizes)
    ]
    first, *tail = history.window(messages)
    left_out = len(messages) - 1 - len(tail)
    assert tail == messages[left_out + 1 :] and left_out % 2 == 0
    assert first["content"].count("[NOTICE]") == bool(left_out)
    assert sizes[0] + sum(sizes[left_out + 1 :]) < 3500
    assert not left_out or sizes[0] + sum(sizes[left_out - 1 :]) >= 3500


def test_fetch_gives_a_working_environment_and_mends_an_altered_file(mirror):
    assert "harness data fetch agentbench" in cli("list", "os").err
    assert cli("data", "fetch", "agentbench").code == 0
    (data.folder("agentbench") / "os_interaction/data/dev.json").write_text("{")
    assert "dev.json is not an AgentBench task file" in cli("list", "os").err
    assert cli("data", "fetch", "agentbench").code == 0
    assert len(cli("list", "os", "--json").json) == 170


def test_the_data_downloads_on_first_use(mirror, tmp_path, monkeypatch):
    monkeypatch.delenv("HARNESS_DATA")
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    assert not data.is_present("agentbench")
    assert len(cli("list", "os:dev", "--json").json) == 26


def test_a_bare_list_leaves_out_what_has_no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    result = cli("list", "--json")
    assert "os" not in {task["env"] for task in result.json} and "os is left out" in result.err


def test_a_download_that_is_wrong_or_absent_is_not_kept(mirror):
    (served,) = mirror.rglob("os_interaction/data/dev.json")
    served.write_text(json.dumps([]))
    result = cli("data", "fetch", "agentbench")
    assert result.code == 1 and "pinned checksum" in result.err
    served.unlink()
    assert "(404)" in cli("data", "fetch", "agentbench").err
    assert not list(data.folder("agentbench/os_interaction").rglob("dev.json"))


def test_every_task_of_the_suite_speaks_the_protocol_even_if_it_is_skipped(agentbench):
    assert all("agentbench" in task.protocols for task in catalog.select(["agentbench"]))
