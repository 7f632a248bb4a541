"""A tool's docstring, and how much of it each verbosity level shows. The tags are Corral's.

This module also runs inside the sandbox, so it uses the standard library alone.
"""

from __future__ import annotations

import ast
import inspect
import re
from dataclasses import dataclass
from typing import Any

# Each level shows its own tags, and those of the levels before it.
_TAGS = {
    "none": (),
    "minimal": (),
    "brief": ("BRIEF",),
    "detailed": ("DETAILED",),
    "procedural": ("PROCEDURAL",),
    "contextual": ("CONTEXTUAL",),
    "workflow": ("WORKFLOW_INTEGRATION",),
    "syntactical": ("SYNTACTICAL",),
    "comprehensive": ("EXAMPLES", "RAISES", "LIMITATIONS"),
    "full": (),
}
LEVELS = tuple(_TAGS)
_KNOWN = "|".join(tag for tags in _TAGS.values() for tag in tags)
_MARK = rf"(?i)\[(/?)(?:ARGS_)?((?:RETURNS_)?(?:{_KNOWN}))\]"
_HEADING = r"(?:Args|Arguments|Returns|Yields|Raises|Examples?|Notes?):[ \t]*$"


@dataclass(frozen=True)
class Text:
    """The description of a tool, or of one argument."""

    parts: tuple[tuple[str, str], ...]  # (tag, text) in order; the tag "" is untagged text
    rest: str = ""  # sections such as Returns, which `full` alone shows

    def at(self, verbosity: str) -> str:
        """The parts that this level shows, as paragraphs."""
        if verbosity == "full":
            return "\n\n".join(filter(None, [*(text for _, text in self.parts), self.rest]))
        brief = [text for tag, text in self.parts if tag == "BRIEF"]
        if verbosity == "minimal":
            return (brief or self.at("brief").split("\n\n"))[0]
        wanted = [tag for one in LEVELS[: LEVELS.index(verbosity) + 1] for tag in _TAGS[one]]
        if wanted and not brief:
            wanted.insert(0, "")
        return "\n\n".join(text for tag in wanted for own, text in self.parts if own == tag)


@dataclass(frozen=True)
class Argument:
    """What a docstring says of one argument."""

    text: Text
    choices: tuple[Any, ...] = ()

    def at(self, verbosity: str) -> str:
        """Its description on one line, or "" at the minimal level."""
        return "" if verbosity == "minimal" else " ".join(self.text.at(verbosity).split())


def level(name: str | None, default: str = "brief") -> str:
    """One of LEVELS, from a name in any case. Raises UsageError for another."""
    if (found := str(default if name is None else name).lower()) not in LEVELS:
        from harness.errors import UsageError

        raise UsageError(f"The tool verbosity is one of {', '.join(LEVELS)}, not {name!r}.")
    return found


def read(tool: str, docstring: str) -> tuple[Text, dict[str, Argument]]:
    """ValueError says what is wrong, and in which parameter."""
    section = re.search(
        rf"(?ms)^Arg(?:ument)?s:[ \t]*$(.*?)(?=^{_HEADING}|^\[|\n\n(?=\S)(?!\w+( \(.*?\))?:)|\Z)",
        docstring,
    )
    others = docstring[: section.start()] + docstring[section.end() :] if section else docstring
    entries = re.findall(
        r"(?ms)^(\w+)(?: *\([^\n]*?\))? *:(.*?)(?=^\S|\Z)",
        inspect.cleandoc("\n" + section[1]) if section else "",
    )
    arguments: dict[str, Argument] = {}
    for name, words in entries:
        if name in arguments:
            raise ValueError(f"The docstring of {tool} describes its parameter {name} twice.")
        arguments[name] = _argument(f"{tool}'s parameter {name}", words)
    return _description(tool, others), arguments


def _description(tool: str, text: str) -> Text:
    # What lies under a heading such as Returns ends where a tag starts a line again.
    pieces = re.split(rf"(?ms)(^{_HEADING}.*?(?=^\[|\Z))", text)
    parts = _tagged(tool, text)
    try:
        rest = [words for piece in pieces[1::2] for _, words in _tagged(tool, piece)]
        return Text(_tagged(tool, "".join(pieces[::2])), "\n".join(rest))
    except ValueError:  # the heading is inside a tag, and so is that tag's text
        return Text(parts)


def _argument(place: str, words: str) -> Argument:
    if not (found := re.search(r"(?is)\(choices:(.*?\])\s*\)|\(choices:", words)):
        return Argument(Text(_tagged(place, words)))
    try:
        choices = ast.literal_eval((found[1] or "").strip())
    except (ValueError, SyntaxError):
        choices = None
    plain = isinstance(choices, list) and all(isinstance(c, str | int | float) for c in choices)
    if not choices or not plain:
        raise ValueError(f'The choices of {place} must be a list, as in (choices: ["a", "b"]).')
    rest = words[: found.start()].rstrip() + words[found.end() :]
    return Argument(Text(_tagged(place, rest)), tuple(choices))


def _tagged(place: str, text: str) -> tuple[tuple[str, str], ...]:
    parts, tag, start = [], "", 0
    for mark in re.finditer(_MARK, text):
        closes, name = mark[1], mark[2].upper()
        if closes and not tag:
            raise ValueError(f"The description of {place} closes [{name}] without opening it.")
        if tag and (not closes or name != tag):
            break
        parts.append((tag, text[start : mark.start()]))
        tag, start = "" if closes else name, mark.end()
    if tag:
        raise ValueError(f"The description of {place} does not close [{tag}].")
    parts.append(("", text[start:]))
    return tuple((name, words) for name, raw in parts if (words := _unwrapped(raw)))


def _unwrapped(text: str) -> str:
    """Other tags, such as [PREREQUISITE], only group. `[NH4]` is never closed, so it is text."""
    for name in re.findall(r"\[/(\w+)\]", text):
        text = re.sub(rf"(?i)\[{name}\] ?| ?\[/{name}\]", "", text)
    return inspect.cleandoc(text).strip()
