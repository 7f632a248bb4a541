"""The one FastAPI application."""

import math

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from harness.messages import VERSION
from harness.server import bench, episodes, ui
from harness.server.context import Reply, Server
from harness.server.errors import Rejected
from harness.server.guard import Guard
from harness.server.rate import RateLimit
from harness.server.settings import Settings
from harness.server.ui import pages

_APIS = ("bench", "episodes", "corral")
_NO_ROUTE = {404: "There is no page at this address.", 405: "This address does not take that."}


def create_app(settings: Settings) -> FastAPI:
    """Opens the server's store, and gives the application with all its APIs and pages."""
    app = FastAPI(
        title="mat-harness",
        version=VERSION,
        default_response_class=Reply,
        docs_url=None,  # its pages load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            Rejected: _refuse,
            HTTPException: _unrouted,
            RequestValidationError: _invalid,
        },
    )
    app.state.server = Server(settings)
    if math.isfinite(settings.max_requests_per_second):
        app.add_middleware(RateLimit, server=app.state.server, refuse=_refuse)
    app.add_middleware(Guard, hosts=settings.hosts)
    bench.add_routes(app)
    ui.add_pages(app)
    episodes.add_routes(app)  # last, so that its middleware hides a token in a path from all else
    return app


def _for_a_program(request: Request) -> bool:
    in_an_api = request.scope["path"].lstrip("/").partition("/")[0] in _APIS
    return in_an_api and "text/html" not in request.headers.get("accept", "")


async def _refuse(request: Request, error: Rejected) -> Response:
    """JSON in an API, unless a browser asks, and a page elsewhere."""
    if _for_a_program(request):
        return Reply({"detail": str(error)}, error.status, error.headers)
    shown = {"status": error.status, "detail": str(error)}
    page = await run_in_threadpool(pages.render, request, "failure.html", error.status, **shown)
    page.headers.update(pages.HEADERS | error.headers)
    return page


async def _unrouted(request: Request, error: HTTPException) -> Response:
    """Our own client knows a missing API by the framework's words, so programs keep those."""
    plain = None if _for_a_program(request) else _NO_ROUTE.get(error.status_code)
    refusal = Rejected(error.status_code, plain or error.detail)
    refusal.headers.update(error.headers or {})
    return await _refuse(request, refusal)


async def _invalid(request: Request, error: RequestValidationError) -> Reply:
    """FastAPI's own reply repeats the input, which may be huge, a password, or no JSON at all."""
    problems = [{key: one[key] for key in ("loc", "msg", "type")} for one in error.errors()[:20]]
    if isinstance(error.body, bytes):  # as from `curl -d` alone
        problems[0]["msg"] += ". Send JSON, with the header Content-Type: application/json"
    return Reply({"detail": problems}, 422)
