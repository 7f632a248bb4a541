"""Molecules on surfaces."""

import itertools
import math
import random

from harness import Task

from .building import structures
from .common import Vector, poscar, worded

_ADSORBED = (
    (
        "`slab.vasp` is the (111) slab of an fcc metal.",
        """We are comparing adsorption sites on a close-packed metal surface. `slab.vasp` is the
        clean fcc(111) slab.""",
        "Prepare starting geometries for adsorption on the fcc(111) surface in `slab.vasp`.",
    ),
    (
        """Stand one {foot}{head} molecule upright on its upper face, {foot} down, with a
        {foot}-{head} bond of {bond} Å. The {foot} atom is {reach} Å from each of its nearest metal
        atoms, none of which moves.""",
        """A single {foot}{head} binds through {foot} to the face at larger z, along the normal.
        Make it {bond} Å long and its bonds to the metal {reach} Å, and leave the slab as it is.""",
    ),
    (
        """Save it on the {first} site as `{first}.vasp`, and on the {second} site as
        `{second}.vasp`.""",
        "Write `{first}.vasp` and `{second}.vasp`, with the molecule on the site of each name.",
    ),
)
_MOLECULES = (
    ("C", "O", 1.17),
    ("N", "O", 1.2),
    ("O", "H", 0.98),
    ("C", "H", 1.1),
    ("N", "H", 1.03),
)


def adsorbed_molecule(rng: random.Random) -> Task:
    """Put a molecule on two sites of a (111) slab, whose stacking runs either way."""
    metal = rng.choice(("Rh", "Pd", "Ir", "Pt"))
    spacing = rng.uniform(3.75, 4.0) / math.sqrt(2)
    foot, head, bond = rng.choice(_MOLECULES)
    bond, reach = round(bond + rng.uniform(-0.03, 0.03), 2), rng.randint(195, 220) / 100
    rise, height = spacing * math.sqrt(2 / 3), rng.uniform(20, 28)
    cell = [(2 * spacing, 0, 0), (spacing, math.sqrt(3) * spacing, 0), (0, 0, height)]
    way, u, v, top = rng.choice((-1, 1)), rng.random(), rng.random(), rng.uniform(9, 12)

    def at(i: float, j: float, z: float) -> Vector:
        return ((u + i / 2) % 1, (v + j / 2) % 1, (top + z) / height)

    slab = [
        (metal, at(i + way * depth / 3, j + way * depth / 3, -depth * rise))
        for depth, i, j in itertools.product(range(3), range(2), range(2))
    ]
    rng.shuffle(slab)
    # Each site's place in the surface cell, and its distance from the atoms around it.
    hollow = spacing / math.sqrt(3)
    sites = {"hcp": (way / 3, way / 3, hollow), "fcc": (-way / 3, -way / 3, hollow)}
    sites["bridge"] = (0.5, 0, spacing / 2)
    chosen, targets = rng.sample(list(sites), 2), {}
    for name in chosen:
        i, j, aside = sites[name]
        z = math.sqrt(reach**2 - aside**2)
        molecule = [(foot, at(i, j, z)), (head, at(i, j, z + bond))]
        targets[f"{name}.vasp"] = poscar(cell, slab + molecule)
    given = {"foot": foot, "head": head, "bond": bond, "reach": reach}
    return structures(
        "adsorbed_molecule",
        worded(rng, _ADSORBED),
        given=given | {"first": chosen[0], "second": chosen[1]},
        files={"slab.vasp": poscar(cell, slab)},
        targets=targets,
        mistakes={
            "swaps_the_hollows": (
                '"hcp": layers[1][0], "fcc": layers[2][0]',
                '"hcp": layers[2][0], "fcc": layers[1][0]',
            )
        },
    )
