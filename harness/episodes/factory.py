"""Build an env, or a vector of them, from a selector."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypedDict, Unpack, overload

from harness.episodes.env import Env
from harness.episodes.protocol import TextProtocol
from harness.episodes.vector import ThreadedVectorEnv
from harness.errors import UsageError
from harness.messages import suggest
from harness.models.settings import Host, Judge
from harness.tasks import catalog
from harness.tasks.options import Options
from harness.tasks.task import Task

Selector = str | PathLike[str] | Task | Sequence[str | PathLike[str] | Task]


class Choices(TypedDict, total=False):
    """What `make`, `make_vec`, `evaluate` and the live trainers all take."""

    judge: Judge | str | None  # or "skip", for partial scores; by default MAT_BENCH_LLM_MODEL
    host: Host | str | None  # the model that tools consult, as in a puzzle
    tool_verbosity: str | None  # from "none" to "full"
    mounts: Sequence[str]  # each as for --mount
    gpus: bool  # run potentials on a GPU, in the tasks that have one


@overload
def make(
    selector: Selector, sandbox: str = "auto", *, protocol: None = None, **choices: Unpack[Choices]
) -> Env: ...
@overload
def make(
    selector: Selector, sandbox: str = "auto", *, protocol: str, **choices: Unpack[Choices]
) -> TextProtocol: ...
def make(
    selector: Selector,
    sandbox: str = "auto",
    *,
    protocol: str | None = None,
    **choices: Unpack[Choices],
) -> Any:
    """An env over the selected tasks. With `protocol`, its actions are a model's plain replies.

    The caller closes it, or uses it in a `with` block. No sandbox starts before `reset`.
    `choices` are `judge`, `host`, `tool_verbosity`, `mounts` and `gpus`: see `Choices`.
    """
    return _env(tasks_of(selector), options_of(sandbox, protocol, choices))


def make_vec(
    selector: Selector,
    n: int,
    sandbox: str = "auto",
    *,
    protocol: str | None = None,
    **choices: Unpack[Choices],
) -> ThreadedVectorEnv:
    """`n` envs that step side by side. The other arguments are those of `make`."""
    if n < 1:
        raise UsageError(f"make_vec needs at least one env, not {n}.")
    tasks, options = tasks_of(selector), options_of(sandbox, protocol, choices)
    return ThreadedVectorEnv([_env(tasks, options) for _ in range(n)])


def tasks_of(selector: Selector) -> list[Task]:
    """The tasks that one selector or several name."""
    return catalog.select([selector] if isinstance(selector, str | PathLike | Task) else selector)


def options_of(sandbox: str, protocol: str | None, choices: Choices) -> Options:
    """The options that these keyword arguments stand for. An unknown one raises TypeError."""
    for name in choices.keys() - Choices.__annotations__.keys():
        raise TypeError(
            f"Unexpected keyword argument {name!r}.{suggest(name, Choices.__annotations__)}"
        )
    return Options.resolve(sandbox=sandbox, protocol=protocol, **choices)


def _env(tasks: Sequence[Task], options: Options) -> Any:
    wrapper = catalog.protocol_of(tasks, options.protocol) if options.protocol else None
    env = Env(tasks, options)
    return wrapper(env) if wrapper else env
