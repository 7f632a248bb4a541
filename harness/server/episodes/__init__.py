"""Episodes that clients drive over HTTP: our own routes, and Corral's."""

from fastapi import APIRouter, FastAPI

from harness.server.episodes import corral, routes
from harness.server.episodes.table import Table


def add_routes(app: FastAPI) -> None:
    """Call it last: its middleware must take a token out of the path before anything logs it."""
    if app.state.server.settings.max_episodes == 0:
        return
    table = app.state.episodes = Table(app.state.server)
    app.include_router(APIRouter(lifespan=lambda app: table.serving()))
    app.include_router(routes.router)
    app.include_router(corral.router)
    # First and in no router: trying the other routes took a fifth of a step's time.
    app.post("/episodes/{episode}/step", tags=["episodes"])(routes.step_episode)
    app.router.routes.insert(0, app.router.routes.pop())
    app.add_middleware(corral.Unwrap)
