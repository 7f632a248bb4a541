"""The typer application, and the options that its commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Argument, Option


def group(help: str) -> typer.Typer:
    """A group of commands with plain help, and plain tracebacks."""
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = group("Run agents on tasks, one sandbox per episode.")

SELECTOR = "A suite, ENV, ENV:SPLIT, a task id or glob, a bank's folder, FILE.py, or a table."
Selectors = Annotated[list[str], Argument(metavar="SELECTOR...", help=SELECTOR)]
SomeSelectors = Annotated[list[str] | None, Argument(metavar="[SELECTOR]...", help=SELECTOR)]
Sandbox = Annotated[str, Option(help="auto, docker or embedded.")]
Workers = Annotated[
    int | None, Option(min=1, max=1024, help="Episodes at once; two a core if unset.")
]
InFlight = Annotated[
    int | None,
    Option(min=1, max=1024, help="Episodes at once; if unset, up to 64 while they await a model."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


def grouped_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass, whose fields become its options."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(kind := parameter.annotation) and isinstance(kind, type):
            groups[name] = kind
            parameters += inspect.signature(kind).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(**{f.name: values.pop(f.name) for f in dataclasses.fields(kind)})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call
