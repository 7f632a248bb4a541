"""Registering, logging in and out, and tokens."""

import re

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from harness.server.accounts import LOGIN_SECONDS
from harness.server.context import COOKIE
from harness.server.errors import Rejected
from harness.server.ui.member import Member, OpenForm, OwnForm, TheMember, field
from harness.server.ui.pages import render, router

routes = router()
_OUR_PAGE = re.compile(r"/[a-z][\w/?&=%.+-]*", re.ASCII)  # never //elsewhere


def _door(
    request: Request, member: Member, error: Rejected | None = None, name: str = ""
) -> Response:
    """The form of /login and of /register."""
    new = request.url.path == "/register"
    if new and not member.server.settings.allow_registration:
        raise HTTPException(403, "This server takes no registrations: ask its operator.")
    response = render(
        request, "login.html", error.status if error else 200, new=new, error=error, name=name
    )
    response.headers.update(error.headers if error else {})
    return response


@routes.get("/login")
@routes.get("/register")
def door(request: Request, member: TheMember) -> Response:
    """The form to log in, or to register."""
    return _door(request, member)


@routes.post("/login")
@routes.post("/register")
def enter(request: Request, member: TheMember, form: OpenForm, next: str = "") -> Response:
    """Registers if asked, logs in, and goes on to `next` if that is a page of ours."""
    name, password, accounts = field(form, "name"), field(form, "password"), member.server.accounts
    try:
        if request.url.path == "/register":
            if not member.server.settings.allow_registration:
                return _door(request, member)
            if password != field(form, "again"):
                raise Rejected(400, "The two passwords differ.")
            accounts.register(name, password)
        secret = accounts.log_in(name, password)
    except Rejected as error:
        return _door(request, member, error, name)
    accounts.log_out(member.secret)
    response = RedirectResponse(next if _OUR_PAGE.fullmatch(next) else "/runs", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, secret, LOGIN_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@routes.post("/logout")
def leave(member: TheMember, form: OwnForm) -> Response:
    """Ends the login, and drops its cookie."""
    member.server.accounts.log_out(member.secret)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _tokens(
    request: Request, member: Member, secret: str = "", error: Rejected | None = None
) -> Response:
    tokens = member.server.accounts.tokens(member.caller())
    status = error.status if error else 200
    return render(request, "tokens.html", status, tokens=tokens, secret=secret, error=error)


@routes.get("/tokens")
def token_list(request: Request, member: TheMember) -> Response:
    """The visitor's API tokens."""
    return _tokens(request, member)


@routes.post("/tokens")
def issue(request: Request, member: TheMember, form: OwnForm) -> Response:
    """Makes a token, and shows its secret this once."""
    try:
        secret, _ = member.server.accounts.issue(member.caller(), field(form, "agent"))
    except Rejected as error:
        return _tokens(request, member, error=error)
    return _tokens(request, member, secret)


@routes.post("/tokens/revoke")
def revoke(member: TheMember, form: OwnForm) -> Response:
    """Revokes the token that the form names."""
    member.server.accounts.revoke(member.caller(), field(form, "token"))
    return RedirectResponse("/tokens", 303)
