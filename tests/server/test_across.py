"""Working across episodes, in real Chromium, on stored runs whose every step is known."""

import contextlib
import sqlite3
import threading

import pytest
import uvicorn
from fastapi.testclient import TestClient

from harness.genbench import report as crystal_report
from harness.reports import sweeps
from harness.runs.store import Store
from harness.server import listen
from harness.server.ui.viewer import create_app
from support import browsed
from support.page_helpers import MARKUP, chromium, fits, follow, rows, tab, text  # noqa: F401
from support.paths import TESTS

pytestmark = pytest.mark.xdist_group("view")


@contextlib.contextmanager
def serving(folder):
    listener, address = listen.bind("127.0.0.1", 0)
    server = uvicorn.Server(uvicorn.Config(create_app([folder]), log_config=None, ws="none"))
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join(60)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    browsed.write(folder / "first")
    browsed.write(folder / "second", [[1, 0, 1], [1, 1, 1], *browsed.SCORES[2:5], [1, 1, 0]])
    browsed.write_sweep(folder / "grid")
    return folder


@pytest.fixture(scope="module")
def one_tab(chromium, top):  # noqa: F811
    with serving(top) as url, tab(chromium, url) as opened:
        opened.goto("/runs")
        links = opened.locator("td a").evaluate_all("all => all.map(a => [a.text, a.pathname])")
        opened.runs = dict(links)
        yield opened


@pytest.fixture
def page(one_tab):
    """The page that a test ends on must also fit a telephone."""
    yield one_tab
    one_tab.set_viewport_size({"width": 360, "height": 700})
    narrow = fits(one_tab)
    one_tab.set_viewport_size({"width": 1200, "height": 860})
    assert narrow


