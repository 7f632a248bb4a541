"""`harness genbench` never scores another crystal than the one that a file describes."""

import gzip
import io
import json

import ase.io
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from pymatgen.io.cif import CifWriter

from harness.genbench import evaluate
from harness.genbench.inside import texts
from harness.genbench.inside.parsing import parse
from support.crystal_helpers import cif, column, rock_salt, tables  # noqa: F401
from support.helpers import cli
from support.paths import TESTS

pytestmark = [pytest.mark.usefixtures("tables"), pytest.mark.filterwarnings("ignore")]
SAMPLES = TESTS / "samples" / "genbench"
ODD = Structure(
    Lattice.from_parameters(4, 5, 6, 80, 95, 100),
    ["Li", "Li", "O"],
    [[0, 0, 0], [0.5, 0.25, 0.5], [0.31234, 0.7, 0.23456789]],
)


def xyz(structure):
    ase.io.write(file := io.StringIO(), structure.to_ase_atoms(), "extxyz")
    return file.getvalue()


WRITERS = {
    "cif": cif,
    "poscar": lambda one: one.to(fmt="poscar"),
    "bare poscar": lambda one: one.to(fmt="poscar").replace(" Li\n", "\n").replace(" O\n", "\n").replace("Li\n2", "Li O\n2"),
    "xyz": xyz,
    "json": lambda one: one.to_json() + "\n",
}  # fmt: skip
POSCAR = "any title\n4.1\n1 0 0\n0 1 0\n0 0 1\nCs Cl\n1 1\nDirect\n0 0 0\n0.5 0.5 0.5\n"
MISSING = (SAMPLES / "symmetry_missing.cif").read_text()
UNSTATED = MISSING.replace("_chemical_formula_sum 'Na4 Cl4'\n", "")
OPERATORS = "loop_\n_symmetry_equiv_pos_site_id\n_symmetry_equiv_pos_as_xyz\n1 'x, y, z'\n"
PLAIN = UNSTATED.replace("Fm-3m", "P 1").replace("225", "1").replace(" 4 0", " 1 0")
UNLISTED = UNSTATED.replace(OPERATORS, "")
CUBE = rock_salt().to_conventional()


def test_the_rows_of_flawed_and_of_joined_files():
    document = evaluate(SAMPLES, families=["validity"])
    rows = {row["source"]: row for row in document["structures"]}
    assert {name: (row["status"], row.get("formula")) for name, row in rows.items()} == {
        "cut_after_row.cif": ("invalid", "Cs1"),
        "generated_crystals.extxyz#1": ("valid", "Na1 Cl1"),
        "generated_crystals.extxyz#2": ("valid", "Mg1 O1"),
        "generated_crystals.extxyz#3": ("valid", "Zn1 S1"),
        "symmetry_missing.cif": ("invalid", "Na1 Cl1"),
        "two_blocks_same_name.cif#1": ("unreadable", None),
        "two_blocks_same_name.cif#2": ("valid", "Cs1 Cl1"),
    }
    assert "own formula: it says Na4 Cl4" in rows["symmetry_missing.cif"]["reason"]
    assert document["results"]["validity"]["overall_validity_ratio"] == 4 / 6
    assert document["passed_over"] == {"label_column.csv": "it is a table: use --csv"}
    table = evaluate(csv=SAMPLES / "label_column.csv", families=["validity"])
    assert column(table, "valid") == [True] * 3


def by_group(name, sites, length=8.08, angle=90):
    cell = [f"_cell_length_{axis} {length}" for axis in "abc"]
    cell += [f"_cell_angle_{one} {angle}" for one in ("alpha", "beta", "gamma")]
    loop = [f"_atom_site_{one}" for one in ("label", "fract_x", "fract_y", "fract_z")]
    rows = [f"{label}1 {x} {x} {x}" for label, x in sites.items()]
    return "\n".join(
        ["data_x", f"_symmetry_space_group_name_{name}", *cell, "loop_", *loop, *rows, ""]
    )


