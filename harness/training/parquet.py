"""An export's rows as Parquet, which Arrow writes.

Arrow takes a row whole, and copies it into one page. So the bulk, which is JSON text, waits in
temporary files that Arrow reads as mapped memory, and that page is the only copy in memory.
"""

import contextlib
import mmap
import tempfile
import threading
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from harness import pieces
from harness.errors import UsageError

_ROW_GROUP_BYTES = 16 << 20
_MOST_BYTES = 2_000_000_000  # of a row, since a page's size is a signed 32-bit number
_LOOSE_VALUES = 1 << 16  # that are kept as Python's objects, at four times the size
_RELEASE_SECONDS = 0.005
_SIMPLE = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_SETTINGS = {
    "compression": "zstd",
    "compression_level": 9,  # the first that looks back 4 MB, which reaches the previous call's ids
    "use_dictionary": False,  # this and the next would each copy the values
    "write_statistics": False,
}


def write(rows: Iterable[Mapping[str, Any]], file: BinaryIO, columns: Mapping[str, Any]) -> None:
    """Raises UsageError for a row that Parquet cannot hold. writers.py describes the arguments."""
    with pq.ParquetWriter(file, pa.schema(_type(columns)), **_SETTINGS) as writer:
        waiting = iter(rows)
        while _write_group(waiting, writer, columns):
            pass


def _write_group(rows: Iterator[Mapping[str, Any]], writer: Any, columns: Any) -> bool:
    """Says whether the group became full, so that there may be more rows."""
    with contextlib.closing(_Group()) as group:
        top = _column(columns, group)
        for row in rows:
            top.extend([row])
            if group.size >= _ROW_GROUP_BYTES:
                break
        if len(top):
            table = pa.Table.from_struct_array(top.array())
            with group.releasing():
                writer.write_table(table)
        return group.size >= _ROW_GROUP_BYTES


def _type(kind: Any) -> Any:
    if isinstance(kind, dict):
        return pa.struct({name: _type(inner) for name, inner in kind.items()})
    if isinstance(kind, list):
        return pa.list_(_type(kind[0]))
    return pa.json_() if kind is object else _SIMPLE[kind]


class _Group:
    """A row group's size so far in bytes, and its temporary files."""

    def __init__(self) -> None:
        self.size = 0
        self._files = contextlib.ExitStack()
        self._maps: list[mmap.mmap] = []

    def grow(self, size: int) -> None:
        self.size += size
        if self.size > _MOST_BYTES:
            raise UsageError(
                f"A row has over {_MOST_BYTES / 1e9:g} GB, which is too large for Parquet: write "
                "JSON Lines."
            )

    def new_file(self) -> BinaryIO:
        return self._files.enter_context(tempfile.TemporaryFile())

    def mapped(self, file: BinaryIO) -> Any:
        """An Arrow buffer of what the file holds. It outlasts `close`."""
        if not file.tell():  # which cannot be mapped
            return pa.py_buffer(b"")
        file.flush()
        self._maps.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pa.py_buffer(self._maps[-1])

    @contextlib.contextmanager
    def releasing(self) -> Iterator[None]:
        """Keeps handing back the mapped pages, or all that Arrow has read would stay resident."""
        done = threading.Event()

        def release() -> None:
            while not done.wait(_RELEASE_SECONDS):
                for one in self._maps:
                    one.madvise(mmap.MADV_DONTNEED)

        threading.Thread(target=release, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk, which has been reported
            self._files.close()


@contextlib.contextmanager
def _in_temporary_folder() -> Iterator[None]:
    """Or the fault would be reported as the output file's."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot hold a row in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a "
            "folder with room for it, or write JSON Lines."
        ) from None


class _Column(Protocol):
    """Gathers values of one kind, any of which may be None."""

    def extend(self, values: Iterable[Any]) -> None:
        """Adds them."""

    def __len__(self) -> int: ...

    def array(self) -> Any:
        """All of them, for Arrow. It is called once."""


def _column(kind: Any, group: _Group) -> _Column:
    if isinstance(kind, dict):
        return _Structs({name: _column(inner, group) for name, inner in kind.items()})
    if isinstance(kind, list):
        return _Lists(_column(kind[0], group))
    return _Texts(group) if kind is object else _Simple(kind, group)


def _made(value: Any) -> Any:
    while callable(value):
        value = value()
    return value


class _Structs:
    def __init__(self, fields: dict[str, _Column]) -> None:
        self._fields = fields
        self._nulls: list[bool] = []

    def extend(self, values: Iterable[Any]) -> None:
        for value in map(_made, values):
            self._nulls.append(value is None)
            for name, column in self._fields.items():
                column.extend([None if value is None else _made(value.get(name))])

    def __len__(self) -> int:
        return len(self._nulls)

    def array(self) -> Any:
        arrays = [column.array() for column in self._fields.values()]
        mask = pa.array(self._nulls, pa.bool_())
        return pa.StructArray.from_arrays(arrays, list(self._fields), mask=mask)


class _Lists:
    def __init__(self, items: _Column) -> None:
        self._items = items
        self._starts: list[int | None] = []

    def extend(self, values: Iterable[Any]) -> None:
        for value in map(_made, values):
            self._starts.append(None if value is None else len(self._items))
            parts = map(pieces.plain, value.lists) if isinstance(value, pieces.Runs) else [value]
            for part in parts:
                self._items.extend(part or ())

    def __len__(self) -> int:
        return len(self._starts)

    def array(self) -> Any:
        offsets = pa.array([*self._starts, len(self._items)], pa.int32())
        return pa.ListArray.from_arrays(offsets, self._items.array())


class _Texts:
    """Any JSON."""

    def __init__(self, group: _Group) -> None:
        self._group, self._ends = group, array("i", [0])
        self._present: list[bool] = []
        with _in_temporary_folder():
            self._file = group.new_file()

    def extend(self, values: Iterable[Any]) -> None:
        for value in map(_made, values):
            self._present.append(value is not None)
            with _in_temporary_folder():
                for text in () if value is None else pieces.streamed(value):
                    self._group.grow(self._file.write(text.encode()))
                self._ends.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._present)

    def array(self) -> Any:
        with _in_temporary_folder():
            text = self._group.mapped(self._file)
        present = pa.array(self._present, pa.bool_()).buffers()[1]
        buffers = [present, pa.py_buffer(self._ends), text]
        strings = pa.Array.from_buffers(pa.string(), len(self), buffers)
        return pa.ExtensionArray.from_storage(pa.json_(), strings)


class _Simple:
    def __init__(self, kind: type, group: _Group) -> None:
        self._kind, self._group, self._count = kind, group, 0
        self._loose: list[Any] = []
        self._arrays: list[Any] = []

    def extend(self, values: Iterable[Any]) -> None:
        values = list(values)
        if self._kind is str:
            values = [one and one.encode(errors="replace") for one in values]
            self._group.grow(sum(map(len, filter(None, values))))
        self._group.grow(8 * len(values))
        self._count += len(values)
        self._loose += values
        if len(self._loose) > _LOOSE_VALUES:
            self._pack()

    def __len__(self) -> int:
        return self._count

    def _pack(self) -> None:
        try:
            self._arrays.append(pa.array(self._loose, _SIMPLE[self._kind]))
        except OverflowError:
            raise UsageError("A seed is too large for Parquet: write JSON Lines.") from None
        self._loose = []

    def array(self) -> Any:
        self._pack()
        arrays, self._arrays = self._arrays, []
        return pa.concat_arrays(arrays)
