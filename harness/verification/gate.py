"""`harness.verify`: the gate, from Python."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

from harness.episodes.factory import Choices, Selector, options_of, tasks_of
from harness.errors import UsageError
from harness.verification import verify as checks


@dataclass(frozen=True)
class Verification:
    """What the gate found. It is true if every task is ok."""

    tasks: list[dict[str, Any]]  # for each task and seed, as `harness verify --json` gives them

    @property
    def ok(self) -> bool:
        """Whether every task is ok at every seed."""
        return all(row["ok"] for row in self.tasks)

    @property
    def problems(self) -> list[str]:
        """A line for each problem, which names its task and seed."""
        rows = self.tasks
        return [f"{r['task']}, seed {r['seed']}: {one}" for r in rows for one in r["problems"]]

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        names = {row["task"] for row in self.tasks}
        good = names - {row["task"] for row in self.tasks if not row["ok"]}
        return "\n".join([*self.problems, f"{len(good)} of {len(names)} tasks are ok."])


def verify(
    tasks: Selector,
    *,
    seeds: Iterable[int] | None = None,
    sandbox: str = "auto",
    workers: int | None = None,
    **choices: Unpack[Choices],
) -> Verification:
    """Do what `harness verify` does: the oracle must pass, and every cheat must fail.

    A weak task is a result, and raises nothing. By default the seeds are 0 to 2 for a generated
    task, and 0 for any other.
    """
    chosen = None if seeds is None else list(dict.fromkeys(seeds))
    if chosen is not None and not (chosen and all(type(s) is int and s >= 0 for s in chosen)):
        raise UsageError("seeds must be one or more whole numbers, from 0 up.")
    if workers is not None and not 1 <= workers <= 1024:
        raise UsageError(f"workers must be from 1 to 1024, not {workers}.")
    options = options_of(sandbox, None, choices)
    document = checks.verify(tasks_of(tasks), options, workers, lambda rows, _: rows, chosen)
    return Verification(document["tasks"])
