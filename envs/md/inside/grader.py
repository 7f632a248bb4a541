"""The answer must be right, and must follow from a dump of the simulation that was asked for."""

from typing import Any

from harness import Submission, Verdict

from ...common.inside import numbers
from ...common.inside.errors import Unclear, Unreadable
from ...common.inside.files import read_path
from .problem import DUMP, Problem

UNITS = {"diffusion": "m^2/s", "expansion": "K^-1", "glass": "K", "surface": "J/m^2"}
# Relative. That of dynamics is far below the spread between runs, so that a guess will not do.
AGREEMENT = {"diffusion": 2e-4, "expansion": 2e-4, "glass": 2e-4, "surface": 0.01}


def number_in(answer: str | None, unit: str) -> float | None:
    """The one number that the answer commits to, in `unit`. It may name that unit, or another."""
    try:
        return numbers.number_in(answer, unit)
    except Unclear:
        return None


def observe(submission: Submission, reference: dict[str, Any]) -> Verdict:
    """Whether the dump is of the simulation that was asked for. The evidence is what it gives."""
    try:
        text = read_path(submission, DUMP)
    except Unreadable as error:
        return Verdict("simulation", False, str(error), axis="grounding")
    # These load numpy, which an episode with no dump can do without.
    from ...common.inside.lammps_dump import Unfit
    from . import measure

    problem = Problem(**reference["problem"])
    try:
        found = (measure.slab if problem.kind == "surface" else measure.run)(text, problem)
    except Unfit as error:
        return Verdict("simulation", False, f"{DUMP} is refused: {error}", axis="grounding")
    for name, (mean, tolerance) in reference["expected"].items():
        if name != "value" and not abs(found[name] - mean) <= tolerance:
            reason = f"its mean {name} is not that of the system asked for"
            return Verdict("simulation", False, reason, found, axis="grounding")
    return Verdict("simulation", True, "it is the one asked for", found, axis="grounding")


def grade(submission: Submission, reference: dict[str, Any]) -> list[Verdict]:
    """Check the value, the simulation, the analysis, and last that LAMMPS wrote the dump."""
    kind = reference["problem"]["kind"]
    answer = number_in(submission.answer, UNITS[kind])
    if answer is None:
        return [Verdict("value", False, f"the answer is not one number, in {UNITS[kind]}")]
    mean, tolerance = reference["expected"]["value"]
    right = abs(answer - mean) <= tolerance
    evidence = {"answer": answer, "expected": mean, "tolerance": tolerance}
    simulation = observe(submission, reference)
    verdicts = [Verdict("value", right, f"it is {'right' if right else 'wrong'}", evidence)]
    if not simulation.score:
        return [*verdicts, simulation]
    own = [simulation.evidence[name] for name in ("whole", "value") if name in simulation.evidence]
    follows = any(abs(answer - one) <= AGREEMENT[kind] * abs(answer) for one in own)
    reason = f"the answer {'follows' if follows else 'does not follow'} from {DUMP}"
    verdicts += [simulation, Verdict("analysis", follows, reason, own[0], axis="grounding")]
    if right and follows:  # or the score is 0 already, and this costs as much as the run did
        verdicts.append(_provenance(submission, Problem(**reference["problem"])))
    return verdicts


def _provenance(submission: Submission, problem: Problem) -> Verdict:
    from .provenance import problem_with

    why = problem_with(submission, read_path(submission, DUMP), problem)
    reason = f"the frames of {DUMP} are refused: {why}" if why else f"LAMMPS wrote {DUMP}"
    return Verdict("provenance", not why, reason, axis="grounding")
