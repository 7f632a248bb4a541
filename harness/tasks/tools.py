"""`@tool`. This module also runs inside the sandbox, so it uses the standard library alone."""

from __future__ import annotations

import base64
import copy
import functools
import inspect
import json
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from harness.errors import SandboxError, Undecided
from harness.guest import faults, values
from harness.tasks import docstrings
from harness.tasks.grading import plain


@dataclass(frozen=True)
class ToolResult:
    """What a tool returns when text is not enough. `images` are PNG files' contents.

    `files` are {path in the working folder: contents}, for a tool in the task's sandbox. They are
    written once the toolkit's state is saved, so a call that is cut short reveals none of them.
    """

    text: str
    reward: float = 0.0
    done: bool = False
    images: Sequence[bytes] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class OwnSandbox:
    """A tool's own sandbox. What is unset is the task's."""

    image: str | None = None
    dockerfile: str | os.PathLike[str] | None = None
    memory_mb: int | None = None
    gpu: bool = False


class Tool:
    """A function that an agent may call. It can still be called as the plain function."""

    __name__: str

    def __init__(
        self,
        function: Callable[..., Any],
        host: bool = False,
        hidden: Sequence[str] = (),
        own_sandbox: OwnSandbox | None = None,
    ) -> None:
        bound: set[str] = set()
        if isinstance(function, functools.partial):
            function, bound = _as_function(function)
        functools.update_wrapper(self, function)
        self.function, self.host, self.own_sandbox = function, host, own_sandbox
        self.hidden = (hidden,) if isinstance(hidden, str) else tuple(hidden)
        if not (text := inspect.getdoc(function)):
            raise ValueError(f"The tool {self.__name__} needs a docstring, for the agent to read.")
        self.description, self.arguments = docstrings.read(self.__name__, text)
        self.arguments = {key: one for key, one in self.arguments.items() if key not in bound}
        _check(self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the function here and now, with no sandbox and no check of arguments."""
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else functools.partial(self.function, instance)

    def to_mcp(self, verbosity: str | None = None) -> dict[str, Any]:
        """The tool as MCP lists it: `name`, `description` and `inputSchema`. `full` by default."""
        from harness.tasks.schemas import schema

        found = schema(self, docstrings.level(verbosity, "full"))["function"]
        found["inputSchema"] = found.pop("parameters")
        return dict(found)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    host: bool = False,
    hidden_args: Sequence[str] = (),
    image: str | None = None,
    dockerfile: str | os.PathLike[str] | None = None,
    memory_mb: int | None = None,
    gpu: bool = False,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    host: bool = False,
    hidden_args: Sequence[str] = (),
    **sandbox: Any,
) -> Any:
    """Make a tool of a function, or of a Toolkit's method.

    The schema comes from the type hints and the docstring's `Args:` section. `hidden_args` are
    filled from the dict `Secret.state`, and the agent never meets them. The tool runs in the
    task's sandbox; with `host=True` in the harness's own process; with `image`, `dockerfile`,
    `memory_mb` or `gpu` in a sandbox of its own. What it raises is shown to the agent, except
    `harness.SandboxError`, which says that the fault is ours and makes the episode an error.
    """
    for name in sandbox.keys() - vars(OwnSandbox()).keys():
        raise TypeError(f"@tool has no option {name!r}.")
    own_sandbox = None if OwnSandbox(**sandbox) == OwnSandbox() else OwnSandbox(**sandbox)
    make = functools.partial(Tool, host=host, hidden=hidden_args, own_sandbox=own_sandbox)
    return make(function) if function else make


class Toolkit:
    """Tools that share state. Each episode gets an instance; its `@tool` methods are the tools."""

    host = False  # whether the instance lives on the host instead of in the sandbox
    protocol: str | None = None  # the text protocol in force; it is set before `__init__` runs

    def __init__(self, secret: Any, seed: int) -> None:
        """`secret` is the task's `Secret.state`."""

    def opening(self) -> str:
        """What the agent sees at the start, such as a game's first board. It follows the prompt."""
        return ""

    def snapshot(self) -> bytes:
        """All the state, random generators and secrets included. It is taken after every call."""
        return values.dump_state(self.__dict__)

    def restore(self, snapshot: bytes) -> None:
        """The reverse of `snapshot`, on an instance whose `__init__` has not run."""
        self.__dict__.update(pickle.loads(snapshot))


def _as_function(partial: functools.partial[Any]) -> tuple[Callable[..., Any], set[str]]:
    """A function without the parameters that `partial` fixes, and their names."""

    def function(*arguments: Any, **named: Any) -> Any:
        return partial(*arguments, **named)

    signature = inspect.signature(partial)
    free = {key: one for key, one in signature.parameters.items() if key not in partial.keywords}
    functools.update_wrapper(function, partial.func)
    function.__name__ = getattr(partial, "__name__", function.__name__)
    function.__signature__ = signature.replace(parameters=[*free.values()])  # type: ignore[attr-defined]
    return function, inspect.signature(partial.func).parameters.keys() - free.keys()


def _check(one: Tool) -> None:
    name, parameters = one.__name__, inspect.signature(one.function).parameters
    for key in one.arguments.keys() - parameters.keys():
        raise ValueError(f"The docstring of {name} describes {key}, which is not a parameter.")
    for key in set(one.hidden) - parameters.keys():
        raise ValueError(f"The tool {name} hides {key}, which is not a parameter.")
    if inspect.iscoroutinefunction(one.function):
        raise ValueError(f"The tool {name} must be a plain function: use asyncio.run inside it.")
    if one.own_sandbox and (one.host or "self" in parameters):
        raise ValueError(f"{name} has a sandbox of its own, so it is no host tool and no method.")
    if not one.description.at("brief"):
        raise ValueError(f"The docstring of {name} must begin by saying what the tool does.")
    for key, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"The tool {name} must take {key} by name.")
        if key == "self" or key in one.hidden:
            continue
        if parameter.annotation is parameter.empty:
            raise ValueError(f"The tool {name} has no type hint for its parameter {key}.")
        if key not in one.arguments or not one.arguments[key].at("full"):
            raise ValueError(f"The docstring of {name} must describe its parameter {key} in Args:.")
        choices = one.arguments[key].choices
        if choices and parameter.default not in (*choices, None, parameter.empty):
            raise ValueError(f"The default of {name}'s parameter {key} is not among its choices.")


