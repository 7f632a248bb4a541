"""A contest's rules: accounts, what a submission must be, uploaded questions, and the limits."""

import io
import json
import re
from types import SimpleNamespace

import argon2
import pytest
from fastapi.testclient import TestClient

import harness
from harness.server import public, rate
from harness.server.app import create_app
from harness.server.bench import meta
from harness.server.errors import Rejected
from harness.server.settings import Settings
from harness.tasks import catalog
from harness.tasks.options import Options
from harness.trajectory import Criterion, Score
from support.bench_client import BenchRun, ok
from support.helpers import cli, question
from support.needs import available

PASSWORD = "long enough"


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    hasher = argon2.PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    monkeypatch.setattr(argon2, "PasswordHasher", lambda: hasher)


def site(folder, **settings):
    """The application in this process. It grades only within `with site.client()`."""
    question(folder / "bank", files={"in.txt": "6"})
    tasks, options = catalog.select([folder / "bank"]), Options(sandbox="embedded")
    app = create_app(Settings(store=folder / "store", tasks=tasks, options=options, **settings))
    server = app.state.server

    def token(user="alice"):
        return server.accounts.issue(server.accounts.local(user), "agent")[0]

    def client(token=None):
        return TestClient(app, "http://127.0.0.1", headers={"X-API-Token": token} if token else {})

    return SimpleNamespace(server=server, store=folder / "store", token=token, client=client)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return site(tmp_path_factory.mktemp("contest"))


def logged_in(host, name, password=PASSWORD):
    """A client whose `send` posts a page's form."""
    http = host.client()
    page = http.post("/login", data={"name": name, "password": password})
    assert page.status_code == 200, page.text
    csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
    http.send_form = lambda path, **form: http.post(path, data={"csrf": csrf, **form})
    return http


def test_rights_change_only_by_an_act_of_their_own(host, monkeypatch):
    def run(*words, password=PASSWORD):
        monkeypatch.setattr("sys.stdin", io.StringIO(password + "\n"))
        return cli(*words, "--store-dir", host.store)

    token = host.token("tom")
    assert "harness user add tom" in run("operator", "tom").err
    assert run("user", "add", "tom").code == 0 and run("user", "add", "Tom").code == 2
    assert "harness user reset TOM" in run("operator", "TOM", password="another one").err
    tom = logged_in(host, "tom")
    for command, status in (("promote", 200), ("demote", 403)):
        assert run("user", command, "tom").code == 0 and tom.get("/users").status_code == status
    wrong = [tom.post("/login", data={"name": "Tom", "password": "a guess"}) for _ in range(11)]
    assert [reply.status_code for reply in wrong] == [401] * 10 + [429]
    assert "tom\tparticipant\ttokens: 1\tlocked out" in run("user", "list").out
    assert run("user", "reset", "tom", password="another one").code == 0
    assert tom.get("/runs").url.path == "/login"
    tom = logged_in(host, "tom", "another one")
    assert tom.get("/users").status_code == 403 and host.server.accounts.by_token(token)
    assert "Did you mean 'tom'" in run("user", "reset", "tomm").err
    assert run("user", "remove", "tom").code == 0
    assert tom.get("/runs").url.path == "/login" and not host.server.accounts.by_token(token)
    assert "no login" in run("user", "promote", "tom").err
    with pytest.raises(Rejected, match="taken"):
        host.server.accounts.register("tom", PASSWORD)
    for password in (PASSWORD, "another one"):
        assert run("operator", "olga", password=password).code == 0
        assert logged_in(host, "olga", password).get("/users").status_code == 200
    assert "no server's store" in cli("user", "list", "--store-dir", host.store / "typo").err


def test_only_an_operator_acts_on_others(host):
    host.server.accounts.make_operator("root", PASSWORD)
    host.server.accounts.register("eve", PASSWORD)
    root, eve = logged_in(host, "root"), logged_in(host, "eve")
    for act in ("reset", "promote", "demote", "remove"):
        for who, path in ((eve, "/users/eve"), (eve, "/users/root"), (root, "/users/ROOT")):
            assert who.send_form(path, act=act, password="taken over").status_code == 403
    assert eve.send_form("/users", name="friend", password=PASSWORD).status_code == 403
    assert eve.send_form("/tokens", agent="a", user="eve").status_code == 403
    assert eve.get("/users/root").status_code == 403
    new = {"password": "another one", "again": "another one"}
    assert eve.send_form("/account", old="a guess", **new).status_code == 401
    other = logged_in(host, "eve")
    assert "is changed" in eve.send_form("/account", old=PASSWORD, **new).text
    assert other.get("/runs").url.path == "/login" and eve.get("/runs").url.path == "/runs"
    for _ in range(2):  # a double click
        root.send_form("/tokens", agent="lent", user="eve", once="1")
    (lent,) = host.server.accounts.tokens(host.server.accounts.local("eve"))
    assert lent.by_operator


