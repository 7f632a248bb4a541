"""`harness view`: local runs, with no login."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, HTTPException
from fastapi.responses import RedirectResponse

from harness.errors import HarnessError, UsageError
from harness.reports import run_cache, sweeps
from harness.runs.database import FILE
from harness.runs.store import Store
from harness.server.guard import Guard
from harness.server.ui import add_run_pages, pages
from harness.trajectory import Trajectory


class _Local:
    """Whoever can reach the port."""

    trusted, local = True, True

    def __init__(self, folders: Sequence[Path]) -> None:
        self.menu, self._folders = ["Runs"], folders
        self._runs: dict[str, pages.Listed] = {}
        self._uploaded: dict[Path, bool] = {}

    def runs(self) -> list[pages.Listed]:
        """As the folders are now."""
        found = {run.resolve(): (run, top) for top in self._folders for run in _runs_in(top)}
        short = {path: _name(run, top) for path, (run, top) in found.items()}
        uses, runs = Counter(short.values()), []
        for path, (given, _) in found.items():
            name = str(given) if uses[short[path]] > 1 else short[path]
            uploaded, sweep = self._is_uploaded(path), _sweep_of(path)
            runs.append(pages.Listed(_id(path), name, path, self_reported=uploaded, sweep=sweep))
        self._runs = {run.id: run for run in runs}
        return runs

    def run(self, run_id: str) -> pages.Listed | None:
        if run_id not in self._runs:
            self.runs()
        return self._runs.get(run_id)

    def shown(self, trajectory: Trajectory) -> Trajectory:
        return trajectory

    def reason(self, status: str | None, reason: str | None) -> str | None:
        return reason

    def _is_uploaded(self, path: Path) -> bool:
        if path not in self._uploaded:
            with contextlib.suppress(HarnessError), Store(path) as store:
                if settings := store.settings():  # a run that has just begun has none
                    self._uploaded[path] = settings.get("api") == "bench"
        return self._uploaded.get(path, False)


def _id(path: Path) -> str:
    """By its path, so that a link outlives a restart with other runs beside it."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:8]


def _sweep_of(run: Path) -> pages.Listed | None:
    folder = run.parent
    return pages.Listed(_id(folder), folder.name, folder) if sweeps.is_sweep(folder) else None


def _runs_in(folder: Path) -> list[Path]:
    """A run, or the runs up to two folders down: that takes in sweeps and a server's store."""
    found = (folder.glob(pattern + FILE) for pattern in ("", "*/", "*/*/"))
    runs = [file.parent for files in found for file in sorted(files, reverse=True)]
    return [folder] if folder in runs else runs


def _name(run: Path, top: Path) -> str:
    return run.resolve().name if run == top else str(run.relative_to(top)).removeprefix("runs/")


def _refuse_if_hopeless(folders: Sequence[Path]) -> None:
    """A folder that is not there is a slip, and damaged runs alone leave nothing to show."""
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
    errors = []
    for folder in folders:
        try:
            if (folder / FILE).exists():
                run_cache.current(folder.resolve())
            return
        except HarnessError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def create_app(folders: Sequence[Path]) -> FastAPI:
    """The pages for the runs that are, or come to be, in these folders. For loopback only."""
    _refuse_if_hopeless(folders)
    local = _Local(folders)
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.visitor = lambda request: local
    # A web site could point its own name at 127.0.0.1, and then read these pages as its own.
    app.add_middleware(Guard)
    add_run_pages(app)

    @app.get("/")
    def home() -> RedirectResponse:
        only = folders[0].resolve() if len(folders) == 1 else None
        if only and (only / FILE).exists():
            return RedirectResponse(f"/runs/{_id(only)}")
        if only and sweeps.is_sweep(only):
            return RedirectResponse(f"/sweeps/{_id(only)}")
        return RedirectResponse("/runs")

    rest = pages.router()

    @rest.get("/{address:path}")
    def unknown() -> None:
        raise HTTPException(404, "There is no such page.")

    app.include_router(rest)
    return app
