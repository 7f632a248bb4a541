"""Registering, logging in and out, and changing one's password."""

import re

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from harness.server.accounts import LOGIN_SECONDS
from harness.server.context import COOKIE
from harness.server.errors import Rejected
from harness.server.ui.member import Member, OpenForm, OwnForm, TheMember, field
from harness.server.ui.pages import render, router

routes = router()
OUR_PAGE = re.compile(r"/[a-z][\w/?&=%.+-]*", re.ASCII)  # never //elsewhere


def _new_password(form: FormData) -> str:
    if field(form, "password") != field(form, "again"):
        raise Rejected(400, "The two passwords differ.")
    return field(form, "password")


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
            accounts.register(name, _new_password(form))
        secret = accounts.log_in(name, password)
    except Rejected as error:
        return _door(request, member, error, name)
    accounts.log_out(member.secret)
    return _logged_in(request, secret, next if OUR_PAGE.fullmatch(next) else "/runs")


def _logged_in(request: Request, secret: str, page: str) -> Response:
    response = RedirectResponse(page, 303)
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


def _account(
    request: Request, member: Member, changed: bool = False, error: Rejected | None = None
) -> Response:
    stored = member.server.storage.used(member.caller().user)
    status = error.status if error else 200
    return render(request, "account.html", status, stored=stored, changed=changed, error=error)


@routes.get("/account")
def account(request: Request, member: TheMember, changed: bool = False) -> Response:
    """The form to change one's password, and the limits that a user has."""
    return _account(request, member, changed)


@routes.post("/account")
def change_password(request: Request, member: TheMember, form: OwnForm) -> Response:
    """Takes the old password too, or a borrowed browser could take the account."""
    try:
        old, new = field(form, "old"), _new_password(form)
        secret = member.server.accounts.change_password(member.caller(), old, new)
    except Rejected as error:
        return _account(request, member, error=error)
    return _logged_in(request, secret, "/account?changed=1")
