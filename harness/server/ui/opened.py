"""One episode, opened for a visitor. Its pages read it only through this."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import HTTPException, Path, Request, Response

from harness.server.ui.pages import Listed, listed, render, shown_events, visitor
from harness.server.ui.reading import PageReader
from harness.trajectory import ModelCall, ProducedFile, Step, Trajectory

EPISODE = "/runs/{run_id}/episodes/{attempt}"
Number = Annotated[int, Path(ge=0, le=10**12)]


@dataclass(frozen=True)
class Opened:
    """`head` and `events` hold only what the visitor may see."""

    request: Request
    run: Listed
    reader: PageReader
    attempt: int
    head: Trajectory

    @property
    def address(self) -> str:
        """Of the episode's page."""
        return EPISODE.format(run_id=self.run.id, attempt=self.attempt)

    def events(self, offset: int, limit: int, whole: bool = False) -> dict[int, ModelCall | Step]:
        """By number. A limit of -1 is none."""
        found = self.reader.events(self.attempt, offset, limit, whole)
        return shown_events(visitor(self.request), self.head, enumerate(found, offset))

    def event(self, number: int, whole: bool = False) -> ModelCall | Step:
        """The event, or a 404."""
        for event in self.events(number, 1, whole).values():
            return event
        raise HTTPException(404, "There is no such step.")

    def file(self, number: int) -> ProducedFile:
        """The file, or a 404."""
        for file in self.reader.files(self.attempt, number, 1):
            return file
        raise HTTPException(404, "There is no such file.")

    def render(self, template: str, **values: Any) -> Response:
        """A page, which also gets `run`, `attempt`, `episode` and `here`."""
        shared = {"run": self.run, "attempt": self.attempt, "episode": self.head}
        return render(self.request, template, here=self.address, **shared, **values)


@contextlib.contextmanager
def opened(request: Request, run_id: str, attempt: int) -> Iterator[Opened]:
    """An episode that the visitor may read. Any other is a 404."""
    run = listed(request, run_id)
    with PageReader(run.folder) as reader:
        if not (head := reader.head(attempt)):
            raise HTTPException(404, "There is no such episode.")
        yield Opened(request, run, reader, attempt, visitor(request).shown(head))
