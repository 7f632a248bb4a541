"""Find the word, name or JSON document that an answer commits to."""

from __future__ import annotations

import contextlib
import itertools
import operator
import re

from . import cues, notation
from .errors import Unclear
from .mentions import SENTENCE_END, SPACE_GROUP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Item = TypeVar("Item")

_MAX_DOCUMENT = 20_000  # characters in which to look for a document among other text
_MAX_WORDS = 1000  # among which to look for an item
_FENCE = r"(?s)```(?:[\w+-]{0,20}[ \t]*\r?\n(?!```))?(.*?)```"
_WRAPPERS = (
    r"(?s)```(?:[\w+-]{0,20}[ \t]*\r?\n(?!```))?(.*)```"
    r"|(?:\*\*|__)(.+)(?:\*\*|__)|[*_](.+)[*_]|`(.+)`"
    r"|[\"'\u201c\u2018\u00ab](.*)[\"'\u201d\u2019\u00bb]|\$(.+)\$|\\[(\[](.+)\\[)\]]|<(?:answer|b|code)>(.+)</\w+>"
    r"|\\(?:boxed|text|texttt|textbf|mathrm|mathtt|mathbf|ce)\{(.+)\}"
    r'|\{\s*"\w+": ?"([^"]*)"\s*\}'
    r"|(?:[-*>]|#+|[\u2705\u2713\u2714\U0001f3c6\U0001f449]\ufe0f?|\u274c(?= [Nn]o\b)) (.+)"
    r"|(.+)(?:[.!\u3002]| [\u2705\u2713\u2714])"
)
_KIND = (
    r"(?i)(?: (?:band|crystal|space|structure|phase|lattice|group|system|symmetry|type|state"
    r"|order(?:ing)?|(?:band)?gap|material|semiconductor|site|hollow|geometry|coordination|one))+\W*$"
)
# Kinds of name that can be told from the prose around them.
_SHAPES = (
    r"(?i:yes|no)(?=[,.;:!?]| ?[-\u2014(]|$|\n| (?:it|the|they|there)\b)(?!\. \d|-\w)",
    r"(?=\S*\d|\w{4}|[PC][mc]\b)(?:[PIFCR]|A(?=\w\w2))"
    r"(?:-?[12346](?:_?[1-5])?(?:/[a-emn])?|[a-dmn]|(?<=[mcA])e){1,4}",
    r"(?=\S*[a-z\d])(?:[A-Z][a-z]?(?:_?\d+(?:\.\d+)?)?){2,30}",
    r"[A-Za-z]+[_-]\d+",
)
_PLACED = (  # where a sentence puts the name that it states
    r"(?i)(?:^\W*|\b(?:is|as|group|in|to|so|only|f(?:i|ou)nd|g[eo]t|obtain|\w+s)\W+|[:=] )$"
)
_MARKS = (
    r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\}){1,2000})\}|<answer>([^<]{1,2000})</answer>",
    r"\*\*([^*\n]{1,2000})\*\*(?!:)(?<!:\*\*)",
    r"(?s)```(?:[\w+-]{0,20}[ \t]*\n(?!```))?([^`]{1,2000})```",
    r"`([^`\n]{1,2000})`",
)


def bare(text: str) -> str:
    """Without the quotes, markup and full stop around it. What is inside stays as it was typed."""
    for _ in range(12):
        if not (wrapped := re.fullmatch(_WRAPPERS, text := text.strip())):
            break
        text = wrapped[wrapped.lastindex or 0]
    return re.sub(r"\\([_#%])", r"\1", text)


def fold(text: str) -> str:
    """A spelling that is the same for every notation and letter case of a word or a formula."""
    text = re.sub(r"(?<=[^\W_])_(?=\d)", "", notation.plain(text))
    return re.sub(SPACE_GROUP, lambda one: one[0].replace(" ", ""), text).casefold()


def phrases_in(answer: str | None) -> list[str]:
    """The whole answer, and ever shorter parts of it, down to the one phrase that it commits to.

    Each is inside the one before it, so they are one answer and not several. The list is cut short
    where the answer denies a part, or offers an alternative.
    """
    text = notation.spoken(answer or "").strip()
    notation.check_length(text)
    found = [text := bare(text)] if text.startswith("{") else [bare(text)]
    text = ending(text)
    if _has_two_cases(text):
        return found
    for narrow in (_marked, _line, _without_remark, _predicate, _without_kind):
        part = narrow(text)
        before, _, after = text.partition(part) if part else ("", "", "")
        if _is_guess(before, after):
            return found
        text = part
        found.append(bare(text))
    return list(dict.fromkeys(found))


