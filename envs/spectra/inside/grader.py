"""Every target is computed here, from the hidden structure."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from harness import Submission, Verdict

from ...common.inside import notation, numbers, texts
from . import chemistry, masses

MAX_FRAGMENTS, MIN_FRAGMENT_ATOMS, MIN_COVER = 3, 3, 0.8


def _number(text: str, target: float) -> bool:
    return numbers.number_in(text) == target


def _formula(text: str, target: Counter[str]) -> bool:
    def read(part: str) -> Counter[str]:
        return masses.read_formula(part.replace("_", ""))

    # In a sentence, NMR and H2 are no formulas of an organic compound.
    return texts.item_in(notation.plain(text), read, shape=r"(?=.*C)(?=.*\d)\w+") == target


def _structure(text: str, molecule: Any) -> bool:
    given = texts.item_in(text, chemistry.read, shape=r"\S{3,}", same=chemistry.same)
    return chemistry.same(given, molecule)


def _counts(text: str, target: dict[str, int]) -> bool:
    given = texts.document_in(text, dict)
    counts = {name.lower(): texts.value_in(count) for name, count in given.items()}
    wanted = {name.lower(): count for name, count in target.items()}
    if len(counts) < len(given) or counts.keys() - wanted.keys():
        raise ValueError(f"its keys must be {', '.join(target)}")
    return dict.fromkeys(wanted, 0) | counts == wanted


def _fragments(text: str, molecule: Any) -> bool:
    given = texts.document_in(text, list)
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
    "formula": (chemistry.composition, _formula),
    "unsaturation": (lambda one: masses.unsaturation(chemistry.composition(one)), _number),
    "carbon_environments": (chemistry.carbon_environments, _number),
    "proton_environments": (chemistry.proton_environments, _number),
    "hydrogens": (chemistry.hydrogens, _counts),
    "carbon_kinds": (chemistry.carbon_kinds, _counts),
    "fragments": (lambda one: one, _fragments),
    "structure": (lambda one: one, _structure),
}


def judge(step: str, answer: str | None, smiles: str) -> Verdict:
    """The verdict on an answer to one of STEPS, for the molecule with this SMILES."""
    target_of, meets = STEPS[step]
    target = target_of(molecule := chemistry.read(smiles))
    # Whoever plays a chain sees each step's score, so only the last may name the molecule.
    evidence = smiles if step == "structure" else None if target is molecule else target
    evidence = None if evidence is None else {"expected": evidence}
    if not answer:
        return Verdict(step, False, "the answer is missing", evidence)
    try:
        right = meets(answer, target)
    except ValueError as error:
        return Verdict(step, False, f"the answer cannot be read: {error}", evidence)
    return Verdict(step, right, f"the answer is {'right' if right else 'wrong'}", evidence)


def grade(submission: Submission, reference: Any) -> Verdict:
    """The verdict on the episode's answer, for the reference's step and molecule."""
    return judge(reference["step"], submission.answer, reference["smiles"])
