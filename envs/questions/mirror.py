"""Turn a structure file into its mirror image, where that is another structure."""

import io
import re
import warnings
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from harness import Task

if TYPE_CHECKING:
    from ase import Atoms

_SYMPREC = 0.1  # Å
_MAX_ATOMS, _MAX_INPUT_BYTES = 2000, 1 << 20
_NAMES_A_HAND = re.compile(r"(left|right)[- ]hand|clockwise|enantio|\([RS]\)-", re.IGNORECASE)
# The space groups that come in pairs of mirror images, so that naming one fixes the hand.
_PAIRED = {76, 78, 91, 92, 95, 96, 144, 145, 151, 152, 153, 154, 169, 170, 171, 172}
_PAIRED |= {178, 179, 180, 181, 212, 213}


def other_hand(task: Task, path: str, text: str) -> str | None:
    """None unless the structure is chiral, and the task says or shows which hand it wants."""
    if not (kind := format_of(path, text)) or not (atoms := read(text, kind)):
        return None
    chiral, group = _symmetry(atoms)
    if chiral and (group in _PAIRED or _NAMES_A_HAND.search(task.prompt) or _chiral_input(task)):
        return _inverted(atoms, text, kind)
    return None


def format_of(path: str, text: str) -> str | None:
    """ASE's name for the file's format, or None if it seems to hold no structure."""
    name = PurePosixPath(path).name.lower()
    if name.endswith(".cif"):
        return "cif"
    if name.endswith("xyz"):
        return "extxyz"
    if re.search(r"poscar|contcar|\.vasp$", name):
        return "vasp"
    if "xlo xhi" in text and re.search(r"(?m)^Atoms", text):
        return "lammps-data"
    return "espresso-in" if re.search(r"(?i)&system\b", text) else None


def read(text: str, kind: str) -> "Atoms | None":
    """The atoms, or None if ASE cannot read them or they are too many."""
    import ase.io

    try:
        with warnings.catch_warnings(action="ignore"):
            atoms = ase.io.read(io.StringIO(text), format=kind)
    except Exception:  # ASE's readers raise many kinds, and such a file is no structure
        return None
    return atoms if not isinstance(atoms, list) and len(atoms) <= _MAX_ATOMS else None


def _symmetry(atoms: "Atoms") -> tuple[bool, int | None]:
    """Whether it has only proper symmetry operations, and a crystal's space group."""
    import numpy as np
    from pymatgen.core import Molecule, Structure
    from pymatgen.symmetry.analyzer import PointGroupAnalyzer, SpacegroupAnalyzer

    if atoms.cell.rank == 3:
        cell = Structure(atoms.cell[:], atoms.numbers, atoms.positions, coords_are_cartesian=True)
        crystal = SpacegroupAnalyzer(cell, _SYMPREC)
        operations, group = crystal.get_symmetry_operations(), crystal.get_space_group_number()
    elif len(atoms) > 3 and np.linalg.matrix_rank(atoms.positions - atoms.positions[0], 0.1) == 3:
        molecule = PointGroupAnalyzer(Molecule(atoms.numbers, atoms.positions), _SYMPREC)
        operations, group = molecule.get_symmetry_operations(), None
    else:
        return False, None
    return all(np.linalg.det(one.rotation_matrix) > 0 for one in operations), group


def _chiral_input(task: Task) -> bool:
    for path, source in task.files.items():
        if isinstance(source, Path) and source.stat().st_size > _MAX_INPUT_BYTES:
            continue
        text = (source.read_bytes() if isinstance(source, Path) else source).decode("latin-1")
        if (kind := format_of(path, text)) and (atoms := read(text, kind)) and _symmetry(atoms)[0]:
            return True
    return False


def _inverted(atoms: "Atoms", text: str, kind: str) -> str:
    """Every position through the origin, with the rest of the file kept as far as possible."""
    if kind == "espresso-in":  # a writer would need all the other settings again
        head, card, rest = re.split(r"(?i)(ATOMIC_POSITIONS.*\n)", text, maxsplit=1)
        rows = [line.split() for line in rest.strip().splitlines()]
        for row in rows[: len(atoms)]:
            row[1:4] = [x[1:] if x.startswith("-") else f"-{x.lstrip('+')}" for x in row[1:4]]
        return head + card + "".join(f"{' '.join(row)}\n" for row in rows)
    atoms.positions *= -1
    atoms.wrap()
    return written(atoms, text, kind)


def written(atoms: "Atoms", text: str, kind: str) -> str:
    """These atoms in the format and style of `text`, which is no pw.x input."""
    import ase.io

    options = {}
    if kind == "lammps-data":
        style = re.search(r"(?m)^Atoms\s*#\s*(\w+)", text)
        order = dict(sorted(zip(atoms.arrays["type"], atoms.symbols, strict=True)))
        options = {"specorder": list(order.values()), "masses": "Masses" in text}
        options["atom_style"] = style[1] if style else "atomic"
    binary = io.BytesIO()
    with io.TextIOWrapper(binary, "latin-1", write_through=True) as file:
        ase.io.write(binary if kind == "cif" else file, atoms, format=kind, **options)
        return binary.getvalue().decode("latin-1")
