"""Run agents on tasks, one sandbox per episode, behind the Gymnasium API.

The names in `__all__` are the public Python surface. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from harness import registration

if TYPE_CHECKING:
    from harness.agent import Agent, Context
    from harness.catalog import Environment
    from harness.env import Env, make
    from harness.errors import HarnessError, ModelError, SandboxError, Skipped, UsageError
    from harness.evaluation import Results, evaluate
    from harness.generators import generated
    from harness.grading import Submission, Verdict
    from harness.hosts import Host, Hosted
    from harness.model import Model
    from harness.protocol import TextProtocol
    from harness.remote import connect
    from harness.runs.record import Trajectory
    from harness.runs.store import load_run
    from harness.scoring.judge import Judge
    from harness.task import Contract, Judged, Limits, Secret, Service, Task
    from harness.tools import Toolkit, ToolResult, tool
    from harness.vector import make_vec

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Context",
    "Contract",
    "Env",
    "Environment",
    "HarnessError",
    "Host",
    "Hosted",
    "Judge",
    "Judged",
    "Limits",
    "Model",
    "ModelError",
    "Results",
    "SandboxError",
    "Secret",
    "Service",
    "Skipped",
    "Submission",
    "Task",
    "TextProtocol",
    "ToolResult",
    "Toolkit",
    "Trajectory",
    "Undecided",
    "UsageError",
    "Verdict",
    "connect",
    "evaluate",
    "generated",
    "load_run",
    "make",
    "make_vec",
    "tool",
]

_HOMES = {
    "agent": ("Agent", "Context"),
    "catalog": ("Environment",),
    "env": ("Env", "make"),
    "errors": ("HarnessError", "ModelError", "SandboxError", "Skipped", "Undecided", "UsageError"),
    "evaluation": ("Results", "evaluate"),
    "generators": ("generated",),
    "grading": ("Submission", "Verdict"),
    "hosts": ("Host", "Hosted"),
    "model": ("Model",),
    "protocol": ("TextProtocol",),
    "remote": ("connect",),
    "runs.record": ("Trajectory",),
    "runs.store": ("load_run",),
    "scoring.judge": ("Judge",),
    "task": ("Contract", "Judged", "Limits", "Secret", "Service", "Task"),
    "tools": ("Toolkit", "ToolResult", "tool"),
    "vector": ("make_vec",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


registration.register_with_gymnasium()
