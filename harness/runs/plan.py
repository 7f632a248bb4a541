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
from harness.runs.database import FILE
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

    def preview(self) -> dict[str, int]:
        """How many `episodes` it asks for, how many are `left`, and how many `others` `out` has.

        It refuses a folder as `open` does, but writes nothing and starts no sandbox.
        """
        tasks, chosen, hashes = self._checked()
        own = {task.id: set(chosen.get(task.id, [self.seed])) for task in tasks}
        size, scored = self.trials * sum(map(len, own.values())), set()
        if self.out and (self.out / FILE).exists():
            with Store(self.out, check=True) as store:
                fixed, given = self._experiment(tasks, self.options, store, bool(chosen))
                store.refuse_other(fixed, hashes, given)
                scored = store.scored()
        done = sum(seed in own.get(task, ()) and n < self.trials for task, seed, n in scored)
        return {"episodes": size, "left": size - done, "others": len(scored) - done}

    @contextlib.contextmanager
    def open(self) -> Iterator[Run]:
        """Whatever is wrong shows here, before a folder is made or an episode is paid for."""
        tasks, chosen, hashes = self._checked()
        options, cluster = self.options, None
        with contextlib.ExitStack() as held:
            if ray := self.ray:
                joined = held.enter_context(Cluster(ray)) if isinstance(ray, str) else ray
                cluster = joined.for_run(options, self.agent, hashes)
            else:
                options = runner.prepare(tasks, options)
            folder = self.out or new_folder(self.agent.identity["name"])
            store = held.enter_context(Store(folder, write=True, check=True))
            fixed, given = self._experiment(tasks, options, store, bool(chosen))
            portable = [catalog.portable(one) for one in self.selectors]
            topics = {task.id: rows.topics(task.env, task.labels) for task in tasks}
            store.plan(fixed, portable, hashes, self.trials, given, topics, chosen)
            how = self.trials, self.seed, self.max_cost, cluster, chosen
            yield Run(tasks, self.agent, self.model, store, options, *how)

    def _checked(self) -> tuple[list[Task], dict[str, list[int]], dict[str, str]]:
        """The tasks, their seeds and their hashes."""
        if self.max_cost is not None and not 0 < self.max_cost < math.inf:
            raise UsageError(f"--max-cost must be dollars above 0, not {self.max_cost}.")
        if self.max_cost is not None and self.agent.identity["name"].startswith("cmd:"):
            raise UsageError(
                "--max-cost cannot be kept, as a cmd: agent's model calls are not seen: run it "
                "with sandbox:COMMAND."
            )
        tasks = chains.completed(self.tasks, self.tasks)
        chosen = seeds.by_task(tasks, self.seeds)
        for task in tasks if self.options.protocol else ():
            catalog.protocol_of([task], self.options.protocol or "")
        return tasks, chosen, {task.id: content_hash(task) for task in tasks}

    def _experiment(
        self, tasks: Sequence[Task], options: Options, store: Store, seeded: bool
    ) -> tuple[dict[str, Any], dict[str, conditions.Conditions]]:
        """The settings and the conditions that a folder must have, to be resumed."""
        fixed: dict[str, Any] = {"agent": self.agent.identity, "model": self.model.name}
        fixed |= {"protocol": options.protocol, "seed": self.seed, **options.stored()}
        given = {"": conditions.of_player(self.agent, self.model)}
        given |= conditions.of_tasks(tasks, self.seed, options, store.folder)
        conditions.add_played(given, tasks, store.scored() if seeded else ())
        return fixed, given


def new_folder(agent: str) -> Path:
    """Makes an empty folder under ./runs, named for the time and the agent."""
    try:
        Path("runs").mkdir(exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime(f"%Y%m%d-%H%M%S-{agent}-"), dir="runs")
    except OSError as error:
        raise UsageError(f"Cannot make a run folder here ({error}): pass --out.") from None
    return Path("runs", Path(made).name)
