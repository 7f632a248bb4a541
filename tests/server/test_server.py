"""The server's accounts, flags and store; questions from strangers; and being killed."""

import asyncio
import contextlib
import json
import os
import resource
import sqlite3
import tempfile
from pathlib import Path

import pytest
import requests
import yaml
from fastapi import Request
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.cli.bench_options import BenchOptions
from harness.cli.task_options import TaskOptions
from harness.server import admission, uploads
from harness.server.accounts import Accounts
from harness.server.bench import meta
from harness.server.context import Server
from harness.server.errors import Rejected
from harness.server.settings import Settings
from harness.server.state import State
from support.bench_client import BenchRun, criteria, ok
from support.helpers import cli, question, sh, spawn
from support.live_server import LiveServer
from support.needs import available, eventually
from support.paths import TESTS

SAMPLES = TESTS / "samples"
CHECK = criteria(it=("python_check", {"target_path": "check.py"}))


def rows(file, sql):
    with contextlib.closing(sqlite3.connect(file, timeout=60)) as db, db:
        return db.execute(sql).fetchall()


def refused(status, work, *arguments):
    with pytest.raises(Rejected) as caught:
        work(*arguments)
    assert caught.value.status == status
    return str(caught.value)


def test_accounts(tmp_path):
    made = spawn("operator", "Root", "--store-dir", tmp_path, stdin=-1)
    assert "operator" in made.communicate("correct horse\r\n")[1]
    token = cli("token", "bot", "--user", "root", "--store-dir", tmp_path).out.strip()
    accounts = Accounts(State(tmp_path))
    cookie = accounts.log_in("root", "correct horse")
    root = accounts.by_login(cookie)
    assert root.operator and not accounts.by_token(token).operator
    assert not accounts.by_token(cookie) and not accounts.by_login(token)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"$argon2id$" in stored and (tmp_path / "server.db").stat().st_mode & 0o077 == 0
    assert not [one for one in ("correct horse", cookie, token) if one.encode() in stored]
    refused(409, accounts.register, "ROOT", "another horse")
    refused(400, accounts.register, "eve", "short")
    eve = accounts.register("eve", "long enough")
    refused(404, accounts.revoke, eve, accounts.tokens(root)[0].id)
    accounts.revoke(root, accounts.tokens(root)[0].id)
    accounts.log_out(cookie)
    assert not (eve.operator or accounts.by_token(token) or accounts.by_login(cookie))
    for _ in range(10):
        refused(401, accounts.log_in, "Eve", "a wrong guess")
    refused(429, accounts.log_in, "eve", "long enough")


def test_a_run_reopens_while_a_starting_child_has_its_lock(tmp_path):
    server = Server(Settings(store=tmp_path))
    run = server.runs.create(server.accounts.local("ada"), "bench")
    with server.runs.writing(run):  # a copy, as each sandbox has between its fork and its exec
        held = [fd for fd in Path("/proc/self/fd").iterdir() if fd.resolve() == run.folder / "lock"]
        copy = os.dup(int(held[0].name))
    with server.runs.writing(run) as store:
        assert store.settings()["api"] == "bench"
    os.close(copy)


