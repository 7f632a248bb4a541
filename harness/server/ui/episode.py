"""One episode's page: its verdict, trajectory and files, and the way to its neighbours."""

from dataclasses import dataclass

from fastapi import Request, Response

from harness.reports import run_cache
from harness.runs.rows import Row
from harness.server.ui import activity, contents, structures
from harness.server.ui.explain import explain
from harness.server.ui.opened import EPISODE, Number, Opened, opened
from harness.server.ui.pages import PAGE_ROWS, Page, router, visitor
from harness.server.ui.selection import Chosen, Selected
from harness.trajectory import ProducedFile

routes = router()
_MAX_PICTURES, _MAX_HITS, _MAX_TRIALS = 6, 30, 16


@dataclass(frozen=True)
class _File:
    number: int
    file: ProducedFile
    kind: str


@dataclass(frozen=True)
class _Place:
    """Where an episode stands in the list that the reader came from."""

    previous: int | None = None
    next: int | None = None
    number: int = 0  # from 1, or 0 if there is no list or the episode is not in it
    total: int = 0
    list_page: int = 1


@routes.get(EPISODE)
def episode_page(request: Request, run_id: str, attempt: Number, chosen: Chosen) -> Response:
    """Why the episode scored what it did, a page of its events, and its files."""
    with opened(request, run_id, attempt) as it:
        reader, head, folder, selected = it.reader, it.head, it.run.folder, None
        if chosen.view:  # otherwise nothing but this episode is read
            selected = Selected(chosen, folder, run_cache.current(folder), visitor(request))
        stretch = Page(reader.event_count(attempt), chosen.page)
        starts = reader.files(attempt, first_bytes=contents.SNIFFED_BYTES)
        files = [_File(number, file, contents.kind(file)) for number, file in enumerate(starts)]
        why, events = explain(head, _is_broken_off(it)), it.events(stretch.start, stretch.size)
        blamed = " ".join(one.reason for one in why.causes)
        pictures = [one for one in files if one.kind in ("structure", "image")]
        pictures.sort(key=lambda one: (one.file.path not in blamed, one.kind != "structure"))
        pictures.sort(key=lambda one: one.file.path not in (head.answer or ""))
        trials = reader.trials_of(head.task, head.seed)
        return it.render(
            "episode.html",
            why=why,
            row=reader.row(attempt),
            counted=reader.counted(head.task, head.trial, head.seed),
            chosen=chosen,
            place=_place(selected, attempt) if selected else _stored_place(it),
            hits=selected.hits(attempt, _MAX_HITS) if selected else [],
            hit_count=selected.matches.get(attempt, 0) if selected else 0,
            trials=_rows(it, trials[:_MAX_TRIALS]) if len(trials) > 1 else [],
            trial_count=len(trials),
            events=events,
            steps_before=reader.steps_before(attempt, stretch.start),
            page=stretch,
            files=files,
            pictures=pictures[:_MAX_PICTURES],
            picture_count=len(pictures),
            drawable={number for number, one in events.items() if structures.in_step(one)},
            answer_is_structure=bool(structures.in_text(head.answer)),
        )


def _is_broken_off(it: Opened) -> bool:
    if it.head.status or it.reader.settings().get("api") or activity.is_writing(it.run.folder):
        return False
    return not it.reader.row(it.attempt)  # it may just have ended


def _rows(it: Opened, attempts: list[int]) -> list[Row]:
    return [row | {"attempt": one} for one in attempts if (row := it.reader.row(one))]


def _place(selected: Selected, attempt: int) -> _Place:
    attempts = [row["attempt"] for row in selected.episodes]
    if attempt not in attempts:
        return _Place()
    at = line = attempts.index(attempt)
    if selected.chosen.view == "tasks":
        row = selected.episodes[at]
        line = next(n for n, one in enumerate(selected.instances) if row in one.rows)
    previous, _, following = [None, *attempts, None][at : at + 3]
    return _Place(previous, following, at + 1, len(attempts), line // PAGE_ROWS + 1)


def _stored_place(it: Opened) -> _Place:
    return _Place(it.attempt - 1 or None, it.attempt + 1 if it.attempt < it.reader.last() else None)
