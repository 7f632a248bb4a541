"""Whether atoms fill space as one solid. Slabs in a vacuum cost little energy for each atom."""

import numpy as np
from pymatgen.core import Structure

from harness.genbench.inside.validity import covalent_radius

from . import rules

_GRID = 0.4  # Å between the points at which a void is sought


def problem(structure: Structure) -> str | None:
    """Why it is no bulk solid, if it is not."""
    structure = structure.get_reduced_structure("LLL")
    if not _connected(structure):
        return "its atoms do not touch in one network that extends in three dimensions"
    if _widest_void(structure) > rules.MAX_VOID:
        return f"it has a void, with a point over {rules.MAX_VOID} Å from every atom"
    return None


def _connected(structure: Structure) -> bool:
    radii = np.array([covalent_radius(one.symbol) or 1.7 for one in structure.species])
    reach = np.maximum(rules.CONTACT, rules.CONTACT_RADII * (radii[:, None] + radii))
    centres, others, images, distances = structure.get_neighbor_list(reach.max())
    touch = distances <= reach[centres, others]
    centres, others, images = centres[touch], others[touch], images[touch]
    cells, reached = {0: np.zeros(3)}, [0]  # the cell in which a walk first meets each atom
    loops = [np.zeros(3)]  # the translations that lead from an atom to its own image
    for atom in reached:
        for other, image in zip(others[centres == atom], images[centres == atom], strict=True):
            if other not in cells:
                cells[other] = cells[atom] + image
                reached.append(other)
            loops.append(cells[atom] + image - cells[other])
    return len(cells) == len(structure) and int(np.linalg.matrix_rank(np.array(loops))) == 3


def _widest_void(structure: Structure) -> float:
    axes = [np.arange(0, 1, _GRID / length) for length in structure.lattice.abc]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    distances = structure.lattice.get_all_distances(points, structure.frac_coords)
    return float(distances.min(axis=1).max())
