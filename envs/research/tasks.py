"""A family, a level and a seed become a task."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from random import Random

from harness import Secret, Task, generated
from harness.guest.meter import GAUGE

from . import alloys, diffraction, electrolytes, espresso, potential, salt, search, solving
from .family import Family
from .inside import lab, scale

FAMILIES = {
    module.family.name: module.family
    for module in (alloys, espresso, electrolytes, potential, diffraction, search)
}
_FLOOR = 0.2  # the oracle's score varies around 0.5 from one instance to the next
_RULE = """

Score: let r be your {measure} as a share of what doing nothing would leave. The score is 0 at \
r = 1, {recipe_score} at r = {recipe:.3g}, {oracle_score} at r = {oracle:.3g} and 0.8 at r = \
{high:.2g}. It rises with every fall in log r, and is 1 only at r = 0.

You have {steps} steps, and {cpu:g} processor seconds for all that runs in the sandbox, background \
jobs and tools included. They are those of a standard processor, so a faster one uses them up \
sooner than its own clock says, by a factor that can vary. {gauge} shows how many are left, a few \
times a second. One command may take {command:g} s. When the steps or the seconds run out, your \
programs are killed and your work is graded as it stands. Unspent budget earns nothing. Call \
submit when you are done."""
# A crowd of busy threads starves the guest that meters them, and so runs on past the budget.
_THREADS = 32
_FEW_THREADS = f" The sandbox holds at most {_THREADS} processes and threads at a time."


def make(family: Family, number: int, secret: str, random: Random) -> Task:
    """The instance that `random` and the salt `secret` draw. Its world is built in the sandbox."""
    level = family.levels[number - 1]
    drawn = f"{family.name} {number} {secret} {random.getrandbits(128)}"
    entropy = int.from_bytes(hashlib.sha256(drawn.encode()).digest()[:16])
    rule = _RULE.format(
        measure=family.measure,
        recipe_score=scale.RECIPE_SCORE,
        oracle_score=scale.ORACLE_SCORE,
        high=scale.share_for(0.8, level.anchors),
        gauge=GAUGE,
        steps=level.limits.steps,
        cpu=level.limits.cpu_seconds,
        command=level.limits.command_seconds,
        **level.anchors._asdict(),
    )
    limits = level.limits
    if family.timed:
        limits, rule = dataclasses.replace(limits, processes=_THREADS), rule + _FEW_THREADS
    # A family that ships references keeps a pool for each split.
    settings = {**level.settings, "split": "test" if secret else "train"}
    ask = {"lab": family.lab, "measure": family.measure, "unit": family.unit}
    return Task(
        id=f"research-{family.name}-{number}",
        prompt=family.prompt(level.settings) + rule,
        image=family.image,
        requires=["cgroup"] if family.timed else [],
        tools=[family.lab],
        limits=limits,
        labels={"family": family.name, "level": number},
        secret=Secret(
            grader=functools.partial(lab.grade, family.regret),
            reference=ask | {"anchors": tuple(level.anchors)},
            state={"entropy": entropy, "settings": settings},
            solution=functools.partial(solving.play, family.name, "oracle"),
            wrong={"recipe": functools.partial(solving.play, family.name, "recipe")},
            folders=[salt.folder()] if secret and salt.folder().is_dir() else [],
            answers=(),
            floor=_FLOOR,
            ceiling=scale.RECIPE_SCORE,
        ),
    )


def load(split: str) -> Iterator[Task]:
    """Every family at every level. `train` is public, and `test` is drawn with a private salt."""
    secret, skip = "", None
    if split == "test":
        try:
            secret = salt.read()
        except OSError as error:
            skip = f"Set {salt.VARIABLE}: the test split's salt cannot be kept in a file ({error})."
    for family in FAMILIES.values():
        for number in (1, 2, 3):
            task = generated(functools.partial(make, family, number, secret), split)
            yield dataclasses.replace(task, skip=skip, instance=None) if skip else task
