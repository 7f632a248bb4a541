"""Elastic constants, and the films that they shape."""

import math
import random

from harness import Task

from .building import structures
from .common import Vector, log_uniform, poscar, text, worded
from .constants import GPA
from .reports import Report, percent

_STIFFNESS = (
    (
        "`stresses.csv` holds synthetic results for strained cells of a hexagonal alloy.",
        """We deformed the cell of an hcp alloy in random ways, and computed the stress each time.
        The synthetic results are in `stresses.csv`.""",
        """A finite-element model needs the elastic properties of a hexagonal crystal.
        `stresses.csv` pairs small strains of it with synthetic stresses.""",
    ),
    (
        """The sixfold axis is along {axis}. Strains are components of the symmetric tensor, and
        stresses are {convention}. The unstrained cell has a small residual stress.""",
        """Its c axis lies along {axis}, and the reference cell was not fully relaxed. The `e`
        columns are tensor strains, not engineering ones. The `s` columns are {convention}.""",
    ),
)
_CONVENTIONS = {
    "as VASP prints them on the `in kB` line of OUTCAR": -10.0,
    "as ASE's `get_stress` returns them": 1 / GPA,
    "in bar, as LAMMPS reports the pressure tensor": -1e4,
}
_COMPONENTS = ("xx", "yy", "zz", "xy", "yz", "xz")


def hexagonal_stiffness(rng: random.Random) -> Task:
    """Fit a hexagonal crystal's stiffness, and average it for a polycrystal."""
    c11 = log_uniform(rng, 50, 500)
    spans = ((0.25, 0.55), (0.15, 0.4), (0.8, 1.3), (0.15, 0.4))
    c12, c13, c33, c44 = (c11 * rng.uniform(*span) for span in spans)
    axis, convention = rng.choice("xyz"), rng.choice(list(_CONVENTIONS))
    across, along, rows = rng.uniform(-0.3, 0.3), rng.uniform(-0.3, 0.3), []
    for _ in range(rng.randint(12, 20)):
        strain = {one: round(rng.uniform(-0.006, 0.006), 5) for one in _COMPONENTS}
        e33 = strain[2 * axis]
        basal = strain["xx"] + strain["yy"] + strain["zz"] - e33
        stress = {one: (2 * c44 if axis in one else c11 - c12) * e for one, e in strain.items()}
        for one in _COMPONENTS[:3]:
            stress[one] += across + c12 * basal + c13 * e33
        stress[2 * axis] = along + c13 * basal + c33 * e33
        shown = (_CONVENTIONS[convention] * rng.gauss(one, 2e-7 * c11) for one in stress.values())
        rows.append(",".join(f"{x:.7g}" for x in (*strain.values(), *shown)))
    c66, m = (c11 - c12) / 2, c11 + c12 + 2 * c33 - 4 * c13
    square, voigt = (c11 + c12) * c33 - 2 * c13**2, (2 * (c11 + c12) + 4 * c13 + c33) / 9
    reuss = 2.5 * square * c44 * c66 / (3 * voigt * c44 * c66 + square * (c44 + c66))
    header = ",".join(f"{kind}_{one}" for kind in "es" for one in _COMPONENTS)
    return Report(
        wording=_STIFFNESS,
        given={"axis": axis, "convention": convention},
        files={"stresses.csv": text(header, rows)},
        fields={
            "normal": percent("the list of C11, C12, C13 and C33, with c as axis 3, in GPa", 0.2),
            "C44": percent("in GPa", 0.2),
            "K": percent("the Voigt-Reuss-Hill bulk modulus, in GPa", 0.2),
            "G": percent("the Voigt-Reuss-Hill shear modulus, in GPa", 0.2),
        },
        truth={
            "normal": [c11, c12, c13, c33],
            "C44": c44,
            "K": (voigt + square / m) / 2,
            "G": ((m + 12 * c44 + 12 * c66) / 30 + reuss) / 2,
        },
        mistakes={"tensor_shears": (" * [1, 1, 1, 2, 2, 2]", "")},
    ).task(rng, "hexagonal_stiffness", "scientific_analysis", "alloy")


_FILMS = (
    (
        """A zincblende film, whose relaxed primitive cell is `bulk.vasp`, grows coherently on a
        cubic substrate with a = {substrate} Å.""",
        """We want the band structure of a pseudomorphic layer on a cubic wafer (a = {substrate} Å).
        `bulk.vasp` is the primitive cell of the layer's unstrained zincblende crystal.""",
        """The zincblende compound in `bulk.vasp` is deposited, cube on cube and without
        dislocations, on a crystal whose cubic lattice parameter is {substrate} Å.""",
    ),
    (
        """Its surface is free. Use linear elasticity, with strains measured from the film's own
        lattice, and C11 = {c11}, C12 = {c12} and C44 = {c44} GPa. Keep the fractional
        coordinates.""",
        """The film's stiffnesses C11, C12 and C44 are {c11}, {c12} and {c44} GPa. Treat it as
        linearly elastic, with its relaxed lattice as the reference and nothing pressing on its
        surface, and ignore internal relaxation.""",
    ),
    (
        """Save the strained two-atom cell for growth on ({first}) as `film_{first}.vasp`, and that
        for ({second}) as `film_{second}.vasp`.""",
        """Two wafers are on offer, ({first}) and ({second}). Write the film's two-atom cell on
        each, to `film_{first}.vasp` and `film_{second}.vasp`.""",
    ),
)


def epitaxial_strain(rng: random.Random) -> Task:
    """Strain a primitive cell as it would be on two faces of a substrate."""
    cation, anion = rng.choice(("Al", "Ga", "In")), rng.choice(("P", "As", "Sb"))
    a, c11 = rng.randint(5200, 6600) / 1000, rng.randint(60, 160)
    c12 = round(c11 * rng.uniform(0.4, 0.6))
    c44 = round((c11 - c12) * rng.uniform(0.9, 1.2))
    substrate = round(a * (1 + rng.choice((-1, 1)) * rng.uniform(0.025, 0.045)), 3)
    # The strain along the normal, for each unit of strain in the plane.
    responses = {
        "001": -2 * c12 / c11,
        "110": -(c11 + 3 * c12 - 2 * c44) / (c11 + c12 + 2 * c44),
        "111": -2 * (c11 + 2 * c12 - 2 * c44) / (c11 + 2 * c12 + 4 * c44),
    }
    cell = [[0 if i == j else a / 2 for j in range(3)] for i in range(3)]
    sites: list[tuple[str, Vector]] = [(cation, (0, 0, 0)), (anion, (0.25, 0.25, 0.25))]
    faces, mismatch, targets = rng.sample(list(responses), 2), substrate / a - 1, {}
    for face in faces:
        normal = [int(n) / math.sqrt(face.count("1")) for n in face]
        strained = []
        for vector in cell:
            height = sum(x * n for x, n in zip(vector, normal, strict=True))
            extra = height * mismatch * (responses[face] - 1)
            strained.append(
                [x * (1 + mismatch) + extra * n for x, n in zip(vector, normal, strict=True)]
            )
        targets[f"film_{face}.vasp"] = poscar(strained, sites)
    given = {"substrate": substrate, "c11": c11, "c12": c12, "c44": c44}
    return structures(
        "epitaxial_strain",
        worded(rng, _FILMS),
        given=given | {"first": faces[0], "second": faces[1]},
        files={"bulk.vasp": poscar(cell, sites)},
        targets=targets,
        mistakes={
            "isotropic": (
                "anisotropy = c11 - c12 - 2 * c44",
                "anisotropy, c44 = 0, (c11 - c12) / 2",
            )
        },
    )
