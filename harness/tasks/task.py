"""A task: the public half that the agent meets, and the secret half that it never does."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal, cast

from harness.errors import UsageError
from harness.models.settings import Host, Judge
from harness.sandbox.base import Container, Spec
from harness.sandbox.images import packages
from harness.sandbox.images.foreign import Build
from harness.tasks import docstrings
from harness.tasks.grading import Submission, Verdict
from harness.tasks.tools import Tool, Toolkit, members
from harness.trajectory import Trajectory

Solution = Callable[[Any], None]  # plays an episode in the `harness.Env` that it is given
Grader = Callable[[Submission, Any], float | Verdict | Sequence[Verdict]]
# Takes the path and bytes of a file that the oracle wrote, and returns them made wrong, or None.
Spoiler = Callable[["Task", str, bytes], bytes | None]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """At `steps`, `seconds`, `cpu_seconds` or `tokens`, the episode is truncated and graded."""

    steps: int = 30
    seconds: float = 1800  # the agent's time in all, less waits for a model or a processor
    cpu_seconds: float | None = None  # of all that runs in the sandbox, background jobs too
    tokens: int | None = None  # prompt and completion tokens of the policy's calls
    command_seconds: float = 120  # one tool call
    grading_seconds: float = 120
    setup_seconds: float = 300  # one setup script or service
    output_bytes: int = 16_000  # one observation
    memory_mb: int = 2048
    disk_mb: int = 2048
    processes: int = 256
    cpus: int = 1

    def __post_init__(self) -> None:
        least = {"memory_mb": 64, "processes": 8, "output_bytes": 100}
        for name, value in vars(self).items():
            if value is not None and not 0 < value < 1e9:
                raise UsageError(f"The limit {name} must be above 0 and below 1e9, not {value}.")
            if value is not None and value < least.get(name, 0):
                raise UsageError(f"The limit {name} must be at least {least[name]}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What the task demands of the run itself. Paths are exact, and relative to the workdir."""

    files: Sequence[str] = ()  # must exist, as regular files that are not empty
    unchanged: Sequence[str] = ()
    no_stray_files: bool = False  # nothing new but `files` and what `allow` matches
    allow: Sequence[str] = ()
    programs: Sequence[str] = ()  # must have run and succeeded: names on PATH, or paths
    exit_codes: Mapping[str, Sequence[int]] | None = None  # what success is, where not just 0

    def __post_init__(self) -> None:
        for name in ("files", "unchanged", "allow", "programs"):
            if isinstance(getattr(self, name), str):
                raise UsageError(f"The contract's {name} must be a list, not one string.")
        for path in (*self.files, *self.unchanged):
            _check_relative(path)
        for name, codes in (self.exit_codes or {}).items():
            if name not in self.programs:
                raise UsageError(f"The contract has exit_codes for {name}, but no such program.")
            if not (isinstance(codes, Sequence) and codes and all(c in range(256) for c in codes)):
                raise UsageError(f"The exit_codes of {name} must be a list of numbers up to 255.")


@dataclass(frozen=True, kw_only=True)
class Service:
    """A server that runs as root from before the setup until grading ends. All are bash scripts."""

    start: str  # stays in the foreground
    ready: str = "true"  # tried until it succeeds
    snapshot: str = ""  # before a fork: write the state to files ("true" if there is none)
    restore: str = ""  # in a fork, once the service is ready again


@dataclass(frozen=True, kw_only=True)
class Judged:
    """A criterion that an LLM judge passes or fails. Files that its texts name are shown first."""

    name: str
    criterion: str
    notes: str = ""  # for the judge alone, such as a reference answer
    axis: Literal["correctness", "grounding", "efficiency"] = "correctness"
    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One part of a task, which is graded when the agent submits or runs out of `seconds`.

    The first stage's prompt, files and setup are the task's own.
    """

    name: str
    prompt: str = ""
    files: Mapping[str, bytes | Path] = field(default_factory=dict)
    setup: Sequence[str] = ()
    seconds: float | None = None
    # {a criterion: the least measure, or else score, with which the episode goes on}
    least: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Collect:
    """A script that writes some state to files, once the agent has stopped."""

    script: str
    container: str = ""  # one of the task's `containers`; else it runs in the sandbox, as root
    user: str | None = None  # in that container
    seconds: float = 60


@dataclass(frozen=True, kw_only=True)
class Carried:
    """A file or a folder for a grader that runs apart. It arrives at the same path."""

    path: str
    container: str = ""
    exclude: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Handover:
    """What happens between the agent's turn and the grader."""

    collect: Sequence[Collect] = ()
    apart: "Task | None" = None  # the grader runs in a fresh sandbox of this task
    carry: Sequence[Carried] = ()


