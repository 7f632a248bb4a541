"""Receive a form's files straight onto the disk, and stop at the first byte too many."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from harness.server import guard
from harness.server.errors import Rejected

MAX_FILES, MAX_FILE_BYTES, MAX_TEXT_BYTES = 100, 25 << 20, 4 << 20
_MAX_PARTS, _MAX_HEADER_BYTES = 2 * MAX_FILES, 4096
_MAX_DEPTH, _SPARE_BYTES = 32, 256 << 20


@dataclass
class Form:
    """A form that has been received."""

    text: bytes | None = None  # of the one field that was asked for
    files: dict[str, Path] = field(default_factory=dict)  # {its own path: where it was put}
    digests: dict[str, str] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)  # the names of fields that were dropped


def checked_path(name: str) -> str:
    """An upload's name as a plain relative path. Raises Rejected if it is unsafe or too long."""
    path = PurePosixPath(name)
    odd = re.search(r"[\x00-\x1f\x7f\ud800-\udfff\\]|^[A-Za-z]:/", name) or name.endswith("/")
    if odd or path.is_absolute() or ".." in path.parts or not path.parts:
        raise Rejected(400, f"{name[:200]!r} must be a plain relative path, with / and no '..'.")
    longest = max(len(part.encode()) for part in path.parts)
    if longest > 255 or len(name.encode()) > 1024 or len(path.parts) > _MAX_DEPTH:
        limits = f"255 bytes a name, 1024 in all, and {_MAX_DEPTH} levels"
        raise Rejected(400, f"The path {name[:60]!r}... is over the limits: {limits}.")
    return str(path)


def check_tree(paths: Iterable[str]) -> None:
    """Raises Rejected if one path is also the folder of another."""
    files = set(paths)
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    if both := files & folders:
        raise Rejected(400, f"{min(both)!r} would be both a file and a folder.")


async def receive(
    request: Request, name: str, folder: Path, most: int, count: Callable[[int], None] | None = None
) -> Form:
    """The field `name`, and files of at most `most` bytes in all, under any field's name.

    They are put in `folder` under numbers, so that no name of the client's reaches the host's disk.
    `count` gets the size of each piece before it is written, and may raise Rejected.
    """
    try:
        kind, options = parse_options_header(request.headers.get("content-type"))
        if kind.lower() != b"multipart/form-data":
            return _plain(await request.body(), kind.lower(), name)
        most = min(most, MAX_FILES * MAX_FILE_BYTES)
        guard.uncap(request.scope, most + MAX_TEXT_BYTES + _MAX_PARTS * _MAX_HEADER_BYTES)
        reader = _Reader(options.get(b"boundary") or b"-", name, folder, most)
        try:
            async for chunk in request.stream():
                if count:
                    count(len(chunk))
                await run_in_threadpool(reader.parser.write, chunk)
        finally:
            reader.close()
    except (ValueError, ClientDisconnect):
        raise Rejected(400, "The body is no valid form, or a name in it is not UTF-8.") from None
    if not reader.ended:
        raise Rejected(400, "The form is cut short: its last boundary is missing.")
    return reader.form


def _plain(body: bytes, kind: bytes, name: str) -> Form:
    """What many clients send when there is no file."""
    if body and kind != b"application/x-www-form-urlencoded":
        raise Rejected(400, f"Send multipart/form-data, with the JSON in a field named {name}.")
    if body.count(b"&") > _MAX_PARTS or len(body) > MAX_TEXT_BYTES:
        raise Rejected(413, f"The limits are {_MAX_PARTS} fields and {MAX_TEXT_BYTES >> 20} MiB.")
    fields = parse_qsl(body.decode(), keep_blank_values=True, errors="strict")
    texts = [text.encode() for key, text in fields if key == name]
    if len(texts) > 1:
        raise Rejected(400, f"The field {name} is given twice.")
    # `curl -d` does not encode, so "1e+5" would be read as "1e 5".
    if texts and b'"' in body and re.search(rb"\+|%[0-9A-Fa-f]{2}", body):
        raise Rejected(400, f"The field {name} is not URL-encoded, so its + or % would be lost.")
    return Form(texts[0] if texts else None, others=[key for key, _ in fields if key != name])


class _Reader:
    def __init__(self, boundary: bytes, name: str, folder: Path, most: int) -> None:
        self.form, self.ended = Form(), False
        self._name, self._folder, self._most = name.encode(), folder, most
        self._parts = self._total = 0
        self._file: BinaryIO | None = None
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": self._header,
                "on_header_value": lambda data, a, b: self._header(data, a, b, value=True),
                "on_header_end": lambda: self._headers.append([b"", b""]),
                "on_headers_finished": self._open,
                "on_part_data": lambda data, start, end: self._write(data[start:end]),
                "on_part_end": self._end,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _begin(self) -> None:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise Rejected(413, f"The form has over {_MAX_PARTS} parts.")
        self._headers, self._size, self._path = [[b"", b""]], 0, ""
        self._text: bytearray | None = None
        self._other: str | None = None

    def _header(self, data: bytes, start: int, end: int, value: bool = False) -> None:
        self._headers[-1][value] += data[start:end]
        if sum(len(key + text) for key, text in self._headers) > _MAX_HEADER_BYTES:
            raise Rejected(400, f"A part's headers are over {_MAX_HEADER_BYTES} bytes.")

    def _open(self) -> None:
        line = {key.lower(): text for key, text in self._headers}.get(b"content-disposition", b"")
        if b"\\" in line:  # the parser would quietly drop a Windows path's folders
            raise Rejected(400, "A file's name must not hold a backslash.")
        options = parse_options_header(line)[1]
        if options.get(b"name") == self._name:
            if self.form.text is not None:
                raise Rejected(400, f"The field {self._name.decode()} is given twice.")
            self._text = bytearray()
        elif filename := options.get(b"filename"):
            self._add(checked_path(filename.decode()))
        elif b"filename*" in line.lower():  # or the file would be dropped without a word
            raise Rejected(400, "Name a file with filename=, in UTF-8, and not with filename*=.")
        else:
            self._other = options.get(b"name", b"").decode(errors="replace")

    def _add(self, path: str) -> None:
        if path in self.form.files:
            raise Rejected(400, f"Two files are named {path!r}.")
        if len(self.form.files) == MAX_FILES:
            raise Rejected(413, f"An upload may have {MAX_FILES} files.")
        if shutil.disk_usage(self._folder).free < _SPARE_BYTES:
            raise Rejected(507, "The server's disk is nearly full.", retry_after=600)
        self._path, self._hash = path, hashlib.sha256()
        place = self.form.files[path] = self._folder / str(len(self.form.files))
        self._file = open(place, "xb")  # noqa: SIM115

    def _write(self, data: bytes) -> None:
        self._size += len(data)
        if not self._file:
            if self._size > MAX_TEXT_BYTES:
                raise Rejected(413, f"A field is over the limit of {MAX_TEXT_BYTES >> 20} MiB.")
            if self._text is not None:
                self._text += data
            return
        self._total += len(data)
        if self._size > MAX_FILE_BYTES:
            raise Rejected(413, f"{self._path!r} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        if self._total > self._most:
            raise Rejected(413, f"The files are over the limit of {self._most >> 20} MiB in all.")
        self._file.write(data)
        self._hash.update(data)

    def _end(self) -> None:
        if self._text is not None:
            self.form.text = bytes(self._text)
        if self._other is not None and self._size:  # a browser sends an unused file input empty
            self.form.others.append(self._other)
        if self._file:
            self.form.digests[self._path] = self._hash.hexdigest()
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def make_durable(folder: Path) -> None:
    """Before the database names it."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