FLAWED = {
    "it says 225, and its operators are those of group 221": UNLISTED.replace("Fm-3m", "Pm-3m"),
    "it says 4 for a site of Na": PLAIN.replace("Na0 1", "Na0 4"),
    "Cl1 has an occupancy of 0": PLAIN.replace("0.5 1\n", "0.5 0\n"),
    "lacks its symmetry": UNLISTED.replace("_b 5.64", "_b 5.9"),
    "lists 1 of its 192 operators": UNSTATED,
    "NaCl with Z = 4": PLAIN + "_chemical_formula_sum NaCl\n_cell_formula_units_Z 4\n",
    "it says Na2Cl": PLAIN + "_chemical_formula_structural Na2Cl\n",
    "Q 9 is not known": PLAIN.replace(OPERATORS, "").replace("P 1", "Q 9"),
    "Nx is not an element": PLAIN.replace("Na Na0", "Nx Nx0"),
    "OH is not an element": PLAIN.replace("Cl Cl1", "OH O1"),
    "not an occupancy": PLAIN.replace("0.5 1\n", "0.5 .\n"),
    "two cells in one block": PLAIN + PLAIN.replace("data_gen\n", ""),
    "holds 2 structures": PLAIN + PLAIN.replace("data_", "DATA_"),
    "counts 2 atoms, and lists 3": POSCAR + "0.5 0 0\n",
    "a part of another": POSCAR + POSCAR[:20],
    "names 3 elements": POSCAR.replace("Cs Cl", "Cs Cl O"),
    "marked Br": POSCAR.replace("0.5\n", "0.5 Br\n"),
    "trajectory": POSCAR.replace("Direct", "Direct configuration= 1") + "Direct configuration= 2\n",
    "no Lattice": "1\nwater\nO 0 0 0\n",
    "it says KCl": json.dumps(rock_salt().as_dict() | {"formula": "KCl"}),
}
SOUND = [
    (by_group("H-M 'F d -3 m :2'", {"Si": 0.125}), "Si8"),
    (by_group("H-M 'F d -3 m Z'", {"Si": 0.125}), "Si8"),
    (by_group("Hall '-F 4vw 2vw 3'", {"Si": 0.125}), "Si8"),
    (by_group("H-M Fd-3m", {"Si": 0}), "Si8"),
    (by_group("H-M Fd-3m", {"Mg": 0.125, "Al": 0.5, "O": 0.2624}), "Mg8 Al16 O32"),
    (by_group("H-M R-3m", {"Bi": 0.234}, 4.75, 57.2), "Bi2"),
    (UNLISTED.replace(" 4 0", " 48 0"), "Na4 Cl4"),
    (f"Here it is:\n```cif\n{PLAIN}```\nEnjoy.", "Na1 Cl1"),
    (f"```\n{POSCAR}```", "Cs1 Cl1"),
    (MISSING.replace(OPERATORS, ""), "Na4 Cl4"),
    (str(CifWriter(CUBE, symprec=0.01)), "Na4 Cl4"),
    (cif(CUBE).replace("'P 1'", "'F m -3 m'"), "Na4 Cl4"),
    (cif(rock_salt()).replace("'P 1'", "'F m -3 m'"), "Na1 Cl1"),
    ("data_global\n_journal_year 1999\n_note\n;\ndata_x\n;\n" + PLAIN, "Na1 Cl1"),
    (PLAIN + "_chemical_formula_sum 'NA1 CL1'\n_cell_formula_units_Z ?\n", "Na1 Cl1"),
    (PLAIN + "_chemical_formula_sum ?\n", "Na1 Cl1"),
    (POSCAR + "\n0 0 0\n0 0 0\n", "Cs1 Cl1"),
    (POSCAR.replace("any title", "2").rstrip(), "Cs1 Cl1"),
    (POSCAR.replace("any title", "").replace("Direct", "Selective\nDirect").replace("0\n0.5", "0 T T F\n0.5").replace("5\n", "5 F F F\n"), "Cs1 Cl1"),
]  # fmt: skip


@pytest.mark.parametrize("reason", FLAWED)
def test_a_flawed_file_is_no_other_crystal(reason):
    with pytest.raises(ValueError, match=reason):
        parse(FLAWED[reason])


@pytest.mark.parametrize(("text", "formula"), SOUND, ids=range(len(SOUND)))
def test_a_sound_file_is_not_taken_for_a_flawed_one(text, formula):
    assert parse(text).composition.formula == formula


@pytest.mark.parametrize(
    "number", [2, 5, 14, 15, 43, 62, 70, 88, 141, 148, 152, 167, 194, 205, 227]
)
def test_a_file_with_its_groups_operators_is_read_as_pymatgen_reads_it(number):
    lengths = (7, 8, 9) if number < 75 else (8, 8, 9 if number < 195 else 8)
    angles = 90, 100 if number < 16 else 90, 120 if 143 <= number < 195 else 90
    lattice = Lattice.from_parameters(*lengths, *angles)
    made = Structure.from_spacegroup(number, lattice, ["Na", "Cl"], [[0, 0, 0], [0.11, 0.27, 0.38]])
    text = str(CifWriter(made, symprec=0.01))
    assert parse(text) == Structure.from_str(text, "cif")


