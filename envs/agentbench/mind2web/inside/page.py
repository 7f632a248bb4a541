"""Cut a page down to some candidates and their surroundings, and write it as Mind2Web does."""

import itertools
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError, fromstring

ID = "backend_node_id"
MAX_DEPTH = 256
_ATTRIBUTES = (
    *("role", "aria_role", "type", "alt", "aria_description", "aria_label", "label", "title"),
    *("name", "text_value", "value", "placeholder", "input_checked", "input_value"),
    *("option_selected", "class"),
)
_MEANINGLESS = ("hidden", "none", "presentation", "null", "undefined")


def parse(html: str) -> Element:
    """A `cleaned_html`, which is XML with all its text in <text> elements."""
    if "<!DOCTYPE" in html:
        raise ValueError("a page declares a DOCTYPE, and so is no cleaned_html")
    try:
        root = fromstring(html)
    except ParseError as error:
        raise ValueError(f"a page is not well-formed ({error})") from None
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in node]):
            return root
    raise ValueError(f"a page nests over {MAX_DEPTH} deep")


def show(html: str, candidates: Sequence[str]) -> tuple[str, list[tuple[str, str]]]:
    """The pruned page, and each candidate's id and first 10 words, in the page's order."""
    root = parse(html)
    (root,) = _pruned(root, _surroundings(root, candidates), candidates, top=True)
    nodes = [node for node in root.iter() if ID in node.attrib]
    numbers = {node: number for number, node in enumerate(nodes)}
    choices = [(node.attrib[ID], " ".join(_written(node, numbers).split()[:10])) for node in nodes]
    return " ".join(_written(root, numbers).split()), choices


def _surroundings(root: Element, candidates: Sequence[str]) -> set[Element]:
    parents = {child: node for node in root.iter() for child in node}
    kept: set[Element] = set()
    for node in root.iter():
        if node.tag == "text" or node.get(ID) not in candidates:
            continue
        kept.update([node], itertools.islice(_descendants(node, 5), 50))
        siblings = [one for one in parents.get(node, [node]) if one.tag != "text"]
        place = siblings.index(node)
        kept.update(siblings[max(0, place - 3) : place + 4])
        while node in parents:
            kept.add(node := parents[node])
    return kept


def _descendants(node: Element, depth: int) -> Iterator[Element]:
    for child in node:
        yield child
        if depth:
            yield from _descendants(child, depth - 1)


def _pruned(
    node: Element, kept: set[Element], candidates: Sequence[str], top: bool = False
) -> list[Element]:
    """What takes the node's place. A bare wrapper gives way to its child."""
    children = []
    for child in node:
        if child.tag == "text":
            child.attrib.clear()
            children.append(child)
        elif child in kept:
            children += _pruned(child, kept, candidates)
    node[:] = children
    if node.get(ID) not in candidates:
        node.attrib.pop(ID, None)
    bare = not node.attrib and len(children) < 2 and all(one.tag != "text" for one in children)
    return children if bare and not top else [node]


def _written(node: Element, numbers: dict[Element, int]) -> str:
    if node.tag == "text":
        return " ".join((node.text or "").replace('"', " ").split()[:20])
    number = [f"id={numbers[node]}"] if node in numbers else []
    head = " ".join([node.tag, *number, *_words(node)])
    if not len(node) and not node.text:
        return f"<{head} />"
    inner = [_written(child, numbers) for child in node]
    return " ".join([f"<{head}>", *inner, f"</{node.tag}>"])


def _words(node: Element) -> list[str]:
    values = [node.get(name, "").lower() for name in _ATTRIBUTES]
    phrases = [
        " ".join([word for word in value.split() if len(word) < 15][:5])
        for value in values
        if value not in _MEANINGLESS and not value.startswith("http")
    ]
    return " ".join(dict.fromkeys(phrases)).replace('"', " ").split()[:20]
