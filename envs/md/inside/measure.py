"""Work out from a dump what was simulated, and the value that it gives."""

from collections.abc import Sequence

import numpy as np

from ...common.inside import lammps_energy
from ...common.inside.lammps_dump import Array, Frame, Unfit, parse, split
from .problem import FRAMES, LAGS, Problem

KELVIN = 1.0364269e-4 / 8.617343e-5  # in 1 g/mol (Å/ps)², with LAMMPS's constants
J_PER_M2 = 16.021766  # in 1 eV/Å²
TEMPERATURE_TOLERANCE = 0.06  # relative, on each quarter of the run
_SAMPLE = slice(5, None, 10)  # the frames whose energies are computed anew
_MEMORY = 0.7  # the most that velocities may correlate between frames
_CROWDED = 4  # times the starting crystal's density


def last_frames(text: str, problem: Problem) -> dict[int, str]:
    """{step: text} of the frames that count, in order: a slab's one, or a run's but its first."""
    found, count = split(text), 1 if problem.kind == "surface" else FRAMES
    steps = [max(found) - problem.every * back for back in reversed(range(count))]
    if not set(steps) <= found.keys():
        raise Unfit(f"it does not end with {FRAMES} frames that are {problem.every} steps apart")
    return {step: found[step] for step in steps}


def run(text: str, problem: Problem) -> dict[str, float]:
    """The value, and the mean volume, energy and force per atom, of a production run.

    `whole` is the value with the frame at the run's start too, if the dump has that.
    """
    texts = last_frames(text, problem)
    frames = [parse(one) for one in texts.values()]
    first = [parse(one)] if (one := split(text).get(min(texts) - problem.every)) else []
    for frame in (*first, *frames):
        if sorted(frame.types) != [n for n, k in enumerate(problem.counts, 1) for _ in range(k)]:
            raise Unfit("its atoms are not the ones asked for, in number or type")
        if not all(frame.periodic):
            raise Unfit("its box is not periodic")
    temperatures = np.linspace(problem.start, problem.end, FRAMES + 1)
    _check_motion(frames, problem.mass, temperatures[1:])
    values = {
        name: _value(some, temperatures[-len(some) :], problem)
        for name, some in (("value", frames), ("whole", [*first, *frames]))
    }
    volume = np.mean([frame.volume for frame in frames]) / sum(problem.counts)
    energy, force, _ = _evaluate(frames[_SAMPLE], problem).mean(axis=0)
    return values | {"volume": float(volume), "energy": float(energy), "force": float(force)}


def _value(frames: Sequence[Frame], temperatures: Array, problem: Problem) -> float:
    if problem.kind == "diffusion":
        return _diffusion(frames, problem.every * problem.timestep)
    volumes = np.array([frame.volume for frame in frames])
    if problem.kind == "expansion":
        return float(np.polyfit(temperatures, np.log(volumes) / 3, 1)[0])
    third = len(frames) // 3
    hot, cold = (
        np.polyfit(temperatures[part], volumes[part], 1)
        for part in (slice(third), slice(-third, None))
    )
    return float((cold[1] - hot[1]) / (hot[0] - cold[0] or np.nan))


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
    (frame,) = map(parse, last_frames(text, problem).values())
    if not all(frame.periodic[:2]):
        raise Unfit("its box is not periodic in x and y")
    frame = lammps_energy.padded(frame)._replace(types=np.ones_like(frame.types))
    energy, _, largest = _evaluate([frame], problem)[0]
    if not largest <= problem.force_limit:
        raise Unfit("its last frame is not relaxed")
    excess = (energy - _cohesive(problem)) * len(frame.types)
    return {"value": float(excess / (2 * frame.cell[0, 0] * frame.cell[1, 1]) * J_PER_M2)}


def _cohesive(problem: Problem) -> float:
    """The relaxed crystal's energy per atom."""
    crystal = [f"lattice {problem.lattice} {problem.edge}", "region box block 0 3 0 3 0 3"]
    crystal += [f"create_box {len(problem.counts)} box", "create_atoms 1 box", *_model(problem)]
    crystal += ["fix cell all box/relax iso 0 vmax 0.001"]
    found = lammps_energy.compute_or_raise(crystal, "minimize 0 1e-8 1000 10000")
    return found["PotEng"] / sum(problem._replace(cells=3).counts)


def _model(problem: Problem) -> list[str]:
    return [f"mass * {problem.mass}", *problem.pair_lines()]


def _evaluate(frames: Sequence[Frame], problem: Problem) -> Array:
    """Each frame's energy per atom, rms force and largest force component."""
    densest = _CROWDED * sum(problem._replace(cells=1).counts) / problem.edge**3
    if any(len(frame.types) / frame.volume > densest for frame in frames):
        raise Unfit("its atoms are crushed together")
    atoms = len(frames[0].types)
    found = lammps_energy.evaluate(frames, _model(problem), len(problem.counts))
    return np.array([[x["PotEng"] / atoms, x["Fnorm"] / atoms**0.5, x["Fmax"]] for x in found])
