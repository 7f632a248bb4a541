"""The command line: parse, call, print. Imports wait until a command needs them."""

import io
import signal
import sys


def main() -> None:
    """Run the command in `sys.argv`. A wrong call exits with 2, and any other failure with 1."""
    if sys.platform == "win32":
        sys.exit("harness: this needs Linux. On Windows, install it in WSL 2.")
    # Each adds commands.
    from harness.cli import (  # noqa: F401
        commands,
        convert,
        export,
        genbench,
        mcp,
        new,
        play,
        runs,
        serve,
        sweep,
        view,
    )
    from harness.cli.app import app
    from harness.errors import HarnessError, UsageError

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an agent's text need not fit the locale
    try:
        app()
    except HarnessError as error:
        print(f"harness: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
