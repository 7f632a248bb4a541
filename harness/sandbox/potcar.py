"""Keep licensed POTCARs on the sandbox's side of the channel.

What never reaches the host is in no observation, model request, token id, stored run or export.
This stops ordinary use (cat, grep, a copy in the workspace), not an agent that encodes a POTCAR.
"""

import functools
import importlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.errors import UsageError

MARK = "[POTCAR contents withheld]"
MAX_ENTRIES, MAX_BYTES = 200_000, 2 << 30  # of one mount, and of its POTCARs

_NAME = re.compile(r"potcar(?!\.spec)|psctr|potpaw", re.IGNORECASE)
_SIGNS = ("parameters from PSCTR", "End of Dataset")
# The tables are in Fortran's E16.8 and E20.12. No line of an OSZICAR or CHGCAR has three of those.
_NUMBER = r"-?0?\.(?:\d{8}|\d{12})E[-+]\d\d"
_TABLE = re.compile(rf"{_NUMBER}(?:(?:[\s,;|'\"\[\]]|\\[nrt]){{0,20}}{_NUMBER}){{2,}}")
_NOT_A_ROW = re.compile(rf"^(?! *{_NUMBER} *{_NUMBER} *{_NUMBER}).{{12,}}", re.MULTILINE)
# What names a potential, and what choosing ENCUT and NELECT takes.
_PUBLIC = re.compile(r"(PAW\w*|US) \w\S* \S+$|(TITEL|VRHFIN|LEXCH|POMASS|ZVAL|ENMAX) ?=")
_PREFIX = re.compile(r"(?:\S+?[:-])??(?:\d+[:-])|\S+?:|\d+ |[<>+-]")  # of grep, cat -n and diff
_REPEATS = re.compile(rf"{re.escape(MARK)}(?:\s*{re.escape(MARK)})+")
_PICTURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF8")
_OPENERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


@dataclass(frozen=True)
class Filter:
    lines: frozenset[str] = frozenset()  # of the mounted POTCARs, but for their tables
    mounted: bool = False
    # Whether a POTCAR has been named, which may be an input or part of the image. With neither
    # this nor a mount, only a text that shows a POTCAR's own signs is touched.
    named: bool = False

    def after(self, request: dict[str, Any]) -> "Filter":
        """The filter for the reply to this request, and for all later ones."""
        words = str([request.get(key) for key in ("command", "script", "path", "arguments")])
        return replace(self, named=True) if not self.named and _NAME.search(words) else self

    def text(self, text: str) -> str:
        if not (self.mounted or self.named or any(sign in text for sign in _SIGNS)):
            return text
        lines = (MARK if self._knows(line) else line for line in text.split("\n"))
        return _REPEATS.sub(MARK, _TABLE.sub(MARK, "\n".join(lines)))

    def _knows(self, line: str) -> bool:
        line = " ".join(line.split())
        prefix = _PREFIX.match(line[:400])
        return line in self.lines or bool(prefix and line[prefix.end() :].strip() in self.lines)

    def data(self, path: str, data: bytes) -> bytes | None:
        """A file as it may be kept. None for a POTCAR, and for binary data that may hold one."""
        signed = any(sign.encode() in data for sign in _SIGNS)
        if not (self.mounted or self.named or signed):
            return data
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return None if signed or (self.mounted and not data.startswith(_PICTURES)) else data
        if _NAME.search(os.path.basename(path)) and self.mounted:
            return None
        return self.text(text).encode()

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(one) for one in value]
        if isinstance(value, dict):
            return {key: self.value(one) for key, one in value.items()}
        return value

    def reply(self, op: str, reply: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
        """The guest's reply to an operation whose result is shown or stored."""
        if op in ("bash", "tool", "run", "grade"):
            return self.value(reply), blob
        if op != "finish":
            return reply, blob
        kept, offset = [], 0
        for record in (record for record in reply["produced"] if record["kept"]):
            data = self.data(record["path"], blob[offset : offset + record["size"]])
            offset += record["size"]
            record.update({"kept": False} if data is None else {"size": len(data)})
            kept.append(data or b"")
        return reply | {"launches": self.value(reply["launches"])}, b"".join(kept)


@functools.lru_cache(16)
def filter_for(mounts: tuple[tuple[str, Path], ...]) -> Filter:
    """Reads every mounted POTCAR, once for each process."""
    lines: set[str] = set()
    mounted = False
    for inside, source in mounts:
        room = MAX_BYTES
        for path in _candidates(inside, Path(source)):
            mounted, data = True, _read(path, room + 1)
            if (room := room - len(data)) < 0:
                raise UsageError(f"{source} holds over {MAX_BYTES >> 30} GiB of POTCARs.")
            if b"\0" not in data:
                found = _NOT_A_ROW.findall(data.decode(errors="replace"))
                lines.update(" ".join(line.split()) for line in found)
    return Filter(frozenset(x for x in lines if len(x) >= 12 and not _PUBLIC.match(x)), mounted)


def _candidates(inside: str, source: Path) -> Iterator[Path]:
    if source.is_file() and _NAME.search(f"{source.name} {os.path.basename(inside)}"):
        yield source
    entries = ((top, name) for top, folders, files in os.walk(source) for name in folders + files)
    for folder, name in itertools.islice(entries, MAX_ENTRIES):
        if _NAME.search(name) and os.path.isfile(path := os.path.join(folder, name)):
            yield Path(path)
    if next(entries, None):
        raise UsageError(f"{source} holds over {MAX_ENTRIES} entries: mount a smaller folder.")


def _read(path: Path, limit: int) -> bytes:
    opener = importlib.import_module(_OPENERS.get(path.suffix.lower(), "io")).open
    try:
        with opener(path, "rb") as file:
            pieces = iter(lambda: file.read(1 << 20), b"")
            return b"".join(itertools.islice(pieces, (limit >> 20) + 1))
    except Exception:  # each decompressor has its own errors; the tables are still known by shape
        return b""
