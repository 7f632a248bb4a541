"""Tools with an image, memory or a GPU of their own. Each call gets a fresh sandbox, so there is
no state to fork, and nothing that one call leaves can reach the next."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.errors import SandboxError
from harness.sandbox.base import ChannelLost, Message, Sandbox
from harness.sandbox.pool import Pool
from harness.tasks import preparation
from harness.tasks.task import Task, spec_of, tool_tasks


def require(task: Task, pool: Pool) -> None:
    """Raise Skipped now, and not after the agent has been paid for half an episode."""
    for own in tool_tasks(task).values():
        if needs := preparation.check(own, pool.backend):
            with _sandbox(own, pool) as sandbox:
                preparation.set_up(sandbox, replace(own, tools=()), 0, needs)


def call(
    task: Task, pool: Pool, name: str, arguments: dict[str, Any], seconds: float
) -> tuple[Message, Message]:
    """The tool's reply, and the facts of the sandbox that it ran in."""
    own = tool_tasks(task)[name]
    with _sandbox(own, pool) as sandbox:
        preparation.set_up(sandbox, replace(own, tools=()), 0, [])
        preparation.load_tools(sandbox, own, own.tools, 0)
        try:
            reply = preparation.call_tool(sandbox, name, arguments, seconds)
        except ChannelLost:
            if not sandbox.ran_out_of_memory():
                raise
            reply = {"failure": "died"}
        if reply.get("failure") == "died" and sandbox.ran_out_of_memory():
            reply["detail"] = f"it used up its {own.limits.memory_mb} MiB of memory"
        elif reply.get("code") in (-signal.SIGKILL, -signal.SIGTERM):
            raise SandboxError(f"The tool {name} was killed from outside its sandbox.")
        # A call that the episode's own end cut short has not failed.
        cut_short = reply.get("failure") == "timeout" and seconds < task.limits.command_seconds
        if "failure" in reply and not arguments and not cut_short:
            # Only its arguments reach this sandbox from the agent.
            raise SandboxError(f"The tool {name} failed, with no arguments: {reply['detail']}.")
        return reply, dict(sandbox.facts)


@contextlib.contextmanager
def _sandbox(own: Task, pool: Pool) -> Iterator[Sandbox]:
    sandbox = pool.take(spec_of(own))
    try:
        yield sandbox
    except ChannelLost as error:  # this one's loss says nothing about the agent's
        raise SandboxError(str(error)) from None
    finally:
        sandbox.close()
