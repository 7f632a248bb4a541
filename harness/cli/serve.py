"""`harness serve`, and the commands that make its operators and tokens."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from harness.cli.app import SELECTOR, Sandbox, app, grouped_options
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import say

_STORE = Path("runs/server")
StoreDir = Annotated[Path, Option(help="The server's folder: its accounts, runs and uploads.")]
Level = Literal["critical", "error", "warning", "info", "debug", "trace"]


@dataclass(frozen=True)
class Rules:
    allow_token_registration: Annotated[
        bool,
        Option("--allow-token-registration", help="Let anyone get a token: POST /bench/token."),
    ] = False
    allow_registration: Annotated[
        bool, Option("--allow-registration", help="Let anyone make a login on the pages.")
    ] = False
    allow_uploads: Annotated[
        bool, Option("--allow-uploads", help="Let every user add questions, not only operators.")
    ] = False
    grading_workers: Annotated[int, Option(min=1, max=256, help="Uploads graded at once.")] = 2
    max_attempts: Annotated[int, Option(min=1, help="Uploads for a question in one run.")] = 5
    max_daily_attempts: Annotated[
        int, Option(min=1, help="Uploads for a question by one user in 24 hours.")
    ] = 100
    max_episodes: Annotated[
        int | None, Option(min=0, help="Remote episodes open at once; eight a core if unset.")
    ] = None
    corral_without_token: Annotated[
        bool | None, Option(help="Whether /corral needs no token; if unset, only on loopback.")
    ] = None
    idle_seconds: Annotated[float, Option(min=0.1, help="Close an episode idle this long.")] = 600


@app.command()
@grouped_options
def serve(
    *,
    selectors: Annotated[
        list[str] | None,
        Argument(metavar="[SELECTOR...]", help=f"{SELECTOR} By default, questions."),
    ] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that a proxy reaches it by.")
    ] = None,
    store_dir: StoreDir = _STORE,
    sandbox: Sandbox = "auto",
    log_level: Annotated[Level, Option(case_sensitive=False)] = "info",
    rules: Rules,
    choice: TaskOptions,
) -> None:
    """Serve tasks over HTTP, with pages that explain every score."""
    from harness import sandbox as sandboxes
    from harness.server import guard, listen
    from harness.server.app import create_app
    from harness.server.settings import Settings

    listener, address = listen.bind(host, port)
    with listener:
        settings = Settings(
            store=store_dir.expanduser().resolve(),
            tasks=choice.select(selectors or ["questions"]),
            host=host,
            sandbox=sandboxes.backend(sandbox).name,
            judge=choice._judge(),
            fixed=choice.fixed(),
            hosts=allow_host or (() if guard.is_loopback(host) else None),
            **vars(rules),
        )
        application = create_app(settings)
        say(f"Serving {len(settings.tasks)} tasks at {address} ({settings.sandbox} sandbox).")
        listen.serve(application, listener, log_level)


@app.command()
def operator(name: str, store_dir: StoreDir = _STORE) -> None:
    """Make a login that sees every run and reference value, or set its password.

    The password is asked for, or read from standard input.
    """
    import getpass

    from harness.server.accounts import Accounts
    from harness.server.state import State

    if not sys.stdin.isatty():
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    elif (password := getpass.getpass()) != getpass.getpass("Again: "):
        raise UsageError("The two passwords differ.")
    with contextlib.closing(State(store_dir.expanduser())) as state:
        Accounts(state).make_operator(name, password)
    say(f"{name} is an operator of the server in {store_dir}.")


@app.command()
def token(
    agent: Annotated[str, Argument(help="The agent's name on the leaderboard.")] = "agent",
    user: Annotated[str, Option(help="Whose token it is.")] = "local",
    store_dir: StoreDir = _STORE,
) -> None:
    """Print a new API token for the server. It cannot be shown again."""
    from harness.server.accounts import Accounts
    from harness.server.state import State

    with contextlib.closing(State(store_dir.expanduser())) as state:
        accounts = Accounts(state)
        print(accounts.issue(accounts.local(user), agent)[0])
