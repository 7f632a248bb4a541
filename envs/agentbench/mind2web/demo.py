"""Invented sites and tasks in Mind2Web's schema."""

import itertools
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .inside.page import ID
from .records import Record

_LINKS = ("Home", "Offers", "Help", "Sign in", "About us", "Contact", "Careers", "Privacy")
# A site, its task, its controls (a tag, a label, any options), and the steps that do the task.
_SITES = [
    (
        "Valley Rail",
        "Find trains from Ashby to Norwell for two adults",
        "input:From|input:To|select:Adults:1,2,3|select:Children:0,1,2|button:Find trains|"
        "button:Swap stations",
        [("From", "Ashby"), ("To", "Norwell"), ("Adults", "2"), ("Find trains", "")],
    ),
    (
        "Town Library",
        "Search the catalogue for audiobooks by Mary Shelley that are available now",
        "input:Title|input:Author|select:Format:Book,Audiobook,Film|button:Available now|"
        "button:Search|button:Clear",
        [
            ("Author", "Mary Shelley"),
            ("Format", "Audiobook"),
            ("Available now", ""),
            ("Search", ""),
        ],
    ),
    (
        "Powder Depot",
        "Ask for a quote for 250 grams of alumina in research grade",
        "input:Material|input:Grams|select:Grade:Technical,Research|input:Voucher|"
        "button:Ask for a quote|button:Download safety sheet",
        [("Material", "alumina"), ("Grams", "250"), ("Grade", "Research"), ("Ask for a quote", "")],
    ),
]
_OPERATIONS = {"input": "TYPE", "select": "SELECT", "button": "CLICK"}


def records() -> Iterator[Record]:
    """A record for each invented task, with a page for each of its actions."""
    for site, task, controls, moves in _SITES:
        actions, shown = [], []
        for place, (label, value) in enumerate(moves):
            html, nodes = _page(site, controls, dict(moves[:place]))
            target = nodes.pop(label)
            operation = _OPERATIONS[target["tag"]]
            actions.append(
                {
                    "action_uid": str(place),
                    "cleaned_html": html,
                    "operation": {"op": operation, "value": value},
                    "pos_candidates": [target],
                    "neg_candidates": list(nodes.values()),
                }
            )
            shown.append(f"[{target['tag']}] {label} -> {operation}" + f": {value}" * bool(value))
        yield {
            "annotation_id": site,
            "website": site,
            "confirmed_task": task,
            "action_reprs": shown,
            "actions": actions,
        }


def _page(site: str, controls: str, filled: dict[str, str]) -> tuple[str, dict[str, Record]]:
    ids, root = itertools.count(101), Element("html", {ID: "100"})

    def add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
        node = SubElement(parent, tag, {ID: str(next(ids)), **attributes})
        if text:
            SubElement(node, "text", {ID: str(next(ids))}).text = text
        return node

    add(body := add(root, "body"), "h1", site)
    menu, form = add(body, "nav", role="navigation"), add(body, "form")
    nodes = {label: add(menu, "a", label) for label in _LINKS}
    for control in controls.split("|"):
        tag, label, *options = control.split(":")
        value = {"input_value": filled[label]} if filled.get(label) else {}
        text, named = (label, {}) if tag == "button" else ("", {"aria_label": label})
        nodes[label] = add(add(form, "div"), tag, text, **named, **value)
        for option in options[0].split(",") if options else ():
            add(nodes[label], "option", option)
    indent(root)
    return tostring(root, encoding="unicode"), {
        label: {ID: node.attrib[ID], "tag": node.tag, "attributes": "{}"}
        for label, node in nodes.items()
    }
