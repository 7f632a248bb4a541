"""Verifiers of crystal structures, through pymatgen. Distances are in angstroms."""

from __future__ import annotations

import warnings

from .common import Unreadable, judged, read_text, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission

    from .common import Result

# What the grader's process loads while the agent works.
IMPORTS = ["pymatgen.core", "pymatgen.io.cif", "pymatgen.io.vasp.inputs"]
MATCHER_IMPORTS = ["pymatgen.analysis.structure_matcher"]


def _parse(text: str, name: str) -> Any:
    from pymatgen.core import Structure

    cif = name.lower().endswith(".cif") or "_cell_length_a" in text
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        structure = Structure.from_str(text, fmt="cif" if cif else "poscar")
    structure.remove_oxidation_states()
    return structure


def _read(submission: Submission, filename: str) -> Any:
    import numpy

    text = read_text(submission, filename, anywhere=True)
    try:
        structure = _parse(text, filename)
    except ImportError:
        raise
    except Exception as error:  # pymatgen raises all kinds on a malformed file
        raise Unreadable(f"{filename} is not a structure: {error}") from None
    if not (
        len(structure) and numpy.isfinite(structure.cart_coords).all() and structure.volume > 1e-6
    ):
        raise Unreadable(f"{filename} has no atoms, no volume or a coordinate that is not a number")
    return structure


def struct_file_atom_count(
    submission: Submission,
    *,
    filename: str = "*.cif",
    expected: float,
    element: str | None = None,
    tolerance: float = 0,
) -> Result:
    structure = _read(submission, filename)
    found = structure.composition.get_el_amt_dict().get(element, 0) if element else len(structure)
    return judged(within(found, expected, tolerance), "the number of atoms", found, expected)


def struct_file_formula(submission: Submission, *, filename: str = "*.cif", formula: str) -> Result:
    from pymatgen.core import Composition

    found = _read(submission, filename).composition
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
    found = round(float(getattr(_read(submission, filename).lattice, param)), 8)
    return judged(within(found, expected, tolerance), f"the cell's {param}", found, expected)


def struct_file_matches(
    submission: Submission,
    *,
    filename: str = "*.cif",
    target: str,
    target_name: str = "",
    ltol: float = 0.01,
    stol: float = 0.02,
    angle_tol: float = 1,
) -> Result:
    """The same atoms in the same cell, in any orientation, origin and order."""
    from pymatgen.analysis.structure_matcher import StructureMatcher

    found, expected = _read(submission, filename), _parse(target, target_name)
    matcher = StructureMatcher(ltol, stol, angle_tol, primitive_cell=False, scale=False)
    try:
        # The cheap tests come first: they also keep a huge or needle-like cell from the matcher.
        passed = (
            found.composition == expected.composition
            and within(found.volume, expected.volume, 3 * ltol * expected.volume)
            and max(found.lattice.abc) < 20 * max(expected.lattice.abc)
            and matcher.fit(found, expected)
        )
    except (ValueError, ArithmeticError, RuntimeError) as error:
        raise Unreadable(f"{filename} cannot be matched: {error}") from None
    return judged(bool(passed), "the structure", _sketch(found), _sketch(expected))


def _sketch(structure: Any) -> dict[str, Any]:
    cell = [round(float(value), 3) for value in structure.lattice.parameters]
    return {"formula": structure.composition.formula, "cell": cell}
