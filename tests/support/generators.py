"""A generator of tasks that can change for some seeds only."""

import dataclasses

import harness
from support.helpers import equals


def counting(offset):
    """The same for seed 0, whatever the offset."""

    def instance(seed):
        secret = harness.Secret(grader=equals, reference=str(seed and seed + offset))
        return harness.Task(id="count", prompt=f"Seed {seed}.", secret=secret)

    return dataclasses.replace(instance(0), instance=instance)
