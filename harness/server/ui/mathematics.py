"""A LaTeX formula as MathML, which browsers set with no script, font or style from us."""

import html
import re
from xml.etree.ElementTree import Element

MAX_CHARACTERS = 2000
# latex2mathml passes on the text of \text, \href and \style as markup, so we write its tree out.
_TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "columnalign", "linethickness"),
    *("stretchy", "fence", "form", "accent", "largeop", "movablelimits"),
    *("width", "lspace", "rspace", "minsize", "maxsize"),
}
_VALUE = re.compile(r"[a-z-]+|\d(\.\d+)?(em|pt)?")  # no length that could cover the page
_MACRO = re.compile(r"\\(\w*command|\w*environment|[a-z]?def|let)\b")  # these can expand for ever
_CHARACTER = re.compile(r"&#x[0-9A-Fa-f]{1,6};")  # how the converter writes a symbol


def mathml(source: str, display: bool) -> str:
    """Safe markup. A formula that cannot be converted is shown as its source."""
    from latex2mathml.converter import convert_to_element

    if len(source) <= MAX_CHARACTERS and not _MACRO.search(source):
        try:
            return _written(convert_to_element(source, display="block" if display else "inline"))
        except Exception:  # the converter has no base class for its errors
            pass
    return f"<code>{html.escape(source)}</code>"


def _written(element: Element) -> str:
    tag = element.tag if element.tag in _TAGS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _VALUE.fullmatch(value)
    )
    text = _CHARACTER.sub(lambda found: html.unescape(found[0]), element.text or "")
    return f"<{tag}{attributes}>{html.escape(text)}{''.join(map(_written, element))}</{tag}>"
