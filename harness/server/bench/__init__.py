"""mat-agent-bench's API under /bench: the agent runs elsewhere, and uploads what it made."""

import contextlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, FastAPI
from starlette.concurrency import run_in_threadpool

from harness.server.bench import guide, questions, results, sessions, submit
from harness.server.bench.queue import Queue


def add_routes(app: FastAPI) -> None:
    """Adds /bench, whose grading queue starts and stops with the application."""
    queue = app.state.queue = Queue(app.state.server)

    @contextlib.asynccontextmanager
    async def grading(app: FastAPI) -> AsyncIterator[None]:
        queue.start()
        yield
        await run_in_threadpool(queue.stop)

    router = APIRouter(lifespan=grading, tags=["bench"])
    for part in (guide, sessions, questions, submit, results):
        router.include_router(part.router, prefix="/bench")
    app.include_router(router)
