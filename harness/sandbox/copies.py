"""Carry files' contents from one sandbox to another. harness.guest.copies is the guests' side."""

from collections.abc import Iterator, Mapping

from harness.sandbox.base import Sandbox

Pieces = list[tuple[str, int, int]]  # (path, offset, size)
Batch = tuple[Pieces, bytes]

_BATCH_BYTES = 8 << 20


def read(source: Sandbox, sizes: Mapping[str, int]) -> Iterator[Batch]:
    """The contents of these files, in batches that each fit in one message."""
    pieces: Pieces = []
    total = 0
    for path, size in sizes.items():
        for offset in range(0, size, _BATCH_BYTES):
            pieces.append((path, offset, min(_BATCH_BYTES, size - offset)))
            total += pieces[-1][2]
            if total >= _BATCH_BYTES:
                yield pieces, source.call("pack", pieces=pieces)[1]
                pieces, total = [], 0
    if pieces:
        yield pieces, source.call("pack", pieces=pieces)[1]


def write(target: Sandbox, batch: Batch) -> None:
    """Fill files that the target has created."""
    target.call("unpack", batch[1], pieces=batch[0])
