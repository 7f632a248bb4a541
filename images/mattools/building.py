"""Build and transform structures. Each function takes the parsed command line."""

import math
from argparse import Namespace
from fractions import Fraction

import numpy as np
from mattools import Refused, structures
from pymatgen.core import Element, Lattice, Structure

PLANE_TOLERANCE = 0.05  # Å


def _element(symbol: str) -> Element:
    if not Element.is_valid_symbol(symbol.capitalize()):
        raise Refused(f"{symbol} is not an element")
    return Element(symbol.capitalize())


def _site(words: list[str]) -> tuple[Element, list[float]]:
    return _element(words[0]), [float(Fraction(word)) for word in words[1:]]


def _indices(structure: Structure, words: list[str]) -> list[int]:
    """An index from 0, or an element for all of its sites."""
    found: list[int] = []
    for word in words:
        named = [i for i, site in enumerate(structure) if word in (str(i), site.species_string)]
        if not named:
            raise Refused(f"no site is {word}: give an element, or 0 to {len(structure) - 1}")
        found += named
    return sorted(set(found))


def bulk(call: Namespace) -> Structure:
    """`mat bulk`: a simple prototype with the given lattice constants."""
    import ase.build

    atoms = ase.build.bulk(call.formula, call.prototype, a=call.a, c=call.c, u=call.u)
    return structures.standard(structures.from_atoms(atoms), call.cell)


def crystal(call: Namespace) -> Structure:
    """`mat crystal`: a space group with one site of each orbit."""
    species, positions = zip(*map(_site, call.site), strict=True)
    group = int(call.spacegroup) if call.spacegroup.isdigit() else call.spacegroup
    lattice = Lattice.from_parameters(*call.lattice)
    return Structure.from_spacegroup(group, lattice, species, positions, tol=1e-3)


def convert(call: Namespace) -> Structure:
    """`mat get`: the source, in the cell that was asked for."""
    return structures.standard(structures.read(call.source), call.cell)


def supercell(call: Namespace) -> Structure:
    """`mat supercell`: the source, repeated by three numbers or a matrix."""
    if len(call.size) not in (3, 9):
        raise Refused("a supercell takes 3 repeats, or the 9 entries of a matrix by rows")
    structure = structures.read(call.source)
    matrix = np.diag(call.size) if len(call.size) == 3 else np.reshape(call.size, (3, 3))
    structures.check_size(round(np.linalg.det(matrix)) * len(structure))
    return structure.make_supercell(matrix)


def strain(call: Namespace) -> Structure:
    """`mat strain`: the source, with its volume scaled or a Voigt strain applied."""
    structure = structures.read(call.source)
    if call.volume:
        return structure.scale_lattice(structure.volume * call.volume)
    xx, yy, zz, yz, xz, xy = np.array(call.voigt) / [1, 1, 1, 2, 2, 2]
    deformation = np.eye(3) + np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    if not np.linalg.eigvalsh(deformation).min() > 0:
        raise Refused("that strain collapses the cell: 1% is 0.01")
    structure.lattice = Lattice(structure.lattice.matrix @ deformation)
    return structure


def edit(call: Namespace) -> Structure:
    """Every index refers to the structure as it was read."""
    structure = structures.read(call.source)
    if not (call.replace or call.remove or call.add):
        raise Refused("give --replace, --remove or --add")
    removed = _indices(structure, call.remove)
    changes = [(_indices(structure, [old]), _element(new)) for old, new in call.replace]
    for indices, element in changes:
        for index in indices:
            structure.replace(index, element, properties=structure[index].properties)
    structure.remove_sites(removed)
    free = {key: [True] * 3 for key in structure.site_properties if key == "selective_dynamics"}
    for words in call.add:
        structure.append(*_site(words), validate_proximity=True, properties=free)
    structures.check_size(len(structure))
    return structure


def _planes(heights: np.ndarray) -> list[np.ndarray]:
    """The indices of each atomic plane, from the bottom."""
    order = np.argsort(heights, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(heights[order]) > PLANE_TOLERANCE) + 1)


def _primitive_miller(given: Structure, primitive: Structure, miller: list[int]) -> list[int]:
    indices = primitive.lattice.matrix @ np.linalg.inv(given.lattice.matrix) @ miller
    cells = len(given) // len(primitive)
    whole = [round(index * cells) for index in indices]
    return [index // math.gcd(*whole) for index in whole]


def slab(call: Namespace) -> Structure:
    """`mat slab`: whole atomic planes of a facet, with c along its normal."""
    import ase.build
    from ase.geometry import minkowski_reduce

    if not any(call.miller):
        raise Refused("the Miller indices cannot all be 0")
    given = structures.read(call.source)
    primitive = structures.standard(given, "primitive", rotate=False)
    miller = _primitive_miller(given, primitive, call.miller)
    structures.check_size((call.layers + 4) * len(primitive))
    stack = ase.build.surface(structures.to_atoms(primitive), miller, call.layers + 4)
    period = primitive.lattice.d_hkl(miller)
    planes = _planes(stack.positions[:, 2])
    heights = np.array([stack.positions[plane, 2].mean() for plane in planes])
    # The lowest period may hold part of a plane, so cleave in the next: widest gap first.
    above = heights - heights[0] - PLANE_TOLERANCE / 2
    cuts = np.flatnonzero((above > period) & (above <= 2 * period))
    cuts = sorted(cuts, key=lambda cut: -round(heights[cut] - heights[cut - 1], 3))
    if not cuts:
        raise Refused(f"these planes are under {PLANE_TOLERANCE} Å apart")
    if not 0 <= call.termination < len(cuts):
        raise Refused(f"the termination of this facet is from 0 to {len(cuts) - 1}")
    if not 0 <= call.fix <= call.layers:
        raise Refused(f"--fix is from 0 to {call.layers}")
    planes = planes[cuts[call.termination] :][: call.layers]
    atoms = stack[np.concatenate(planes)]
    structures.check_size(len(atoms) * math.prod(call.repeat))
    cell = minkowski_reduce(atoms.cell, pbc=[True, True, False])[0]
    atoms.cell = [cell[0], cell[1] * np.sign(np.cross(cell[0], cell[1])[2]), [0, 0, 1]]
    atoms.center(vacuum=call.vacuum / 2, axis=2)
    result = structures.from_atoms(atoms)
    if call.fix:
        free = [[layer >= call.fix] * 3 for layer, plane in enumerate(planes) for _ in plane]
        result.add_site_property("selective_dynamics", free)
    return result.make_supercell([*call.repeat, 1])
