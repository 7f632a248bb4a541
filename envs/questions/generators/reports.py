"""Questions that ask for a file of numbers, and give credit for each part of it."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness import Contract, Limits, Secret, Task

from ..spoilers import SPOILERS
from .common import worded
from .inside import closeness
from .oracles import Edit, Oracle

_OBJECTS = (
    "Write `{filename}`, a JSON object with these keys:",
    "Put your results in `{filename}`, as one JSON object:",
    "Hand in `{filename}`. It is a JSON object that holds:",
)
_TABLES = (
    "Write `{filename}`, with a header, a row for each {key} and these columns:",
    "Collect the results in `{filename}`, one row per {key}, under these column names:",
    "Hand in the table `{filename}`. Each {key} gets a row, and the columns are:",
)
_STEMS = ("results", "report", "summary", "findings")


class Field(NamedTuple):
    """A key or column of a report. Without a tolerance it must be exact."""

    meaning: str
    tolerance: float = 0
    relative: bool = False

    def __str__(self) -> str:
        slack = f"{100 * self.tolerance:g}%" if self.relative else f"{self.tolerance:g}"
        return f"{self.meaning}, to within {slack}" if self.tolerance else self.meaning


def percent(meaning: str, tolerance: float) -> Field:
    """A field whose tolerance is a percentage of its value."""
    return Field(meaning, tolerance / 100, relative=True)


class Report(NamedTuple):
    """What a generator drew. docs/environments/generated.md says how to write one."""

    wording: Sequence[Sequence[str]]  # the prompt's passages, each in several phrasings
    files: Mapping[str, str]
    fields: Mapping[str, Field]
    truth: Mapping[str, Any]  # {field: value}, or for a table {row: {field: value}}
    mistakes: Mapping[str, Edit]
    given: Mapping[str, Any] = {}  # values for the wording, which are the solver's arguments too
    told: Mapping[str, Any] = {}  # values for the wording that the solver does not need
    key: str = ""  # makes it a table: its first field, which names the rows
    together: Sequence[str] = ()  # fields that are one part, as one of them could be guessed

    def task(self, rng: random.Random, name: str, capability: str, domain: str) -> Task:
        """The task `generated_NAME`, whose oracle is the solver of that name."""
        filename = f"{rng.choice(_STEMS)}.{'csv' if self.key else 'json'}"
        oracle = Oracle(name, self.given, filename, self.key)
        tolerances = {field: one[1:] for field, one in self.fields.items()}
        reference = {"filename": filename, "key": self.key, "tolerances": tolerances}
        story = worded(rng, self.wording).format(**self.given, **self.told)
        return Task(
            id=f"generated_{name}",
            env="questions",
            prompt=f"{story}\n\n{self._form(rng, filename)}",
            image="vasp",
            files={path: text.encode() for path, text in self.files.items()},
            limits=Limits(steps=15),
            contract=Contract(files=[filename], unchanged=list(self.files)),
            labels={"capability": capability, "domain": domain, "tags": ["generated"]},
            secret=Secret(
                grader=closeness.grade,
                reference=reference | {"parts": self._parts()},
                solution=oracle,
                wrong=oracle.mistaken(self.mistakes),
                spoilers=SPOILERS,
                answers=(),  # among thousands of numbers, some match an answer by chance
            ),
        )

    def _parts(self) -> dict[str, Any]:
        if self.key:
            return dict(self.truth)
        groups = [self.together, *([one] for one in self.fields if one not in self.together)]
        return {
            " and ".join(group): {field: self.truth[field] for field in group}
            for group in filter(None, groups)
        }

    def _form(self, rng: random.Random, filename: str) -> str:
        opening = rng.choice(_TABLES if self.key else _OBJECTS)
        lines = "".join(f"- `{field}`: {one}\n" for field, one in self.fields.items())
        rule = "Each key earns an equal share of the score."
        if self.key:
            rule = "Each row earns an equal share of the score, and is as good as its worst value."
        elif self.together:
            joined = " and ".join(f"`{one}`" for one in self.together)
            rule = f"Each key earns an equal share of the score, but {joined} count as one."
        return (
            f"{opening.format(filename=filename, key=self.key)}\n{lines}\n{rule} A number's "
            f"credit falls to nothing at {closeness.REACH} times its tolerance."
        )
