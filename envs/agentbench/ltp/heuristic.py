"""A host that compares words, for runs without a model. It understands no paraphrase.

It says yes or no only to a question that states a fact of the truth. Any answer to less than that
would let an agent search for the truth's words one at a time, or by halving a list.
"""

import difflib
import functools
import re
from typing import Any

_COMMON = re.compile(
    r"an?|the|and|or|but|if|so|as|of|to|in|on|at|by|for|from|with|about|into|is|are|was|were|am|be"
    r"|been|being|do|does|did|has|have|had|will|would|can|could|it|its|this|that|these|those|there"
    r"|i|me|my|you|your|he|him|his|she|her|we|us|our|they|them|their|who|what|when|which|while|why"
    r"|how|because|then|also|very|true|case|\w|\d+"
)
_NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|none|nobody|nothing|nowhere|neither|nor|without|hardly|false|untrue"
    r"|incorrect|wrong|impossible|unlikely|lie|myth|deny|doubt)\b|\b\w+n['\u2019]t\b"
)
# Words that make a guess into a question, and change nothing of what it says.
_FRAME = "right correct really actually indeed maybe perhaps possible guess think mean say fact all"
_NOT = "_not_"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", _NEGATION.sub(f" {_NOT} ", text.lower()))


def _content(text: str) -> list[str]:
    """Its stems and negations, in order."""
    kept = (word for word in _words(text) if not _COMMON.fullmatch(word))
    return [re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word) for word in kept]


@functools.lru_cache(maxsize=1024)
def stems(text: str) -> frozenset[str]:
    """The stems of the words that carry the text's meaning, without negation."""
    return frozenset(_content(text)) - {_NOT}


def beyond_the_story(puzzle: dict[str, Any], text: str) -> frozenset[str]:
    """The text's stems that the story does not give away."""
    return stems(text) - stems(f"{puzzle['story']} {puzzle['story_points']}")


def rule(
    puzzle: dict[str, Any], question: str, points: list[str], started: bool
) -> tuple[bool | None, str | None]:
    """Yes, no or irrelevant, and the one of `points` that the question has found.

    A point that the story's own words state counts only once another has been found.
    """
    asked = stems(question)
    others = [*puzzle["truth_points"].split("\n"), *re.split(r"[.!?]\s", puzzle["truth"])]
    stated = [fact for fact in (*points, *others) if _states(puzzle, question, fact)]
    stated.sort(key=lambda fact: len(asked ^ stems(fact)))
    agreed = [fact for fact in stated if _denied(question) == _denied(fact)]
    for fact in agreed:
        if fact in points and (started or beyond_the_story(puzzle, fact)):
            return True, fact
    return bool(agreed) if stated else None, None


def _states(puzzle: dict[str, Any], question: str, fact: str) -> bool:
    """Whether it has most of the fact's words, in their order and linked as the fact links them.

    Beside them it may have only a few of the story's. An unknown word could be a second guess, or
    could turn the meaning round.
    """
    new, guessed = (beyond_the_story(puzzle, text) for text in (fact, question))
    if not guessed <= new | stems(_FRAME) or 3 * len(guessed & new) < 2 * len(new):
        return False
    said, meant = ([w for w in _content(text) if w != _NOT] for text in (question, fact))
    asked, written = _words(question), _words(fact)
    return (
        len(asked) > 1
        and 0 < max(0.6 * len(meant), len(set(said) & set(meant))) <= _in_order(said, meant)
        and len(said) <= 1.5 * len(meant) + 2
        and _in_order(asked, written) >= 0.6 * len(written)
        and 2 * _in_order(_links(asked), _links(written)) >= len(_links(written))
        and asked.count("or") <= written.count("or")
        and _breaks(question) <= _breaks(fact) + 2
    )


def _links(words: list[str]) -> list[str]:
    return [word for word in words if _COMMON.fullmatch(word)]


def _breaks(text: str) -> int:
    """How many marks it has of those that part the items of a list."""
    return len(re.findall(r"[,;/|]|[.?!] +\w|\band\b", text))


def _in_order(some: list[str], others: list[str]) -> int:
    blocks = difflib.SequenceMatcher(None, some, others, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks)


def _denied(text: str) -> list[str]:
    """The word that follows each negation."""
    words = [*_content(text), ""]
    return [words[place + 1] for place, word in enumerate(words) if word == _NOT]