def names_in(answer: str | None, like: str) -> list[str]:
    """As `phrases_in`, for a name of the same kind as `like`. Only its kind is looked at.

    A yes or no, a space group, a formula or a numbered name is also found inside a sentence.
    """
    phrases = phrases_in(answer)
    shape = next((one for one in _SHAPES if re.fullmatch(one, notation.plain(like))), None)
    if not shape:
        return phrases
    # A "no," is a correction only where no yes or no is asked for.
    text = notation.plain(answer or "")
    text = ending(
        re.sub(r"(?i)\b(no)(?:,|(?<=\? no)\b)", r"\1;", text) if shape == _SHAPES[0] else text
    )
    stated, concluded, cases = [], [], set()
    for one in itertools.islice(re.finditer(rf"(?<![\w/-])(?:{shape})(?![\w-])", text), 200):
        before, after = text[max(0, one.start() - 200) : one.start()], text[one.end() :][:400]
        opening = re.split(SENTENCE_END, before)[-1]
        lead = re.split(r"[,;] |\bbut ", opening)[-1]
        asides = (cues.DENIAL, cues.COMPARISON, cues.RUNNER_UP, cues.UNABLE, r"\([^)]*$")
        if any(re.search(cue, lead) for cue in (*asides, cues.CHANGE)):
            continue
        placed = re.search(_PLACED, lead)
        sure = placed and not _is_guess(before, after) and not re.match(r" (?:is|was|has) ", after)
        stated.append(one[0] if sure else "")
        if sure and re.search(f"{cues.CONCLUSION}|{cues.SETTLING[4:]}", opening):
            concluded.append(one[0])
        if re.match(rf" \(?{cues.UNDER} ", after) or re.match(rf"(?i)\W*{cues.UNDER} ", lead):
            cases.add(fold(one[0]))
    if len(cases) > 1 and not concluded:
        return phrases[:1]
    if concluded and len(set(map(fold, stated))) > 1 and stated[-1] == concluded[-1]:
        return [phrases[0], *concluded[-1:]] if len(set(concluded)) == 1 else phrases[:1]
    if len(set(map(fold, stated))) == 1 and not re.search(cues.UNABLE, text):
        return [*phrases, stated[0]] if stated[0] else phrases
    return phrases


def _has_two_cases(text: str) -> bool:
    """As in `a at 0 K, b at 300 K` and `a (PBE) / b (HSE)`."""
    parallel = (
        rf"(?i)(?:^|\bis |: )(\S+) ({cues.UNDER}) [^,;.]{{1,60}}(?:\.\d+)?"
        r"(?:[,;]|,? and|,? but) (?:it is |it's )?(?!\1 |not |even |also |\w+ed )\S+ "
        r"(?:\2|without|otherwise|above|below)\b"
        r"|^\S+ \([^()]+\)(?:[,;]| /| and) \S+ \([^()]+\)\W*$"
        rf"|^({cues.UNDER}) [^;]{{1,60}} is \S+(?:[;.]|, but|, and) (?:\3|without) "
        r"[^;]{1,60} is \S+$"
    )
    return bool(re.search(parallel, text[:2000]))


def ending(text: str) -> str:
    """What follows the last correction, and the last "answer:"."""
    text = text[max(cues.last(cues.CORRECTION, text), cues.last(cues.RETRACTION, text)) :]
    actual = r"(?i)\bthe (?:actual|real|true|correct) (?:\w+ ){1,2}is (?=[^\s\d]\S*\s*$)"
    text = text[cues.last(actual, text) :]
    declared = list(re.finditer(cues.DECLARATION, re.sub(r"\*(?=\*?:)|\*(?=\* is)", " ", text)))
    if declared and re.search(r"\w", rest := text[declared[-1].end() :]):
        text = re.sub(r"^(?:\*\*)?:?(?:\*\*(?=\s))?", "", rest)
    return text.lstrip(" \n,.:;")


def _is_guess(before: str, after: str) -> bool:
    before = re.sub(r"(?:[*`$\"' {]|\\boxed|\\text)+$", "", before[-200:])
    after = after[:400].lstrip("*`$\"'}")
    listed = re.match(r"(?i)[,;]? and\b|/\S| / | ?[,;] ?(?!not\b)\S+(?:[,;]|\W*$)", after)
    chosen = re.search(r"(?i)\b(?:or|either|one of\b.*)$", before)
    return bool(listed or chosen or re.search(cues.DENIAL, before) or offers_another(after))


def offers_another(after: str) -> bool:
    """Whether the text after a phrase takes it back, or puts another beside it."""
    doubt = (
        r"(?is)[\s,(]*(?:or\b(?! \S+ \S+ )|\u6216)|\?\s+\w|.{0,80}?(?:\b(?:maybe|perhaps|possibly"
        r"|alternatively)\b|\b(?:could|might|may) (?:also )?be \S+(?:\W*$|[.,)])"
        r"|\b(?:also|equally) (?:possible|likely|plausible))"
    )
    return bool(re.match(cues.DENIED, after) or re.match(doubt, after))


