"""Turn LaTeX, Markdown, HTML and Unicode into plain text, and keep what was boxed or bold.

Patterns in this package are compiled on first use, since each episode is graded in a new process.
"""

from __future__ import annotations

import re
import unicodedata

from .errors import Unclear

Span = tuple[int, int]

MAX_CHARACTERS = 100_000
_MAX_DEPTH = 30
# Private characters, which open and close a span until its place is known.
_BOX, _BOLD = "\ue000\ue001", "\ue002\ue003"
_SYMBOLS = {
    command: symbol
    for commands, symbol in {
        "AA angstrom Angstrom": "\u00c5",
        "times": "\u00d7",
        "cdot cdotp": "\u00b7",
        "div": "\u00f7",
        "pm mp": "\u00b1",
        "approx sim simeq cong approxeq": "\u2248",
        "ne neq": "\u2260",
        "le leq lesssim lt ll": "<",
        "ge geq gtrsim gt gg": ">",
        "to rightarrow Rightarrow longrightarrow Longrightarrow implies therefore": "\u2192",
        "circ degree textdegree": "\u00b0",
        "celsius degreeCelsius": "\u00b0C",
        "mu upmu textmu micro": "\u03bc",
        "Omega": "\u03a9",
        "percent": "%",
        "textminus": "\u2212",
        "per": "/",
        "squared": "^2",
        "cubed": "^3",
        "sqrt": "\u221a",
        "pi": "\u03c0",
        "quad qquad , ; : > space thinspace enspace": " ",
        "\\ newline": "\n",
        "! ( ) [ ] left right big Big bigl bigr displaystyle rm bf it mathrm mathit mathsf mathtt"
        " text textrm textit texttt textsf textnormal mbox emph operatorname ce pu num si unit"
        " underline mathbf textbf boldsymbol bm boxed fbox ang": "",
    }.items()
    for command in commands.split()
}
_WRAPPERS = {
    **dict.fromkeys(("boxed", "fbox"), _BOX),
    **dict.fromkeys(("mathbf", "textbf", "boldsymbol", "bm"), _BOLD),
    "sqrt": ("\u221a(", ")"),
    "mathring": ("", "\u030a"),
    "r": ("", "\u030a"),
    "bar": ("", "\u0304"),
    "overline": ("", "\u0304"),
    "ang": ("", "\u00b0"),
    "SI": ("", " "),
    "qty": ("", " "),
    "textsuperscript": ("^", ""),
}
_SIUNITX = "femto pico nano milli centi kilo mega giga tera"


def plain(answer: str) -> str:
    """The text alone, with `^2` for a superscript, `-3` for a barred 3, and one kind of minus."""
    return marked(answer)[0]


def marked(answer: str) -> tuple[str, list[Span], list[Span]]:
    """The plain text, the spans of it that were boxed, and those that were bold."""
    check_length(answer)
    text = re.sub(r"\r\n?", "\n", spoken(answer))
    text = re.sub(r"(?<=[^\W\d]) \.{4,80} ", ": ", text)  # dots that lead from a name to its value
    if not text.isascii():
        text = _characters(text)
    if "<" in text or "&" in text:
        text = _html(text)
    if any(sign in text for sign in ("\\", "$", "^{", "_{", "{,}")):
        text = _latex(text)
    if re.search(r"[*_`~>#]", text):
        text = _markdown(text)
    if text.isascii():
        return text, [], []
    text = re.sub("(\\d)[\u0304\u0305]", r"-\1", unicodedata.normalize("NFKC", text))
    text = re.sub(r"\^ ?\u00b0", "\u00b0", text)
    # A true minus may stand apart from its number. A dash that does is punctuation.
    text = re.sub(r"(?m)(^|[=\u2248:(\ue000\ue002] ?)\u2212 (?=[\d.])", r"\1-", text)
    return _spans(text.replace("\u2212", "-"))


def spoken(answer: str) -> str:
    """Without the reasoning that a model closed with `</think>`, if anything follows that."""
    return answer.rpartition("</think>")[2].strip() or answer if "</think>" in answer else answer


def check_length(answer: str) -> None:
    """Raises Unclear for an answer that is too long to read."""
    if len(answer) > MAX_CHARACTERS:
        raise Unclear(f"the answer is over {MAX_CHARACTERS:,} characters long")


def _characters(text: str) -> str:
    text = re.sub("[\ue000-\ue003\u200b-\u200f\u2060\ufeff\u00ad]", "", text)
    text = re.sub("(?<=\\d)[\u2009\u202f](?=\\d)", "", text)
    text = re.sub("[\u207b\u207a]?[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+", r"^\g<0>", text)
    text = re.sub("(?<=\\d)(?=[\u00bc-\u00be\u2150-\u215e])", " ", text)
    text = unicodedata.normalize("NFKC", re.sub("[\u00ba\u02da]", "\u00b0", text))
    text = re.sub("[\u2010-\u2013\u02d7\u2796]|(?<!\\S)[\u2014\u2015](?=[\\d.])", "-", text)
    alike = "\u2018\u2019\u201c\u201d\u2044\u2215\u22c5\u2219\u2217\u2715\u21d2\u2264\u2265\u223c"
    return text.translate(str.maketrans(alike, "''\"\"//\u00b7\u00b7*\u00d7\u2192<>\u2248"))


