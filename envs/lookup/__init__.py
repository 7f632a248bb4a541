"""A first rung for small models: look up one number in a simulation's files, and report it."""

import functools
from collections.abc import Iterable

from harness import Environment, Task, generated

from . import familiar, unseen
from .task import make


def _load(split: str) -> Iterable[Task]:
    half = "train" if split == "train" else "test"
    for kind in unseen.KINDS if split == "unseen" else familiar.KINDS:
        yield generated(functools.partial(make, kind, half), half)


environment = Environment(load=_load, splits=("train", "test", "unseen"), default=("test",))
