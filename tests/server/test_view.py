"""`harness view` in real Chromium, on real runs."""

import html
import io
import os
import re
import socket
import sqlite3
import threading

import pytest
import requests
from fastapi.testclient import TestClient
from PIL import Image

import harness
from harness import Contract, Limits, Task, ToolResult, Verdict, tool
from harness.server.ui import viewer
from support.helpers import always, bash, cli, graded
from support.needs import available, eventually
from support.page_helpers import MARKUP, chromium, fits, follow, rows, tab, text, viewing  # noqa: F401
from support.paths import TESTS
from support.scripted import ScriptedModel

pytestmark = pytest.mark.xdist_group("view")

MISTAKE = """Thought: I will repeat the cell and remove its first site, which should be an oxygen.
```bash
python3 -c "
from pymatgen.core import Structure
cell = Structure.from_file('MgO.vasp') * (2, 2, 1); cell.remove_sites([0]); cell.to('vacancy.cif')"
```"""
SALT = {"lattice": [[4, 0, 0], [0, 4, 0], [0, 0, 4]], "species": ["Cs", "Cl"]}
SALT["frac_coords"] = [[0, 0, 0], [0.5, 0.5, 0.5]]


def png():
    Image.new("RGB", (30, 20), "teal").save(out := io.BytesIO(), "PNG")
    return out.getvalue()


@tool(host=True)
def look(at: dict) -> ToolResult:
    """Take a picture.

    Args:
        at: What of.
    """
    return ToolResult(MARKUP, images=[png()])


def quoting(submission, reference):
    said = submission.answer
    return [Verdict(said, 0, said, {said: said}), Verdict("other", 1, "fine", weight=3)]


FILES = {"page.html": MARKUP.encode(), "plot.png": png(), "torn.cif": b"data_x\n_cell_length_a 3"}
TASKS = [
    Task(id="right", prompt="Say 42.", secret=graded(), labels={"domain": "alloy"}),
    Task(id="next", prompt="Again.", secret=graded(), after=["right"], unofficial="A stand-in."),
    Task(id="broken", prompt="?", secret=graded(), contract=Contract(files=["out.txt"])),
    Task(id="markup", prompt=MARKUP, tools=[look], files=FILES, secret=graded(quoting)),
    Task(id="long", prompt="?", secret=graded(always), limits=Limits(steps=130)),
    Task(id="crash", prompt="?", secret=graded()),
    Task(id="absent", prompt="?", requires=["no-such-program"], secret=graded()),
]


class Player:
    def run(self, env, model, context):
        env.reset()
        if env.task.id == "crash":
            raise RuntimeError("a slip")
        for number in range(130 * (env.task.id == "long")):
            bash(env, f"echo line-{number + 1}")
        if env.task.id == "markup":
            env.step({"tool": "look", "args": {"at": SALT}})
            env.step(MARKUP)
            bash(
                env,
                r"mkdir new; cp *.* new; cd new; touch empty $'<i>\xff\n'; cat page.html; false",
            )
            bash(env, r"head -c 2000000 /dev/zero >big; printf 'a\0b' >raw")
        if not env.unwrapped.trajectory.status:
            answer = MARKUP if env.task.id == "markup" else "42"
            env.step({"tool": "submit", "args": {"answer": answer}})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    available("embedded")
    top, fixed = tmp_path_factory.mktemp("runs"), {"sandbox": "embedded", "workers": 1}
    with ScriptedModel() as model:
        model.replies = [MISTAKE, "Final Answer: done"]
        settings = {"model": "scripted", "api_base": model.url, "out": top / "scripted"}
        harness.evaluate("smoke_mgo_supercell", "react", **settings, **fixed)
    harness.evaluate(TASKS, Player, out=top / "player", **fixed)
    harness.evaluate(TASKS[:3], "null", out=top / "idle", **fixed)
    harness.evaluate(TASKS[:1], "null", out=top / "growing", **fixed)
    (top / "old").mkdir()
    with sqlite3.connect(top / "old/run.db") as database:
        database.executescript((TESTS / "samples/run-format-1.sql").read_text())
    return top


@pytest.fixture(scope="module")
def url(folder):
    with viewing(*sorted(folder.iterdir())) as address:
        yield address


@pytest.fixture(scope="module")
def page(chromium, url):  # noqa: F811
    with tab(chromium, url) as opened:
        yield opened


def visit(page, *names):
    """Only the last page is opened in the browser, which saves it much work."""
    address = "/runs"
    for name in names:
        address = re.search(f'href="([^"]+)">{name}</a>', page.request.get(address).text())[1]
    page.goto(address)


