"""The `mat` command of the vasp and simulation images. It needs no licence and no network."""

import json
from pathlib import Path

MAX_FILE_BYTES = 256 << 20
MAX_SITES = 20_000


class Refused(Exception):
    """A call that cannot be served. The message says why."""


def read_text(path: str | Path) -> str:
    """Whatever its byte order mark and line endings."""
    if not Path(path).is_file():
        raise Refused(f"there is no file {path}")
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    data = Path(path).read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def finding(level: str, code: str, message: str) -> dict[str, str]:
    """One entry of a result's `findings`. Its level is `error` or `warning`."""
    return {"level": level, "code": code, "message": message}
