"""Small structures, and the reference data that the crystal tests need."""

import pytest
from pymatgen.core import Lattice, Structure

from harness.tasks import data
from support.needs import absent

FCC = [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]


def rock_salt(cation="Na", anion="Cl", a=5.65):
    return Structure(
        Lattice([[a * x for x in row] for row in FCC]), [cation, anion], [[0] * 3, [0.5] * 3]
    )


def cesium_chloride(cation="Na", anion="Cl", a=3.5):
    return Structure(Lattice.cubic(a), [cation, anion], [[0] * 3, [0.5] * 3])


def cif(structure):
    return structure.to(fmt="cif")


def labelled(structure, **charges):
    return structure.copy().add_oxidation_state_by_element(charges)


def reordered(structure):
    return Structure.from_sites(structure.sites[::-1])


def column(document, key):
    return [row.get(key) for row in document["structures"]]


@pytest.fixture(scope="module")
def tables():
    if data.missing("genbench"):
        absent("LeMat-GenBench's tables are not here: harness data fetch genbench")
    return data.folder("genbench") / "reference"
