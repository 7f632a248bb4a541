"""The agent's tools. Each reads a structure from a file or from its text, and writes a POSCAR."""

import math
import warnings
from pathlib import Path
from typing import Any, Literal

from harness import tool

_MAX_INDEX, _MAX_SLABS = 4, 20


def _read(structure: str) -> Any:
    from . import files

    if files.is_path(structure):
        if not (path := Path(structure.strip())).is_file():
            raise files.Unfit(f"there is no file {structure[:200]}")
        with path.open(encoding="utf-8", errors="replace") as file:
            structure = file.read(files.MAX_CHARACTERS + 1)
    return files.parse(structure)


def _write(atoms: Any, path: str) -> dict[str, Any]:
    from ase.io.vasp import write_vasp

    from . import files

    files.check(atoms)
    write_vasp(path, atoms, direct=True, sort=True)
    return {"file": path, "formula": atoms.get_chemical_formula("metal")}


def _slab(structure: str) -> Any:
    from .files import Unfit
    from .slab import slab_of

    if (slab := slab_of(_read(structure))).vacuum < 4:
        raise Unfit("it is not a slab: it has under 4 Å of vacuum")
    return slab


def _sizes(slab: Any) -> dict[str, float]:
    return {name: round(getattr(slab, name), 3) for name in ("thickness", "vacuum", "width")}


def _point(site: list[float]) -> Any:
    import numpy as np

    if len(site) != 3 or max(map(abs, site)) > 1000:
        raise ValueError("a site is three coordinates, each within 1000 Å")
    return np.array(site, dtype=float)


@tool
def build_bulk(
    space_group: int,
    cell: list[float],
    elements: list[str],
    positions: list[list[float]],
    path: str = "bulk.vasp",
) -> dict[str, Any]:
    """Build a crystal's conventional cell from its space group.

    Args:
        space_group: Its number, from 1 to 230. Where there are two origins, the first is used.
        cell: a, b and c in Å, then alpha, beta and gamma in degrees.
        elements: The element of each distinct site.
        positions: The fractional coordinates of each distinct site.
        path: The POSCAR to write.
    """
    from ase.data import atomic_numbers
    from ase.spacegroup import crystal

    if not 1 <= space_group <= 230 or len(cell) != 6:
        raise ValueError("space_group is from 1 to 230, and cell has six numbers")
    if not 0 < len(elements) <= 50 or [len(one) for one in positions] != [3] * len(elements):
        raise ValueError("give from 1 to 50 elements, and three coordinates for each")
    if unknown := set(elements) - atomic_numbers.keys():
        raise ValueError(f"{min(unknown)[:20]!r} is not an element")
    return _write(crystal(elements, positions, spacegroup=space_group, cellpar=cell), path)


@tool
def cut_slabs(
    bulk: str, miller: list[int], thickness: float, vacuum: float, width: float = 0
) -> list[dict[str, Any]]:
    """Cut a slab for each termination of a facet, and write them to slab_0.vasp, slab_1.vasp...

    Args:
        bulk: The crystal: a file's path, or its text.
        miller: The facet's three indices, in that very cell.
        thickness: The least distance from the lowest atom to the highest, in Å.
        vacuum: The gap from the highest atom to the lowest of the next image, in Å.
        width: The least distance between periodic images in the plane, in Å.
    """
    from pymatgen.core.surface import SlabGenerator

    from .files import from_pymatgen, to_pymatgen
    from .slab import slab_of

    if len(miller) != 3 or not 0 < max(map(abs, miller)) <= _MAX_INDEX:
        raise ValueError(f"miller is three indices up to {_MAX_INDEX}, and not all zero")
    if not (0 < thickness <= 50 and 4 <= vacuum <= 100 and 0 <= width <= 30):
        raise ValueError("thickness is up to 50 Å, vacuum from 4 to 100 Å and width up to 30 Å")
    if len(atoms := _read(bulk)) > 100:
        raise ValueError("the crystal's cell can have at most 100 atoms")
    crystal = to_pymatgen(atoms)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # pymatgen's size is that of whole cells, whose outermost atoms are closer together.
        for extra in range(1, 30):
            cuts = SlabGenerator(crystal, miller, thickness + extra, 20).get_slabs()[:_MAX_SLABS]
            slabs = [slab_of(from_pymatgen(one)) for one in cuts]
            if all(one.thickness >= thickness for one in slabs):
                break
    found = []
    for number, slab in enumerate(slabs):
        repeats = [max(1, math.ceil(width / math.hypot(*side))) for side in slab.cell[:2]]
        wide = slab.spaced(vacuum).atoms().repeat([*repeats, 1])
        wide.center(axis=2)
        found.append(_write(wide, f"slab_{number}.vasp") | _sizes(slab_of(wide)))
    return found


@tool
def find_sites(slab: str) -> list[dict[str, Any]]:
    """List one adsorption site of each kind on the upper face of a clean slab.

    An ontop site names its atom's element and number of nearest neighbours. Sites between atoms
    are listed only for a slab of one element. Positions are Cartesian, with z along the normal.

    Args:
        slab: A file's path, or its text.
    """
    from .sites import sites

    found: dict[tuple[str, str, int], dict[str, Any]] = {}
    for site in sites(_slab(slab)):
        atom = {"element": site.element, "coordination": site.coordination} if site.element else {}
        entry = {"name": site.name, **atom, "site": site.place.round(4).tolist()}
        found.setdefault((site.name, site.element, site.coordination), entry)
    return list(found.values())


@tool
def add_adsorbate(
    slab: str,
    molecule: Literal["H", "C", "N", "O", "CO", "OH", "CO2", "H2O", "NH3"],
    site: list[float],
    height: float,
    path: str = "adsorbed.vasp",
) -> dict[str, Any]:
    """Put a molecule over a site. The cell grows, so that the vacuum stays as it was.

    Args:
        slab: A file's path, or its text.
        molecule: It binds through its C, else its N, else its O. CO2 lies flat, along x.
        site: A position, as find_sites gives it.
        height: Of the binding atom over the site, in Å.
        path: The POSCAR to write.
    """
    import numpy as np

    if not -2 <= height <= 10:
        raise ValueError("height is from -2 to 10 Å")
    done = _slab(slab).holding(molecule, _point(site) + np.array([0, 0, height]))
    return _write(done.atoms(), path) | _sizes(done)


@tool
def adsorption_energy(
    slab: str, atom: Literal["H", "C", "N", "O"], site: list[float]
) -> dict[str, float]:
    """Lower an atom onto a site of a frozen metal slab, until the EMT energy stops falling.

    Gives that height in Å, and the energy in eV against the clean slab and the free atom. EMT is a
    crude model for adsorbates: these are not measured or first-principles energies.

    Args:
        slab: A clean slab of Al, Ni, Cu, Pd, Ag, Pt or Au: a file's path, or its text.
        atom: The adsorbate.
        site: A position, as find_sites gives it.
    """
    from .sites import adsorption

    height, energy = adsorption(_slab(slab), atom, _point(site))
    return {"height": round(height, 3), "model_energy": round(energy, 4)}


TOOLS = (build_bulk, cut_slabs, find_sites, add_adsorbate, adsorption_energy)
