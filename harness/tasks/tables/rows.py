"""Find the question, the answer and the other parts of each record, whatever they are called."""

import dataclasses
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from harness.errors import UsageError
from harness.messages import suggest
from harness.tasks.tables.files import Record
from harness.tasks.task import Grader

# {part: its usual names}. An earlier group wins, and two names of one group are ambiguous.
COLUMNS = {
    "question": ("question questions", "problem prompt query instruction input", "task q"),
    "answer": (
        "answer answers final_answer correct_answer answer_key",
        "target expected expected_answer expected_output reference reference_answer ground_truth "
        "gold gold_answer ideal",
        "solution output label a",
    ),
    "id": ("id", "task_id question_id unique_id", "uid qid"),
    "context": ("context passage",),
    "choices": ("choices options",),
    "verify": ("verify verifier",),
    "tolerance": ("tolerance",),
    "unit": ("unit units",),
    "domain": ("domain", "subject", "category", "topic"),
    "difficulty": ("difficulty", "level"),
    "tags": ("tags",),
}
_ALTERNATIVES = ("answers", "target", "ideal")  # where a list means that any of it is right
_NAMED = ("question", "answer", "id", "context", "choices")


class BadRow(ValueError):
    """Why a row cannot be a task. The caller adds its place."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table. docs/reference/tables.md describes each option."""

    question: str | None = None  # these five name a column
    answer: str | None = None
    id: str | None = None
    context: str | None = None
    choices: str | None = None
    verify: str | Grader | None = None  # these three hold where a row has no cell of its own
    tolerance: float | str | None = None
    unit: str | None = None
    decimal: str | None = None  # "point" or "comma"
    first_choice: int | str | None = None  # 0 or 1
    image: str = "shell"
    name: str | None = None  # what the ids start with

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Layout":
        """Raises UsageError for an option that is unknown, or has no such value."""
        known = [one.name for one in dataclasses.fields(cls)]
        for name in options.keys() - known:
            hint = suggest(name, known) or f" It has {', '.join(known)}."
            raise UsageError(f"A table has no option {name!r}.{hint}")
        for name, allowed in (("decimal", ("point", "comma")), ("first_choice", ("0", "1"))):
            if (given := options.get(name)) is not None and str(given) not in allowed:
                raise UsageError(f"A table's {name} is {' or '.join(allowed)}, not {given!r}.")
        return cls(**options)

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether these are the names of a table's columns."""
        return all(self._candidates(part, names) for part in ("question", "answer"))

    def columns(self, names: Sequence[str]) -> dict[str, str]:
        """{part: its column}. Raises BadRow if one that is needed is absent or ambiguous."""
        found, listed = {}, ", ".join(names[:20])
        for part in COLUMNS:
            named, fitting = part in _NAMED and getattr(self, part), self._candidates(part, names)
            if len(fitting) > 1 and part in _NAMED:
                both = " and ".join(map(repr, fitting))
                raise BadRow(f"{both} could each be the {part}: choose with {part}=COLUMN")
            if fitting:
                found[part] = fitting[0]
            elif named:
                raise BadRow(f"there is no column {named!r} among {listed}")
            elif part in ("question", "answer"):
                raise BadRow(f"none of {listed} is the {part}: name it with {part}=COLUMN")
        return found

    def _candidates(self, part: str, names: Sequence[str]) -> list[str]:
        if named := part in _NAMED and getattr(self, part):
            return [named] if named in names else [n for n in names if _plain(n) == _plain(named)]
        taken = {_plain(getattr(self, one) or "") for one in _NAMED}
        taken |= {"a"} if _lettered(names) else set()
        for group in COLUMNS[part]:
            wanted = set(map(_plain, group.split())) - taken
            if found := [name for name in names if _plain(name) in wanted]:
                return found
        return []


@dataclass(frozen=True, kw_only=True)
class Row:
    """One question. Its values are text, or the numbers, lists and dicts that JSON has."""

    place: str
    id: str
    question: str
    answer: Any
    any_of: bool  # whether a list of answers holds alternatives
    choices: dict[str, str]  # {letter: text}
    verify: str | Grader | None
    tolerance: Any
    unit: str
    labels: dict[str, Any]


