"""Write Parquet through temporary files.

Arrow's writer holds several copies of a whole row, and a long episode's row has gigabytes. This one
holds no whole value. It writes version 1 data pages, plainly encoded and compressed with zstd. The
numbers that key a dict are the fields' ids in the format's parquet.thrift.
"""

import base64
import contextlib
import itertools
import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from harness import pieces
from harness.errors import UsageError

GROUP_BYTES = 16 << 20  # of values, after which a page ends, and a row group with its row
MAX_VALUE_BYTES = (2 << 30) - 4 * GROUP_BYTES  # a page's size is a signed 32-bit number
_HELD_BYTES = 1 << 18  # of a spool, before it moves to the disk
_TYPES = {bool: 0, int: 2, float: 5, str: 6, object: 6}
_MEANINGS = {str: {6: 0}, object: {6: 19}}  # UTF-8, and JSON
_PACKING = {bool: "?", int: "q", float: "d"}
_OPTIONAL, _REPEATED, _LIST, _PLAIN, _RLE, _ZSTD = 1, 2, 3, 0, 3, 6


class _Long(int):
    """Thrift's i64. Any other int is an i32."""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _thrift(value: Any) -> tuple[int, bytes]:
    """A value's type and bytes in the compact protocol. Numbers are not negative."""
    if isinstance(value, int):
        return 6 if isinstance(value, _Long) else 5, _varint(2 * value)
    if isinstance(value, str):
        return 8, _varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        kind, size = _thrift(value[0] if value else {})[0], len(value)
        head = bytes([min(size, 15) << 4 | kind]) + (_varint(size) if size >= 15 else b"")
        return 9, head + b"".join(_thrift(one)[1] for one in value)
    fields = b""
    for before, number in itertools.pairwise([0, *sorted(value)]):
        kind, data = _thrift(value[number])
        fields += bytes([(number - before) << 4 | kind]) + data
    return 12, fields + b"\0"


def _levels(levels: bytearray) -> bytes:
    runs = b"".join(
        _varint(2 * len(bytes(run))) + bytes([n]) for n, run in itertools.groupby(levels)
    )
    return struct.pack("<I", len(runs)) + runs


class _Leaf:
    """A column of simple values. Each has Parquet's two levels: at which list it starts a new item
    (`repeats`), and how much of its path exists (`defined`)."""

    def __init__(
        self, kind: type, path: list[str], lists: int, stack: contextlib.ExitStack
    ) -> None:
        self._kind, self._path, self._lists = kind, path, lists
        self._values, self._pages = (
            stack.enter_context(tempfile.SpooledTemporaryFile(_HELD_BYTES))  # noqa: SIM115
            for _ in range(2)
        )
        self._repeats, self._defined, self._count, self._size = bytearray(), bytearray(), 0, 0

    @property
    def size(self) -> int:
        """Of the row group's values so far, uncompressed."""
        return self._size + self._values.tell() + len(self._defined)

    def add(self, values: Sequence[Any], repeats: int, defined: int) -> None:
        """Neighbours in one list, or one value. `defined` is the level of a None."""
        self._repeats += bytes([repeats]) + bytes([self._lists]) * (len(values) - 1)
        self._defined += bytes(defined + (one is not None) for one in values)
        present = [one for one in values if one is not None]
        if self._kind in _PACKING:
            if (
                self._kind is int
                and present
                and not -(2**63) <= min(present) <= max(present) < 2**63
            ):
                raise UsageError("A seed is too large for Parquet: write JSON Lines.")
            self._values.write(struct.pack(f"<{len(present)}{_PACKING[self._kind]}", *present))
        else:
            for one in present:
                self._add_text([one] if self._kind is str else pieces.streamed(one))
        if self._values.tell() >= GROUP_BYTES:
            self._end_page()

    def _add_text(self, texts: Iterable[str]) -> None:
        start = self._values.tell()
        self._values.write(bytes(4))
        size = sum(self._values.write(text.encode(errors="replace")) for text in texts)
        if size > MAX_VALUE_BYTES:
            raise UsageError("An episode is too large for Parquet: write JSON Lines.")
        self._values.seek(start)
        self._values.write(struct.pack("<I", size))
        self._values.seek(start + 4 + size)

    def _end_page(self) -> None:
        with tempfile.TemporaryFile(buffering=0) as packed:
            self._values.seek(0)
            with pa.CompressedOutputStream(
                open(packed.fileno(), "wb", closefd=False), "zstd"
            ) as page:
                page.write(
                    (_levels(self._repeats) if self._lists else b"") + _levels(self._defined)
                )
                if self._kind is bool:
                    page.write(
                        np.packbits(np.frombuffer(self._values.read(), bool), bitorder="little")
                    )
                shutil.copyfileobj(self._values, page)
                size = page.tell()
            about = {1: len(self._defined), 2: _PLAIN, 3: _RLE, 4: _RLE}
            header = _thrift({1: 0, 2: size, 3: packed.tell(), 5: about})[1]
            self._pages.write(header)
            packed.seek(0)
            shutil.copyfileobj(packed, self._pages)
        self._count, self._size = self._count + len(self._defined), self._size + len(header) + size
        self._repeats, self._defined = bytearray(), bytearray()
        self._values.truncate(self._values.seek(0))

    def end_chunk(self, file: BinaryIO, at: int) -> tuple[dict[int, Any], int]:
        """Writes the row group's pages at the offset `at`. Gives their description and end."""
        if self._defined:
            self._end_page()
        stored = self._pages.tell()
        self._pages.seek(0)
        shutil.copyfileobj(self._pages, file)
        self._pages.truncate(self._pages.seek(0))
        about = {1: _TYPES[self._kind], 2: [_PLAIN, _RLE], 3: self._path, 4: _ZSTD}
        about |= {5: _Long(self._count), 6: _Long(self._size), 7: _Long(stored), 9: _Long(at)}
        self._count = self._size = 0
        return {2: _Long(0), 3: about}, at + stored


