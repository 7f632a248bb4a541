"""Read KPOINTS, POSCAR and POTCAR.spec as VASP does, with the standard library alone."""

from __future__ import annotations

import math
import re

from harness.images.mattools.inside.incar import uncommented, values
from harness.images.mattools.inside.poscar import plain

from ...common.inside.errors import Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_COUNT = 100_000


def _numbers(line: str, count: int, what: str) -> list[float]:
    found = [one for one in values(uncommented(line))[:count] if isinstance(one, float)]
    if len(found) < count:
        raise Unreadable(f"{what} needs {count} number{'s' * (count > 1)}")
    return found


def _counts(found: list[float], what: str) -> list[int]:
    if not found or any(one != int(one) or not 0 < one <= _MAX_COUNT for one in found):
        raise Unreadable(f"{what} must be whole numbers above 0")
    return [int(one) for one in found]


def _cross(a: list[float], b: list[float]) -> list[float]:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


def _dot(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def element(symbol: str) -> str:
    """Fe, of Fe_pv, Fe/1a2b3c or Fe1."""
    found = re.match(r"[A-Za-z]{1,2}", symbol)
    return found[0].capitalize() if found else symbol


class Poscar:
    """In VASP 5's format, with a line of species."""

    def __init__(self, text: str, name: str = "POSCAR") -> None:
        lines = [uncommented(line) for line in plain(text).rstrip().split("\n")]
        if len(lines) < 9:
            raise Unreadable(f"{name} is too short to be a POSCAR")
        self.species = [element(word) for word in lines[5].split()]
        if not self.species or not all(one.isalpha() for one in self.species):
            raise Unreadable(f"line 6 of {name} must name the species")
        what = f"line 7 of {name}"
        self.counts = _counts(_numbers(lines[6], len(self.species), what), what)
        selective = lines[7].strip()[:1].lower() == "s"
        cartesian = lines[7 + selective].strip()[:1].lower() in ("c", "k")
        rows = lines[8 + selective :][: sum(self.counts)]
        if len(rows) < sum(self.counts):
            raise Unreadable(f"{name} has fewer positions than atoms")
        self.sites = [s for s, n in zip(self.species, self.counts, strict=True) for _ in range(n)]
        scale = self._read_cell(lines, name)
        self.scale = scale[0]
        self.fractions = [_numbers(row, 3, f"each position of {name}") for row in rows]
        if cartesian:
            scaled = ([x * s for x, s in zip(row, scale, strict=True)] for row in self.fractions)
            self.fractions = [[_dot(row, b) for b in self.reciprocal] for row in scaled]
        self.free = [
            values(" ".join(row.split()[3:6])) if selective else [True] * 3 for row in rows
        ]
        if any(len(flags) != 3 or not isinstance(flags[0], bool) for flags in self.free):
            raise Unreadable(f"with selective dynamics, each position of {name} needs three flags")

    def _read_cell(self, lines: list[str], name: str) -> list[float]:
        """Returns the scale of each Cartesian axis."""
        rows = [_numbers(line, 3, f"each lattice vector of {name}") for line in lines[2:5]]
        (factor,) = _numbers(lines[1], 1, f"line 2 of {name}")
        volume = abs(_dot(rows[0], _cross(rows[1], rows[2])))
        # A negative one is the volume.
        scale = [(-factor / volume) ** (1 / 3) if factor < 0 and volume else factor] * 3
        a, b, c = self.lattice = [[x * s for x, s in zip(r, scale, strict=True)] for r in rows]
        volume = self.volume = _dot(a, _cross(b, c))  # negative for a left-handed cell
        if not 1e-6 < abs(volume) < 1e12:
            raise Unreadable(f"the cell of {name} has no volume")
        pairs = ((b, c), (c, a), (a, b))
        self.reciprocal = [[x / volume for x in _cross(*pair)] for pair in pairs]  # without 2 pi
        return scale

    def reciprocal_lengths(self) -> list[float]:
        """The lengths of the reciprocal vectors in 1/Å, without the factor 2π."""
        return [math.hypot(*vector) for vector in self.reciprocal]

    def gaps(self) -> list[float]:
        """Along each axis, the thickness in Å of the widest layer that holds no atom."""
        found = []
        for axis, length in enumerate(self.reciprocal_lengths()):
            levels = sorted(row[axis] % 1 for row in self.fractions)
            steps = zip([levels[-1] - 1, *levels], levels, strict=False)
            found.append(max(high - low for low, high in steps) / length)
        return found


class Kpoints:
    """`style` is gamma, monkhorst, auto (with `length`), generalised, line or explicit."""

    def __init__(self, text: str, name: str = "KPOINTS") -> None:
        lines = [uncommented(line) for line in text.rstrip().split("\n")]
        if len(lines) < 4:
            raise Unreadable(f"{name} is too short to be a KPOINTS")
        self.count = int(_numbers(lines[1], 1, f"line 2 of {name}")[0])
        letter = lines[2].strip()[:1].lower()
        self.mesh, self.shift, self.length = [1, 1, 1], [0.0, 0.0, 0.0], 0.0
        if self.count > 0:
            self.style = "line" if letter == "l" else "explicit"
            rows = [line for line in lines[3 + (letter == "l") :] if line.strip()]
            rows = rows if letter == "l" else rows[: self.count]
            self.points = [_numbers(row, 3, f"each point of {name}") for row in rows]
            if not rows or (len(rows) % 2 if letter == "l" else len(rows) < self.count):
                raise Unreadable(f"{name} lacks a point")
        elif letter == "a":
            self.style, self.length = "auto", _numbers(lines[3], 1, f"line 4 of {name}")[0]
        elif letter in ("g", "m"):
            self.style = "gamma" if letter == "g" else "monkhorst"
            self.mesh = _counts(_numbers(lines[3], 3, f"the mesh of {name}"), f"the mesh of {name}")
            if len(lines) > 4 and lines[4].strip():
                self.shift = _numbers(lines[4], 3, f"the shift of {name}")
        elif len(lines) < 6:
            raise Unreadable(f"line 3 of {name} must be Gamma, Monkhorst-Pack or Auto")
        else:
            self.style, self.cartesian = "generalised", letter in ("c", "k")
            self.basis = [_numbers(line, 3, f"each vector of {name}") for line in lines[3:6]]
            if len(lines) > 6 and lines[6].strip():
                self.shift = _numbers(lines[6], 3, f"the shift of {name}")

    def divisions(self, poscar: Poscar) -> list[int]:
        """The mesh, which for the styles `auto` and `generalised` depends on the cell."""
        if self.style == "generalised":
            return self._generalised(poscar)
        if self.style != "auto":
            return self.mesh
        lengths = poscar.reciprocal_lengths()
        return [int(max(1, min(self.length * b + 0.5, _MAX_COUNT))) for b in lengths]

    def supercell(self, poscar: Poscar) -> list[list[int]]:
        """Of a generalised mesh: the cell's multiple whose reciprocal lattice the mesh is."""
        basis = self.basis
        if self.cartesian:  # in units of 2 pi over the POSCAR's scale
            basis = [[_dot(row, a) / poscar.scale for a in poscar.lattice] for row in basis]
        a, b, c = basis
        if not 1e-12 < abs(volume := _dot(a, _cross(b, c))) < 2:
            raise Unreadable("the vectors of KPOINTS span no mesh")
        rows = [[x / volume for x in _cross(*pair)] for pair in ((b, c), (c, a), (a, b))]
        if any(not abs(x) < _MAX_COUNT or abs(x - round(x)) > 0.02 for row in rows for x in row):
            raise Unreadable("the vectors of KPOINTS do not fit the reciprocal lattice")
        return [[round(x) for x in row] for row in rows]

    def _generalised(self, poscar: Poscar) -> list[int]:
        """Its own divisions if it follows the axes, and else those of an even mesh as dense."""
        rows = self.supercell(poscar)
        if all(sum(map(bool, row)) == 1 for row in rows):
            return [sum(map(abs, column)) for column in zip(*rows, strict=True)]
        vectors: Any = rows
        lengths = poscar.reciprocal_lengths()
        count = abs(_dot(vectors[0], _cross(vectors[1], vectors[2])))
        return [max(1, round(b * (count / math.prod(lengths)) ** (1 / 3))) for b in lengths]


def parse_potcar_spec(text: str) -> list[str]:
    """The names of the potentials, in order."""
    return [word for line in text.split("\n") for word in uncommented(line).split()]


class Inputs:
    """One folder's files. `tags` has each tag's first value."""

    def __init__(self, incar: dict[str, list[str]]) -> None:
        self.tags: dict[str, list[Any]] = {tag: values(texts[0]) for tag, texts in incar.items()}
        self.poscar: Poscar | None = None
        self.own_poscar = False  # whether the agent wrote it
        self.kpoints: Kpoints | None = None
        self.potentials: list[str] = []
        self.constrained = False  # whether an ICONST holds a coordinate

    def first(self, tag: str, default: Any = None) -> Any:
        """The tag's first number, logical or word."""
        return (self.tags.get(tag) or [default])[0]

    def word(self, tag: str, default: str) -> str:
        """The tag's first value, as text in lower case."""
        return str(self.first(tag, default)).lower()

    @property
    def atoms(self) -> int:
        """The number of atoms, which is 1 if there is no POSCAR."""
        return len(self.poscar.sites) if self.poscar else 1

    @property
    def noncollinear(self) -> bool:
        """Whether each magnetic moment is a vector."""
        return bool(self.first("LSORBIT") or self.first("LNONCOLLINEAR"))

    def mesh(self) -> list[int] | None:
        """The divisions of the zone, where the files give them."""
        if not self.poscar:
            return None
        if self.kpoints:
            if self.kpoints.style == "explicit" and self.kpoints.count == 1:
                return [1, 1, 1]
            listed = self.kpoints.style in ("line", "explicit")
            return None if listed else self.kpoints.divisions(self.poscar)
        if "KSPACING" not in self.tags:
            return None
        spacing = max(self.first("KSPACING"), 1e-6)
        return [math.ceil(2 * math.pi * b / spacing) for b in self.poscar.reciprocal_lengths()]
