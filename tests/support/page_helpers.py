"""Real Chromium, and a real `harness view`."""

import contextlib
import re
import shutil

import pytest

from support.helpers import spawn
from support.needs import absent, needs

# As text this shows; as markup it would add an element and run a script.
MARKUP = '"></pre></title><b id="injected"><img src=x onerror="document.title=1"></b>'
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def chromium():
    needs("playwright")
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        absent("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextlib.contextmanager
def tab(browser, url, **options):
    """A page with cookies of its own. It must load nothing from elsewhere, and break no policy."""
    options = {"viewport": {"width": 1200, "height": 860}, **options}
    context = browser.new_context(base_url=url, **options)
    context.set_default_timeout(120_000)
    page, problems = context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda said: "Security Policy" in said.text and problems.append(said.text))
    page.on("request", lambda one: one.url.startswith(url) or problems.append(one.url))
    try:
        yield page
    finally:
        context.close()
    assert not problems


def text(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def rows(page, selector="main"):
    found = page.locator(f"{selector} tbody tr").all_inner_texts()
    return [" ".join(row.split()) for row in found]


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@contextlib.contextmanager
def viewing(*folders):
    with spawn("view", *folders, "--port", 0) as process:
        try:
            found = re.search(r"http://\S+", process.stdout.readline())
            assert found, process.stderr.read()
            yield found[0]
        finally:
            process.terminate()
            said = process.communicate(timeout=60)[1]
            assert "Traceback" not in said, said[-3000:]
