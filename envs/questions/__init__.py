"""Questions in mat-agent-bench's format: our bank, any folder of them, and generated ones."""

import importlib.resources
from collections.abc import Iterable
from pathlib import Path

from harness import Environment, Task
from harness.tasks.generators import SPLITS

from . import scaffold, scaffold_environment, table
from .banks import load_path


def _load(split: str) -> Iterable[Task]:
    if split in SPLITS:
        from . import generators

        return generators.load(split)
    bank = Path(str(importlib.resources.files("harness.question_bank")))
    if split == "smoke":  # by name, so that it reads no other question
        return [task for folder in sorted(bank.glob("smoke_*")) for task in load_path(folder)]
    return load_path(bank)


environment = Environment(
    load=_load,
    splits=("all", "smoke", *SPLITS),
    default=("all",),
    suites={"smoke": "smoke"},
    load_path=load_path,
    load_rows=table.maker,
    templates={"question": scaffold.question, "environment": scaffold_environment.environment},
)
