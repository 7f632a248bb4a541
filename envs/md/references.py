"""Reference values and their tolerances, from the runs that calibrate.py has stored."""

import functools
import json
import statistics
from pathlib import Path
from typing import Any

from .inside.problem import Problem
from .problems import PROBLEMS

PATH, FORMAT = Path(__file__).with_name("references.json"), 1
# The windows only tell one system from another: the grader checks how a run was made and analysed.
# So they are wide enough that chance does not take a faultless run out of them.
DEVIATIONS = 9
_LEAST = {"value": 0.01, "volume": 0.005, "energy": 0.002, "force": 0.02}  # relative tolerances


@functools.cache
def stored() -> dict[str, Any]:
    """{problem's name: its definition, its seeds and what each run gave}."""
    return dict(json.loads(PATH.read_text())["problems"])


def expected(name: str, problem: Problem) -> dict[str, tuple[float, float]]:
    """{quantity: (mean, tolerance)}. `problem` is the named one, or that one scaled."""
    factors, found = _factors(PROBLEMS[name], problem), {}
    for quantity, values in stored()[name]["measured"].items():
        if quantity in _LEAST:
            mean = statistics.fmean(values)
            tolerance = max(DEVIATIONS * statistics.stdev(values), _LEAST[quantity] * abs(mean))
            found[quantity] = mean * factors[quantity], tolerance * factors[quantity]
    return found


def _factors(base: Problem, problem: Problem) -> dict[str, float]:
    """The law of corresponding states, which is exact for a Lennard-Jones system."""
    if base.potential:
        return dict.fromkeys(_LEAST, 1.0)
    energy, length = problem.epsilon / base.epsilon, problem.sigma / base.sigma
    value = {
        "diffusion": length**2 * base.timestep / problem.timestep,
        "expansion": 1 / energy,
        "glass": energy,
        "surface": energy / length**2,
    }[base.kind]
    return {"value": value, "volume": length**3, "energy": energy, "force": energy / length}
