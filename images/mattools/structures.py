"""Read, write and describe a structure."""

import bisect
import io
import math
from pathlib import Path
from typing import Any

import spglib
from mattools import MAX_SITES, Refused, read_text
from mattools.inside import poscar
from pymatgen.core import Composition, Structure

SYMPREC = 0.01
SYSTEMS = (
    *("triclinic", "monoclinic", "orthorhombic", "tetragonal", "trigonal", "hexagonal", "cubic"),
)
_LAST_GROUPS = (2, 15, 74, 142, 167, 194, 230)
_OURS = {".cif": "cif", ".vasp": "poscar", ".json": "json"}
_ASE = {".xyz": "extxyz", ".extxyz": "extxyz", ".lmp": "lammps-data", ".data": "lammps-data"}
_ONLY_READ = {".pwi": "espresso-in", ".in": "espresso-in", ".pwo": "espresso-out"}


def _format(path: str, formats: dict[str, str]) -> str:
    if found := formats.get(Path(path).suffix.lower()):
        return found
    if any(word in Path(path).name.upper() for word in ("POSCAR", "CONTCAR")):
        return "poscar"
    raise Refused(f"name {path} POSCAR or CONTCAR, or end it in {', '.join(formats)}")


def read(source: str) -> Structure:
    """A file, or an id of the collection."""
    if not Path(source).exists():
        from mattools import collection

        return collection.get(source).load()
    kind, text = _format(source, _OURS | _ASE | _ONLY_READ), read_text(source)
    try:
        if kind in _OURS.values():
            structure = Structure.from_str(
                poscar.plain(text) if kind == "poscar" else text, fmt=kind
            )
        else:
            import ase.io

            structure = from_atoms(ase.io.read(io.StringIO(text), format=kind))
    except Exception as error:  # these readers raise whatever a bad line leads to
        raise Refused(f"{source} cannot be read as {kind}: {error!r}") from None
    check_size(len(structure))
    if not 1e-6 < structure.volume < math.inf:
        raise Refused(f"{source} has no three-dimensional cell")
    return structure.remove_oxidation_states()


def check_size(sites: float) -> None:
    """Raises Refused for a structure with no sites, or with too many."""
    if not 0 < sites <= MAX_SITES:
        raise Refused(f"a structure has from 1 to {MAX_SITES} sites, not {sites:.0f}")


def from_atoms(atoms: Any) -> Structure:
    """ASE atoms as a pymatgen structure."""
    symbols = atoms.get_chemical_symbols()
    return Structure(atoms.cell[:], symbols, atoms.positions, coords_are_cartesian=True)


def to_atoms(structure: Structure) -> Any:
    """An ordered structure as periodic ASE atoms."""
    from ase import Atoms

    symbols = [site.specie.symbol for site in ordered(structure)]
    return Atoms(symbols, structure.cart_coords, cell=structure.lattice.matrix, pbc=True)


def ordered(structure: Structure) -> Structure:
    """The structure itself. Raises Refused if a site is partly occupied."""
    if not structure.is_ordered:
        raise Refused("the structure has partly occupied sites: order it first")
    return structure


def write(structure: Structure, path: str) -> None:
    """Write it in the format that the file's name gives, and make the folder if need be."""
    kind = _format(path, _OURS | _ASE)
    if kind not in ("cif", "json"):  # one block for each element, in the order that they first come
        order = list(dict.fromkeys(site.species_string for site in ordered(structure)))
        structure = structure.get_sorted_structure(lambda site: order.index(site.species_string))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if kind in _OURS.values():
        Path(path).write_text(structure.to(fmt=kind))
    else:
        options = {"masses": True, "specorder": order} if kind == "lammps-data" else {}
        to_atoms(structure).write(path, format=kind, **options)


def formula(composition: Composition) -> str:
    """Reduced, without brackets, and with no exception for O2 or the peroxides."""
    amounts = {element: round(amount, 4) for element, amount in composition.items()}
    whole = all(amount == int(amount) for amount in amounts.values())
    factor = math.gcd(*map(int, amounts.values())) if whole else 1
    return "".join(
        f"{element}{'' if amounts[element] == factor else format(amounts[element] / factor, 'g')}"
        for element in sorted(amounts)
    )


def _spglib_cell(structure: Structure) -> tuple[Any, Any, list[int]]:
    """A site's type is the index of the first site like it."""
    first: dict[str, int] = {}
    types = [first.setdefault(site.species_string, i) for i, site in enumerate(structure)]
    return structure.lattice.matrix, structure.frac_coords, types


def symmetry(structure: Structure, symprec: float = SYMPREC) -> Any:
    """None where atoms overlap."""
    try:
        return spglib.get_symmetry_dataset(_spglib_cell(structure), symprec)
    except spglib.SpglibError:
        return None


def standard(structure: Structure, cell: str | None, rotate: bool = True) -> Structure:
    """spglib's primitive or conventional cell."""
    if not cell:
        return structure
    if not symmetry(structure):
        raise Refused("no symmetry can be found: do atoms overlap?")
    lattice, positions, types = spglib.standardize_cell(
        _spglib_cell(structure), cell == "primitive", not rotate, SYMPREC
    )
    return Structure(lattice, [structure[int(index)].species for index in types], positions)


def describe(structure: Structure, symprec: float | None = SYMPREC) -> dict[str, Any]:
    """Its formula and cell, and its symmetry unless `symprec` is None."""
    row = {"formula": formula(structure.composition), "sites": len(structure)}
    if found := symprec and symmetry(structure, symprec):
        row["spacegroup"], row["spacegroup_symbol"] = int(found.number), found.international
        row["crystal_system"] = SYSTEMS[bisect.bisect_left(_LAST_GROUPS, found.number)]
    names = ("a", "b", "c", "alpha", "beta", "gamma", "volume", "density")
    values = (*structure.lattice.parameters, structure.volume, structure.density)
    row |= {name: round(float(value), 5) for name, value in zip(names, values, strict=True)}
    return row | {"ordered": structure.is_ordered}


def shortest_distance(structure: Structure) -> float:
    """Between any two atoms, periodic images included."""
    reach = 1.3 * (structure.volume / len(structure)) ** (1 / 3)  # close packing gives 1.12
    one, other, images, distances = structure.get_neighbor_list(reach, exclude_self=False)
    return float(distances[(one != other) | images.any(axis=1)].min())


def sites(structure: Structure, symprec: float) -> list[dict[str, Any]]:
    """A row for each site, with its Wyckoff letter and its equivalent site where known."""
    found, rows = symmetry(structure, symprec), []
    for index, site in enumerate(structure):
        row = {"index": index, "species": site.species_string}
        row["fractional"] = site.frac_coords.round(6).tolist()
        if found:
            row["wyckoff"] = found.wyckoffs[index]
            row["equivalent_to"] = int(found.equivalent_atoms[index])
        rows.append(row)
    return rows
