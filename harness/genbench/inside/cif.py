"""One CIF block to a structure, without the guesses that pymatgen makes for a flawed one."""

import contextlib
import re
from collections import Counter
from typing import Any

import numpy as np
from pymatgen.core import Structure
from pymatgen.io.cif import CifBlock, CifParser, str2float

from . import symmetry
from .claims import Contradicted, check_formula, counts_in, is_element

_COLLISION = 0.7  # Å, under the shortest bond
_MAX_COMPARED = 1000  # sites


class _Parser(CifParser):  # type: ignore[misc]
    supplied: symmetry.Operators

    def get_symops(self, data: CifBlock) -> symmetry.Operators:
        return self.supplied or super().get_symops(data)


def read(text: str) -> Structure:
    """The block's structure. Raises ValueError, with the cause, for a flawed one."""
    if len(re.findall(r"(?m)^[ \t]*_cell_length_a\s", text)) > 1:
        raise ValueError("it has two cells in one block: start each with a data_ line")
    # pymatgen passes over a block by its name, and starts a new one even within free text.
    body = re.sub(r"(?im)^[ \t]*data_\S*", "", text)
    parser = _Parser.from_str(f"data_crystal\n{body}", check_cif=False)
    tags: dict[str, Any] = parser.as_dict()["crystal"]
    _check_sites(tags)
    usual, *others = symmetry.candidates(tags)
    # A name may leave the origin or the axes open. pymatgen's choice stands if it is possible.
    for operators in (usual, *others) if others else ():
        with contextlib.suppress(ValueError):
            if not _collides(structure := _build(parser, tags, operators)):
                return structure
    return _build(parser, tags, usual)


def _collides(structure: Structure) -> bool:
    if len(structure) > _MAX_COMPARED:
        return True
    return bool((structure.distance_matrix < _COLLISION).sum() > len(structure))


def _build(parser: _Parser, tags: dict[str, Any], operators: symmetry.Operators) -> Structure:
    parser.supplied = operators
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
        symmetry.check(structure, parser, tags)
        _check_multiplicities(structure, parser.symmetry_operations, tags)
    _check_none_is_dropped(structure, tags)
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


def _places(tags: dict[str, Any]) -> list[tuple[float | None, ...]]:
    columns = (map(_number, tags[f"_atom_site_fract_{axis}"]) for axis in "xyz")
    return list(zip(*columns, strict=False))


def _check_none_is_dropped(structure: Structure, tags: dict[str, Any]) -> None:
    """An atom of no occupancy is left out. A formula, or another atom there, may mean that."""
    if counts_in(tags.get("_chemical_formula_sum")):
        return
    shares = map(_number, tags.get("_atom_site_occupancy", ()))
    empty = [share is not None and share < 1e-6 for share in shares]
    rows = list(zip(tags["_atom_site_label"], _places(tags), empty, strict=False))
    filled = {place for _, place, is_empty in rows if not is_empty}
    for label, place, _ in rows:
        if place not in filled:
            raise Contradicted("list of sites", f"{label[:20]} has an occupancy of 0", structure)


def _check_multiplicities(
    structure: Structure, operators: symmetry.Operators, tags: dict[str, Any]
) -> None:
    stated = tags.get("_atom_site_symmetry_multiplicity") or tags.get(
        "_atom_site_site_symmetry_multiplicity", ()
    )
    labels = tags["_atom_site_label"]
    kinds = tags.get("_atom_site_type_symbol") or [re.sub(r"\d.*", "", one) for one in labels]
    rows = list(zip(kinds, map(_number, stated), _places(tags), strict=False))
    alike = Counter(row[:2] for row in rows)
    for kind, count, place in rows:
        if not count or count == 1 or None in place:  # many programs write 1 throughout
            continue
        images = [one.operate(place) for one in operators]
        fixed = int((structure.lattice.get_all_distances([place], images) < symmetry.NEAR).sum())
        held = len(operators) // max(fixed, 1)
        # SHELXL gives the order of the site's symmetry here. A file in P1 may list a whole orbit.
        if count not in (held, fixed) and not (
            len(operators) == 1 and alike[kind, count] % count == 0
        ):
            problem = f"it says {count:g} for a site of {kind[:20]}, and the cell holds {held}"
            raise Contradicted("multiplicities", problem, structure)