def test_a_store_of_format_1_opens_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "server.db")) as db:
        db.executescript((SAMPLES / "server-format-1.sql").read_text())
        for user, name, password in ((2, "eve", "x"), (3, "bot", None), (4, "guest-0a", None)):
            db.execute("INSERT INTO users VALUES (?, ?, ?, 0, 0)", (user, name, password))
            db.execute("INSERT INTO tokens VALUES (?1, ?1, ?2, 'a', 0, NULL)", (name, user))
        db.commit()
    names = [name for (name,) in rows(file, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    before = {name: rows(file, f"SELECT * FROM {name}") for name in names}
    server = Server(Settings(store=tmp_path))
    for name, old in before.items():
        new = rows(file, f"SELECT * FROM {name}")
        assert [now[: len(was)] for was, now in zip(old, new, strict=True)] == old
    State(tmp_path / "new").close()
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert rows(file, tables) == rows(tmp_path / "new/server.db", tables)
    caller = server.accounts.by_token("a" * 64)
    assert [(run.owner, run.self_reported) for run in server.runs.of(caller)] == [("ada", True)]
    assert server.accounts.by_login(server.accounts.log_in("ada", "sample password")).operator
    assert server.accounts.issued_by_operators() == {caller.token, "bot"}
    assert server.accounts.anonymous() == {4}
    server.state.query("PRAGMA user_version = 3")
    assert "upgrade" in cli("token", "--store-dir", tmp_path).err


def test_an_upgrade_that_fails_leaves_format_1(tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "server.db")) as db:
        db.executescript((SAMPLES / "server-format-1.sql").read_text())
        db.execute("CREATE TABLE wrong_passwords (in_the_way)")
    before = rows(file, "SELECT sql FROM sqlite_master")
    with pytest.raises(harness.UsageError, match="Cannot open"):
        State(tmp_path)
    assert rows(file, "SELECT sql FROM sqlite_master") == before
    assert rows(file, "PRAGMA user_version") == [(1,)]


def test_a_question_is_checked_where_memory_cannot_be_limited(tmp_path, monkeypatch):
    limited = []

    def as_on_macos(kind, limits):
        if kind == resource.RLIMIT_DATA:
            raise ValueError("current limit exceeds maximum limit")
        limited.append(kind)

    monkeypatch.setattr(resource, "setrlimit", as_on_macos)
    admission._main(str(question(tmp_path)), "shell")
    assert resource.RLIMIT_CPU in limited


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_selection_file(tmp_path, encoding):
    for name in "abcde":
        question(tmp_path / "bank", name, domain="battery" if name == "b" else "alloy")

    def ids(text, **flags):
        (file := tmp_path / "chosen.yaml").write_text(text, encoding, newline="\r\n")
        bench = BenchOptions(question_bank_dir=tmp_path / "bank", question_config=file, **flags)
        return [task.id for task in bench.select(bench.selectors(None), TaskOptions())]

    text = "disabled_questions: [a]\ninclude: {domain: alloy, tags: null}\nexclude:\nlimit: 2\n"
    assert ids(text) == ["c", "d"] and ids(text, exclude_questions=["c"]) == ["d"]
    assert ids("") == list("abcde") and ids("enabled_questions: [e, b]") == ["b", "e"]
    for text in ("limt: 2", "include: {tag: x}", "limit: -1", "[a]", "enabled_questions: [z]", "{"):
        with pytest.raises(harness.UsageError, match=r"chosen\.yaml"):
            ids(text)


@given(st.text(st.sampled_from("ab./\\\0: é\n"), max_size=8))
def test_a_path_is_refused_or_stays_inside(name):
    with contextlib.suppress(Rejected):
        path = uploads.checked_path(name)
        assert Path("/no/where") in (Path("/no/where") / path).resolve().parents
        assert uploads.checked_path(path) == path


@settings(max_examples=40)
@given(st.lists(st.binary(max_size=20) | st.just(b"\r\n--"), max_size=3), st.integers(1, 200))
def test_a_form_arrives_whole_however_it_is_cut(contents, size):
    parts = [("f", (f"é/{n}", data)) for n, data in enumerate(contents)]
    sent = requests.Request("POST", "http://localhost", files=[*parts, ("meta", (None, "{}"))])
    sent = sent.prepare()
    pieces = [sent.body[n : n + size] for n in range(0, len(sent.body), size)]

    async def receive():
        return {"type": "http.request", "body": pieces.pop(0), "more_body": bool(pieces)}

    headers = [(b"content-type", sent.headers["Content-Type"].encode())]
    request = Request({"type": "http", "headers": headers, "harness.cap": {}}, receive)
    with tempfile.TemporaryDirectory() as folder:
        form = asyncio.run(uploads.receive(request, "meta", Path(folder), 100))
        assert {k: v.read_bytes() for k, v in form.files.items()} == dict(p for _, p in parts)
    assert form.text == b"{}"


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["args", "tool_name", "total_tokens"]), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(meta.Meta.model_fields)), _VALUES, max_size=2))
def test_meta_is_refused_or_can_be_stored(document):
    with contextlib.suppress(Rejected):
        said = meta.parse(json.dumps(document).encode())
        text = json.dumps(said.model_dump(), allow_nan=False, ensure_ascii=False).encode()
        assert meta.Meta(**json.loads(text)) == said and said.reported().prompt_tokens >= 0


