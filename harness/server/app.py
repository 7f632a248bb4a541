"""The one FastAPI application."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError

from harness.messages import VERSION
from harness.server import bench, episodes, ui
from harness.server.context import Reply, Server
from harness.server.errors import Rejected
from harness.server.guard import Guard
from harness.server.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    """Opens the server's store, and gives the application with all its APIs and pages."""
    app = FastAPI(
        title="mat-harness",
        version=VERSION,
        default_response_class=Reply,
        docs_url=None,  # its pages load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={Rejected: _rejected, RequestValidationError: _invalid},
    )
    app.state.server = Server(settings)
    app.add_middleware(Guard, hosts=settings.hosts)
    bench.add_routes(app)
    ui.add_pages(app)
    episodes.add_routes(app)  # last, so that its middleware hides a token in a path from all else
    return app


async def _rejected(request: Request, error: Rejected) -> Reply:
    return Reply({"detail": str(error)}, error.status, error.headers)


async def _invalid(request: Request, error: RequestValidationError) -> Reply:
    """FastAPI's own reply repeats the input, which may be huge, a password, or no JSON at all."""
    problems = [{key: one[key] for key in ("loc", "msg", "type")} for one in error.errors()[:20]]
    return Reply({"detail": problems}, 422)
