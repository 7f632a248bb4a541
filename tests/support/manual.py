"""The examples in the README and the docs."""

import re

from support.paths import TOP

PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted(TOP.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (TOP / page).read_text())


def prose(path):
    """A page without its blocks of code."""
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text())


def anchors(path):
    """Those of a page's headings, as GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}