def drawing(page, selector):
    """An image that the browser could show, as text."""
    image = page.locator(selector).first
    image.scroll_into_view_if_needed()
    eventually(lambda: image.evaluate("one => one.naturalWidth"), 120)
    return page.request.get(image.get_attribute("src")).body().decode(errors="replace")


def test_an_episode_explains_its_score(page):
    visit(page, "scripted", "smoke_mgo_supercell")
    verdict = text(page, ".verdict")
    assert verdict.startswith("0.00 failed Its one criterion failed. correctness 0.00")
    assert "supercell: the structure is wrong" in verdict
    assert page.locator(".verdict .differs").all_inner_texts() == ["Mg15 O16", "Mg16 O15"]
    assert "Mg15O16 · 31 atoms" in drawing(page, ".verdict img")
    order = page.locator(".trajectory header b").all_inner_texts()
    assert order == ["Task", "Model", "Step 1", "Model", "Step 2"]
    if target := os.environ.get("HARNESS_SCREENSHOT"):
        shot = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": 1200, "height": 1110})
        picture = Image.open(io.BytesIO(shot)).convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(target, optimize=True)
    page.get_by_text("file:vacancy.cif").click()
    assert "kind file size" in text(page, "details[open]")
    follow(page, "request and reply")
    assert "Solve the task one step at a time" in text(page, "body")


@pytest.mark.parametrize(
    ("task", "says"),
    [
        ("right", "1.00 passed Every criterion passed."),
        ("next", "* Unofficial. A stand-in."),
        ("broken", "contract was broken, which makes the score 0. The work was otherwise right."),
        ("long", "It reached its limit on steps"),
        ("crash", "The agent raised RuntimeError('a slip')"),
        ("absent", "no-such-program"),
    ],
)
def test_each_outcome_explains_itself(page, task, says):
    visit(page, "player", task)
    assert says in text(page, ".verdict")
    if task == "next":
        assert text(page, ".inputs dl") == "right 42"
    if task == "long":
        follow(page, "Last")
        assert text(page, ".step").startswith("Step 101 bash")
        assert text(page, ".step").endswith("line-101") and page.locator(".step").count() == 30


def test_what_an_agent_wrote_stays_text(page):
    visit(page, "player")
    assert MARKUP in text(page, "#episodes") and not page.locator("#injected").count()
    follow(page, "markup")
    assert "0.75 partial 1 of 2 criteria failed." in text(page, ".verdict")
    assert text(page, "main").count(MARKUP) > 10 and not page.locator("#injected, i").count()
    assert "exit code 1" in text(page, ".trajectory") and "malformed" in text(page, ".troubled")
    assert page.locator(".step img").first.evaluate("one => one.naturalWidth") == 30
    assert "CsCl · 2 atoms" in drawing(page, ".step img.structure")
    assert "cannot be read in the format cif" in drawing(page, ".verdict img")
    page.locator(".verdict img").first.scroll_into_view_if_needed()
    page.locator(".verdict [data-model]").wait_for(state="detached")
    assert "PNG" in drawing(page, "img.image")
    says = {"page.html": MARKUP, "big": "over the limits", "raw": "not text", "empty": "is empty"}
    for link in page.locator(".files a").evaluate_all("all => all.map(one => one.href)"):
        source = page.request.get(link).text()
        name = re.search("(?s)<h1>new/(.*)</h1>", source)[1]
        assert "<b " not in source and "<i>" not in source
        assert says.pop(name, "") in html.unescape(source)
        reply = page.request.get(link + "/download")
        assert reply.status == (404 if name == "big" else 200)
        if name in FILES:
            assert reply.body() == FILES[name]
            assert reply.headers["content-type"] == "application/octet-stream"
            assert reply.headers["content-disposition"] == f"attachment; filename*=UTF-8''{name}"
        assert page.request.get(link + "/picture").ok == (name in ("plot.png", "torn.cif"))
    assert not says


def test_a_runs_figures_are_the_reports(page, folder):
    summary = cli("report", folder / "player", "--json").json["summary"]
    low, high = summary["mean_score_interval"]
    visit(page, "player")
    figures = text(page, ".figures")
    shown = "{:.3f} to {:.3f}*".format(*summary["mean_score_range"])
    assert f"{shown} {low:.2f}\N{EN DASH}{high:.2f} over this run's tasks" in figures
    assert "1 error, 1 skipped" in figures and "7 of 7" in figures
    page.get_by_label("Order").select_option("lowest score")
    follow(page, "Filter", "button")
    assert [row.split()[0] for row in rows(page, "#episodes")][:2] == ["broken", "markup"]
    page.get_by_label("Outcome").select_option("passed")
    page.get_by_placeholder("part of its id").fill(" NE")
    follow(page, "Filter", "button")
    assert [row.split()[:2] for row in rows(page, "#episodes")] == [["next", "1.00*"]]


