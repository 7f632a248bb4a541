"""The server's pages, in real Chromium, on runs that came through its APIs."""

import re

import pytest
from fastapi.testclient import TestClient

from harness.episodes.remote import connect
from harness.runs.store import Store
from harness.server.app import create_app
from harness.server.settings import Settings
from harness.trajectory import ModelCall
from support.bench_client import BenchRun
from support.helpers import checklist, cli, question, submit
from support.live_server import LiveServer
from support.needs import available
from support.page_helpers import MARKUP, chromium, fits, follow, rows, tab, text  # noqa: F401

pytestmark = pytest.mark.xdist_group("view")

PASSWORD, REFERENCE, INTENT = "long enough", "kryptonite", "It is green."


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    available("embedded")
    top = tmp_path_factory.mktemp("pages")
    hard = {"capability": "data_diagnosis", "domain": "battery", "intent": INTENT}
    question(top / "bank", "easy", capability="batch_processing", domain="alloy")
    question(top / "bank", "hard", **hard, **checklist("answer_equals", REFERENCE))
    question(top / "bank", "faulty", setup=f"echo {REFERENCE}; false", domain="alloy")
    question(top / "bank", "ran", contract={"unchanged": ["in"]}, files={"in": "6"}, domain="alloy")
    with LiveServer(top, top / "bank", "--allow-registration") as server:
        yield server


class Login:
    """Without a browser, for what no browser would send."""

    def __init__(self, host, name, password=PASSWORD, door="/register"):
        self.http = host.client()
        form = {"name": name, "password": password, "again": password}
        assert self.http.post(door, data=form, allow_redirects=False).status_code == 303
        self.csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/tokens").text)[1]

    def get(self, path):
        return self.http.get(path, allow_redirects=False)

    def post(self, path, files=None, headers=None, **form):
        options = {"files": files, "headers": headers, "allow_redirects": False}
        return self.http.post(path, data={"csrf": self.csrf, **form}, **options)

    def token(self, agent, **form):
        assert self.post("/tokens", agent=agent, **form).status_code == 303
        return re.search(r'id="secret">(\w+)', self.get("/tokens").text)[1]

    def enter(self, page):
        cookies = self.http.cookies.items()
        page.context.add_cookies(
            [{"name": k, "value": v, "url": self.http.url} for k, v in cookies]
        )


def play(host, token, **answers):
    with connect(host.url, "*", token=token) as env:
        for task, answer in answers.items():
            env.reset(options={"task": task})
            submit(env, answer)


@pytest.fixture(scope="module")
def people(host):
    """Alice fails `hard`, then gets it right: once more as she is, and under a new name."""
    alice, bob = Login(host, "alice"), Login(host, "bob")
    first = alice.token("first")
    play(host, first, easy="42", hard="no idea")
    play(host, first, hard=REFERENCE)
    play(host, alice.token("renamed"), hard=REFERENCE)
    play(host, bob.token(MARKUP), easy="42", ran="42")
    uploads = BenchRun(host, "ran", "hard", "faulty", client=host.client(bob.token("uploader")))
    uploads.graded("ran", "42")
    uploads.graded("hard", "no idea", files={"notes.txt": b"mine"})
    uploads.graded("faulty", "42")
    ruling = {"role": "judge", "request": {"notes": REFERENCE}, "response": {}, "text": REFERENCE}
    with Store(uploads.folder, write=True) as store:
        store.append(1, ModelCall(**ruling, started=0, seconds=0))
    return alice, bob, Login(host, *host.operator(), "/login"), f"/runs/{uploads.id}"


@pytest.fixture(scope="module")
def one_tab(chromium, host):  # noqa: F811
    with tab(chromium, host.url) as opened:
        yield opened


@pytest.fixture
def page(one_tab):
    one_tab.context.clear_cookies()
    return one_tab


def fill(page, button, **fields):
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(value)
    follow(page, button, "button")


def test_tasks_are_filtered_and_prompts_need_a_login(page):
    page.goto("/")
    assert len(rows(page)) >= 4
    page.get_by_label("Domain").select_option("alloy")
    fill(page, "Filter", q="EAS")
    assert rows(page) == ["easy questions batch processing alloy"]
    follow(page, "easy")
    assert "six times seven" not in page.content()
    assert "No task matches" in page.request.get("/tasks?q=seven").text()


