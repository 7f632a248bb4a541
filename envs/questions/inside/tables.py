"""Verifiers of whole tables and JSON documents."""

from __future__ import annotations

import csv
import io
import re

from ...common.inside.errors import Unreadable
from ...common.inside.files import read_text
from .common import judged, number, parse_json, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result

    Row = dict[str, Any]


def parse_table(text: str, name: str, key: str = "") -> list[Row]:
    """CSV, TSV, a Markdown table, or JSON: a list of objects, or {the `key` column: object}."""
    if text.lstrip()[:1] in ("[", "{"):
        rows = parse_json(text, name)
        if (
            isinstance(rows, dict)
            and len(rows) == 1
            and isinstance(next(iter(rows.values())), list)
        ):
            (rows,) = rows.values()
        elif isinstance(rows, dict) and key and all(isinstance(r, dict) for r in rows.values()):
            rows = [{key: label} | row for label, row in rows.items()]
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise Unreadable(f"{name} is not a list of objects")
        return [{_plain(column): value for column, value in row.items()} for row in rows]
    lines = _lines(text)
    separator = max(",\t;|", key=lines[0].count) if lines else ","
    try:
        reader = csv.reader(
            io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True
        )
        header, *body = [*reader] or [[]]
    except csv.Error as error:
        raise Unreadable(f"{name} is not a table: {error}") from None
    header = [_plain(column) for column in header]
    if len({*header} - {""}) < sum(map(bool, header)):
        raise Unreadable(f"{name} has two columns of one name")
    if any(any(cell.strip() for cell in row[len(header) :]) for row in body):
        raise Unreadable(f"a row of {name} is longer than its header")
    padding = [""] * len(header)
    return [dict(zip(header, row + padding, strict=False)) for row in body]


def _lines(text: str) -> list[str]:
    """Without empty rows, rules, comments, a code fence or Excel's `sep=`."""
    lines = [line for line in text.split("\n") if line.strip(' \t,;|:-"')]
    if bars := [line.strip().strip("|") for line in lines if line.lstrip().startswith("|")]:
        return bars
    rows = [line for line in lines if not line.startswith(("#", "```", "sep="))]
    above = lines[: lines.index(rows[0])] if rows else []
    if above and any(number(cell) is not None for cell in re.split("[,;\t]", rows[0])):
        rows.insert(0, above[-1].lstrip("# "))  # numpy writes the header as a comment
    return rows


def _plain(value: Any) -> str:
    return " ".join(str("" if value is None else value).casefold().split())


def _equal(found: Any, expected: Any, tolerance: float) -> bool:
    if (wanted := number(expected)) is not None:
        return (value := number(found)) is not None and within(value, wanted, tolerance)
    if isinstance(expected, str) and _plain(expected) not in ("true", "false"):
        # Case matters: Co is not CO.
        return str("" if found is None else found).split() == expected.split()
    return _plain(found) == _plain(expected)


def table_rows(
    submission: Submission,
    *,
    filename: str,
    rows: list[dict[str, Any]] | None = None,
    target: str | None = None,
    key: str = "",
    tolerance: float | dict[str, float] = 0,
    ordered: bool = False,
    anywhere: bool,
) -> Result:
    """Exactly these rows, in the columns that they name. Other columns are free."""
    expected = parse_table(target, "the target", key) if target is not None else rows or []
    expected = [{_plain(column): value for column, value in row.items()} for row in expected]
    found = parse_table(read_text(submission, filename, anywhere), filename, key)
    if len(found) != len(expected):
        return judged(False, f"the number of rows in {filename}", len(found), len(expected))
    named = tolerance if isinstance(tolerance, dict) else {}
    slack = {_plain(column): value for column, value in named.items()}
    default = 0 if isinstance(tolerance, dict) else tolerance

    def fits(row: Row, wanted: Row) -> bool:
        return all(
            column in row
            and _equal(row[column], value, slack.get(column, default * (column != _plain(key))))
            for column, value in wanted.items()
        )

    options = [
        [j for j in ([i] if ordered else range(len(found))) if fits(found[j], wanted)]
        for i, wanted in enumerate(expected)
    ]
    if (lacking := _unpaired(options)) is not None:
        return judged(False, f"a row of {filename}", found[:20], expected[lacking])
    return True, f"{filename} is right", {"rows": len(found)}


def _unpaired(options: list[list[int]]) -> int | None:
    """Give each entry one of its options, none twice. Returns an entry that has to go without."""
    owners: dict[int, int] = {}

    def place(entry: int, tried: set[int]) -> bool:
        for option in sorted(options[entry], key=owners.__contains__):
            if option not in tried:
                tried.add(option)
                if option not in owners or place(owners[option], tried):
                    owners[option] = entry
                    return True
        return False

    return next((entry for entry in range(len(options)) if not place(entry, set())), None)


def json_equals(
    submission: Submission,
    *,
    filename: str,
    expected: Any = None,
    target: str | None = None,
    tolerance: float | dict[str, float] = 0,
    ordered: bool = True,
    extra_keys: bool = True,
    anywhere: bool,
) -> Result:
    """The document holds these values. A tolerance by name holds for all below that key."""
    expected = expected if target is None else parse_json(target, "the target")
    named = tolerance if isinstance(tolerance, dict) else {}

    def differs(found: Any, wanted: Any, where: str, slack: float) -> tuple[str, Any, Any] | None:
        if isinstance(wanted, dict) and isinstance(found, dict):
            if wanted.keys() <= found.keys() and (extra_keys or len(found) == len(wanted)):
                inner = (
                    differs(found[k], one, f"{where}.{k}", named.get(k, slack))
                    for k, one in wanted.items()
                )
                return next(filter(None, inner), None)
        elif isinstance(wanted, list) and isinstance(found, list):
            places = range(len(found))
            if len(found) == len(wanted):
                options = [
                    [j for j in ([i] if ordered else places) if not differs(found[j], w, "", slack)]
                    for i, w in enumerate(wanted)
                ]
                if _unpaired(options) is None:
                    return None
        elif not isinstance(wanted, list | dict) and _equal(found, wanted, slack):
            return None
        return where, found, wanted

    document = parse_json(read_text(submission, filename, anywhere), filename)
    slack = 0 if isinstance(tolerance, dict) else tolerance
    if problem := differs(document, expected, "", slack):
        return judged(False, f"{problem[0][1:] or 'the top'} of {filename}", *problem[1:])
    return True, f"{filename} is right", None
