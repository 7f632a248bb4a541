"""Build an env, or a vector of them, from a selector."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, overload

from harness.episodes.env import Env
from harness.episodes.protocol import TextProtocol
from harness.episodes.vector import ThreadedVectorEnv
from harness.errors import UsageError
from harness.models.settings import Host, Judge
from harness.scoring.judge import attach
from harness.tasks import catalog, hosted
from harness.tasks.task import Task, with_verbosity

Selector = str | PathLike[str] | Task | Sequence[str | PathLike[str] | Task]


@overload
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: None = None,
    judge: Judge | str | None = None,
    host: Host | str | None = None,
    tool_verbosity: str | None = None,
) -> Env: ...
@overload
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: str,
    judge: Judge | str | None = None,
    host: Host | str | None = None,
    tool_verbosity: str | None = None,
) -> TextProtocol: ...
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: str | None = None,
    judge: Judge | str | None = None,
    host: Host | str | None = None,
    tool_verbosity: str | None = None,
) -> Any:
    """An env over the selected tasks. With `protocol`, its actions are a model's plain replies.

    `judge` is a Judge, a model's name, or "skip" for partial scores; else MAT_BENCH_LLM_MODEL.
    `host` is the model that hosts a puzzle. `tool_verbosity` is a level from "none" to "full".
    """
    tasks = tasks_of(selector, judge, host, tool_verbosity)
    wrapper = catalog.protocol_of(tasks, protocol) if protocol else None
    env = Env(tasks, sandbox)
    return wrapper(env) if wrapper else env


def make_vec(
    selector: Selector,
    n: int,
    sandbox: str = "auto",
    *,
    protocol: str | None = None,
    judge: Judge | str | None = None,
    host: Host | str | None = None,
    tool_verbosity: str | None = None,
) -> ThreadedVectorEnv:
    """`n` envs that step side by side. The other arguments are those of `make`."""
    if n < 1:
        raise UsageError(f"make_vec needs at least one env, not {n}.")
    tasks = tasks_of(selector, judge, host, tool_verbosity)
    return ThreadedVectorEnv([make(tasks, sandbox, protocol=protocol) for _ in range(n)])


def tasks_of(
    selector: Selector,
    judge: Judge | str | None = None,
    host: Host | str | None = None,
    verbosity: str | None = None,
) -> list[Task]:
    chosen = [selector] if isinstance(selector, str | PathLike | Task) else selector
    return with_verbosity(hosted.attach(attach(catalog.select(chosen), judge), host), verbosity)
