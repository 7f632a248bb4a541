"""Every target is computed here, from the hidden structure."""

import json
import re
from collections.abc import Callable
from typing import Any

from harness import Submission, Verdict

from . import chemistry, masses

MAX_FRAGMENTS, MIN_FRAGMENT_ATOMS, MIN_COVER = 3, 3, 0.8
_MAX_ANSWER = 2000


def _json(text: str, kind: type, example: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise ValueError(f"it is not JSON of the form {example}")
    return value


def _number(text: str, target: float) -> bool:
    if not re.fullmatch(r"[0-9]{1,3}(\.0+)?", text):
        raise ValueError("it is not one whole number alone")
    return float(text) == target


def _counts(text: str, target: dict[str, int]) -> bool:
    given = _json(text, dict, '{"name": count}')
    counts = {name.lower(): count for name, count in given.items()}
    wanted = {name.lower(): count for name, count in target.items()}
    if len(counts) < len(given) or counts.keys() - wanted.keys():
        raise ValueError(f"its keys must be {', '.join(target)}")
    if any(type(count) not in (int, float) for count in counts.values()):
        raise ValueError("each count must be a number")
    return dict.fromkeys(wanted, 0) | counts == wanted


def _fragments(text: str, molecule: Any) -> bool:
    given = _json(text, list, '["SMILES", ...]')
    if not 0 < len(given) <= MAX_FRAGMENTS or not all(isinstance(one, str) for one in given):
        raise ValueError(f"it must list from 1 to {MAX_FRAGMENTS} SMILES")
    fragments = [chemistry.read(one) for one in given]
    sizes = [one.GetNumAtoms() for one in fragments]
    if min(sizes) < MIN_FRAGMENT_ATOMS:
        raise ValueError(f"a fragment has under {MIN_FRAGMENT_ATOMS} heavy atoms")
    covered = sum(sizes) / molecule.GetNumAtoms()
    return covered >= MIN_COVER and chemistry.fit(molecule, fragments)


# {step: (the target of a molecule, whether an answer meets it)}
STEPS: dict[str, tuple[Callable[[Any], Any], Callable[[str, Any], bool]]] = {
    "formula": (chemistry.composition, lambda text, target: masses.read_formula(text) == target),
    "unsaturation": (lambda one: masses.unsaturation(chemistry.composition(one)), _number),
    "carbon_environments": (chemistry.carbon_environments, _number),
    "proton_environments": (chemistry.proton_environments, _number),
    "hydrogens": (chemistry.hydrogens, _counts),
    "carbon_kinds": (chemistry.carbon_kinds, _counts),
    "fragments": (lambda one: one, _fragments),
    "structure": (lambda one: one, lambda text, one: chemistry.same(chemistry.read(text), one)),
}


def _bare(answer: str) -> str:
    """Without the quotes or the code fence that a model may put around it."""
    text = answer.strip()
    if fenced := re.fullmatch(r"```(?:[a-z]*\r?\n)?(.*)```", text, re.DOTALL):
        text = fenced[1]
    return text.strip().strip("`'\"").strip()


def judge(step: str, answer: str | None, smiles: str) -> Verdict:
    target_of, meets = STEPS[step]
    target = target_of(molecule := chemistry.read(smiles))
    # Whoever plays a chain sees each step's score, so only the last may name the molecule.
    evidence = smiles if step == "structure" else None if target is molecule else target
    evidence = None if evidence is None else {"expected": evidence}
    if not answer or len(answer) > _MAX_ANSWER:
        return Verdict(step, False, "the answer is missing or far too long", evidence)
    try:
        right = meets(_bare(answer), target)
    except ValueError as error:
        return Verdict(step, False, f"the answer cannot be read: {error}", evidence)
    return Verdict(step, right, f"the answer is {'right' if right else 'wrong'}", evidence)


def grade(submission: Submission, reference: Any) -> Verdict:
    return judge(reference["step"], submission.answer, reference["smiles"])
