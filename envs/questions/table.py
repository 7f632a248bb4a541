"""Turn the rows of a table into tasks, each of which checks one final answer."""

import functools
import json
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from harness import Env, Judged, Secret, Task
from harness.messages import suggest
from harness.tasks.tables.rows import BadRow, Layout, Row

from ..common.inside import notation, texts
from . import parameters
from .criteria import JUDGE, asked_in
from .inside.rows import grade

Check = tuple[str, dict[str, Any]]  # a verifier's name and parameters

_NUMERIC = ("answer_number", "answer_quantity", "numerical_range")
_TEXTUAL = ("answer_equals", "exact_match")
VERIFIERS = (*_NUMERIC, *_TEXTUAL, "contains_all", "answer_json", JUDGE)
_NUMBER = re.compile(
    r"(?P<sign>[-+]?)(?P<digits>(?:\d[\d.,]*)?\d\.?|[.,]\d+)(?P<power>[eE][-+]?\d{1,3})?"
    r"(?: +(?P<unit>\S.*)|(?P<close>%|°[CF]?|[^\W\d]{2}\S*|Å))?"
)
_GROUPED = r"[1-9]\d{{0,2}}(?:\{0}\d{{3}})+(?:\{1}\d+)?"  # with {0} between thousands
_NO_VALUE = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)|nan")
_MOST_ROUNDING = 0.05  # of the answer, or 0.1 would accept 0.149


def maker(rows: Sequence[Row], layout: Layout, semicolons: bool) -> Callable[[Row], Task]:
    """How to make each of these rows a task. That raises BadRow for one that cannot be."""
    cells = [one for row in rows for one in (row.answer, row.tolerance) if isinstance(one, str)]
    mark = {"point": ".", "comma": ","}.get(layout.decimal or "") or _mark(cells, semicolons)
    first = _first_choice(rows) if layout.first_choice is None else int(layout.first_choice)
    return functools.partial(_task, mark=mark, first=first, image=layout.image)


def _mark(cells: list[str], semicolons: bool) -> str | None:
    """The decimal mark, by the numbers that can be read in only one way. None if they disagree."""
    numbers = [found["digits"] for text in cells if (found := _NUMBER.fullmatch(text))]
    marks = {marks[0] for one in numbers if len(marks := _marks_for(one)) == 1}
    return marks.pop() if len(marks) == 1 else None if marks or semicolons else "."


def _marks_for(digits: str) -> list[str]:
    """The decimal marks with which these digits are a number."""
    return [
        mark
        for mark, other in (".,", ",.")
        if re.fullmatch(rf"\d*\{mark}?\d*|{_GROUPED.format(other, mark)}", digits)
    ]


def _first_choice(rows: Sequence[Row]) -> int | None:
    """Whether choices are counted from 0 or from 1, if the answers show it."""
    seen = [(str(row.answer), len(row.choices)) for row in rows if row.choices]
    if any(answer == "0" for answer, _ in seen):
        return 0
    return 1 if any(answer == str(count) for answer, count in seen) else None


def _task(row: Row, mark: str | None, first: int | None, image: str) -> Task:
    prompt, verify = row.question, row.verify
    if isinstance(verify, str) and (verify := verify.lower()) not in VERIFIERS:
        hint = suggest(verify, VERIFIERS) or f" Choose from {', '.join(VERIFIERS)}."
        raise BadRow(f"there is no verifier {verify!r} for a table.{hint[:-1]}")
    answers = [_letter(row, first)] if row.choices else _answers(row, verify)
    said = _said(answers[0])
    if row.choices:
        prompt += "\n\n" + "\n".join(f"{key}. {text}" for key, text in row.choices.items())
        prompt += "\n\nAnswer with the label of one choice."
    elif row.unit:
        prompt += f"\n\nGive the answer in {row.unit}."
    grading: dict[str, Any]
    if callable(verify):
        grading = {"grader": verify, "reference": answers[0] if row.choices else _data(row.answer)}
    elif verify == JUDGE:
        notes = "Reference: " + " or ".join(f"{_said(one)} {row.unit}".strip() for one in answers)
        criterion = "The final answer agrees with the reference, and offers no alternative to it."
        grading = {"judged": [Judged(name="answer", criterion=criterion, notes=notes)]}
    elif row.choices:
        grading = {"grader": grade, "reference": [("choice", {"value": said, "of": row.choices})]}
    else:
        checks = [check for one in answers for check in _checks(one, row, verify, mark)]
        grading = {"grader": grade, "reference": checks}
        if checks[0][0] in _NUMERIC:  # as it was read, for the reader knows no decimal comma
            given = checks[0][1]
            said = f"{given['value']!r} {given.get('unit') or ''}".strip()
            if given.get("unit") == "%" and not row.unit:  # or 0.125 would be a fair answer too
                prompt += "\n\nGive the answer in percent."
    # A question may well hold its answer's number or word, as "What is 7 times 1?" does.
    secret = Secret(solution=functools.partial(_submit, said), answers=(), **grading)
    return Task(id=row.id, prompt=prompt, image=image, labels=row.labels, secret=secret)


def _submit(answer: str, env: Env) -> None:
    env.step({"tool": "submit", "args": {"answer": answer}})


def _data(value: Any) -> Any:
    """Without Decimals and dates."""
    plain = json.dumps(value, default=lambda one: float(one) if type(one) is Decimal else str(one))
    return json.loads(plain)


