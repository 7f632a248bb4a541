"""Questions in mat-agent-bench's format: our own bank, and any folder of them."""

import importlib.resources
from collections.abc import Iterable
from pathlib import Path

from harness import Environment, Task

from .tasks import load_path


def _load(split: str) -> Iterable[Task]:
    tasks = load_path(Path(str(importlib.resources.files("harness.question_bank"))))
    return [task for task in tasks if split == "all" or split in task.labels["tags"]]


environment = Environment(
    load=_load,
    splits=("all", "smoke"),
    default=("all",),
    suites={"smoke": "smoke"},
    load_path=load_path,
)
