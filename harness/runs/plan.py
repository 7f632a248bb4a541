"""From what a user asks for to a run with its store, for the command line and for Python alike."""

import contextlib
import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.models.model import Model
from harness.models.settings import Host, Judge
from harness.runs import conditions, rows, runner
from harness.runs.agent import AgentSource
from harness.runs.cluster import Cluster
from harness.runs.run import Run
from harness.runs.store import Store
from harness.scoring.judge import Choice
from harness.tasks import catalog, chains, docstrings
from harness.tasks.task import Task, content_hash


@dataclass(frozen=True, kw_only=True)
class Plan:
    tasks: Sequence[Task]
    selectors: Sequence[str]
    agent: AgentSource
    model: Model
    settings: Mapping[str, Any]  # what else the run must be resumed with
    sandbox: str
    trials: int
    seed: int
    protocol: str | None
    max_cost: float | None
    out: Path | None
    ray: str | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[Run]:
        """Whatever is wrong shows here, before a folder is made or an episode is paid for."""
        if self.max_cost is not None and not 0 < self.max_cost < math.inf:
            raise UsageError(f"--max-cost must be dollars above 0, not {self.max_cost}.")
        tasks = chains.completed(self.tasks, self.tasks)
        for task in tasks if self.protocol else ():
            catalog.protocol_of([task], self.protocol or "")
        hashes = {task.id: content_hash(task) for task in tasks}
        identity, sandbox, cluster = self.agent.identity, self.sandbox, None
        with contextlib.ExitStack() as held:
            if self.ray:
                cluster = held.enter_context(Cluster(self.ray, sandbox, self.agent, hashes))
            else:
                sandbox = runner.prepare(tasks, sandbox)
            store = held.enter_context(
                Store(self.out or new_folder(identity["name"]), write=True, check=True)
            )
            fixed: dict[str, Any] = {"agent": identity, "model": self.model.name}
            fixed |= {"protocol": self.protocol, "seed": self.seed, **self.settings}
            portable = [catalog.portable(one) for one in self.selectors]
            given = {"": conditions.of_player(self.agent, self.model)}
            given |= conditions.of_tasks(tasks, self.seed, self.protocol, store.folder)
            topics = {task.id: rows.topics(task.env, task.labels) for task in tasks}
            store.plan(fixed, portable, hashes, self.trials, given, topics)
            how = self.trials, self.seed, self.protocol, self.max_cost, cluster
            yield Run(tasks, self.agent, self.model, store, sandbox, *how)


def grading(judge: Choice | str, host: Host | None, verbosity: str | None) -> dict[str, Any]:
    """These choices as a run stores them: without keys."""
    fields = ("model", "temperature", "max_tokens")
    return {
        "judge": {k: getattr(judge, k) for k in fields} if isinstance(judge, Judge) else judge,
        "host_model": host and host.model,
        "tool_verbosity": verbosity and docstrings.level(verbosity),
    }


def new_folder(agent: str) -> Path:
    try:
        Path("runs").mkdir(exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime(f"%Y%m%d-%H%M%S-{agent}-"), dir="runs")
    except OSError as error:
        raise UsageError(f"Cannot make a run folder here ({error}): pass --out.") from None
    return Path("runs", Path(made).name)
