"""A task's tools as the agent meets them: their schemas, and the parsing of its actions."""

import json
from typing import Any

from pydantic import ValidationError

from harness.errors import UsageError
from harness.messages import suggest
from harness.tasks import docstrings
from harness.tasks.schemas import complaint, model, schema
from harness.tasks.task import Task
from harness.tasks.tools import Tool, members, tool

MAX_ACTION_BYTES = 1 << 20
MAX_ACTION_DEPTH = 32
_IN_PARTS = "End this part of the task and have it graded. The reply is the next part, if any."
_FORM = 'An action is a JSON object: {"tool": NAME, "args": {...}}.'


@tool
def bash(command: str, timeout: float | None = None) -> None:
    """Run a command in a persistent bash shell. The folder and variables last between calls.

    Args:
        command: The command. It gets no input.
        timeout: Seconds to allow it, up to the task's limit.
    """


@tool
def submit(answer: str | None = None) -> None:
    """End the episode and have it graded.

    Args:
        answer: The final answer. Leave it out if the task asks only for changes or files.
    """


class Malformed(Exception):
    """Its message tells the agent how to do better."""


class Toolbox:
    """`tools` has each tool by name, and `on_host` names those that run outside the sandbox."""

    def __init__(self, task: Task, verbosity: str | None = None) -> None:
        builtins = [one for one, wanted in ((bash, task.bash), (submit, task.submit)) if wanted]
        self.tools: dict[str, Tool] = {}
        self.on_host: set[str] = set()
        self._verbosity = verbosity or task.verbosity
        self._parts = task.submit and len(task.stages) > 1
        for item in (*builtins, *task.tools):
            for one in members(item):
                if self.tools.setdefault(one.__name__, one) is not one:
                    raise UsageError(f"{task.id} has two tools named {one.__name__}.")
                if item.host:
                    self.on_host.add(one.__name__)

    def schemas(self, verbosity: str | None = None) -> list[dict[str, Any]]:
        """The two built-in tools are how any task is done, so they are always explained."""
        level = docstrings.level(verbosity, self._verbosity)
        found = [
            schema(one, "brief" if one in (bash, submit) else level) for one in self.tools.values()
        ]
        if self._parts:
            found[list(self.tools).index("submit")]["function"]["description"] = _IN_PARTS
        return found

    def parse(self, action: object) -> tuple[Tool, dict[str, Any]]:
        """The tool that an action calls, and its arguments. Raises Malformed otherwise."""
        call = _as_json(action)
        if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
            raise Malformed(f"{_FORM} The tools are: {', '.join(self.tools)}.")
        name, arguments = call["tool"], call.get("args")
        if name not in self.tools:
            hint = suggest(name[:100], self.tools)
            raise Malformed(
                f"No tool {name[:100]!r}.{hint} The tools are: {', '.join(self.tools)}."
            )
        if extra := call.keys() - {"tool", "args"}:
            raise Malformed(f"Unexpected key {min(extra)[:100]!r}. {_FORM}")
        chosen = self.tools[name]
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, dict):
            raise Malformed(f"args must be an object. {_FORM}")
        if chosen is submit and not isinstance(arguments.get("answer"), str | None):
            arguments = arguments | {"answer": json.dumps(arguments["answer"])}
        try:
            checked = model(chosen).model_validate(arguments)
        except ValidationError as error:
            raise Malformed(complaint(chosen, arguments, error)) from None
        arguments = checked.model_dump(mode="json", by_alias=True, exclude_unset=True)
        if chosen is bash and "\0" in arguments["command"]:
            raise Malformed("A command cannot hold a NUL character.")
        if chosen is bash and (timeout := arguments.get("timeout")) is not None and timeout <= 0:
            raise Malformed("timeout must be above 0.")
        return chosen, arguments


def _as_json(action: object) -> Any:
    try:
        text = action if isinstance(action, str) else json.dumps(action, ensure_ascii=False)
        if len(text.encode()) > MAX_ACTION_BYTES:
            raise Malformed(f"An action can be at most {MAX_ACTION_BYTES} bytes.")
        value = json.loads(text, parse_constant=str, strict=False)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # half a surrogate pair
    except (TypeError, ValueError, RecursionError) as error:
        raise Malformed(f"{_FORM} This is not valid JSON: {str(error)[:200]}.") from None
    level = [value]
    for _ in range(MAX_ACTION_DEPTH):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return value
    raise Malformed(f"An action can nest at most {MAX_ACTION_DEPTH} deep.")
