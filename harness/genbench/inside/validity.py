"""The validity verdict, and the coordination check that stands beside it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymatgen.analysis.molecule_structure_comparator import CovalentRadius
from pymatgen.core import DummySpecies, Element, Structure
from pymatgen.io.cif import CifWriter
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

from .charge import States, is_neutral

_BOND = 1.3  # times the sum of two covalent radii
_FAR = 1.6
_MOST_NEIGHBOURS = (12, 16, 24, 32)  # for periods 1, 2 and 3, and beyond


@dataclass(frozen=True)
class Thresholds:
    """Upstream's `validity_settings`."""

    charge_tolerance: float = 0.1
    distance_scaling: float = 0.5
    min_atomic_density: float = 1e-5
    max_atomic_density: float = 0.5
    min_mass_density: float = 0.01
    max_mass_density: float = 25.0
    check_format: bool = True
    check_symmetry: bool = True


def check(structure: Structure, states: States, limits: Thresholds) -> dict[str, Any]:
    """Every verdict, with `reason` for a failure. Raises ValueError if it cannot be checked."""
    if not structure.is_ordered:
        site = next(site for site in structure if not site.is_ordered)
        raise ValueError(f"it is disordered: one site holds {site.species_string}")
    for species in structure.types_of_species:
        if isinstance(species, DummySpecies):
            raise ValueError(f"{species.symbol} is not an element")
    try:
        symmetry = SpacegroupAnalyzer(structure, 0.01, 5).get_symmetry_dataset()
    except (ValueError, AttributeError, TypeError):
        symmetry = None
    deviation = 0.0 if is_neutral(structure, states, symmetry) else 10.0
    problems = {
        "charge": "no oxidation states balance" if deviation > limits.charge_tolerance else None,
        "distance": _overlap(structure, limits.distance_scaling),
        "plausibility": _implausible(structure, limits, symmetry),
    }
    reasons = [f"{name}: {problem}" for name, problem in problems.items() if problem]
    return {
        "valid": not reasons,
        "reason": "; ".join(reasons) or None,
        **{f"{name}_valid": not problem for name, problem in problems.items()},
        "charge_deviation": deviation,
        "space_group": symmetry and int(symmetry.number),
        "space_group_symbol": symmetry and str(symmetry.international),
    }


def _overlap(structure: Structure, scaling: float) -> str | None:
    # As upstream: a species with a charge label has no radius, and counts as 1 Å.
    known = (one.atomic_radius if isinstance(one, Element) else None for one in structure.species)
    radii = np.array([float(radius or 1.0) for radius in known])
    least = (0.7 + radii[:, None] + radii) * scaling
    distances = structure.distance_matrix
    for i, j in np.argwhere(np.triu(distances < least, 1))[:1].tolist():
        pair = f"{structure[i].specie} and {structure[j].specie}"
        return f"{pair} are {distances[i, j]:.2f} Å apart, under {least[i, j]:.2f} Å"
    return None


def _implausible(structure: Structure, limits: Thresholds, symmetry: Any) -> str | None:
    lattice, density = structure.lattice, float(structure.density)
    atoms = len(structure) / lattice.volume
    if not limits.min_mass_density <= density <= limits.max_mass_density:
        return f"the density is {density:.3g} g/cm³"
    if not limits.min_atomic_density <= atoms <= limits.max_atomic_density:
        return f"there are {atoms:.3g} atoms per Å³"
    if not (lattice.volume > 1 and all(1 <= length <= 100 for length in lattice.abc)):
        return "the cell is {:.3g} by {:.3g} by {:.3g} Å".format(*lattice.abc)
    if not all(0 < angle < 180 for angle in lattice.angles):
        return "the cell is flat"
    if limits.check_format:
        try:
            str(CifWriter(structure))
        except Exception as error:
            return f"no CIF can be written ({error})"
    return "no space group is found" if limits.check_symmetry and symmetry is None else None


@functools.cache
def covalent_radius(symbol: str) -> float | None:
    """In Å, or None for an element that pymatgen has no radius for."""
    return CovalentRadius.radius.get(symbol)  # type: ignore[no-any-return]


def coordination_problem(structure: Structure) -> str | None:
    """Why an atom's surroundings are unlike its element's. Its own images count as neighbours."""
    species = structure.species
    radii = np.array([covalent_radius(one.symbol) or 1.7 for one in species])
    centres, others, _, distances = structure.get_neighbor_list(2 * _FAR * radii.max())
    ratios = distances / (radii[centres] + radii[others])
    bonds = np.bincount(centres[ratios < _BOND], minlength=len(species))
    nearest = np.full(len(species), np.inf)
    np.minimum.at(nearest, centres, ratios)
    for one, count, ratio in zip(species, bonds, nearest, strict=True):
        if ratio < 0.55:
            return f"{one.symbol} overlaps a neighbour"
        if ratio > _FAR and not one.is_noble_gas:
            return f"{one.symbol} has no neighbour"
        large = one.is_alkali or one.is_alkaline  # their radii reach into the second shell
        if count > (most := _MOST_NEIGHBOURS[-1 if large else min(one.row, 4) - 1]):
            return f"{one.symbol} has {count} neighbours, over {most}"
    return None
