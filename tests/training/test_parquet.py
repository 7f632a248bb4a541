"""What the Parquet writer keeps and refuses. test_exports.py compares it with JSON Lines."""

import tempfile
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import pieces
from harness.errors import UsageError
from harness.training import parquet, writers


def test_nulls_and_empty_lists_stay_apart_at_every_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_LOOSE_VALUES", 2)
    columns = {"a": [{"ids": [int], "json": [object], "text": str}], "b": {"json": object}}
    full = {"ids": lambda: pieces.Runs([[1, 2], [3, None]]), "json": ["é", None], "text": "\ud800é"}
    rows = [{}, {"a": [], "b": {}}, {"a": [None, {"ids": [], "text": ""}, full], "b": {"json": 0}}]
    writers.write(rows, out := tmp_path / "x.parquet", columns)
    empty = {"ids": [], "json": None, "text": ""}
    full = {"ids": [1, 2, 3, None], "json": ['"\\u00e9"', None], "text": "?é"}
    assert pq.read_table(out).to_pylist() == [
        {"a": None, "b": None},
        {"a": [], "b": {"json": None}},
        {"a": [None, empty, full], "b": {"json": "0"}},
    ]


def test_a_large_row_reaches_arrow_without_being_in_memory(tmp_path, monkeypatch):
    held, write, part = [], pq.ParquetWriter.write_table, "x" * 100_000
    writers.write([{"a": 1}], out := tmp_path / "x.parquet", {"a": object})  # for the imports

    def watched(writer, table):
        held.append(pa.total_allocated_bytes() - before + tracemalloc.get_traced_memory()[1])
        write(writer, table)

    monkeypatch.setattr(pq.ParquetWriter, "write_table", watched)
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        writers.write([{"a": iter([part] * 200)}], out, {"a": object})
    finally:
        tracemalloc.stop()
    assert held[0] < 5_000_000
    assert pq.read_table(out).to_pylist() == [{"a": "[" + ", ".join([f'"{part}"'] * 200) + "]"}]


@pytest.mark.parametrize(
    ("row", "cause"), [({"seed": 1 << 63}, "A seed is too large"), ({"a": "x" * 99}, "A row has")]
)
def test_what_parquet_cannot_hold_is_refused(tmp_path, monkeypatch, row, cause):
    monkeypatch.setattr(parquet, "_MOST_BYTES", 100)
    with pytest.raises(UsageError, match=cause):
        writers.write([row], tmp_path / "x.parquet", {"seed": int, "a": object})
    assert not list(tmp_path.iterdir())


def test_a_full_temporary_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "w+b"))  # noqa: SIM115
    with pytest.raises(UsageError, match=r"No space left on device\. Set TMPDIR"):
        writers.write([{"a": 1}], tmp_path / "x.parquet", {"a": object})
