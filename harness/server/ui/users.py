"""An operator's pages for the server's users."""

from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from harness.server.errors import Rejected
from harness.server.ui.member import Member, OwnForm, TheMember, field
from harness.server.ui.pages import Page, PageNumber, render, router

routes = router()


def _users(
    request: Request, member: Member, page: int = 1, error: Rejected | None = None
) -> Response:
    users, storage = member.server.accounts.users(), member.server.storage
    stretch = Page(len(users), page)
    shown = [(user, storage.used(user.id)) for user in users[stretch.start : stretch.end]]
    status = error.status if error else 200
    return render(request, "users.html", status, users=shown, page=stretch, error=error)


def _user(request: Request, member: Member, name: str, error: Rejected | None = None) -> Response:
    user, done = member.server.accounts.user(name), member.take_note().get("done")
    status = error.status if error else 200
    return render(request, "user.html", status, user=user, done=done, error=error)


def _done(member: Member, name: str, done: str) -> Response:
    member.leave_note(done=done)
    return RedirectResponse(f"/users/{quote(name)}", 303)


@routes.get("/users")
def user_list(request: Request, member: TheMember, page: PageNumber = 1) -> Response:
    """Every user who is not anonymous, and the form to make a login."""
    member.operator()
    return _users(request, member, page)


@routes.post("/users")
def add(request: Request, member: TheMember, form: OwnForm) -> Response:
    """Makes a participant's login."""
    member.operator()
    try:
        added = member.server.accounts.add_login(field(form, "name"), field(form, "password"))
    except Rejected as error:
        return _users(request, member, error=error)
    return _done(member, added.name, "They can log in as a participant now.")


@routes.get("/users/{name}")
def user_page(request: Request, member: TheMember, name: str) -> Response:
    """What an operator can do to one user."""
    member.operator()
    return _user(request, member, name)


@routes.post("/users/{name}")
def change(request: Request, member: TheMember, form: OwnForm, name: str) -> Response:
    """Does the form's one `act`. Never to oneself, so that an operator always remains."""
    caller, accounts = member.operator(), member.server.accounts
    try:
        if accounts.user(name).id == caller.user:
            raise Rejected(403, "Another operator, or the command line, has to do that.")
        match field(form, "act"):
            case "reset":
                accounts.reset_password(name, field(form, "password"))
                done = "The password is set, and any lock-out is lifted. Their rights are the same."
            case "promote":
                accounts.set_operator(name, True)
                done = "They are an operator now, and see every run and reference value."
            case "demote":
                accounts.set_operator(name, False)
                done = "They are a participant now."
            case "remove":
                accounts.remove(name)
                done = "Their login and tokens are gone. Their runs and scores stay."
            case _:
                raise HTTPException(400, "The form names nothing to do.")
    except Rejected as error:
        return _user(request, member, name, error)
    return _done(member, name, done)
