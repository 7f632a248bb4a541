"""The `mat` command. Most tests call it in this process, which loads pymatgen only once."""

import contextlib
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.sandbox.images import recipes
from harness.tasks import preparation
from support.helpers import sh
from support.paths import TESTS, TOP

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(recipes.folder())
    monkeypatch.chdir(tmp_path)


def mat(line, code=0):
    """Its JSON, or its message for a wrong call."""
    from mattools.cli import main

    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("signal.signal"),
    ):
        try:
            result = main(shlex.split(line))
        except SystemExit as exit:
            result = exit.code
    out.seek(0)
    text = out.read()
    assert result == code or (code is None and result < 2), text + err.getvalue()
    return err.getvalue() if result == 2 else json.loads(text)


def structure(path):
    from pymatgen.core import Structure

    return Structure.from_file(path)


def fits(one, other):
    from pymatgen.analysis.structure_matcher import StructureMatcher

    return StructureMatcher(0.001, 0.001, 0.1, primitive_cell=False, scale=False).fit(one, other)


def test_the_agent_is_told_of_it_and_can_run_it(start):
    env = start(image="vasp")
    assert (
        "`mat`" in preparation.describe(env.task)
        and preparation.describe(env.task) in env.trajectory.prompt
    )
    assert sh(env, "mat search --name rutile | cut -f 2,3").split()[2:] == ["TiO2", "136"]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("--formula O4Ti2 --spacegroup I41/amd", ["aflow-TiO2-A2B_tI12_141_e_a"]),
        ("--chemsys fe-Li-O-P", ["pmg-LiFePO4"]),
        ("--prototype l12", ["aflow-Cu3Au-AB3_cP4_221_a_c"]),
        ("--elements Cs --exclude Cl", ["dcdft-Cs"]),
        ("--elements Si --nelements 1 --crystal-system cubic --max-sites 2", ["pmg-Si"]),
        ("--formula Fe --source pmg", []),
    ],
)
def test_search(query, ids):
    assert [row["id"] for row in mat(f"search {query} --json")] == ids


def test_ids_are_unique_and_symmetry_agrees_with_the_prototypes_labels():
    rows = mat("search --json")
    assert len({row["id"] for row in rows}) == len(rows) >= 380
    labelled = [row for row in rows if "prototype" in row]
    agreeing = [row for row in labelled if row["prototype"].split("_")[2] == str(row["spacegroup"])]
    assert len(agreeing) > 0.9 * len(labelled) > 250  # some are within 0.01 Å of a higher group


@pytest.mark.parametrize("name", ["POSCAR", "a.CIF", "a.json", "a.xyz", "a.lmp"])
def test_each_format_comes_back_also_as_windows_saves_it(name):
    mat(
        "crystal P4_2/mnm --lattice 4.594 4.594 2.959 90 90 90 --site ti 0 0 0 --site O .305 .305 0 -o r.vasp"
    )
    mat(f"get r.vasp -o {name}")
    clean = mat(f"info {name}")
    assert (clean["formula"], clean["spacegroup"], clean["shortest_distance"]) == (
        "TiO2",
        136,
        1.9478,
    )
    Path(name).write_text(Path(name).read_text(), "utf-8-sig", newline="\r\n")
    assert mat(f"info {name}") == clean


@pytest.mark.parametrize(
    "facet", ["fcc100", "fcc110", "fcc111", "bcc100", "bcc110", "bcc111", "diamond111"]
)
def test_a_slab_is_the_one_that_ase_builds(facet):
    import ase.build
    from pymatgen.io.ase import AseAtomsAdaptor

    mat(f"bulk Ge {facet[:-3]} --a 4.5 --cell conventional -o bulk.cif")
    cut = 1 if facet == "diamond111" else 0  # ASE cleaves it inside a double layer
    mat(
        f"slab bulk.cif --miller {' '.join(facet[-3:])} --layers 6 --vacuum 12 --repeat 2 2 --fix 2 --termination {cut} -o POSCAR"
    )
    expected = getattr(ase.build, facet)("Ge", (2, 2, 6), a=4.5, vacuum=6, periodic=True)
    found = structure("POSCAR")
    assert fits(found, AseAtomsAdaptor.get_structure(expected))
    free = [all(site.properties["selective_dynamics"]) for site in sorted(found, key=lambda s: s.z)]
    assert free == [False] * 8 + [True] * 16