def _html(text: str) -> str:
    import html

    text = re.sub(r"</?(?:sub|i|em|code|p|span)>|</sup>", "", text.replace("<sup>", "^"))
    text = re.sub(r"(?:</tr>\s*)?<tr>\s*", "\n|", re.sub(r"</t[dh]>\s*", " |", text))
    text = re.sub(r"<t[dh]>|</tr>|</?t(?:able|head|body)>", " ", text)
    text = re.sub(r"<br ?/?>", "\n", re.sub(r"</?(?:b|strong)>", "**", text))
    text = re.sub(r"</(?:final_?)?answer>", _BOX[1], text)
    text = re.sub(r"<(?:final_?)?answer>", _BOX[0], text)
    return re.sub(r"&#?\w{2,8};", lambda entity: _characters(html.unescape(entity[0])), text)


def _rows(table: re.Match[str]) -> str:
    """A LaTeX table as Markdown writes it."""
    rows = re.sub(r"\\(?:hline|toprule|midrule|bottomrule)", "", table[1]).split("\\\\")
    return "".join(f"\n| {row.strip().replace('&', '|')} |" for row in rows if row.strip()) + "\n"


def _latex(text: str) -> str:
    text = re.sub(r"(?s)\\begin\{tabular\}\{[^{}]{1,40}\}(.{1,4000}?)\\end\{tabular\}", _rows, text)
    text = re.sub(r"(?:(?<=\\[(\[])|(?<=\{)|(?<!\S\$)(?<=\$))-(?: |\\[,; ])", "-", text)
    text = re.sub(r"(?<=\d)\\[,!](?=\d)", "", text)
    text = re.sub(r"\\(?:begin|end|color|hspace|tag)\{[^{}]{0,30}\}|\$|&(?= ?[=\\])", "", text)
    text = re.sub(r"\\[dt]?frac ?(\d) ?(?:(\d)|\{(\d+)\})", r"\\frac{\1}{\2\3}", text)
    text = re.sub(r"(?<=\d)(?=\\[dt]?frac\{\d+\}\{\d+\})", " ", text)  # a mixed number
    text = re.sub(r"(\d\.\d{0,9})\\(?:bar|overline)\{(\d{1,9})\}", r"\1" + r"\2" * 12, text)
    text = re.sub(r"\\(bar|overline|mathring|r) ?(\d|A\b)", r"\\\1{\2}", text)
    text = re.sub(r"(?i)\\unicode\{x(?:212b|0*c5)\}", "\u00c5", text)
    text = re.sub(r"\\n(?![a-z])", "\n", text)  # a line break that was escaped twice
    text = re.sub(r"\\overset\{\\circ\}", r"\\mathring", text)
    text = re.sub(r"(?<=[\w}])~", " ", text)
    pieces: list[str] = []
    groups: list[tuple[str, int]] = []  # the command that owns each open brace, and its first piece
    owner = ""
    for token in re.findall(r"(?s)\\[a-zA-Z]+(?: ?\{)?|\\.|[{}]|[^\\{}]+", text):
        name = token.strip("\\{ ") if token[1:2].isalpha() else token[1:]
        if token.endswith("{") and token != "\\{":
            if len(groups) >= _MAX_DEPTH:
                raise Unclear(f"the answer's braces nest deeper than {_MAX_DEPTH} levels")
            groups.append((name or owner, len(pieces)))
        elif token == "}" and groups:
            name, start = groups.pop()
            pieces[start:] = [_group(name, "".join(pieces[start:]))]
            owner = "denominator" if name.endswith("frac") else ""
        elif token[0] == "\\":
            word = name.isalpha() and name not in _SIUNITX.split()
            pieces.append(_SYMBOLS.get(name, name + " " * word))
        else:
            pieces.append(token)
    text = re.sub(r" {2,}", " ", "".join(pieces))
    return re.sub(r"(?<=\u03bc) (?=[a-zA-Z]\b)| (?=[_^][-+\w])", "", text)


def _group(command: str, content: str) -> str:
    if command.endswith("frac") or command == "denominator":
        content = content.strip()
        content = f"({content})" if re.search(r".[-+ ]", content) else content
        return content + "/" * command.endswith("frac")
    before, after = _WRAPPERS.get(command) or (_SYMBOLS.get(command, command), "")
    return before + content + after


def _markdown(text: str) -> str:
    text = re.sub(r"~~[^~\n]{1,200}~~", "", text)  # struck out
    text = re.sub(r"(?m)^ {0,3}(?:```[\w+-]{0,20} *$|> |#{1,6} )", "", text)
    text = re.sub(r"(?<=10)\*\*(?=\(?[-+]?\d)", "^", text)
    bold = rf"{_BOLD[0]}\1{_BOLD[1]}"
    text = re.sub(r"\*{2,3}(?=[^\s*])([^*\n]{1,300})\*{2,3}", bold, text)
    text = re.sub(r"(?<!\w)__(?=\S)([^\n]{1,300}?)__(?!\w)", bold, text)
    text = re.sub(r"(?<![\w)])([*_])(?=[^\s*_])([^*\n]{1,300}?)(?<=\S)\1(?!\w)", r"\2", text)
    return text.replace("`", "").replace("->", "\u2192").replace("=>", "\u2192")


def _spans(text: str) -> tuple[str, list[Span], list[Span]]:
    spans: dict[str, list[Span]] = {_BOX: [], _BOLD: []}
    opened: dict[str, int] = {}
    for count, mark in enumerate(re.finditer("[\ue000-\ue003]", text)):
        kind, place = _BOX if mark[0] in _BOX else _BOLD, mark.start() - count
        if mark[0] == kind[0]:
            opened.setdefault(kind, place)
        elif kind in opened:
            spans[kind].append((opened.pop(kind), place))
    return re.sub("[\ue000-\ue003]", "", text), spans[_BOX], spans[_BOLD]
