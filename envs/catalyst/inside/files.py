"""Read a periodic structure from its text, whatever the format."""

import io
import json
import re
import warnings
from typing import Any

import numpy as np

MAX_CHARACTERS, MAX_ATOMS, MAX_SIDE = 500_000, 1000, 200  # the side is in Å


class Unfit(ValueError):
    """Why a structure, or a request for one, cannot be used."""


def is_path(given: str) -> bool:
    """Whether this names a file, and is not a structure's own text."""
    return "\n" not in given.strip() and not given.lstrip().startswith("{")


def parse(text: str) -> Any:
    """ASE's Atoms, from CIF, POSCAR, extended XYZ or pymatgen's JSON."""
    if len(text) > MAX_CHARACTERS:
        raise Unfit(f"it is over {MAX_CHARACTERS} characters long")
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
    if fenced := re.fullmatch(r"(?s)```\w*\n(.*)```", text.strip()):
        text = fenced[1]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            atoms = _atoms(text)
    except (ImportError, Unfit):
        raise
    except Exception:  # the readers raise all kinds
        raise Unfit("it is not CIF, POSCAR, extended XYZ or pymatgen's JSON") from None
    check(atoms)
    atoms.pbc, atoms.constraints = True, []
    return atoms


def check(atoms: Any) -> None:
    """Raises Unfit for atoms that are too many, or whose cell or positions are not sane."""
    cell = atoms.cell.array
    if not 0 < len(atoms) <= MAX_ATOMS:
        raise Unfit(f"it must have from 1 to {MAX_ATOMS} atoms")
    if not ((np.abs(atoms.positions) < 1e4).all() and (np.abs(cell) <= MAX_SIDE).all()):
        raise Unfit(f"a coordinate is not a sane number, or a side is over {MAX_SIDE} Å")
    if (
        abs(np.linalg.det(cell)) < 2 * len(atoms)
        or min(atoms.cell.minkowski_reduce()[0].lengths()) < 1
    ):
        raise Unfit("it has no cell, or one with no room for its atoms")


def _atoms(text: str) -> Any:
    from ase import Atoms

    if text.lstrip().startswith("{"):
        document = json.loads(text)
        sites = document["sites"]
        _ordered([one["occu"] for site in sites for one in site["species"]])
        symbols = [site["species"][0]["element"] for site in sites]
        places = [site["abc"] for site in sites]
        return Atoms(symbols, scaled_positions=places, cell=document["lattice"]["matrix"])
    if "_cell_length_a" in text.lower():
        from ase.io.cif import parse_cif

        (block,) = (one for one in parse_cif(io.BytesIO(text.encode())) if one.has_structure())
        _ordered(block.get("_atom_site_occupancy", []))
        _few(len(block.get_symbols()))
        return block.get_atoms(fractional_occupancies=False)
    if "lattice=" in text.lower():
        from ase.io.extxyz import read_xyz

        _few(int(text.split()[0]))
        return next(read_xyz(io.StringIO(text.lstrip()), index=-1))
    return _poscar(text.split("\n"))


def _poscar(lines: list[str]) -> Any:
    from ase.io.vasp import read_vasp

    if len(lines[3].split()) == 3 and lines[4].strip()[0].isalpha():
        lines.insert(0, "")  # an empty title, which was stripped off
    _few(count := sum(int(word) for word in lines[6].split() if word.isdigit()))
    if not lines[5].strip()[0].isalpha():  # ASE would look for a POTCAR
        raise Unfit("a POSCAR must name its elements, on its sixth line")
    end = 8 + lines[7].strip().lower().startswith("s") + count  # s is for selective dynamics
    # Velocities may follow. Anything else may be a second structure, which a reader would ignore.
    if re.search(r"[^\s\d.e+-]", "".join(lines[end:]).lower().replace("cartesian", "")):
        raise Unfit("a POSCAR has other text after its last atom")
    return read_vasp(io.StringIO("\n".join(lines[:end])))


def _ordered(occupancies: list[Any]) -> None:
    if any(one not in (".", "?") and abs(float(one) - 1) > 1e-3 for one in occupancies):
        raise Unfit("it has a site that is partly occupied")


def _few(count: int) -> None:
    """Before a reader makes room for them."""
    if count > MAX_ATOMS:
        raise Unfit(f"it must have from 1 to {MAX_ATOMS} atoms")


# pymatgen's own adaptor loads much more than these need.
def to_pymatgen(atoms: Any) -> Any:
    """ASE atoms as a pymatgen structure."""
    from pymatgen.core import Structure

    return Structure(atoms.cell.array, atoms.numbers, atoms.get_scaled_positions())


def from_pymatgen(structure: Any) -> Any:
    """A pymatgen structure as periodic ASE atoms."""
    from ase import Atoms

    cell = structure.lattice.matrix
    return Atoms(structure.atomic_numbers, structure.cart_coords, cell=cell, pbc=True)