def test_transformations():
    assert mat("bulk MgO rocksalt --a 4.2 -o p.vasp")["sites"] == 2
    assert mat("supercell p.vasp -1 1 1 1 -1 1 1 1 -1 -o c.vasp")["a"] == pytest.approx(4.2)
    assert mat("strain c.vasp --volume 8 -o x.vasp")["a"] == pytest.approx(8.4)
    sheared = mat("strain c.vasp --voigt 0 0 .01 0 0 .002 -o x.vasp")
    assert (sheared["c"], sheared["gamma"]) == pytest.approx((4.242, 89.8854), abs=1e-3)
    edited = mat(
        "edit c.vasp --replace 1 Al --remove 0 --replace O S --add H 1/4 1/4 1/4 -o x.vasp"
    )
    assert edited["formula"] == "Mg2AlHS4"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info absent.cif", "neither a file nor an id"),
        ("info junk.cif", "cannot be read as cif"),
        ("get dcdft-Cu -o x.pdf", ".cif"),
        ("get pmg-Li10GeP2S12 -o POSCAR", "partly occupied"),
        ("search --elements Xx", "not an element"),
        ("supercell dcdft-Cu 900 900 900 -o x.cif", "20000 sites"),
        ("supercell dcdft-Cu 1 0 1 -o x.cif", "not 0"),
        ("slab dcdft-Cu --miller 1 1 1 --layers 3 --vacuum 9 --termination 1 -o x.cif", "0 to 0"),
        ("slab dcdft-Cu --miller 1 1 1 --layers 3 --vacuum nan -o x.cif", "positive"),
        ("edit dcdft-Cu --remove 4 -o x.cif", "0 to 3"),
        ("strain dcdft-Cu --voigt -2 0 0 0 0 0 -o x.cif", "collapses"),
        ("inputs dcdft-Cu --incar ENCUT=-5 -o x", "above 0"),
        ("inputs dcdft-Cu --potcar -o x", "PMG_VASP_PSP_DIR"),
        ("diagnose junk.cif", "no output"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause_and_writes_nothing(line, message, monkeypatch):
    monkeypatch.delenv("PMG_VASP_PSP_DIR", raising=False)
    Path("junk.cif").write_text("not a crystal")
    assert message in mat(line, 2)
    assert [path.name for path in Path().iterdir()] == ["junk.cif"]


def test_every_input_set_is_written_without_potcars_and_validates():
    from mattools.cli import SETS

    for name in SETS:
        written = mat(f"inputs pmg-VO2 --set {name.lower()} -o {name}")
        assert written["counts"] == [{"V": 2, "O": 4}[one] for one in written["species"]]
        assert written["electrons"] in (34, 46, 50)  # V, V_pv or V_sv
        assert mat(f"validate {name}")["valid"]


JOB = {
    "POSCAR": "NiO\n4.17\n0 .5 .5\n.5 0 .5\n.5 .5 0\nO Ni\n1 1\nDirect\n.5 .5 .5\n0 0 0\n",
    "KPOINTS": "mesh\n0\nGamma\n6 6 6\n",
    "POTCAR.spec": "O\nNi_pv\n",
    "INCAR": "encut = 520.0 ! note\nISPIN=2; MAGMOM = 1*0 2\nLDAU = T\nLDAUL = -1 2\nLDAUU = 0 6.2\n"
    "LMAXMIX = 4\nISMEAR = -5 tetrahedra\n# NSW = 9\nEDIFF = 1D-6\nNBANDS = 16\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "codes"),
    [
        ("INCAR", "\n", "\r\n", ""),
        ("INCAR", "encut", "encutt", "unknown_tag"),
        ("INCAR", "520.0", "-5", "bad_value"),
        ("INCAR", "ISPIN=2", "ISPIN=2; ISPIN=1", "duplicate_tag"),
        ("INCAR", "1*0", "99999*0", "magmom_length"),
        ("INCAR", "1*0", "999999999*0", "bad_value magmom_length"),
        ("INCAR", "ISPIN=2", "LSORBIT=.TRUE.", "magmom_length too_few_bands"),
        ("INCAR", "ISPIN=2;", "", "magmom_ignored"),
        ("INCAR", "0 6.2", "0 6.2 0", "ldau_length"),
        ("INCAR", "-1 2\nLDAUU = 0 6.2", "2 -1\nLDAUU = 6.2 0", "ldau_species"),
        ("INCAR", "LMAXMIX = 4", "", "lmaxmix"),
        ("INCAR", "# NSW", "NSW", "no_time_step tetrahedron_forces"),
        ("INCAR", "16", "10", "too_few_bands"),
        ("KPOINTS", "6 6 6", "1 1 3", "tetrahedron_mesh"),
        ("KPOINTS", "6 6 6", "6 6", "unreadable_file"),
        ("KPOINTS", "0\nGamma", "9\nLine", "tetrahedron_mesh line_mode_scf"),
        ("POTCAR.spec", "O\nNi_pv", "Ni_pv\nO", "species_order"),
        ("POTCAR.spec", "_pv", "_zz", "unknown_potential"),
        ("POSCAR", ".5 .5 .5", ".99 0 0", "atoms_overlap"),
    ],
)
def test_validate_finds_each_fault_and_no_other(name, old, new, codes):
    for file, text in JOB.items():
        Path(file).write_text(text.replace(old, new) if file == name else text)
    assert [one["code"] for one in mat("validate", None)["findings"]] == codes.split()


def test_it_runs_from_a_checkout():
    command = [sys.executable, TOP / "images/vasp/startup/bin/mat", "--help"]
    assert "validate" in subprocess.check_output(command, text=True, timeout=120)


def test_no_incar_breaks_the_parser():
    from mattools import tags

    words = [
        "ENCUT",
        "MAGMOM",
        "ALGO",
        "LDAU",
        "ISPIN",
        "=",
        ";",
        "\n",
        " ",
        "*",
        "9",
        ".",
        "e999",
        "!",
        "\\",
    ]

    @given(st.lists(st.sampled_from(words), max_size=20).map("".join))
    def check(text):
        given, _ = tags.read(text)
        assert all(one["code"] in ("bad_value", "unknown_tag") for one in tags.check(given))
        assert tags.read("\n".join(f"#{line}" for line in text.split("\n"))) == ({}, [])

    check()


def outcar(counts, end):
    """Made up, with the lines that are read."""
    lines = [" vasp.6.3.0", "   NELM   =      3;", "   NSW    =      2", "   IBRION =      2"]
    for step, count in enumerate(counts, 1):
        lines += [f"{'-' * 9} Iteration {step:4}({n + 1:4})  {'-' * 9}" for n in range(count)]
        lines.append(f"  free  energy   TOTEN  =       -{step}.50000000 eV")
    return "\n".join([*lines, *end])


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (outcar([2, 2], [" reached required accuracy", " General timing and accounting"]), ""),
        (outcar([2, 2], [" General timing and accounting"]), "ions_unconverged"),
        (
            outcar([2, 3], [" ZBRENT: fatal error in bracketing"]),
            "unfinished scf_unconverged zbrent",
        ),
        ("DAV:   1 -2.0\nDAV:  60 -2.5\n   1 F= -.25E+01 E0= -.24E+01\n", "scf_unconverged"),
        ("DAV:   1 -2.0\n   1 F= -.25E+01 E0= -.24E+01\nRMM:   1 -2.0\n", "unfinished"),
    ],
)
def test_diagnose_reads_vasp(text, codes):
    Path("run.out").write_text(text)
    (report,) = mat("diagnose", int(bool(codes)))
    assert ([one["code"] for one in report["findings"]], report["energy_ev"]) == (
        codes.split(),
        -2.5,
    )


