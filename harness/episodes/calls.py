"""Run a tool call where it belongs: in the agent's sandbox, in one of its own, or on the host."""

import time
from dataclasses import dataclass
from typing import Any

from harness.episodes import observations, tool_sandboxes
from harness.episodes.toolbox import bash
from harness.errors import HarnessError, SandboxError
from harness.sandbox.base import Message, Sandbox
from harness.sandbox.pool import Pool
from harness.sandbox.stopwatch import Stopwatch
from harness.scoring import grade
from harness.tasks import preparation
from harness.tasks.task import Task
from harness.tasks.tools import LiveTools, Tool, Toolkit
from harness.trajectory import Trajectory


@dataclass
class Calls:
    """The tools of one episode. Each call's time goes on `clock`."""

    task: Task
    trajectory: Trajectory
    clock: Stopwatch
    pool: Pool
    on_host: set[str]
    host_tools: LiveTools

    def opening(self, sandbox: Sandbox) -> str:
        """What the toolkits add to the prompt."""
        text = self.host_tools.opening()
        kits = [item for item in self.task.tools if not (isinstance(item, Tool) or item.host)]
        if any(kit.opening is not Toolkit.opening for kit in kits):
            seconds = self.task.limits.setup_seconds
            reply = sandbox.call("tool", handler="harness.tasks.tools:_opening", seconds=seconds)[0]
            if "failure" in reply:
                raise SandboxError(f"A toolkit's opening failed: {reply['detail']}")
            text += reply["text"]
        return text

    def run(self, sandbox: Sandbox, tool: Tool, arguments: dict[str, Any], left: float) -> Message:
        """The tool's result. `left` is the agent's time, in seconds."""
        limits, name = self.task.limits, tool.__name__
        seconds = max(0.01, min(limits.command_seconds, left))
        if tool is bash:
            seconds = min(seconds, arguments.get("timeout") or seconds)
            reply = sandbox.call("bash", command=arguments["command"], seconds=seconds)[0]
            self.clock.seconds += reply["spent"]
            grade.check_disk(self.task, reply)
            return observations.of_command(reply, seconds)
        if name in self.on_host:
            began = time.thread_time()  # whatever it waits for, a model or a server, is ours
            reply = self.host_tools.call(name, arguments, ours=HarnessError)
            self.clock.seconds += time.thread_time() - began
        elif tool.own_sandbox:
            reply, facts = tool_sandboxes.call(self.task, self.pool, name, arguments, seconds)
            known = self.trajectory.sandbox  # which forks share, so it is not edited
            self.trajectory.sandbox = known | {"tools": known.get("tools", {}) | {name: facts}}
        else:
            reply = preparation.call_tool(sandbox, name, arguments, seconds)
            grade.check_disk(self.task, reply)
        self.clock.seconds += reply.get("spent", 0)
        if "failure" in reply:
            return {"text": f"{name} failed: {reply['detail']}", "failed": True}
        return reply | {"text": observations.clip(reply["text"], limits.output_bytes)}
