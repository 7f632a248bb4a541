"""An export's rows as JSON Lines or as Parquet, written as they come."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from harness import files, pieces
from harness.errors import UsageError

Row = dict[str, Any]  # for `pieces.streamed`, and fit to be streamed more than once
# A column's kind is str, int, float or bool; `object` for any JSON; [kind]; or {name: kind}.
Columns = dict[str, Any]

_ROW_GROUP_BYTES = 16 << 20  # of JSON, which bounds what is in memory


def is_parquet(path: Path) -> bool:
    """The name decides."""
    return path.suffix.lower() == ".parquet"


def write(rows: Iterable[Row], out: Path, columns: Columns) -> None:
    """The file appears only once it is whole. Only Parquet needs the `columns`."""
    with files.replacing(out) as file:
        if is_parquet(out):
            _write_parquet(rows, file.buffer, columns)
        else:
            for row in rows:
                file.writelines(pieces.streamed(row))
                file.write("\n")


def _write_parquet(rows: Iterable[Row], file: BinaryIO, columns: Columns) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def arrow(kind: Any, for_json: Any) -> Any:
        if isinstance(kind, dict):
            return pa.struct({name: arrow(inner, for_json) for name, inner in kind.items()})
        if isinstance(kind, list):
            return pa.list_(arrow(kind[0], for_json))
        simple = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
        return simple.get(kind, for_json)

    # Arrow builds nested JSON values only as strings, which are then cast.
    as_text, schema = (pa.schema(arrow(columns, one)) for one in (pa.string(), pa.json_()))
    lean = {"use_dictionary": False, "write_statistics": False}  # each would copy the values
    with pq.ParquetWriter(file, schema, compression="zstd", **lean) as writer:
        for batch in _batches(rows):
            try:
                table = pa.Table.from_pylist([_encoded(row, columns) for row in batch], as_text)
            except OverflowError:
                raise UsageError("A seed is too large for Parquet: write JSON Lines.") from None
            writer.write_table(table.cast(schema))


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + sum(map(len, pieces.streamed(row)))) >= _ROW_GROUP_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encoded(value: Any, kind: Any) -> Any:
    while callable(value):
        value = value()
    if value is None or kind in (int, float, bool, [int], [float]):
        return pieces.plain(value) if isinstance(value, pieces.Runs) else value
    if isinstance(kind, dict):
        return {name: _encoded(value.get(name), inner) for name, inner in kind.items()}
    if isinstance(kind, list):
        return [_encoded(one, kind[0]) for one in value]
    if kind is str:
        return value.encode(errors="replace").decode()
    return "".join(pieces.streamed(value))
