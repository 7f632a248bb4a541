"""What a task says about the programs, packages and libraries that a root agent may change.

A grader that calls `sum` may mean the agent's or the system's, and only the task can say which.
harness.guest.deliverables matches this against the files, and harness.scoring.restore asks the
task's oracle where there is one.
"""

import re

from harness.task import Task


def of(task: Task) -> dict[str, list[str]]:
    """The `declared` deliverables, or else the prompt's `words`, whose order plays no part."""
    if task.deliverables is not None:
        return {"declared": list(task.deliverables)}
    names = re.findall(r"\w(?:[\w.+-]*[\w+])?", task.prompt.lower())
    paths = re.findall(r"/[\w/.+-]*[\w+]", task.prompt)
    return {"words": sorted({*names, *paths})}
