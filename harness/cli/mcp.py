"""`harness mcp`."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from harness.cli.app import Sandbox, Selectors, app, grouped_options
from harness.cli.task_options import TaskOptions
from harness.errors import HarnessError, UsageError
from harness.messages import say

if TYPE_CHECKING:
    from harness.server.recorded import Recorded

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@app.command()
@grouped_options
def mcp(
    *,
    selectors: Selectors,
    http: Annotated[
        bool, Option("--http", help="Listen on loopback and print the address, instead of stdio.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, help="For --http; 0 takes a free one.")] = 0,
    name: Annotated[str, Option(help="The agent's name in reports.")] = "mcp",
    sandbox: Sandbox = "auto",
    seed: Annotated[int, Option(min=0, help="With a task's id, fixes its instance.")] = 0,
    out: Annotated[
        Path | None, Option(help="The run's folder. Each call plays its next episode.")
    ] = None,
    choice: TaskOptions,
) -> None:
    """Serve one episode's tools over MCP, then grade and store it."""
    from harness.cli.next_episode import started

    if port and not http:
        raise UsageError("--port needs --http.")
    if not http:
        _outlive_the_client()
    with contextlib.ExitStack() as held:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is the protocol's
            episode, folder = held.enter_context(
                started(selectors, choice, sandbox, seed, name, out)
            )
        _play(episode, port if http else None, folder)


def _play(episode: "Recorded", port: int | None, folder: Path) -> None:
    from harness.server import mcp

    stops: list[int] = []
    for number in _STOPS:  # a client's way to leave, which must not cut the grading short
        signal.signal(number, lambda number, frame: stops.append(number))
    session, trajectory = mcp.Session(episode), episode.trajectory
    trajectory.unseen_usage = True  # the client asks its model itself
    say(f"Serving {trajectory.task}, trial {trajectory.trial}, into {folder}.")
    with contextlib.ExitStack() as held:
        if port is None:
            connection = mcp.on_stdio(session)
        else:
            connection = None
            print(held.enter_context(mcp.on_http(session, port)), flush=True)

        def left() -> bool:
            return bool(stops or (connection and not connection.is_alive()))

        session.wait(left)
        try:
            if not session.met:
                episode.break_off(reason := "No client asked for the tools, so nothing was scored.")
                raise HarnessError(reason)
            session.finish()
            assert trajectory.score
            with contextlib.suppress(OSError):  # nobody may be left to read it
                say(f"{trajectory.task} scored {trajectory.score.score:g} ({trajectory.ending}).")
        finally:
            while connection and not left():  # to hang up first would look like a crash
                connection.join(0.05)


def _outlive_the_client() -> None:
    """A client kills its server's process group a few seconds after it leaves, and grading may
    take longer. So a child in a session of its own does the work, and this process waits."""
    if not (child := os.fork()):
        os.setsid()
        return
    for number in _STOPS:
        signal.signal(number, lambda number, frame: os.kill(child, signal.SIGTERM))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    raise typer.Exit(code if code >= 0 else 128 - code)
