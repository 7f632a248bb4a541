"""Markdown with mathematics, as HTML. An agent wrote it, so none of its own markup is obeyed."""

import functools
import html
import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from harness.server.ui import formats, mathematics

MAX_CHARACTERS = 100_000
_OF_A_SHELL = re.compile(r'[,/:;=({"]$')  # as between the dollars of `$1,$2` or `$HOME/$USER`
_BRACKETS = re.compile(
    rf"(?s)\\\((.{{1,{mathematics.MAX_CHARACTERS}}}?)\\\)"
    rf"|\\\[(.{{1,{mathematics.MAX_CHARACTERS}}}?)\\\]"
)


@functools.lru_cache(maxsize=256)  # a live page is rendered again and again
def markdown(source: str) -> Markup:
    """HTML, links and images stay the text that they were typed as."""
    return Markup(_parser().render(formats.text(source, MAX_CHARACTERS)))


@functools.cache
def _parser() -> MarkdownIt:
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    # Each of these hides some of the text, or leads elsewhere. A line of = is part of an equation.
    parser.disable(["link", "image", "autolink", "reference", "entity", "lheading"])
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
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")