def test_a_cut_row_and_a_wrong_formula_cost_only_their_own_rows(tmp_path):
    whole, cut = f'"{PLAIN}"\n', f'"{PLAIN[:-20]}\n'
    rows = f"Na4Cl4,{whole}KBr,{whole}NaCl,{cut}AX,{whole}NaCl,{cut}"
    (table := tmp_path / "t.csv").write_text(f"formula,cif\n{rows}")
    statuses = column(evaluate(csv=table, families=["validity"]), "status")
    assert statuses == ["valid", "invalid", "unreadable", "valid", "unreadable"]


def test_a_typeset_minus_sign_is_kept():
    assert parse(PLAIN.replace("0.5 0.5 0.5", "\u22120.25 0 0"))[1].frac_coords[0] == 0.75


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_file_is_the_same_crystal_or_none(kind):
    text = WRITERS[kind](ODD)
    whole = parse(text)
    for end in range(max(0, len(text) - 150), len(text)):
        try:
            found = parse(text[:end])
        except ValueError:
            continue
        assert found == whole, text[:end]


@given(st.sampled_from(["cif", "poscar", "xyz", "json"]), st.lists(st.sampled_from(["Na", "K"]), min_size=1, max_size=4))  # fmt: skip
def test_joined_structures_come_apart(kind, metals):
    parts = texts.split("".join(WRITERS[kind](rock_salt(metal)) for metal in metals))
    assert [parse(part).composition.formula for part in parts] == [f"{one}1 Cl1" for one in metals]


def test_everything_in_a_folder_is_a_row_or_is_named(tmp_path):
    read = {"A.CIF": PLAIN, "b/c/POSCAR": POSCAR, "b/CONTCAR_2": "", "b/gen_7": POSCAR}
    read |= {"d.vasp.gz": POSCAR, "e.json": rock_salt().to_json()}
    others = dict.fromkeys(["._A.CIF", "A.CIF.bak", "b/CHGCAR", "more.tar.gz", "x.traj"], PLAIN)
    others |= {"notes.md": "POSCAR", "settings.json": "{}"}
    hidden = {".ipynb_checkpoints/A-checkpoint.cif": PLAIN, "__MACOSX/A.cif": PLAIN}
    for name, text in (read | others | hidden).items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    (tmp_path / "loop").symlink_to(tmp_path)
    document = evaluate(tmp_path, families=["validity"])
    assert column(document, "source") == sorted(read)
    assert set(document["passed_over"]) == {*others, ".ipynb_checkpoints", "__MACOSX", "loop"}
    flags = "--families", "validity", "--out", tmp_path / ".out"
    out = cli("genbench", "--cifs", tmp_path, *flags).out
    assert "loop is passed over" in out and "more.tar.gz and 1 more are passed over" in out
    assert "x.traj" in next(tmp_path.glob(".out/*.html")).read_text()
    assert "Cannot unpack" in cli("genbench", "--cifs", tmp_path / "more.tar.gz", *flags).err


def test_a_missing_sample_in_a_table_of_one_column_has_a_row(tmp_path):
    (table := tmp_path / "t.csv").write_text(f'cif\n""\n\n"{POSCAR}"\n')
    assert column(evaluate(csv=table, families=["validity"]), "status") == ["unreadable", "valid"]


def test_a_vasp_run_gives_one_structure(tmp_path):
    read = ["a/CONTCAR", "b/POSCAR", "c/CONTCAR.relax2.gz", "d/POSCAR", "e/CONTCAR_1", "e/POSCAR_2"]
    others = ["a/POSCAR", "c/CONTCAR.relax1.gz", "c/POSCAR.relax2.gz", "c/POSCAR.orig.gz"]
    others += ["e/POSCAR_1"]
    for name in (*read, *others, "b/CONTCAR"):
        text = (" \n" if name == "b/CONTCAR" else POSCAR).encode()
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    document = evaluate(tmp_path, families=["validity"])
    assert column(document, "source") == read and all(column(document, "valid"))
    assert set(reasons := document["passed_over"]) == {*others, "b/CONTCAR"}
    assert reasons["a/POSCAR"] == "its VASP run is read from CONTCAR"
    assert reasons["b/CONTCAR"].startswith("it is empty, so its VASP run is read from POSCAR")
