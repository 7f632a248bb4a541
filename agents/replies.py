"""Read the action or the answer in a model's plain text."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.models import text_calls
from harness.models.reading import after_thinking

Action = dict[str, Any] | str

_SHELLS = ("bash", "sh", "shell", "zsh")
_KNOWN = "|".join((*_SHELLS, "json"))
_FENCE = re.compile(r"(`{3,})\s*([\w+-]*)")
_OPENS_AFTER_TEXT = re.compile(r"(?<!`)(`{3,}+)([\w+-]*+)$")
_OPENS_BEFORE_CODE = re.compile(rf"(`{{3,}}+)({_KNOWN})(?:\s+|(?=\{{))(.+)", re.I)
_ON_ONE_LINE = re.compile(rf"(?<!`)(`{{3,9}}+)(?:({_KNOWN})(?:\s++|(?=\{{)))?(.+?)\1(?!`)", re.I)
_HEREDOC = re.compile(r"""(?<!<)<<-?\s?\\?(['"]?)([\w.-]+)\1""")
_FINAL = re.compile(
    r"(?i)(?:^|(?<=[.!?] )|(?<=^Thought: ))[ \t*_#]{0,20}Final Answer"
    r"(?:[ \t*_]{0,9}[:\uff1a](?:\*\*|__)?|[ \t*_#]{0,9}$)"
)
_MARKED = re.compile(r"\*\*([^*]+)\*\*|`([^`]+)`|```\w*\n([^`]+)```|```([^`]+)```")
# It starts with a word, and has two more in lower case, or one and a stop.
_SENTENCE = re.compile(
    r"[(*_]{0,3}[A-Za-z'\u2019]+[,:*]{0,3}"
    r"(?:.* [a-z]{2,},? [a-z]{2,}\b.*|.* [a-z]{2,}\b.*[.!?:]\W{0,3})"
)
_MOST_WORDS = 8  # in an answer that a remark may follow


@dataclass(frozen=True)
class _Block:
    language: str
    body: str | None  # None if it is never closed


@dataclass(frozen=True)
class _Marker:
    """The words "Final Answer". A thought may use them too, but seldom `firm`ly: as it was told."""

    line: int
    found: re.Match[str]
    firm: bool


def parse(reply: str, cut: bool = False) -> Action | None:
    """The first action in a reply. Whatever follows it was written without seeing its result.

    Of a reply that was `cut` off, only a block that was closed counts.
    """
    reply = after_thinking(reply)
    if _is_call(reply):
        return None if cut else reply
    lines = reply.split("\n")
    # Before an answer, a block with no language is a quotation.
    answers = any(map(_FINAL.search, lines))
    for part in _parts(lines):
        if isinstance(part, _Marker):
            if part.firm:
                reply = "\n".join(lines[: part.line])
                break
        elif part.body is None:
            return None  # half a command is not run
        elif part.language in ("json", "") and _is_call(part.body):
            return part.body
        elif part.language in _SHELLS or not (part.language or answers):
            return {"tool": "bash", "args": {"command": part.body}}
    for name, arguments in text_calls.find(reply, cut=cut):
        with contextlib.suppress(ValueError, RecursionError):
            return {"tool": name, "args": json.loads(arguments)}
    answer = None if cut else _answer(lines)
    return None if answer is None else {"tool": "submit", "args": {"answer": answer}}


def final_answer(reply: str) -> str | None:
    """What follows "Final Answer:", where a line or a sentence starts with that."""
    return _answer(after_thinking(reply).split("\n"))


def unmarked(answer: str) -> str:
    """What is within the marks, if all but a full stop is in bold, backticks or a fence."""
    marked = _MARKED.fullmatch(answer.removesuffix("."))
    return marked[marked.lastindex or 0].strip() if marked else answer


def _parts(lines: Sequence[str]) -> Iterator[_Block | _Marker]:
    """The blocks, and the markers outside them."""
    place = 0
    while place < len(lines):
        line, place = lines[place].strip(), place + 1
        if found := _FINAL.search(lines[place - 1]):
            as_told = "Final Answer" in found[0] or "FINAL ANSWER" in found[0]
            alone = not lines[place - 1][found.end() :].strip()
            if found.start() == 0 or not alone or ":" in found[0]:
                yield _Marker(place - 1, found, found.start() == 0 and (as_told or alone))
        if whole := _ON_ONE_LINE.search(line):
            if whole[2] or whole[0] == line:  # else it is quoted in a sentence
                yield _Block((whole[2] or "").lower(), whole[3].strip())
        elif opens := _FENCE.fullmatch(line) or _OPENS_AFTER_TEXT.search(line):
            body, end = _block(lines, place, opens[1], [])
            if body is not None or opens[2] or opens[0] == line:
                yield _Block(opens[2].lower(), body)
                place = end
        elif opens := _OPENS_BEFORE_CODE.fullmatch(line):
            body, place = _block(lines, place, opens[1], [opens[3]])
            yield _Block(opens[2].lower(), body)


def _block(lines: Sequence[str], place: int, marks: str, body: list[str]) -> tuple[str | None, int]:
    """The text up to the closing fence, and the line after that. A block may hold others."""
    depth, delimiter = 1, _delimiter(body[0], lines, place) if body else None
    for number in range(place, len(lines)):
        line, bare = lines[number], lines[number].strip()
        if delimiter and bare.removesuffix(marks) != delimiter:
            body.append(line)
            continue
        if (fence := _FENCE.fullmatch(bare)) and fence[1] == marks:
            depth += 1 if fence[2] else -1
            if not depth:
                return "\n".join(body), number + 1
        elif depth == 1 and bare.endswith(marks) and bare.count(marks) == 1 and not fence:
            return "\n".join([*body, line.rstrip().removesuffix(marks)]), number + 1
        delimiter = _delimiter(line, lines, number + 1)
        body.append(line)
    return None, len(lines)


def _delimiter(line: str, lines: Sequence[str], place: int) -> str | None:
    """Of a here-document that `line` begins. `1 << n` begins none: no later line is `n`."""
    found = _HEREDOC.search(line)
    later = (one.strip().rstrip("`") for one in itertools.islice(lines, place, None))
    return found[2] if found and found[2] in later else None


def _answer(lines: Sequence[str]) -> str | None:
    """A model that gives two answers means the last, unless it has made up an observation."""
    markers = [part for part in _parts(lines) if isinstance(part, _Marker)]
    if not (markers := [one for one in markers if one.firm] or markers):
        return None
    later = range(markers[0].line, len(lines))
    end = next((n for n in later[1:] if lines[n].startswith("Observation:")), len(lines))
    marker = [one for one in markers if one.line < end][-1]
    first = lines[marker.line][marker.found.end() :]
    if marker.found[0].count("**") == 1:  # the whole line is bold
        first = "".join(first.rsplit("**", 1))
    answer = _without_remark("\n".join([first, *lines[marker.line + 1 : end]]).strip())
    return unmarked(answer)


def _without_remark(text: str) -> str:
    """Sentences after a short or a marked answer are no part of it. Other answers stay whole."""
    if marked := _MARKED.match(text):
        head, rest = marked[0], text[marked.end() :].removeprefix(".")
    else:
        head, _, rest = text.partition("\n")
        opens_more = head.rstrip().endswith(":") or re.match(r"#|```|[-*] |\d+[.)] ", head)
        if opens_more or len(head.split()) > _MOST_WORDS:
            return text
    remark = rest.lstrip("\n -").partition("\n")[0][:400]
    # A list has lines of one kind, so only a sentence's stop or a blank line sets a remark off.
    set_off = rest.startswith("\n") or remark.rstrip(" *)").endswith((".", "!", "?", ":"))
    return head.strip() if set_off and _SENTENCE.fullmatch(remark) else text


def _is_call(text: str) -> bool:
    return text.lstrip().startswith("{") and '"tool"' in text
