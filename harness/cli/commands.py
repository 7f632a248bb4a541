"""The commands that inspect tasks, runs and this machine."""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.app import Json, Sandbox, SomeSelectors, Workers, app, group, grouped_options
from harness.cli.task_options import TaskOptions
from harness.messages import say

app.add_typer(images_app := group("Sandbox images."), name="images")
app.add_typer(data_app := group("Outside data sets."), name="data")


@app.command()
def replay(
    folder: Annotated[Path, Argument(metavar="RUN_DIR")],
    sandbox: Annotated[str | None, Option(help="The run's own, if unset.")] = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Run the stored actions in fresh sandboxes, grade again, and report each difference."""
    from harness.cli import display
    from harness.runs import replay as replays

    document = replays.replay(folder, sandbox, workers, display.progress)
    display.show(document, as_json, display.replays)
    summary = document["summary"]
    raise typer.Exit(
        bool(summary["changed_scores"] or summary["errors"] or not summary["replayed"])
    )


@app.command()
@grouped_options
def verify(
    *,
    selectors: SomeSelectors = None,
    choice: TaskOptions,
    seeds: Annotated[
        str | None,
        Option(
            metavar="0-99",
            help="A range, or a list with commas. If unset, 0-2 for a generated task, else 0.",
        ),
    ] = None,
    sandbox: Sandbox = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Check that the oracle passes each task, and that the null agent and every cheat fail it."""
    from harness.cli import display
    from harness.runs.seeds import parse as parse_seeds
    from harness.verification import verify as gate

    chosen = None if seeds is None else parse_seeds(seeds)
    with contextlib.redirect_stdout(sys.stderr):
        tasks, options = choice.select(choice.named(selectors)), choice.options(sandbox)
        document = gate.verify(tasks, options, workers, display.progress, chosen)
    display.show(document, as_json, display.verdicts)
    raise typer.Exit(not all(task["ok"] for task in document["tasks"]))


@app.command("list")
@grouped_options
def list_tasks(
    *,
    selectors: SomeSelectors = None,
    choice: TaskOptions,
    as_json: Json = False,
) -> None:
    """List tasks: the selected ones, or all whose data is here."""
    from harness.cli import display
    from harness.tasks import catalog

    tasks, skip = choice.select(selectors or []), choice.options().skip
    rows = [
        {"id": t.id, "env": t.env, "image": "its own" if t.env == "harbor" else t.image}
        | {"skip": skip(t), "labels": dict(t.labels)}
        for t in tasks
    ]
    display.show(rows, as_json, display.tasks)
    for name in () if selectors or choice.from_run else catalog.without_data():
        say(f"{name} is left out, as its data is not here yet: `harness list {name}` lists it.")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say what works on this machine, and how to mend what does not."""
    from harness.cli import display
    from harness.cli.doctor import checks
    from harness.sandbox import NAMES

    rows = [dataclasses.asdict(check) for check in checks()]
    display.show({"checks": rows}, as_json, display.checks)
    raise typer.Exit(not any(row["ok"] for row in rows if row["name"] in NAMES))


@images_app.command()
def build(names: Annotated[list[str] | None, Argument(metavar="[NAME]...")] = None) -> None:
    """Build images now instead of on first use."""
    from harness.sandbox import engine
    from harness.sandbox.images import builder, recipes

    plans = [recipes.recipe(name) for name in names or recipes.names()]
    api = engine.connect()
    for plan in plans:
        builder.ensure(api, plan)
        print(plan.tag)


@data_app.command()
def fetch(name: str) -> None:
    """Download a data set's pinned files into the data folder."""
    from harness.tasks import data

    print(data.fetch(name))
