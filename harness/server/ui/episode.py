"""One episode: its verdict, trajectory and files."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import HTTPException, Path, Request, Response

from harness.runs.paging import Reader
from harness.server.ui import structures
from harness.server.ui.explain import explain
from harness.server.ui.pages import Listed, Page, PageNumber, listed, render, router, visitor
from harness.trajectory import ModelCall, ProducedFile, Step, Trajectory

routes = router()
Number = Annotated[int, Path(ge=0, le=10**12)]
_EPISODE = "/runs/{run_id}/episodes/{attempt}"
_SNIFFED_BYTES, _MAX_PICTURES = 4096, 6
# Never SVG or HTML, which can hold scripts.
_IMAGES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_INERT = {"Content-Security-Policy": "default-src 'none'; sandbox; frame-ancestors 'none'"}


@dataclass(frozen=True)
class _File:
    number: int
    file: ProducedFile
    kind: str


@dataclass(frozen=True)
class _Opened:
    request: Request
    run: Listed
    reader: Reader
    attempt: int
    head: Trajectory

    def events(self, offset: int, limit: int, whole: bool = False) -> dict[int, ModelCall | Step]:
        """By number, without those that the visitor may not see."""
        shown = visitor(self.request).shown
        return {
            number: kept
            for number, one in enumerate(
                self.reader.events(self.attempt, offset, limit, whole), offset
            )
            for kept in shown(self.head.model_copy(update={"events": [one]})).events
        }

    def file(self, number: int) -> ProducedFile:
        for file in self.reader.files(self.attempt, number, 1):
            return file
        raise HTTPException(404, "There is no such file.")

    def render(self, template: str, **values: Any) -> Response:
        here = _EPISODE.format(run_id=self.run.id, attempt=self.attempt)
        shared = {"run": self.run, "attempt": self.attempt, "episode": self.head, "here": here}
        return render(self.request, template, **shared, **values)


@contextlib.contextmanager
def _opened(request: Request, run_id: str, attempt: int) -> Iterator[_Opened]:
    run = listed(request, run_id)
    with Reader(run.folder) as reader:
        if not (head := reader.head(attempt)):
            raise HTTPException(404, "There is no such episode.")
        yield _Opened(request, run, reader, attempt, visitor(request).shown(head))


@routes.get(_EPISODE)
def episode_page(request: Request, run_id: str, attempt: Number, page: PageNumber = 1) -> Response:
    """Why the episode scored what it did, a page of its events, and its files."""
    with _opened(request, run_id, attempt) as it:
        reader, head = it.reader, it.head
        stretch = Page(reader.event_count(attempt), page)
        starts = reader.files(attempt, first_bytes=_SNIFFED_BYTES)
        files = [_File(number, file, _kind(file)) for number, file in enumerate(starts)]
        why, events = explain(head), it.events(stretch.start, stretch.size)
        blamed = " ".join(one.reason for one in why.causes)
        pictures = [one for one in files if one.kind in ("structure", "image")]
        pictures.sort(key=lambda one: (one.file.path not in blamed, one.kind != "structure"))
        pictures.sort(key=lambda one: one.file.path not in (head.answer or ""))
        return it.render(
            "episode.html",
            why=why,
            row=reader.row(attempt),
            counted=reader.counted(head.task, head.trial),
            last=reader.last(),
            events=events,
            steps_before=reader.steps_before(attempt, stretch.start),
            page=stretch,
            files=files,
            pictures=pictures[:_MAX_PICTURES],
            drawable={number for number, event in events.items() if _structure_in(event)},
            answer_is_structure=bool(structures.in_text(head.answer)),
        )


@routes.get(_EPISODE + "/events/{number}")
def event_record(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """One event's whole record, as JSON in plain text."""
    with _opened(request, run_id, attempt) as it:
        for event in it.events(number, 1, whole=True).values():
            text = json.dumps(event.model_dump(), indent=2, ensure_ascii=False)
            return Response(text.encode(errors="replace"), media_type="text/plain", headers=_INERT)
    raise HTTPException(404, "There is no such step.")


@routes.get(_EPISODE + "/files/{number}")
def file_page(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """One of the files that the agent left."""
    with _opened(request, run_id, attempt) as it:
        file = it.file(number)
        kind = _kind(file)
        text = (file.content or b"").decode("utf-8-sig", "replace")
        readable = kind in ("text", "structure")
        return it.render("file.html", number=number, file=file, kind=kind, text=text * readable)


@routes.get(_EPISODE + "/files/{number}/download")
def download(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """A file's bytes, as an attachment that no browser will run."""
    with _opened(request, run_id, attempt) as it:
        file = it.file(number)
    if file.content is None:
        raise HTTPException(404, "This file was too large to keep.")
    name = quote(PurePosixPath(file.path).name, safe="", errors="replace")
    headers = _INERT | {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(file.content, media_type="application/octet-stream", headers=headers)


@routes.get(_EPISODE + "/files/{number}/picture")
def picture(
    request: Request,
    run_id: str,
    attempt: Number,
    number: Number,
    along: Literal["", "a", "b", "c"] = "",
) -> Response:
    """An image file as it is, or a structure drawn, if asked `along` an axis."""
    with _opened(request, run_id, attempt) as it:
        file = it.file(number)
    if media_type := _image_type(file):
        return Response(file.content, media_type=media_type, headers=_INERT)
    form = structures.format_of(file.path, file.content or b"")
    return _drawn((file.content or b"", form) if form else None, along)


@routes.get(_EPISODE + "/answer/picture")
def answer_picture(request: Request, run_id: str, attempt: Number) -> Response:
    """A drawing of the structure in the answer."""
    with _opened(request, run_id, attempt) as it:
        answer = it.head.answer
    return _drawn(structures.in_text(answer))


@routes.get(_EPISODE + "/events/{number}/picture")
def step_picture(request: Request, run_id: str, attempt: Number, number: Number) -> Response:
    """A drawing of the structure in one step."""
    with _opened(request, run_id, attempt) as it:
        event = it.events(number, 1).get(number)
    return _drawn(_structure_in(event))


def _structure_in(event: ModelCall | Step | None) -> tuple[bytes, str] | None:
    """What a task's own tool was given, or gave back."""
    if not (isinstance(event, Step) and isinstance(event.action, dict)):
        return None
    if event.action.get("tool") in ("bash", "submit"):
        return None
    given = args.values() if isinstance(args := event.action.get("args"), dict) else ()
    return next(filter(None, map(structures.in_text, (*given, event.observation))), None)


def _drawn(structure: tuple[bytes, str] | None, along: str = "") -> Response:
    if not structure:
        raise HTTPException(404, "There is no picture of this.")
    return Response(structures.draw(*structure, along), media_type="image/svg+xml", headers=_INERT)


def _image_type(file: ProducedFile) -> str | None:
    start = file.content or b""
    return next((kind for magic, kind in _IMAGES.items() if start.startswith(magic)), None)


def _kind(file: ProducedFile) -> str:
    if file.content is None:
        return "not kept"
    if _image_type(file):
        return "image"
    start = file.content[:_SNIFFED_BYTES]
    if b"\0" in start:
        return "binary"
    return "structure" if structures.format_of(file.path, start) else "text"
