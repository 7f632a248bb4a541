"""Broken physics fails the questions that ask for an input, and a practitioner's habits do not."""

import functools
import random
import subprocess
import sys

import numpy as np
import pytest
from ase.io import read
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.envs.questions import generators
from harness.envs.questions.banks import load_path
from harness.envs.questions.inside import vasp_tags
from harness.images.mattools.inside.incar import parse
from support.checking import load, sorts, verdicts
from support.paths import TOP

BANK = TOP / "question_bank"
AFM, DEFECT, SLAB, SOC, NPT = QUESTIONS = (
    *("input_antiferromagnet", "input_charged_defect", "input_dipole_slab"),
    *("input_noncollinear_moments", "input_npt_dynamics"),
)
HABITS = """
Global Parameters
SYSTEM = a test; ISTART = 1 (Read existing wavefunction; if there)
PREC = Accurate (Precision level: Normal or Accurate)
ALGO = Fast; LREAL = Auto; ADDGRID = .TRUE.; LASPH = T; GGA = PE; GGA_COMPAT = .FALSE.
NELM = 200; NELMIN = 6; NELMDL = -12; EDIFF = 1D-7
ISMEAR = 0; SIGMA = 0.05 eV
AMIX = 0.2; BMIX = 0.0001; AMIX_MAG = 0.8; BMIX_MAG = 0.0001; AMIN = 0.01; MAXMIX = 40
LORBIT = 11; NEDOS = 2001; LWAVE = .FALSE.; LAECHG = .TRUE.; LELF = .FALSE.; NWRITE = 1
NCORE = 4; KPAR = 2; LPLANE = .TRUE.; NSIM = 4; SYMPREC = 1E-8; KSPACING = 0.25; ICHARG = 2
"""
ALWAYS_BROKEN = [
    *("NELM=1", "NELM=4", "NELMIN=90", "NELMDL=-60", "EDIFF=0.1", "EDIFF=0", "EDIFF=1E-30"),
    *("ISMEAR=2; SIGMA=5", "ISMEAR=0; SIGMA=0", "ISMEAR=-1; SIGMA=1", "ISMEAR=-2", "ISMEAR=-3"),
    *("ENCUT=100", "ENCUT=1E5", "ENAUG=10", "NBANDS=8", "NGX=4", "NGZF=4", "PREC=Rough"),
    *("ALGO=None", "ALGO=Eigenval", "ALGO=G0W0", "IALGO=2", "ICHARG=12", "AMIX=0", "IMIX=0"),
    *("NELECT=10", "ZVAL=1 1", "EFIELD=5", "PSTRESS=9000", "NUPDOWN=40", "FERWE=1 0", "VCA=0.5"),
    *("AGGAC=0", "ALDAC=0", "GGA=XX", "LHFCALC=T; AEXX=1", "LMAXPAW=0", "SYMPREC=1", "KSPACING=-1"),
    *("I_CONSTRAINED_M=1", "LSPIRAL=T", "LPARD=T", "ICORELEVEL=2", "IMAGES=3", "IBRION=6"),
    *(
        "LREAL=3",
        "METAGGA=X",
        "ENMAX=50",
        "NSW=2.5",
        "NELM=many",
        "ISPIN=3",
        "LDAU=T; LDAUTYPE=3",
        "IVDW=12; VDW_S6=50",
    ),
]


@functools.cache
def task_of(name):
    return load_path(BANK / name)[0]


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """The files of a question's workspace, once its solution has run."""

    @functools.cache
    def solve(name):
        folder = tmp_path_factory.mktemp(name)
        for path, source in task_of(name).files.items():
            (folder / path).write_bytes(source.read_bytes())
        script = (BANK / name / "solution.sh").read_text().split("<<'END'\n")[1].split("\nEND")[0]
        subprocess.run([sys.executable, "-S", "-c", script], cwd=folder, check=True)
        return {path.name: path.read_text() for path in folder.iterdir()}

    return solve


def with_tags(files, text):
    """The INCAR's own lines give way to those that set the same tags."""
    new = parse(text)
    kept = [x for x in files["INCAR"].splitlines() if x.partition("=")[0].strip() not in new]
    return files | {"INCAR": "\n".join([*kept, text])}


def failures(name, files):
    return [one.reason for one in verdicts(task_of(name), files=files) if not one.score]


@pytest.mark.parametrize("name", QUESTIONS)
def test_habits_pass_and_no_spoilt_setting_does(solved, name):
    assert not failures(name, solved(name))
    assert not failures(name, with_tags(solved(name), HABITS))
    assert [x for x in ALWAYS_BROKEN if not failures(name, with_tags(solved(name), x))] == []


