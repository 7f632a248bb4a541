"""A LaTeX formula as MathML, which browsers set with no script, font or style from us."""

import html
import re
import unicodedata
from collections import Counter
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
_SPACING = {"xmlns", "rowspacing", "columnspacing"}  # leaving these out changes no meaning
_ALIGNED = re.compile(r"\\(begin|end)\{(?:aligned|align)\}")
_ANGSTROM = re.compile(r"\\AA(?![A-Za-z])(?:\{\})?")
_COMMAND = re.compile(r"\\(?:begin|end)\{(?:[pbBvV]?matrix|cases|split|align\*)\}|\\[A-Za-z]+|\\.")


def mathml(source: str, display: bool) -> str:
    """Safe markup. A formula that cannot be converted faithfully is shown as its source."""
    from latex2mathml.converter import convert_to_element

    if len(source) <= MAX_CHARACTERS and not _MACRO.search(source):
        try:
            known = _ANGSTROM.sub("Å", _ALIGNED.sub(r"\\\1{align*}", source))
            tree = convert_to_element(known, display="block" if display else "inline")
            if _is_whole(known, tree):
                return _written(tree)
        except Exception:  # the converter has no base class for its errors
            pass
    return f"<code>{html.escape(source)}</code>"


def _is_whole(source: str, tree: Element) -> bool:
    """The converter drops comments, unknown environments and some arguments without a word."""
    typed = unicodedata.normalize("NFKC", _COMMAND.sub("", source))
    shown = unicodedata.normalize("NFKC", "".join(map(_text, tree.iter())))
    return "%" not in typed and Counter(filter(str.isalnum, typed)) <= Counter(shown)


def _text(element: Element) -> str:
    return _CHARACTER.sub(lambda found: html.unescape(found[0]), element.text or "")


def _written(element: Element) -> str:
    """Raises ValueError at anything that a browser would not show as it was meant."""
    inner = html.escape(_text(element)) + "".join(map(_written, element))
    if element.tag == "menclose" and element.attrib == {"notation": "box"}:
        return f'<mrow class="boxed">{inner}</mrow>'
    kept = {name: value for name, value in element.attrib.items() if name not in _SPACING}
    if (
        element.tag not in _TAGS
        or re.search(r"[\\$]|^&$", element.text or "")  # LaTeX that was passed on unread
        or kept.get("mathvariant", "normal") != "normal"  # the only one that Chromium obeys
        or not all(name in _ATTRIBUTES and _VALUE.fullmatch(one) for name, one in kept.items())
    ):
        raise ValueError(element.tag)
    attributes = "".join(f' {name}="{value}"' for name, value in kept.items())
    return f"<{element.tag}{attributes}>{inner}</{element.tag}>"
