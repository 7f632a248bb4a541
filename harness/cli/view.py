"""`harness view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.app import app
from harness.errors import UsageError

_PORT = 8770


@app.command()
def view(
    folders: Annotated[
        list[Path], Argument(metavar="RUN_DIR...", help="Runs, or folders that hold runs.")
    ],
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"If unset, {_PORT} or else any free one.")
    ] = None,
) -> None:
    """Show stored runs in the browser, on this machine alone and with no login."""
    from harness.server import listen
    from harness.server.ui.viewer import create_app

    pages = create_app(folders)
    try:
        listener, address = listen.bind("127.0.0.1", _PORT if port is None else port)
    except UsageError:
        if port is not None:
            raise
        listener, address = listen.bind("127.0.0.1", 0)
    print(f"The pages are at {address} (Ctrl-C stops).", flush=True)
    listen.serve(pages, listener)
