"""What an episode holds, each at an address of its own: records, whole texts, files, pictures."""

import itertools
import json
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from harness import pieces
from harness.server.ui import assets, drawing, passages, structures
from harness.server.ui.opened import EPISODE, Number, opened
from harness.server.ui.pages import router
from harness.trajectory import ProducedFile, Step

routes = router()
SNIFFED_BYTES = 4096
Along = Literal["", "a", "b", "c"]
# Never SVG or HTML, which can hold scripts.
_IMAGES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_INERT = {"Content-Security-Policy": "default-src 'none'; sandbox; frame-ancestors 'none'"}


@routes.get(EPISODE + "/events/{number}")
def event_record(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """One event's whole record, as JSON in plain text."""
    with opened(request, run_id, attempt) as it:
        event = it.event(number, whole=True)
    fields = event.model_dump() if isinstance(event, Step) else event.dump_packed()
    # A late call of a long episode has megabytes, so each field is unpacked only in its turn.
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, default=pieces.opened)
    texts = encoder.iterencode(fields)
    batches = iter(lambda: "".join(itertools.islice(texts, 4096)).encode(errors="replace"), b"")
    return StreamingResponse(batches, media_type="text/plain", headers=_INERT)


@routes.get(EPISODE + "/events/{number}/text")
def event_text(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """A step's output, or a model's reasoning and reply, whole and unformatted."""
    with opened(request, run_id, attempt) as it:
        event = it.event(number)
    if isinstance(event, Step):
        return _plain(event.observation)
    return _plain("\n\n".join(filter(None, [passages.reasoning(event), event.text])))


@routes.get(EPISODE + "/prompt")
def prompt(request: Request, run_id: str, attempt: Number) -> Response:
    """The prompt, whole and unformatted."""
    with opened(request, run_id, attempt) as it:
        return _plain(it.head.prompt)


@routes.get(EPISODE + "/files/{number}")
def file_page(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """One of the files that the agent left."""
    with opened(request, run_id, attempt) as it:
        file = it.file(number)
        text = _decoded(file) if kind(file) in ("text", "structure") else ""
        return it.render("file.html", number=number, file=file, kind=kind(file), text=text)


@routes.get(EPISODE + "/files/{number}/text")
def file_text(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """A file, whole, as plain text."""
    return _plain(_decoded(_kept(request, run_id, attempt, number)))


@routes.get(EPISODE + "/files/{number}/download")
def download(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """A file's bytes, as an attachment that no browser will run."""
    file = _kept(request, run_id, attempt, number)
    name = quote(PurePosixPath(file.path).name, safe="", errors="replace")
    headers = _INERT | {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(file.content, media_type="application/octet-stream", headers=headers)


@routes.get(EPISODE + "/files/{number}/picture")
def file_picture(
    request: Request,
    run_id: str,
    attempt: Number,
    number: Number,
    along: Along = "",
    model: bool = False,
) -> Response:
    """An image file as it is, or a structure drawn, if asked `along` an axis."""
    file = _kept(request, run_id, attempt, number)
    if media_type := _image_type(file):
        return Response(file.content, media_type=media_type, headers=_INERT)
    form = structures.format_of(file.path, file.content or b"")
    return _drawn((file.content or b"", form) if form else None, model, along)


@routes.get(EPISODE + "/answer/picture")
def answer_picture(request: Request, run_id: str, attempt: Number, model: bool = False) -> Response:
    """A drawing of the structure in the answer."""
    with opened(request, run_id, attempt) as it:
        answer = it.head.answer
    return _drawn(structures.in_text(answer), model)


@routes.get(EPISODE + "/events/{number}/picture")
def step_picture(
    request: Request, run_id: str, attempt: Number, number: Number, model: bool = False
) -> Response:
    """A drawing of the structure in one step."""
    with opened(request, run_id, attempt) as it:
        event = it.event(number)
    return _drawn(structures.in_step(event), model)


def kind(file: ProducedFile) -> str:
    """`not kept`, `image`, `binary`, `structure` or `text`, by the file's first bytes."""
    if file.content is None:
        return "not kept"
    if _image_type(file):
        return "image"
    start = file.content[:SNIFFED_BYTES]
    if b"\0" in start:
        return "binary"
    return "structure" if structures.format_of(file.path, start) else "text"


def _kept(request: Request, run_id: str, attempt: int, number: int) -> ProducedFile:
    with opened(request, run_id, attempt) as it:
        file = it.file(number)
    if file.content is None:
        raise HTTPException(404, "This file was too large to keep.")
    return file


def _decoded(file: ProducedFile) -> str:
    return (file.content or b"").decode("utf-8-sig", "replace")


def _plain(text: str) -> Response:
    return Response(text.encode(errors="replace"), media_type="text/plain", headers=_INERT)


def _drawn(structure: tuple[bytes, str] | None, model: bool, along: str = "") -> Response:
    """As SVG, or if `model` as the JSON from which static/structure.js builds one to turn."""
    if not structure:
        raise HTTPException(404, "There is no picture of this.")
    found = structures.read(*structure)
    if model:
        return JSONResponse(drawing.model(found) | {"style_ids": assets.plotly_style_ids()})
    return Response(drawing.picture(found, along), media_type="image/svg+xml", headers=_INERT)


def _image_type(file: ProducedFile) -> str | None:
    start = file.content or b""
    return next((kind for magic, kind in _IMAGES.items() if start.startswith(magic)), None)