def members(item: Tool | type[Toolkit]) -> list[Tool]:
    """The tool itself, or a toolkit's tools, with inherited ones first."""
    if isinstance(item, Tool):
        return [item]
    names = dict.fromkeys(name for base in reversed(item.__mro__) for name in vars(base))
    return [found for name in names if isinstance(found := getattr(item, name, None), Tool)]


class LiveTools:
    """One episode's tools on one side, host or sandbox. `state` is an earlier `snapshot()`."""

    def __init__(
        self,
        items: Sequence[Tool | type[Toolkit]],
        secret: Any,
        seed: int,
        state: bytes = b"",
        protocol: str | None = None,
    ) -> None:
        self.kits: dict[str, Toolkit] = {}
        self.files: Mapping[str, bytes] = {}  # what the last call wants written
        self._functions: dict[str, Callable[..., Any]] = {}
        saved = pickle.loads(state) if state else {}
        self._hidden = {
            one.__name__: {name: secret[name] for name in one.hidden}
            for item in items
            for one in members(item)
        }
        for item in items:
            if isinstance(item, Tool):
                self._functions[item.__name__] = item
                continue
            kit = item.__new__(item)
            kit.protocol = protocol
            if state:
                kit.restore(saved[item.__name__])
            else:
                item.__init__(kit, copy.deepcopy(secret), seed)  # a copy that it may change
            self.kits[item.__name__] = kit
            self._functions |= {one.__name__: getattr(kit, one.__name__) for one in members(item)}

    def opening(self) -> str:
        """What the toolkits add to the prompt, each after a blank line."""
        return "".join(f"\n\n{text}" for kit in self.kits.values() if (text := kit.opening()))

    def snapshot(self) -> bytes:
        """Every toolkit's state, for a fork or a restarted worker."""
        return pickle.dumps({name: kit.snapshot() for name, kit in self.kits.items()})

    def call(
        self, name: str, arguments: dict[str, Any], ours: type[Exception] = SandboxError
    ) -> dict[str, Any]:
        """The result as JSON. Any exception but `ours` may be the agent's doing, so it is shown."""
        self.files = {}
        try:
            hidden = copy.deepcopy(self._hidden[name])  # a copy that it may change
            result = self._functions[name](**arguments, **hidden)
        except ours:
            raise
        except Exception as error:
            _raise_if_ours(error, arguments)
            return {"text": f"{name} failed: {type(error).__name__}: {error}", "failed": True}
        if not isinstance(result, ToolResult):
            result = ToolResult(
                result if isinstance(result, str) else json.dumps(result, default=plain)
            )
        if result.files and self is not _live:
            raise SandboxError(f"{name} runs on the host, so it cannot return files.")
        if any(isinstance(one, str) for one in result.images):
            raise SandboxError(f"{name} must return its images as the bytes of PNG files.")
        self.files = result.files
        images = [
            f"data:image/png;base64,{base64.b64encode(one).decode()}" for one in result.images
        ]
        reward, done = float(result.reward), bool(result.done)
        return {"text": str(result.text), "reward": reward, "done": done, "images": images}


def _raise_if_ours(error: Exception, arguments: dict[str, Any]) -> None:
    path = faults.missing_file(error, repr(arguments))
    if faults.lacks_a_name(error, on_host=not _live) or (
        path and _live and faults.is_out_of_reach(path, error)
    ):
        # With arguments, an agent could steer the tool into its fault, to dodge a bad score.
        kind = Undecided if arguments else SandboxError
        raise kind(f"{type(error).__name__}: {error}") from None


_live: LiveTools | None = None


def _load(request: dict[str, Any], state: bytes) -> tuple[dict[str, Any], bytes]:
    """In the tool worker: make the tools."""
    global _live
    if os.path.isdir(request["workdir"]):
        os.chdir(request["workdir"])
    *items, secret = request["values"]
    _live = LiveTools(items, secret, request["seed"], state, request["protocol"])
    return {}, _live.snapshot()


def _variables(request: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
    """In the tool worker: give, or take, the variables that the tools keep outside any toolkit."""
    assert _live
    if "saved" in request:
        values.restore(base64.b64decode(request["saved"]))
        return {}, _live.snapshot()
    return {"saved": base64.b64encode(values.save()).decode()}, _live.snapshot()


def _opening(request: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
    """In the tool worker: what the toolkits add to the prompt."""
    assert _live
    return {"text": _live.opening()}, _live.snapshot()


def _call(request: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
    """In the tool worker: run one call."""
    assert _live
    reply = _live.call(request["name"], request["arguments"])
    return reply | {"has_files": bool(_live.files)}, _live.snapshot()


def _write_files(request: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
    """In the tool worker: replace each file whole. A link that stands there is not followed."""
    import tempfile

    assert _live
    for path, content in _live.files.items():
        folder = os.path.dirname(path) or "."
        os.makedirs(folder, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=folder)
        with open(handle, "wb") as file:
            os.fchmod(handle, 0o644)
            file.write(content)
        os.replace(temporary, path)
    return {}, b""
