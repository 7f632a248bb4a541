"""Tell a text that an answer states from one that it denies, takes back or only lists."""

from __future__ import annotations

import re

from ...common.inside import cues, mentions, texts

_SEPARATORS = r"[,;|/\n\u3001\uff0c]|\bor\b"
_GRAMMAR = r"[:=(]|\b(a|an|the|it|i|is|are|was|has|have|of|in|with|for|as|to|not)\b"
_ASIDE = r"\w+ly|however|therefore|thus|hence|so|then|yes|no|well|indeed"
_KIND = (
    r"\b(structure|phase|lattice|group|crystal|system|symmetry|type|cell|state|order(ing)?|gap"
    r"|material|semiconductor|insulator|metal|site|geometry|coordination)\W*$"
)
_MAX_WORDS, _MAX_PLACES = 300, 20


def is_stated(answer: str, wanted: str) -> bool:
    """Whether the answer stands by `wanted`, which is folded and has single spaces."""
    text = "\n".join(" ".join(line.split()) for line in texts.fold(answer).split("\n"))
    text = text if wanted in text else " ".join(text.split())
    text = text[max(cues.last(cues.RETRACTION, text), cues.last(cues.CORRECTION, text)) :]
    if re.search(r"\w", declared := text[cues.last(cues.DECLARATION, text) :]):
        opening = re.split(mentions.SENTENCE_END, declared.lstrip(": \n"), maxsplit=1)[0]
        short = declared != text and len(opening.split()) <= len(wanted.split()) + 1
        text = opening if short and not opening.endswith(":") else declared
    # Only ASCII neighbours join a word: Chinese has no spaces.
    words = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)", re.ASCII)
    if not (places := list(words.finditer(text))[:_MAX_PLACES]):
        return False
    if (boxed := texts.boxed_in(answer)) and not any(re.search(r"\d", one) for one in boxed):
        return (
            len(boxed) == 1
            and bool(words.search(one := boxed.pop()))
            and not _is_listed(one, wanted)
        )
    return any(_is_meant(text, *one.span()) for one in places) and not _is_listed(text, wanted)


def _is_meant(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 160) : start], text[end : end + 160]
    lead = re.split(rf"{mentions.SENTENCE_END}|[,;] |\bbut\b", before)[-1]
    denied = re.search(cues.DENIAL, lead) or re.search(
        r"\b(non|pseudo|quasi|anti|semi|half)-$", lead
    )
    elsewhere = re.search(cues.ELSEWHERE, lead)
    paired = re.match(r"/[a-z]", after) or re.search(r"[a-z]/$", before)
    return not (denied or paired or elsewhere or texts.offers_another(after))


def _is_listed(answer: str, wanted: str) -> bool:
    """Whether `wanted` only stands among alternatives, in a heap of words, or in a flood.

    Both are in lower case, and `answer` keeps its lines.
    """
    parts = re.split(_SEPARATORS, answer.replace(wanted, "\0"))
    items = [" ".join(part.split()).strip(".-* ") for part in parts]
    size = len(wanted.split())
    lengths = [len(item.replace("\0", wanted).split()) for item in items]
    distinct = dict(zip(items, lengths, strict=True))
    places = [i for i, item in enumerate(items) if "\0" in item]
    short = [n for item, n in distinct.items() if n <= size + 1 and not re.fullmatch(_ASIDE, item)]
    if all(short.count(lengths[i]) > 2 or _in_a_series(items, i, size) for i in places):
        return True
    flat = " ".join(answer.split()).replace(wanted, "\0")
    choice = r"(\bor|\u6216) ?(maybe |perhaps )?\0|\0,? ?(or\b(?! \S+ \S+ )|\u6216)"
    if "\0" not in re.sub(choice, "", flat):
        return True
    others = flat.replace("\0", " ").split()
    heap = len(others) > 2 and answer.isascii() and not re.search(_GRAMMAR, " ".join(others))
    named = len(others) < 6 and re.search(_KIND, flat)  # as in "cubic rock salt structure"
    return (heap and not named) or len(others) > _MAX_WORDS


def _in_a_series(items: list[str], place: int, size: int) -> bool:
    """As in `one of a, b, c`, whose first item carries the start of the sentence."""

    def bare(i: int) -> bool:
        item = items[i] if 0 <= i < len(items) else ""
        plain = not (re.fullmatch(_ASIDE, item) or re.search(_GRAMMAR, item))
        return item == "\0" or (plain and 0 < len(item.split()) <= size)

    if items[place] == "\0":
        inner = place > 0 and bare(place + 1) and not re.fullmatch(_ASIDE, items[place - 1])
        return inner or (place > 1 and bare(place - 1))
    return items[place].endswith("\0") and bare(place + 1) and bare(place + 2)
