"""Verifiers of crystal structures, through pymatgen. Distances are in angstroms."""

from __future__ import annotations

import itertools
import math
import re
import warnings

from harness.images.mattools.inside import poscar

from ...common.inside.errors import Unreadable
from ...common.inside.files import locate, matching, read_path
from .common import judged, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission

    from .common import Result

_POSCAR_NAME = re.compile(r"(POSCAR|CONTCAR|\.vasp)$")


def parse(text: str, name: str) -> Any:
    """A Structure, or for XYZ without a cell a Molecule, with bare elements."""
    from pymatgen.core import Molecule, Structure

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if name.lower().endswith((".xyz", ".extxyz")):
            structure = Molecule.from_str(text, fmt="xyz")
            if cell := re.search(r'Lattice="([^"]+)"', text):
                matrix = [float(one) for one in cell[1].split()]
                species, places = structure.species, structure.cart_coords
                structure = Structure(matrix, species, places, coords_are_cartesian=True)
        else:
            cif = name.lower().endswith(".cif") or "_cell_length_a" in text
            structure = (
                Structure.from_str(text, "cif")
                if cif
                else Structure.from_str(poscar.plain(text), "poscar")
            )
    structure.remove_oxidation_states()
    return structure


def _load(submission: Submission, path: str) -> Any:
    import numpy

    text = read_path(submission, path)
    try:
        structure = parse(text, path)
    except ImportError:
        raise
    except Exception as error:  # pymatgen raises all kinds on a malformed file
        raise Unreadable(f"{path} is not a structure: {error}") from None
    if not (len(structure) and (numpy.abs(structure.cart_coords) < 1e6).all()):
        raise Unreadable(f"{path} has no atoms, or a coordinate that is not a sane number")
    if periodic(structure) and not (
        1e-3 < structure.volume / len(structure) < 1e12 and min(spacings(structure)) > 0.1
    ):
        raise Unreadable(f"the cell of {path} has no room for its atoms")
    return structure


def read(submission: Submission, filename: str, cell: bool = False) -> Any:
    """The file's structure or molecule. With `cell`, a molecule raises Unreadable."""
    structure = _load(submission, locate(submission, filename))
    if cell and not periodic(structure):
        raise Unreadable(f"{filename} has no cell")
    return structure


def _read_all(submission: Submission, filename: str) -> list[Any]:
    paths = matching(submission, filename) or [locate(submission, filename)]
    return [_load(submission, path) for path in paths]


def periodic(structure: Any) -> bool:
    """Whether it is a crystal, and not a molecule."""
    return hasattr(structure, "lattice")


def spacings(structure: Any) -> list[float]:
    """The distance between each pair of the cell's faces."""
    return [1 / length for length in structure.lattice.reciprocal_lattice_crystallographic.abc]


def struct_file_atom_count(
    submission: Submission,
    *,
    filename: str = "*.cif",
    expected: float,
    element: str | None = None,
    tolerance: float = 0,
) -> Result:
    """The file has this many sites, or this many atoms of `element`."""
    structure = read(submission, filename)
    found = structure.composition.get_el_amt_dict().get(element, 0) if element else len(structure)
    return judged(within(found, expected, tolerance), "the number of atoms", found, expected)


def struct_file_formula(submission: Submission, *, filename: str = "*.cif", formula: str) -> Result:
    """The elements are in the formula's proportions."""
    from pymatgen.core import Composition

    found = read(submission, filename).composition
    passed = found.fractional_composition.almost_equals(
        Composition(formula).fractional_composition, rtol=0, atol=1e-6
    )
    return judged(bool(passed), "the formula", found.reduced_formula, formula)


def struct_file_cell_param(
    submission: Submission,
    *,
    filename: str = "*.cif",
    param: Literal["a", "b", "c", "alpha", "beta", "gamma"] = "alpha",
    expected: float,
    tolerance: float = 0,
) -> Result:
    """A length in Å, or an angle in degrees, of the cell as it is written."""
    found = round(float(getattr(read(submission, filename, cell=True).lattice, param)), 8)
    return judged(within(found, expected, tolerance), f"the cell's {param}", found, expected)


def struct_file_stoichiometry_ratio(
    submission: Submission,
    *,
    filename: str = "*.cif",
    element_a: str,
    element_b: str,
    expected_ratio: float,
    tolerance: float = 0,
) -> Result:
    """The amount of `element_a` over that of `element_b` is this ratio."""
    amounts = read(submission, filename).composition.get_el_amt_dict()
    found = amounts.get(element_a, 0) / amounts[element_b] if amounts.get(element_b) else math.nan
    return judged(within(found, expected_ratio, tolerance), "the ratio", found, expected_ratio)


def struct_file_space_group(
    submission: Submission,
    *,
    filename: str = "*.cif",
    expected_number: int,
    symprec: float = 0.1,
    angle_tolerance: float = 5,
) -> Result:
    """spglib finds the space group of this number."""
    from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

    structure = read(submission, filename, cell=True)
    try:
        found = SpacegroupAnalyzer(structure, symprec, angle_tolerance).get_space_group_number()
    except Exception as error:  # spglib's own, on atoms that overlap
        raise Unreadable(f"{filename} has no space group: {error}") from None
    return judged(found == expected_number, "the space group", found, expected_number)


