"""Find tasks. Environments are entry points of the group `harness.envs`, ours like anyone's."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.messages import one_line, say, suggest
from harness.tasks import chains, data, scripts
from harness.tasks.hashing import content_hash
from harness.tasks.tables import files as table_files
from harness.tasks.tables.rows import BadRow, Layout, Row, rows_of
from harness.tasks.task import Task

_MAX_NAMED = 5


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
    # For tables. From all rows, the layout and whether semicolons part the cells, to what makes a
    # row a task.
    load_rows: Callable[[Sequence[Row], Layout, bool], Callable[[Row], Task]] | None = None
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
    """The tasks that the selectors name, in order, each once. They may also be a table's rows."""
    chosen: dict[str, Task] = {}
    is_frame = hasattr(selectors, "columns")
    given: Any = selectors if is_frame else list(selectors)
    if is_frame or any(isinstance(one, Mapping) for one in given):
        return table(given)
    for selector in given:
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


def table(rows: Iterable[Any] | str | os.PathLike[str], **options: Any) -> list[Task]:
    """A task for each row of questions and answers, whose oracle submits the given answer.

    `rows` is a table's path, a data frame, or any iterable of dicts, such as a Hugging Face data
    set. `question=`, `answer=` and `id=` name columns, and `verify=` a verifier or a grader;
    docs/reference/tables.md has all options. UsageError names any row that cannot be read.
    """
    records: Iterable[table_files.Record]
    if isinstance(rows, str | os.PathLike):
        path = Path(rows).resolve()
        stem = re.sub(r"[^\w.-]+", "-", table_files.NAME.sub("", path.name)).strip(".-")
        layout = Layout.of({"name": stem} | options)
        records, semicolons = table_files.read(path, layout.is_header)
        tasks = _tasks_of_rows(os.fspath(rows), records, layout, semicolons)
        return [_hiding(path, task) for task in tasks]
    if isinstance(rows, Mapping):
        raise UsageError("Give the rows of one split, or a list of dicts, and not one mapping.")
    given: Any = rows
    if hasattr(given, "columns"):  # Arrow's, polars' or pandas', which do not iterate by rows
        listing = getattr(given, "to_pylist", None) or getattr(given, "to_dicts", None)
        given = listing() if listing else given.to_dict("records")
    records = (table_files.Record(f"row {n}", row) for n, row in enumerate(given, 1))
    return _tasks_of_rows("The table", records, Layout.of(options), False)


def _tasks_of_rows(
    title: str, records: Iterable[table_files.Record], layout: Layout, semicolons: bool
) -> list[Task]:
    read = list(rows_of(records, layout))
    env, load = next((k, one.load_rows) for k, one in environments().items() if one.load_rows)
    make = load([one for one in read if isinstance(one, Row)], layout, semicolons)
    tasks: list[Task] = []
    places: dict[str, list[str]] = {}  # {problem: the rows that have it}
    for one in read:
        try:
            if not isinstance(one, Row):
                raise BadRow(one.problem)
            tasks.append(dataclasses.replace(make(one), env=env))
        except BadRow as problem:
            places.setdefault(str(problem), []).append(one.place)
    if places:
        lines = [
            f"{', '.join(some[:_MAX_NAMED])}{', ...' if some[_MAX_NAMED:] else ''}: {why}."
            for why, some in list(places.items())[:_MAX_NAMED]
        ]
        count = f"{len(read) - len(tasks)} of its {len(read)} rows cannot be read"
        raise UsageError(one_line(f"{title}: {count}. At {' At '.join(lines)}", 2000))
    if not tasks:
        raise UsageError(f"{title} has no row with a question and an answer.")
    return tasks


def task_in(source: scripts.Source, name: str) -> Task:
    """The task with this id, made again from the file that made it on another machine."""
    if name not in (tasks := _tasks_in(source)):
        raise UsageError(f"{source.name} makes no task {name} when it runs again.")
    return tasks[name]


