"""An export's rows as JSON Lines or as Parquet, written as they come."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import files, pieces

Row = dict[str, Any]  # for `pieces.streamed`
# A column's kind is str, int, float or bool; `object` for any JSON; [kind]; or {name: kind}.
Columns = dict[str, Any]


def is_parquet(path: Path) -> bool:
    """The name decides."""
    return path.suffix.lower() == ".parquet"


def write(rows: Iterable[Row], out: Path, columns: Columns) -> None:
    """The file appears only once it is whole. Only Parquet needs the `columns`."""
    with files.replacing(out) as file:
        if is_parquet(out):
            from harness.training import parquet  # Arrow is slow to import

            parquet.write(rows, file.buffer, columns)
        else:
            for row in rows:
                file.writelines(pieces.streamed(row))
                file.write("\n")
