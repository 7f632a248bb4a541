"""Find the official games, and turn them into tasks."""

import contextlib
import dataclasses
import functools
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import Limits, Secret, Task, UsageError
from harness.tasks import data

from ..data import ALFWORLD_GAMES, REVISIONS
from ..suite import OWN_PROMPTS
from .inside.game import Household
from .inside.grader import grade
from .oracle import solve
from .protocol import FAMILIES, PROMPT, AlfworldProtocol

_FETCH = "run `harness data fetch agentbench/alfworld`"
_PARTS = ("pddl_domain", "grammar", "pddl_problem")  # a release's `walkthrough` stays behind


def load(split: str) -> Iterator[Task]:
    """A task for each official game of the split."""
    top = data.folder("agentbench") / "alfworld"
    listing = top / ("standard.json" if split == "test" else "dev.json")
    try:
        games = [game for family in json.loads(listing.read_bytes()).values() for game in family]
        families = [next(name for name in FAMILIES if f"/{name}" in game) for game in games]
    except (ValueError, TypeError, AttributeError, StopIteration) as error:
        raise UsageError(f"{listing} is not a list of games ({error!r}): {_FETCH}.") from None
    stored = _walkthroughs(top / "walkthroughs.json")
    with _games(top) as read:
        for index, (game, family) in enumerate(zip(games, families, strict=True)):
            task = Task(
                id=f"alfworld-{split}-{index:03d}",
                prompt=PROMPT,
                image="alfworld",
                tools=[Household],
                bash=False,
                submit=False,
                limits=Limits(steps=AlfworldProtocol.rounds),
                protocols={AlfworldProtocol.name: AlfworldProtocol},
                labels={"split": split, "revision": REVISIONS["v0.2"], "family": family},
                unofficial=OWN_PROMPTS,
            )
            yield _with_game(task, game, read, stored.get(game, []))


def _with_game(task: Task, path: str, read: Callable[[str], bytes], stored: list[str]) -> Task:
    try:
        game = json.loads(read(path))
        state = {part: game[part] + "" for part in _PARTS}  # a TypeError unless it is text
    except FileNotFoundError as error:
        reason = f"It needs {error.filename}: {_FETCH}, or set ALFWORLD_DATA to your games' folder."
        return dataclasses.replace(task, skip=reason)
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        reason = f"{path} is not an ALFWorld game ({error!r}): download it again."
        return dataclasses.replace(task, skip=reason)
    grammar = "move" if '"move {o} to {r}"' in state["grammar"] else "put"
    goal = " ".join(state["pddl_problem"].lower().partition("(:goal")[2].split())
    solution = functools.partial(solve, stored)
    secret = Secret(grader=grade, reference=goal, state=state, solution=solution, answers=())
    return dataclasses.replace(task, labels={**task.labels, "grammar": grammar}, secret=secret)


@contextlib.contextmanager
def _games(top: Path) -> Iterator[Callable[[str], bytes]]:
    """Reads from ALFWORLD_DATA alone if that is set; else loose files, or the release's zip."""
    own, archive = os.environ.get("ALFWORLD_DATA"), top / ALFWORLD_GAMES.path.partition("/")[2]
    folder = Path(own).expanduser() if own else top
    with contextlib.ExitStack() as stack:

        @functools.cache
        def members() -> tuple[zipfile.ZipFile, dict[str, str]]:
            opened = stack.enter_context(zipfile.ZipFile(archive))
            return opened, {name.partition("valid_unseen/")[2]: name for name in opened.namelist()}

        def read(path: str) -> bytes:
            if own or (folder / path).exists() or not archive.exists():
                return (folder / path).read_bytes()
            opened, names = members()
            return opened.read(names[path.partition("valid_unseen/")[2]])

        yield read


def _walkthroughs(path: Path) -> dict[str, Any]:
    try:
        return {one["game"]: one["actions"] for one in json.loads(path.read_bytes())}
    except (OSError, ValueError, LookupError, TypeError):  # the oracle can do without
        return {}
