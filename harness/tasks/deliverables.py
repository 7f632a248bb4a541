"""What a task says about the programs, packages and libraries that a root agent may change.

A grader that calls `sum` may mean the agent's or the system's, and only the task can say which.
harness.guest.deliverables matches this against the files, and harness.scoring.restore asks the
task's oracle where there is one.
"""

import re

from harness.tasks import shipping
from harness.tasks.hashing import for_grader
from harness.tasks.task import Task

_NAME = r"\w(?:[\w.+-]*[\w+])?"


def of(task: Task) -> dict[str, list[str]]:
    """The `declared` deliverables, or else the prompt's `words`, whose order plays no part."""
    if task.deliverables is not None:
        return {"declared": list(task.deliverables)}
    names = re.findall(_NAME, task.prompt.lower())
    paths = re.findall(r"/[\w/.+-]*[\w+]", task.prompt)
    return {"words": sorted({*names, *paths})}


def checkers(task: Task) -> list[str]:
    """The names that the grader uses and the prompt does not. Such a program is the grader's."""
    package = shipping.pack(for_grader(task))
    code = package.data[package.sizes["code_bytes"] :].decode("ascii", "replace")
    names = set(re.findall(_NAME, f"{code} {task.secret.reference!r}".lower()))
    return sorted(names - set(re.findall(_NAME, task.prompt.lower())))
