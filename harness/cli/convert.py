"""The command that writes tasks in another harness's format."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from harness.cli.app import Json, Sandbox, SomeSelectors, Workers, app, grouped_options
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError


@app.command()
@grouped_options
def convert(
    *,
    selectors: SomeSelectors = None,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the tasks.")],
    format: Annotated[str, Option(help="Only harbor.")] = "harbor",
    seeds: Annotated[
        str | None, Option(metavar="0-99", help="The instances of generated tasks; 0 if unset.")
    ] = None,
    base_image: Annotated[
        str | None, Option(metavar="IMAGE", help="A Debian 12 image to build on, if not Docker's.")
    ] = None,
    prebuilt: Annotated[
        bool, Option("--prebuilt", help="Start from the images in this machine's engine.")
    ] = False,
    network: Annotated[
        bool, Option("--network", help="Give every task a network, as installed agents need.")
    ] = False,
    choice: TaskOptions,
    sandbox: Sandbox = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Write shell-and-files tasks as Harbor tasks, and name those that cannot carry over."""
    from harness.cli import display
    from harness.convert import run
    from harness.runs.seeds import parse as parse_seeds

    if format not in run.FORMATS:
        raise UsageError(f"Unknown format {format!r}: choose from {', '.join(run.FORMATS)}.")
    chosen = None if seeds is None else parse_seeds(seeds)
    target = run.Target(out=out, base_image=base_image, prebuilt=prebuilt, network=network)
    with contextlib.redirect_stdout(sys.stderr):
        tasks, options = choice.select(choice.named(selectors)), choice.options(sandbox)
        document = run.convert(tasks, options, target, chosen, workers, display.progress)
    display.show(document, as_json, _draw)
    raise typer.Exit(bool(document["summary"]["error"] or not document["summary"]["written"]))


def _draw(document: dict[str, Any]) -> None:
    from harness.cli import display

    # The instances of one task mostly share their note.
    notes = dict.fromkeys(
        (row["task"], "could score higher" if row["folder"] else row["status"], note)
        for row in document["tasks"]
        for note in ([row["reason"]] if row["reason"] else row["could_score_higher"])
    )
    if notes:
        display.table(["task", "outcome", "why"], notes)
    counts = document["summary"]
    print(
        f"Written to {document['out']}: {counts['written']}, of which "
        f"{counts['could_score_higher']} could score higher under Harbor. "
        f"Refused: {counts['refused']}. Errors: {counts['error']}."
    )
