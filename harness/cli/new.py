"""`harness new`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from harness.cli.app import app
from harness.errors import UsageError


@app.command()
def new(
    kind: Annotated[str, Argument(metavar="KIND", help="question or environment.")],
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new folder. Its name is the id.")],
) -> None:
    """Write a working example to start from."""
    from harness.tasks import catalog

    sources = catalog.environments().values()
    templates = {name: make for source in sources for name, make in source.templates.items()}
    if kind not in templates:
        raise UsageError(f"Cannot make a new {kind!r}: choose from {', '.join(sorted(templates))}.")
    files = templates[kind](os.path.basename(os.path.abspath(folder)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty: choose a new folder.")
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    # With ./, so that a folder named like an environment still means the folder.
    selector = shlex.quote(
        os.path.join(".", folder / "tasks.py" if "tasks.py" in files else folder)
    )
    print(f"Wrote {', '.join(files)} in {folder}.\nCheck it with: harness verify {selector}")