LOGS = TESTS / "samples" / "vasp-logs"
BUG = """\
|   EEEEEEE  RRRRRR   ###   |_|   |  _ <   |
|     internal error: Tetrahedron          |
|     method fails                         |
|     If you are not a developer, you should not encounter this problem.      |
"""


@pytest.mark.parametrize(
    ("text", "message", "more"),
    [
        ((LOGS / "stopped.out").read_text(), "A made-up fatal message about NPAR.", []),
        ((LOGS / "box_only.out").read_text(), "Error reading item ENCUT from file INCAR.", []),
        (BUG, "internal error: Tetrahedron method fails", ["tetrahedra"]),
    ],
    ids=range(3),
)
def test_diagnose_quotes_vasps_fatal_box(text, message, more):
    Path("run.out").write_text(f"| W A R N I N G: only advice |\n ---\n{text}")
    ((first, *others),) = (report["findings"] for report in mat("diagnose", 1))
    assert (first["code"], first["message"]) == ("stopped", message)
    assert [one["code"] for one in others] == more


@pytest.mark.parametrize(("algorithm", "codes"), [("90", []), ("38", ["scf_unconverged"])])
def test_one_step_is_enough_only_where_nothing_is_iterated(algorithm, codes):
    Path("OUTCAR").write_text((LOGS / "one_step.OUTCAR").read_text().replace("90", algorithm))
    Path("OSZICAR").write_text("DAV:   1 -8.2\n   1 F= -.82E+01 E0= -.82E+01\n")
    reports = mat("diagnose", len(codes))
    assert [[one["code"] for one in report["findings"]] for report in reports] == [codes] * 2


def test_the_manuals_example():
    page = (TOP / "docs/environments/mat.md").read_text()
    lines = [line[4:] for line in page.splitlines() if line.startswith("mat ")]
    results = [mat(line + " --json" * line.startswith("search")) for line in lines]
    assert results[2]["formula"] == "TiO2" and results[-1] == {"valid": True, "findings": []}
    slab = sorted(structure("slab.vasp"), key=lambda site: site.z)
    assert slab[0].specie.symbol == slab[-1].specie.symbol == "O"  # the bridging oxygens


def test_a_potcar_is_assembled_from_the_users_folder_and_checked(monkeypatch):
    from pymatgen.core import SETTINGS

    from support.potcars import made_up_potcar

    text = made_up_potcar()[0].replace(
        " local part", " END of PSCTR-controll parameters\n local part"
    )
    Path("POT_GGA_PAW_PBE/Si").mkdir(parents=True)
    Path("POT_GGA_PAW_PBE/Si/POTCAR").write_text(
        text.replace("   TITEL", "   VRHFIN =Si: s2p2\n   LEXCH  = PE\n   TITEL")
    )
    monkeypatch.setenv("PMG_VASP_PSP_DIR", str(Path.cwd()))
    monkeypatch.setitem(SETTINGS, "PMG_VASP_PSP_DIR", str(Path.cwd()))  # read when it was imported
    assert "POTCAR" in mat("inputs pmg-Si --potcar --incar ENCUT=200 ISMEAR=0 -o job")["files"]
    assert [one["code"] for one in mat("validate job")["findings"]] == ["encut_low"]