def click(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()


def test_a_search_counts_and_leads_to_the_step(page):
    page.goto(page.runs["first"])
    page.get_by_label("Search").fill("JQ")
    follow(page, "Filter", "button")
    assert text(page, "#count") == "3 of 23 episodes have JQ, in 3 places"
    follow(page, "Step 129, output")  # on the episode's second page
    assert text(page, ":target").startswith("Step 129 bash")
    assert page.evaluate("CSS.highlights.get('found').size") == 1
    follow(page, "first")
    page.get_by_label("Whole words").check()
    follow(page, "Filter", "button")
    assert [row.split(" in.json")[0] for row in rows(page)] == [
        f"gap-{number} 0.50 Step 3, action bash jq .gap" for number in (1, 3)
    ]


def test_a_search_of_a_large_run_says_that_it_is_not_done_and_goes_on(page, monkeypatch):
    monkeypatch.setattr("harness.server.ui.search.BATCH", 100)
    assert "Still searching" in page.goto(page.runs["second"] + "?text=jq").text()
    page.locator("#pending").wait_for(state="detached")
    assert text(page, "#count") == "2 of 23 episodes have jq, in 2 places"


def test_next_and_previous_keep_the_filter_and_order(page):
    page.goto(page.runs["first"] + "?outcome=partial&order=highest_score")
    follow(page, "gap-4")
    seen = []
    for _ in range(3):
        follow(page, "Next")
        seen.append(f"{text(page, 'h1')} {text(page, '.total b')}")
    assert seen == ["gap-1 0.50", "gap-3 0.50", "gap-3 0.25"]
    assert text(page, ".turn") == "4 of 4 listed Previous"


def test_trials_by_instance_and_two_of_them_side_by_side(page):
    page.goto(page.runs["first"] + "?view=tasks")
    listed = rows(page)
    assert listed[3].startswith("gap-3 0.38 error 0.50 0.25 Best beside worst")
    assert [row.split(" all equal")[0] for row in listed if "all equal" in row] == [
        *["gap-0 1.00 1.00 1.00 1.00", "gap-2 0.00 0.00 0.00 0.00", "made seed 7 1.00 1.00 1.00"]
    ]
    follow(page, "Best beside worst")
    assert text(page, "#finding").startswith("They first differ at step 3.")
    assert page.locator("ol.pair").first.get_attribute("id") == "step-3"
    assert [one.strip() for one in page.locator("mark").all_inner_texts()] == ["gap: 1", "gap: 0"]
    follow(page, "Show the 2 equal steps before it")
    assert "the same in both" in text(page, "#step-1")
    follow(page, "Swap A and B")
    assert text(page, ".side header") == "A gap-1 0.00"


def test_failures_by_cause_and_the_plots_lead_to_their_episodes(page):
    page.goto(page.runs["first"] + "?view=failures")
    assert page.locator("#failures td a").all_inner_texts() == [
        *["gap", f"The provider answered …: {browsed.SECRET}.", "file:out.cif", "Out of steps"]
    ]
    assert rows(page)[0] == "gap 5 \xd7 off by … eV criterion 5 3"
    click(page, "#failures tr:last-child a")
    assert {row.split()[0] for row in rows(page)} == {"gap-4"}
    bars = page.locator("#distribution a text").all_text_contents()
    assert bars == ["7", "1", "2", "1", "8"]
    click(page, "#distribution a.passed")
    assert text(page, "#count") == "8 of 23 episodes match"
    dearest = max(page.locator("#scatter circle").all(), key=lambda one: one.bounding_box()["x"])
    with page.expect_navigation():
        dearest.click()
    assert text(page, "h1") == "gap-4"


def test_a_comparison_links_every_trial_and_swaps(page):
    a, b = (page.runs[name].removeprefix("/runs/") for name in ("first", "second"))
    page.goto(f"/compare?run={b}&run={a}")
    follow(page, "Swap A and B")
    listed = rows(page, "#tasks")
    assert listed[0] == "gap-1 0.50 0.00 0.50 1.00 1.00 1.00 1.00 1.00 +0.50 Side by side"
    assert listed[-1].startswith("gap-5 error error error 0.67") and "made seed 8" in listed[-2]
    click(page, "#tasks tbody tr:last-child .error")
    assert "The provider answered 500" in text(page, ".verdict")
    page.go_back()
    follow(page, "Side by side")
    assert [one.split()[-1] for one in page.locator(".side header").all_inner_texts()] == [
        *["0.00", "1.00"]
    ]


def test_a_sweeps_table_outlives_a_damaged_cell(page, top):
    pair = sweeps.table(top / "grid")["cells"][2]["comparison"]
    (top / "grid/medium/run.db").write_bytes(b"junk" * 100)
    page.goto("/runs")
    follow(page, "grid: 3 runs")
    small, medium, large = rows(page)
    assert small.startswith("small 0.167") and "the baseline" in small and "cannot be" in medium
    low, high = pair["adjusted_interval"]
    assert f"+0.833 {low:+.2f} to {high:+.2f}, p = {pair['adjusted_p_value']:.2g}" in large


def test_a_long_reply_is_set_and_expands_and_output_keeps_its_columns(page):
    page.goto(page.runs["first"] + "/episodes/19")
    reply, output = page.locator("#event-0"), page.locator("#event-1 .output")
    assert "100 of 131 calls and steps" in text(page, "#trajectory")
    assert "3 of 131 new or changed" in text(page, "#checks")
    assert reply.locator("math mfrac").count() == 2 and reply.locator("td.right").count() == 2
    assert MARKUP in reply.inner_text() and not page.locator("#injected, .prose img").count()
    folded = reply.bounding_box()["height"]
    reply.get_by_text("Show all").click()
    assert reply.bounding_box()["height"] > 3 * folded
    assert output.evaluate("one => one.scrollWidth > one.clientWidth && one.clientHeight < 4000")
    address = page.get_by_role("link", name="output as text").first.get_attribute("href")
    assert len(browsed.TABLE) > 20_000 and page.request.get(address).text() == browsed.TABLE


def test_a_structure_turns_and_zooms(page):
    page.goto(page.runs["first"] + "/episodes/19/files/2")
    page.get_by_role("button", name="Turn and zoom").click()
    page.locator(".legend").wait_for()
    assert text(page, "dialog footer").startswith("H O H2O · 3 atoms")
    eye = "document.querySelector('.stage')._fullLayout.scene._scene.getCamera().eye"
    page.get_by_label("Zoom in").click()
    page.wait_for_function(f"() => {eye}.x < 1.5")
    page.mouse.move(600, 400)
    page.mouse.down()
    page.mouse.move(680, 400, steps=2)
    page.mouse.up()
    page.wait_for_function(f"() => Math.abs({eye}.y) > 0.1")
    distance = f"Math.hypot(...Object.values({eye}))"
    before = page.evaluate(distance)
    page.mouse.wheel(0, -300)
    page.wait_for_function(f"() => Math.abs({distance} - {before}) > 0.05")
    page.get_by_role("button", name="Close").click()
    page.locator("dialog").wait_for(state="detached")


def test_a_live_page_keeps_its_place_and_says_when_it_is_dead_or_stale(chromium, tmp_path):  # noqa: F811
    with contextlib.ExitStack() as server:
        url = server.enter_context(serving(tmp_path))
        with tab(chromium, url) as page:
            page.goto("/")
            assert "No runs yet" in text(page, "main")
            with Store(tmp_path / "new", write=True) as store:
                store.plan(browsed.FIXED, [], {f"t{n:02}": "h" for n in range(60)}, 1)
                for number in range(20, 60):
                    browsed.add(store, browsed.episode(f"t{number}"))
                page.locator(".tag.live").wait_for()
                follow(page, "new")
                box = page.get_by_label("Compare t45,")
                box.check()
                before = box.bounding_box()["y"]
                store.begin(browsed.episode("t19", score=None, status=None))
                for number in range(10):  # these come first in the list
                    browsed.add(store, browsed.episode(f"t{number:02}", score=0))
                page.locator("#attempt-51").wait_for()
                assert not page.locator("#stopped").count()
                assert abs(box.bounding_box()["y"] - before) < 10 and box.is_checked()
                assert box.evaluate("one => one === document.activeElement")
            page.locator("#stopped").wait_for()
            assert "10 episodes are left" in text(page, "#stopped")
            assert "Broken off." in page.request.get(page.url + "/episodes/41").text()
            server.close()
            page.locator("#stale").wait_for()
            assert "does not answer" in text(page, "#stale")


def test_viewing_changes_nothing_in_a_run_of_format_1(tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "run.db")) as database:
        database.executescript((TESTS / "samples/run-format-1.sql").read_text())
    before = file.read_bytes(), file.stat().st_mtime_ns, tmp_path.stat().st_mtime_ns
    client = TestClient(create_app([tmp_path]), "http://127.0.0.1")
    run = client.get("/").url.path
    assert "<mark>tee</mark>" in client.get(run, params={"text": "tee"}).text
    for end in ("?view=tasks", "?view=failures", "?view=groups", "/episodes/1?view=tasks"):
        assert client.get(run + end).status_code == 200
    assert (file.read_bytes(), file.stat().st_mtime_ns, tmp_path.stat().st_mtime_ns) == before


