"""The command line: parse, call, print. Imports wait until a command needs them."""

import io
import signal
import sys


def main() -> None:
    # Each adds commands.
    from harness.cli import commands, genbench, mcp, new, runs, serve, view  # noqa: F401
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
