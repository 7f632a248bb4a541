"""A sweep's YAML file, whose keys are the grid's axes and the options of `harness eval`."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic import BeforeValidator, Field, JsonValue

from harness import keys
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import one_line, suggest
from harness.tasks import yaml_limits

MAX_BYTES = 1 << 20
T = TypeVar("T")


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _whole(key: str) -> BeforeValidator:
    """A bare name stands for `{key: name}`. YAML reads the name of the agent `null` as nothing."""

    def expand(value: object) -> object:
        found = dict(value) if isinstance(value, dict) else {key: value}
        return found | {key: "null"} if key == "agent" and found.get(key, "") is None else found

    return BeforeValidator(expand)


Axis = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ModelEntry(_Part):
    """A model, and the settings that go with it alone, such as its prices."""

    model: str
    name: str | None = None
    api_base: str | None = None
    api_key_env: str | None = None
    settings: dict[str, JsonValue] = {}


class AgentEntry(_Part):
    """An agent, and the settings that go with it alone."""

    agent: str
    name: str | None = None
    settings: dict[str, JsonValue] = {}


class Prompt(_Part):
    """A system prompt. With neither field it is the agent's own."""

    text: str | None = None
    file: str | None = None


class SweepFile(_Part):
    """All but the keys that are fields of `TaskOptions`."""

    tasks: Annotated[list[str], BeforeValidator(_listed)] = []
    agents: Axis[Annotated[AgentEntry, _whole("agent")]]
    models: Annotated[list[Annotated[ModelEntry, _whole("model")]], BeforeValidator(_listed)] = []
    prompts: dict[str, Annotated[Prompt, _whole("text")]] = {}
    settings: dict[str, Axis[JsonValue]] = {}
    protocol: Axis[str | None] = [None]
    tool_verbosity: Axis[str | None] = [None]
    api_base: str | None = None
    seed: int | None = Field(default=None, ge=0)
    seeds: Axis[int | str] | None = None
    trials: int = Field(default=1, ge=1, le=100_000)
    max_cost: float | None = Field(default=None, gt=0)
    sandbox: str = "auto"
    workers: int | None = Field(default=None, ge=1, le=1024)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML would keep only the last of two equal keys."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


# PyYAML takes a price such as 1e-6 for text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]*[0-9][eE][-+]?[0-9]+$"), [*"-+.0123456789"]
)
_CHOICES = {
    {"from_run": "from"}.get(field.name, field.name): field
    for field in dataclasses.fields(TaskOptions)
    if field.name not in SweepFile.model_fields
}
_PARTS: dict[str, type[_Part]] = {"models": ModelEntry, "agents": AgentEntry, "prompts": Prompt}


def load(path: Path) -> tuple[SweepFile, TaskOptions]:
    """Raises UsageError, which names the key, for anything that is wrong."""
    found = _document(path)
    choices = {name: found.pop(name) for name in _CHOICES.keys() & found.keys()}
    try:
        file = SweepFile.model_validate(found)
    except pydantic.ValidationError as error:
        problems = sorted(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise UsageError(f"{path}: {_explain(problems[0])}") from None
    own = [one.settings for one in file.models] + [one.settings for one in file.agents]
    for settings in (file.settings, *own):
        for name in filter(keys.is_secret, _names(settings)):
            raise UsageError(
                f"{path}: {name} does not belong in a file that may be committed. Set the "
                "provider's variable, or name another in the model's api_key_env."
            )
    if file.seed is not None and file.seeds:
        raise UsageError(f"{path}: give seed or seeds, not both.")
    given = {_CHOICES[name].name: _choice(path, name, value) for name, value in choices.items()}
    return file, TaskOptions(**given)


def _names(value: object) -> Iterable[str]:
    if isinstance(value, dict):
        yield from value
    for part in value.values() if isinstance(value, dict) else _listed(value):
        if isinstance(part, dict | list):
            yield from _names(part)


def _document(path: Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path} is over {MAX_BYTES >> 20} MiB.")
        found = yaml_limits.load(data, _Loader)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(one_line(f"{path} is not valid YAML: {error}")) from None
    if not isinstance(found, dict):
        raise UsageError(f"{path} must hold keys such as tasks, models and agents.")
    return found


def _choice(path: Path, name: str, value: Any) -> Any:
    kind: Any = _CHOICES[name].type
    adapter = pydantic.TypeAdapter(kind)
    for candidate in (value, [value]):  # one value may stand for a list
        try:
            found = adapter.validate_python(candidate)
        except pydantic.ValidationError:
            continue
        if name != "limit" or found is None or found > 0:
            return found
    flag = name.replace("_", "-")
    raise UsageError(f"{path}: {name} takes what --{flag} does, not {one_line(repr(value), 60)}.")


def _explain(problem: Mapping[str, Any]) -> str:
    place = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        inner = len(place) > 1
        known = [*_PARTS[place[0]].model_fields] if inner else [*SweepFile.model_fields, *_CHOICES]
        hint = suggest(place[-1], known) or f" The keys are {', '.join(known)}."
        return f"unknown key {place[-1]!r}{f' in {place[0]}' if inner else ''}.{hint}"
    if problem["type"] == "missing":
        return f"the key {'.'.join(place)} is missing."
    return f"{'.'.join(place[:3])}: {problem['msg']}."
