"""Work out from a dump what was simulated, and the value that it gives."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .dump import Array, Frame, Unfit, parse, split
from .problem import FRAMES, LAGS, Problem

KELVIN = 1.0364269e-4 / 8.617343e-5  # in 1 g/mol (Å/ps)², with LAMMPS's constants
J_PER_M2 = 16.021766  # in 1 eV/Å²
TEMPERATURE_TOLERANCE = 0.06  # relative, on each quarter of the run
_SAMPLE = slice(5, None, 10)  # the frames whose energies are computed anew
_MEMORY = 0.7  # the most that velocities may correlate between frames
_CROWDED = 4  # times the starting crystal's density


def run(text: str, problem: Problem) -> dict[str, float]:
    """The value, and the mean volume, energy and force per atom, of a production run."""
    found = split(text)
    steps = [max(found) - problem.every * back for back in reversed(range(FRAMES))]
    if not set(steps) <= found.keys():
        raise Unfit(f"it does not end with {FRAMES} frames that are {problem.every} steps apart")
    frames = [parse(found[step]) for step in steps]
    for frame in frames:
        if sorted(frame.types) != [n for n, k in enumerate(problem.counts, 1) for _ in range(k)]:
            raise Unfit("its atoms are not the ones asked for, in number or type")
        if not all(frame.periodic):
            raise Unfit("its box is not periodic")
    temperatures = np.linspace(problem.start, problem.end, FRAMES + 1)[1:]
    _check_motion(frames, problem.mass, temperatures)
    volumes = np.array([frame.volume for frame in frames]) / sum(problem.counts)
    if problem.kind == "diffusion":
        value = _diffusion(frames, problem.every * problem.timestep)
    elif problem.kind == "expansion":
        value = np.polyfit(temperatures, np.log(volumes) / 3, 1)[0]
    else:
        hot, cold = (
            np.polyfit(temperatures[third], volumes[third], 1)
            for third in (slice(FRAMES // 3), slice(-(FRAMES // 3), None))
        )
        value = (cold[1] - hot[1]) / (hot[0] - cold[0] or np.nan)
    energy, force, _ = _evaluate(frames[_SAMPLE], problem).mean(axis=0)
    results = {"value": value, "volume": volumes.mean(), "energy": energy, "force": force}
    return {name: float(one) for name, one in results.items()}


def _check_motion(frames: Sequence[Frame], mass: float, temperatures: Array) -> None:
    if any(frame.velocities is None for frame in frames):
        raise Unfit("it lacks the columns vx, vy and vz")
    velocities = np.array([frame.velocities for frame in frames])
    squares = (velocities**2).mean(axis=(1, 2))
    ratios = (mass * squares * KELVIN / temperatures).reshape(4, -1).mean(axis=1)
    if np.abs(ratios - 1).max() > TEMPERATURE_TOLERANCE:
        raise Unfit("its temperatures are not the ones asked for")
    # A few steps, renumbered or repeated, would otherwise do for a long run.
    if (velocities[1:] * velocities[:-1]).mean() > _MEMORY * squares.mean():
        raise Unfit("its frames are closer in time than their steps say")


def _diffusion(frames: Sequence[Frame], interval: float) -> float:
    places = np.array([frame.positions - frame.positions.mean(axis=0) for frame in frames])
    if np.abs(np.diff(places, axis=0)).max() > frames[0].cell.diagonal().min() / 2:
        raise Unfit("its positions are not unwrapped")
    lags = np.arange(LAGS[0], LAGS[1] + 1)
    squares = [((places[lag:] - places[:-lag]) ** 2).mean() for lag in lags]  # along one axis
    return float(np.polyfit(lags * interval, squares, 1)[0] / 2 * 1e-8)


def slab(text: str, problem: Problem) -> dict[str, float]:
    """The surface energy of the last frame."""
    found = split(text)
    frame = parse(found[max(found)])
    if not all(frame.periodic[:2]):
        raise Unfit("its box is not periodic in x and y")
    if not frame.periodic[2]:
        frame = frame._replace(cell=np.vstack([frame.cell[:2], [0, 0, frame.cell[2, 2] + 30]]))
    frame = frame._replace(types=np.ones_like(frame.types))
    energy, _, largest = _evaluate([frame], problem)[0]
    if not largest <= problem.force_limit:
        raise Unfit("its last frame is not relaxed")
    excess = (energy - _cohesive(problem)) * len(frame.types)
    return {"value": float(excess / (2 * frame.cell[0, 0] * frame.cell[1, 1]) * J_PER_M2)}


def _cohesive(problem: Problem) -> float:
    """The relaxed crystal's energy per atom."""
    crystal = [f"lattice {problem.lattice} {problem.edge}", "region box block 0 3 0 3 0 3"]
    crystal += [f"create_box {len(problem.counts)} box", "create_atoms 1 box"]
    relax = ["fix cell all box/relax iso 0 vmax 0.001", "minimize 0 1e-8 1000 10000"]
    rows, output = _lammps([_job(problem, crystal, relax)], {})
    if not len(rows):
        raise RuntimeError(f"lmp does not run: {output[-500:]}")
    return float(rows[0, 0])


def _evaluate(frames: Sequence[Frame], problem: Problem) -> Array:
    files = {f"{number}.data": _data_file(frame, problem) for number, frame in enumerate(frames)}
    rows, _ = _lammps([_job(problem, [f"read_data {name}"], ["run 0"]) for name in files], files)
    if len(rows) != len(frames):
        _cohesive(problem)  # if this fails too, the dump is not to blame
        raise Unfit("LAMMPS cannot compute its energies")
    return rows


def _job(problem: Problem, build: list[str], act: list[str]) -> str:
    lines = ["clear", "units metal", "box tilt large", *build, f"mass * {problem.mass}"]
    lines += [*problem.pair_lines(), "thermo_style custom pe fnorm fmax", *act]
    return "\n".join([*lines, 'print "= $(pe/atoms) $(fnorm/sqrt(atoms)) $(fmax)"', ""])


def _lammps(jobs: list[str], files: dict[str, str]) -> tuple[Array, str]:
    """The output, after each job's energy per atom, rms force and largest force component."""
    # In a folder of its own, which is also where Open MPI looks for settings and keeps its files.
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        output = subprocess.run(
            ["lmp", "-log", "none", "-nocite"],
            input="".join(jobs),
            capture_output=True,
            text=True,
            cwd=folder,
            env=os.environ | {"HOME": folder, "TMPDIR": folder},
        )
    rows = [line.split()[1:] for line in output.stdout.splitlines() if line.startswith("= ")]
    return np.array(rows, dtype=float), output.stdout + output.stderr


def _data_file(frame: Frame, problem: Problem) -> str:
    crystal = problem._replace(cells=1)
    if len(frame.types) / frame.volume > _CROWDED * sum(crystal.counts) / problem.edge**3:
        raise Unfit("its atoms are crushed together")
    places = (frame.positions @ np.linalg.inv(frame.cell) % 1) @ frame.cell
    (x, _, _), (xy, y, _), (xz, yz, z) = frame.cell.tolist()
    lines = ["", f"{len(places)} atoms", f"{len(problem.counts)} atom types"]
    lines += [f"0 {x} xlo xhi", f"0 {y} ylo yhi", f"0 {z} zlo zhi", f"{xy} {xz} {yz} xy xz yz"]
    lines += ["", "Atoms", ""]
    for number, (kind, place) in enumerate(zip(frame.types, places.tolist(), strict=True), 1):
        lines.append(f"{number} {int(kind)} {place[0]} {place[1]} {place[2]}")
    return "\n".join([*lines, ""])
