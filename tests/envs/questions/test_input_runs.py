"""Submissions to the input questions, in the sandbox, where the grader runs the real programs."""

import json

import pytest

import harness
from harness.envs.questions.banks import load_path
from support.helpers import bash, submit
from support.paths import TESTS

CASES = ["input_charged_defect", "input_lammps_data", "tools_mend_inputs"]
PW = """\
! A translation by hand
&CONTROL
  calculation = "scf", prefix = 'TiAl', outdir = '/scratch/me/', pseudo_dir = '../pseudo'
  tprnfor = .true., tstress = .true., verbosity = 'high', disk_io = 'none'
/
&SYSTEM
  ibrav = 0, A = 2.829, nat = 2, ntyp = 2, nbnd = 14, input_dft = 'pbe', nosym = .false.
  ecutwfc = 44.1, ecutrho = 352.8  ! 600 eV / 13.606
  occupations = 'smearing', smearing = 'methfessel-paxton', degauss = 1.47d-2
/
&ELECTRONS
  conv_thr = 1.0d-8, mixing_beta = 0.5, mixing_mode = 'local-TF', electron_maxstep = 200
/
ATOMIC_SPECIES
Al1 26.98 Al.upf
Ti1 47.87 Ti.upf
K_POINTS {automatic}
# shifted where even
12 12 9  1 1 0
CELL_PARAMETERS {alat}
1 0 0
0 1 0
0 0 1.43902
ATOMIC_POSITIONS (crystal)
Al1 0 0 0
Ti1 1/2 1/2 1/2
"""
QUARTZ = """python -c "
from ase.io import read
a = read('quartz.vasp') * 2
a.translate((1, 2, 3))
a.set_initial_charges([2.4 if s == 'Si' else -1.2 for s in a.symbols])
options = dict(specorder=['Si', 'O'], atom_style='charge', masses=True, velocities=True)
a.set_velocities([[SPEED, 0, 0]] * len(a))
a[::-1].write('quartz.data', format='lammps-data', **options)"
"""


def score(name, command):
    with harness.make(load_path(TESTS.parent / "question_bank" / name)[0], "docker") as env:
        env.reset(seed=0)
        bash(env, command)
        submit(env)
        found = env.trajectory.score
    assert all(one.passed for one in found.contract)
    return found.score, "; ".join(one.reason for one in found.criteria if not one.passed)


@pytest.mark.parametrize("name", CASES)
def test_a_broken_submission_earns_nothing(docker_api, name):
    case = json.loads((TESTS / f"samples/bank/{name}.json").read_text())
    assert score(case["task"], case["command"])[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("", "", ""),
        ("nosym = .false.", "tot_charge = 0.5", "energy"),
    ],
)
def test_pw_x_judges_its_input(docker_api, old, new, reason):
    found, why = score("input_vasp_to_espresso", f"cat > pw.in <<'END'\n{PW.replace(old, new)}END")
    assert found == (not reason) and reason in why, why


@pytest.mark.parametrize(
    ("speed", "edit", "reason"),
    [("0.01", "", ""), ("0", "/^Atoms/,/^Velocities/ s/^ *2 /1 /;/^Velocities/,$ d", "same id")],
)
def test_lammps_judges_its_data_file(docker_api, speed, edit, reason):
    command = f"{QUARTZ.replace('SPEED', speed)}sed -i '{edit}' quartz.data"
    found, why = score("input_lammps_data", command)
    assert found == (not reason) and reason in why, why