@pytest.mark.parametrize(
    ("fields", "files", "cause"),
    [
        ({}, {"DOCKERFILE": "FROM scratch"}, "Dockerfile"),
        ({"image": "example/other:1"}, {}, "image"),
        ({"image": "mlip"}, {}, "image"),
        ({"pip": ["numpy"]}, {}, "Packages"),
        ({"apt": ["jq"]}, {}, "Packages"),
        ({"requires": ["network"]}, {}, "network"),
        ({"requires": ["gpu"]}, {}, "gpu"),
        ({"data_files": ["../../../server.db"]}, {}, "leads out"),
        ({"data_files": ["."]}, {}, "holds the answer"),
        (criteria(it=("python_check", {"target_path": "/etc/hostname"})), {}, "leads out"),
        (criteria(it=("checkcif_no_a_alerts", {})), {}, "from the host"),
        (criteria(**{f"c{n}": ("llm_binary_judge", "x") for n in range(21)}), {}, "judge"),
    ],
)
def test_what_an_uploaded_question_may_not_ask_for(tmp_path, fields, files, cause):
    folder = question(tmp_path, **fields)
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(harness.UsageError, match=cause):
        admission.load(folder, admission.IMAGES)


def test_only_the_operators_questions_see_a_mount(tmp_path):
    (file := tmp_path / "licensed.txt").write_text("mounted")
    files = {
        "check.py": "import os\ndef check(read, answer):\n    return os.path.exists('/mnt/it')"
    }
    (question(tmp_path / "bank", **CHECK) / "check.py").write_text(files["check.py"])
    document = json.dumps({"id": "mine", "human_prompt_seed": "Look.", **CHECK})
    parts = [("question", (None, document)), *(("file", pair) for pair in files.items())]
    with LiveServer(tmp_path, tmp_path / "bank", "--mount", f"{file}:/mnt/it") as live:
        http = live.client(token := live.token())
        ok(http.post("/bench/question-banks", json={"name": "own"}), 201)
        ok(http.post("/bench/question-banks/own/questions", files=parts), 201)
        for name, sees in (("q", True), ("mine", False), ("q", True)):
            assert BenchRun(live, name, client=http).score(name, "done") == sees
            with harness.connect(live.url, name, token=token) as env:
                assert ("/mnt/it" in env.reset()[0]) == sees
                assert (sh(env, "cat /mnt/it") == "mounted") == sees