def field(**fields):
    return {"files": [(name, (None, value)) for name, value in fields.items()]}


def as_curl_d(text):
    return {"content": text, "headers": {"Content-Type": "application/x-www-form-urlencoded"}}


def said(**document):
    return field(meta=json.dumps(document))


LOST = {
    "no field named meta": [
        {},
        as_curl_d('{"answer": "42"}'),
        field(answer="42"),
        field(Meta='{"answer": "42"}'),
        {"files": {"out.txt": b"42"}},
    ],
    "Send multipart": [{"json": {"answer": "42"}}, {"json": {"meta": {"answer": "42"}}}],
    "neither meta nor a file": [
        field(meta="{}", answer="42"),
        field(meta='{"answer": "done"}', file="out.txt"),
        as_curl_d("meta=%7B%7D&answer=42"),
    ],
    "Did you mean": [
        said(anwser="42"),
        said(ANSWER="42"),
        said(answer="", final_answer="42"),
        said(answer="42", turns=3),
        said(answer="42", usage={"prompt_token": 9, "completion_tokens": 1}),
        said(answer="42", tool_calls=[{"tool_name": "bash", "arguments": {}}]),
    ],
    "unknown key": [said(meta={"answer": "42"}), said(answer="42", tool_calls=[{"function": {}}])],
    "no answer": [
        said(),
        said(answer=None, num_turns=2),
        {"files": [*said()["files"], ("f", ("in.txt", b"6"))]},
    ],
    "placeholder": [
        said(answer=meta.PLACEHOLDER, num_turns=2),
        {"files": [*said(answer=meta.PLACEHOLDER)["files"], ("f", ("out.txt", b"42"))]},
    ],
    "not URL-encoded": [as_curl_d('meta={"answer": "4.2e+1"}')],
    "twice": [as_curl_d("meta=%7B%7D&meta=%7B%7D")],
    "meta": [field(meta=""), field(meta="42"), field(meta='["42"]')],
}


def test_a_submission_that_would_lose_something_uses_no_attempt(host):
    (host.store / "spool").mkdir(exist_ok=True)
    run = BenchRun(host, "q")
    run.http.headers["Idempotency-Key"] = "the same"
    session = run.made["session_id"]
    ok(run.http.get(f"/bench/questions/q?session_id={session}"))
    for scope in (f"run_id={run.id}", f"session_id={session}"):
        for cause, requests in LOST.items():
            for request in requests:
                detail = ok(run.http.post(f"/bench/submit/q?{scope}", **request), 400)["detail"]
                assert cause in detail and """'meta={"answer": "42"}'""" in detail, request
        ok(run.http.post(f"/bench/submit/q?{scope}&answer=42", **said(answer="")), 400)
    assert not host.server.state.query("SELECT * FROM submissions")
    assert not list((host.store / "spool").iterdir())
    usage = {"input_tokens": 9, "cached_input_tokens": 1, "service_tier": "standard"}
    call = {"step": 1, "tool_name": "bash", "args": {}, "duration_ms": 4}
    ok(run.post("q", "42", model_name="m", usage=usage, tool_calls=[call]))
    for number, request in enumerate(
        [said(run_status="timeout"), {"files": [*said()["files"], ("f", ("in.txt", b"7"))]}]
    ):
        key = {"Idempotency-Key": str(number)}
        ok(run.http.post(f"/bench/submit/q?run_id={run.id}", headers=key, **request))


@pytest.mark.parametrize(
    ("call", "body", "meant"),
    [
        ("POST /bench/runs", {"question_id": ["q"]}, "question_ids"),
        ("POST /bench/runs", {"model": "m"}, "model_name"),
        ("POST /bench/runs?sessionid=x", {}, "session_id"),
        ("POST /bench/sessions", {"modelname": "m"}, "model_name"),
        ("POST /bench/question-banks", {"name": "x", "bankid": "y"}, "bank_id"),
        ("GET /bench/results?run=x", None, "run_id"),
        ("GET /bench/questions?domian=x", None, "domain"),
        ("POST /corral/tasks/q/tools/execute", {"tool_name": "bash", "args": {}}, "arguments"),
    ],
)
def test_a_misspelt_key_is_named(host, call, body, meant):
    reply = host.client(host.token()).request(*call.split(), json=body)
    assert f"Did you mean {meant!r}" in ok(reply, 400)["detail"]