@pytest.mark.parametrize(
    ("name", "sound", "broken"),
    [
        (
            DEFECT,
            [
                *("IBRION=3; POTIM=0; IOPT=7", "IBRION=1; POTIM=0.1; EDIFFG=-0.05", "GGA=PS"),
                *("LHFCALC=T; HFSCREEN=0.2; AEXX=0.25; ALGO=Damped; TIME=0.4", "METAGGA=R2SCAN"),
                *("LDAU=T; LDAUL=2 -1 -1; LDAUU=5 0 0; LDAUJ=0.64 0 0", "KSPACING=5"),
                *("MAGMOM=8*0.125 31*0", "IDIPOL=4; EPSILON=300", "NSW=100\nNSW = 100 again"),
            ],
            [
                "NSW=2; POTIM=0; NELM=1; ISMEAR=2; SIGMA=5",
                *("POTIM=0", "POTIM=1E-6", "POTIM=50", "NSW=2", "EDIFFG=-5", "EDIFFG=10"),
                *("LDAU=T; LDAUL=-1 2 -1; LDAUU=0 5 0", "LDAU=T; LDAUL=2 -1 -1; LDAUU=50 0 0"),
                *("LSORBIT=T", "METAGGA=MBJ", "LDIPOL=T; IDIPOL=3", "NSW=100\nNSW=50"),
            ],
        ),
        (
            AFM,
            ["IBRION=2; POTIM=0", "NSW=1; IBRION=-1", "ISMEAR=-5; SIGMA=0", "NUPDOWN=0"],
            ["LDAUJ=4.3 0", "LHFCALC=T", "ENCUT=250", "KSPACING=3", "NSW=1; IBRION=5"],
        ),
        (
            SLAB,
            ["ENCUT=250; ISMEAR=1; SIGMA=0.2", "LVTOT=T", "IVDW=12", "ISPIN=2", "NBANDS=80"],
            ["EPSILON=100", "MAGMOM=33*50; ISPIN=2", "LDAU=T; LDAUL=1 -1; LDAUU=8 0"],
        ),
        (
            SOC,
            ["ENCUT=300; NBANDS=64; LORBMOM=T; LMAXMIX=4; ISPIN=2", "VOSKOWN=1; GGA=91"],
            ["NBANDS=20", "BEXT=0 0 1", "KSPACING=2"],
        ),
        (
            NPT,
            ["PMASS=100; PREC=Low; ALGO=VeryFast; EDIFF=1E-4", "GGA=MK; LUSE_VDW=T; AGGAC=0"],
            ["PMASS=0", "PMASS=1E12", "LATTICE_CONSTRAINTS=F F F", "SMASS=-2", "SCALEE=0"],
        ),
    ],
)
def test_what_is_sound_depends_on_the_calculation(solved, name, sound, broken):
    found = {text: failures(name, with_tags(solved(name), text)) for text in sound + broken}
    assert {text: found[text] for text in sound if found[text]} == {}
    assert [text for text in broken if not found[text]] == []


def test_other_files_can_spoil_a_run(solved):
    assert not failures(NPT, solved(NPT) | {"ICONST": "LV 7\n"})
    assert failures(NPT, solved(NPT) | {"ICONST": "LV 0\n"})
    assert failures(SOC, solved(SOC) | {"KPOINTS": "one point\n0\nGamma\n1 1 1\n"})
    assert failures(AFM, solved(AFM) | {"POTCAR.spec": "O\nFe\n"})


def test_a_poscar_can_spoil_a_run():
    def files(cell="4 0 0\n0 4 0\n0 0 4", flags=("T T T", "T T T"), more=""):
        rows = f"Selective\nDirect\n0 0 0 {flags[0]}\n.1 .1 .1 {flags[1]}\n"
        incar = f"IBRION=2; NSW=50; {more}"
        poscar = f"x\n1\n{cell}\nAl\n2\n{rows}"
        return {"INCAR": incar, "POSCAR": poscar, "KPOINTS": "x\n0\nG\n6 6 2"}

    tall, one_held = "4 0 0\n0 4 0\n0 0 20", files(flags=("F F F", "T T T"))
    wrong = [files("0 4 0\n4 0 0\n0 0 4"), files(flags=("F F F",) * 2)]
    sorts("vasp_inputs", {}, [files(), one_held], wrong)
    wrong += [one_held, files(tall, more="ISIF=3"), files("20 0 0\n0 4 0\n0 0 3")]
    sorts("vasp_inputs", {"run": "relaxation"}, [files(), files(tall)], wrong)
    sorts("vasp_inputs", {"run": "relaxation", "asked": ["POSCAR"]}, [one_held], [])


