"""The web pages, of `harness view` and of `harness serve`. docs/server/ui.md describes them."""

from fastapi import FastAPI


def add_pages(app: FastAPI) -> None:
    """Add the pages to the server's application."""
    from harness.server.ui import (
        account,
        episode,
        leaderboard,
        member,
        pages,
        runs,
        tasks,
        tokens,
        uploading,
        users,
    )

    app.state.visitor = member.Member
    app.state.notes = {}  # by user: see Member.leave_note
    app.include_router(pages.assets)
    for part in (runs, episode, tasks, leaderboard, account, tokens, uploading, users):
        app.include_router(part.routes)
