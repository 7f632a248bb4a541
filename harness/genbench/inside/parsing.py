"""Text to a structure. The text is not trusted: only its cell, species and positions are kept."""

import ast
import io
import itertools
import json
import re
from typing import Any

import numpy as np
from pymatgen.core import Element, Lattice, Species, Structure

from harness.images.mattools.inside.poscar import plain

from . import cif, texts
from .claims import Contradicted, check_formula, is_element

MAX_BYTES = 4 << 20
MAX_SITES = 1000
_CUT_HEAD = re.compile(r"(?i)(?!\s*lattice vel)[ \t]*\S.*\n *[-.\d]+ *$")  # a title and a scale
_POSITION = re.compile(r"[ \t]*(?:[-+.\d]\S*(?:[ \t]+|$)){3}")


def parse(text: str) -> Structure:
    """Read one structure from CIF, POSCAR, extended XYZ or JSON.

    Raises ValueError with the reason; Contradicted if the atoms are not as the text describes.
    """
    if not (text := texts.tidy(text)).strip():
        raise ValueError("it is empty")
    if len(text) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
    text, *more = texts.split(text, is_line=True)
    if more:
        raise ValueError(f"it holds {len(more) + 1} structures, where one is expected")
    readers = {"CIF": cif.read, "POSCAR": _from_poscar, "XYZ": _from_xyz, "JSON": _from_json}
    kind = texts.format_of(text) or texts.format_of(plain(text))
    if not kind:
        raise ValueError("it cannot be read as CIF, POSCAR, extended XYZ or JSON")
    try:
        if texts.is_cut_in_a_number(text):
            raise ValueError("it is cut short, within its last number")
        structure = readers[kind](text)
    except Contradicted as error:
        _check_size(error.structure)
        raise
    except (ImportError, MemoryError, PermissionError, FileNotFoundError):  # not the text's fault
        raise
    except Exception as error:  # the parsers raise nearly every kind
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        if kind == "JSON" and detail == "it lacks 'lattice'":
            detail += f", and has no structure under {', '.join(texts.WRAPPERS)}"
        raise ValueError(f"it cannot be read as {kind}: {' '.join(detail.split())[:300]}") from None
    _check_size(structure)
    return structure


def _check_size(structure: Structure) -> None:
    if not 0 < len(structure) <= MAX_SITES:
        raise ValueError(f"it has {len(structure)} sites, and 1 to {MAX_SITES} are allowed")
    if not (np.isfinite(structure.cart_coords).all() and 0 < structure.volume < np.inf):
        raise ValueError("its cell is flat, or a number in it is not finite")


def _from_poscar(text: str) -> Structure:
    from pymatgen.io.vasp.inputs import Poscar

    text = plain(text)
    head = texts.POSCAR_HEAD.match(text, text.find("\n") + 1)
    assert head
    symbols, counts = (re.sub("[!#].*", "", head[part]).split() for part in ("symbols", "counts"))
    if symbols and len(symbols) != len(counts):
        raise ValueError(f"it names {len(symbols)} elements, and counts {len(counts)}")
    if text.count("configuration=") > 1:
        raise ValueError("it is a trajectory: write each frame as a POSCAR")
    lines = text[head.end() :].split("\n")
    lines = lines[2:] if lines[0].lstrip().startswith(("s", "S")) else lines[1:]
    # Velocities may follow, after a line that is blank or names their kind.
    rows = [line.split() for line in itertools.takewhile(_POSITION.match, lines)]
    if len(rows) != (total := sum(map(int, counts))):
        raise ValueError(f"it counts {total} atoms, and lists {len(rows)}")
    if _CUT_HEAD.match("\n".join(lines[total : total + 2])):
        raise ValueError("a part of another structure follows its atoms")
    poscar = Poscar.from_str(text, read_velocities=False)
    if not poscar.true_names:
        raise ValueError("it does not name its elements")
    read = poscar.structure
    structure = Structure(read.lattice, read.species, read.frac_coords)
    for number, (row, site) in enumerate(zip(rows, structure, strict=True), 1):
        if is_element(row[-1]) and row[-1] not in ("F", "T", site.specie.symbol):  # F: a fixed axis
            problem = f"atom {number} is counted as {site.specie.symbol}, and marked {row[-1]}"
            raise Contradicted("formula", problem, structure)
    return structure