def test_the_crystal_report_puts_failures_first_and_names_twins(page):
    valid = {"valid": True, "status": "valid", "formula": "Na1 Cl1", "novel": True}
    inputs = [
        valid | {"source": "copy.cif", "unique": False, "duplicate_of": "salt.cif"},
        valid | {"source": "salt.cif", "unique": True, "duplicate_of": None},
        {"source": "torn" * 30, "valid": False, "status": "unreadable", "reason": MARKUP},
    ]
    about = dict.fromkeys(("run_name", "config_name", "timestamp", "fingerprint_method"), "x")
    document = {"run_info": about | {"n_inputs": 3}, "structures": inputs, "passed_over": {}}
    document |= {"validity_filtering": {"valid_structures": 2}}
    scores = dict.fromkeys(crystal_report.HEADLINES["hhi"], 2.5) | {"reference": "none"}
    page.goto("about:blank")
    page.set_content(crystal_report.html(document | {"results": {"hhi": scores}}))
    assert "hold the elements' reserves. 2.5 lower is better" in text(page, "section")
    shown = page.locator("#inputs .verdict:visible")
    assert shown.all_inner_texts() == ["unreadable", "duplicate", "passed"]
    page.get_by_label("duplicate (1)").check()
    assert shown.all_inner_texts() == ["duplicate"]
    page.get_by_role("link", name="salt.cif").click()
    assert text(page, ":target").endswith("Repeated by copy.cif.")
    page.get_by_label("all (3)").check()