def test_a_tag_that_the_author_asks_for_may_be_unusual():
    alone = {"optional": ["POSCAR", "KPOINTS"], "run": "static"}
    sorts("vasp_inputs", alone, ["NELM=60"], ["NELM=1", "SIGMA=2"], "INCAR")
    sorts("vasp_inputs", alone | {"asked": ["nelm"]}, ["NELM=1"], ["NELM=1; SIGMA=2"], "INCAR")


_TAGS = {*vasp_tags.SOUND, *vasp_tags.NEUTRAL, *vasp_tags.PBE, *vasp_tags.CHOICES}
_TAGS |= {*vasp_tags.POSITIVE, *vasp_tags.NOT_NEGATIVE, *vasp_tags.NUMBERS, *vasp_tags.WHOLE}
_VALUES = ["", "T", "F", "x", "0", "1", "3", "-1", "1e300", "3*2", "0 T", "0.5"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(_TAGS)), st.sampled_from(_VALUES), max_size=2))
def test_no_value_breaks_the_check(solved, tags):
    text = "\n".join(f"{tag}={value}" for tag, value in tags.items())
    reasons = failures(DEFECT, with_tags(solved(DEFECT), text))
    assert "the submission is beyond what can be checked" not in reasons


def test_every_question_that_grades_an_incar_checks_that_it_is_sound():
    makers = (*generators.ALL_OR_NOTHING, *generators.STRUCTURES)  # a report has no checklist
    tasks = [*load_path(BANK), *(make(random.Random(0)) for make in makers)]
    for task in tasks:
        checks = task.secret.reference
        if any(check["verify"] == "incar_tags" for check in checks):
            (sound,) = (check for check in checks if check["verify"] == "vasp_inputs")
            assert sound["axis"] == "grounding" and sound["parameters"]["run"], task.id


def test_a_mirror_image_is_another_crystal():
    quartz = read(BANK / "input_lammps_data/quartz.vasp")
    mirrored, turned, other_basis = quartz.copy(), quartz[::-1], quartz.copy()
    mirrored.positions *= -1
    turned.rotate(70, (1, 2, 3), rotate_cell=True)
    other_basis.set_cell(quartz.cell[[1, 0, 2]])  # left-handed vectors, but the same crystal
    reflected = quartz.copy()
    reflected.set_cell(quartz.cell[:] @ np.diag([1, 1, -1]), scale_atoms=True)
    rule = {"filename": "POSCAR", "target": (BANK / "input_lammps_data/quartz.vasp").read_text()}
    same, mirrors = [quartz, turned, other_basis], [mirrored, reflected]
    sorts("struct_file_matches", rule, same, mirrors, "POSCAR")
    sorts("struct_file_matches", rule | {"any_cell": True}, [turned * 2], [mirrored * 2], "POSCAR")
    sorts("struct_file_matches", rule | {"either_hand": True}, mirrors, [], "POSCAR")
    # mat-agent-bench's verifier keeps its official verdict.
    assert verdicts(load("atomworld_active_task", rule), files={"POSCAR": mirrored})[0].score


def test_a_cif_is_no_poscar(tmp_path):
    (crystal := read(BANK / "build_spinel_from_wyckoff/expected.vasp")).write(tmp_path / "a.cif")
    assert not failures("build_spinel_from_wyckoff", {"gahnite.vasp": crystal})
    assert failures("build_spinel_from_wyckoff", {"gahnite.vasp": (tmp_path / "a.cif").read_text()})


@pytest.mark.parametrize(
    ("name", "sound", "broken"),
    [
        (
            AFM,
            ["NELECT=204", "NELECT=276", "XC=PE", "XC=GGA_X_PBE GGA_C_PBE", "EFERMI=MIDGAP"],
            ["NELECT=205", "XC=PBE_X", "GGA=LIBXC; LIBXC1=GGA_X_PBE", "EFERMI=25", "ML_LMLFF=T"],
        ),
        (
            DEFECT,
            ["IBRION=3; POTIM=0; IOPT=7; MAXMOVE=0.2"],
            ["IBRION=3; POTIM=0; IOPT=7; MAXMOVE=0", "IBRION=44", "NELECT=314", "ENCUT=500"],
        ),
        (
            NPT,
            ["ML_LMLFF=T; ML_MODE=train", "ML_LMLFF=T"],
            [
                "ML_LMLFF=T; ML_MODE=run",
                "ML_LMLFF=T; ML_ISTART=2",
                "ISIF=2",
                "POMASS=1 2.014 24.305",
            ],
        ),
    ],
)
def test_an_input_earns_all_or_nothing(solved, name, sound, broken):
    def earns(text):
        found = verdicts(task_of(name), files=with_tags(solved(name), text))
        gated = any(one.axis == "grounding" and not one.score for one in found)
        return {0} if gated else {one.score for one in found if one.axis != "grounding"}

    assert [x for x in sound if earns(x) != {1}] == []
    assert [x for x in broken if earns(x) != {0}] == []
