from collections.abc import Iterable

from harness import Task, generated

from . import discovery, workflows


def load(split: str) -> Iterable[Task]:
    """The fixed discovery tasks, the workflows, or the generator of any other split."""
    if split == "discover":
        return discovery.fixed()
    return workflows.tasks() if split == "workflows" else [generated(discovery.draw, split)]