def test_two_runs_side_by_side(page):
    visit(page)
    page.get_by_label("Compare idle").check()
    page.get_by_label("Compare player").check()
    follow(page, "Compare two ticked runs", "button")
    assert "B less A +0.667*" in text(page, ".figures") and "p = 0.5" in text(page, ".figures")
    assert text(page, "#finding").startswith(
        "These tasks do not show a difference. Of 3 paired tasks, B is better on 2 and worse on 0."
    )
    assert rows(page, "#tasks")[:3:2] == [
        "right 0.00 1.00 +1.00 Side by side",
        "broken 0.00 0.00 +0.00 Side by side",
    ]
    follow(page, "1.00")
    assert text(page, "h1") == "right"


def test_a_run_and_an_episode_are_followed_live(page, folder):
    go_on = threading.Event()

    def waits(env):
        bash(env, "echo first")
        go_on.wait(300)
        env.step({"tool": "submit", "args": {"answer": "42"}})

    visit(page, "growing")
    (folder / "growing/run.db").unlink()  # a folder may be used again
    task = Task(id="slow", prompt="?", secret=graded(solution=waits))
    options = {"sandbox": "embedded", "out": folder / "growing"}
    run = threading.Thread(target=harness.evaluate, args=(task, "oracle"), kwargs=options)
    run.start()
    try:
        page.locator(".running a").wait_for()
        assert "0 of 1" in text(page, ".figures") and "right" not in text(page, "#episodes")
        follow(page, "slow")
        assert "Not finished." in text(page, ".verdict")
        page.get_by_text("Limits", exact=True).click()
    finally:
        go_on.set()
        run.join()
    page.locator(".verdict.passed").wait_for()
    assert text(page, "details[open] summary") == "Limits"
    assert not page.locator("[data-live]").count()


def test_narrow_and_dark(chromium, url):  # noqa: F811
    with tab(chromium, url, viewport={"width": 360, "height": 700}, color_scheme="dark") as small:
        small.goto("/")
        for name in ("player", "markup", "new/page.html"):
            assert fits(small)
            follow(small, name)
        colour = small.evaluate("getComputedStyle(document.body).backgroundColor")
        assert fits(small) and colour == "rgb(17, 20, 26)"


def test_a_run_of_format_1(page):
    visit(page, "old", "q")
    assert "1.00 passed" in text(page, ".verdict") and "tee out" in text(page, ".step")


def test_it_answers_only_to_loopback_names(page, url):
    visit(page, "player")
    with requests.Session() as session:
        session.trust_env = False
        assert session.get(page.url, headers={"Host": "rebound.example"}).status_code == 421
        reply = session.get(page.url, headers={"Host": "localhost"})
    assert url.startswith("http://127.0.0.1:") and reply.ok
    policy = reply.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_a_wrong_address_gets_a_page(page):
    visit(page, "player")
    wrong = {"?page=0": 400, "?order=task": 400, "?page=999": 200, "x": 404, "/episodes/99": 404}
    wrong |= {f"/episodes/{10**30}": 400, "/episodes/1/files/0": 404, "/episodes/1/events/9": 404}
    wrong |= {"/episodes/1/answer/picture": 404, "/../../static/..%2Fpages.py": 404}
    wrong |= {"/../../static/__init__.py": 404, "?band=12": 400, "?cause=x": 200}
    assert {end: page.request.get(page.url + end).status for end in wrong} == wrong
    assert page.goto("/nowhere").status == 404 and "no such page" in text(page, "main")
    assert page.goto("/compare").status == 400 and "Choose two runs" in text(page, "main")


def test_a_folder_of_runs_opens_them_all(folder):
    listed = TestClient(viewer.create_app([folder]), "http://localhost").get("/runs").text
    assert all(f">{run.parent.name}<" in listed for run in folder.glob("*/run.db"))
    assert len(list(folder.glob("*/run.db"))) > 1


def test_a_wrong_call(tmp_path, folder):
    result = cli("view", tmp_path / "absent")
    assert result.code == 2 and "is not a folder" in result.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("view", folder / "old", "--port", taken.getsockname()[1])
    assert result.code == 2 and "Cannot listen" in result.err
