"""Find tasks. Environments are entry points of the group `harness.envs`, ours like anyone's."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.messages import one_line, say, suggest
from harness.tasks import chains, data
from harness.tasks.hashing import content_hash
from harness.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Environment:
    """A source of tasks, which a package offers as an entry point of `harness.envs`.

    `load` is called whenever a split is listed or selected, so it should be quick. It raises
    UsageError if the split's data is missing or damaged.
    """

    load: Callable[[str], Iterable[Task]]  # a split's tasks
    splits: Sequence[str] = ("all",)
    default: Sequence[str] | None = None  # the splits that its bare name selects; else all
    suites: Mapping[str, str] = field(default_factory=dict)  # {selector: split}
    dataset: str | None = None  # what `harness data fetch` gets for it
    load_path: Callable[[Path], Iterable[Task]] | None = None  # for selectors that are paths
    # For `harness new KIND FOLDER`: {kind: from the folder's name to {file name: text}}.
    templates: Mapping[str, Callable[[str], Mapping[str, str]]] = field(default_factory=dict)


def plugin(group: str, name: str) -> Any:
    """Loads an entry point. Raises UsageError, with the cause, if that fails."""
    try:
        return entry_points(group=group)[name].load()
    except Exception as error:
        raise UsageError(one_line(f"{name} in {group} does not load: {error!r}")) from None


def environments() -> dict[str, Environment]:
    """Those that load. One that is broken stops only a selection that names it."""
    found = {}
    for point in sorted(entry_points(group="harness.envs"), key=lambda one: one.name):
        try:
            found[point.name] = point.load()
        except Exception as error:
            _warn(one_line(f"The environment {point.name} does not load: {error!r}"))
    return found


@functools.cache  # so each is said once
def _warn(message: str) -> None:
    say(message)


def select(selectors: Iterable[str | os.PathLike[str] | Task]) -> list[Task]:
    """The tasks that the selectors name, in order, each once."""
    chosen: dict[str, Task] = {}
    for selector in selectors:
        for task in [selector] if isinstance(selector, Task) else _resolve(selector):
            if (other := chosen.setdefault(task.id, task)) is not task and _differ(other, task):
                where = (
                    "" if isinstance(selector, Task) else f", the second in {os.fspath(selector)}"
                )
                raise UsageError(f"Two different tasks have the id {task.id!r}{where}: rename one.")
    if not chosen:
        raise UsageError("No task is selected: `harness list` shows what there is.")
    chains.depths(chosen.values())  # refuses a cycle
    return list(chosen.values())


def everything() -> list[Task]:
    """Every task whose data is here already."""
    absent = without_data()
    sources = {name: source for name, source in environments().items() if name not in absent}
    tasks = (task for name, one in sources.items() for task in _load(name, one, one.splits))
    return list({task.id: task for task in tasks}.values())  # splits may overlap


def without_data() -> list[str]:
    """The environments whose data set has not been fetched."""
    sources = environments().items()
    return [name for name, one in sources if one.dataset and not data.is_present(one.dataset)]


def portable(selector: str) -> str:
    """A selector that means the same from any folder."""
    names = [n for name, source in environments().items() for n in (name, *source.suites)]
    return (
        os.path.abspath(selector)
        if selector not in names and os.path.exists(selector)
        else selector
    )


def protocol_of(tasks: Sequence[Task], name: str) -> type:
    """The class of a text protocol. Raises UsageError unless all the tasks share it."""
    for task in tasks:
        if name not in task.protocols:
            known = ", ".join(task.protocols) or "none"
            raise UsageError(f"{task.id} has no text protocol {name!r}; it has: {known}.")
    if len({task.protocols[name] for task in tasks}) > 1:
        raise UsageError(f"These tasks speak {name!r} in different ways: make an env for each.")
    return tasks[0].protocols[name]


def _differ(one: Task, other: Task) -> bool:
    return one.labels != other.labels or content_hash(one) != content_hash(other)


def _resolve(selector: str | os.PathLike[str]) -> list[Task]:
    sources = environments()
    if isinstance(selector, str):
        name, colon, split = selector.partition(":")
        if name not in sources and name in entry_points(group="harness.envs").names:
            plugin("harness.envs", name)  # raises its fault
        if source := sources.get(name):
            if colon and split not in source.splits:
                raise UsageError(
                    f"{name} has no split {split!r}: choose from {', '.join(source.splits)}."
                )
            return _load(name, source, [split] if colon else source.default or source.splits)
        if members := [(name, one) for name, one in sources.items() if selector in one.suites]:
            return [t for name, one in members for t in _load(name, one, [one.suites[selector]])]
    if os.fspath(selector).partition(":")[0].endswith(".py"):
        raise UsageError(
            "A Python file is no selector. Pass its tasks to `harness.evaluate` or `harness.make`, "
            "or offer them from a package, as an entry point of `harness.envs`."
        )
    if os.path.exists(selector):
        for name, source in sources.items():
            if source.load_path and (tasks := list(source.load_path(Path(selector).resolve()))):
                return [dataclasses.replace(task, env=name) for task in tasks]
        raise UsageError(f"{os.fspath(selector)} holds no question.yaml, nor folders that do.")
    return _search(os.fspath(selector), sources)


def _search(pattern: str, sources: Mapping[str, Environment]) -> list[Task]:
    # Most ids begin with the name of their environment or suite, which spares loading the others.
    absent = without_data()
    for name, one in sources.items():
        if name not in absent and pattern.startswith((name, *one.suites)):
            tasks = _load(name, one, one.splits)
            if found := [task for task in tasks if task.id == pattern][:1]:
                return chains.completed(found, tasks)
    known = everything()
    if found := [task for task in known if task.id == pattern or fnmatchcase(task.id, pattern)]:
        return chains.completed(found, known)
    names = [*sources, *(suite for source in sources.values() for suite in source.suites)]
    hint = suggest(pattern, [*names, *(task.id for task in known)])
    raise UsageError(
        f"No task, environment or path matches {pattern!r}.{hint} `harness list` shows the tasks."
    )


def _load(name: str, source: Environment, splits: Iterable[str]) -> list[Task]:
    if source.dataset:
        data.require(source.dataset)
    return [dataclasses.replace(task, env=name) for split in splits for task in source.load(split)]
