"""A tool's JSON schema, and the check of its arguments.

They are apart from tools.py, which goes into sandboxes without pydantic.
"""

import functools
import inspect
import json
import typing
from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model

from harness.messages import one_line

_MOST_FAULTS, _SHOWN = 5, 60  # arguments in a complaint, and characters of a name or a value
_KINDS = {"int": "a whole number", "float": "a number", "finite": "a finite number"}
_KINDS |= {"string": "text", "bool": "true or false"}
_KINDS |= dict.fromkeys(("list", "tuple", "set"), "a list")
_KINDS |= dict.fromkeys(("dict", "model", "dataclass"), "an object")


def parameters_of(one: Any) -> dict[str, inspect.Parameter]:
    """Those of the tool's parameters that the agent gives."""
    parameters = inspect.signature(one.function).parameters
    return {k: v for k, v in parameters.items() if k != "self" and k not in one.hidden}


def _among(choices: list[Any], value: Any) -> Any:
    if value not in choices:
        raise ValueError(f"it should be one of {json.dumps(choices)}")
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


def complaint(one: Any, arguments: dict[str, Any], error: ValidationError) -> str:
    """One plain line on the arguments that `model` has refused: what was wanted, and what came."""
    faults: dict[object, list[tuple[str, Any]]] = {}
    for fault in error.errors():
        faults.setdefault(fault["loc"][0], []).append((_path(arguments, fault["loc"]), fault))
    names = parameters_of(one)
    told = [_sentence(own) for own in list(faults.values())[:_MOST_FAULTS]]
    if faults.keys() - (names.keys() & arguments.keys()):
        told.append(f"{one.__name__} takes {', '.join(names) or 'nothing'}.")
    return " ".join(told)


def _path(value: Any, location: tuple[int | str, ...]) -> str:
    """Such as `sites[2].x`. pydantic's location also names the branches of unions."""
    path = ""
    for key in location:
        if isinstance(value, list) and isinstance(key, int):
            path, value = f"{path}[{key}]", value[key] if key < len(value) else None
        elif isinstance(value, dict) and key in value:
            path, value = f"{path}.{key}", value[key]
    return path


def _sentence(faults: list[tuple[str, Any]]) -> str:
    """Of one argument. A union has a fault for each branch, and the deepest came closest."""
    path, fault = max(faults, key=lambda pair: pair[0].count(".") + pair[0].count("["))
    if fault["type"] == "missing":
        path += f".{last}" if isinstance(last := fault["loc"][-1], str) else ""
    name = one_line(path[1:], _SHOWN)
    if fault["type"] == "missing":
        return f"{name} is missing."
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"There is no argument {name}."
    wanted = dict.fromkeys(_wanted(other) for where, other in faults if where == path)
    given = one_line(json.dumps(fault["input"], ensure_ascii=False, default=str), _SHOWN)
    return f"{name} must {' or '.join(wanted).replace(' or be ', ' or ')}, not {given}."


def _wanted(fault: Any) -> str:
    kind, _, flaw = fault["type"].partition("_")
    if kind in _KINDS and flaw in ("type", "parsing", "from_float", "number"):
        return f"be {_KINDS[kind]}"
    return one_line(fault["msg"].partition(" should ")[2] or f"be valid ({fault['msg']})")
