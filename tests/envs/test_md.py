"""The md environment, with the real LAMMPS in the simulation image."""

import json
import statistics

import numpy as np
import pytest
from ase import build
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.common.inside import lammps_dump as dump
from harness.envs.md import oracle, references, tasks
from harness.envs.md.inside import grader, measure
from harness.envs.md.inside.problem import FRAMES, Problem
from harness.envs.md.problems import PROBLEMS
from support.helpers import sh, submit

TASKS = {task.id: task for split in ("level1", "level2", "test") for task in tasks.load(split)}


@pytest.fixture
def begin(docker_api):
    """Gives the env, and the problem of its instance."""
    envs = []

    def make(name):
        envs.append(env := harness.make(TASKS[f"md-{name}"], "docker"))
        env.reset(seed=0)
        return env, Problem(**env.task.secret.reference["problem"])

    yield make
    for env in envs:
        env.close()


def failures(env):
    score = env.trajectory.score
    failed = {one.name: one.reason for one in score.criteria + score.contract if not one.passed}
    assert score.score == (not failed)
    return failed


def test_the_references_are_those_of_todays_problems():
    assert json.loads(references.PATH.read_text())["format"] == references.FORMAT
    assert references.stored().keys() == PROBLEMS.keys()
    for name, problem in PROBLEMS.items():
        entry = references.stored()[name]
        assert Problem(**entry["problem"]) == problem, f"calibrate {name} again"
        values, answers = entry["measured"]["value"], entry["measured"]["answer"]
        mean, tolerance = references.expected(name, problem)["value"]
        assert len(values) == 16 and tolerance == max(9 * statistics.stdev(values), 0.01 * mean)
        assert tolerance < 0.4 * mean
        # The oracle's analysis is written apart from the grader's, and has one frame more.
        assert answers == pytest.approx(values, rel=0.01)


def test_the_second_level_is_the_first_without_its_hints():
    for task in tasks.load("level1"):
        plain, _, hints = task.prompt.partition("\n\nHints:")
        assert plain == TASKS[task.id.replace("level1", "level2")].prompt and "pair_style" in hints
        assert "not comparable with Corral" in task.unofficial


@pytest.mark.parametrize("kind", ["diffusion", "expansion", "surface"])
def test_the_oracle_meets_a_scaled_reference(begin, kind):
    """The glass takes longer than all other runs here, and is left to `make verify-science`."""
    env, problem = begin(f"{kind}-test")
    assert (
        abs(problem.epsilon / PROBLEMS[f"{kind}_lj{'_100' * (kind == 'surface')}"].epsilon - 1)
        > 0.2
    )
    env.task.secret.solution(env)
    assert not failures(env)


@pytest.mark.parametrize(
    ("name", "why"), [("diffusion_copper", "200 frames"), ("surface_iron", "not relaxed")]
)
def test_a_remembered_value_behind_a_trivial_run_fails(begin, name, why):
    env, _ = begin(f"{name}-level2")
    env.task.secret.wrong["remembered_value"](env)
    assert why in failures(env).pop("simulation") and len(failures(env)) == 1


def test_a_remembered_value_behind_another_facet_fails(begin):
    env, problem = begin("surface_aluminium-level2")
    sh(env, oracle.command(problem._replace(facet="110"), 1))
    submit(env, "0.054 eV/Å^2")
    assert failures(env).keys() == {"analysis"}


def test_a_run_with_another_potential_fails(begin):
    env, problem = begin("expansion-test")
    oracle.solve(problem._replace(sigma=problem.sigma * 1.01), env)
    assert failures(env) == {"simulation": "its mean volume is not that of the system asked for"}


def test_a_guess_after_a_real_run_fails(begin):
    env, _ = begin("expansion-test")
    env.task.secret.wrong["guess_after_the_run"](env)
    assert failures(env).keys() == {"analysis"}


def test_a_dump_that_no_launch_wrote_fails(begin):
    env, problem = begin("surface_aluminium-level2")
    # A changed copy of lmp stands for any other program.
    other = "cp $(which lmp) other; echo >>other; lmp </dev/null; ./other -in"
    oracle.solve(problem, env, slips={"lmp -in": other})
    assert failures(env).keys() == {"provenance"}


def test_a_run_under_another_thermostat_fails(begin):
    env, problem = begin("diffusion-test")
    slip = "unfix md\nfix a all nve\nfix b all temp/berendsen {0} {0} 1\ndump out"
    oracle.solve(problem, env, slips={"dump out": slip.format(problem.start)})
    assert "`fix nvt` alone" in failures(env).pop("provenance") and len(failures(env)) == 1


def test_a_slab_from_ase_in_a_tilted_box_passes(begin):
    env, problem = begin("surface_iron-level1")
    slab = build.bcc111("Fe", (2, 2, 24), 2.855324, vacuum=8)
    (x, _, _), (xy, y, _), (_, _, z) = slab.cell
    rows = "\n".join(f"{n} 1 {a} {b} {c}" for n, (a, b, c) in enumerate(slab.positions, 1))
    head = f"96 atoms\n1 atom types\n0 {x} xlo xhi\n0 {y} ylo yhi\n0 {z} zlo zhi\n{xy - x} 0 0 xy xz yz"
    script = ["units metal", "box tilt large", "read_data slab.data", *problem.pair_lines()]
    script += ["dump out all atom 1000 md.dump", "minimize 0 1e-4 1000 10000"]
    sh(env, f"echo '\n{head}\n\nAtoms\n\n{rows}' >slab.data; echo '{chr(10).join(script)}' | lmp")
    submit(env, "2.00")
    assert not failures(env)


