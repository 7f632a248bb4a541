"""From what a user asks for to a run with its store, for the command line and for Python alike."""

import contextlib
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.models.model import Model
from harness.runs import conditions, rows, runner, seeds
from harness.runs.agent import AgentSource
from harness.runs.cluster import Cluster
from harness.runs.run import Run
from harness.runs.seeds import Seeds
from harness.runs.store import Store
from harness.tasks import catalog, chains
from harness.tasks.hashing import content_hash
from harness.tasks.options import Options
from harness.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that defines a run. Without `out`, it gets a new folder under runs/."""

    tasks: Sequence[Task]
    selectors: Sequence[str]
    agent: AgentSource
    model: Model
    options: Options
    trials: int
    seed: int
    max_cost: float | None
    out: Path | None
    ray: str | Cluster | None = None  # an address, or a connection that runs share
    seeds: Seeds = ()  # of the generated tasks, in place of `seed`

    def size(self) -> int:
        """How many episodes it asks for."""
        chosen = seeds.by_task(self.tasks, self.seeds)
        return self.trials * sum(len(chosen.get(task.id, [self.seed])) for task in self.tasks)

    @contextlib.contextmanager
    def open(self) -> Iterator[Run]:
        """Whatever is wrong shows here, before a folder is made or an episode is paid for."""
        if self.max_cost is not None and not 0 < self.max_cost < math.inf:
            raise UsageError(f"--max-cost must be dollars above 0, not {self.max_cost}.")
        if self.max_cost is not None and self.agent.identity["name"].startswith("cmd:"):
            raise UsageError(
                "--max-cost cannot be kept, as a cmd: agent's model calls are not seen: run it "
                "with sandbox:COMMAND."
            )
        tasks = chains.completed(self.tasks, self.tasks)
        chosen = seeds.by_task(tasks, self.seeds)
        options, identity, cluster = self.options, self.agent.identity, None
        for task in tasks if options.protocol else ():
            catalog.protocol_of([task], options.protocol or "")
        hashes = {task.id: content_hash(task) for task in tasks}
        with contextlib.ExitStack() as held:
            if ray := self.ray:
                joined = held.enter_context(Cluster(ray)) if isinstance(ray, str) else ray
                cluster = joined.for_run(options, self.agent, hashes)
            else:
                options = runner.prepare(tasks, options)
            store = held.enter_context(
                Store(self.out or new_folder(identity["name"]), write=True, check=True)
            )
            fixed: dict[str, Any] = {"agent": identity, "model": self.model.name}
            fixed |= {"protocol": options.protocol, "seed": self.seed, **options.stored()}
            portable = [catalog.portable(one) for one in self.selectors]
            given = {"": conditions.of_player(self.agent, self.model)}
            given |= conditions.of_tasks(tasks, self.seed, options, store.folder)
            conditions.add_played(given, tasks, store.scored() if chosen else ())
            topics = {task.id: rows.topics(task.env, task.labels) for task in tasks}
            store.plan(fixed, portable, hashes, self.trials, given, topics, chosen)
            how = self.trials, self.seed, self.max_cost, cluster, chosen
            yield Run(tasks, self.agent, self.model, store, options, *how)


def new_folder(agent: str) -> Path:
    """Makes an empty folder under ./runs, named for the time and the agent."""
    try:
        Path("runs").mkdir(exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime(f"%Y%m%d-%H%M%S-{agent}-"), dir="runs")
    except OSError as error:
        raise UsageError(f"Cannot make a run folder here ({error}): pass --out.") from None
    return Path("runs", Path(made).name)
