"""The agent interface, and how `--agent` finds one."""

import asyncio
import functools
import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from harness import keys
from harness.errors import HarnessError, UsageError
from harness.messages import one_line, suggest
from harness.runs import agent_inputs, fingerprint
from harness.sandbox import stopwatch
from harness.sandbox.withholding import Mounts
from harness.tasks import catalog

if TYPE_CHECKING:
    from harness.models.model import Model
    from harness.trajectory import Trajectory


@dataclass(frozen=True)
class Context:
    """Which episode an agent is playing."""

    task: str
    trial: int
    _earlier: "Callable[[], list[Trajectory]]" = field(default=list, repr=False)

    @property
    def earlier(self) -> "list[Trajectory]":
        """The task's earlier trials. Reading this waits for any that are still running."""
        with stopwatch.waiting():
            return self._earlier()


class Agent(Protocol):
    """Each episode gets a new instance. With `needs_model = True`, the model is checked first."""

    def run(self, env: Any, model: "Model", context: Context) -> object:
        """Call `env.reset()`, then `env.step` until the episode ends. Returning ends it too."""


@dataclass(frozen=True)
class AgentSource:
    """A loaded agent: `make` gives a new instance for each episode."""

    make: "functools.partial[Agent]"
    identity: dict[str, Any]  # a run resumes only with an equal one
    needs_model: bool = False
    code: Callable[[], Mapping[str, str]] = dict  # gives digests of what it is made of
    inputs: Mapping[str, str] = field(default_factory=dict)  # as `Trajectory.agent_inputs`

    @property
    def in_sandbox(self) -> bool:
        """Whether it is a program that runs in the sandbox, or is given one to wrap."""
        given = [self.make.func, *self.make.keywords.values()]
        return any(hasattr(one, "sandbox_mounts") for one in given)


def run(agent: Agent, env: Any, model: Any, context: Context) -> None:
    """An agent may be async."""
    stopwatch.agent_packages.add(type(agent).__module__.partition(".")[0])
    if inspect.iscoroutine(result := agent.run(env, model, context)):
        asyncio.run(result)


def load(name: str, arguments: Mapping[str, Any] | None = None) -> AgentSource:
    """`name` is an entry point of `harness.agents`, `file.py:Class`, `module:Class`,
    `cmd:COMMAND` or `sandbox:COMMAND`."""
    arguments = dict(arguments or {})
    if name.partition(":")[0] == "cmd":
        return _command(name.partition(":")[2], arguments)
    if name.partition(":")[0] == "sandbox":
        return _in_sandbox(name.partition(":")[2], arguments)
    known = sorted(entry_points(group="harness.agents").names - {"cmd", "sandbox"})
    identity: dict[str, Any] = {"name": name, "arguments": keys.public(arguments)}
    files: dict[str, str] = {}
    if name in known:
        kind = catalog.plugin("harness.agents", name)
        if version := getattr(kind, "version", None):
            identity["version"] = version
    elif ":" in name:
        with agent_inputs.watched() as files:
            kind = _import(*name.rsplit(":", 1))
        source = Path(inspect.getfile(kind)).read_bytes()
        identity |= {"name": kind.__name__, "source": hashlib.sha256(source).hexdigest()[:16]}
    else:
        raise UsageError(
            f"Unknown agent {name!r}: choose from {', '.join(known)}, or give file.py:Class, "
            f"module:Class, cmd:COMMAND or sandbox:COMMAND.{suggest(name, known)}"
        )
    make = functools.partial(kind, **arguments)
    with agent_inputs.watched() as more:
        check(name, make)
    code = functools.partial(_code, make)  # not yet, as an agent may load another in each episode
    return AgentSource(make, identity, getattr(kind, "needs_model", False), code, files | more)


def _code(make: "functools.partial[Agent]") -> dict[str, str]:
    """With that of the agents that it wraps."""
    agents = _with_wrapped(make())
    return {k: v for one in agents for k, v in fingerprint.of_module(type(one)).items()}


def _with_wrapped(agent: Agent) -> list[Any]:
    parts = getattr(agent, "__dict__", {}).values()
    return [agent, *(part for part in parts if hasattr(type(part), "run"))]


def sandbox_mounts(agent: Agent) -> Mounts:
    """The files that an agent needs in the sandbox, or that one needs which it wraps."""
    needy = (one for one in _with_wrapped(agent) if hasattr(type(one), "sandbox_mounts"))
    return tuple(dict(mount for one in needy for mount in one.sandbox_mounts()).items())


def check(name: str, make: "functools.partial[Agent]") -> None:
    """Makes one instance, and raises UsageError unless it has a fitting `run`."""
    try:
        inspect.signature(make().run).bind("env", "model", "context")
    except HarnessError:
        raise
    except Exception as error:
        cause = one_line(keys.scrub(str(error), make.keywords))
        raise UsageError(
            f"{name} must take its arguments and have run(env, model, context): {cause}"
        ) from None


def _command(command: str, arguments: Mapping[str, Any]) -> AgentSource:
    if arguments:
        raise UsageError("A cmd: agent takes no --agent-arg: put its arguments in the command.")
    kind = catalog.plugin("harness.agents", "cmd")
    return AgentSource(functools.partial(kind, command), kind(command).identity())


def _in_sandbox(command: str, arguments: Mapping[str, Any]) -> AgentSource:
    make = functools.partial(catalog.plugin("harness.agents", "sandbox"), command, **arguments)
    check("sandbox:", make)
    digest = hashlib.sha256(command.encode()).hexdigest()[:16]  # a key can hide in any word
    identity = {"name": f"sandbox:{make().name}", "arguments": keys.public(arguments)}
    return AgentSource(make, identity | {"command": digest})


def _import(place: str, name: str) -> Any:
    path = Path(place)
    if path.suffix == ".py" and not path.is_file():
        raise UsageError(f"The agent's file {place} does not exist.")
    # As under `python file.py` or `python -m`, but last, so that nothing installed is shadowed.
    sys.path.append(str(path.parent.resolve() if path.suffix == ".py" else Path.cwd()))
    try:
        if spec := importlib.util.spec_from_file_location(f"harness_agent_{path.stem}", path):
            assert spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(place)
    except Exception as error:
        raise UsageError(
            one_line(f"{place} does not load: {type(error).__name__}: {error}")
        ) from None
    if not inspect.isclass(kind := getattr(module, name, None)):
        raise UsageError(f"{place} has no class {name!r}.{suggest(name, vars(module))}")
    return kind
