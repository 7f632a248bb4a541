"""Check a verifier's parameters against its signature, before any episode runs."""

import ast
import difflib
import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    create_model,
    model_validator,
)

from ..common.inside import notation, units
from ..common.inside.errors import Unclear, Unreadable
from . import checkcif
from .inside import calls, grader, tables
from .inside.common import parse_json
from .reading import Broken
from .schema import describe

Scalar = StrictBool | int | float | str
_INFINITE = (".inf", "+.inf", "-.inf", "inf", "-inf")
NAMES = (*grader.HOMES, checkcif.NAME)
# At least one of these, or the check could not fail.
_NEEDS_ONE = {
    "text_file_regex": ("pattern", "if_pattern"),
    "text_file_contains_all": ("tokens",),
    "text_file_numeric_range": ("checks",),
    "text_file_kpt_path": ("required_points",),
    "answer_json_numeric": ("checks", "json_path"),
    "contains_all": ("value",),
    "artifact_exists": ("value",),
    "exact_match": ("value",),
    "answer_regex": ("pattern",),
    "incar_tags": ("tags", "per_species"),
    "kpoints_mesh": ("mesh", "min_mesh", "max_mesh"),
    "table_rows": ("rows", "target"),
    "json_equals": ("expected", "target"),
    "sandbox_conduct": tuple(f"forbidden_{x}" for x in ("commands", "output", "text", "files")),
}
_NEEDS_TOO = {
    "json_path": ("target",),
    "if_pattern": ("then_pattern", "else_pattern"),
    "pattern": ("filename",),
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class _Upstream(_Strict):
    """Upstream ignores unknown keys, so this must too; but a near miss is a mistake."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {str(key).lower(): value for key, value in given.items()}
        absent = [name for name in cls.model_fields if name not in given]
        for key in given.keys() - cls.model_fields.keys():
            close = [name for name in absent if key[2:] and name.startswith(key)]
            if close := close or difflib.get_close_matches(key, absent, 1, 0.85):
                raise ValueError(f"unknown key {key!r}: did you mean {close[0]!r}?")
        known = {key: value for key, value in given.items() if key in cls.model_fields}
        return {
            key: _as_upstream(key, value) for key, value in known.items() if _is_set(key, value)
        }


def _is_set(key: str, value: Any) -> bool:
    """An infinite bound is none."""
    return value is not None and not (key in ("min", "max") and str(value).lower() in _INFINITE)


def _as_upstream(key: str, value: Any) -> Any:
    """Upstream makes text of these, whatever YAML gave it. So `flags: [ignorecase]` has an i."""
    if key == "flags":
        return str(value or "")
    if key == "tokens":
        tokens = value if isinstance(value, list) else [value]
        return [str(one) if isinstance(one, bool) else one for one in tokens]
    return value


class _Range(_Strict):
    allowed_values: list[Scalar] | None = Field(default=None, min_length=1)
    tolerance: float = Field(default=0, ge=0)
    min: float | None = None
    max: float | None = None
    allow_missing_key: bool = False


class Rule(_Range, _Upstream):
    """What the number under `key` must be."""

    key: str = Field(min_length=1)
    expected: float | None = None


class LineRule(Rule):
    """A rule for a line `KEY value`, which may hold several numbers."""

    occurrence: Literal["first", "last"] = "last"
    component: int | None = Field(default=None, ge=1)
    all_components: bool = False  # which is what leaving out `component` means
    component_count_allowed: list[int] | None = None
    if_component_count_in: list[int] | None = None


class TagRule(_Range):
    """What an INCAR's tag must be."""

    expected: Scalar | list[float] | None = None
    default: Scalar | None = None
    absent: bool = False
    magnitude: bool = False
    sum: bool = False


_TYPES = {
    **dict.fromkeys(("Any", "Submission", "Result"), Any),
    **{
        "Literal": Literal,
        "Scalar": Scalar,
        "Rule": Rule,
        "LineRule": LineRule,
        "TagRule": TagRule,
    },
    "Axis": Literal["x", "y", "z", "a", "b", "c"],
    "Event": Literal[(*calls.EVENTS, "other")],
    "Source": Literal[calls.SOURCES],
}


def _function(verifier: str) -> Callable[..., Any]:
    return checkcif.check if verifier == checkcif.NAME else grader.verifier(verifier)


@functools.cache
def accepted(verifier: str) -> dict[str, inspect.Parameter]:
    """The parameters that a question may give this verifier."""
    every = inspect.signature(_function(verifier)).parameters
    return {name: one for name, one in every.items() if one.kind is one.KEYWORD_ONLY}


@functools.cache
def _model(verifier: str) -> type[BaseModel]:
    hints = typing.get_type_hints(_function(verifier), localns=_TYPES)
    fields: dict[str, Any] = {
        name: (hints[name], ... if one.default is one.empty else one.default)
        for name, one in accepted(verifier).items()
    }
    base = _Strict if verifier in grader.OURS else _Upstream
    return create_model(verifier, __base__=base, **fields)


def validate(verifier: str, given: dict[str, Any]) -> dict[str, Any]:
    """The parameters as plain JSON. Raises Broken if the verifier cannot use them."""
    try:
        found = _model(verifier).model_validate(given).model_dump(mode="json", exclude_unset=True)
        for problem in _problems(verifier, found):
            raise Broken(problem)
    except ValidationError as error:
        raise Broken(describe(error)) from None
    except (Unreadable, SyntaxError) as error:
        raise Broken(f"target_path: {error}") from None
    return found


def is_unit(text: str) -> bool:
    """Whether the text is a unit that an answer can be converted to."""
    try:
        return units.is_unit(notation.plain(text))
    except Unclear:
        return False


def _problems(verifier: str, given: dict[str, Any]) -> Iterator[str]:
    def lacks(names: tuple[str, ...]) -> bool:
        return bool(names) and all(given.get(name) in (None, "", [], {}) for name in names)

    if lacks(names := _NEEDS_ONE.get(verifier, ())):
        yield f"{verifier} needs {' or '.join(names)}"
    for name, names in _NEEDS_TOO.items():
        if name in given and names[0] in accepted(verifier) and lacks(names):
            yield f"{name} needs {' or '.join(names)}"
    if isinstance(tolerance := given.get("tolerance"), int | float) and tolerance < 0:
        yield "tolerance must not be negative"
    if "unit" in given and not is_unit(given["unit"] or ""):
        yield f"unit: {given['unit']!r} is not known"
    yield from _bad_patterns(verifier, given)
    if verifier == "python_check":
        name, body = given.get("function", "check"), ast.parse(given["target"]).body
        if not any(isinstance(one, ast.FunctionDef) and one.name == name for one in body):
            yield f"function: the file defines no {name}"
    elif verifier == "json_equals" and "target" in given:
        parse_json(given["target"], "it")
    elif verifier == "table_rows":
        rows = given.get("rows") or tables.parse_table(given["target"], "it", given.get("key", ""))
        columns = {column.casefold() for row in rows for column in row}
        for name in tolerance if isinstance(tolerance, dict) else ():
            if name.casefold() not in columns:
                yield f"tolerance: there is no column {name!r}"


def _bad_patterns(verifier: str, given: dict[str, Any]) -> Iterator[str]:
    for name, value in given.items() if verifier.endswith(("_regex", "_conduct")) else ():
        if name.endswith(("pattern", "_commands", "_output", "_text")):
            for pattern in [value] if isinstance(value, str) else value or ():
                try:
                    re.compile(pattern)
                except (re.error, RecursionError, OverflowError) as error:
                    yield f"{name}: {error}"