def test_an_account_from_registering_to_logging_out(page, host):
    page.goto("/register?next=/tokens")
    fill(page, "Register", name="carol", password=PASSWORD, again="another one")
    assert text(page, "[role=alert]") == "The two passwords differ."
    fill(page, "Register", password=PASSWORD, again=PASSWORD)
    fill(page, "Issue a token", agent=MARKUP)
    api = host.client(secret := text(page, "#secret"))
    assert api.get("/bench/sessions").ok and rows(page)[0].startswith(MARKUP)
    assert api.get("/runs", allow_redirects=False).status_code == 303  # a token opens no page
    follow(page, "Revoke", "button")
    assert api.get("/bench/sessions").status_code == 401 and secret not in page.content()
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Lax"
    follow(page, "Log out", "button")
    page.context.add_cookies([cookie])
    page.goto("/tasks/easy")
    follow(page, "Log in")
    fill(page, "Log in", name="Carol", password="not the one")
    assert "wrong" in text(page, "[role=alert]")
    fill(page, "Log in", password=PASSWORD)
    assert "No runs yet" in text(page, "main")


def test_a_question_is_uploaded_as_a_folder(page, people, tmp_path):
    people[0].enter(page)
    folder = question(tmp_path, "mine", files={"deep/in.txt": "6"}, human_prompt_seed=MARKUP)
    page.goto("/upload")
    page.locator("[name=files]").set_input_files(folder / "question.yaml")
    follow(page, "Upload", "button")
    assert "deep/in.txt" in text(page, "[role=alert]")
    page.locator("[name=folder]").set_input_files(folder)
    follow(page, "Upload", "button")
    assert text(page, "h1") == "mine" and "deep/in.txt" in text(page, "main")
    assert text(page, ".prose") == MARKUP and not page.locator("#injected").count()
    assert ">2 of 4<" in page.request.get("/leaderboard").text()
    follow(page, "Withdraw", "button")
    assert "mine is withdrawn" in text(page, "[role=status]")
    assert page.request.get("/tasks/mine").status == 404


def test_uploads_that_are_refused(people, tmp_path):
    alice, bob, *_ = people
    good = ("files", ("question.yaml", (question(tmp_path) / "question.yaml").read_bytes()))
    for files, status, says in [
        ([("files", ("a.txt", b""))], 400, "question.yaml"),
        ([good, ("files", ("../out", b""))], 400, "../out"),
        ([good, good], 400, "Two files"),
        ([good, *[("files", (str(n), b"")) for n in range(150)]], 400, "Too many files"),
        ([good, ("files", ("big", bytes(26 << 20)))], 413, "25 MiB"),
    ]:
        reply = alice.post("/upload", files)
        assert reply.status_code == status and says in reply.text
    bank = re.search(r'<option value="([^"]+)"', alice.get("/upload").text)[1]
    assert bob.post("/upload", [good], bank=bank).status_code == 403


def test_the_leaderboard_counts_first_tries_over_all_tasks(page, people):
    page.goto("/leaderboard")
    observed = [re.sub(r" \S+\N{EN DASH}\S+", "", row) for row in rows(page, "#observed")]
    assert observed[:3] == [
        f"1 {MARKUP} bob 0.500 2 of 4 2",
        "2 first alice 0.250 2 of 4 3",
        "3 renamed alice 0.000 0.250 if earlier tries at these tasks did not cap it 1 of 4 1",
    ]
    assert observed[4] == "first alice 1.00 0.00" and not page.locator("#injected").count()
    assert "0.500 0.15\N{EN DASH}0.85" in text(page, "#observed")
    assert rows(page, "#self-reported")[0].startswith("1 uploader · m bob 0.333*")  # of 3 listed
    page.get_by_label("Break down by").select_option("domain")
    follow(page, "Show", "button")
    assert text(page, ".grid thead") == "By domain alloy 3 tasks battery 1 task"
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits(page)


def test_an_upload_is_labelled_as_not_observed(page, people):
    people[1].enter(page)
    page.goto(people[3])
    assert "self-reported" in text(page, ".heading")
    follow(page, "ran")
    assert "* Unofficial. Self-reported" in text(page, ".verdict")
    assert "contract was kept" not in text(page, ".verdict")
    assert "0 of 0 kept, 1 not observed ? unchanged:in not observed" in text(page, "#checks")


