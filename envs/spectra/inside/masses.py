"""Formulas, exact masses and isotope patterns."""

import itertools
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

ELEMENTS = ("C", "H", "N", "O", "S", "Cl")  # all that a hidden molecule may hold
MASS_ERROR = 2.0  # ppm, at most
INTENSITY_ERROR = 0.03  # of each peak's own height, at most
MAX_MASS = 600
_ELECTRON = 0.000548580
_MOST = {"Cl": 6, "S": 3, "O": 10, "N": 8}


def read_formula(text: str) -> Counter[str]:
    """Elements in any order, with plain or subscript digits."""
    plain = unicodedata.normalize("NFKC", text[:200]).replace(" ", "")
    if len(text) > 100 or not re.fullmatch(r"(?:[A-Z][a-z]?[0-9]{0,3})+", plain):
        raise ValueError("it is not one formula, such as C2H6O")
    counts: Counter[str] = Counter()
    for element, count in re.findall(r"([A-Z][a-z]?)([0-9]*)", plain):
        counts[element] += int(count or 1)
    return +counts


def hill(counts: Mapping[str, int]) -> str:
    """The formula with C first, then H, then the rest in alphabetical order."""
    order = sorted(counts, key=lambda one: (one != "C", one != "H", one))
    return "".join(f"{one}{counts[one] if counts[one] > 1 else ''}" for one in order if counts[one])


def unsaturation(counts: Mapping[str, int]) -> float:
    """Rings plus pi bonds, with sulfur divalent and nitrogen trivalent."""
    fours = sum(counts.get(one, 0) for one in ("C", "Si"))
    threes = sum(counts.get(one, 0) for one in ("N", "P", "B"))
    ones = sum(counts.get(one, 0) for one in ("H", "F", "Cl", "Br", "I"))
    return 1 + fours + (threes - ones) / 2


def pattern(counts: Mapping[str, int]) -> list[tuple[float, float]]:
    """(m/z, percent of the tallest) of the radical cation, one peak for each mass number."""
    import molmass

    if not 0 < sum(counts.values()) <= 300 or any(one not in molmass.ELEMENTS for one in counts):
        raise ValueError("the formula must have from 1 to 300 atoms, all of real elements")
    formula = molmass.Formula(hill(counts), parse_groups=False, parse_oligos=False)
    peaks = formula.spectrum(min_intensity=0.1).values()
    return [(peak.mass - _ELECTRON, peak.intensity) for peak in peaks]


def measured(counts: Mapping[str, int], seed: int) -> list[tuple[float, float]]:
    """With an instrument's errors, which tell nothing of the structure."""
    chance = random.Random(f"{hill(counts)} {seed}")
    peaks = [
        (
            mass * (1 + chance.uniform(-MASS_ERROR, MASS_ERROR) * 1e-6),
            height * (1 + chance.uniform(-INTENSITY_ERROR, INTENSITY_ERROR)),
        )
        for mass, height in pattern(counts)
    ]
    tallest = max(height for _, height in peaks)
    return [(mass, 100 * height / tallest) for mass, height in peaks]


def table(peaks: list[tuple[float, float]]) -> str:
    """An isotope pattern as the tools show it."""
    return "m/z  intensity/%\n" + "\n".join(f"{mass:.4f}  {height:.1f}" for mass, height in peaks)


def formulas(mz: float, ppm: float) -> list[tuple[float, str]]:
    """(error in ppm, formula) of each closed-shell molecule whose lightest ion fits, best first."""
    import molmass

    mass = {one: min(i.mass for i in molmass.ELEMENTS[one].isotopes.values()) for one in ELEMENTS}
    found = []
    for numbers in itertools.product(*(range(most + 1) for most in _MOST.values())):
        counts = dict(zip(_MOST, numbers, strict=True))
        rest = mz + _ELECTRON - sum(mass[one] * count for one, count in counts.items())
        for carbons in range(1, int((rest + 0.5) // mass["C"]) + 1):
            hydrogens = round((rest - carbons * mass["C"]) / mass["H"])
            error = (rest - carbons * mass["C"] - hydrogens * mass["H"]) / mz * 1e6
            if abs(error) <= ppm:
                whole = counts | {"C": carbons, "H": hydrogens}
                if (rings := unsaturation(whole)) >= 0 and rings.is_integer():
                    found.append((error, hill(whole)))
    return sorted(found, key=lambda one: abs(one[0]))