@functools.lru_cache(maxsize=4)
def _tasks_in(source: scripts.Source) -> dict[str, Task]:
    return {task.id: task for task in _from_script(source.place(), None)}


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
    path, rest = _path_in(selector)
    if selector in names or not os.path.exists(path):
        return selector
    return os.path.abspath(path) + (f":{rest}" if rest else "")


def _path_in(selector: str) -> tuple[str, str]:
    """A file of tasks or a table may be followed by a colon, and its split or options."""
    for colon in () if os.path.exists(selector) else re.finditer(":", selector):
        path = selector[: colon.start()]
        if path.endswith(".py") or table_files.NAME.search(path):
            return path, selector[colon.end() :]
    return selector, ""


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
        if (source := sources.get(name)) and source.splits:  # one without any loads only paths
            if colon and split not in source.splits:
                raise UsageError(
                    f"{name} has no split {split!r}: choose from {', '.join(source.splits)}."
                )
            return _load(name, source, [split] if colon else source.default or source.splits)
        if members := [(name, one) for name, one in sources.items() if selector in one.suites]:
            return [t for name, one in members for t in _load(name, one, [one.suites[selector]])]
    path, rest = _path_in(os.fspath(selector))
    is_script, is_table = path.endswith(".py"), table_files.NAME.search(path)
    if not os.path.exists(path):
        if is_script or is_table:
            raise UsageError(f"There is no file {path}.")
        return _search(os.fspath(selector), sources)
    if is_script and os.path.isfile(path):
        return _from_script(Path(path).resolve(), rest)
    for name, source in () if rest else sources.items():
        if source.load_path and (tasks := list(source.load_path(Path(path).resolve()))):
            return [dataclasses.replace(task, env=name) for task in tasks]
    if is_table:
        return table(path, **_options(rest))
    script = os.path.join(path, "tasks.py")
    hint = f" Did you mean {script}?" if os.path.exists(script) else ""
    raise UsageError(f"{path} holds no question.yaml or task.toml, nor folders that do.{hint}")


def _options(text: str) -> dict[str, str]:
    """`KEY=VALUE,KEY=VALUE`, in which a value may have commas of its own."""
    pairs = [one.partition("=") for one in re.split(r",(?= *\w+=)", text) if one]
    if wrong := [key for key, equals, _ in pairs if not equals]:
        raise UsageError(f"A table's options are KEY=VALUE,KEY=VALUE, and not {wrong[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _from_script(path: Path, split: str | None) -> list[Task]:
    """A file's `environment`, or else its `tasks` or `task`. The split None means them all."""
    with scripts.running(path) as module:
        names = [one for one in ("environment", "tasks", "task") if one in vars(module)]
        if not names:
            raise UsageError("it must define `tasks` or `environment`.")
        found = vars(module)[names[0]]
        if isinstance(found, Environment):
            if split and split not in found.splits:
                raise UsageError(f"it has no split {split!r}, but {', '.join(found.splits)}.")
            if found.dataset:
                data.require(found.dataset)
            usual = (split is not None and found.default) or found.splits
            found = [task for one in ([split] if split else usual) for task in found.load(one)]
        elif split:
            raise UsageError("only an `environment` has splits.")
        found = found() if callable(found) else found
        tasks = list(found) if isinstance(found, Iterable) else [found]
        if odd := [type(one).__name__ for one in tasks if not isinstance(one, Task)]:
            raise UsageError(f"its `{names[0]}` gives a {odd[0]}, where a harness.Task belongs.")
        if not tasks:
            raise UsageError(f"its `{names[0]}` gives no task.")
    return [_hiding(path, task) for task in tasks]


def _hiding(path: Path, task: Task) -> Task:
    """The file holds the answers, so no sandbox may show it."""
    secret = dataclasses.replace(task.secret, folders=[*task.secret.folders, path])
    instance = task.instance and functools.partial(_hidden_instance, path, task.instance)
    return dataclasses.replace(task, secret=secret, instance=instance)


def _hidden_instance(path: Path, instance: Callable[[int], Task], seed: int) -> Task:
    return _hiding(path, instance(seed))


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