def boxed_in(answer: str) -> set[str]:
    """What each box holds, folded."""
    text, boxes, _ = notation.marked(answer)
    return {fold(text[start:end]).strip() for start, end in boxes[-50:]}


def _marked(text: str) -> str:
    """What alone is boxed, or else bold, or else set as code."""
    for pattern in _MARKS:
        parts = [
            one[one.lastindex or 0]
            for one in itertools.islice(re.finditer(pattern, text), 50)
            if pattern == _MARKS[0] or _is_put_forward(text, one)
        ]
        parts = [one for one in parts if not re.match(r"\d[\d.,]* \w+$", one)] or parts
        if len({bare(one) for one in parts}) == 1:
            opening = bare(text.partition("\n")[0])
            return text if " " not in opening and opening != bare(parts[0]) else parts[0]
    return text


def _is_put_forward(text: str, mark: re.Match[str]) -> bool:
    """Not a runner-up, nor only mentioned in an answer that says elsewhere what something is."""
    lead = re.split(SENTENCE_END, text[max(0, mark.start() - 200) : mark.start()])[-1]
    if re.search(cues.RUNNER_UP, lead) or re.search(cues.ELSEWHERE, lead.rpartition(",")[2]):
        return False
    best = r"\b(?:so|but|therefore|thus|hence),? (?!it |this |that )(\S+) is the (?:most|\w+est)\b"
    if (later := re.search(best, text[mark.end() :])) and fold(later[1]) not in fold(mark[0]):
        return False
    if re.search(r"(?:^\W*|(?:\b(?:is|was|are|as)(?: an?| the)?|'s|[:,=\u2014])\W*)$", lead):
        return True
    named = mark[0][0] == "`" and re.search(
        r"(?i)\b(?:ran|run|using|used|with|in|under|of) $", lead
    )
    return not (named or re.search(r"\b(?:is|was) [^\s*`]+(?:[.;,]\s|\W*$)", text))


def _line(text: str) -> str:
    """The first or the last sentence, whichever is a short one among prose; or else the first."""
    parts = [one.strip() for one in re.split(SENTENCE_END, text) if re.search(r"\w", one)]
    short = [one for one in parts if len(one.split()) < 3 and not one.rstrip("*").endswith(":")]
    if len({bare(one) for one in short}) > 1 or not parts:
        return text
    if short:
        return short[0] if short[0] in (parts[0], parts[-1]) else text
    marked_twice = "`" in parts[0] and re.search(r" is `[^`\s]*[A-Za-z][^`\s]*`\W*$", parts[-1])
    if re.search(cues.CONCLUSION, parts[-1]) or (marked_twice and " is " not in parts[0]):
        return parts[-1]
    return next((one for one in parts[:20] if _predicate(one) != one), parts[0])


def _without_remark(text: str) -> str:
    remark = (
        r" \(| [-\u2013] | ?\u2014|: (?=\d+ \w|[a-z]+ \S+ \S+ \S)|[,;] (?=not |\S+ \S)"
        r"| (?:because|since|with|at)\b"
    )
    opening = re.match(
        r"(?i)(?:(?:so|therefore|thus|hence),?|(?:after|by|from|with|based on|\w+ing) "
        r"(?:(?! is )[^,])+,|[^,]+, so(?= (?:it|the \w+) is \S+$)) ",
        text,
    )
    return re.split(remark, text[opening.end() if opening else 0 :], maxsplit=1)[0]


def _predicate(text: str) -> str:
    """The x of `x is the largest`, `the largest is x` and `Largest: x`."""
    best = r"(?:[Tt]he )?(\S+(?: \S+){0,2}) is (?:the )?(?:most|\w+est|preferred)\b(?!.* is )"
    subject = re.match(r"(\S+) (?:is the|has|holds|contains|got|had) ", text) or re.match(
        best, text
    )
    if subject and subject[1].lower() not in ("it", "this", "that"):
        return subject[1]
    parts = re.split(r"(?:\bis|\bare|\bwas|adopts|prefers|reduces to|'s|:|:\*\*| =) ", text)
    return parts[-1] if len(parts) == 2 and not re.search(cues.COMPARISON, parts[0]) else text


def _without_kind(text: str) -> str:
    """The x of `an x band gap`."""
    return re.sub(_KIND, "", re.sub(r"^(?:an?|the) ", "", text)) if len(text) < 200 else text


