"""Hold a structure's atoms against what its own file says of them."""

import math
from collections import Counter

from pymatgen.core import Composition, Element, Structure

_TOLERANCE = 0.01  # of an atom in a formula unit, as occupancies are rounded


class Contradicted(ValueError):
    """The atoms can be read, and are not the crystal that their file describes."""

    def __init__(self, about: str, problem: str, structure: Structure) -> None:
        super().__init__(f"its atoms contradict its own {about}: {problem}")
        self.about, self.structure = about, structure


def is_element(symbol: str) -> bool:
    """True for an element's symbol, and for D and T."""
    return symbol in ("D", "T") or bool(Element.is_valid_symbol(symbol))


def counts_in(formula: object) -> Counter[str]:
    """Empty for what is no formula, such as CIF's "?"."""
    if not isinstance(formula, str):
        return Counter()
    # Some programs write capitals alone, such as NA1 CL1.
    for spelling in (formula, formula.title()) if formula.isupper() else (formula,):
        try:
            counts = _counts(Composition(spelling))
        except (ValueError, TypeError, LookupError):
            continue
        if all(map(is_element, counts)) or not formula.isupper():
            return counts
    return Counter()


def _counts(composition: Composition) -> Counter[str]:
    counts: Counter[str] = Counter()
    for species, amount in composition.items():
        counts["H" if species.symbol in ("D", "T") else species.symbol] += amount
    return counts


def check_proportions(structure: Structure, formula: str) -> None:
    """For a table's formula, which may be that of any cell, or only a pattern such as ABX3."""
    stated = counts_in(formula)
    if formula.strip() == "NA" or not all(map(is_element, stated)):  # NA: R's missing value
        return
    if stated and not _is_proportional(_counts(structure.composition), stated):
        problem = f"its row says {formula[:80]}, and the cell holds {structure.composition.formula}"
        raise Contradicted("formula", problem, structure)


def _is_proportional(held: Counter[str], stated: Counter[str]) -> bool:
    times = held.total() / stated.total()
    return held.keys() == stated.keys() and all(
        abs(held[symbol] / times - count) <= _TOLERANCE for symbol, count in stated.items()
    )


def check_formula(structure: Structure, formula: object, units: float | None = None) -> None:
    """Contradicted unless the cell holds the formula `units` times, or else any number of times."""
    if not (stated := counts_in(formula)):
        return
    held = _counts(structure.composition)
    times = held.total() / stated.total()
    fits = _is_proportional(held, stated)
    if units:
        # pymatgen gives the whole cell's formula, with the number of reduced formulas in it.
        whole_cell = all(
            abs(count / units - round(count / units)) < 1e-6 for count in stated.values()
        )
        allowed = (units, 1) if whole_cell or not structure.is_ordered else (units,)
        fits &= any(math.isclose(times, one, rel_tol=_TOLERANCE) for one in allowed)
    if not (fits and times > 1 - _TOLERANCE):
        claim = " ".join(str(formula).split())[:80] + (f" with Z = {units:g}" if units else "")
        problem = f"it says {claim}, and the cell holds {structure.composition.formula}"
        raise Contradicted("formula", problem, structure)
