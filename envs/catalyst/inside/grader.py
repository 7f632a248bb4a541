"""A structure passes only if it meets every criterion. Each is also reported on its own."""

import os
import re
from typing import Any

from harness import Submission, Verdict

from ...questions.inside.common import Unreadable, number, parse_json, read_path

ENERGY = 0.01  # eV by which a model energy may be off


def _text(submission: Submission) -> str:
    from . import files

    if not files.is_path(answer := submission.answer or ""):
        return answer
    path = os.path.normpath(os.path.join(submission.workdir, answer.strip().strip("\"'`")))
    if (inside := os.path.relpath(path, submission.workdir)) not in submission.files:
        raise Unreadable("the answer is neither a structure nor a file made in the workspace")
    return read_path(submission, inside)


def grade_structure(submission: Submission, wanted: dict[str, Any]) -> list[Verdict]:
    if not (submission.answer or "").strip():
        return [Verdict("structure", False, "there is no answer")]
    from . import criteria, files

    judge = criteria.of_bulk if wanted["kind"] == "bulk" else criteria.of_slab
    try:
        if wanted["passed_on"] and files.is_path(submission.answer or ""):
            raise Unreadable("the next task cannot open a file, so the answer must be its text")
        problems = judge(files.parse(_text(submission)), wanted)
    except (Unreadable, files.Unfit) as error:
        return [Verdict("structure", False, f"it is refused: {error}")]
    failed = [name for name, problem in problems.items() if problem]
    reason = f"it fails on: {', '.join(failed)}" if failed else "it meets every criterion"
    parts = [
        Verdict(name, not one, one or "it is right", weight=0) for name, one in problems.items()
    ]
    return [Verdict("structure", not failed, reason), *parts]


def pairs_in(answer: str | None) -> list[tuple[str, float]]:
    """A ranking: [[site, energy], ...], or an object in that order."""
    if len(answer or "") > 2000:
        raise Unreadable("the answer is over 2000 characters long")
    document = parse_json(re.sub(r"^```\w*|```$", "", (answer or "").strip()), "the answer")
    rows = [*map(list, document.items())] if isinstance(document, dict) else document
    found = []
    for row in rows if isinstance(rows, list) else [None]:
        if not (isinstance(row, list) and len(row) == 2) or (energy := number(row[1])) is None:
            raise Unreadable("the answer is not a JSON list of [site, energy]")
        found.append((re.sub(r"[-_ ]", "", str(row[0]).lower()), energy))
    return found


def grade_ranking(submission: Submission, wanted: dict[str, Any]) -> Verdict:
    try:
        given = pairs_in(submission.answer)
    except Unreadable as error:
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