def item_in(
    answer: str,
    read: Callable[[str], Item],
    shape: str,
    same: Callable[[Item, Item], bool] = operator.eq,
) -> Item:
    """The one item, such as a SMILES, that the answer commits to.

    That is a phrase of `phrases_in`, or else the only word of this `shape` that can be read. `read`
    raises ValueError on text that is no such item.
    """
    problems = []
    for phrase in phrases_in(answer):
        try:
            found = read(phrase)
        except ValueError as error:
            problems.append(error)
        else:
            if phrase == bare(answer) or re.fullmatch(shape, phrase):
                return found
    text, items = ending(answer), []
    for word in itertools.islice(re.finditer(r"[^\s,;]+", text), _MAX_WORDS):
        inner = bare(re.sub(r"^\((.*)\)\.?$", r"\1", word[0]))
        with contextlib.suppress(ValueError):
            if re.fullmatch(shape, inner):
                items.append((read(inner), _is_guess(text[: word.start()], text[word.end() :])))
    if not items or len(text.split()) > _MAX_WORDS:
        raise problems[0] if problems else Unclear("the answer is too long")
    if any(guess or not same(items[0][0], item) for item, guess in items):
        raise Unclear("the answer offers several, or denies the one that it names")
    return items[0][0]


def block_in(answer: str) -> str:
    """What the answer's one code fence holds; or else all of it."""
    blocks = set(re.findall(_FENCE, answer)) if answer.count("```") < 20 else set()
    return blocks.pop() if len(blocks) == 1 else answer


def document_in(answer: str | None, *kinds: type) -> Any:
    """The one JSON list or object, of these kinds, that the answer holds; or else `Unclear`.

    It may stand in a code fence or in prose, and may be written as Python prints it.
    """
    import json

    text = answer or ""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(whole := json.loads(text), kinds):
            return whole
    notation.check_length(text := notation.spoken(text))
    final = max(cues.last(cue, text) for cue in (cues.DECLARATION, cues.CORRECTION))
    if re.search(r"(?i)\b(answer|it)( is| could be|:) (one|any|either) of\b", text):
        raise Unclear("the answer offers a choice")
    for part in (text[final:], text):
        found = [one for one in map(_parse, _bracketed(part)) if isinstance(one, kinds)]
        # Prose has its own brackets, such as [111] and [1].
        found = [one for one in found if not _is_index(one)] or found
        if any(one != found[0] for one in found):
            raise Unclear("the answer holds several JSON documents that differ")
        if found:
            return found[0]
    names = " or ".join("object" if kind is dict else "list" for kind in kinds)
    raise Unclear(f"the answer holds no JSON {names}")


def _is_index(document: Any) -> bool:
    return isinstance(document, list) and all(isinstance(one, int) for one in document)


def _bracketed(text: str) -> list[str]:
    """The first outermost pairs of brackets, with what they hold."""
    found, depth, start = [], 0, 0
    for token in re.finditer(r'"[^"\n]{0,2000}"|[\[\]{}]', text):
        if token[0] in "[{":
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] in "]}" and depth and not (depth := depth - 1):
            found.append(text[start : token.end()])
    if len(found) > 200:
        raise Unclear("the answer holds over 200 pairs of brackets")
    return found


def _parse(text: str) -> Any:
    import ast
    import json
    import warnings

    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) > _MAX_DOCUMENT:
        return None
    text = re.sub("[\u2010-\u2013\u2212]", "-", re.sub("[\u201c\u201d]", '"', text))
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", re.sub(r"(?m)\s//.*$", "", text))
    text = re.sub(r"([{,]\s{0,20})([A-Za-z_]\w*):", r'\1"\2":', text)
    if text.startswith(("{[", "{{", "{\\{")):  # in \boxed{...}
        text = text[1:-1].replace("\\{", "{").replace("\\}", "}")
    malformed = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
    with contextlib.suppress(*malformed), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return json.loads(json.dumps(ast.literal_eval(text)))
    return None


def value_in(given: Any, unit: str | None = None) -> float:
    """A number from a JSON document, where it may be text with a unit; or else `Unclear`."""
    from .numbers import number_in

    if isinstance(given, bool) or not isinstance(given, int | float | str):
        raise Unclear("a value is not a number")
    return number_in(given if isinstance(given, str) else repr(given), unit)


def ranking_in(answer: str | None, unit: str) -> list[tuple[str, float]]:
    """Names and numbers in order, from `[[name, number], ...]`, an object or a list of objects."""
    document = document_in(answer, list, dict)
    rows = document.items() if isinstance(document, dict) else document
    rows = [list(row.values()) if isinstance(row, dict) else row for row in rows]
    if not all(isinstance(row, list | tuple) and len(row) == 2 for row in rows):
        raise Unclear("the answer is not a JSON list of [name, number]")
    return [(str(name), value_in(number, unit)) for name, number in rows]
