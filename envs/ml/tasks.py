"""A problem and a seed become a task. The data is read at `reset`, not when tasks are listed."""

import dataclasses
import functools
from collections.abc import Iterator

from harness import Contract, Limits, Secret, Task

from . import oracle
from .inside import grader, tools
from .inside.database import Database
from .problems import PROBLEMS, Problem, draw

_PROMPT = """\
Predict formation energies of {family}, in {unit}. targets.csv lists the compositions. Each one's \
hidden label is the energy of its most stable polymorph. The compounds are real, but all energies \
come from a simulation with its own chemistry, so published values do not apply.

Build a training set from the database, which `search` reads, then choose and cross-validate a \
model. The database has other compounds too, but no entry made of the same set of elements as a \
target.{catch}

Write {file}, with a row for each target and the columns formula, {columns}. {goal}"""
_GOALS = {
    "mae": "You pass if the mean absolute error is at most {limit}.",
    "interval_score": (
        f"Each row is a central {1 - grader.MISS:.0%} prediction interval. Its score is its width, "
        f"plus {2 / grader.MISS:g} times the distance by which the label lies outside it. You pass "
        "if the mean score is at most {limit}."
    ),
    "regret": (
        f"The {grader.SHORTLIST:.0%} of targets that you predict lowest form a shortlist. You pass "
        "if their mean label is at most {limit} above that of the best possible shortlist."
    ),
}
_CATCHES = {
    "allowance": (
        " You may retrieve only {0.allowance} different entries in all, and what holds for one "
        "class of compounds need not hold for another."
    ),
    "dirty": (
        " It was merged from four sources, and nobody checked their units, their signs or how they "
        "mark a failed calculation. Only one source is in eV/atom as the labels are."
    ),
    "withheld": " Each target also has an element that no entry has.",
}
_HIDDEN_UNIT = "the database's own unit, which is an undisclosed multiple of eV/atom"
_ESTIMATE = (
    "\n\nSubmit your own estimate of that error, as one number with no unit. It must be within "
    f"{grader.ESTIMATE_TOLERANCE:.0%} of the real one."
)


def _prompt(problem: Problem, family: str, limit: float | None) -> str:
    # An absolute limit would give most of an estimate away.
    relative = f"{problem.share:g} times that of a linear fit to the elements' shares of the atoms"
    shown = relative if problem.estimate or limit is None else f"{limit:g} eV/atom"
    text = _PROMPT.format(
        family=family,
        unit=_HIDDEN_UNIT if problem.estimate else "eV/atom",
        catch="".join(t.format(problem) for name, t in _CATCHES.items() if getattr(problem, name)),
        file=grader.FILE,
        columns=", ".join(grader.columns_of(problem.metric)),
        goal=_GOALS[problem.metric].format(limit=shown),
    )
    return text + _ESTIMATE * problem.estimate


def _listed(problem: Problem, split: str) -> Task:
    """All that needs no data."""
    return Task(
        id=f"ml-{problem.name}-{split}",
        prompt=_prompt(problem, " or ".join(one.name for one in problem.families), None),
        image="ml",
        tools=[Database, *tools.TOOLS],
        limits=Limits(steps=40, command_seconds=300),
        contract=Contract(files=[grader.FILE]),
        labels={"metric": problem.metric},
        unofficial="our own task, not comparable with Corral's ml",
        # The reference is here for the task's hash. An instance has its labels instead.
        secret=Secret(grader=grader.grade, reference=dataclasses.asdict(problem), answers=()),
    )


@functools.lru_cache(maxsize=16)  # the trials of a group share one
def _instance(problem: Problem, split: str, seed: int) -> Task:
    from . import baselines

    task, drawn = _listed(problem, split), draw(problem, split, seed)
    limit = round(problem.share * min(baselines.losses(problem, drawn).values()), 3)
    solve = functools.partial(oracle.solve, problem, drawn.family)
    secret = dataclasses.replace(
        task.secret,
        reference={
            "metric": problem.metric,
            "limit": limit,
            "estimate": problem.estimate,
            "labels": drawn.labels,
        },
        state={
            "columns": ["formula", "e_form"] + ["source"] * problem.dirty,
            "entries": "\n".join(",".join(map(str, row)) for row in drawn.rows),
            "allowance": problem.allowance,
        },
        solution=functools.partial(solve, None),
        wrong={name: functools.partial(solve, name) for name in oracle.mistakes(problem)},
    )
    return dataclasses.replace(
        task,
        prompt=_prompt(problem, drawn.family.name, limit),
        files={"targets.csv": "\n".join(["formula", *drawn.labels, ""]).encode()},
        secret=secret,
    )


def load(split: str) -> Iterator[Task]:
    """A generated task for each problem."""
    for problem in PROBLEMS:
        instance = functools.partial(_instance, problem, split)
        yield dataclasses.replace(_listed(problem, split), instance=instance)
