"""Markdown with mathematics, as HTML. An agent wrote it, so none of its own markup is obeyed."""

import functools
import html
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from harness.server.ui import formats, mathematics

MAX_CHARACTERS = 100_000
# As between the dollars of `$1,$2`, `$HOME/$USER` or `$5-$10`.
_OF_A_SHELL = re.compile(r'[,/:;=({"]$|^[\d.,]+[kM]?[-+\u2013]$')
_BULLETS = {"-": "minus", "+": "plus"}  # either may be a sign
_BRACKETS = re.compile(
    rf"(?s)\\\((.{{1,{mathematics.MAX_CHARACTERS}}}?)\\\)"
    rf"|\\\[(.{{1,{mathematics.MAX_CHARACTERS}}}?)\\\]"
)


@functools.lru_cache(maxsize=256)  # a live page is rendered again and again
def markdown(source: str) -> Markup:
    """HTML, links and images stay the text that they were typed as."""
    text = formats.text(source, MAX_CHARACTERS)
    parser = _parser(tables=True)
    if _loses_cells(tokens := parser.parse(text), re.split(r"\r\n?|\n", text)):
        tokens = _parser(tables=False).parse(text)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _loses_cells(tokens: list[Token], lines: list[str]) -> bool:
    """A row is cut to its header's length, as happens to one that holds `|x|`."""
    columns = 0
    for token in tokens:
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        if token.type == "tr_open" and token.map and columns:
            row = lines[token.map[0]].strip().removeprefix("|").removesuffix("|")
            if len(escapedSplit(row)) > columns:
                return True
    return False


@functools.cache
def _parser(tables: bool) -> MarkdownIt:
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table"] if tables else [])
    # Each of these hides some of the text, or leads elsewhere. A line of = is part of an equation.
    parser.disable(["link", "image", "autolink", "reference", "entity", "lheading"])
    parser.disable(["escape", "blockquote", "strikethrough"])  # as in `\\host`, `> 5` and `~~5`
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,  # so that `$HOME and $PATH`, and prices, are no formulas
        allow_blank_lines=False,
        double_inline=True,
        renderer=_formula,
    )
    parser.inline.ruler.before("escape", "math_brackets", _brackets)
    parser.add_render_rule("math_inline_double", _displayed)
    parser.core.ruler.push("fit", _fit)
    parser.core.ruler.push("signs", _keep_signs)
    return parser


def _formula(source: str, how: dict[str, bool]) -> str:
    if not how["display_mode"] and _OF_A_SHELL.search(source):
        return html.escape(f"${source}$")
    return mathematics.mathml(source, how["display_mode"])


def _brackets(state: StateInline, silent: bool) -> bool:
    r"""`\(...\)` and `\[...\]`. The plugins know the second only as a paragraph of its own."""
    if not (found := _BRACKETS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("math_inline" if found[1] else "math_inline_double", "math", 0)
        token.content = found[1] or found[2]
    state.pos = found.end()
    return True


def _displayed(renderer: object, tokens: list[Token], index: int, *rest: object) -> str:
    """The plugin's own rule puts a div inside the paragraph, which would end it."""
    formula = mathematics.mathml(tokens[index].content.strip(), True)
    return f'<span class="math block">{formula}</span>'


def _fit(state: StateCore) -> None:
    """Headings rank below the page's own, and a column's alignment needs no inline style."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if token.type == "list_item_open" and token.info:  # or a browser would number it anew
            token.attrs["value"] = token.info
        if token.type == "bullet_list_open" and token.markup in _BULLETS:
            token.attrs["class"] = _BULLETS[token.markup]
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")


def _keep_signs(state: StateCore) -> None:
    """Only `**` around whole words is emphasis. `2*3*4`, `*OH to O*` and `__init__` are not."""
    for block in state.tokens:
        tokens = [one for one in block.children or () if one.type != "text" or one.content]
        opened: list[int] = []
        for at, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(at)
            elif token.type in ("em_close", "strong_close"):
                first = opened.pop()
                if token.markup != "**" or not _around_words(tokens, first, at):
                    for mark in (tokens[first], token):
                        mark.type, mark.content, mark.nesting = "text", mark.markup, 0


def _around_words(tokens: list[Token], first: int, last: int) -> bool:
    def text(at: int) -> str:
        return tokens[at].content if 0 <= at < len(tokens) and tokens[at].type == "text" else ""

    return not (
        re.search(r"[^\s(\[\"']$", text(first - 1)[-1:])
        or re.match(r"[/.*]", text(first + 1))
        or re.match(r"[\w(/*]", text(last + 1))
    )
