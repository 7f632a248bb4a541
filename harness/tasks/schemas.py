"""A tool's JSON schema. It is apart from tools.py, which goes into sandboxes without pydantic."""

import functools
import inspect
import json
import typing
from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model


def parameters_of(one: Any) -> dict[str, inspect.Parameter]:
    """Those of the tool's parameters that the agent gives."""
    parameters = inspect.signature(one.function).parameters
    return {k: v for k, v in parameters.items() if k != "self" and k not in one.hidden}


def _among(choices: list[Any], value: Any) -> Any:
    if value not in choices:
        raise ValueError(f"it must be one of {json.dumps(choices)}")
    return value


@functools.cache
def model(one: Any) -> type[BaseModel]:
    """What checks a call's arguments."""
    hints = typing.get_type_hints(one.function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in parameters_of(one).items():
        default = ... if parameter.default is parameter.empty else parameter.default
        hint = hints[name]
        if choices := list(one.arguments[name].choices):
            choices += [None] * (default is None)
            check = AfterValidator(functools.partial(_among, choices))
            hint = typing.Annotated[hint, check, Field(json_schema_extra={"enum": choices})]
        # Under an alias, so that a parameter may be called `json`, `copy` or `model_name`.
        fields[f"field_{name}"] = hint, Field(default, alias=name)
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return create_model(one.__name__, __config__=config, **fields)


def schema(one: Any, verbosity: str) -> dict[str, Any]:
    """In OpenAI's function format. A new copy each time, since callers may edit it."""
    return dict(json.loads(_schema(one, verbosity)))


@functools.cache
def _schema(one: Any, verbosity: str) -> str:
    parameters = model(one).model_json_schema()
    for part in (parameters, *parameters["properties"].values()):
        part.pop("title", None)
    for name, part in parameters["properties"].items():
        if words := one.arguments[name].at(verbosity):
            part["description"] = words
    description = one.description.at(verbosity)
    function = {"name": one.__name__, "description": description, "parameters": parameters}
    return json.dumps({"type": "function", "function": function})
