"""The web pages, of `harness view` and of `harness serve`. docs/ui.md describes them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI


def add_pages(app: "FastAPI") -> None:
    """Add the pages to the server's application."""
