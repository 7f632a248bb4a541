"""Write a result file whole, or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from harness.errors import UsageError


def check_target(path: Path) -> None:
    """Raises UsageError if a result must not be written to this path."""
    if str(path) == "-":
        raise UsageError("Name a file, not -: standard output is kept for the summary.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder: name a file.")
    if path.resolve().name.startswith("run.db"):
        raise UsageError(f"{path} would replace a stored run: name another file.")


@contextlib.contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes `path`'s place only if the block ends well. A pipe is written to."""
    check_target(path)
    direct = path.exists() and not path.is_file()  # a pipe or a device
    target = path if direct else path.resolve()
    draft = target if direct else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "w", encoding=encoding, errors="replace", newline="") as file:
            yield file
        if not direct:
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not direct:
            with contextlib.suppress(OSError):
                draft.unlink()
