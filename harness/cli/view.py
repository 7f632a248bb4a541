"""`harness view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.app import app
from harness.errors import UsageError

_PORT = 8770


@app.command()
def view(
    folders: Annotated[list[Path], Argument(metavar="RUN_DIR...")],
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"If unset, {_PORT} or else any free one.")
    ] = None,
) -> None:
    """Show stored runs in the browser, on this machine alone and with no login."""
    import contextlib
    import socket

    import uvicorn

    from harness.server.ui.viewer import create_app

    pages = create_app(folders)
    try:
        listener = socket.create_server(("127.0.0.1", _PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise UsageError(f"Cannot use port {port} ({error}): pass another --port.") from None
        listener = socket.create_server(("127.0.0.1", 0))
    with listener, contextlib.suppress(KeyboardInterrupt):
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/ (Ctrl-C stops)", flush=True)
        uvicorn.Server(uvicorn.Config(pages, log_level="warning")).run([listener])
