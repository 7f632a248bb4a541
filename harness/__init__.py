"""Run agents on tasks, one sandbox per episode, behind the Gymnasium API.

The names in `__all__` are the public Python surface. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from harness.episodes import registration

if TYPE_CHECKING:
    from harness.episodes.env import Env, make
    from harness.episodes.protocol import TextProtocol
    from harness.episodes.remote import connect
    from harness.episodes.vector import make_vec
    from harness.errors import HarnessError, ModelError, SandboxError, Skipped, UsageError
    from harness.models.model import Model
    from harness.reports.evaluation import Results, evaluate
    from harness.runs.agent import Agent, Context
    from harness.runs.store import load_run
    from harness.scoring.judge import Judge
    from harness.tasks.catalog import Environment
    from harness.tasks.generators import generated
    from harness.tasks.grading import Submission, Verdict
    from harness.tasks.hosted import Host, Hosted
    from harness.tasks.task import Contract, Judged, Limits, Secret, Service, Task
    from harness.tasks.tools import Toolkit, ToolResult, tool
    from harness.trajectory import Trajectory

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
    "runs.agent": ("Agent", "Context"),
    "tasks.catalog": ("Environment",),
    "episodes.env": ("Env", "make"),
    "errors": ("HarnessError", "ModelError", "SandboxError", "Skipped", "Undecided", "UsageError"),
    "reports.evaluation": ("Results", "evaluate"),
    "tasks.generators": ("generated",),
    "tasks.grading": ("Submission", "Verdict"),
    "tasks.hosted": ("Host", "Hosted"),
    "models.model": ("Model",),
    "episodes.protocol": ("TextProtocol",),
    "episodes.remote": ("connect",),
    "trajectory": ("Trajectory",),
    "runs.store": ("load_run",),
    "scoring.judge": ("Judge",),
    "tasks.task": ("Contract", "Judged", "Limits", "Secret", "Service", "Task"),
    "tasks.tools": ("Toolkit", "ToolResult", "tool"),
    "episodes.vector": ("make_vec",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


registration.register_with_gymnasium()
