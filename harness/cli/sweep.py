"""`harness sweep`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.app import InFlight, app, grouped_options
from harness.cli.runs import ReportOptions, follow
from harness.errors import UsageError
from harness.messages import say


@app.command()
@grouped_options
def sweep(
    *,
    file: Annotated[Path, Argument(metavar="FILE.yaml")],
    out: Annotated[
        Path | None, Option(help="The sweep's folder. An earlier sweep there resumes.")
    ] = None,
    sandbox: Annotated[str | None, Option(help="In place of the file's.")] = None,
    workers: InFlight = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="For all cells together, in place of the file's.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the file and any --out, and list the cells.")
    ] = False,
    output: ReportOptions,
) -> None:
    """Run a grid of models, agents, prompts and settings over one selection of tasks."""
    from harness.cli import display, sweep_file, sweep_grid
    from harness.runs import sweep as sweeps

    given, choice = sweep_file.load(file)
    given.sandbox = sandbox or given.sandbox
    limit = given.max_cost if max_cost is None else max_cost
    output.check(given.trials)
    with contextlib.redirect_stdout(sys.stderr):
        cells = sweep_grid.cells(given, choice, file.absolute().parent)
    if dry_run:
        with contextlib.redirect_stdout(sys.stderr):
            rows = sweeps.preview(cells, out, limit)
        display.show({"cells": rows}, output.as_json, display.cells)
        raise typer.Exit
    if out is None:
        raise UsageError("A sweep needs a folder: pass --out, or --dry-run.")
    with contextlib.redirect_stdout(sys.stderr), sweeps.opened(cells, out, limit, ray) as runs:
        for number, run in enumerate(runs, 1):
            if not run.jobs:
                continue
            say(f"Cell {number} of {len(runs)}.")
            if not follow(run, workers or given.workers, out):
                break
    output.show([out])
