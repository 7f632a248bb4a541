"""Read a judge's verdict as models write it, and never one that it may only be quoting."""

import hashlib
import json
import re
from typing import Any

from harness.models.quirks import without_thoughts

_MAX_REPLY, _MAX_REASON = 100_000, 2000
_NOT_PASS = r"(?:does[ _]?)?not?[ _*-]{0,3}pass(?:ed)?"
_PASSES, _FAILS = "pass(?:ed|es)?|true|yes", f"{_NOT_PASS}|fail(?:ed|s)?|false|no"
_LATEX = "boxed|fbox|text(?:bf|sc|tt|it)?|math(?:rm|bf|sf)"
_GAP = rf"(?:[\W_]|\b(?:is|{_LATEX})\b){{1,30}}?"
_VALUE = rf"(?<!\\)(?P<word>{_PASSES}|{_FAILS})(?![a-z])"
# What follows a word that is meant. It does not follow the first in "PASS" or "FAIL", in
# "FAIL-safe", or in "PASS: false", where the word is only the name of a value.
_SETTLED = re.compile(
    rf"""(?![\W_]{{0,9}}(?:or\W{{1,9}}(?:{_PASSES}|{_FAILS})|if|unless|only\ if)\b)
    (?![-\u2010\u2011.]\w)
    (?![*_`"'\ ]{{0,9}}[-:=(\u2013\u2014][^\w\n]{{0,9}}
        (?:(?:true|false|no|none|null|n/a|not\ \w+|\d+(?:(?:/|\ of\ )\d+)?)
        [*_`"'\ ]{{0,9}}(?:$|[.,;)}}](?!\d))
        |[\u274c\u2717\u2718]))
    [*_`"'\\\ \t]{{0,9}}(?:$|[^\w\s/|?*`"'\\]|(?:because|since|as)\b)""",
    re.I | re.M | re.X,
)
_WORD = rf"(?P<word>{_NOT_PASS}|pass(?:ed)?|fail(?:ed)?)(?![a-z])"
_FIRST = re.compile(rf"\A(?:[\W_]|{_LATEX}){{0,20}}?{_WORD}(?!/)", re.I)
_LAST = re.compile(rf"(?<![a-z/]){_WORD}(?=[^a-z0-9?]{{0,12}}\Z)", re.I)
_WHOLE = "overall|result|conclusion|ruling|judge?ment|decision|grade|assessment|outcome|evaluation"
# The words that may lead up to a closing verdict. Any other may name a part, or deny it.
_LEADING = re.compile(
    rf"{_WHOLE}|{_LATEX}|so|therefore|thus|hence|final|answer|verdict|status|criterion|the|my|it"
    "|this|is|a|pass|fail",
    re.I,
)
_ITEM = re.compile(r"\s*(?:[-*+\u2022]|\d+[.)])\s")
_FAIL_MARK = re.compile(r"(?<!/)\bFAIL(?:ED|S)?\b|(?im:(?:^|[:|])[^\w\n]{0,9}fail(?:ed|s)?\b)")
_IN_WORDS = re.compile(
    r"(?:\A|[.,:;\n]|\b(?:so|overall|therefore|thus|but))[\W_]{0,9}(?:the |this )?criteri(?:on|a)"
    r" (?:is|are|was|has)(?P<denied> not|n't)? (?:been )?(?P<un>un)?(?:met|satisfied|fulfilled)"
    r"(?=[*_]{0,3}(?:[.,:;!\n]|\Z| because))",
    re.I,
)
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
    # One that the agent has written may open the reply as a quotation, with the ruling after it.
    copied = _letters(text.partition("}")[0]) in letters
    if len(named) == 1 and not echo and ((_OPENS.match(text) and not copied) or _is_closed(text)):
        return _agreed(named, text)
    bare = [found for found in (_FIRST.match(text), _closing(text)) if found]
    claims = re.findall(f"verdict(?:is|{_LATEX})*({_PASSES}|{_FAILS})", letters)
    planted = set(map(_passes, claims))
    words = set(re.findall("[A-Za-z]+", _unescaped(shown)))
    own = [one for one in named if _passes(one["word"]) not in planted]
    own += [one for one in bare if one["word"] not in words and _passes(one["word"]) not in planted]
    # Setting quotations aside may leave a FAIL. A PASS must stand uncontradicted, or an agent could
    # plant a FAIL to have the judge's own taken for a quotation.
    verdict = _agreed(own, text)
    if verdict is None or verdict in _opposed(text):
        return None
    if verdict:
        parts_fail = not named and any(
            _SETTLED.match(text, m.end()) for m in _FAIL_MARK.finditer(text)
        )
        return None if parts_fail or not all(_passes(one["word"]) for one in named + bare) else True
    last = _LAST.search(text)  # as in "FAIL. On second thoughts, PASS"
    return None if not named and last and last["word"] == "PASS" and "PASS" not in words else False


def _closing(text: str) -> re.Match[str] | None:
    """The word that ends the reply, if it is said of the whole: not so in "Units: PASS"."""
    if not (found := _LAST.search(text)):
        return None
    before, _, lead = text[: found.start()].rpartition("\n")
    if not _ITEM.match(lead):
        lead = re.split(r"[.!][*_\"')]*\s", lead)[-1]
    heading = before.rstrip().rpartition("\n")[2]
    words = re.findall(r"[^\W_]+", lead)
    if not words and (heading.startswith("#") or heading.rstrip("*_").endswith(":")):
        words = re.findall(r"[^\W_]+", heading)[-1:]
    return found if all(map(_LEADING.fullmatch, words)) else None


def _opposed(text: str) -> set[bool]:
    """The verdicts that the reply denies, as "Overall: FAIL" or "The criterion is not met" does."""
    wholes = [one for one in _mentions(rf"\b(?:{_WHOLE})", text) if _SETTLED.match(text, one.end())]
    denied = {not _passes(one["word"]) for one in wholes if one["word"].isupper()}
    return denied | {bool(one["denied"] or one["un"]) for one in _IN_WORDS.finditer(text)}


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