@dataclass(frozen=True, kw_only=True)
class Secret:
    """How a task is graded, solved and verified. The agent sees none of it."""

    grader: Grader | None = None  # runs in the sandbox; without one, the tools' rewards are summed
    reference: Any = None  # for the grader; it goes in after the agent's processes have ended
    # For a check that needs an outside service: it runs on the host, and gets `reference` too.
    host_grader: Callable[[Trajectory, Any], Sequence[Verdict]] | None = None
    judged: Sequence[Judged] = ()
    gradable_without_judge: bool = True  # whether the other criteria can say that it is right
    state: Any = None  # for each Toolkit; it stays in memory that the agent cannot read
    solution: Solution | None = None  # what the oracle does after `reset`
    # {name: a plausible mistake}. `harness verify` wants each to score below the oracle.
    wrong: Mapping[str, Solution] = field(default_factory=dict)
    spoilers: Mapping[str, Spoiler] = field(default_factory=dict)  # likewise, for spoilt files
    exempt: Sequence[str] = ()  # the cheats and spoilers that are right answers to this task
    imports: Sequence[str] = ()  # libraries for the grader to load while the agent works
    folders: Sequence[Path] = ()  # host folders with secrets, which no sandbox may show
    # For `harness verify`: what the agent must find out, as text or (low, high). None stands for
    # the oracle's answer. Then the least that the oracle scores, and the most that a cheat may.
    answers: Sequence[str | tuple[float, float]] | None = None
    floor: float = 1.0
    ceiling: float = 0.0
    handovers: Sequence[Handover] = ()  # one for each stage

    def __post_init__(self) -> None:
        if self.reference is not None and not (self.grader or self.host_grader):
            raise UsageError("A Secret with a reference needs a grader to compare it with.")


@dataclass(frozen=True, kw_only=True)
class Task:
    """One problem for an agent. Only `id` and `prompt` must be given.

    The agent may see all but `secret`. A field of the wrong kind, or a path outside the workspace,
    raises UsageError. docs/reference/tasks.md describes each field.
    """

    id: str
    prompt: str
    env: str = "custom"
    image: str = "shell"
    dockerfile: Path | None = None
    build: Build | None = None  # in place of both, and of `workdir`: someone else's image
    containers: Sequence[Container] = ()  # beside the sandbox, in the order in which they start
    pip: Sequence[str] = ()  # packages from PyPI, and from Debian, to install on top of the image
    apt: Sequence[str] = ()
    files: Mapping[str, bytes | Path] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)  # {path inside: on the host}
    services: Sequence[Service] = ()
    setup: Sequence[str] = ()
    shell_setup: str = ""
    tools: Sequence[Tool | type[Toolkit]] = ()
    bash: bool = True
    submit: bool = True
    verbosity: str = "brief"  # how much of the tools' docstrings the agent is shown
    after: Sequence[str] = ()  # the tasks whose answers it is told
    stages: Sequence[Stage] = ()
    stage_score: Literal["mean", "final"] = "mean"  # over the stages that were graded
    background: bool = False  # the agent's processes are paused for the grader, and not ended
    limits: Limits = Limits()
    contract: Contract = Contract()
    requires: Sequence[str] = ()
    root: bool = False
    # The commands, packages and paths that a root agent is to change. None: as the oracle does.
    deliverables: Sequence[str] | None = None
    workdir: str = "/workspace"
    formula: Literal["product", "penalty"] = "product"
    protocols: Mapping[str, type] = field(default_factory=dict)  # TextProtocol classes by name
    labels: Mapping[str, Any] = field(default_factory=dict)
    # These two and `verbosity` are the task's own. What a run chooses is in its Options.
    judge: Judge | Literal["skip"] | None = None  # who rules on `secret.judged`
    host: Host | None = None  # the model that its Hosted toolkits consult
    unofficial: str | None = None
    skip: str | None = None
    instance: "Callable[[int], Task] | None" = None
    secret: Secret = field(default=Secret(), repr=False)

    def __post_init__(self) -> None:
        docstrings.level(self.verbosity)
        for name in ("setup", "requires", "after", "deliverables", "pip", "apt"):
            if isinstance(getattr(self, name), str):
                raise UsageError(f"The {name} of {self.id} must be a list, not one string.")
        if not isinstance(self.shell_setup, str):
            raise UsageError(f"The shell_setup of {self.id} must be one string.")
        for name, kind in (("limits", Limits), ("contract", Contract), ("secret", Secret)):
            if not isinstance(getattr(self, name), kind):
                raise UsageError(f"The {name} of {self.id} must be a harness.{kind.__name__}.")
        for path, source in self.files.items():
            _check_relative(path)
            if not isinstance(source, bytes | Path):
                raise UsageError(f"The file {path} of {self.id} must be bytes or a pathlib.Path.")
        _check_tools(self)
        packages.checked(self.pip, self.apt)
        if self.build and (self.dockerfile or self.pip or self.apt):
            raise UsageError(f"{self.id} has a build, so it takes no dockerfile and no packages.")
        contract = self.contract
        if self.workdir == "/" and (
            contract.files or contract.unchanged or contract.no_stray_files
        ):
            raise UsageError(f"{self.id} has a contract on files, so its workdir cannot be /.")


