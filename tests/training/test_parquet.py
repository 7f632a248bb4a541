"""Our Parquet writer, against Arrow's reader."""

import json
import tracemalloc

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import UsageError, pieces
from harness.training import parquet, writers

PART = {"ids": [int], "odds": [float], "ok": bool, "names": [str]}
COLUMNS = {"n": int, "flags": [bool], "pair": {"x": float, "any": object}, "parts": [[PART]]}
SIMPLE = {int: st.integers(-(2**63), 2**63 - 1), float: st.floats(allow_nan=False)}
SIMPLE |= {bool: st.booleans(), str: st.text(), object: st.lists(st.text(), max_size=2)}


def values(kind):
    if isinstance(kind, dict):
        return st.fixed_dictionaries({name: st.none() | values(one) for name, one in kind.items()})
    if isinstance(kind, list):
        return st.lists(st.none() | values(kind[0]), max_size=3)
    return SIMPLE[kind]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(values(COLUMNS), max_size=4), st.sampled_from([20, 1 << 20]))
def test_any_rows_are_read_back(tmp_path_factory, rows, group_bytes):
    out = tmp_path_factory.getbasetemp() / "any.parquet"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "GROUP_BYTES", group_bytes)
        writers.write(rows, out, COLUMNS)
    read = pq.read_table(out).to_pylist()
    for pair in (row["pair"] for row in read if row["pair"] and row["pair"]["any"]):
        pair["any"] = json.loads(pair["any"])
    assert read == rows


def test_a_large_value_is_never_whole_in_memory_and_has_a_limit(tmp_path, monkeypatch):
    piece = pieces.leaf(json.dumps("x" * 100_000).encode())
    rows, out = [{"large": [piece] * 200}], tmp_path / "large.parquet"
    tracemalloc.start()
    try:
        writers.write(rows, out, {"large": object})
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert json.loads(pq.read_table(out)["large"][0].as_py()) == ["x" * 100_000] * 200
    monkeypatch.setattr(parquet, "MAX_VALUE_BYTES", 1000)
    with pytest.raises(UsageError, match="too large"):
        writers.write(rows, out, {"large": object})
