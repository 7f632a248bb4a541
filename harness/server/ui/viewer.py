"""`harness view`: local runs, with no login."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from harness.runs.record import Trajectory
from harness.runs.store import Store
from harness.server.guard import Guard
from harness.server.ui import episode, pages, runs


class _Local:
    """Whoever can reach the port."""

    trusted, local = True, True

    def __init__(self, folders: Sequence[Path]) -> None:
        self.menu, self._runs = ["Runs"], {}
        for path, given in {folder.resolve(): folder for folder in folders}.items():
            with Store(given):  # refuses what is no run
                # By its path, so that a link outlives a restart with other runs beside it.
                run_id = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
            twin = sum(other.resolve().name == path.name for other in set(folders)) > 1
            self._runs[run_id] = pages.Listed(run_id, str(given) if twin else path.name, path)

    def runs(self) -> list[pages.Listed]:
        return list(self._runs.values())

    def run(self, run_id: str) -> pages.Listed | None:
        return self._runs.get(run_id)

    def shown(self, trajectory: Trajectory) -> Trajectory:
        return trajectory

    def reason(self, status: str | None, reason: str | None) -> str | None:
        return reason


def create_app(folders: Sequence[Path]) -> FastAPI:
    local = _Local(folders)
    app = FastAPI(openapi_url=None)
    app.state.visitor = lambda request: local
    # A web site could point its own name at 127.0.0.1, and then read these pages as its own.
    app.add_middleware(Guard)
    for routes in (pages.assets, runs.routes, episode.routes):
        app.include_router(routes)

    @app.get("/")
    def home() -> RedirectResponse:
        first, *others = local.runs()
        return RedirectResponse("/runs" if others else f"/runs/{first.id}")

    return app
