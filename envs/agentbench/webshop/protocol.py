"""WebShop's text protocol in AgentBench v0.2. Its rules are upstream's; the words are ours."""

import re
from typing import Any

from ..dialogue import alternate, call
from ..history import Windowed

PROMPT = (
    "You are in a web shop. Buy the product that best fits the instruction, with the options that "
    "it asks for: search, open a product, click its options, and click Buy Now. You have 10 "
    "actions. A click on anything but the page's clickables does nothing."
)
_FORM = """ Reply in this form:

Thought:
why.

Action:
search[keywords] or click[label]"""
_WISH = "Instruction: [SEP] i want a washable door mat in grey, and price lower than 30.00 dollars"
_ITEM = (
    f"{_WISH} [SEP] Back to Search [SEP] < Prev [SEP] color [SEP] brown [SEP] grey [SEP] Washable "
    "Cotton Door Mat [SEP] Price: $17.5 [SEP] Rating: N.A. [SEP] Description [SEP] Features [SEP] "
    "Reviews [SEP] Buy Now"
)
_EXAMPLE = [
    f"An example, without the lists of actions:\nWebShop [SEP] {_WISH} [SEP] Search",
    "Thought:\nI search for the product and its attribute.\n\nAction:\nsearch[washable door mat]",
    f"Observation:\n{_WISH} [SEP] Back to Search [SEP] Page 1 (Total results: 2) [SEP] Next > "
    "[SEP] X000000001 [SEP] Washable Wool Door Mat [SEP] $44.0 [SEP] X000000002 [SEP] Washable "
    "Cotton Door Mat [SEP] $17.5",
    "Thought:\nOnly the second is cheap enough.\n\nAction:\nclick[X000000002]",
    f"Observation:\n{_ITEM}",
    "Thought:\nIt comes in grey.\n\nAction:\nclick[grey]",
    f"Observation:\n{_ITEM}",
    "Thought:\nThe page does not mark my choice, but it is made.\n\nAction:\nclick[Buy Now]",
]
_ACTION = re.compile(r"[Aa]ction: *+\n*+ *+(search|click)\[([^\]\n]{1,1000}+)\]")


class WebshopProtocol(Windowed):
    """A worked example, and then a search or a click in each reply."""

    rounds: int = 10

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The rules, the example, and the first page."""
        page = self.observe(prompt.removeprefix(PROMPT).strip(), info)
        return alternate([PROMPT + _FORM, "I am ready.", *_EXAMPLE, f"Now your own task.\n{page}"])

    def parse(self, reply: str) -> dict[str, Any] | None:
        """The reply's search or click, or None if it has neither."""
        return parse(reply)

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The page, under upstream's label."""
        return f"Observation:\n{observation}"


def parse(reply: str) -> dict[str, Any] | None:
    """The search or the click that a reply makes, or None."""
    if not (found := _ACTION.search(reply)):
        return None
    name, words = found.groups()
    return call(name, keywords=words) if name == "search" else call(name, label=words)
