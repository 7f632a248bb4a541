"""Task chains: a subtask runs after the tasks that it names, and is told their answers."""

import graphlib
import json
from collections.abc import Iterable, Mapping, Sequence

from harness.errors import UsageError
from harness.messages import suggest
from harness.tasks.task import Task

Inputs = Mapping[str, str | None]  # {an earlier task's id: what was submitted, right or wrong}


def depths(tasks: Iterable[Task]) -> dict[str, int]:
    """How many tasks come before each, on the longest path. A cycle is refused."""
    graph = {task.id: task.after for task in tasks}
    found: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(graph).static_order():
            found[name] = max((found[one] + 1 for one in graph.get(name, ())), default=0)
    except graphlib.CycleError as error:
        raise UsageError(
            f"These tasks wait for each other: {' -> '.join(error.args[1])}."
        ) from None
    return found


def completed(chosen: Sequence[Task], available: Iterable[Task]) -> list[Task]:
    """`chosen` and every task that they come after, in the order of `available`."""
    known = {task.id: task for task in available}
    wanted, todo = {task.id for task in chosen}, list(chosen)
    for task in todo:
        for name in task.after:
            if name not in known:
                hint = suggest(name, known)
                raise UsageError(f"{task.id} comes after {name}, which is not selected.{hint}")
            if name not in wanted:
                wanted.add(name)
                todo.append(known[name])
    return [task for name, task in known.items() if name in wanted]


def checked(task: Task, inputs: object) -> dict[str, str | None]:
    """Inputs that a caller gave."""
    if (
        not isinstance(inputs, Mapping)
        or set(inputs) != set(task.after)
        or not all(isinstance(answer, str | None) for answer in inputs.values())
    ):
        names = ", ".join(task.after) or "no task"
        raise UsageError(f"The inputs of {task.id} are the answers, as text or None, to {names}.")
    return {name: inputs[name] for name in task.after}


def describe(inputs: Inputs) -> str:
    """What follows the prompt. Quoted, so that an answer cannot pass for part of the task."""
    lines = [
        f"- {name}: {'no answer' if answer is None else json.dumps(answer, ensure_ascii=False)}"
        for name, answer in inputs.items()
    ]
    return "\n\nYour answers to the earlier tasks:\n" + "\n".join(lines) if lines else ""


class Memory:
    """The answers that one env has been given, for the subtasks that it plays next."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.answers: dict[str, tuple[int, str | None]] = {}  # {task: (seed, answer)}
        self._followers: dict[str, list[str]] = {}
        for task in tasks:
            for name in task.after:
                self._followers.setdefault(name, []).append(task.id)

    def keep(self, task: str, seed: int, answer: str | None) -> None:
        """Remembers a task's latest answer, if any task follows it."""
        if task in self._followers:
            self.answers[task] = seed, answer

    def forget(self, task: str) -> None:
        """A task is played again, so what followed from it belongs to another trial."""
        if self.answers.pop(task, None):
            for name in self._followers[task]:
                self.forget(name)

    def recall(self, task: Task, seed: int | None) -> tuple[int | None, dict[str, str | None]]:
        """The seed and the inputs. A chain has one seed, which may fix its instances."""
        for name in task.after:
            played = self.answers[name][0] if name in self.answers else None
            if played is None or seed not in (None, played):
                how = "" if played is None else f" with the seed {seed}"
                raise UsageError(
                    f"{task.id} comes after {name}: play that first{how}, or pass its answer in "
                    "the reset option 'inputs'."
                )
            seed = played
        return seed, {name: self.answers[name][1] for name in task.after}
