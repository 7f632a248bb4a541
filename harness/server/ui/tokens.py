"""Issuing and revoking API tokens."""

import hmac

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from harness.server.accounts import AlreadyIssued, Caller
from harness.server.bench import catalog
from harness.server.errors import Rejected
from harness.server.ui import tasks
from harness.server.ui.account import OUR_PAGE
from harness.server.ui.member import Member, OwnForm, TheMember, field
from harness.server.ui.pages import Page, PageNumber, render, router

routes = router()


def _tokens(
    request: Request, member: Member, page: int = 1, error: Rejected | None = None
) -> Response:
    server = member.server
    tokens = server.accounts.tokens(member.caller())
    stretch = Page(len(tokens), page)
    playable = (task for task in server.settings.tasks if not server.settings.options.skip(task))
    example = next(iter(catalog.listed(server)), None) or next(playable, None)
    return render(
        request,
        "tokens.html",
        error.status if error else 200,
        tokens=tokens[stretch.start : stretch.end],
        page=stretch,
        users=server.accounts.users() if member.trusted else [],
        task=example,
        error=error,
        **tasks.how_to_answer(request, member, example),
    )


@routes.get("/tokens")
def token_list(request: Request, member: TheMember, page: PageNumber = 1) -> Response:
    """The visitor's API tokens, and how to use one."""
    return _tokens(request, member, page)


@routes.post("/tokens")
def issue(request: Request, member: TheMember, form: OwnForm) -> Response:
    """Makes a token, and leads to a page that shows its secret once."""
    accounts, caller = member.server.accounts, member.caller()
    try:
        owner = caller
        if name := field(form, "user"):
            member.operator()
            owner = Caller((user := accounts.user(name)).id, user.name)
        secret, token = accounts.issue(
            owner, field(form, "agent"), caller.operator, _token_id(member, form)
        )
        member.leave_note(secret=secret, agent=token.agent, owner=token.owner)
    except AlreadyIssued:
        pass  # a second click: the first one's note is waiting
    except Rejected as error:
        return _tokens(request, member, error=error)
    back = field(form, "next")
    return RedirectResponse(back if OUR_PAGE.fullmatch(back) else "/tokens", 303)


def _token_id(member: Member, form: FormData) -> str | None:
    """The same for each sending of one form."""
    if not field(form, "once"):
        return None
    sent = "\n".join(field(form, name) for name in ("once", "user", "agent"))
    return "tok_" + hmac.new(member.secret.encode(), sent.encode(), "sha256").hexdigest()[:24]


@routes.post("/tokens/revoke")
def revoke(member: TheMember, form: OwnForm) -> Response:
    """Revokes the token that the form names."""
    member.server.accounts.revoke(member.caller(), field(form, "token"))
    return RedirectResponse("/tokens", 303)
