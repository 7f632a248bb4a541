"""The space group that a CIF names: its operators, and whether the cell and the atoms have it."""

import functools
import re
from typing import Any

import numpy as np
import spglib
from pymatgen.core import Structure, SymmOp
from pymatgen.io.cif import CifBlock, CifParser
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

from .claims import Contradicted

Operators = list[Any]
NEAR = 0.1  # Å by which an atom may miss the place that the named group gives it
_STRAIN = 0.02  # in products of the cell's vectors: 1% of a length, or about a degree
_LISTS = ("_symmetry_equiv_pos_as_xyz", "_space_group_symop_operation_xyz")
_GROUP = re.compile(r"(?i)space_group_name_(h[-_]m|hall)|space_group_it_number|int_tables_number")
_NO_GROUP = ("", "?", ".", "1", "p1", "unknown")
_CHOICES = {"1": "1", "2": "2", "s": "1", "z": "2", "h": "H", "r": "R"}  # of origin, or of axes
_SUFFIX = re.compile(r"(?i)(.+?)\s*(?::\s*([12hr])|([szhr])|\(?origin(?: choice)? ([12])\)?)\s*")


def _is_listed(tags: dict[str, Any]) -> bool:
    return any(tag.startswith(_LISTS) for tag in tags)


def _names(tags: dict[str, Any]) -> dict[str, str]:
    return {
        tag: value
        for tag, value in tags.items()
        if _GROUP.search(tag) and isinstance(value, str) and _plain(value) not in _NO_GROUP
    }


def _plain(name: str) -> str:
    return re.sub(r"[\s_]", "", name).lower()


@functools.cache
def _settings() -> list[Any]:
    return [spglib.get_spacegroup_type(hall) for hall in range(1, 531)]


def _operators(setting: Any) -> Operators:
    found: Any = spglib.get_symmetry_from_database(setting.hall_number)
    pairs = zip(found["rotations"], found["translations"], strict=True)
    return [SymmOp.from_rotation_and_translation(*pair) for pair in pairs]


def _choices(name: str) -> list[Any]:
    """The settings of a group, by name or number, that differ in origin or in rhombohedral axes."""
    # Older tables write Fd3m for Fd-3m.
    return [
        one
        for one in _settings()
        if one.choice in _CHOICES.values()
        and _plain(name)
        in (
            str(one.number),
            _plain(one.international_full),
            short := _plain(one.international_short),
            short.replace("-", "") if one.number >= 200 else short,
        )
    ]


def _stated(tag: str, name: str, code: str = "") -> Operators:
    """The operators, if the name settles the setting. pymatgen misreads most such names."""
    if "hall" in tag.lower():
        found = [
            one for one in _settings() if one.hall_symbol.lower().split() == name.lower().split()
        ]
    else:
        if suffix := _SUFFIX.fullmatch(name):
            name, code = suffix[1], suffix[2] or suffix[3] or suffix[4]
        found = [one for one in _choices(name) if one.choice == _CHOICES.get(code.lower())]
    return _operators(found[0]) if found else []


def candidates(tags: dict[str, Any]) -> list[Operators]:
    """The operators that a file may mean, the likeliest first. Empty ones leave it to pymatgen."""
    if _is_listed(tags):
        return [[]]
    code = next((str(v) for k, v in tags.items() if k.endswith("coordinate_system_code")), "")
    names = _names(tags)
    for tag in sorted(names, key=lambda tag: "hall" not in tag.lower()):
        if stated := _stated(tag, names[tag], code):
            return [stated]
    name = min(names.values(), key=str.isdigit, default="")
    return [[], *map(_operators, _choices(name))]


def check(structure: Structure, parser: CifParser, tags: dict[str, Any]) -> None:
    """The cell must fit the operators, and each name or number must be theirs or the atoms'."""
    used, names = parser.symmetry_operations, _names(tags)
    if names and len(used) == 1 and not _is_listed(tags):
        name = next(iter(names.values()))[:40]
        raise ValueError(f"it lists no operators, and the space group {name} is not known")
    if not _fits_cell(structure, used):
        cell = " ".join(f"{one:.4g}" for one in structure.lattice.parameters)
        raise Contradicted("space group", f"the cell {cell} lacks its symmetry", structure)
    for tag, name in names.items():
        named = _stated(tag, name)
        if not named and "hall" not in tag.lower():
            named = CifParser.get_symops(parser, CifBlock({tag: name}, [], ""))
        if len(named) <= 1:
            continue
        group, own = _number(named), _number(used)
        if group == own if group and own else len(named) <= len(used):
            continue
        # The cell may be a primitive one, or have another origin.
        if _is_listed(tags) and (
            (group and group in (_group_of(structure, near) for near in (0.01, NEAR)))
            or (_fits_cell(structure, named) and _is_closed(structure, named))
        ):
            continue
        problem = f"it says {name[:40]}, and its operators are those of group {own}"
        if _is_listed(tags) and len(used) < len(named):
            problem = f"it says {name[:40]}, and lists {len(used)} of its {len(named)} operators"
        raise Contradicted("space group", problem, structure)


def _number(operators: Operators) -> int | None:
    rotations = np.array([one.rotation_matrix.round() for one in operators], dtype="intc")
    # A cell that has these rotations, whatever the file's own is.
    metric = np.mean([one.T @ np.diag([1, 1.3, 1.7]) @ one for one in rotations], axis=0)
    try:
        group = spglib.get_spacegroup_type_from_symmetry(
            rotations,
            [one.translation_vector for one in operators],
            np.linalg.cholesky(metric),
            1e-3,
        )
    except (spglib.SpglibError, np.linalg.LinAlgError):  # they are no group
        return None
    return group.number if group else None


def _fits_cell(structure: Structure, operators: Operators) -> bool:
    metric, lengths = structure.lattice.metric_tensor, structure.lattice.abc
    allowed = _STRAIN * np.outer(lengths, lengths)
    rotations = (one.rotation_matrix for one in operators)
    return all((abs(one.T @ metric @ one - metric) <= allowed).all() for one in rotations)


def _is_closed(structure: Structure, operators: Operators) -> bool:
    """Whether each operator takes every atom to one of its kind."""
    places, kinds = structure.frac_coords, np.array([site.species_string for site in structure])
    alike = kinds[:, None] == kinds
    return all(
        (alike & (structure.lattice.get_all_distances(one.operate_multi(places), places) < NEAR))
        .any(axis=1)
        .all()
        for one in operators
    )


def _group_of(structure: Structure, tolerance: float) -> int | None:
    try:
        return int(SpacegroupAnalyzer(structure, tolerance).get_space_group_number())
    except ValueError:
        return None
