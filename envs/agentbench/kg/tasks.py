"""Turn the official questions into tasks."""

import dataclasses
import functools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from harness import Env, Limits, Secret, Task
from harness.tasks import data

from ..suite import OWN_PROMPTS, labels, reading
from . import standin
from .endpoint import VARIABLE, Freebase, check_server
from .inside.tools import GraphTools, grade
from .ontology import DATASET
from .protocol import PARAMETERS, ROUNDS, KgProtocol
from .standin import Call

_STAND_IN = f"The graph is a small invented one: set {VARIABLE} to use Freebase."
_HOW = (
    "Answer from Freebase, starting at these entities. The tools store sets in variables (#0, #1 "
    "and so on) and tell you only their types. Submit the variable that holds the answer."
)
_FAULTS: dict[str, dict[str, tuple[int, ...]]] = {
    "Its solution starts from a class, as if that were an entity.": {
        "dev": (17,),
        "test": (41, 73),
    },
    "Its solution intersects unequal types, which the text protocol refuses.": {
        "dev": (14,),
        "test": (7, 9, 38, 126, 143),
    },
    "Its solution needs an attribute that the text protocol never lists.": {"test": (22, 50, 62)},
    "Its answer is its own entity, which the text protocol's queries leave out.": {
        "test": (107, 148)
    },
    "An entity's id starts with g., which the text protocol refuses.": {"test": (54, 88, 116)},
    "An entity's name holds a comma or a bracket, so the text protocol cannot take it.": {
        "dev": (11, 12, 15),
        "test": (14, 15, 76, 78, 94, 119, 128, 142),
    },
}


def load(split: str) -> Iterator[Task]:
    """A task for each official question of the split."""
    path = data.folder(DATASET) / ("dev.json" if split == "dev" else "std.json")
    endpoint = os.environ.get(VARIABLE, "").strip()
    with reading(path):
        for index, record in enumerate(json.loads(path.read_bytes())):
            yield _task(split, index, record, endpoint)


def _task(split: str, index: int, record: dict[str, Any], endpoint: str) -> Task:
    entities = record["entities"]
    calls = [re.split(r"[(,]\s*", action.removesuffix(")")) for action in record["actions"]]
    answers = sorted({answer["answer_argument"] for answer in record["answer"]})
    broken = next((why for why, where in _FAULTS.items() if index in where.get(split, ())), None)
    usable = not endpoint or re.match(r"(?i)https?://[\w\[]", endpoint)
    stand_in = None if endpoint else _STAND_IN
    task = Task(
        id=f"kg-{split}-{index:03d}",
        prompt=f"Question: {record['question']}\nEntities: [{', '.join(entities)}]\n\n{_HOW}",
        image="kg",
        tools=[Freebase if endpoint else GraphTools],
        bash=False,
        submit=False,
        limits=Limits(steps=ROUNDS, seconds=3600, output_bytes=100_000),
        protocols={KgProtocol.name: KgProtocol},
        labels=labels(split, broken=broken, stand_in=stand_in, source=record["source"]),
        unofficial=stand_in or OWN_PROMPTS,
        skip=None if usable else f"{VARIABLE} must start with http:// or https://.",
        secret=Secret(
            grader=grade,
            host_grader=check_server if endpoint else None,
            reference=answers,
            state={"entities": entities, "answers": answers, "calls": calls, "endpoint": endpoint},
            solution=functools.partial(_solve, calls, entities),
        ),
    )
    if endpoint:
        return task
    return dataclasses.replace(task, instance=functools.partial(_with_graph, task))


def _with_graph(task: Task, seed: int) -> Task:
    """The gold calls stay behind: the sandbox gets only the graph that they lead through."""
    question = task.secret.state
    state = {key: question[key] for key in ("entities", "answers")} | standin.build(question, seed)
    return dataclasses.replace(task, secret=dataclasses.replace(task.secret, state=state))


def _solve(calls: list[Call], entities: dict[str, str], env: Env) -> None:
    """The gold calls, with the entities' names, since an agent is not told their ids."""
    names, last = {id_: name for name, id_ in entities.items()}, ""
    for tool, *values in calls:
        arguments = {k: names.get(v, v) for k, v in zip(PARAMETERS[tool], values, strict=True)}
        last = env.step({"tool": tool, "args": arguments})[0]
        if env.trajectory.steps[-1].failed:
            return
    env.step({"tool": "submit", "args": {"answer": last.split()[1].rstrip(",")}})
