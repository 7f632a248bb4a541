"""Which instances a run plays: the value of `--seeds`, and the tasks that it applies to."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from harness.errors import UsageError
from harness.tasks import chains
from harness.tasks.task import Task

MAX_SEEDS = 100_000
MAX_INSTANCES = 1_000_000  # in one run
Seeds = Sequence[int] | Mapping[str, Sequence[int]]  # for every task, or by task


def parse(text: str) -> list[int]:
    """The seeds of a text such as `0-99` or `1,5,10-12`, in order and each once."""
    spans = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise UsageError(
                f"--seeds takes a rising range such as 0-99, or a list such as 1,5,7, not {text!r}."
            )
        spans.append(span)
    if sum(map(len, spans)) > MAX_SEEDS:
        raise UsageError(f"--seeds takes at most {MAX_SEEDS} seeds.")
    return list(dict.fromkeys(seed for span in spans for seed in span))


def checked(value: str | Iterable[int]) -> list[int]:
    """The seeds that a program or a file gives, as a text for `parse` or as numbers."""
    if isinstance(value, str):
        return parse(value)
    found = list(itertools.islice(value, MAX_SEEDS + 1)) if isinstance(value, Iterable) else []
    if not found or not all(re.fullmatch("[0-9]{1,18}", str(one)) for one in found):
        raise UsageError(
            "seeds takes whole numbers from 0 up, such as range(100), or a text such as '0-99'."
        )
    return parse(",".join(map(str, found)))


def by_task(tasks: Sequence[Task], seeds: Seeds) -> dict[str, list[int]]:
    """The seeds of each task that a seed changes: one that is generated, or comes after one.

    A chain has one seed, so a task is also played at the seeds of those that come after it.
    """
    depths = chains.depths(tasks)
    ordered = sorted(tasks, key=lambda task: depths[task.id])
    found: dict[str, list[int]] = {}
    for task in ordered:
        if (task.instance and not task.labels.get("fixed")) or found.keys() & task.after:
            found[task.id] = list(seeds.get(task.id, ()) if isinstance(seeds, Mapping) else seeds)
            if len(found) * len(found[task.id]) > MAX_INSTANCES and not isinstance(seeds, Mapping):
                raise UsageError(f"A run plays at most {MAX_INSTANCES} instances: use fewer seeds.")
    for task in reversed(ordered):
        for name in found.keys() & task.after:
            found[name] = list(dict.fromkeys(found[name] + found[task.id]))
    return {task: chosen for task, chosen in found.items() if chosen}
