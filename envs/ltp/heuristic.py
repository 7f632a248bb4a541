"""A host that compares words, for runs without a model. It understands no paraphrase."""

import difflib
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
    r"|incorrect|wrong|impossible)\b|\b\w+n['\u2019]t\b"
)
_NOT = "_not_"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", _NEGATION.sub(f" {_NOT} ", text.lower()))


def _content(text: str) -> list[str]:
    """Its stems and negations, in order."""
    kept = (word for word in _words(text) if not _COMMON.fullmatch(word))
    return [re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word) for word in kept]


def stems(text: str) -> set[str]:
    return set(_content(text)) - {_NOT}


def beyond_the_story(puzzle: dict[str, Any], text: str) -> set[str]:
    return stems(text) - stems(f"{puzzle['story']} {puzzle['story_points']}")


def rule(
    puzzle: dict[str, Any], question: str, points: list[str], started: bool
) -> tuple[bool | None, str | None]:
    """Yes, no or irrelevant, and the point that the question has found.

    A point that the story's own words state counts only once another has been found.
    """
    facts = [*puzzle["truth_points"].split("\n"), *re.split(r"[.!?]\s", puzzle["truth"])]
    asked, truth = stems(question), stems(" ".join(facts))
    if not asked & truth:
        return None, None

    def likeness(text: str) -> float:
        return len(asked & stems(text)) / len(asked | stems(text))

    nearest = max(facts, key=likeness)
    if _longest_run(question) > max(4, _longest_run(nearest)):  # a list, and no sentence
        return None, None
    # Most of its words must belong, or a row of guesses would find every point.
    if 3 * len(beyond_the_story(puzzle, question) - truth) > len(asked):
        return False, None
    for point in sorted(points, key=likeness, reverse=True):
        new = beyond_the_story(puzzle, point)
        if (new or started) and 2 * len(asked & new) >= len(new) and _states(question, point):
            return (True, point) if _denied(question) == _denied(point) else (False, None)
    return bool(_denied(question)) == bool(asked.intersection(_denied(nearest))), None


def _states(question: str, point: str) -> bool:
    """Most of the point's words, in its order and linked as it links them, among few others."""
    said, meant = ([w for w in _content(text) if w != _NOT] for text in (question, point))
    links, wanted = (
        [w for w in _words(text) if _COMMON.fullmatch(w)] for text in (question, point)
    )
    return (
        0 < 0.6 * len(meant) <= _in_order(said, meant)
        and len(said) <= 1.5 * len(meant) + 2
        and 2 * _in_order(links, wanted) >= len(wanted)
        and links.count("or") <= wanted.count("or")
    )


def _in_order(some: list[str], others: list[str]) -> int:
    blocks = difflib.SequenceMatcher(None, some, others, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks)


def _longest_run(text: str) -> int:
    """Of words with nothing between them that a sentence needs. A list has "and" and "or" too."""
    words = [word for word in _words(text) if word not in ("and", "or")]
    marks = "".join(" " if _COMMON.fullmatch(word) else "x" for word in words)
    return max(map(len, marks.split()), default=0)


def _denied(text: str) -> list[str]:
    """The word that follows each negation."""
    words = [*_content(text), ""]
    return [words[place + 1] for place, word in enumerate(words) if word == _NOT]
