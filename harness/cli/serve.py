"""`harness serve`, and the commands that make its operators and tokens."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from harness.cli.app import SELECTOR, Sandbox, app, grouped_options
from harness.cli.bench_options import BenchOptions, TakesLists
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import say

if TYPE_CHECKING:
    from harness.server.context import Server

_STORE = Path("runs/server")
StoreDir = Annotated[Path, Option(help="The server's folder: its accounts, runs and uploads.")]
Level = Literal["critical", "error", "warning", "info", "debug"]


@dataclass(frozen=True)
class _Rules:
    allow_token_registration: Annotated[
        bool,
        Option("--allow-token-registration", help="Let anyone get a token: POST /bench/token."),
    ] = False
    allow_registration: Annotated[
        bool, Option("--allow-registration", help="Let anyone make a login on the pages.")
    ] = False
    allow_uploads: Annotated[
        bool,
        Option("--allow-bank-management/--no-bank-management", help="Let users add questions."),
    ] = True
    grading_workers: Annotated[int, Option(min=1, max=256, help="Uploads graded at once.")] = 4
    max_attempts: Annotated[int, Option(min=1, help="Uploads for a question in one run.")] = 5
    max_daily_attempts: Annotated[
        int, Option(min=1, help="Uploads for a question by one user in 24 hours.")
    ] = 100
    max_episodes: Annotated[
        int | None, Option(min=0, help="Remote episodes open at once; eight a core if unset.")
    ] = None
    max_daily_episodes: Annotated[
        float, Option(min=1, metavar="N", help="Of a task by one user in 24 hours; inf for any.")
    ] = 100
    corral_without_token: Annotated[
        bool | None, Option(help="Whether /corral needs no token; if unset, only on loopback.")
    ] = None
    idle_seconds: Annotated[float, Option(min=0.1, help="Close an episode idle this long.")] = 600


@app.command(cls=TakesLists)
@grouped_options
def serve(
    *,
    selectors: Annotated[
        list[str] | None,
        Argument(metavar="SELECTOR", help=f"{SELECTOR} By default, questions."),
    ] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that a proxy reaches it by.")
    ] = None,
    store_dir: StoreDir = _STORE,
    sandbox: Sandbox = "auto",
    log_level: Annotated[
        Level, Option(case_sensitive=False, envvar="MAT_BENCH_LOG_LEVEL")
    ] = "info",
    rules: _Rules,
    bench: BenchOptions,
    choice: TaskOptions,
) -> None:
    """Serve tasks over HTTP, with pages that explain every score."""
    from harness import sandbox as sandboxes
    from harness.server import guard, listen, state
    from harness.server.app import create_app
    from harness.server.settings import Settings
    from harness.tasks import catalog

    bench.load_variables()
    selectors, store = bench.selectors(selectors), store_dir.expanduser().resolve()
    listener, address = listen.bind(host, port)
    with listener:
        settings = Settings(
            store=store,
            tasks=bench.select(selectors, choice),
            selectors=[catalog.portable(one) for one in selectors],
            host=host,
            options=choice.options(sandboxes.backend(sandbox).name),
            hosts=allow_host or (() if guard.is_loopback(host) else None),
            **vars(rules),
        )
        with state.claim(store):
            application = create_app(settings)
            _announce(application.state.server, address)
            listen.serve(application, listener, log_level)


def _announce(server: "Server", address: str) -> None:
    from harness.episodes.episode import check_models
    from harness.models.model import Connection
    from harness.server import guard
    from harness.server.bench import catalog

    settings = server.settings
    for task in (one for one in settings.tasks if not settings.options.skip(one)):
        check_models(task, settings.options, Connection())  # or every submission would fail
    say(f"Serving {len(server.tasks)} tasks at {address} ({settings.options.sandbox} sandbox).")
    say(f"{len(catalog.listed(server))} of them can be answered by upload: {address}/bench/docs")
    folder = "" if settings.store == _STORE.resolve() else f" --store-dir {settings.store}"
    say(f"For a token: harness token{folder}. For a login: harness operator NAME{folder}.")
    if not guard.is_loopback(settings.host):
        say("Tokens and passwords travel in clear: put a proxy with TLS in front of this address.")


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

    if not store_dir.expanduser().exists():
        say(f"Making a new store in {store_dir}: the token works only for a server on it.")
    with contextlib.closing(State(store_dir.expanduser())) as state:
        accounts = Accounts(state)
        print(accounts.issue(accounts.local(user), agent)[0])
