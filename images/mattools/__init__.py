"""The `mat` command of the vasp and simulation images. It needs no licence and no network."""

import bz2
import gzip
import json
import lzma
import zlib
from pathlib import Path

MAX_FILE_BYTES = 256 << 20
MAX_SITES = 20_000
OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Refused(Exception):
    """A call that cannot be served. The message says why."""


def read_text(path: str | Path) -> str:
    """Whatever its compression, byte order mark and line endings."""
    if not Path(path).is_file():
        raise Refused(f"there is no file {path}")
    data = bytearray()
    try:
        with OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as file:
            while len(data) <= MAX_FILE_BYTES and (chunk := file.read1(1 << 20)):
                data += chunk
    except EOFError:  # a job that was killed leaves its compressed log cut short
        pass
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise Refused(f"{path} cannot be read: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def beside(folder: Path, name: str) -> Path | None:
    """The folder's file of that name, which may be compressed."""
    paths = (folder / f"{name}{suffix}" for suffix in ("", *OPENERS))
    return next(filter(Path.is_file, paths), None)


def finding(level: str, code: str, message: str) -> dict[str, str]:
    """One entry of a result's `findings`. Its level is `error` or `warning`."""
    return {"level": level, "code": code, "message": message}
