"""`harness view`: local runs, with no login."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from harness.runs.store import FILE, Store
from harness.server.guard import Guard
from harness.server.ui import episode, pages, runs
from harness.trajectory import Trajectory


class _Local:
    """Whoever can reach the port."""

    trusted, local = True, True

    def __init__(self, folders: Sequence[Path]) -> None:
        self.menu, self._runs = ["Runs"], {}
        paths = {folder.resolve(): folder for folder in folders}
        names = Counter(path.name for path in paths)
        for path, given in paths.items():
            with Store(given, check=True) as store:  # refuses what is no run, or is damaged
                uploaded = store.settings().get("api") == "bench"
            # By its path, so that a link outlives a restart with other runs beside it.
            run_id = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
            name = str(given) if names[path.name] > 1 else path.name
            self._runs[run_id] = pages.Listed(run_id, name, path, self_reported=uploaded)

    def runs(self) -> list[pages.Listed]:
        return list(self._runs.values())

    def run(self, run_id: str) -> pages.Listed | None:
        return self._runs.get(run_id)

    def shown(self, trajectory: Trajectory) -> Trajectory:
        return trajectory

    def reason(self, status: str | None, reason: str | None) -> str | None:
        return reason


def _runs_in(folder: Path) -> list[Path]:
    """A run, a folder of runs, or a server's store."""
    if (folder / FILE).exists():
        return [folder]
    found = (path for pattern in ("*", "runs/*") for path in folder.glob(f"{pattern}/{FILE}"))
    return sorted((path.parent for path in found), reverse=True) or [folder]


def create_app(folders: Sequence[Path]) -> FastAPI:
    """The pages for the runs in these folders. It answers only to loopback's names."""
    local = _Local([run for folder in folders for run in _runs_in(folder)])
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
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
