"""Tasks for the tests of MCP, remote episodes and Corral's routes, and a server for them."""

import contextlib
import threading
from types import SimpleNamespace
from typing import Literal

import uvicorn

from harness import Limits, Secret, Task, ToolResult, Verdict, tool
from harness.runs.store import Store
from harness.server import listen
from harness.server.app import create_app
from harness.server.settings import Settings
from harness.tasks.options import Options

REFERENCE = "olivine-7731"
PICTURE = b"\x89PNG\r\n\x1a\nnot much of one"


@tool
def combine(numbers: list[float], how: Literal["sum", "max"] = "sum") -> float:
    """[BRIEF]Combine numbers.[/BRIEF] [DETAILED]It fails on an empty list.[/DETAILED]

    Args:
        numbers: The numbers.
        how: What to take.
    """
    return {"sum": sum, "max": max}[how](numbers) + 0 * numbers[0]


@tool
def photograph() -> ToolResult:
    """Take a picture."""
    return ToolResult("click", images=[PICTURE])


def grade(submission, reference):
    """Right if the answer is, or if the file `done` exists."""
    right = submission.answer == reference or "done" in submission.files
    return Verdict("mineral", right, "checked", evidence={"expected": reference})


def crash(submission, reference):
    raise RuntimeError(f"cannot compare with {reference}")


def task(name, grader=grade, **fields):
    secret = Secret(grader=grader, reference=REFERENCE)
    fields = {"prompt": "Name the mineral.", "tools": [combine, photograph], **fields}
    return Task(id=name, env="minerals", secret=secret, **fields)


def tasks():
    return [
        task("mineral"),
        task("short", limits=Limits(steps=2)),
        task("second", after=["mineral"]),
        task("broken", grader=crash),
        task("absent", requires=["no-such-program"]),
    ]


@contextlib.contextmanager
def serving(folder, tasks, **settings):
    """The real application, in a thread, since `harness serve` takes no Task objects."""
    app = create_app(
        Settings(store=folder, tasks=tasks, options=Options(sandbox="embedded"), **settings)
    )
    listener, url = listen.bind("127.0.0.1", 0)
    server, state = uvicorn.Server(uvicorn.Config(app, log_config=None)), app.state.server
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()

    def token(user="alice"):
        return state.accounts.issue(state.accounts.local(user), "agent")[0]

    def stored(name):
        (run,) = (run for run in state.runs.all() if run.name == name)
        with Store(run.folder) as store:
            return list(store.trajectories())

    try:
        yield SimpleNamespace(
            url=url, token=token, stored=stored, runs=state.runs, accounts=state.accounts
        )
    finally:
        server.should_exit = True
        thread.join(120)
        listener.close()
