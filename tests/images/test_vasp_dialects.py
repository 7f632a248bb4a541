"""What VASP accepts, `mat`, the verifiers and genbench all read alike."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.envs.questions.inside import structures
from harness.envs.questions.inside.vasp_files import Poscar
from harness.genbench.inside.parsing import parse
from harness.images.mattools.inside import incar, poscar
from harness.sandbox.images import recipes
from support.checking import passes, sorts

pytestmark = pytest.mark.filterwarnings("ignore")
POSCAR = "MgO\n1.0\n3 0 0\n0 3 0\n0 0 6\nMg O\n1 1\nDirect\n0 0 0\n0.5 0.5 0.25\n"
DIALECTS = [
    POSCAR.replace("1.0\n", "1.0   scale 2 of 3\n").replace("1 1\n", "1 1  atoms\n"),
    POSCAR.replace("1.0\n3 0 0\n0 3 0\n0 0 6", "3 1.5 2\n1 0 0\n0 2 0\n0 0 3"),
    POSCAR.replace("1.0\n3 0 0\n0 3 0\n0 0 6", "3 3 6\n1 0 0\n0 1 0\n0 0 1").replace("Direct", "Cart"),
    POSCAR.replace("0.5 0.5 0.25", ".5d0, 5.D-1, .25!O").replace("1.0", "1d0"),
    POSCAR.replace("Mg O\n1 1", "Mg_pv/1a2b\nO/3c4d\n1\n1"),
    POSCAR.replace("1.0", "-54").replace("Direct\n0 0 0", "Sel\n\n0 0 0 .T. t F").replace(".25", ".25 T T T"),
]  # fmt: skip
MESH = "Any\n0\n{}\n{} 0 0\n0 {} 0\n0 0 {}\n0 0 0\n".format


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(recipes.folder())
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("text", DIALECTS, ids=range(len(DIALECTS)))
def test_every_reader_finds_the_same_crystal(text):
    from mattools.structures import read

    Path("POSCAR").write_text(text)
    found = [read("POSCAR"), structures.parse(text, "POSCAR"), parse(text)]
    own = Poscar(text)
    cells = [(one.formula, one.lattice.matrix, one.frac_coords) for one in found]
    for formula, lattice, places in [
        *cells,
        ("1 ".join(own.sites) + "1", own.lattice, own.fractions),
    ]:
        assert formula == "Mg1 O1" and np.allclose(lattice, np.diag([3, 3, 6]))
        assert np.allclose(places, [[0, 0, 0], [0.5, 0.5, 0.25]])


@given(st.integers(0, len(POSCAR)), st.text('19. \n!"=;\\dSé²', max_size=8))
def test_a_damaged_file_is_left_to_its_reader(place, noise):
    damaged = POSCAR[:place] + noise + POSCAR[place:]
    assert poscar.plain(damaged).startswith(damaged.split("\n")[0])
    assert incar.parse(f"A = 1\n{damaged}")["A"][0] == "1"


INCAR = """ENCUT = 520; ENCUT = 520.0 eV
GGA = PE (PBE)
SYSTEM = "first; NSW = 1 ! no comment
ISMEAR = 7"
IBRION = 40; LDAUTYPE = 3
MAGMOM = 1 \\  # goes on
 2
"""


def test_an_incar_with_remarks_and_quotes():
    from mattools.tags import check, read

    tags, found = read(INCAR)
    assert found + check(tags) == [] and tags.keys().isdisjoint(("NSW", "ISMEAR"))
    wanted = {"ENCUT": 520, "GGA": "PE", "MAGMOM": [1, 2], "NSW": {"absent": True}}
    sorts("incar_tags", {"tags": wanted}, [INCAR], [INCAR.replace("PE (", "PS (")], name="INCAR")
    assert read("ENCUT = 520; ENCUT = 521")[1][0]["code"] == "duplicate_tag"


def test_a_generalised_mesh():
    right = [MESH("Reciprocal", 0.25, 0.25, 0.5), MESH("Cartesian", 1 / 12, 1 / 12, 1 / 12)]
    wrong = [
        MESH("Reciprocal", 0.25, 0.25, 0.25),
        MESH("Reciprocal", 0.3, 0.25, 0.5),
        MESH("R", 0, 1, 1),
    ]
    cases = ([{"KPOINTS": text, "POSCAR": POSCAR} for text in one] for one in (right, wrong))
    sorts("kpoints_mesh", {"mesh": [4, 4, 2]}, *cases)
    skewed = "Any\n0\nReciprocal\n0.125 0.125 0\n-0.125 0.125 0\n0 0 0.25\n0 0 0\n"
    assert passes(
        "vasp_inputs",
        {"run": "static"},
        files={"INCAR": "ENCUT = 520", "POSCAR": POSCAR, "KPOINTS": skewed},
    )


def test_compressed_logs_and_vasp_5s_errors():
    from mattools.diagnose import diagnose

    box = " | No such mesh. |\n | ---->  I REFUSE TO CONTINUE WITH THIS SICK JOB |\n"
    Path("vasp.out.gz").write_bytes(gzip.compress(box.encode())[:-8])  # as a killed job leaves it
    Path("std_err.txt").write_text(" VERY BAD NEWS! internal error in subroutine MINE:\n Too odd.")
    old, new = (report["findings"][0]["message"] for report in diagnose("."))
    assert new == "No such mesh." and old.endswith("MINE: Too odd.")
