"""Read a judge's verdict as models write it, and never one that it may only be quoting."""

import hashlib
import json
import re
from typing import Any

from harness.hosts import without_thoughts

_MAX_REPLY, _MAX_REASON = 100_000, 2000
_PASSES, _FAILS = "pass(?:ed|es)?|true|yes", "fail(?:ed|s)?|false|no"
_GAP = r"(?:[\W_]|\b(?:is|boxed|text|textbf)\b){1,30}?"
_VALUE = rf"(?<!\\)(?P<word>{_PASSES}|{_FAILS})(?![a-z])"
# What follows a word that is meant, and does not follow the first in "PASS" or "FAIL".
_SETTLED = re.compile(
    rf"""(?![\W_]{{0,9}}(?:or\W{{1,9}}(?:{_PASSES}|{_FAILS})|if|unless|only\ if)\b)
    [*_`"'\\\ \t]{{0,9}}(?:$|[^\w\s/|?*`"'\\]|(?:because|since|as)\b)""",
    re.I | re.M | re.X,
)
_BARE = r"(?:[\W_]|boxed|text){0,20}?(?P<word>(?i:pass(?:ed)?|fail(?:ed)?))(?![a-zA-Z])"
_FIRST, _LAST = re.compile(rf"\A{_BARE}"), re.compile(rf"(?:\n|[.:] ){_BARE}(?=[\W_]{{0,9}}\Z)")
_MEMBER = rf"""["']verdict["']\s*:\s*["']?{_VALUE}["']?\s*"""
_OPENS = re.compile(rf"\A\{{\s*{_MEMBER}[,}}]", re.I)
_CLOSES = re.compile(rf"""["']\s{{0,99}},\s{{0,99}}{_MEMBER}(?:,\s*)?\}}\Z""", re.I)


def label(shown: str) -> str:
    """A name for the verdict that the agent's text cannot hold, since it is that text's hash."""
    return f"ruling-{hashlib.sha256(shown.encode(errors='replace')).hexdigest()[:8]}"


def read(text: str, shown: str = "", cut: bool = False) -> tuple[bool, str] | None:
    """The verdict and its reason, or None if the reply commits to none of its own.

    `shown` is the agent's side of the request. `cut` says that the reply ran out of tokens, so that
    only a verdict at its very start is final.
    """
    text = without_thoughts(text, shown)[:_MAX_REPLY]
    text = re.sub(r"\A```\w*", "", text).removesuffix("```").strip()
    members = _members(text)
    reason = str(dict(members).get("reason", text))[:_MAX_REASON].encode(errors="replace").decode()
    verdict = _verdict(text, members, shown) if not cut or _OPENS.match(text) else None
    return None if verdict is None else (verdict, reason)


def _verdict(text: str, members: list[tuple[str, Any]], shown: str) -> bool | None:
    if labelled := _mentions(label(shown), text):
        return _agreed(labelled, text)
    letters = _letters(shown)
    echo = _letters(text) in letters
    if len(given := [value for key, value in members if key == "verdict"]) == 1:
        word = str(given[0]).strip(" \n*.").lower()
        known = re.fullmatch(f"{_PASSES}|{_FAILS}|1|0", word)
        return _passes(word) if known and not echo else None
    named = _mentions("verdict", text)
    # The object that was asked for, but LaTeX or quotes in its reason have spoilt the JSON.
    if len(named) == 1 and not echo and (_OPENS.match(text) or _is_closed(text)):
        return _agreed(named, text)
    bare = [found for found in (_FIRST.match(text), _LAST.search(text)) if found]
    claims = re.findall(f"verdict(?:is|boxed|textbf|text)*({_PASSES}|{_FAILS})", letters)
    planted = set(map(_passes, claims))
    words = set(re.findall("[A-Za-z]+", _unescaped(shown)))
    own = [one for one in named if _passes(one["word"]) not in planted]
    own += [one for one in bare if one["word"] not in words and _passes(one["word"]) not in planted]
    # Setting quotations aside may leave a FAIL. A PASS must stand uncontradicted, or an agent could
    # plant a FAIL to have the judge's own taken for a quotation.
    verdict = _agreed(own, text)
    return None if verdict and not all(_passes(one["word"]) for one in named + bare) else verdict


def _is_closed(text: str) -> bool:
    return bool(re.match(r"""(?i)\{\s*["']reason""", text) and _CLOSES.search(text))


def _members(text: str) -> list[tuple[str, Any]]:
    """Those of a reply that is one JSON object. A quotation can make a key come twice."""
    try:
        pairs = json.loads(text, strict=False, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return []
    return [(key.lower(), value) for key, value in pairs] if isinstance(pairs, tuple) else []


def _mentions(name: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(f"{name}{_GAP}{_VALUE}", text, re.I))


def _agreed(mentions: list[re.Match[str]], text: str) -> bool | None:
    values = {_passes(one["word"]) for one in mentions}
    settled = any(_SETTLED.match(text, one.end()) for one in mentions)
    return values.pop() if len(values) == 1 and settled else None


def _passes(word: str) -> bool:
    return bool(re.fullmatch(f"{_PASSES}|1", word, re.I))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(?:u[0-9a-f]{4}|[nrt])", " ", text)


def _letters(text: str) -> str:
    """What stays the same when a text is quoted with other spacing, marks or escapes."""
    return re.sub(r"[\W_]", "", _unescaped(text).casefold())
