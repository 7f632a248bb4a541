"""Harbor's task format: a task's folder, or a folder of them, as a selector."""

from collections.abc import Iterable
from pathlib import Path

from harness.tasks.catalog import Environment
from harness.tasks.task import Task


def _load_path(path: Path) -> Iterable[Task]:
    from harness.harbor import folders

    return folders.load(path)


environment = Environment(load=lambda split: (), splits=(), load_path=_load_path)
