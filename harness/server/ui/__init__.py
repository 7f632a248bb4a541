"""The web pages, of `harness view` and of `harness serve`. docs/server/ui.md describes them."""

from fastapi import FastAPI


def add_run_pages(app: FastAPI) -> None:
    """Add the pages that `harness view` and the server share."""
    from harness.server.ui import assets, beside, compare, contents, episode, runs, sweep

    for part in (assets, runs, sweep, compare, episode, contents, beside):
        app.include_router(part.routes)


def add_pages(app: FastAPI) -> None:
    """Add the pages to the server's application."""
    from harness.server.ui import account, leaderboard, member, tasks, tokens, uploading, users

    app.state.visitor = member.Member
    app.state.notes = {}  # by user: see Member.leave_note
    add_run_pages(app)
    for part in (tasks, leaderboard, account, tokens, uploading, users):
        app.include_router(part.routes)
