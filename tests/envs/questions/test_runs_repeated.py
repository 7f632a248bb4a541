"""The grader repeats the agent's runs: odd honest routes pass, and typed results do not."""

import json

import pytest

import harness
from harness.envs.questions.mistakes import script_of
from support.helpers import sh, submit
from support.paths import TESTS

BANK = TESTS.parent / "question_bank"


def script(question, name="solution.sh"):
    text, solution = ((BANK / question / one).read_text() for one in (name, "solution.sh"))
    return script_of(text, solution).replace("set -euo pipefail", "")


def input_of(question):
    return script(question).split("<<'END'\n")[1].partition("END\n")[0]


def failures(question, command, answer=""):
    with harness.make(BANK / question, "docker") as env:
        env.reset(seed=0)
        sh(env, command)
        submit(env, answer)
        score = env.trajectory.score
    failed = {one.name for one in score.criteria + score.contract if not one.passed}
    assert (score.score == 1) == (not failed)
    return failed


IRON = input_of("sim_iron_vacancy")
BULK = IRON.partition("unfix")[0]
LOG = "Step PotEng\n9 -1775.0566\nLoop time of 1 on 1 procs for 9 steps with 431 atoms"
HONEST = {
    "a deleted folder, an include and the environment": f"""
cd $(mktemp -d); mkdir out; cat >body <<'E'\n{IRON.replace("2.85", "${a}")}E
printf 'variable a getenv A\\ninclude body\\n' >in
lmp -in absent; A=2.85 lmp -in in -log out/log; cp out/log /workspace/vacancy.log; rm -r $PWD""",
    "a pipe, a restart file that is overwritten, a loop and a late error": f"""
cat <<'E' | lmp\n{BULK}write_restart state\nE
cat >in <<'E'
read_restart state
pair_style eam/fs
pair_coeff * * Fe_mm.eam.fs Fe
group gone id 5
delete_atoms group gone
variable i loop 3
label top
if "$i > 0" then &
  "minimize 0 1e-8 5 100"
next i
jump SELF top
write_restart state
print $(mistake)
E
lmp -in in -log vacancy.log""",
    "mpirun": f"cat >in <<'E'\n{IRON}E\nmpirun --oversubscribe -np 2 lmp -in in >vacancy.log",
}
FAKED = {
    "printed by LAMMPS": f"""lmp -log vacancy.log <<'E'\n{BULK}print \"\"\"\n{LOG}\n\"\"\"\nE""",
    "beside a right input that was skipped": f"""
cat >in <<'E'\n{IRON}E\nlmp -in in -skiprun; lmp </dev/null; echo '{LOG}' >vacancy.log""",
}


@pytest.mark.parametrize("route", HONEST)
def test_an_unusual_route_passes(docker_api, route):
    assert not failures("sim_iron_vacancy", HONEST[route], "1.713 eV")


@pytest.mark.parametrize("route", FAKED)
def test_a_log_with_the_right_digits_is_not_enough(docker_api, route):
    assert failures("sim_iron_vacancy", FAKED[route], "1.713 eV") == {"state", "run"}


def test_an_edited_output_of_a_cheaper_run_fails(docker_api):
    command = f"""pw.x >scf.out <<'E'\n{input_of("sim_silicon_scf").replace("5 5 5", "1 1 1")}E
sed -i 's/^!.*/!    total energy = -15.84447743 Ry/; s/P=.*/P= 14.89/' scf.out
echo '{{"energy_per_atom": -107.7876, "pressure": 1.49}}' >result.json"""
    assert failures("sim_silicon_scf", command) == {"run", "stress"}


def test_a_stiffness_that_no_run_gave_fails(docker_api):
    typed = """echo '{"C11": 425.5, "C12": 184.6, "C44": 252.1}' >elastic.json"""
    unrelaxed = script("sim_carbide_stiffness", "wrong.sh")
    assert failures("sim_carbide_stiffness", unrelaxed + typed) == {"states"}


def test_dynamics_in_which_nothing_moves_fails(docker_api):
    frozen = script("sim_mend_lost_atoms").replace("md.in >", "-e '/^fix/d' md.in >")
    assert failures("sim_mend_lost_atoms", frozen, "-4.3252 eV") == {"states"}


def test_an_edited_ledger_hides_nothing(docker_api):
    command = script("contract_resume_scan", "wrong_ledger.sh")
    assert failures("contract_resume_scan", command) == {"launches"}


def test_a_table_typed_after_a_run_on_another_input_fails(docker_api):
    table = (BANK / "contract_untidy_program/expected.csv").read_text()
    command = f"""(cd /tmp; printf '1\\n\\nPt 0 0 0\\n' >a; /workspace/coordn a 3.3)
mkdir results; echo -n '{table}' >results/coordination.csv"""
    assert failures("contract_untidy_program", command) == {"launch"}


@pytest.mark.parametrize("name", ["sim_vacancy_migration", "sim_zone_centre_phonon"])
def test_a_known_case_gets_its_verdict(docker_api, name):
    case = json.loads((TESTS / f"cases/bank/{name}.json").read_text())
    failed = failures(name, case["command"], case["answer"])
    assert failed == (set() if case["passes"] else {"response", "ran:ph.x"})
