"""Each criterion, worked out from the submitted structure. It gives its problem, or None."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np

from . import facet, files, sites
from .slab import MOLECULES, Array, Slab, adsorbate_in, slab_of

Problems = dict[str, str | None]

SLACK = 0.02  # Å by which a least size may be missed, for rounding
LATERAL, HEIGHT, BOND, ANGLE = 0.2, 0.1, 0.08, 8  # in Å and degrees
CLEARANCE = 1.5  # Å from the rest of the molecule to the substrate
TIE = 0.01  # eV: sites that are closer in energy may come in either order


def _unless(fine: Any, problem: str) -> str | None:
    return None if fine else problem


def _stoichiometry(symbols: list[str], crystal: dict[str, Any]) -> str | None:
    found, unit = Counter(symbols), Counter(facet.crystal_of(crystal).get_chemical_symbols())
    same = all(found[one] * unit.total() == unit[one] * found.total() for one in found | unit)
    return _unless(same, "its elements are not in the crystal's proportions")


def of_bulk(atoms: Any, wanted: dict[str, Any]) -> Problems:
    """{criterion: its problem or None}, for ASE atoms that should be the bulk crystal."""
    from pymatgen.analysis.structure_matcher import StructureMatcher

    if problem := _stoichiometry(atoms.get_chemical_symbols(), wanted["crystal"]):
        return {"stoichiometry": problem}
    given, ideal = map(files.to_pymatgen, (atoms, facet.crystal_of(wanted["crystal"])))
    matcher = StructureMatcher(facet.STRAIN, 0.02, 1, primitive_cell=False, scale=False)
    # The matcher's own search for a primitive cell would average away an atom 0.25 Å out of place.
    same = abs(given.density / ideal.density - 1) < 4 * facet.STRAIN and matcher.fit(
        *(one.get_reduced_structure().get_primitive_structure(0.05) for one in (given, ideal))
    )
    return {"stoichiometry": None, "crystal": _unless(same, "it is not that crystal")}


def of_slab(atoms: Any, wanted: dict[str, Any]) -> Problems:
    """{criterion: its problem or None}, for a slab and any adsorbate on it."""
    crystal, molecule = wanted["crystal"], wanted["molecule"]
    guests = adsorbate_in(atoms, set(crystal["sites"]), molecule)
    if molecule and len(guests) > len(MOLECULES[molecule]):  # it may be an answer, repeated
        repeated = files.to_pymatgen(atoms).get_reduced_structure()
        atoms = files.from_pymatgen(repeated.get_primitive_structure(0.05))
        guests = adsorbate_in(atoms, set(crystal["sites"]), molecule)
    slab = slab_of(atoms, guests)
    found = {
        "facet": facet.problem(slab, crystal, wanted["miller"]),
        "stoichiometry": _stoichiometry(slab.symbols, crystal),
    }
    for name in ("thickness", "vacuum", "width"):
        size = getattr(slab, name)
        found[name] = _unless(size >= wanted[name] - SLACK, f"it is only {size:.2f} Å")
    if not molecule:
        return found | {"clean": _unless(not slab.guests, "it has atoms of another element")}
    if sorted(slab.guests) != sorted(symbol for symbol, _ in MOLECULES[molecule]):
        return found | {"molecule": f"the cell does not hold just one {molecule}"}
    binding = slab.guest_places[index := slab.guests.index(MOLECULES[molecule][0][0])]
    bonds = slab.nearest(binding, np.delete(slab.guest_places, index, axis=0))
    found |= {"molecule": _intact(bonds, molecule), "orientation": _upright(slab, binding, bonds)}
    return found | _placed(slab, binding, wanted)


def _intact(bonds: Array, molecule: str) -> str | None:
    """Each of our molecules is like atoms around a binding one."""
    ideal = np.array([place for _, place in MOLECULES[molecule][1:]]).reshape(-1, 3)
    if (np.abs(np.linalg.norm(bonds, axis=1) - np.linalg.norm(ideal, axis=1)) > BOND).any():
        return "a bond is too long or too short"

    def angles(vectors: Array) -> list[float]:
        pairs = itertools.combinations(vectors, 2)
        return [math.degrees(math.atan2(np.linalg.norm(np.cross(a, b)), a @ b)) for a, b in pairs]

    return _unless(np.allclose(angles(bonds), angles(ideal), 0, ANGLE), "a bond angle is wrong")


def _upright(slab: Slab, binding: Array, bonds: Array) -> str | None:
    if (bonds[:, 2] < -HEIGHT).any():
        return "the binding atom is not the molecule's lowest"
    gaps = (np.linalg.norm(slab.nearest(binding + one, slab.places), axis=1) for one in bonds)
    return _unless(all(one.min() >= CLEARANCE for one in gaps), "the molecule runs into the slab")


def _placed(slab: Slab, binding: Array, wanted: dict[str, Any]) -> Problems:
    if wanted["site"] == "best":
        ends = model_energies(wanted)
        lowest = min(energy for _, energy in ends.values())
        heights = {
            name: height for name, (height, energy) in ends.items() if energy <= lowest + TIE
        }
    else:
        heights = {wanted["site"]: wanted["height"]}
    # Off every site of the right kind, the height is taken over the nearest one.
    fitting = [
        (site.name, -slab.nearest(binding, site.place[None])[0])
        for site in sites.sites(slab, binding)
        if site.name in heights and tuple(wanted["atom"] or ()) in ((), site[2:])
    ]
    if not fitting:
        return {"site": "there is no such site under the adsorbate"}
    name, (x, y, height) = min(fitting, key=lambda pair: math.hypot(*pair[1][:2]))
    return {
        "site": _unless(math.hypot(x, y) <= LATERAL, "the binding atom is not over such a site"),
        "height": _unless(abs(height - heights[name]) <= HEIGHT + 1e-6, f"it is {height:.2f} Å"),
    }


def model_energies(wanted: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """{site: (height, energy)}, on a slab and sites that ASE makes, and not the agent's tools."""
    from ase import build

    (metal,), facet_name = wanted["crystal"]["sites"], "".join(map(str, wanted["miller"]))
    atoms = getattr(build, f"fcc{facet_name}")(metal, (3, 3, 5), wanted["crystal"]["a"], vacuum=10)
    info, top = atoms.info["adsorbate_info"], atoms.positions[:, 2].max()
    slab = Slab(
        atoms.cell.array, atoms.get_chemical_symbols(), atoms.positions, [], np.empty((0, 3))
    )
    return {
        name: sites.adsorption(slab, wanted["molecule"], np.append(place @ info["cell"], top))
        for name, place in info["sites"].items()
    }
