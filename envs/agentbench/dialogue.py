"""What AgentBench's protocols and oracles share."""

import json
from collections.abc import Iterable
from typing import Any


def alternate(texts: Iterable[str]) -> list[dict[str, Any]]:
    """Messages of the user and the model in turn. AgentBench has no system message."""
    return [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]


def call(tool: str, **arguments: Any) -> dict[str, Any]:
    """The action that calls a tool."""
    return {"tool": tool, "args": arguments}


def state_of(observation: str) -> dict[str, Any]:
    """The JSON on a game's last line, or nothing if the observation is the core's complaint."""
    line = observation.rpartition("\n")[2]
    return json.loads(line.removeprefix("State: ")) if line.startswith("State: {") else {}
