"""What every page shares: who is looking, the templates, the headers and the error page."""

import functools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Protocol
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from harness.errors import HarnessError
from harness.runs.database import Damaged
from harness.server.errors import Rejected
from harness.server.ui import formats, prose
from harness.trajectory import ModelCall, Step, Trajectory

PAGE_ROWS = 100
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
PageNumber = Annotated[int, Query(ge=1, le=10**9)]


@dataclass(frozen=True)
class Listed:
    """A run that the visitor may read, or a sweep of such runs."""

    id: str
    name: str
    folder: Path
    owner: str | None = None
    self_reported: bool = False
    created: float | None = None
    sweep: "Listed | None" = None  # of which it is a cell


class Visitor(Protocol):
    """Whoever asks for a page. The pages reach runs only through this."""

    trusted: bool  # may see reference values
    menu: list[str]
    local: bool  # in `harness view`, which has no accounts

    def runs(self) -> Sequence[Listed]:
        """The runs that this visitor may read."""

    def run(self, run_id: str) -> Listed | None:
        """The run, or None if it is unknown or not theirs to read."""

    def shown(self, trajectory: Trajectory) -> Trajectory:
        """Without what this visitor may not see."""

    def reason(self, status: str | None, reason: str | None) -> str | None:
        """Of an episode's row, likewise."""


def visitor(request: Request) -> Visitor:
    """Who is asking, found once for each request."""
    if not hasattr(request.state, "visitor"):
        request.state.visitor = request.app.state.visitor(request)
    return request.state.visitor  # type: ignore[no-any-return]


def shown_events(
    who: Visitor, head: Trajectory, events: Iterable[tuple[int, ModelCall | Step]]
) -> dict[int, ModelCall | Step]:
    """Of an episode's numbered events, those that the visitor may see, as they may see them."""
    if who.trusted:
        return dict(events)
    return {
        number: kept
        for number, event in events
        for kept in who.shown(head.model_copy(update={"events": [event], "score": None})).events
    }


def listed(request: Request, run_id: str) -> Listed:
    """A run that the visitor may read. Any other is a 404, whether it exists or not."""
    if run := visitor(request).run(run_id):
        return run
    raise HTTPException(404, "There is no such run.")


@dataclass(frozen=True)
class Page:
    """One stretch of a long list."""

    total: int
    wanted: int
    size: int = PAGE_ROWS

    @property
    def last(self) -> int:
        """The last page's number. An empty list has one page."""
        return max(1, -(-self.total // self.size))

    @property
    def number(self) -> int:
        """This page's number, from 1: the one wanted, or else the last."""
        return min(self.wanted, self.last)

    @property
    def start(self) -> int:
        """The index of this page's first item."""
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        """The index after this page's last item."""
        return min(self.start + self.size, self.total)


@functools.cache
def templates() -> jinja2.Environment:
    """The pages' templates. They escape every value, and fail on an undefined one."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.server.ui"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({one.__name__: one for one in (*formats.FILTERS, prose.markdown)})
    environment.globals.update(PAGE_ROWS=PAGE_ROWS, ROLES=formats.ROLES)
    return environment


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    """A page. Its template also gets `visitor`, `path` and `link`."""

    def link(**changes: object) -> str:
        """This page, with other parameters."""
        kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
        return "?" + urlencode([*kept, *changes.items()])

    shared = {"visitor": visitor(request), "path": request.url.path, "link": link}
    page = templates().get_template(template).render(shared | values)
    # An agent's text may hold half a surrogate pair.
    return Response(page.encode(errors="replace"), status, media_type="text/html")


class _PageRoute(APIRoute):
    """Answers a failure with a page, and gives every answer the same headers."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await handle(request)
            except (HTTPException, RequestValidationError, HarnessError) as error:
                response = await run_in_threadpool(_failure, request, error)
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, detail = 400, "{loc[1]}: {msg}.".format(**error.errors()[0])
    elif isinstance(error, Rejected):
        status, detail = error.status, str(error)
    else:  # its message names folders of this machine
        status, detail = 503, str(error) if visitor(request).trusted else "It cannot be read now."
        if isinstance(error, Damaged):  # trying again will not help
            status, detail = 422, detail if visitor(request).trusted else "This run is damaged."
    response = render(request, "failure.html", status, status=status, detail=detail)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def router() -> APIRouter:
    """A router whose routes get the pages' headers and error page, and stay out of the API."""
    return APIRouter(route_class=_PageRoute, include_in_schema=False)
