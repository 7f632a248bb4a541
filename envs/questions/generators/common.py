"""What the generators share."""

import functools
import math
import random
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import Contract, Limits, Secret, Task
from harness.tasks.task import Solution

from .. import schema
from ..criteria import answers, criteria
from ..inside.grader import grade, imports
from ..spoilers import SPOILERS
from ..tasks import solve

Vector = Sequence[float]


def check(verify: str, value: Any) -> dict[str, Any]:
    """A criterion: a verifier's name and its reference value."""
    return {"verify": verify, "value": value}


def number_in(filename: str, key: str, value: float, tolerance: float) -> dict[str, Any]:
    """The criterion that a JSON file has this number under `key`."""
    rule = {"key": key, "expected": value, "tolerance": tolerance}
    return check("answer_json_numeric", {"filename": filename, "checks": [rule]})


def question(
    name: str,
    capability: str,
    prompt: str,
    *,
    checks: Mapping[str, dict[str, Any]],
    solution: str,
    wrong: str,
    files: Mapping[str, str] | None = None,
    outputs: Sequence[str] = (),
    programs: Sequence[str] = (),
    image: str = "vasp",
) -> Task:
    """A task with a written question's verifiers. `solution` and `wrong` are bash scripts.

    It scores 1 if every check passes, and else 0. A policy in training would learn to collect any
    part that can be copied or guessed.
    """
    return checked(
        name,
        capability,
        prompt,
        checks=checks,
        vetoes=list(checks)[:-1],
        solution=_script(solution),
        wrong={"wrong": _script(wrong)},
        files=files or {},
        contract=Contract(files=outputs, unchanged=list(files or ()), programs=programs),
        image=image,
    )


def checked(
    name: str,
    capability: str,
    prompt: str,
    *,
    checks: Mapping[str, dict[str, Any]],
    solution: Solution,
    wrong: Mapping[str, Solution],
    files: Mapping[str, str],
    contract: Contract,
    vetoes: Sequence[str] = (),
    image: str = "vasp",
) -> Task:
    """A task whose checks earn equal shares, but for the `vetoes`, which must all pass."""
    axes = dict.fromkeys(checks, "correctness") | dict.fromkeys(vetoes, "grounding")
    document = {
        "id": f"generated_{name}",
        "capability": capability,
        "domain": "agnostic",
        "tags": ["generated"],
        "human_prompt_seed": " ".join(prompt.split()),
        "reference_answers": [{"key": key, "value": one["value"]} for key, one in checks.items()],
        "scoring_checklist": [
            {"id": key, "verify": one["verify"], "axis": axes[key]} for key, one in checks.items()
        ],
    }
    parsed = schema.parse(document)
    found = criteria(parsed, Path(__file__).parent)
    return Task(
        id=parsed.id,
        env="questions",
        prompt=parsed.human_prompt_seed,
        image=image,
        files={path: content.encode() for path, content in files.items()},
        limits=Limits(steps=15),
        contract=contract,
        labels=parsed.model_dump(include={"capability", "domain", "tags"}),
        secret=Secret(
            grader=grade,
            reference=found,
            solution=solution,
            wrong=wrong,
            spoilers=SPOILERS,
            imports=imports(found),
            answers=answers(parsed, found),
        ),
    )


def _script(script: str) -> "functools.partial[None]":
    return functools.partial(solve, "set -euo pipefail\n" + textwrap.dedent(script))


def worded(rng: random.Random, passages: Iterable[Sequence[str]]) -> str:
    """One phrasing of each passage, as one paragraph."""
    return " ".join(" ".join(rng.choice(phrasings) for phrasings in passages).split())


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    """Even on a logarithmic scale, so that no guess is within a few per cent of many draws."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def signed(rng: random.Random, low: float, high: float) -> float:
    """A number of either sign, whose size lies in the range."""
    return rng.choice((-1, 1)) * rng.uniform(low, high)


def labels(rng: random.Random, stem: str, count: int) -> list[str]:
    """Distinct names, such as cell_17, in order."""
    return [f"{stem}_{number}" for number in sorted(rng.sample(range(10, 100), count))]


def text(header: str, rows: Iterable[str]) -> str:
    """A file of these lines."""
    return "\n".join([header, *rows, ""])


def poscar(cell: Sequence[Vector], sites: Sequence[tuple[str, Vector]]) -> str:
    """The species in the order that they first come. Positions are fractional."""
    species = list(dict.fromkeys(symbol for symbol, _ in sites))
    blocks = [[place for symbol, place in sites if symbol == one] for one in species]
    rows = [" ".join(f"{x:.8f}" for x in row) for block in (cell, *blocks) for row in block]
    counts = " ".join(str(len(block)) for block in blocks)
    return "\n".join(
        ["generated", "1.0", *rows[:3], " ".join(species), counts, "Direct", *rows[3:], ""]
    )


def box(a: float, b: float, c: float) -> list[Vector]:
    """The vectors of a rectangular cell."""
    return [(a, 0, 0), (0, b, 0), (0, 0, c)]
