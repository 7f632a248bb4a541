"""Episodes that clients drive over HTTP: our own routes, and Corral's."""

from fastapi import APIRouter, FastAPI

from harness.server.episodes import corral, routes
from harness.server.episodes.table import Table


def add_routes(app: FastAPI) -> None:
    """Call it last: its middleware must take a token out of the path before anything logs it."""
    if app.state.server.settings.max_episodes == 0:
        return
    table = app.state.episodes = Table(app.state.server)
    router = APIRouter(lifespan=lambda app: table.serving())
    router.include_router(routes.router)
    router.include_router(corral.router)
    app.include_router(router)
    app.add_middleware(corral.Unwrap)
