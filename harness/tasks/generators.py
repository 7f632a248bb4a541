"""Tasks made from a seed, so that training never runs out of fresh ones."""

import dataclasses
import functools
import random
from collections.abc import Callable

from harness.errors import UsageError
from harness.tasks.task import Task

SPLITS = ("train", "test")


def generated(make: Callable[[random.Random], Task], split: str) -> Task:
    """A task that `make` draws anew for each seed. Its id is `make`'s, with the split appended.

    `make` gets even seeds in `train` and odd ones in `test`, so no seed given to `reset` reaches
    the other split. It is called whenever tasks are listed, so keep it quick.
    """
    if split not in SPLITS:
        raise UsageError(f"A generated task's split is train or test, not {split!r}.")
    instance = functools.partial(_instance, make, split)
    return dataclasses.replace(instance(0), instance=instance)


def _instance(make: Callable[[random.Random], Task], split: str, seed: int) -> Task:
    task = make(random.Random(2 * seed + SPLITS.index(split)))
    after = tuple(f"{name}-{split}" for name in task.after)
    return dataclasses.replace(task, id=f"{task.id}-{split}", after=after)
