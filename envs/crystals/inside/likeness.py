"""When two compositions are the same but for like elements, or but for a few atoms."""

from collections import Counter
from collections.abc import Mapping

NEAR = 1 / 8  # up to this share of its atoms may differ, and a crystal is still the same one

# Elements that stand in for each other in crystals: by group, and cations by their usual charge.
KINDS = {
    "alkali metals": "Li Na K Rb Cs",
    "divalent metals": "Be Mg Ca Sr Ba Zn Cd Hg Pb Eu Yb",
    "trivalent metals": "Al Ga In Tl Sc Y La Ce Pr Nd Pm Sm Gd Tb Dy Ho Er Tm Lu Ac",
    "transition metals": "Ti Zr Hf V Nb Ta Cr Mo W Mn Tc Re Fe Ru Os Co Rh Ir Ni Pd Pt Cu Ag Au",
    "actinides": "Th Pa U Np Pu",
    "the carbon group": "B C Si Ge Sn",
    "pnictogens": "N P As Sb Bi",
    "chalcogens": "O S Se Te",
    "halogens": "H F Cl Br I",
    "noble gases": "He Ne Ar Kr Xe",
}
KIND_OF = {element: kind for kind, elements in KINDS.items() for element in elements.split()}

Shares = dict[str, float]


def shares(counts: Mapping[str, int]) -> Shares:
    """Each kind's share of the atoms."""
    merged, total = Counter[str](), sum(counts.values())
    for element, count in counts.items():
        merged[KIND_OF.get(element, element)] += count
    return {kind: count / total for kind, count in sorted(merged.items())}


def alike(one: Shares, other: Shares) -> bool:
    """Whether changing the kind of at most NEAR of the atoms turns one into the other."""
    common = sum(min(share, other.get(kind, 0.0)) for kind, share in one.items())
    return round(1 - common, 9) <= NEAR