def _check_tools(task: Task) -> None:
    state = task.secret.state if isinstance(task.secret.state, dict) else {}
    for item in task.tools:
        if isinstance(item, type) and issubclass(item, Toolkit):
            hidden = _hidden_in(cast(type, item))
        elif isinstance(item, Tool):
            hidden = item.hidden
        else:
            raise UsageError(f"{item!r} in {task.id} is neither a @tool nor a Toolkit class.")
        for name in set(hidden) - state.keys():
            raise UsageError(
                f"{item.__name__} hides {name}, so the Secret.state of {task.id} must be a dict "
                "with that key."
            )


@functools.cache  # tasks are made by the thousand
def _hidden_in(kit: Any) -> tuple[str, ...]:
    return tuple(name for one in members(kit) for name in one.hidden)


def _check_relative(path: str) -> None:
    pure = PurePosixPath(path)
    if pure.is_absolute() or ".." in pure.parts or str(pure) != path or not pure.parts:
        raise UsageError(f"{path!r} must be a plain path inside the workspace.")


def spec_of(task: Task) -> Spec:
    """The sandbox that a task needs. Tasks with equal specs can share a pool's spares."""
    limits = task.limits
    return Spec(
        image=task.image,
        dockerfile=task.dockerfile,
        packages=packages.checked(task.pip, task.apt),
        root=task.root,
        network="network" in task.requires,
        gpu="gpu" in task.requires,
        mounts=tuple(sorted(task.mounts.items())),
        workdir="" if task.build else task.workdir,
        memory_mb=limits.memory_mb,
        disk_mb=limits.disk_mb,
        processes=limits.processes,
        cpus=limits.cpus,
        hidden=tuple(task.secret.folders),
        build=task.build,
        containers=tuple(task.containers),
    )


def tool_tasks(task: Task) -> dict[str, Task]:
    """For each tool with a sandbox of its own, that sandbox as a task. It holds just the tool."""
    return {
        one.__name__: Task(
            id=task.id,
            prompt="",
            image=own.image or task.image,
            dockerfile=Path(own.dockerfile)
            if own.dockerfile
            else (None if own.image else task.dockerfile),
            pip=() if own.image or own.dockerfile else task.pip,
            apt=() if own.image or own.dockerfile else task.apt,
            mounts=task.mounts,
            tools=[one],
            limits=replace(task.limits, memory_mb=own.memory_mb or task.limits.memory_mb),
            requires=["gpu"] * own.gpu,
            secret=Secret(
                state={name: task.secret.state[name] for name in one.hidden},
                folders=task.secret.folders,
            ),
        )
        for one in task.tools
        if isinstance(one, Tool) and (own := one.own_sandbox)
    }