def struct_file_parsable(submission: Submission, *, filename: str = "*.cif") -> Result:
    """Every file that matches holds a structure."""
    return True, f"{len(_read_all(submission, filename))} files parse", None


def struct_file_all_occupancy_one(
    submission: Submission, *, filename: str = "*.cif", tolerance: float = 1e-6
) -> Result:
    """No site is partly occupied, in any file that matches."""
    sites = (site for structure in _read_all(submission, filename) for site in structure)
    partial = [str(s.species) for s in sites if not within(max(s.species.values()), 1, tolerance)]
    return not partial, f"{len(partial)} sites are partly occupied", partial[:20]


def struct_file_integer_stoichiometry(
    submission: Submission, *, filename: str = "*.cif", tolerance: float = 1e-6
) -> Result:
    """The amount of each element is a whole number, in every file that matches."""
    found = [structure.composition for structure in _read_all(submission, filename)]
    odd = [c.formula for c in found if not all(within(n, round(n), tolerance) for n in c.values())]
    return not odd, f"{len(odd)} formulas are not in whole numbers", odd[:20]


def struct_file_replicas_distinct(submission: Submission, *, filename: str = "*.cif") -> Result:
    """No two files hold the same structure, however it is turned, shifted or ordered."""
    for one, other in itertools.combinations(_read_all(submission, filename), 2):
        if periodic(one) and periodic(other):
            same = fits(one, other, ltol=0.01, stol=0.02, angle_tol=1, scale=False)
        else:
            lengths = (sorted(x.distance_matrix.round(2).flat) for x in (one, other))
            same = one.composition == other.composition and next(lengths) == next(lengths)
        if same:
            return False, "two of the structures are the same", one.composition.formula
    return True, "the structures all differ", None


def _matcher(either_hand: bool, **settings: Any) -> Any:
    """pymatgen's, which also tries mirror images, or one that only turns and shifts."""
    from numpy.linalg import det
    from pymatgen.analysis.structure_matcher import StructureMatcher

    class SameHand(StructureMatcher):  # type: ignore[misc]
        def _get_lattices(self, target_lattice: Any, *args: Any, **kwargs: Any) -> Any:
            # Coordinates are compared in each of these bases. One of the other hand mirrors them.
            bases = super()._get_lattices(target_lattice, *args, **kwargs)
            return (one for one in bases if det(one[0].matrix) * det(target_lattice.matrix) > 0)

    return (StructureMatcher if either_hand else SameHand)(primitive_cell=False, **settings)


def fits(found: Any, expected: Any, either_hand: bool = True, **settings: Any) -> bool:
    """Whether StructureMatcher, with these settings, takes them for the same cell."""
    # The cheap tests come first: they also keep a huge or needle-like cell from the matcher.
    slack = expected.volume * (1 if settings["scale"] else 3 * settings["ltol"])
    try:
        return bool(
            found.composition == expected.composition
            and within(found.volume, expected.volume, slack)
            and max(found.lattice.abc) < 20 * max(expected.lattice.abc)
            and _matcher(either_hand, **settings).fit(found, expected)
        )
    except (ValueError, ArithmeticError, RuntimeError) as error:
        raise Unreadable(f"the structure cannot be matched: {error}") from None


def struct_file_matches(
    submission: Submission,
    *,
    filename: str = "*.cif",
    target: str,
    target_name: str = "",
    ltol: float = 0.01,
    stol: float = 0.02,
    angle_tol: float = 1,
    any_cell: bool = False,
    either_hand: bool = False,
) -> Result:
    """The same atoms in the same cell, in any orientation, origin and order, but not mirrored."""
    path = locate(submission, filename)
    if _POSCAR_NAME.search(path) and "_cell_length_a" in read_path(submission, path):
        raise Unreadable(f"{path} holds a CIF, not a POSCAR")
    found, expected = read(submission, filename, cell=True), parse(target, target_name)
    if any_cell:
        found, expected = (
            one.get_reduced_structure("LLL").get_primitive_structure(0.05)
            for one in (found, expected)
        )
    tolerances = {"ltol": ltol, "stol": stol, "angle_tol": angle_tol}
    passed = fits(found, expected, either_hand, scale=False, **tolerances)
    return judged(passed, "the structure", _sketch(found), _sketch(expected))


def atomworld_active_task(
    submission: Submission, *, filename: str = "*.cif", target: str, action_name: str = ""
) -> Result:
    """AtomWorld's match. A shift of every atom is invisible to it, so that goes site by site."""
    import numpy

    found, expected = read(submission, filename, cell=True), parse(target, "")
    if action_name.strip().lower() != "move_all_action":
        passed = fits(found, expected, stol=0.5, scale=True)
    elif passed := found.species_and_occu == expected.species_and_occu and numpy.allclose(
        found.lattice.parameters, expected.lattice.parameters
    ):
        offsets = (found.frac_coords - expected.frac_coords + 0.5) % 1 - 0.5
        furthest = numpy.linalg.norm(offsets @ expected.lattice.matrix, axis=1).max()
        passed = furthest <= 0.5 * (expected.volume / len(expected)) ** (1 / 3)
    return judged(bool(passed), "the structure", _sketch(found), _sketch(expected))


def _sketch(structure: Any) -> dict[str, Any]:
    cell = [round(float(value), 3) for value in structure.lattice.parameters]
    return {"formula": structure.composition.formula, "cell": cell}
