"""The `simulation` image, its questions, and the verifiers of what pw.x and LAMMPS write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.questions.inside import espresso, simulation
from harness.sandbox.images import recipes
from support.helpers import cli, sh, submit
from support.needs import eventually
from support.paths import TOP

BANK = TOP / "question_bank"
QUESTIONS = sorted(path.name for kind in ("sim", "tools") for path in BANK.glob(f"{kind}_*"))
# `make verify-bank` plays these too. The first three take long, and the gate below plays the last.
LEFT_OUT = "sim_aluminium_eos sim_background_expansion sim_cutoff_convergence sim_iron_vacancy"


@pytest.fixture
def begin(docker_api):
    envs = []

    def make(name):
        envs.append(env := harness.make(BANK / name, "docker"))
        env.reset(seed=0)
        return env

    yield make
    for env in envs:
        env.close()


def test_the_two_images_share_their_slow_layers():
    def steps(name):
        lines = recipes.recipe(name).dockerfile.splitlines()
        return [line for line in lines if line and not line.startswith("#")]

    shared = steps("vasp").index("COPY startup /opt/startup")
    assert steps("simulation")[:shared] == steps("vasp")[:shared]


@pytest.mark.parametrize("name", [name for name in QUESTIONS if name not in LEFT_OUT.split()])
def test_the_solution_scores_one(begin, name):
    env = begin(name)
    env.task.secret.solution(env)
    assert env.trajectory.score.score == 1, (env.trajectory.score, env.trajectory.steps[-2:])


def test_the_gate_passes_a_question_that_runs_a_code(docker_api):
    result = cli("verify", BANK / "sim_iron_vacancy", "--sandbox", "docker", "--json")
    (row,) = result.json["tasks"]
    assert row["ok"] and row["scores"]["wrong.sh"] == row["scores"]["claim_a_run"] == 0


def test_a_launch_and_a_log_forged_from_the_literature_score_nothing(begin):
    env = begin("sim_iron_vacancy")
    log = f"LAMMPS (x)\nStep PotEng\n9 {431 * -4.122 + 1.71}\nLoop time of 1 on 1 procs for 9 steps with 431 atoms"
    sh(env, f"lmp -h >/dev/null; echo '{log}' >vacancy.log")
    score = submit(env, "1.713 eV")
    assert (score["score"], score["correctness"]) == (0, 1)


def test_a_real_run_with_another_mesh_scores_nothing(begin):
    env = begin("sim_silicon_scf")
    script = (BANK / "sim_silicon_scf/solution.sh").read_text().replace("5 5 5", "2 2 2")
    right = '{"energy_per_atom": -107.7876, "pressure": 1.49}'
    assert "JOB DONE" in sh(env, f"({script}\n); echo '{right}' >result.json; tail scf.out")
    score = submit(env)
    assert (score["score"], score["correctness"]) == (0, 1)


def test_a_job_outlives_its_step_and_a_timeout_and_can_be_polled(docker_api):
    script = (BANK / "sim_background_expansion/npt.in").read_bytes().replace(b"16000", b"90000000")
    limits = harness.Limits(steps=1000)
    task = harness.Task(
        id="t", prompt="Test.", image="simulation", files={"in": script}, limits=limits
    )
    with harness.make(task, "docker") as env:
        env.reset()
        sh(env, "touch log.lammps; lmp -in in -screen none &")
        assert "stopped after" in sh(env, "sleep 60", timeout=0.5)
        rows = "sleep 0.3; grep '^ *[0-9]' log.lammps | wc -l"
        before = int(sh(env, rows))
        eventually(lambda: int(sh(env, rows)) > before + 3, 240)
        assert '"unfinished"' in sh(env, "kill -STOP $!; mat diagnose log.lammps")


def test_a_log_is_read_in_any_thermo_style(docker_api):
    task = harness.Task(id="styles", prompt="", image="simulation")
    start = "units metal; lattice fcc 3.615; region r block 0 2 0 2 0 2; create_box 1 r; create_atoms 1 box; pair_style eam; pair_coeff * * Cu_u3.eam"
    with harness.make(task, "docker") as env:
        env.reset()
        for style in (
            "",
            "thermo_style multi",
            "thermo_style custom step etotal",
            "thermo_modify norm yes",
        ):
            log = sh(env, f"tr ';' '\\n' <<<'{start}; {style}; run 0' | lmp")
            energies = [row["PotEng"] for row in simulation._lammps_rows(log)]
            assert pytest.approx(-113.28, abs=1e-3) in energies, style


def test_rows_count_only_in_a_run_that_ended():
    table = "LAMMPS (x)\nStep Temp E_pair\n0 1 -2.5\nWARNING: a b\n5 nan -3\n"
    end = "Loop time of 0.1 on 1 procs for 5 steps with 4 atoms\n"
    assert [(row["PotEng"], row["atoms"]) for row in simulation._lammps_rows(table + end)[::2]] == [
        (-2.5, 4),
        (-3, 4),
    ]
    assert (
        simulation._lammps_rows(table) == simulation._lammps_rows(f"{table}ERROR: x\n{end}") == []
    )
    run = "Program PWSCF\n!    total energy  =  -1.5 Ry\n"
    assert espresso.pw_runs(f"{run}JOB DONE\n{run}") == [{"energy": -1.5}]
    assert espresso.pw_runs(f"{run}convergence NOT achieved\nJOB DONE") == []


WORDS = ["LAMMPS (", "Program PWSCF", "JOB DONE", "Step", "\n", " ", "1", "-", "e9", "nan", "."]
WORDS += ["\n! total energy =", "\nLoop time of 1 on 1 procs for 1 steps with "]


@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join))
def test_no_text_breaks_the_parsers(text):
    for run in espresso.pw_runs(text) + simulation._lammps_rows(text):
        assert all(isinstance(value, int | float) for value in run.values())


@pytest.mark.parametrize(
    ("thermo", "shift", "passes"),
    [
        ("thermo_style custom c_E c_thermo_press # mine", "yes", True),
        ("thermo_style custom c_E", "no", False),
    ],
)
def test_a_script_may_choose_its_thermo_columns(docker_api, thermo, shift, passes):
    with harness.make("generated_pair_crystal-test", "docker") as env:
        env.reset(seed=0)
        script = env.task.secret.solution.args[0].replace("shift yes", f"shift {shift}")
        script = script.replace("thermo_style custom step pe press", f"compute E all pe\n{thermo}")
        sh(env, script.replace("1000 * pe", "1000 * c_E").replace("press / 10", "0"))
        env.finish()
        assert env.trajectory.score.criteria[0].passed == passes
