"""Read a table's file into records, as programs and spreadsheets really save it."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.messages import one_line

NAME = re.compile(r"(?i)\.((csv|tsv|jsonl|ndjson|json)(\.gz)?|parquet|xlsx|ods)$")
MAX_BYTES = 256 << 20
_TITLE_ROWS = 50

IsHeader = Callable[[Sequence[str]], bool]


class Record(NamedTuple):
    """One row as {column: value}, or else as the reason why it cannot be read."""

    place: str  # such as "line 7"
    cells: Any
    problem: str = ""


def read(path: Path, is_header: IsHeader) -> tuple[Iterable[Record], bool]:
    """The records, and whether semicolons part them, as they do where 1,5 is a number."""
    kind = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES >> 20} MiB: split it.")
    if kind in ("parquet", "xlsx", "ods"):
        try:
            return list(_parquet(data) if kind == "parquet" else _sheet(data, is_header)), False
        except Exception as error:  # each library has kinds of its own
            raise UsageError(one_line(f"Cannot read {path}: {error}")) from None
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line} of {path} is not UTF-8: save it as UTF-8.") from None
    return _csv(text, is_header) if kind in ("csv", "tsv") else (_json(text), False)


def _parquet(data: bytes) -> Iterator[Record]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if sum(group.total_byte_size for group in groups) > MAX_BYTES:
        raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB: split it.")
    return (Record(f"row {n}", row) for n, row in enumerate(file.read().to_pylist(), 1))


def _sheet(data: bytes, is_header: IsHeader) -> Iterator[Record]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    grids = {
        name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }
    starts = {name: _header_in(grid, is_header) for name, grid in grids.items()}
    if len(names := [name for name, start in starts.items() if start is not None]) > 1:
        raise ValueError(f"the sheets {' and '.join(names[:2])} both hold questions: keep one.")
    name = (names or book.sheet_names)[0]
    rows: list[tuple[str, Any]] = [(f"row {n}", row) for n, row in enumerate(grids[name], 1)]
    return _under_header(rows[starts[name] or 0 :])


def _header_in(grid: Sequence[Sequence[Any]], is_header: IsHeader) -> int | None:
    rows = enumerate(grid[:_TITLE_ROWS])
    return next((at for at, row in rows if is_header([str(cell) for cell in row])), None)


def _csv(text: str, is_header: IsHeader) -> tuple[Iterator[Record], bool]:
    """The separator is whichever makes a header of some line. Lines above that are a title."""
    lines = io.StringIO(text).readlines()
    grids = {
        mark: [_first_row(line[:10_000], mark) for line in lines[:_TITLE_ROWS]] for mark in ",;\t|"
    }
    found = [
        (start, -len(grid[start]), mark)
        for mark, grid in grids.items()
        if (start := _header_in(grid, is_header)) is not None
    ]
    # With no header, the first of the widest lines is what an error should show.
    widest = ((-len(row), at, mark) for mark, grid in grids.items() for at, row in enumerate(grid))
    if found:
        start, _, mark = min(found)
    else:
        _, start, mark = min((one for one in widest if one[1] < 5), default=(0, 0, ","))
    return _under_header(_csv_rows(lines, start, mark)), mark == ";"


def _first_row(line: str, mark: str) -> list[str]:
    return next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])


def _csv_rows(lines: list[str], start: int, mark: str) -> Iterator[tuple[str, list[str] | str]]:
    rows = csv.reader(lines[start:], delimiter=mark, skipinitialspace=True, strict=True)
    while True:
        place = f"line {start + rows.line_num + 1}"
        try:
            yield place, next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield place, f"its quotes are not in pairs, or a cell is too long ({error})"


def _under_header(rows: Iterable[tuple[str, Sequence[Any] | str]]) -> Iterator[Record]:
    header: list[str] = []
    for place, cells in rows:
        texts = [str(cell).strip() for cell in cells]
        if isinstance(cells, str):
            yield Record(place, None, cells)
        elif not any(texts) or (header and _names(texts) == _names(header)):  # of joined files
            continue
        elif not header:
            header = texts
            if twice := [name for name in header if name and header.count(name) > 1]:
                yield Record(place, None, f"two columns are named {twice[0]!r}")
        elif any(texts[max(at for at, name in enumerate(header) if name) + 1 :]):
            yield Record(place, None, "it has more cells than the header: put its text in quotes")
        else:
            padded = [*cells, *[""] * len(header)]
            yield Record(place, {name: padded[at] for at, name in enumerate(header) if name})


def _names(cells: list[str]) -> list[str]:
    """As columns are matched: whatever their case, spaces and underscores, or a byte order mark."""
    return [re.sub(r"[\s_\ufeff]", "", cell.casefold()) for cell in cells if cell]


def _json(text: str) -> Iterator[Record]:
    """A list, or objects in a row. Decimals keep their digits, which give the tolerance."""
    decoder, at, line = json.JSONDecoder(parse_float=Decimal), 0, 1
    filled = re.compile(r"[^\s\ufeff]")
    while start := filled.search(text, at):
        line += text.count("\n", at, start.start())
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            whole = text[start.start()] == "[" and not at
            at = len(text) if whole else text.find("\n", start.start()) + 1 or len(text)
            place = getattr(error, "lineno", line) if whole else line
            yield Record(f"line {place}", None, f"it is not JSON ({getattr(error, 'msg', error)})")
        else:
            if isinstance(value, list) and all(isinstance(one, dict) for one in value):
                yield from (Record(f"item {n}", one) for n, one in enumerate(value, 1))
            else:
                yield Record(f"line {line}", value)
        line += text.count("\n", start.start(), at)
