"""Formulas and elements. The host reads this too, so it uses the standard library alone."""

import math
import re

# In order of atomic number: Pauling's electronegativity (0 if there is none), and the covalent
# radius in pm of Cordero et al. (2008).
_FACTS = """
H 2.2 31, He 0 28, Li 0.98 128, Be 1.57 96, B 2.04 84, C 2.55 76, N 3.04 71, O 3.44 66, F 3.98 57,
Ne 0 58, Na 0.93 166, Mg 1.31 141, Al 1.61 121, Si 1.9 111, P 2.19 107, S 2.58 105, Cl 3.16 102,
Ar 0 106, K 0.82 203, Ca 1 176, Sc 1.36 170, Ti 1.54 160, V 1.63 153, Cr 1.66 139, Mn 1.55 139,
Fe 1.83 132, Co 1.88 126, Ni 1.91 124, Cu 1.9 132, Zn 1.65 122, Ga 1.81 122, Ge 2.01 120,
As 2.18 119, Se 2.55 120, Br 2.96 120, Kr 3 116, Rb 0.82 220, Sr 0.95 195, Y 1.22 190,
Zr 1.33 175, Nb 1.6 164, Mo 2.16 154, Tc 1.9 147, Ru 2.2 146, Rh 2.28 142, Pd 2.2 139,
Ag 1.93 145, Cd 1.69 144, In 1.78 142, Sn 1.96 139, Sb 2.05 139, Te 2.1 138, I 2.66 139,
Xe 2.6 140, Cs 0.79 244, Ba 0.89 215, La 1.1 207, Ce 1.12 204, Pr 1.13 203, Nd 1.14 201,
Pm 1.13 199, Sm 1.17 198, Eu 1.2 198, Gd 1.2 196, Tb 1.1 194, Dy 1.22 192, Ho 1.23 192,
Er 1.24 189, Tm 1.25 190, Yb 1.1 187, Lu 1.27 187, Hf 1.3 175, Ta 1.5 170, W 2.36 162, Re 1.9 151,
Os 2.2 144, Ir 2.2 141, Pt 2.28 136, Au 2.54 136, Hg 2 132, Tl 1.62 145, Pb 2.33 146, Bi 2.02 148,
Po 2 140, At 2.2 150, Rn 2.2 150, Fr 0.7 260, Ra 0.9 221, Ac 1.1 215, Th 1.3 206, Pa 1.5 200,
U 1.38 196, Np 1.36 190, Pu 1.28 187"""
_PERIOD_ENDS = (0, 2, 10, 18, 36, 54, 86, 118)
PROPERTIES = ("number", "period", "group", "electronegativity", "radius_pm")
_PART = re.compile(r"([A-Z][a-z]?)(\d{0,6})")


def _place(number: int) -> tuple[int, int]:
    """The period and the group. The f block counts as group 3."""
    period = next(n for n, end in enumerate(_PERIOD_ENDS) if number <= end)
    column = number - _PERIOD_ENDS[period - 1]
    group = column if column <= 2 and number != 2 else max(3, 18 - _PERIOD_ENDS[period] + number)
    return period, group


ELEMENTS = {
    symbol: (number, *_place(number), float(pull), int(radius))
    for number, (symbol, pull, radius) in enumerate(map(str.split, _FACTS.split(",")), 1)
}


def counts_of(formula: str) -> dict[str, int]:
    """The smallest whole numbers, from such as `Fe4O6` or `O3 Fe2`."""
    text, counts = "".join(formula.split()), dict[str, int]()
    for symbol, count in _PART.findall(text[:200]):
        counts[symbol] = counts.get(symbol, 0) + int(count or 1)
    known = counts and counts.keys() <= ELEMENTS.keys() and all(counts.values())
    if not known or len(text) > 200 or _PART.sub("", text):
        raise ValueError(f"{formula[:40]!r} is not a formula such as Fe2O3")
    shared = math.gcd(*counts.values())
    return {symbol: counts[symbol] // shared for symbol in sorted(counts)}


def reduced(formula: str) -> str:
    """The same for every spelling of a composition. Each 1 is kept, or NaN would be a formula."""
    return "".join(f"{symbol}{count}" for symbol, count in counts_of(formula).items())


def system_of(formula: str) -> str:
    """Its chemical system, such as Fe-O."""
    return "-".join(sorted(set(re.findall("[A-Z][a-z]?", formula))))
