"""Read a CSV file of formulas and numbers, as programs and spreadsheets save it."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

MAX_BYTES = 32 << 20
MAX_ROWS, MAX_LINE, MAX_COLUMNS = 100_000, 100_000, 2000
_HEADER_WITHIN = 20  # lines, since a title may stand above it


def _name(cell: str) -> str:
    """`# E form (eV/atom)` is e_form."""
    words = re.sub(r"[(\[]ev/atom[)\]]$", "", cell.lower().strip(" \t#"))
    return "_".join(words.replace("-", " ").split())


def _plain(cell: str) -> str:
    """With subscripts, full-width digits and the minus sign as ASCII."""
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip()


def _number(cell: str) -> float | None:
    """A comma is a decimal one, since no energy in eV/atom reaches a thousand."""
    try:
        value = float(_plain(cell).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _records(lines: list[str], path: str) -> Iterator[tuple[int, list[str]]]:
    """The header and each row that is not empty, with their line numbers."""
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in sorted(",;\t|", key=line.count, reverse=True):
            if "formula" in map(_name, next(csv.reader([line], delimiter=separator), [])):
                reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
                for cells in reader:
                    if any(map(str.strip, cells)):
                        yield start + reader.line_num, cells
                return
    raise ValueError(f"{path} has no header with the column formula")


def _columns(header: list[str], path: str, needed: Sequence[str], extra: bool) -> dict[str, int]:
    names = list(map(_name, header[: MAX_COLUMNS + 1]))
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"{path} has over {MAX_COLUMNS} columns")
    # A column with no name is the index that pandas writes.
    wanted = ["formula", *needed, *(name for name in names if extra and name)]
    for name in wanted:
        if names.count(name) != 1:
            raise ValueError(f"{path} has {names.count(name)} columns named {name[:40]}, not 1")
    return {name: names.index(name) for name in wanted}


def rows_of(
    data: bytes, path: str, needed: Sequence[str], extra: bool = False
) -> list[dict[str, Any]]:
    """The formula and the `needed` columns, which must be finite numbers. Else a ValueError.

    With `extra` the other columns come too, with None for what is not a number.
    """
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES >> 20} MiB")
    lines = data.decode(json.detect_encoding(data), "replace").splitlines()
    if len(lines) > MAX_ROWS:
        raise ValueError(f"{path} has over {MAX_ROWS} lines")
    if max(map(len, lines), default=0) > MAX_LINE:
        raise ValueError(f"{path} has a line of over {MAX_LINE} characters")
    try:
        rows = list(_rows(_records(lines, path), path, needed, extra))
    except csv.Error as error:
        raise ValueError(f"{path} is not CSV: {error}") from None
    if not rows:
        raise ValueError(f"{path} has no rows")
    return rows


def _rows(
    records: Iterator[tuple[int, list[str]]], path: str, needed: Sequence[str], extra: bool
) -> Iterator[dict[str, Any]]:
    _, header = next(records)
    places = _columns(header, path, needed, extra)
    for line, cells in records:
        if cells[0].startswith(("#", "```")):
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise ValueError(f"line {line} of {path} has more cells than its header")
        cells += [""] * (len(header) - len(cells))
        row: dict[str, Any] = {name: _number(cells[at]) for name, at in places.items()}
        for name in needed:
            if row[name] is None:
                cell = cells[places[name]][:40]
                raise ValueError(f"line {line} of {path}: {name} is {cell!r}, not a finite number")
        yield row | {"formula": _plain(cells[places["formula"]])}
