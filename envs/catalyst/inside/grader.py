"""A structure passes only if it meets every criterion. Each is also reported on its own."""

import os
import re
from typing import Any

from harness import Submission, Verdict

from ...common.inside import texts
from ...common.inside.errors import Unclear, Unreadable
from ...common.inside.files import read_path

ENERGY = 0.01  # eV by which a model energy may be off


def _structure(submission: Submission, passed_on: bool) -> Any:
    """From the answer's own text, or else from the one file of the agent's that it names."""
    from . import files

    def made(name: str) -> str:
        path = os.path.normpath(os.path.join(submission.workdir, name))
        if (inside := os.path.relpath(path, submission.workdir)) not in submission.files:
            raise Unclear("the answer is neither a structure nor a file made in the workspace")
        return inside

    answer = submission.answer or ""
    try:
        return files.parse(texts.block_in(answer))
    except files.Unfit as unfit:
        try:
            path = texts.item_in(answer, made, shape=r".+")
        except Unclear as unclear:
            raise (unclear if files.is_path(answer) else unfit) from None
    if passed_on:
        raise Unreadable("the next task cannot open a file, so the answer must be its text")
    return files.parse(read_path(submission, path))


def grade_structure(submission: Submission, wanted: dict[str, Any]) -> list[Verdict]:
    """One verdict on the whole structure, and one without weight for each criterion."""
    if not (submission.answer or "").strip():
        return [Verdict("structure", False, "there is no answer")]
    from . import criteria, files

    judge = criteria.of_bulk if wanted["kind"] == "bulk" else criteria.of_slab
    try:
        problems = judge(_structure(submission, wanted["passed_on"]), wanted)
    except (Unclear, Unreadable, files.Unfit) as error:
        return [Verdict("structure", False, f"it is refused: {error}")]
    failed = [name for name, problem in problems.items() if problem]
    reason = f"it fails on: {', '.join(failed)}" if failed else "it meets every criterion"
    parts = [
        Verdict(name, not one, one or "it is right", weight=0) for name, one in problems.items()
    ]
    return [Verdict("structure", not failed, reason), *parts]


def pairs_in(answer: str | None) -> list[tuple[str, float]]:
    """A ranking: [[site, energy], ...], or an object in that order."""
    pairs = texts.ranking_in(answer, "eV")
    return [(re.sub(r"[-_ ]", "", name.lower()), energy) for name, energy in pairs]


def grade_ranking(submission: Submission, wanted: dict[str, Any]) -> Verdict:
    """The answer must give each site once with its energy, lowest first."""
    try:
        given = pairs_in(submission.answer)
    except Unclear as error:
        return Verdict("ranking", False, str(error))
    if sorted(name for name, _ in given) != sorted(wanted["sites"]):
        return Verdict("ranking", False, "it must name each site once")
    from . import criteria

    energies = {name: energy for name, (_, energy) in criteria.model_energies(wanted).items()}
    if any(abs(energy - energies[name]) > ENERGY for name, energy in given):
        return Verdict("ranking", False, "an energy is wrong", energies)
    ranked = [energies[name] for name, _ in given]
    ordered = all(one <= min(ranked[index:]) + criteria.TIE for index, one in enumerate(ranked))
    return Verdict("ranking", ordered, f"the order is {'right' if ordered else 'wrong'}", energies)
