"""What the games' tests share."""

import contextlib
import dataclasses

import harness
from harness.envs.agentbench.dialogue import call, state_of
from harness.tasks import catalog
from support.needs import available

__all__ = ["call", "named", "only", "playing", "state_of", "task_of", "texts", "with_state"]


def task_of(selector, index=0):
    return catalog.select([selector])[index]


def named(*ids):
    """Selecting by id would load every environment."""
    splits = dict.fromkeys(":".join(name.split("-")[:2]) for name in ids)
    tasks = {task.id: task for task in catalog.select(splits)}
    return [tasks[name] for name in ids]


def only(*ids):
    """The same, as arguments of a command."""
    splits = dict.fromkeys(":".join(name.split("-")[:2]) for name in ids)
    return [*splits, *(word for name in ids for word in ("--id", name))]


def with_state(task, **state):
    secret = dataclasses.replace(task.secret, state=task.secret.state | state)
    return dataclasses.replace(task, secret=secret)


@contextlib.contextmanager
def playing(task, protocol=None, seed=0):
    """An episode in Docker: the env, its first observation and its first info."""
    available("docker")
    with harness.make(task, "docker", protocol=protocol) as env:
        yield env, *env.reset(seed=seed)


def texts(info):
    """What the model sees next, whose roles must alternate."""
    roles = [one["role"] for one in info["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    return [one["content"] for one in info["messages"]]