def _from_xyz(text: str) -> Structure:
    import ase.io

    count, _, *rows = text.strip().split("\n")
    if int(count) != len(rows):
        raise ValueError(f"it counts {int(count)} atoms, and lists {len(rows)}")
    atoms: Any = ase.io.read(io.StringIO(text.strip()), format="extxyz")
    if not (atoms.pbc.all() and atoms.cell.rank == 3):
        raise ValueError("it has no Lattice that is periodic in three directions")
    shares = atoms.info.get("occupancy", {})  # as ASE keeps a CIF's
    partial = [share for site in shares.values() for share in site.values()]
    if any(share != 1 for share in (*partial, *atoms.arrays.get("occupancy", ()))):
        raise ValueError("it is disordered")
    symbols = atoms.get_chemical_symbols()
    structure = Structure(atoms.cell.array, symbols, atoms.get_scaled_positions(wrap=False))
    check_formula(structure, atoms.info.get("formula"))
    return structure


def _from_json(text: str) -> Structure:
    """pymatgen's form, OPTIMADE's, {lattice, species, frac_coords}, or CDVAE's {lengths, angles,
    atom_types, frac_coords}.

    Not `Structure.from_dict`, which builds any Python class that a site's properties name.
    """
    # pandas writes a dict as Python spells it.
    data = ast.literal_eval(text.strip()) if re.match(r"\s*\{\s*'", text) else json.loads(text)
    if "lattice" not in data and "lengths" in data:
        lattice = Lattice.from_parameters(*map(float, [*data["lengths"], *data["angles"]]))
    else:
        cell = data["lattice_vectors" if "lattice_vectors" in data else "lattice"]
        lattice = Lattice(cell["matrix"] if isinstance(cell, dict) else cell)
    if "cartesian_site_positions" in data:
        places = np.array(data["cartesian_site_positions"], float).reshape(-1, 3)
        structure = Structure(lattice, _optimade_species(data), places, coords_are_cartesian=True)
    elif "sites" not in data:
        given = data["atom_types" if "atom_types" in data else "species"]
        species = [Element.from_Z(one) if type(one) is int else str(one) for one in given]
        structure = Structure(lattice, species, np.array(data["frac_coords"], float).reshape(-1, 3))
    else:
        structure = _from_sites(lattice, data["sites"])
    check_formula(structure, data.get("formula"))
    return structure


def _optimade_species(data: dict[str, Any]) -> list[Any]:
    """A site names a species, which may be a mixture. With no list of those, it is an element."""
    kinds = data.get("species") or []
    mixes = {
        one["name"]: dict(zip(one["chemical_symbols"], one["concentration"], strict=True))
        for one in (json.loads(kinds) if isinstance(kinds, str) else kinds)
    }
    return [mixes.get(name, str(name)) for name in data["species_at_sites"]]


def _from_sites(lattice: Lattice, sites: list[dict[str, Any]]) -> Structure:
    mixes = [{_species(one): one.get("occu", 1) for one in site["species"]} for site in sites]
    positions = np.array([site["abc"] for site in sites], float).reshape(-1, 3)
    moments = [(site.get("properties") or {}).get("magmom") for site in sites]
    magnetic = all(isinstance(moment, int | float) for moment in moments)  # they lower symmetry
    return Structure(
        lattice, mixes, positions, site_properties={"magmom": moments} if magnetic else None
    )


def _species(entry: dict[str, Any]) -> Any:
    symbol, charge = str(entry["element"]), entry.get("oxidation_state")
    return Element(symbol) if charge is None else Species(symbol, float(charge))
