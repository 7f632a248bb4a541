"""mat-agent-bench's API, on a real server."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable

import harness
from harness.server import public
from support.bench_client import BenchRun, criteria, ok
from support.helpers import cli, question
from support.live_server import LiveServer
from support.manual import blocks
from support.needs import absent, available, eventually
from support.scripted import ScriptedModel

SECRET = criteria(
    word=("exact_match", "zirconolite"),
    number=("answer_number", 7341),
    named=("artifact_exists", "zirconolite.cif"),
    pattern=("text_file_regex", {"filename": "out.txt", "pattern": "zirconolite"}),
    judged=("llm_binary_judge", "zirconolite"),
)
CHECK = criteria(it=("python_check", {"target_path": "check.py"}))
FILE = criteria(it=("text_file_regex", {"filename": "out/a.txt", "pattern": "42"}))
BUDGETS = criteria(
    turns=("turn_budget", 3),
    tokens=("total_token_budget", 100),
    call=("tool_called", "bash"),
    time=("duration_budget", 3_600_000),
)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    available("embedded")
    bank = (top := tmp_path_factory.mktemp("bench")) / "bank"
    labels = {"capability": "data_diagnosis", "domain": "alloy", "tags": ["eos", "cu"]}
    folder = question(bank, files={"in/x.txt": "6"}, contract={"unchanged": ["in/x.txt"]}, **labels)
    (folder / "private.txt").write_text("42")
    question(bank, "file", **FILE)
    question(bank, "budgets", **BUDGETS)
    question(bank, "secret", intent="It is zirconolite.", **SECRET)
    question(bank, "launch", contract={"programs": ["sort"]})
    question(bank, "prepared", setup=["mkdir made"])
    (question(bank, "broken", **CHECK) / "check.py").write_text(
        "raise KeyError('zirconolite')\ndef check(read): pass"
    )
    with ScriptedModel() as judge:
        judge.replies = ['{"verdict": "FAIL", "reason": "It is zirconolite."}']
        (top / "keys").write_text(f"MAT_BENCH_LLM_MODEL=j\nMAT_BENCH_LLM_BASE_URL={judge.url}")
        env = {k: v for k, v in os.environ.items() if not k.startswith("MAT_BENCH_")}
        flags = "--env-file", top / "keys", "--allow-token-registration", "--max-attempts", 3
        with LiveServer(top, bank, *flags, "--max-daily-attempts", 12, env=env) as server:
            yield server
    assert "Traceback" not in server.log.read_text()


def test_the_run_of_upstreams_readme(live):
    http = live.client(ok(live.client().post("/bench/token"))["token"])
    run = BenchRun(live, client=http)
    assert run.made["question_ids"] == ["broken", "budgets", "file", "q", "secret"]
    tasks = ok(http.get(f"/bench/runs/{run.id}/tasks"))
    assert tasks[3] | {"position": 3, "status": "activated", "domain": "alloy"} == tasks[3]
    task = ok(http.get(f"/bench/runs/{run.id}/tasks/q"))
    assert task == ok(http.get(f"/bench/runs/{run.id}/tasks/q"))  # the clock starts once
    assert task["data_files"] == [{"key": "data", "path": "in/x.txt", "filename": "x.txt"}]
    assert "Leave `in/x.txt` unchanged" in task["prompt"]
    for name in ("data", "in/x.txt", "x.txt"):
        assert live.client().get(f"/bench/questions/q/data/{name}").text == "6"
    assert http.get("/bench/results/q", params={"run_id": run.id}).status_code == 404
    sent = ok(run.post("q", "42", key="k", model_name="ignored", usage={}, tool_calls=[]))
    assert sent["status"] == "grading" and run.result("q")["passed"]
    assert ok(http.get(f"/bench/grading-jobs/{sent['job_id']}"))["status"] == "completed"
    attempt = ok(http.get(f"/bench/runs/{run.id}/attempts/{sent['attempt_id']}"))
    assert (attempt["status"], attempt["idempotency_key"]) == ("completed", "k")
    for scope in ({"run_id": run.id}, {"session_id": run.made["session_id"]}, {}):
        summary = ok(http.get("/bench/results", params=scope))
        assert (summary["total"], summary["pass_rate"], summary["weighted_pass_rate"]) == (
            1,
            1,
            0.2,
        )
        assert summary["self_reported"] and summary["results"][0]["self_reported"]
    report = cli("report", run.folder, "--json").json["summary"]
    assert report["passed"] == 1 and report["unofficial"][0].startswith("Self-reported")


def test_the_example_in_the_docs(live, tmp_path):
    if not shutil.which("curl"):
        absent("curl is not installed")
    (tmp_path / "notes.txt").write_text("Six sevens.")
    env = {"PATH": os.environ["PATH"], "URL": live.url, "TOKEN": live.token("doc"), "QUESTION": "q"}
    command = ["bash", "-ec", blocks("docs/server/bench-api.md", "bash")[0]]
    output = subprocess.check_output(command, env=env, cwd=tmp_path, text=True, timeout=300)
    assert '"questions_passed":1' in output


def test_the_legacy_session(live):
    http = live.client(live.token("legacy"))
    older, made = (ok(http.post("/bench/sessions", json={"model_name": n})) for n in "ab")
    assert ok(http.get("/bench/sessions")) == [made, older]
    scope = {"session_id": made["session_id"]}
    assert ok(http.get("/bench/results", params=scope)) == {"total": 0, "results": []}

    def send():  # with no file, requests sends no multipart
        return http.post("/bench/submit/q", params=scope, data={"meta": '{"answer": 42}'})

    assert send().status_code == 400
    assert "seven" in ok(live.client().get("/bench/questions/q", params=scope))["prompt"]
    assert ok(send())["attempt_id"] is None
    assert send().status_code == 409
    eventually(lambda: http.get("/bench/results/q", params=scope).status_code != 202, 300)
    assert ok(http.get("/bench/results/q", params=scope))[0]["overall_weighted_score"] == 1
    run = ok(http.post("/bench/runs", params=scope, json={"domain": "alloy"}), 201)
    assert (run["model_name"], run["question_ids"]) == ("b", ["q"])


def test_filters_and_pages(live):
    http = live.client(live.token())

    def ids(**query):
        return [one["id"] for one in ok(http.get("/bench/questions", params=query))]

    assert ids(tags=["eos", "CU"]) == ids(capability="data_diagnosis") == ids(q="ALLO") == ["q"]
    assert ids(tags=["eos", "other"]) == [] and ids(offset=1, limit=2) == ["budgets", "file"]
    for body in ({"question_ids": ["nope"]}, {"limit": -1}, {"limit": 0}, {"domain": "none"}):
        assert http.post("/bench/runs", json=body).status_code == 422
    assert ok(http.get("/bench"))["api"] == "mat-bench"
    assert "Idempotency-Key" in http.get("/bench/guide").text
    page = http.get("/bench/docs").text
    assert "POST /bench/submit/{question_id}" in page and "://" not in page


def test_an_attempt_starts_from_nothing_and_attempts_are_capped(live):
    run = BenchRun(live, "file", user="capped")
    assert run.score("file", files={"./out/a.txt": "42"}, key="first") == 1
    assert run.score("file") == 0
    assert run.graded("file", files={"out/a.txt": "41"})["attempt"] == 3
    assert run.post("file").status_code == 409
    assert ok(run.post("file", files={"out/a.txt": "42"}, key="first"))["status"] == "completed"
    assert [one.score.score for one in harness.load_run(run.folder)] == [0]
    others = [BenchRun(live, "file", user="capped") for _ in range(4)]  # new tokens, too
    replies = [other.post("file") for other in others for _ in range(3)]
    assert [one.status_code for one in replies] == [200] * 9 + [429] * 3
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 86400


def test_fifty_posts_with_one_key_are_one_attempt(live):
    run = BenchRun(live, "file", user="eager")

    def post(_):
        http = live.client(run.http.headers["X-API-Token"])
        return ok(run.post("file", files={"out/a.txt": "42"}, key="same", http=http))

    with ThreadPoolExecutor(50) as threads:
        replies = list(threads.map(post, range(50)))
    assert len({(one["attempt_id"], one["job_id"]) for one in replies}) == 1
    assert sum("idempotent_replay" not in one for one in replies) == 1
    assert run.post("file", files={"out/a.txt": "43"}, key="same").status_code == 409
    assert run.post("file", "other", files={"out/a.txt": "42"}, key="same").status_code == 409
    assert run.result("file")["passed"]
    with contextlib.closing(sqlite3.connect(run.folder / "run.db")) as db:
        assert db.execute("SELECT count(*) FROM attempts").fetchone() == (1,)


def test_what_is_reported_is_graded_and_never_run(live):
    run = BenchRun(live, "budgets", user="reporter")
    calls = [{"tool_name": "bash", "args": {"command": "touch made", "x": float("nan")}}]
    calls[0]["observation_excerpt"] = "cut \ud83d"
    usage = {"input_tokens": 60, "cache_read_input_tokens": 30, "output_tokens": 10}
    assert run.score("budgets", num_turns=3, usage=usage, tool_calls=calls) == 1
    (stored,) = harness.load_run(run.folder)
    assert (stored.tokens, len(stored.steps), stored.model_calls, stored.files) == (100, 1, [], [])
    result = run.graded("budgets", num_turns=4, usage={"total_tokens": 101}, run_status="timeout")
    assert [k for k, one in result["criteria_results"].items() if one["passed"]] == ["time"]
    assert result["run_status"] == "timeout"
    for meta in ({"num_turns": -1}, {"usage": {"prompt_tokens": 1e99}}, {"tool_calls": "x"}):
        assert run.post("budgets", **meta).status_code == 400


def test_a_clause_that_was_not_observed_says_so(live):
    run = BenchRun(live, "launch", "q", "prepared", user="contractor")
    assert "scores 0" in ok(run.http.get(f"/bench/runs/{run.id}/tasks/launch"))["warning"]
    calls = [{"tool_name": "bash", "args": {"command": "sort"}}]
    result = run.graded("launch", "42", tool_calls=calls)
    assert result["overall_weighted_score"] == 0
    assert result["criteria_results"]["ran:sort"]["reason"].startswith("not observed")
    clause = run.graded("q", "42")["criteria_results"]["unchanged:in/x.txt"]
    assert clause["passed"] and clause["reason"].startswith("not observed")
    stored = [
        (c.clause, c.observed) for t in harness.load_run(run.folder) for c in t.score.contract
    ]
    assert stored == [("ran", False), ("unchanged", False)]
    assert run.score("q", "42", files={"in/x.txt": "7"}) == 0
    assert run.score("prepared", "42", files={"made": "x"}) == 0  # and no error, to dodge with


def test_no_reply_holds_a_reference(live):
    run = BenchRun(live, "secret", "broken", user="curious")
    paths = ["/bench/questions", "/bench/question-banks/official", f"/bench/runs/{run.id}"]
    for name in ("secret", "broken"):
        sent = ok(run.post(name, "It is 5.", files={"out.txt": "quartz"}))
        result = run.result(name)
        paths += [f"/bench/runs/{run.id}/tasks/{name}", f"/bench/results/{name}"]
        paths += [f"/bench/grading-jobs/{sent['job_id']}", "/bench/results"]
        paths += [f"/bench/questions/{name}?session_id={run.made['session_id']}"]
        paths += [
            f"/bench/runs/{run.id}/tasks",
            f"/bench/runs/{run.id}/attempts/{sent['attempt_id']}",
        ]
    assert result["run_status"] == "grading_error" and "overall_weighted_score" not in result
    assert ok(run.http.get("/bench/results"))["errors"] == 1
    shown = json.dumps([ok(run.http.get(path)) for path in paths])
    stored = list(harness.load_run(run.folder))
    assert "zirconolite" not in shown and '7341"' not in shown and " 7341" not in shown
    assert not [one for one in stored if one.task_hash in shown]
    assert ok(run.http.get("/bench/questions", params={"q": "zircon"})) == []
    for name in ("private.txt", "question.yaml", "solution.sh", "%2e%2e/secret/question.yaml"):
        assert run.http.get(f"/bench/questions/q/data/{name}").status_code == 404

    for full in stored:  # the operator has them all
        assert "zirconolite" in full.model_dump_json()
        assert "zirconolite" not in public.trajectory(full).model_dump_json()
    assert stored[0].model_calls and not public.trajectory(stored[0]).model_calls


@pytest.mark.parametrize("other", ["owner", "stranger"])
def test_a_token_reaches_only_its_own(live, other):
    run = BenchRun(live, "q", user="owner")
    sent, session = ok(run.post("q", "42")), run.made["session_id"]
    refused = {
        f"GET /runs/{run.id}": 403,
        f"GET /runs/{run.id}/tasks": 403,
        f"GET /runs/{run.id}/tasks/q": 403,
        f"GET /runs/{run.id}/attempts/{sent['attempt_id']}": 403,
        f"GET /grading-jobs/{sent['job_id']}": 404,
        f"GET /results?run_id={run.id}": 403,
        f"GET /results?session_id={session}": 403,
        f"GET /results/q?run_id={run.id}": 403,
        "GET /results/q": 404,
        f"POST /runs?session_id={session}": 403,
        f"POST /submit/q?run_id={run.id}": 403,
        f"POST /submit/q?session_id={session}": 403,
    }
    http = live.client(live.token(other))
    for call, status in refused.items():
        method, path = call.split()
        for client, wanted in ((http, status), (live.client(), 401), (live.client("0" * 64), 401)):
            assert client.request(method, f"/bench{path}").status_code == wanted, call
    assert http.get(f"/bench/questions/q?session_id={session}").status_code == 403
    assert ok(http.get("/bench/sessions")) == [] and ok(http.get("/bench/results"))["total"] == 0


def raw(live, head, pieces=()):
    """The status of a request whose body never ends."""
    with socket.create_connection(("127.0.0.1", int(live.port)), 120) as line:
        line.sendall(head.replace("\n", "\r\n").encode() + b"\r\n\r\n")
        for piece in pieces:
            line.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
        return int(line.recv(100).split()[1])


def test_path_tricks_and_oversized_uploads(live):
    run = BenchRun(live, "q", user="clumsy")
    names = ["/etc/x", "../x", "a/../../x", "a\\b", "C:\\a\\b", "C:/a", ".", "a/", "x" * 256]
    for name in (*names, "a\0b", "a/" * 40 + "b", "in", "in/x.txt/y"):
        assert run.post("q", files={name: "x"}).status_code == 400, name
    for files in ({"a": "", "a/b": ""}, {"a": "", "./a": ""}):
        assert run.post("q", files=files).status_code == 400
    assert run.post("q", files={f"f{n}": "x" for n in range(101)}).status_code == 413
    head = f"POST /bench/submit/q?run_id={run.id} HTTP/1.1\nHost: localhost\nIdempotency-Key: k\n"
    head += f"X-API-Token: {run.http.headers['X-API-Token']}\n"
    head += "Content-Type: multipart/form-data; boundary=b\n"
    assert raw(live, f"{head}Content-Length: {10**10}") == 413
    part = b'--b\r\nContent-Disposition: form-data; name="f"; filename="big"\r\n\r\n'
    assert raw(live, f"{head}Transfer-Encoding: chunked", [part, *[b"x" * 2**20] * 26]) == 413
    head = "POST /bench/sessions HTTP/1.1\nHost: localhost\nContent-Type: application/json\n"
    assert raw(live, f"{head}Transfer-Encoding: chunked", [b" " * 2**20] * 9) == 413
    assert raw(live, f"{head}Content-Length: {10**8}") == 413
    assert raw(live, "GET /bench/ HTTP/1.1\nHost: rebound.example") == 421
    cut = {"Content-Type": "multipart/form-data; boundary=b", "Idempotency-Key": "k"}
    assert (
        run.http.post(f"/bench/submit/q?run_id={run.id}", data=part, headers=cut).status_code == 400
    )
    assert ok(run.http.get("/bench/results")) == {"total": 0, "results": []}
    most = {f"f{n}": "x" for n in range(99)} | {"é big": b"x" * (25 << 20)}
    assert run.score("q", "42", files=most) == 1
    assert ("é big", 25 << 20) in [
        (f.path, f.size) for f in next(harness.load_run(run.folder)).files
    ]


def test_schemathesis_finds_no_server_error(live):
    """Half of the time with real ids, or it would get no further than a 404."""
    run, statuses = BenchRun(live, user="fuzzer"), []
    bank = ok(run.http.post("/bench/question-banks", json={"name": "fuzzed"}), 201)["bank_id"]
    real = {"run_id": run.id, "session_id": run.made["session_id"], "bank_id": bank, "number": 1}
    real |= dict.fromkeys(("question_id", "task_id", "task"), "q")
    schema = schemathesis.openapi.from_dict(ok(run.http.get("/openapi.json")))
    effort = settings(
        max_examples=int(os.environ.get("HARNESS_FUZZ_EXAMPLES", 2)),
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    def call(case):
        use_real = len(statuses) % 2
        if use_real and case.path.startswith("/episodes/{episode}/"):
            case.path_parameters["episode"] = name = f"e{len(statuses)}"
            assert run.http.put(f"/episodes/{name}", json={"task": "q"}).status_code < 500
        for place in (case.path_parameters, case.query, case.body):
            if use_real and isinstance(place, Mapping):
                place.update({key: value for key, value in real.items() if key in place})
        token = {"X-API-Token": run.http.headers["X-API-Token"]}
        reply = case.call(live.url, headers=token, timeout=120)
        statuses.append(reply.status_code)
        assert reply.status_code < 500, reply.text
        if use_real and "episode" in case.path_parameters:
            run.http.delete(f"/episodes/{case.path_parameters['episode']}")

    for operation in (one.ok() for one in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            cases = operation.as_strategy(generation_mode=mode)
            with contextlib.suppress(Unsatisfiable, SkipTest):  # it takes nothing to get wrong
                effort(given(cases)(lambda case: call(case)))()
    print(len(statuses), "requests:", Counter(statuses))
    assert {200, 201, 400, 404, 422} <= set(statuses)
