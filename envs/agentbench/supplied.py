"""Large files that the user supplies. They are read once, as a stream, into the cache."""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import UsageError
from harness.messages import one_line
from harness.paths import cache_dir

_SAMPLE = 1 << 16


def fingerprint(paths: Sequence[Path]) -> str:
    """Of each file's size and both ends: reading gigabytes would slow every command."""
    digest = hashlib.sha256()
    for path in paths:
        with reading(path), open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            digest.update(b"%d " % size + file.read(_SAMPLE))
            file.seek(max(0, size - _SAMPLE))
            digest.update(file.read())
    return digest.hexdigest()[:16]


def cached(name: str, paths: Sequence[Path], build: Callable[[Path], None]) -> Path:
    """The file or folder that `build` makes of these files. It runs again when one has changed."""
    from harness.sandbox.images.builder import alone

    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    key = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    target = cache_dir() / "agentbench" / f"{name}-{key}"
    with alone(str(target)):
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f"{target.name}.partial")
            try:
                _remove(draft)
                build(draft)
                draft.replace(target)
            finally:
                _remove(draft)
    return target


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def stream(path: Path, kind: type[list[Any]] | type[dict[str, Any]]) -> Iterator[Any]:
    """The items of a JSON list, or the pairs of a JSON object."""
    import ijson

    with reading(path), open(path, encoding="utf-8-sig", newline="") as file:
        chunks = iter(lambda: file.read(1 << 16).encode(), b"")
        if not (first := next(chunks, b"")).lstrip().startswith(b"[" if kind is list else b"{"):
            raise ValueError(f"it must hold one JSON {'list' if kind is list else 'object'}")
        try:
            items, prefix = (ijson.items, "item") if kind is list else (ijson.kvitems, "")
            yield from items(
                ijson.from_iter(itertools.chain([first], chunks)), prefix, use_float=True
            )
        except ijson.JSONError as error:
            raise ValueError(f"it is cut short or is not JSON: {error}") from None


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file that is at fault."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"a record lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(one_line(f"Cannot read {path}: {cause}")) from None
