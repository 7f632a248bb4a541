"""What a run chooses, as against what a task is. Every way to start episodes makes one record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from harness.models.settings import Host, Judge
from harness.models.stored import StoredVerdicts
from harness.sandbox.images import recipes
from harness.sandbox.mounts import parse as parse_mounts
from harness.tasks import docstrings, hosted
from harness.tasks.task import Task

JudgeChoice = Judge | StoredVerdicts | Literal["skip"] | None

_GPU_MEMORY_MB = 8192  # of the host's, since CUDA's libraries are large
NO_JUDGE = "It needs a judge (llm_binary_judge): pass --llm-judge MODEL, or --skip-judged."
ONLY_JUDGED = "Only a judge (llm_binary_judge) can say if it is right: pass --llm-judge MODEL."
PARTIAL = "The score is partial: the criteria that need a judge were not graded."


@dataclass(frozen=True, kw_only=True)
class Options:
    """A run's choices. Its judge, tool model and verbosity come before a task's own, and the
    defaults, which environment variables give, come after."""

    sandbox: str = "auto"
    protocol: str | None = None  # the text protocol that the agent speaks
    judge: JudgeChoice = None
    host: Host | None = None  # the tool model
    verbosity: str | None = None
    mounts: Mapping[str, Path] = field(default_factory=dict)  # {path inside: on the host}
    gpus: bool = False  # for the tasks whose image can use one
    default_judge: JudgeChoice = None
    default_host: Host | None = None

    @classmethod
    def resolve(
        cls,
        *,
        sandbox: str = "auto",
        protocol: str | None = None,
        judge: Judge | str | None = None,
        host: Host | str | None = None,
        tool_verbosity: str | None = None,
        mounts: Sequence[str] = (),
        gpus: bool = False,
    ) -> Self:
        """From a user's arguments and the environment variables. Raises UsageError for bad ones."""
        named: Any = (
            Judge.configured(judge) if isinstance(judge, str) and judge != "skip" else judge
        )
        return cls(
            sandbox=sandbox,
            protocol=protocol,
            mounts=parse_mounts([mounts] if isinstance(mounts, str) else mounts),
            gpus=gpus,
            judge=named,
            host=Host.configured(host) if isinstance(host, str) else host,
            verbosity=tool_verbosity and docstrings.level(tool_verbosity),
            default_judge=None if judge else Judge.configured(),
            default_host=None if host else Host.configured(),
        )

    def for_task(self, task: Task) -> "Options":
        """The choices that hold for this task. It gets no model that it has no use for."""
        judge = self.judge or task.judge or self.default_judge
        host = self.host or task.host or self.default_host
        return Options(
            sandbox=self.sandbox,
            protocol=self.protocol,
            judge=judge if task.secret.judged else None,
            host=host if hosted.kits(task) else None,
            verbosity=self.verbosity or task.verbosity,
            mounts=self.mounts,
            gpus=self.gpus,
        )

    def instance(self, task: Task, seed: int | None = None) -> Task:
        """What is set up in a sandbox: this seed's instance, if any, with the run's choices."""
        if task.instance and seed is not None:
            own: Any = {name: getattr(task, name) for name in ("judge", "host", "verbosity")}
            task = replace(task.instance(seed), **own)
        task = _on_gpu(task) if self.gpus else task
        return replace(task, mounts={**task.mounts, **self.mounts}) if self.mounts else task

    def skip(self, task: Task) -> str | None:
        """Why the task cannot be played with these options, if that is known beforehand."""
        if task.skip or not (secret := task.secret).judged:
            return task.skip
        if not (judge := self.for_task(task).judge):
            return NO_JUDGE
        rest = secret.gradable_without_judge and (secret.grader or secret.host_grader)
        return ONLY_JUDGED if judge == "skip" and not rest else None

    def unofficial(self, task: Task) -> str | None:
        """Why the task's score cannot be compared with published ones, if it cannot."""
        own = self.for_task(task)
        reasons = [task.unofficial, PARTIAL if own.judge == "skip" else None]
        reasons += (kit.without_model for kit in hosted.kits(task) if not own.host)
        return " ".join(filter(None, reasons)) or None

    def stored(self) -> dict[str, Any]:
        """What a run keeps of these, and must be resumed with. It has no keys."""
        judge, host = self.judge or self.default_judge, self.host or self.default_host
        names = ("model", "temperature", "max_tokens")
        return {
            "judge": {k: getattr(judge, k) for k in names} if isinstance(judge, Judge) else judge,
            "host_model": host and host.model,
            "tool_verbosity": self.verbosity,
            "mount": [f"{path}:{inside}" for inside, path in sorted(self.mounts.items())] or None,
        }


def _on_gpu(task: Task) -> Task:
    if task.dockerfile or not (layer := recipes.gpu_layer(task.image)):
        return task
    limits = replace(task.limits, memory_mb=max(task.limits.memory_mb, _GPU_MEMORY_MB))
    return replace(task, dockerfile=layer, requires=[*task.requires, "gpu"], limits=limits)