def rows_of(records: Iterable[Record], layout: Layout) -> Iterator[Row | Record]:
    """A row for each record that is not empty, or else the record with its problem."""
    known: dict[tuple[str, ...], dict[str, str]] = {}
    places: dict[str, str] = {}
    filled = (one for one in records if one.problem or not _is_blank(one.cells))
    for number, record in enumerate(filled, 1):
        try:
            if record.problem or not isinstance(record.cells, Mapping):
                raise BadRow(record.problem or "it is no object with a question and an answer")
            cells = {str(name): _value(value) for name, value in record.cells.items()}
            if (names := tuple(cells)) not in known:
                known[names] = layout.columns(names)
            row = _row(record.place, number, cells, known[names], layout)
            if (first := places.setdefault(row.id, row.place)) != row.place:
                raise BadRow(f"its id {row.id} is also that of {first}")
            yield row
        except BadRow as problem:
            yield record._replace(problem=str(problem))


def _row(
    place: str, number: int, cells: dict[str, Any], columns: dict[str, str], layout: Layout
) -> Row:
    parts = {part: cells[name] for part, name in columns.items() if not _is_blank(cells[name])}
    for part in ("question", "answer"):
        if part not in parts:
            raise BadRow(f"its {part} is empty")
    given = re.sub(r"[^\w.-]+", "-", str(parts.get("id", number))).strip(".-")[:150]
    answer = parts["answer"]
    if isinstance(answer, dict) and "text" in answer:  # as SQuAD has it
        answer = answer["text"]
    labels: dict[str, Any] = {k: str(parts[k]) for k in ("domain", "difficulty") if k in parts}
    if tags := parts.get("tags"):
        tags = tags if isinstance(tags, list) else str(tags).split(",")
        labels["tags"] = [str(tag).strip() for tag in tags]
    return Row(
        place=place,
        id=given if re.search(r"[^\W\d]", given) else f"{layout.name or 'row'}-{given or number}",
        question="\n\n".join(_text(parts[k]) for k in ("context", "question") if k in parts),
        answer=answer,
        any_of=_plain(columns["answer"]) in _ALTERNATIVES,
        choices=_choices(parts.get("choices"), cells),
        verify=parts.get("verify", layout.verify),
        tolerance=parts.get("tolerance", layout.tolerance),
        unit=str(parts.get("unit", layout.unit or "")),
        labels=labels,
    )


def _choices(given: Any, cells: dict[str, Any]) -> dict[str, str]:
    if given is None:
        given = {name[-1]: cells[name] for name in _lettered(list(cells))}
    if isinstance(given, dict) and {"label", "text"} <= given.keys():  # as ARC has them
        given = dict(zip(given["label"], given["text"], strict=False))
    if isinstance(given, list) and len(given) <= len(string.ascii_uppercase):
        given = dict(zip(string.ascii_uppercase, given, strict=False))
    if not isinstance(given, dict):
        raise BadRow("its choices must be a list of up to 26, or the columns A, B, C and so on")
    return {str(key).upper(): str(text) for key, text in given.items() if not _is_blank(text)}


def _lettered(names: Sequence[str]) -> list[str]:
    """The columns A, B and so on, or option_a, option_b and so on."""
    by_letter = {re.sub("^(option|choice)", "", _plain(name)): name for name in names}
    count = next((n for n, c in enumerate(string.ascii_lowercase) if c not in by_letter), 26)
    return [by_letter[letter] for letter in string.ascii_lowercase[:count] if count > 1]


def _text(value: Any) -> str:
    """A chat's messages become its paragraphs."""
    if isinstance(value, list):
        return "\n\n".join(map(_text, value))
    if isinstance(value, dict) and not isinstance(value := value.get("content"), str):
        raise BadRow("its question is neither text nor a list of messages")
    return str(value)


def _value(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell  # numpy's
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)  # a workbook, or a column with a gap, makes floats of whole numbers
    if isinstance(cell, tuple | list):
        return [_value(one) for one in cell]
    return cell.strip() if isinstance(cell, str) else cell


def _is_blank(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_blank(_value(one)) for one in value.values())
    if isinstance(value, float | Decimal):
        return value != value  # NaN, which is how pandas marks a gap
    return value is None or (isinstance(value, str | list) and not value)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
