"""A visitor of the server: what they may read, and whether a form is truly theirs."""

import hmac
from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from harness.server import public
from harness.server.accounts import Caller
from harness.server.context import COOKIE, Server
from harness.server.runs import Run
from harness.server.ui import standings
from harness.server.ui.pages import Listed, visitor
from harness.trajectory import Trajectory

MAX_FILES = 101  # a question and its files


class Member:
    """Logged in or not. An API token opens no page."""

    local = False

    def __init__(self, request: Request) -> None:
        self.server: Server = request.app.state.server
        self.secret = request.cookies.get(COOKIE, "")
        self.user: Caller | None = self.server.accounts.by_login(self.secret)
        self.trusted = bool(self.user and self.user.operator)
        self.menu = ["Tasks", "Leaderboard", *(["Runs", "Tokens"] if self.user else [])]
        self.menu += ["Upload"] if self.server.banks.may_upload(self.user) else []
        self.menu += ["Users"] if self.trusted else []
        self.menu += ["Account"] if self.user else []
        self._notes: dict[int, tuple[str, dict[str, str]]] = request.app.state.notes
        # Made from the login, which no other site can read.
        self.csrf = hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()
        asked = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        self._return_to = asked if request.method == "GET" else "/"

    def caller(self) -> Caller:
        """The user who is logged in. Anyone else is sent to the login page."""
        if not self.user:
            location = "/login?" + urlencode({"next": self._return_to})
            raise HTTPException(303, "Log in first.", {"Location": location})
        return self.user

    def operator(self) -> Caller:
        """As `caller`, and refuses a participant."""
        if not (caller := self.caller()).operator:
            raise HTTPException(403, "Only an operator may do that.")
        return caller

    def leave_note(self, **note: str) -> None:
        """For the page that a form leads on to, so that reloading it sends no form again."""
        self._notes[self.caller().user] = self.secret, note

    def take_note(self) -> dict[str, str]:
        """What this login has left, once. It is only ever in memory, as it can hold a token."""
        if self.user and self._notes.get(self.user.user, ("",))[0] == self.secret:
            return self._notes.pop(self.user.user, ("", {}))[1]
        return {}

    def standing(self, run_id: str) -> standings.Explained:
        """What the leaderboard counts of a run that this user may read."""
        return standings.explain(self.server, self.server.runs.get(self.caller(), run_id))

    def runs(self) -> list[Listed]:
        """The runs that this user may read."""
        return [as_listed(run) for run in self.server.runs.of(self.caller())]

    def run(self, run_id: str) -> Listed | None:
        """The run, or None if it is unknown or another's."""
        caller, run = self.caller(), self.server.runs.find(run_id)
        return as_listed(run) if run and run.open_to(caller) else None

    def shown(self, trajectory: Trajectory) -> Trajectory:
        """As much of a trajectory as this visitor may see."""
        return trajectory if self.trusted else public.trajectory(trajectory)

    def reason(self, status: str | None, reason: str | None) -> str | None:
        """As much of an error's or a skip's reason as this visitor may see."""
        return reason if self.trusted else public.reason(status, reason)


def as_listed(run: Run) -> Listed:
    """A registered run, as the pages list it."""
    return Listed(run.id, run.name or run.id, run.folder, run.owner, run.self_reported, run.created)


def _member(request: Request) -> Member:
    found = visitor(request)
    assert isinstance(found, Member)
    return found


def _check_origin(request: Request) -> None:
    """Browsers say where a post comes from. Another port of this host is another site too."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        ours = site in ("same-origin", "none")
    else:
        ours = not origin or origin.partition("://")[2] == request.headers.get("host")
    if not ours:
        raise HTTPException(403, "This form was sent from another site.")


async def _open_form(request: Request) -> AsyncIterator[FormData]:
    _check_origin(request)
    async with request.form(max_files=0, max_fields=10) as form:
        yield form


async def _own_form(request: Request) -> AsyncIterator[FormData]:
    _check_origin(request)
    member = await run_in_threadpool(_member, request)
    caller = member.caller()
    uploading = request.url.path == "/upload"
    if uploading and not member.server.banks.may_upload(caller):  # before its files are read
        raise HTTPException(403, "Only an operator may add questions to this server.")
    async with request.form(max_files=(MAX_FILES + 1) * uploading, max_fields=10) as form:
        if not hmac.compare_digest(field(form, "csrf").encode(), member.csrf.encode()):
            raise HTTPException(403, "This form is out of date: load its page again.")
        yield form


def field(form: FormData, name: str) -> str:
    """A form's text field, or "" if it is absent or a file."""
    value = form.get(name)
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


TheMember = Annotated[Member, Depends(_member)]
OpenForm = Annotated[FormData, Depends(_open_form)]  # of one who is not logged in yet
OwnForm = Annotated[FormData, Depends(_own_form)]
