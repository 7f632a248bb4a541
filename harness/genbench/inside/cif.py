"""One CIF block to a structure, without the guesses that pymatgen makes for a flawed one."""

import re
from typing import Any

import numpy as np
import spglib
from pymatgen.core import Structure
from pymatgen.io.cif import CifBlock, CifParser, str2float
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

from .claims import Contradicted, check_formula, counts_in, is_element

_OPERATORS = ("_symmetry_equiv_pos_as_xyz", "_space_group_symop_operation_xyz")
_GROUP = re.compile(r"(?i)space_group_name_(h[-_]m|hall)|space_group_it_number|int_tables_number")
_NO_GROUP = ("", "?", ".", "1", "p1", "unknown")
_NEAR = 0.1  # Å by which an atom may miss the place that the named group gives it


def read(text: str) -> Structure:
    if len(re.findall(r"(?m)^[ \t]*_cell_length_a\s", text)) > 1:
        raise ValueError("it has two cells in one block: start each with a data_ line")
    # pymatgen passes over a block by its name, and starts a new one even within free text.
    body = re.sub(r"(?im)^[ \t]*data_\S*", "", text)
    parser = CifParser.from_str(f"data_crystal\n{body}", check_cif=False)
    tags: dict[str, Any] = parser.as_dict()["crystal"]
    _check_sites(tags)
    try:
        (structure,) = parser.parse_structures(primitive=False, on_error="ignore")
    except ValueError as error:
        raise ValueError(parser.warnings[-1] if parser.warnings else error) from None
    if counts_in(formula := tags.get("_chemical_formula_sum")):
        check_formula(structure, formula, _number(tags.get("_cell_formula_units_Z")))
    # This one may hold abbreviations, such as Ph.
    elif all(map(is_element, counts_in(formula := tags.get("_chemical_formula_structural")))):
        check_formula(structure, formula)
    if not parser.feature_flags["magcif"]:
        _check_symmetry(structure, parser, tags)
    return structure


def _number(text: Any) -> float | None:
    try:
        value: float = str2float(text)
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def _check_sites(tags: dict[str, Any]) -> None:
    """pymatgen reads Nx as nitrogen, drops OH, and drops an atom whose occupancy is a dot."""
    types = tags.get("_atom_site_type_symbol")
    # A label may have letters after its element, as Oa1 has; a formula then settles what was meant.
    labels = (
        () if counts_in(tags.get("_chemical_formula_sum")) else tags.get("_atom_site_label", ())
    )
    for name in types or labels:
        letters = re.match("[A-Za-z]*", name)[0]  # type: ignore[index]
        if not (is_element(letters.title()) or letters.title() in ("Ow", "Hw")):
            raise ValueError(f"{name[:20]} is not an element")
    for value in tags.get("_atom_site_occupancy", ()):
        if value != "?" and (value == "." or (share := _number(value)) is None or share < 0):
            raise ValueError(f"{value[:20]!r} is not an occupancy")


def _check_symmetry(structure: Structure, parser: CifParser, tags: dict[str, Any]) -> None:
    """A file that lacks some operators of the group that it names must list the atoms instead."""
    names = {
        tag: value
        for tag, value in tags.items()
        if _GROUP.search(tag)
        and isinstance(value, str)
        and re.sub(r"\s", "", value).lower() not in _NO_GROUP
    }
    if not names:
        return
    name = next(iter(names.values()))[:40]
    named = parser.get_symops(CifBlock(names, [], ""))
    if len(named) == 1 and not any(tag.startswith(_OPERATORS) for tag in tags):
        raise ValueError(f"it lists no operators, and the space group {name} is not known")
    if len(named) <= len(parser.symmetry_operations):
        return
    # The cell may be a primitive one, or have another origin.
    group = spglib.get_spacegroup_type_from_symmetry(
        [one.rotation_matrix.round().astype(int) for one in named],
        [one.translation_vector for one in named],
    )
    found = group and group.number in (_group_of(structure, near) for near in (0.01, _NEAR))
    if not (found or _is_closed(structure, named)):
        listed = len(parser.symmetry_operations)
        problem = f"it says {name}, and lists {listed} of its {len(named)} operators"
        raise Contradicted("space group", problem, structure)


def _is_closed(structure: Structure, operators: list[Any]) -> bool:
    """Whether each operator takes every atom to one of its kind."""
    places, kinds = structure.frac_coords, np.array([site.species_string for site in structure])
    alike = kinds[:, None] == kinds
    return all(
        (alike & (structure.lattice.get_all_distances(one.operate_multi(places), places) < _NEAR))
        .any(axis=1)
        .all()
        for one in operators
    )


def _group_of(structure: Structure, tolerance: float) -> int | None:
    try:
        return int(SpacegroupAnalyzer(structure, tolerance).get_space_group_number())
    except ValueError:
        return None
