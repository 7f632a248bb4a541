"""The pages' commands in a real shell: what is typed and made arrives, or nothing is sent."""

import os
import re
import shutil
import subprocess

import httpx
import pytest

import harness
from harness.server.ui import commands
from harness.tasks import catalog
from support import remote_tasks
from support.bench_client import criteria, ok
from support.helpers import question
from support.needs import absent, available

pytestmark = pytest.mark.xdist_group("pasted")

TYPED = '\\boxed{4 \\text{Å₁}} "it\'s" $HOME `id` 5% !x ;type=a\n\n\t\\\n) end \n'


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    available("embedded")
    if not shutil.which("curl"):
        absent("curl is not installed")
    top = tmp_path_factory.mktemp("pasted")
    filed = criteria(file=("text_file_regex", {"filename": "result", "pattern": "6"}))
    question(top / "bank", "filed", files={"in.txt": "6"}, **filed)
    question(top / "bank", "other")
    with remote_tasks.serving(top / "store", catalog.select([top / "bank"])) as server:
        server.top = top
        yield server


def paste(folder, token, *blocks):
    env = {"PATH": os.environ["PATH"], "HARNESS_TOKEN": token}
    options = {"cwd": folder, "env": env, "timeout": 300, "encoding": "utf-8"}
    return subprocess.run(["sh"], input="\n".join([*blocks, ""]), capture_output=True, **options)


def blocks(host, name, kind=commands.uploading):
    return kind(host.url, catalog.select([host.top / "bank" / name])[0])


def results(host, token):
    headers = {"X-API-Token": token}
    return ok(httpx.get(f"{host.url}/bench/results", headers=headers, trust_env=False))


def episodes(host, printed):
    return list(
        harness.load_run(host.top / "store" / "runs" / re.findall(r"run_\w{24}", printed)[-1])
    )


def test_an_answer_and_a_link_arrive_and_a_dry_run_changes_nothing(host, tmp_path):
    token, filed = host.token(), blocks(host, "filed")
    work = "ln -s in.txt result", blocks(host, "other").start
    real, undo = filed.submit.replace("YOUR ANSWER", TYPED), "rm ../work-filed/result"
    done = paste(tmp_path, token, filed.start, *work, real, undo, filed.submit)
    assert not done.stderr and '"dry_run":"A dry run' in done.stdout
    assert [(one.answer, one.reward) for one in episodes(host, done.stdout)] == [(TYPED, 1)]
    assert results(host, token)["weighted_pass_rate"] == 0.5


@pytest.mark.parametrize("work", ["touch 'odd\"one'", "touch 'odd\none'", "ln -s gone odd"])
def test_a_file_that_cannot_be_sent_is_named_and_nothing_is_sent(host, tmp_path, work):
    token, other = host.token("odd"), blocks(host, "other")
    done = paste(tmp_path, token, other.start, work, other.submit.replace("YOUR ANSWER", "42"))
    assert done.returncode and "./odd" in done.stderr
    assert results(host, token) == {"total": 0, "results": []}


def test_a_refused_run_says_why_and_stops(host, tmp_path):
    other = blocks(host, "other")
    done = paste(tmp_path, "wrong", other.start, other.submit)
    assert "unknown or revoked" in done.stderr and "Paste the first block" in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_an_episodes_answer_arrives_as_typed_and_at_its_own_task(host, tmp_path):
    first, second = (blocks(host, name, commands.playing) for name in ("filed", "other"))
    finish = first.finish.replace("YOUR ANSWER", TYPED)
    done = paste(tmp_path, host.token("player"), first.start, second.start, finish)
    assert [(one.task, one.answer) for one in episodes(host, done.stdout)] == [("filed", TYPED)]
