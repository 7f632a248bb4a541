"""Slabs and point defects. The references are built here, and the oracles use other means."""

import itertools
import math
import random
from typing import Any

from harness import Task

from .common import Vector, box, check, poscar, question

_METALS = {
    "fcc": {"Ag": 4.09, "Al": 4.05, "Au": 4.08, "Cu": 3.61, "Ni": 3.52, "Pd": 3.89, "Pt": 3.92},
    "bcc": {"Cr": 2.88, "Fe": 2.87, "Mo": 3.15, "Nb": 3.30, "Ta": 3.31, "V": 3.03, "W": 3.16},
}
_HALF, _THIRD = math.sqrt(1 / 2), math.sqrt(1 / 3)
# In units of a: the surface cell's two lengths and angle, the planes' spacing, and their shift.
_FACETS = {
    ("fcc", "100"): (_HALF, _HALF, 90, 1 / 2, 1 / 2),
    ("fcc", "110"): (1, _HALF, 90, _HALF / 2, 1 / 2),
    ("fcc", "111"): (_HALF, _HALF, 60, _THIRD, 1 / 3),
    ("bcc", "100"): (1, 1, 90, 1 / 2, 1 / 2),
    ("bcc", "110"): (1.5 * _THIRD, 1.5 * _THIRD, math.degrees(math.acos(1 / 3)), _HALF, 1 / 2),
    ("bcc", "111"): (2 * _HALF, 2 * _HALF, 60, _THIRD / 2, 1 / 3),
}
FCC = ((0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0))
# Cation, anion, a dopant for the cation, a in Å, and the anion's offset from the cation.
_ROCK_SALT, _ZINCBLENDE = (0.5, 0, 0), (0.25, 0.25, 0.25)
_COMPOUNDS = (
    ("Mg", "O", "Al", 4.21, _ROCK_SALT),
    ("Na", "Cl", "Ca", 5.64, _ROCK_SALT),
    ("Ti", "N", "Zr", 4.24, _ROCK_SALT),
    ("Pb", "Te", "Tl", 6.46, _ROCK_SALT),
    ("Ga", "As", "Mn", 5.65, _ZINCBLENDE),
    ("Zn", "Se", "Cu", 5.67, _ZINCBLENDE),
    ("In", "P", "Fe", 5.87, _ZINCBLENDE),
    ("Cd", "Te", "In", 6.48, _ZINCBLENDE),
)


def _strained(rng: random.Random, a: float) -> float:
    """Far enough from the textbook's lattice constant that recalling it fails."""
    return round(a * (1 + rng.choice((-1, 1)) * rng.uniform(0.006, 0.02)), 3)


def _matches(filename: str, target: str) -> dict[str, Any]:
    rule = {"filename": filename, "target": target, "target_name": "POSCAR", "ltol": 0.002}
    return check("struct_file_matches", rule)


def slab(rng: random.Random) -> Task:
    """Build a metal's slab, with a given facet, size and vacuum."""
    lattice, facet = rng.choice(list(_FACETS))
    metal, a = rng.choice(list(_METALS[lattice].items()))
    a = _strained(rng, a)
    repeat, layers, vacuum = rng.randint(1, 3), rng.randint(3, 6), rng.randint(10, 20)
    first, second, degrees, spacing, shift = _FACETS[lattice, facet]
    angle, side, height = math.radians(degrees), a * repeat, (layers - 1) * spacing * a + vacuum
    cell = box(first * side, 0, height)
    cell[1] = (second * side * math.cos(angle), second * side * math.sin(angle), 0)
    sites = [
        (metal, ((i + n * shift) / repeat, (j + n * shift) / repeat, n * spacing * a / height))
        for i, j, n in itertools.product(range(repeat), range(repeat), range(layers))
    ]

    def script(gap: float) -> str:
        return f"""
        mat bulk {metal} {lattice} --a {a} --cell conventional -o /tmp/bulk.vasp
        mat slab /tmp/bulk.vasp --miller {" ".join(facet)} --layers {layers} --vacuum {gap} \\
          --repeat {repeat} {repeat} -o slab.vasp"""

    return question(
        "slab",
        "structure_construction",
        f"""Build an unrelaxed ({facet}) slab of {lattice} {metal} with a = {a} Å: {layers} atomic
        planes, in a {repeat}x{repeat} repeat of the primitive surface cell. The third cell vector
        is normal to the surface, and leaves {vacuum} Å from the top plane to the bottom plane of
        the next image. Save it as the POSCAR file `slab.vasp`.""",
        checks={"slab": _matches("slab.vasp", poscar(cell, sites))},
        outputs=["slab.vasp"],
        solution=script(vacuum),
        wrong=script(2 * vacuum),  # that much on each side
    )


_DEFECT = """
python3 - <<'END'
from ase.io import read

atoms = read("POSCAR").repeat(2)
cation = atoms.symbols.search("{cation}")[0]
anions = atoms.symbols.search("{anion}")
anion = anions[atoms.get_distances(cation, anions, mic=True).argmin()]
atoms[cation].symbol, atoms[anion].symbol = {on_sites}
atoms[atoms.numbers > 0].write("defect.vasp", sort=True)
END"""


def defect(rng: random.Random) -> Task:
    """Put a point defect, or a pair of them, into a compound."""
    cation, anion, dopant, a, offset = rng.choice(_COMPOUNDS)
    a = _strained(rng, a)
    cell: list[tuple[str, Vector]] = [(cation, place) for place in FCC]
    cell += [(anion, [x + dx for x, dx in zip(place, offset, strict=True)]) for place in FCC]
    # What stands on a cation's site and on a neighbouring anion's. X is nothing.
    kinds = {
        ("X", anion): f"one {cation} vacancy",
        (cation, "X"): f"one {anion} vacancy",
        (dopant, anion): f"one {dopant} atom on a {cation} site",
        (anion, anion): f"one antisite: {anion} on a {cation} site",
        ("X", "X"): f"a {cation} vacancy and a {anion} vacancy on nearest-neighbour sites",
        (dopant, "X"): f"one {dopant} atom on a {cation} site, and a vacancy on a nearest "
        f"{anion} site",
        (anion, cation): f"a {cation} atom and one of its nearest neighbours exchanged",
    }
    on_sites, mistaken = rng.sample(list(kinds), 2)
    sites = [
        (symbol, [(x + n) / 2 for x, n in zip(place, shift, strict=True)])
        for shift in itertools.product((0, 1), repeat=3)
        for symbol, place in cell
    ]
    for index, symbol in zip((0, len(FCC)), on_sites, strict=True):
        sites[index] = symbol, sites[index][1]
    text = poscar(box(2 * a, 2 * a, 2 * a), [site for site in sites if site[0] != "X"])
    return question(
        "defect",
        "structure_construction",
        f"""Make a 2x2x2 supercell of the {cation}{anion} cell in `POSCAR`, with {kinds[on_sites]}.
        Relax nothing. Save it as the POSCAR file `defect.vasp`.""",
        files={"POSCAR": poscar(box(a, a, a), rng.sample(cell, len(cell)))},
        checks={"defect": _matches("defect.vasp", text)},
        outputs=["defect.vasp"],
        solution=_DEFECT.format(cation=cation, anion=anion, on_sites=on_sites),
        wrong=_DEFECT.format(cation=cation, anion=anion, on_sites=mistaken),
    )