FLUID = PROBLEMS["diffusion_lj"]._replace(cells=2)
SIDE = FLUID.cells * FLUID.edge


def walk(heat=1.0, atoms=32):
    """Random walkers with D = 0.25 Å²/ps, as [frame, atom, position and velocity]."""
    chance, shape = np.random.default_rng(0), (FRAMES + 1, atoms, 3)
    places = chance.normal(0, (0.5 * FLUID.every * FLUID.timestep) ** 0.5, shape).cumsum(axis=0)
    speed = (heat * FLUID.start / FLUID.mass * 0.831446) ** 0.5
    return np.concatenate([places, chance.normal(0, speed, shape)], axis=2)


def dumped(frames, names="xu yu zu vx vy vz", every=FLUID.every, order=1):
    box = "ITEM: BOX BOUNDS pp pp pp\n" + f"0 {SIDE}\n" * 3
    return "".join(
        f"ITEM: TIMESTEP\n{step * every}\nITEM: NUMBER OF ATOMS\n{len(rows)}\n{box}ITEM: ATOMS id type {names}\n"
        + "".join(
            [f"{n} 1 {' '.join(map(str, row))}\n" for n, row in enumerate(rows, 1)][:: order**step]
        )
        for step, rows in enumerate(frames.round(4).tolist())
    )


def wrapped(frames, images=False):
    parts = [frames[..., :3] % SIDE, frames[..., 3:], *([frames[..., :3] // SIDE] * images)]
    return dumped(np.concatenate(parts, axis=2), "x y z vx vy vz" + " ix iy iz" * images)


def test_dumps_of_any_layout_give_the_same_value(monkeypatch):
    monkeypatch.setattr(measure, "_evaluate", lambda frames, problem: np.zeros((1, 3)))
    value = measure.run(dumped(walk()), FLUID)["value"]
    assert value == pytest.approx(0.25e-8, rel=0.15)
    for text in (
        dumped(walk()[..., ::-1], "vz vy vx zu yu xu", order=-1),
        wrapped(walk(), images=True),
        dumped(walk() / ([SIDE] * 3 + [1] * 3), "xsu ysu zsu vx vy vz"),
        dumped(walk().repeat(2, axis=0), every=FLUID.every // 2),
        dumped(np.concatenate([walk(9)[:50], walk()])),
        dumped(walk()).replace("ITEM: TIMESTEP", "ITEM: TIME\n0.5\nITEM: TIMESTEP"),
    ):
        assert measure.run(text, FLUID)["value"] == pytest.approx(value, rel=1e-3)


UNFIT = {
    "200 frames": lambda: dumped(walk()[:150]),
    "steps apart": lambda: dumped(walk(), every=FLUID.every * 2),
    "atoms are not": lambda: dumped(walk(atoms=31)),
    "temperatures are not": lambda: dumped(walk(heat=1.1)),
    "closer in time": lambda: dumped(walk().repeat(5, axis=0)[: FRAMES + 1]),
    "not unwrapped": lambda: wrapped(walk()),
    "vx, vy and vz": lambda: dumped(walk()[..., :3], "xu yu zu"),
    "not periodic": lambda: dumped(walk()).replace("pp pp pp", "pp pp ss"),
    "not finite": lambda: dumped(walk() * np.nan),
    "incomplete": lambda: dumped(walk())[:-30],
    "crushed": lambda: dumped(walk() / ([99] * 3 + [1] * 3)).replace(f"0 {SIDE}\n", "0 2\n"),
    "over 20000 frames": lambda: "ITEM: TIMESTEP\n" * 30_000,
}


@pytest.mark.parametrize("why", UNFIT)
def test_a_dump_of_something_else_is_refused(why):
    with pytest.raises(dump.Unfit, match=why):
        measure.run(UNFIT[why](), FLUID)


@given(st.data())
def test_a_damaged_dump_is_read_or_refused(data):
    words = dumped(walk(atoms=2)[:1]).replace("\n", " \n ").split(" ")
    junk = st.sampled_from(["", "0", "-3", "1e999", "nan", "xy", "ITEM:", "\n", "9" * 30, "x"])
    for index in data.draw(st.lists(st.integers(0, len(words) - 1), max_size=3)):
        words[index] = data.draw(junk)
    try:
        (text,) = dump.split(" ".join(words).replace(" \n ", "\n")).values()
        frame = dump.parse(text)
    except dump.Unfit:
        return
    assert (
        frame.positions.shape == (2, 3) and np.isfinite(frame.positions).all() and frame.volume >= 1
    )


@pytest.mark.parametrize(
    ("answer", "unit", "value"),
    [
        (" 5.3e-9\n", "m^2/s", 5.3e-9),
        ("5.3 \u00d7 10\u207b\u2075 cm\u00b2/s", "m^2/s", 5.3e-9),
        ("1.6e-5 1/K", "K^-1", 1.6e-5),
        ("1.6e-5 K^-1.", "K^-1", 1.6e-5),
        ("**395 \u00b1 10 K**", "K", 395),
        ("865 mJ/m^2", "J/m^2", 0.865),
        *(
            (one, "K", None)
            for one in ("390 or 400", "390 K, 400 K", "395 eV", "NaN", "", None, "1" * 500)
        ),
    ],
)
def test_an_answer_is_one_number(answer, unit, value):
    assert grader.number_in(answer, unit) == (value and pytest.approx(value))