def _said(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        return json.dumps(_data(value), ensure_ascii=False)
    return str(value)


def _answers(row: Row, verify: Any) -> list[Any]:
    """Those that are right, each by itself."""
    answer = row.answer
    if isinstance(answer, str) and (worked := re.search(r"\n#### *(\S.*)$", answer)):
        return [worked[1]]  # as GSM8K has it, after the working
    if (
        not isinstance(answer, list)
        or callable(verify)
        or verify in ("contains_all", "answer_json")
    ):
        return [answer]
    if not answer:
        raise BadRow("its answer is empty")
    if not (row.any_of or verify or len(answer) == 1):
        raise BadRow(
            "its answer is a list: set verify to answer_equals if any item is right, to "
            "contains_all if all are needed, or to answer_json"
        )
    return answer


def _letter(row: Row, first: int | None) -> str:
    """The label of the right choice. An answer may be that, the choice's text or its place."""
    given, labels = str(row.answer), list(row.choices)
    named = [key for key, text in row.choices.items() if text.casefold() == given.casefold()]
    if (label := given.strip("().").upper()) in labels:
        return label
    if len(named) == 1 and not isinstance(row.answer, int):
        return named[0]
    if not re.fullmatch(r"\d\d?", given):
        raise BadRow("its answer does not name one of its choices")
    if first is None:
        raise BadRow(f"choice {given} may be counted from 0 or 1: set first_choice to either")
    if not 0 <= int(given) - first < len(labels):
        raise BadRow(f"it has no choice {given}, counting from {first}")
    return labels[int(given) - first]


def _checks(answer: Any, row: Row, verify: str | None, mark: str | None) -> list[Check]:
    if verify == "answer_json" or isinstance(answer, dict):
        try:
            document = json.loads(answer) if isinstance(answer, str) else _data(answer)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, list | dict):
            raise BadRow("its answer is no JSON list or object")
        return [("answer_json", {"value": document})]
    if verify == "contains_all":
        items = answer if isinstance(answer, list) else str(answer).split(",")
        return [(verify, {"value": [text for one in items if (text := str(one).strip())]})]
    said = _said(answer)
    if _NO_VALUE.fullmatch(said):
        raise BadRow(f"its answer is {said}, which is how a program marks a missing value")
    if isinstance(answer, str):  # as in $1,200, $5$ and \boxed{5}
        answer = re.sub("^[$€£]", "", texts.bare(answer))
    if verify not in _TEXTUAL and (found := _number(answer, mark, bool(verify))):
        return [_numeric(*found, row, verify or "answer_number", mark)]
    if verify in _NUMERIC:
        raise BadRow(f"{verify} needs a number, and its answer is {said[:60]!r}")
    words = [said, {"true": "yes", "false": "no"}.get(said.lower())]
    checks: list[Check] = [(verify or "answer_equals", {"value": one}) for one in words if one]
    if not verify and (parts := re.fullmatch(r"(-?\d{1,9})/([1-9]\d{0,8})", notation.plain(said))):
        value = int(parts[1]) / int(parts[2])
        checks.append(("answer_number", {"value": value, "tolerance": 1e-3 * abs(value)}))
    return checks


def _number(value: Any, mark: str | None, asked: bool = True) -> tuple[Decimal, str] | None:
    """The number and its unit. Unless one is `asked` for, 007 and 2 apples are text."""
    if isinstance(value, int | float | Decimal):
        text, mark = str(value), "."
    else:
        text = re.sub(r"(?<=\d)[ \xa0\u202f'](?=\d{3}\b)", "", str(value).replace("\u2212", "-"))
    if not (found := _NUMBER.fullmatch(text.replace("\xa0", " "))):
        return None
    digits, unit = found["digits"], found["unit"] or found["close"] or ""
    marks = _marks_for(digits)
    if not marks or (unit and not parameters.is_unit(unit)):
        return None
    if not asked and (re.match(r"0\d", digits) or (digits.isdigit() and len(digits) > 15)):
        return None
    if len(marks) > 1 and not mark and not digits.isdigit():
        raise BadRow(f"{digits} can be read in two ways: set decimal to point or comma")
    mark = marks[0] if len(marks) == 1 else mark or "."
    digits = digits.replace("." if mark == "," else ",", "").replace(",", ".")
    number = Decimal(found["sign"] + digits + (found["power"] or ""))
    return (number, notation.plain(unit)) if math.isfinite(number) else None


def _numeric(number: Decimal, unit: str, row: Row, verify: str, mark: str | None) -> Check:
    value, last = float(number), int(number.as_tuple().exponent)
    # By default, whatever rounds to the digits that are given. A whole number is exact.
    tolerance = min(0.5 * 10.0**last, _MOST_ROUNDING * abs(value)) if last else 0.0
    tolerance = max(tolerance, 1e-12 * abs(value)) if last else 0.0
    unit = unit or (row.unit if parameters.is_unit(row.unit) else "")
    if row.tolerance is not None:
        stated = _number(row.tolerance, mark)
        if not stated or stated[0] < 0 or stated[1] not in ("", "%", unit):
            raise BadRow(f"the tolerance {row.tolerance} is no number, such as 0.01 or 2%")
        tolerance = float(stated[0]) * (abs(value) / 100 if stated[1] == "%" != unit else 1)
    given: dict[str, Any] = {"value": int(number) if not last else value, "tolerance": tolerance}
    if verify == "answer_quantity" and not unit:
        raise BadRow("answer_quantity needs a unit, in the answer or in a column `unit`")
    if verify != "numerical_range":
        given |= {"about": asked_in(row.question)} | ({"unit": unit} if unit else {})
    return verify, given
