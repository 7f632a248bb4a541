"""What the generators share."""

import functools
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import Contract, Limits, Secret, Task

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
    axes = dict.fromkeys(checks, "grounding") | {list(checks)[-1]: "correctness"}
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
        files={path: text.encode() for path, text in (files or {}).items()},
        limits=Limits(steps=15),
        contract=Contract(files=outputs, unchanged=list(files or ()), programs=programs),
        labels=parsed.model_dump(include={"capability", "domain", "tags"}),
        secret=Secret(
            grader=grade,
            reference=found,
            solution=_script(solution),
            wrong={"wrong": _script(wrong)},
            spoilers=SPOILERS,
            imports=imports(found),
            answers=answers(parsed, found),
        ),
    )


def _script(text: str) -> "functools.partial[None]":
    return functools.partial(solve, "set -euo pipefail\n" + textwrap.dedent(text))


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
