"""From a sweep's file to the plan of each cell. Paths in the file are relative to its folder."""

import dataclasses
import itertools
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.cli.sweep_file import AgentEntry, ModelEntry, Prompt, SweepFile
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import one_line
from harness.models.model import Model
from harness.runs import agent, seeds
from harness.runs.plan import Plan
from harness.runs.sweep import Cell
from harness.tasks import catalog

MAX_CELLS = 100
_WITHOUT_MODEL = ("oracle", "null")  # no model, prompt or setting changes what these do


class _Player(NamedTuple):
    axes: dict[str, str]
    agent: str
    model: ModelEntry | None
    arguments: dict[str, Any]


def cells(file: SweepFile, choice: TaskOptions, home: Path) -> list[Cell]:
    """In the file's order, so the first value of each axis makes the first cell."""
    axes: list[Any] = [file.models, file.agents, file.prompts, file.protocol, file.tool_verbosity]
    if (count := math.prod(len(one) or 1 for one in (*axes, *file.settings.values()))) > MAX_CELLS:
        raise UsageError(f"The grid has {count} cells, and a sweep runs at most {MAX_CELLS}.")
    names = {n for name, one in catalog.environments().items() for n in (name, *one.suites)}
    selectors = [s if s.partition(":")[0] in names else _beside(home, s) for s in file.tasks]
    choice = dataclasses.replace(
        choice,
        mount=[_beside(home, one) for one in choice.mount or ()],
        from_run=choice.from_run and home / choice.from_run,
    )
    if not (selectors or choice.from_run):
        raise UsageError("A sweep's file needs the key tasks, or from.")
    chosen = seeds.parse(",".join(map(str, file.seeds))) if file.seeds else None
    shared = choice.for_plan(selectors, file.seed, chosen)
    shared |= {"trials": file.trials, "max_cost": None, "out": None}
    found: list[Cell] = []
    for player in _players(file, home):
        source, model = _load(player, file, home)
        for protocol, verbosity in itertools.product(file.protocol, file.tool_verbosity):
            own = dataclasses.replace(choice, tool_verbosity=verbosity)
            plan = Plan(
                **shared, agent=source, model=model, options=own.options(file.sandbox, protocol)
            )
            more = {"protocol": protocol, "tool_verbosity": verbosity}
            labels = player.axes | {axis: value for axis, value in more.items() if value}
            if any(labels == other for other, _ in found):
                raise UsageError(
                    f"Two cells are both {_describe(labels)}: drop one, or give it another name."
                )
            found.append((labels, plan))
    return found


def _players(file: SweepFile, home: Path) -> Iterator[_Player]:
    prompts = {name: _text(name, prompt, home) for name, prompt in file.prompts.items()}
    models: list[ModelEntry | None] = [*file.models] or [None]
    grid = itertools.product(
        models, file.agents, prompts or [""], itertools.product(*file.settings.values())
    )
    plain: list[AgentEntry] = []
    for model, entry, prompt, values in grid:
        axes = {"agent": entry.name or entry.agent}
        if entry.agent in _WITHOUT_MODEL:
            if entry not in plain:
                plain.append(entry)
                yield _Player(axes, entry.agent, None, entry.settings)
            continue
        settings = dict(zip(file.settings, values, strict=True))
        parts = [settings, entry.settings, model.settings if model else {}]
        parts.append({"system_prompt": prompts[prompt]} if prompts.get(prompt) else {})
        given = [name for part in parts for name in part]
        for name in (name for name in given if given.count(name) > 1):
            raise UsageError(f"The setting {name} is given in two places: keep one.")
        if model:
            axes = {"model": model.name or model.model} | axes
        axes |= {"prompt": prompt} if prompts else {}
        for name, value in settings.items():
            if name in ("model", "agent", "prompt", "protocol", "tool_verbosity"):
                raise UsageError(f"{name} is an axis of its own, and no setting of an agent.")
            axes[name] = value if isinstance(value, str) else json.dumps(value)
        yield _Player(axes, entry.agent, model, {k: v for part in parts for k, v in part.items()})


def _text(name: str, prompt: Prompt, home: Path) -> str | None:
    if prompt.file is None:
        return prompt.text
    if prompt.text is not None:
        raise UsageError(f"The prompt {name} has a text and a file: keep one.")
    try:
        return (home / prompt.file).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise UsageError(one_line(f"Cannot read the prompt {name}: {error}")) from None


def _load(player: _Player, file: SweepFile, home: Path) -> tuple[agent.AgentSource, Model]:
    entry, key = player.model, None
    try:
        if entry and entry.api_key_env and not (key := os.environ.get(entry.api_key_env)):
            raise UsageError(f"{entry.api_key_env} is not set.")
        is_file = player.agent.rpartition(":")[0].endswith(".py")
        name = _beside(home, player.agent) if is_file else player.agent
        source = agent.load(name, player.arguments)
        model = Model(None)
        if entry:
            model = Model(entry.model, entry.api_base or file.api_base, api_key=key)
        elif source.needs_model:
            raise UsageError("this agent needs the key models.")
        if entry:
            model.check()
    except UsageError as error:
        raise UsageError(f"In the cell {_describe(player.axes)}: {error}") from None
    return source, model


def _beside(home: Path, text: str) -> str:
    """`text`, which may be a path followed by a colon and more, as seen from `home`."""
    found = text and os.path.exists(home / text.partition(":")[0])
    return os.path.join(home, text) if found else text


def _describe(axes: dict[str, str]) -> str:
    return one_line(", ".join(f"{axis} {value}" for axis, value in axes.items()), 200)
