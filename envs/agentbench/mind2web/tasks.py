"""A task is one step. Official tasks are listed without reading the pages."""

import dataclasses
import functools
import itertools
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from harness import Env, Limits, Secret, Task
from harness.messages import say
from harness.tasks import data

from .. import supplied
from ..data import REVISIONS
from ..dialogue import call
from ..suite import OWN_PROMPTS
from . import demo, records
from .inside.game import Rounds, grade
from .protocol import PROMPT, Mind2webProtocol

STEPS = 100  # upstream takes the first hundred of either split
_FOLDERS = {"dev": "data_dev", "test": "data_std"}
_RANKS = "scores_all_data.pkl"
_DEMO = "A demonstration on pages and tasks of our own, and no part of AgentBench."
_NO_RANKS = f"Without {_RANKS}, the candidates are the right element and random wrong ones."
_NO_ANSWER = "The ranked candidates leave no right element to choose, so every agent scores 0."


def load(split: str) -> Iterator[Task]:
    """A task for each step. Official ones are skipped unless the user has supplied the pages."""
    if split == "demo":
        steps = (step for record in demo.records() for step in records.steps(record, None))
        for index, step in enumerate(steps):
            yield _with_step(_blank(split, index, {"stand_in": _DEMO}, _DEMO), step)
        return
    pages, ranks = _files(split)
    labels, unofficial = {"revision": REVISIONS["v0.2"]}, OWN_PROMPTS
    if pages and not ranks:
        labels["stand_in"], unofficial = _NO_RANKS, f"{OWN_PROMPTS} {_NO_RANKS}"
    source = Secret(state=supplied.fingerprint([*pages, *ranks]), solution=_solve)
    for index in range(STEPS):
        task = dataclasses.replace(_blank(split, index, labels, unofficial), secret=source)
        if pages:
            yield dataclasses.replace(task, instance=functools.partial(_open, task, index))
        else:
            yield dataclasses.replace(task, skip=_how_to_supply(split))


def _blank(split: str, index: int, labels: dict[str, str], unofficial: str) -> Task:
    return Task(
        id=f"mind2web-{split}-{index:03d}",
        prompt=PROMPT,
        image="mind2web",
        tools=[Rounds],
        bash=False,
        submit=False,
        limits=Limits(steps=10, output_bytes=200_000),
        protocols={Mind2webProtocol.name: Mind2webProtocol},
        labels={"split": split, "fixed": True, **labels},
        unofficial=unofficial,
    )


def _with_step(task: Task, step: records.Record) -> Task:
    reference = {key: step[key] for key in ("elements", "operation")}
    state = {key: step[key] for key in step.keys() - reference.keys()} | {"name": task.id}
    secret = Secret(grader=grade, reference=reference, state=state, solution=_solve, answers=())
    labels = {**task.labels, **({} if step["elements"] else {"broken": _NO_ANSWER})}
    return dataclasses.replace(task, secret=secret, labels=labels)


def _home() -> Path:
    return data.folder("agentbench") / "mind2web"


def _files(split: str) -> tuple[list[Path], list[Path]]:
    """The split's pages, and the ranks if they are there."""
    return sorted(_home().glob(f"{_FOLDERS[split]}/[!.]*.json")), list(_home().glob(_RANKS))


def _how_to_supply(split: str) -> str:
    return (
        f"It needs Mind2Web's {_FOLDERS[split]}/*.json and {_RANKS} in {_home()}. They are in "
        "/root/work/data of the image longinyu/agentbench-mind2web: use `docker create` and "
        "`docker cp`. `mind2web:demo` runs without."
    )


def _open(task: Task, index: int, seed: int) -> Task:
    """On the machine that runs the episode, which may keep its data and its cache elsewhere."""
    pages, ranks = _files(split := task.labels["split"])
    if not pages:
        return dataclasses.replace(task, skip=_how_to_supply(split))
    if supplied.fingerprint([*pages, *ranks]) != task.secret.state:
        return dataclasses.replace(task, skip=f"The files in {_home()} are not the run's.")
    build = functools.partial(_flatten, pages, ranks)
    path = supplied.cached(f"mind2web-{records.FORMAT}", [*pages, *ranks], build)
    with zipfile.ZipFile(path) as archive:
        if index >= (count := len(archive.namelist())):
            return dataclasses.replace(task, skip=f"{pages[0].parent} holds only {count} steps.")
        return _with_step(task, json.loads(archive.read(str(index))))


def _flatten(pages: list[Path], rank_files: list[Path], target: Path) -> None:
    def steps(ranks: records.Ranks | None) -> Iterator[records.Record]:
        for path in pages:
            with supplied.reading(path):
                for record in supplied.stream(path, list):
                    yield from records.steps(record, ranks)

    say(f"Reading {pages[0].parent}. This happens once.")
    ranks = None
    for path in rank_files:
        with supplied.reading(path):
            ranks = records.read_ranks(path)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, step in enumerate(itertools.islice(steps(ranks), STEPS)):
            archive.writestr(str(index), json.dumps(step))


def _solve(env: Env) -> None:
    """Choose the labelled element in every round that shows it."""
    secret = env.task.secret
    rounds = Rounds(secret.state, env.trajectory.seed)  # a twin, to tell which letter is which
    operation, _, value = secret.reference["operation"].partition(" ")
    while not env.trajectory.status:
        letters = zip("BCDEF", rounds.shown, strict=False)
        letter = next((one for one, node in letters if node in secret.reference["elements"]), "A")
        rounds.choose(letter)
        env.step(call("choose", letter=letter, operation=operation, value=value))