class _Column:
    """A part of the schema, of any kind. `lists` counts those that it lies in."""

    def __init__(self, kind: Any, path: list[str], lists: int, stack: contextlib.ExitStack) -> None:
        self._kind, self._lists = kind, lists
        self.leaves: list[_Leaf] = []
        self._parts: list[_Column] = []
        self.schema: list[dict[int, Any]] = [{3: _OPTIONAL, 4: path[-1]} if path else {4: "schema"}]
        if isinstance(kind, dict):
            self._parts = [_Column(one, [*path, name], lists, stack) for name, one in kind.items()]
            self.schema[0] |= {5: len(kind)}
        elif isinstance(kind, list):
            self._parts = [_Column(kind[0], [*path, "list", "element"], lists + 1, stack)]
            self.schema = [self.schema[0] | {5: 1, 6: _LIST}, {3: _REPEATED, 4: "list", 5: 1}]
        else:
            self.leaves = [_Leaf(kind, path, lists, stack)]
            self.schema[0] |= {1: _TYPES[kind]} | _MEANINGS.get(kind, {})
        for part in self._parts:
            self.leaves, self.schema = self.leaves + part.leaves, self.schema + part.schema

    def add(self, value: Any, repeats: int, defined: int) -> None:
        """Deals a value out to the leaves."""
        while callable(value):
            value = value()
        if value is None or not self._parts:
            for leaf in self.leaves:
                leaf.add([value], repeats, defined)
        elif isinstance(self._kind, dict):
            for name, part in zip(self._kind, self._parts, strict=True):
                part.add(value.get(name), repeats, defined + 1)
        else:
            count = 0
            numbers = self._kind in ([int], [float])
            add = self.leaves[0].add if numbers else self._parts[0].add
            for count, item in enumerate(_runs(value) if numbers else value, 1):
                add(item, repeats if count == 1 else self._lists + 1, defined + 2)
            if not count:
                self.add(None, repeats, defined + 1)


def _runs(numbers: Any) -> Iterator[Any]:
    return filter(
        None, map(pieces.opened, numbers.lists if isinstance(numbers, pieces.Runs) else [numbers])
    )


def _arrow(kind: Any) -> Any:
    if isinstance(kind, dict):
        return pa.struct({name: _arrow(inner) for name, inner in kind.items()})
    if isinstance(kind, list):
        return pa.list_(_arrow(kind[0]))
    simple = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    return simple.get(kind, pa.json_())


def write(rows: Iterable[dict[str, Any]], file: BinaryIO, columns: dict[str, Any]) -> None:
    """`rows` and `columns` are as for `writers.write`. The file need not be seekable."""
    groups: list[dict[int, Any]] = []
    rows, at = iter(rows), file.write(b"PAR1")
    with contextlib.ExitStack() as stack:
        root = _Column(columns, [], 0, stack)
        while True:
            count, chunks = 0, []
            for row in rows:
                root.add(row, 0, -1)  # a row always exists, so it adds no level
                count += 1
                if sum(leaf.size for leaf in root.leaves) >= GROUP_BYTES:
                    break
            if not count:
                break
            for leaf in root.leaves:
                chunk, at = leaf.end_chunk(file, at)
                chunks.append(chunk)
            groups.append({1: chunks, 2: _Long(sum(one[3][6] for one in chunks)), 3: _Long(count)})
    # Without it, Arrow before version 21 reads JSON as plain text.
    arrow = base64.b64encode(pa.schema(_arrow(columns)).serialize()).decode()
    total, extras = _Long(sum(group[3] for group in groups)), [{1: "ARROW:schema", 2: arrow}]
    footer = _thrift({1: 1, 2: root.schema, 3: total, 4: groups, 5: extras, 6: "mat-harness"})[1]
    file.write(footer + struct.pack("<I", len(footer)) + b"PAR1")
