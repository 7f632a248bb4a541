"""The shop's pages, and the grader. The pages know the goal's words, and no more of it."""

import json
from pathlib import Path
from typing import Any

from harness import Submission, Toolkit, ToolResult, Verdict, tool

from . import reward
from .catalogue import Catalogue, Product, Record

MOUNT = "/mnt/webshop"
PAGE = 10
_BACK, _PREVIOUS, _NEXT, _BUY = "Back to Search", "< Prev", "Next >", "Buy Now"
_TABS = ("Description", "Features", "Reviews")


class Shop(Toolkit):
    """One visit to the shop: the page in view, the options chosen and the purchase."""

    item: Product | None
    tab: str

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.catalogue, self.seed = Catalogue(Path(secret["index"])), seed
        self.instruction: str = secret["instruction"]
        self.bought: Product | None = None
        self.catalogue.search("x")  # a fault of ours must fail the start, and not the agent's calls
        self._show(None)

    def opening(self) -> str:
        """The search page, with the goal."""
        return self._page()

    @tool
    def search(self, keywords: str) -> str:
        """Search the shop. This works from any page, and leaves the product that you had open.

        Args:
            keywords: Words of a product's title, description or options.
        """
        if keywords:
            self._show(self.catalogue.search(keywords))
        return self._page()

    @tool
    def click(self, label: str) -> str | ToolResult:
        """Click a button, a product's code or an option. "buy now" ends the episode.

        Args:
            label: One of the page's clickables.
        """
        label = label.lower() if self.protocol else label.strip().lower()
        if label not in self._clickables() or self.hits is None:
            pass
        elif label == _BACK.lower():
            self._show(None)
        elif self.item:
            return self._click_on(self.item, label)
        elif label in (_NEXT.lower(), _PREVIOUS.lower()):
            self.number += 1 if label == _NEXT.lower() else -1
        else:
            asin = next(one for one in self._listed() if one.lower() == label)
            self.item = self.catalogue.product(asin)
        return self._page()

    def _click_on(self, item: Product, label: str) -> str | ToolResult:
        if label == _BUY.lower():
            self.bought = item
            return ToolResult(f"You bought {item.asin}.", done=True)
        if label == _PREVIOUS.lower() and self.tab:
            self.tab = ""
        elif label == _PREVIOUS.lower():
            self._show(self.hits, self.number)
        elif label.title() in _TABS:
            self.tab = label.title()
        else:
            groups = [name for name, values in item.options.items() if label in values]
            self.chosen[groups[-1]] = label
        return self._page()

    def _show(self, hits: list[str] | None, number: int = 1) -> None:
        """A page of results, or with None the search page."""
        self.hits, self.number, self.tab = hits, number, ""
        self.item = None
        self.chosen: dict[str, str] = {}

    def _listed(self) -> list[str]:
        return (self.hits or [])[(self.number - 1) * PAGE : self.number * PAGE]

    def _turns(self) -> list[str]:
        return [_PREVIOUS, _NEXT] if self.number > 1 else [_NEXT]

    def _clickables(self) -> list[str]:
        if self.hits is None:
            labels = ["Search"]
        elif not self.item:
            labels = [_BACK, *self._turns(), *self._listed()]
        elif self.tab:
            labels = [_BACK, _PREVIOUS]
        else:
            values = [value for group in self.item.options.values() for value in group]
            labels = [_BACK, _PREVIOUS, *_TABS, _BUY, *values]
        return list(dict.fromkeys(label.lower() for label in labels))

    def _page(self) -> str:
        texts, item = ["Instruction:", self.instruction], self.item
        if self.hits is None:
            texts = ["WebShop", *texts, "Search"]
        elif not item:
            texts += [
                _BACK,
                f"Page {self.number} (Total results: {len(self.hits)})",
                *self._turns(),
            ]
            for one in map(self.catalogue.product, self._listed()):
                texts += [one.asin, one.name, one.price_tag]
        elif self.tab:
            shown = {"Description": [item.description], "Features": item.bullets, "Reviews": []}
            texts += [_BACK, _PREVIOUS, *shown[self.tab]]
        else:
            texts += [_BACK, _PREVIOUS]
            texts += [word for name, values in item.options.items() for word in (name, *values)]
            texts += [item.name, f"Price: {item.price_tag}", "Rating: N.A.", *_TABS, _BUY]
        actions = {"has_search_bar": self.hits is None, "clickables": self._clickables()}
        page = " [SEP] ".join(filter(None, map(str.strip, texts)))
        return f"{page}\n\nAvailable Actions:\n{json.dumps(actions, ensure_ascii=False)}"


def grade(submission: Submission, goal: Record) -> Verdict:
    """WebShop's reward for the episode."""
    return judge(submission.toolkit(Shop), goal)


def judge(shop: Shop, goal: Record) -> Verdict:
    """WebShop's reward for what was bought in this shop, which is 0 for nothing."""
    wanted = shop.catalogue.product(goal["asin"])  # first, so that a lost index is never a 0
    if not (item := shop.bought):
        return Verdict("reward", 0, "nothing was bought", {"goal": goal})
    options, price = list(shop.chosen.values()), item.price(shop.seed)
    score, why = reward.reward(item, options, price, goal, reward.type_factor(item, wanted))
    evidence = {"bought": item.asin, "options": options, "price": price, "goal": goal}
    return Verdict("reward", score, why, evidence)