def test_a_question_from_a_stranger(tmp_path, kind):
    question(tmp_path / "bank")
    canary, store = tmp_path / "canary", tmp_path / "store"
    check = f"""import os
os.system("touch {canary}")
def check(read, answer):
    return answer == read("in.txt") and not os.path.exists("{store}/server.db")"""
    document = {
        "id": "mine",
        "human_prompt_seed": "Say it \U0001f9ea.",
        "data_files": ["in.txt"],
        **CHECK,
    }
    document |= {"setup": [f"touch {canary} || true"], "limits": {"memory_mb": 10**6, "cpus": 64}}
    document |= {"root": True, "mounts": {"/host": str(tmp_path)}}
    files = {"in.txt": "hello", "check.py": check, "solution.sh": f"touch {canary}"}

    def add(http, bank, text=None, files=files):
        parts = [("question", (None, text or json.dumps(document, indent="\t")))]
        parts += [("file", pair) for pair in files.items()]
        return http.post(f"/bench/question-banks/{bank}/questions", files=parts)

    with LiveServer(tmp_path, tmp_path / "bank", sandbox=kind) as live:
        http = live.client(live.token())
        assert (
            ok(http.post("/bench/question-banks", json={"name": "My Bank"}), 201)["source"]
            == "custom"
        )
        limits = ok(add(http, "my-bank"), 201)["limits"]
        assert (limits["memory_mb"], limits["cpus"]) == (2048, 1)
        assert BenchRun(live, client=http).made["question_ids"] == ["q"]
        assert http.get("/bench/questions/mine/data/check.py").status_code == 404
        run = BenchRun(live, "mine", user="bob")
        assert "\U0001f9ea" in ok(run.http.get(f"/bench/runs/{run.id}/tasks/mine"))["prompt"]
        assert run.score("mine", "hello") == 1 and not canary.exists()
        if kind == "docker":
            return
        for bank_id in ("my-bank", "Official", "../x"):
            body = {"name": "x", "bank_id": bank_id}
            assert http.post("/bench/question-banks", json=body).status_code == 400
        assert add(http, "official").status_code == add(run.http, "my-bank").status_code == 403
        assert "taken" in ok(add(http, "my-bank", yaml.dump(document)), 400)["detail"]
        assert "missing" in ok(add(http, "my-bank", files={"check.py": check}), 400)["detail"]
        bomb = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
        detail = ok(add(http, "my-bank", f"a0: &a0 [x]\n{bomb}"), 422)["detail"]
        assert detail.startswith("question.yaml: it holds over")
        assert len(list((store / "questions").iterdir())) == 1
    tasks = Server(Settings(store=store)).tasks
    assert list(tasks) == ["mine"] and tasks["mine"].limits.cpus == 1


def test_a_question_that_would_take_hours_to_read(tmp_path):
    pattern = {"filename": "x", "pattern": "(?i)" + "[\\x00-\\uffff]" * 50_000}
    folder = question(tmp_path, **criteria(it=("text_file_regex", pattern)))
    assert "of CPU" in refused(422, admission.try_loading, folder, admission.IMAGES)


def test_submissions_outlive_a_kill_and_are_graded_once(tmp_path):
    available("embedded")
    for name in ("a", "b", "unchosen"):
        question(tmp_path / "bank", name)
    slow = "import time\ndef check(read):\n    time.sleep(2)\n    return read('x') == 'y'"
    (question(tmp_path / "bank", "slow", **CHECK) / "check.py").write_text(slow)
    flags = "--question-bank-dir", tmp_path / "bank", "--questions", "a", "b", "slow"
    flags += "--grading-workers", 1, "--no-bank-management", "--log-level", "WARNING"
    with LiveServer(tmp_path, *flags) as live:
        state, run = live.store / "server.db", BenchRun(live)
        assert live.url.startswith("http://127.0.0.1:")
        assert run.made["question_ids"] == ["a", "b", "slow"]
        assert run.http.post("/bench/token").status_code == 403
        assert run.http.post("/bench/question-banks", json={"name": "x"}).status_code == 403
        second = cli("serve", tmp_path / "bank", "--port", 0, *live.arguments[-4:])
        assert second.code == 2 and "Another server" in second.err
        assert run.score("a", "42") == 1
        job = ok(run.post("slow", files={"x": "y"}))["job_id"]
        eventually(lambda: ok(run.http.get(f"/bench/grading-jobs/{job}"))["status"] != "queued")
        sent = ok(run.post("b", "42", key="k"))
        live.kill()
        assert rows(state, "SELECT status FROM submissions ORDER BY rowid")[-1] == ("queued",)
        # As if the kill had fallen between storing a verdict and noting that.
        rows(state, "UPDATE submissions SET status = 'running', result = NULL WHERE task = 'a'")
        (live.store / "spool/half-received").mkdir()
        live.start()
        assert ok(run.post("b", "42", key="k"))["attempt_id"] == sent["attempt_id"]
        assert all(run.result(name)["passed"] for name in ("a", "slow", "b"))
        eventually(lambda: not list((live.store / "spool").iterdir()))
    scored = "SELECT task FROM attempts WHERE status = 'scored' ORDER BY id"
    graded = rows(run.folder / "run.db", scored)
    assert graded == [("a",), ("slow",), ("b",)] and live.process.returncode == 0
