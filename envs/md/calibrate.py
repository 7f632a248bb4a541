"""Remake references.json: `python -m harness.envs.md.calibrate [PROBLEM...]`.

The oracle runs once for each seed, and the grader's own code measures each dump.
"""

import json
import sys
from typing import Any

import harness

from . import oracle
from .inside import grader
from .inside.problem import Problem
from .problems import PROBLEMS
from .references import FORMAT, PATH

SEEDS = range(1, 17)  # the oracle's own seed is not among them


def measure(problem: Problem, seed: int) -> dict[str, float]:
    """One seed's `answer`, and what the grader finds in its dump."""
    reference: dict[str, Any] = {"problem": problem._asdict(), "expected": {}}
    secret = harness.Secret(grader=grader.observe, reference=reference)
    limits = harness.Limits(command_seconds=900)
    task = harness.Task(id="md", prompt="", image="simulation", limits=limits, secret=secret)
    with harness.make(task) as env:
        env.reset()
        oracle.solve(problem, env, seed)
        played = env.trajectory
    assert played.score
    if not (verdict := played.score.criteria[0]).passed:
        raise SystemExit(f"{verdict.reason}\n{played.steps[0].observation}")
    found = {"answer": float(played.answer or ""), **verdict.evidence}
    return {name: float(f"{value:.7g}") for name, value in found.items()}


def main(names: list[str]) -> None:
    """Run these problems, or all, with every seed, and store what was measured."""
    if unknown := set(names) - PROBLEMS.keys():
        raise SystemExit(f"No problem {min(unknown)!r}: choose from {', '.join(PROBLEMS)}.")
    for name in names or PROBLEMS:
        rows = []
        for seed in SEEDS:
            rows.append(measure(PROBLEMS[name], seed))
            print(name, seed, rows[-1], file=sys.stderr)
        entry: dict[str, Any] = {"problem": PROBLEMS[name]._asdict(), "seeds": list(SEEDS)}
        entry["measured"] = {key: [row[key] for row in rows] for key in rows[0]}
        known = json.loads(PATH.read_text())["problems"] if PATH.exists() else {}
        lines = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in (known | {name: entry}).items()]
        PATH.write_text(f'{{"format": {FORMAT}, "problems": {{\n' + ",\n".join(lines) + "\n}}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
