"""A contest from start to end, in Chromium, with the pages' commands pasted into a real shell."""

import os
import re
import shutil
import subprocess

import pytest

from harness.tasks import catalog
from support import remote_tasks
from support.bench_client import criteria
from support.helpers import question
from support.needs import absent, available
from support.page_helpers import chromium, fits, follow, rows, tab, text  # noqa: F401

pytestmark = pytest.mark.xdist_group("view")

PASSWORD = "long enough"
ODD = "in/it's $(touch planted) [1].txt"
FILED = criteria(
    file=("text_file_regex", {"filename": "out/a; b.txt", "pattern": "36"}),
    answer=("answer_number", 42),
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    available("embedded")
    if not shutil.which("curl"):
        absent("curl is not installed")
    top = tmp_path_factory.mktemp("contest")
    question(top / "bank", "easy")
    question(top / "bank", "filed", files={ODD: "6"}, contract={"unchanged": [ODD]}, **FILED)
    question(top / "bank", "live", setup="echo 6 > made")
    with remote_tasks.serving(top / "store", catalog.select([top / "bank"])) as server:
        server.accounts.make_operator("root", PASSWORD)
        yield server


@pytest.fixture(scope="module")
def page(chromium, host):  # noqa: F811
    with tab(chromium, host.url) as opened:
        yield opened


def fill(page, button, **fields):
    for name, value in fields.items():
        page.locator(f"input[name={name}]").fill(value)
    follow(page, button, "button")


def log_in(page, name, password=PASSWORD):
    page.context.clear_cookies()
    page.goto("/login")
    fill(page, "Log in", name=name, password=password)


def paste(page, folder, answer=None, work="", shell="bash", first=""):
    """The page's commands in order, with `work` before the last. Gives what they print."""
    *blocks, last = page.locator("pre.commands").all_inner_texts()
    last = last.replace("YOUR ANSWER", answer) if answer else last
    script = "\n".join([first, *blocks, work, last, ""])
    options = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}, "timeout": 300}
    done = subprocess.run([shell], input=script, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def looks_right(page, name):
    """It fits a telephone. HARNESS_SCREENSHOTS=FOLDER keeps pictures of both widths."""
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 860})
        if folder := os.environ.get("HARNESS_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
        assert fits(page), name


def test_an_operator_manages_a_login(page):
    log_in(page, "root")
    follow(page, "Users")
    looks_right(page, "users")
    fill(page, "Make a login", name="uma", password="a first one")
    fill(page, "Reset the password", password="a second one")
    assert "participant" in text(page, ".heading") and "lifted" in text(page, "[role=status]")
    looks_right(page, "user")
    page.get_by_label("every run and reference").check()
    follow(page, "Make an operator", "button")
    assert "operator" in text(page, ".heading")
    follow(page, "Make a participant", "button")
    log_in(page, "uma", "a second one")
    follow(page, "Account")
    fill(page, "Change the password", old="a second one", password=PASSWORD, again=PASSWORD)
    assert "is changed" in text(page, "[role=status]") and "Users" not in text(page, "nav")
    looks_right(page, "account")
    log_in(page, "root")
    page.goto("/users/uma")
    page.get_by_label("lose their login").check()
    follow(page, "Remove", "button")
    assert "no login" in text(page, ".heading")


def test_from_a_login_to_the_leaderboard(page, host, tmp_path):
    host.accounts.add_login("pia", PASSWORD)
    log_in(page, "pia")
    follow(page, "Tokens")
    fill(page, "Issue a token", agent="first")
    export = f"export HARNESS_TOKEN={(secret := text(page, '#secret'))}"
    looks_right(page, "tokens")
    printed = paste(page, tmp_path, shell="sh")
    assert '"dry_run":"A dry run' in printed
    page.reload()
    assert len(rows(page)) == 1 and secret[:6] in rows(page)[0] and secret not in page.content()
    page.goto(printed.split()[-1])
    assert not rows(page, "#standing")

    page.goto("/tasks/easy")
    again = page.locator("pre.commands").last.inner_text()
    printed = paste(page, tmp_path, "42", work=again.replace("YOUR ANSWER", "41"), first=export)
    assert '"overall_weighted_score":1.0' in printed
    page.goto(printed.split()[-1])
    assert rows(page, "#standing") == [
        "easy 1.00 0.00 Only the first attempt counts, and it scored 0.00. See it"
    ]

    page.goto("/tasks/filed")
    with page.expect_download() as download:
        page.get_by_role("link", name=ODD).click()
    assert download.value.path().read_text() == "6"
    fill(page, "Issue a token", agent="first")
    looks_right(page, "task")
    work = "echo 3$(cat in/*) > it && mkdir out && cd out && mv ../it 'a; b.txt'"
    page.goto(paste(page, tmp_path, "42", work).split()[-1])
    assert not list(tmp_path.rglob("planted"))
    figures = [" ".join(one.split()) for one in page.locator("#standing dd").all_inner_texts()]
    assert figures[0].startswith("1.000* The mean over the 1 task scored here")
    assert figures[1].startswith("0.500* Its weighted_pass_rate: the same scores over 2 questions")
    assert figures[2].startswith("0.500* First attempts in all runs of first · my-model, over 2")
    looks_right(page, "run")
    follow(page, "Leaderboard of questions")
    assert re.match(
        r"1 first · my-model pia 0\.500\S* \S+ 2 of 2 3", rows(page, "#self-reported")[0]
    )
    looks_right(page, "leaderboard")


def test_a_token_from_an_operator_is_not_capped_by_its_owners_others(page, host, tmp_path):
    host.accounts.add_login("max", PASSWORD)
    log_in(page, "max")
    page.goto("/tasks")
    assert ["no upload" in row for row in rows(page)] == [False, False, True]
    looks_right(page, "tasks")
    follow(page, "live")
    assert "takes no upload" in text(page, "#no-upload")
    for agent, answer in (("early", "41"), ("renamed", "42")):
        fill(page, "Issue a token", agent=agent)
        printed = paste(page, tmp_path, answer)
        assert "made" in printed
    looks_right(page, "live")
    page.goto("/runs/" + re.search(r"run_\w{24}", printed)[0])
    assert rows(page, "#standing") == [
        "live 1.00 0.00 Capped by this account's earlier attempt, as early. See it"
    ]
    log_in(page, "root")
    follow(page, "Tokens")
    page.locator("select[name=user]").select_option("max")
    fill(page, "Issue a token", agent="vouched")
    export = f"export HARNESS_TOKEN={text(page, '#secret')}"
    page.goto("/tasks/live")
    paste(page, tmp_path, "42", first=export)
    host.accounts.set_operator("max", True)  # which must not lift the cap on the others
    page.goto("/leaderboard")
    board = [row.split()[1:4] for row in rows(page, "#observed")[:3]]
    assert board == [
        ["vouched", "max", "0.333"],
        ["early", "max", "0.000"],
        ["renamed", "max", "0.000"],
    ]
    page.goto("/tokens")
    looks_right(page, "all-tokens")