def crawl(login, start):
    """Every page that links lead to."""
    pages, queue = {}, [start]
    for path in queue:
        if path not in pages:
            reply = login.get(path)
            assert reply.status_code == 200, path
            pages[path] = reply.text
            queue += re.findall(r'href="(/(?:runs|tasks)[^"]*)"', reply.text)
    return pages


def test_references_show_to_operators_alone(people):
    _, bob, operator, uploads = people
    pages, judged = crawl(bob, uploads), f"{uploads}/episodes/1/events/0"
    assert pages.keys() >= {f"{uploads}/episodes/2/files/0/download", "/tasks/hard"}
    assert not [page for page in pages.values() if REFERENCE in page or INTENT in page]
    assert bob.get(judged).status_code == 404
    for path in ("/tasks/hard", judged, uploads, *(f"{uploads}/episodes/{n}" for n in (1, 2, 3))):
        assert REFERENCE in operator.get(path).text, path
    assert "The operator can see" in bob.get(f"{uploads}/episodes/3").text


def test_an_operator_revokes_a_token_from_the_command_line(host, people):
    secret = cli("token", "lent", "--store-dir", host.store).out.strip()
    assert host.client(secret).get("/bench/sessions").status_code == 200
    listed = people[2].get("/tokens").text
    token = re.search(r'(?s)>lent</td><td>local</td>.*?name="token" value="(\w+)"', listed)[1]
    assert "lent" not in people[0].get("/tokens").text
    assert people[2].post("/tokens/revoke", token=token).status_code == 303
    assert host.client(secret).get("/bench/sessions").status_code == 401


def test_a_run_is_its_owners_alone(host, people):
    alice, bob, _, uploads = people
    own = re.search(r'href="/runs/(\w+)"', alice.get("/runs").text)[1]
    paths = [path for path in crawl(bob, "/runs") if path.startswith("/runs/")]
    paths += [f"/compare?run={own}&run={uploads.removeprefix('/runs/')}"]
    assert len(paths) > 10 and uploads not in alice.get("/runs").text
    for path in paths:
        assert alice.get(path).status_code == 404
        assert host.client().get(path, allow_redirects=False).headers["location"][:6] == "/login"
    token = re.search(r'name="token" value="(\w+)"', bob.get("/tokens").text)[1]
    assert alice.post("/tokens/revoke", token=token).status_code == 404


@pytest.mark.parametrize(
    "path",
    [
        *("/tokens", "/tokens/revoke", "/upload", "/upload/withdraw", "/logout", "/login"),
        *("/register", "/account", "/users", "/users/bob"),
    ],
)
def test_a_post_from_another_site_is_refused(people, path):
    alice, bob, *_ = people
    before = alice.get("/tokens").text.count("<tr>")
    for headers in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert alice.post(path, headers=headers, agent="planted").status_code == 403
    for csrf in ("", "é", bob.csrf) if path not in ("/login", "/register") else ():
        assert alice.post(path, csrf=csrf, agent="planted").status_code == 403
    assert alice.get("/tokens").text.count("<tr>") == before


def test_a_login_returns_only_to_our_own_pages(host, people):
    form = {"name": "bob", "password": PASSWORD}
    for wanted, given in {"/tasks/easy": "/tasks/easy", "//elsewhere.example": "/runs"}.items():
        options = {"params": {"next": wanted}, "data": form, "allow_redirects": False}
        assert host.client().post("/login", **options).headers["location"] == given


def test_registration_and_uploads_can_be_off(tmp_path):
    app = create_app(Settings(store=tmp_path, allow_uploads=False))
    with TestClient(app, "http://127.0.0.1") as eve:
        form = {"name": "eve", "password": PASSWORD, "again": PASSWORD}
        assert eve.post("/register", data=form).status_code == 403
        app.state.server.accounts.register("eve", PASSWORD)
        assert "No runs yet" in eve.post("/login", data=form).text
        assert eve.get("/upload").status_code == eve.post("/upload").status_code == 403
        assert "No observed score yet" in eve.get("/leaderboard").text