def test_an_upload_is_in_no_default_and_can_be_withdrawn(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.server.admission.try_loading", lambda *_: None)
    host = site(tmp_path)
    (host.store / "spool").mkdir()
    mine, other = host.client(host.token()), host.client(host.token("bob"))

    def add(name, **fields):
        text = (question(tmp_path, name, **fields) / "question.yaml").read_text()
        return mine.post("/bench/question-banks/own/questions", **field(question=text))

    def chosen(selector, http=other):
        reply = http.get("/episodes/tasks", params={"selector": selector})
        return [task["id"] for task in reply.json()] if reply.status_code == 200 else None

    ok(mine.post("/bench/question-banks", json={"name": "own"}), 201)
    ok(add("q2"), 201)
    for name in ("smoke", "questions", "q"):
        assert "taken" in ok(add(name), 400)["detail"]
    assert chosen("*") == chosen("q*") == chosen("questions") == ok(other.get("/corral/tasks"))
    assert chosen("*") == [one["id"] for one in ok(other.get("/bench/questions"))] == ["q"]
    assert chosen("q2") == chosen("bank:own") == ["q2"]
    assert [one["id"] for one in ok(other.get("/bench/questions?bank_id=own"))] == ["q2"]
    run, address = BenchRun(host, client=other, bank_id="own"), "/bench/question-banks/own"
    assert other.delete(f"{address}/questions/q2").status_code == 403
    assert mine.delete("/bench/question-banks/official/questions/q").status_code == 403
    assert mine.delete(f"{address}/questions/q").status_code == 404
    assert mine.delete(f"{address}/questions/q2").status_code == 204
    assert not chosen("q2") and not list((host.store / "questions").iterdir())
    ok(add("q2", human_prompt_seed="Mended."), 201)
    assert run.post("q2", "42").status_code == 410
    assert BenchRun(host, "q2").post("q2", "42").status_code == 200

    # As a store of format 1 may hold them: one with a suite's name, and one that does not load.
    host.server.banks.reserved.clear()
    ok(add("smoke"), 201)
    folder = host.server.state.one("SELECT folder FROM questions WHERE id = 'q2'")[0]
    (host.store / "questions" / folder / "question/question.yaml").write_text("{")
    again = site(tmp_path)
    http = again.client(again.token())
    assert chosen("smoke", http) is None and chosen("bank:own", http) == ["smoke"]
    again.server.accounts.make_operator("root", PASSWORD)
    root = logged_in(again, "root")
    assert "not served" in root.get("/upload").text
    assert "q2 is withdrawn" in root.send_form("/upload/withdraw", bank="own", question="q2").text
    assert http.delete(address).status_code == 204
    assert list(site(tmp_path).server.tasks) == ["q"] and http.get(address).status_code == 404


def test_a_bucket_refills_at_its_rate():
    buckets = rate.Buckets(2)
    assert [buckets.take("a", 0) for _ in range(22)] == [0] * 20 + [0.5] * 2
    assert buckets.take("b", 0) == buckets.take("a", 0.5) == 0 and buckets.take("a", 0.5) == 0.5
    assert sum(not buckets.take("a", 1000) for _ in range(30)) == 20


def test_the_rate_is_limited_for_each_user(tmp_path, monkeypatch):
    monkeypatch.setattr(rate, "time", SimpleNamespace(monotonic=lambda: 0.0))
    host = site(tmp_path, max_requests_per_second=0.3, allow_token_registration=True)
    host.server.accounts.register("alice", PASSWORD)
    alice = logged_in(host, "alice")  # which has read one page
    replies = [host.client(host.token()).get("/bench/sessions") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[2].headers["Retry-After"] == "4" and "0.3 requests a second" in replies[2].text
    page = alice.get("/tasks")
    assert page.status_code == 429 and "<h1>Too many requests" in page.text
    token = host.token()
    steps = [host.client().get(f"/corral/{token}/tasks").status_code for _ in range(30)]
    assert steps == [200] * 30 and host.client(token).get("/episodes/tasks").status_code == 429
    bob = host.client(host.token("bob"))
    assert bob.get("/bench/sessions").status_code == 200
    assert bob.post("/bench/token").status_code == 429  # the login took this address's one
    guesses = [host.client(str(n)).get("/bench/sessions").status_code for n in range(4)]
    assert guesses == [401, 401, 401, 429]


def test_stored_bytes_are_limited_for_each_user(tmp_path):
    available("embedded")
    host = site(tmp_path, max_stored_gib=1 / 1024)
    with host.client(host.token()) as http:
        run = BenchRun(host, "q", client=http)
        ok(http.post("/bench/question-banks", json={"name": "own"}), 201)
        detail = ok(run.post("q", "42", files={"big": bytes(2 << 20)}), 413)["detail"]
        assert "1.00 MiB" in detail and "--max-stored-gib" in detail
        assert run.graded("q", "42", files={"a": bytes(600_000)}, key="k")["attempt"] == 1
        assert run.post("q", "42", files={"a": bytes(600_000)}).status_code == 413
        assert ok(run.post("q", "42", files={"a": bytes(600_000)}, key="k"))["idempotent_replay"]
        host.server.storage.limit = 600_000
        for refused in (
            http.post("/bench/runs"),
            http.post(f"/bench/runs?session_id={run.made['session_id']}"),
            http.put("/episodes/one", json={"task": "q"}),
            http.post("/corral/tasks/q/configure"),
            http.post("/bench/question-banks/own/questions", **field(question="id: a")),
        ):
            assert "may store" in ok(refused, 413)["detail"]
        assert ok(http.get("/bench/results"))["questions_passed"] == 1
        assert BenchRun(host, "q", user="bob").made["question_ids"] == ["q"]


def test_an_unknown_address_gets_a_page_but_a_program_json(host):
    for path, status in (("/nothing", 404), ("/runs/a/b/c", 404), ("/logout", 405)):
        page = host.client().get(path)
        assert page.status_code == status and "Back to the start" in page.text
        assert "Content-Security-Policy" in page.headers
    assert ok(host.client().get("/bench/nothing"), 404) == {"detail": "Not Found"}
    assert "<h1>Not found" in host.client().get("/bench/x", headers={"Accept": "text/html"}).text


def test_what_is_public_goes_by_fields_and_not_by_wording():
    clauses = [
        Criterion(name="file:a", score=1, evidence="own", clause="file"),
        Criterion(name="file:b", score=1, evidence="secret"),
    ]
    axes = dict.fromkeys(("score", "correctness", "grounding", "efficiency"), 1)
    shown = public.score(Score(**axes, formula="product", criteria=[], contract=clauses))
    assert [one.evidence for one in shown.contract] == ["own", None]
    task = harness.Task(id="t", prompt="", skip="It needs /secret/answers.json.")
    assert "secret" not in public.skip(task, Options()) + public.reason("skipped", task.skip)


def test_private_files_need_a_token_which_may_be_in_the_address(host, tmp_path):
    path, token = "/bench/questions/q/data/in.txt", host.token()
    assert host.client().get(path).status_code == 401
    assert host.client().get(f"http://token:wrong@127.0.0.1{path}").status_code == 401
    assert host.client().get(f"http://token:{token}@127.0.0.1{path}").text == "6"
    assert host.client(token).get(path).text == "6"
    assert site(tmp_path, public_data_files=True).client().get(path).text == "6"


def test_the_shipped_banks_files_need_no_token(tmp_path):
    tasks = catalog.select(["questions"])
    task = next(one for one in tasks if one.files and not one.skip and not one.requires)
    http = TestClient(create_app(Settings(store=tmp_path, tasks=[task])), "http://127.0.0.1")
    assert http.get(f"/bench/questions/{task.id}/data/{next(iter(task.files))}").is_success


def test_a_server_offers_nothing_that_it_has_turned_off(tmp_path):
    question(tmp_path / "bank", "live", setup="true")
    closed = site(tmp_path, max_episodes=0, allow_uploads=False, max_stored_gib=0)
    http = closed.client()
    assert "/tasks/q" in (listing := http.get("/tasks").text) and "/tasks/live" not in listing
    assert "turned episodes off" in (page := http.get("/tasks/live").text)
    assert "use /episodes" not in page
    assert "Self-reported" in (board := http.get("/leaderboard").text) and "Observed" not in board
    with pytest.raises(Rejected, match=r"used\. Ask the operator"):
        closed.server.storage.check(1)


def test_an_uploaded_question_is_not_said_to_count(host, monkeypatch):
    host.server.accounts.add_login("una", PASSWORD)
    http = logged_in(host, "una")
    assert "counts only your first" in http.get("/tasks/q").text
    served = dict(host.server.tasks)
    monkeypatch.setattr(type(host.server), "tasks", served)
    monkeypatch.setattr(host.server.banks, "official", {})
    assert "counts only your first" not in (page := http.get("/tasks/q").text) and "dry run" in page
