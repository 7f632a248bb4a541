"""Choose among tasks by their id and labels."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from harness.errors import UsageError
from harness.messages import suggest
from harness.tasks.task import Task

# {filter: the labels that it reads}
FIELDS = {
    "id": (),
    "capability": ("capability", "capabilities"),
    "task_type": ("task_type",),
    "domain": ("domain",),
    "tag": ("tags",),
}
Filters = Mapping[str, Iterable[str]]  # each value may be several, joined by commas


def apply(tasks: Sequence[Task], include: Filters, exclude: Filters) -> list[Task]:
    """The tasks that meet every include and no exclude. Of tags, an include wants all."""
    kept = list(tasks)
    for name, given in include.items():
        if wanted := _split(given):
            need = all if name == "tag" else any
            kept = [task for task in kept if need(_has(task, name, one) for one in wanted)]
        for one in wanted:  # or a misspelt one among several would go unseen
            if not any(_has(task, name, one) for task in tasks):
                known = sorted({value for task in tasks for value in _values(task, name)})
                what = name.replace("_", " ")
                raise UsageError(f"No selected task has the {what} {one!r}.{suggest(one, known)}")
    for name, given in exclude.items():
        kept = [task for task in kept if not any(_has(task, name, one) for one in _split(given))]
    if tasks and not kept:
        raise UsageError(f"The filters leave none of the {len(tasks)} selected tasks.")
    return kept


def first(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """At most `limit` of each environment."""
    seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return [task for task in tasks if not limit or next(seen[task.env]) < limit]


def _split(given: Iterable[str]) -> list[str]:
    return [part.strip() for text in given for part in text.split(",") if part.strip()]


def _values(task: Task, name: str) -> list[str]:
    labels = [task.labels.get(key) or [] for key in FIELDS[name]] or [task.id]
    return [str(x) for one in labels for x in (one if isinstance(one, list | tuple) else [one])]


def _has(task: Task, name: str, pattern: str) -> bool:
    return any(fnmatchcase(value.lower(), pattern.lower()) for value in _values(task, name))
