"""`harness serve`, and the commands for its logins and tokens."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from harness.cli.app import SELECTOR, Sandbox, app, group, grouped_options
from harness.cli.bench_options import BenchOptions, TakesLists
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import say

if TYPE_CHECKING:
    from harness.server.accounts import Accounts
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
    public_data_files: Annotated[
        bool, Option("--public-data-files", help="Let anyone download the questions' files.")
    ] = False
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
    max_requests_per_second: Annotated[
        float, Option(min=0.1, metavar="N", help="Of one user; 10 times that in episodes; or inf.")
    ] = 200
    max_stored_gib: Annotated[
        float, Option(min=0, metavar="N", help="Of one user's runs and uploads; inf for any.")
    ] = 50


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
    say(f"For a token: harness token{folder}. For a login: harness user add NAME{folder}.")
    say(f"For a login that sees everything: harness operator NAME{folder}.")
    if not guard.is_loopback(settings.host):
        say("Tokens and passwords travel in clear: put a proxy with TLS in front of this address.")


app.add_typer(users := group("The logins of a server."), name="user")


@contextlib.contextmanager
def _accounts(store_dir: Path, create: bool = False) -> Iterator["Accounts"]:
    from harness.server.accounts import Accounts
    from harness.server.state import FILE, State

    if not (store_dir.expanduser() / FILE).exists():
        if not create:
            raise UsageError(f"{store_dir} is no server's store: pass --store-dir.")
        say(f"Making a new store in {store_dir}: this works only for a server on it.")
    with contextlib.closing(State(store_dir.expanduser())) as state:
        yield Accounts(state)


def _password() -> str:
    import getpass

    if not sys.stdin.isatty():
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if (password := getpass.getpass()) != getpass.getpass("Again: "):
        raise UsageError("The two passwords differ.")
    return password


@app.command()
def operator(name: str, store_dir: StoreDir = _STORE) -> None:
    """Make a login that sees every run and reference value, or set its password.

    The password is asked for, or read from standard input. For a participant, use `harness user`.
    """
    with _accounts(store_dir, create=True) as accounts:
        accounts.make_operator(name, _password())
    say(f"{name} is an operator of the server in {store_dir}.")


@users.command("add")
def add_user(name: str, store_dir: StoreDir = _STORE) -> None:
    """Make a participant's login. The password is asked for, or read from standard input."""
    with _accounts(store_dir, create=True) as accounts:
        accounts.add_login(name, _password())
    say(f"{name} can log in as a participant.")


@users.command("reset")
def reset_user(name: str, store_dir: StoreDir = _STORE) -> None:
    """Set a login's password and lift its lock-out. Its rights stay as they are."""
    with _accounts(store_dir) as accounts:
        user = accounts.user(name)
        accounts.reset_password(name, _password())
    say(f"{user.name} has a new password, and the same role: {user.role}.")


@users.command("remove")
def remove_user(name: str, store_dir: StoreDir = _STORE) -> None:
    """Take away a user's login, rights and tokens. Their runs and scores stay."""
    with _accounts(store_dir) as accounts:
        accounts.remove(name)
    say(f"{name} has no login and no tokens now. Their runs and scores stay.")


@users.command("promote")
def promote_user(name: str, store_dir: StoreDir = _STORE) -> None:
    """Let a login see every run and reference value, and manage users."""
    with _accounts(store_dir) as accounts:
        accounts.set_operator(name, True)
    say(f"{name} is an operator, and sees every run and reference value.")


@users.command("demote")
def demote_user(name: str, store_dir: StoreDir = _STORE) -> None:
    """Make an operator a participant."""
    with _accounts(store_dir) as accounts:
        accounts.set_operator(name, False)
    say(f"{name} is a participant.")


@users.command("list")
def list_users(store_dir: StoreDir = _STORE) -> None:
    """Print each user's name, role and number of tokens."""
    with _accounts(store_dir) as accounts:
        for user in accounts.users():
            locked = "\tlocked out" if user.locked else ""
            print(f"{user.name}\t{user.role}\ttokens: {user.tokens}{locked}")


@app.command()
def token(
    agent: Annotated[str, Argument(help="The agent's name on the leaderboard.")] = "agent",
    user: Annotated[str, Option(help="Whose token it is.")] = "local",
    store_dir: StoreDir = _STORE,
) -> None:
    """Print a new API token for the server. It cannot be shown again."""
    with _accounts(store_dir, create=True) as accounts:
        print(accounts.issue(accounts.local(user), agent)[0])
