"""The rock-salt compounds that the files are about. The two splits share none."""

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class Crystal:
    """A compound with the rock-salt structure."""

    cation: str
    anion: str
    a: float  # the lattice constant at room temperature, in Å

    @property
    def formula(self) -> str:
        """Such as NaCl."""
        return self.cation + self.anion

    def sites(self, cells: int = 1) -> list[tuple[str, float, float, float]]:
        """Each atom's element and its place in units of `a`, for a row of cubic cells along x."""
        grid = itertools.product(range(2 * cells), range(2), range(2))
        return [
            (self.anion if (x + y + z) % 2 else self.cation, x / 2, y / 2, z / 2)
            for x, y, z in grid
        ]


_TABLE = """Li F 4.03, Li Cl 5.14, Li Br 5.50, Li I 6.01, Na Cl 5.64, Na F 4.63, Na I 6.47,
Na Br 5.97, K F 5.35, K Cl 6.29, K Br 6.60, K I 7.07, Rb Cl 6.58, Rb F 5.65, Rb I 7.34, Rb Br 6.89,
Mg O 4.21, Mg S 5.20, Ca S 5.69, Ca O 4.81, Ca Se 5.92, Sr S 6.02, Sr O 5.16, Sr Se 6.24,
Ba S 6.39, Ba O 5.54, Ag Cl 5.55, Ag Br 5.77, Pb S 5.94, Pb Se 6.12, Pb Te 6.46, Sn Te 6.32,
Ti C 4.33, Ti N 4.24, Zr N 4.58, Zr C 4.70, Ni O 4.18, Mn O 4.44, Co O 4.26, Cd O 4.70"""
_ALL = [Crystal(one, other, float(a)) for one, other, a in map(str.split, _TABLE.split(","))]

CRYSTALS = {"train": _ALL[::2], "test": _ALL[1::2]}
