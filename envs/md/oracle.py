"""The oracle writes a LAMMPS input, runs it and analyses the output, all in the agent's shell.

Its analysis shares no code with the grader's, so each checks the other.
"""

import random
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .inside.problem import DUMP, FRAMES, LAGS, Problem
from .problems import SETTLE

if TYPE_CHECKING:
    from harness import Env

COLUMNS = "id type xu yu zu vx vy vz"
# {facet: the crystal's directions along x, y and z}
AXES = {
    "100": ("1 0 0", "0 1 0", "0 0 1"),
    "110": ("0 0 1", "1 -1 0", "1 1 0"),
    "111": ("1 -1 0", "1 1 -2", "1 1 1"),
}
_ANALYSES = {
    "diffusion": f"""
rows = np.loadtxt(line for line in open("{DUMP}") if line.count(" ") == 7)
places = rows[:, 2:5].reshape({FRAMES + 1}, -1, 3)
lags = range({LAGS[0]}, {LAGS[1] + 1})
msd = [np.square(places[lag:] - places[:-lag]).sum(axis=2).mean() for lag in lags]
value = np.polyfit(time[list(lags)], msd, 1)[0] / 6 * 1e-8""",
    "expansion": """
value = np.polyfit(temperature, np.log(volume ** (1 / 3)), 1)[0]""",
    "glass": """
third = len(volume) // 3
liquid = np.polyfit(temperature[:third], volume[:third], 1)
glass = np.polyfit(temperature[-third:], volume[-third:], 1)
value = np.roots(liquid - glass)[0]""",
}


def _dynamics(problem: Problem, seed: int) -> str:
    def fix(style: str, start: float, end: float) -> str:
        barostat = f" iso 0 0 {1000 * problem.timestep:g}" if style == "npt" else ""
        return f"fix md all {style} temp {start} {end} {100 * problem.timestep:g}{barostat}"

    style, side = "nvt" if problem.kind == "diffusion" else "npt", f"0 {problem.cells}"
    lines = ["units metal", f"lattice {problem.lattice} {problem.edge}"]
    lines += [f"region box block {side} {side} {side}", f"create_box {len(problem.counts)} box"]
    lines += ["create_atoms 1 box", f"mass * {problem.mass}", *problem.pair_lines()]
    lines += [f"set type 1 type/subset 2 {count} {seed}" for count in problem.counts[1:]]
    lines += [f"neighbor {0.22 * problem.edge:.2f} bin", "neigh_modify delay 0 every 1 check yes"]
    lines += [f"timestep {problem.timestep}"]
    lines += [f"velocity all create {2 * (problem.melt or problem.start)} {seed} mom yes"]
    if problem.melt:
        lines += [fix("nvt", problem.melt, problem.melt), f"run {SETTLE}", "unfix md"]
    lines += [fix(style, problem.start, problem.start), f"run {SETTLE}", "reset_timestep 0"]
    lines += [fix(style, problem.start, problem.end)]
    lines += [f"dump out all custom {problem.every} {DUMP} {COLUMNS}", "dump_modify out sort id"]
    lines += [f"variable volume equal vol\nfix out all ave/time 1 1 {problem.every} v_volume &"]
    return "\n".join([*lines, "  file volumes.txt", f"run {FRAMES * problem.every}"])


def _slab(problem: Problem, seed: int) -> str:
    """The seed chooses the slab's size, and shakes its atoms."""
    chance = random.Random(seed)
    sizes = [chance.randint(2, 3), chance.randint(2, 3), chance.randint(6, 12)]
    squares = [sum(int(one) ** 2 for one in axis.split()) for axis in AXES[problem.facet]]
    axes = zip("xyz", AXES[problem.facet], strict=True)
    orient = " ".join(f"orient {name} {axis}" for name, axis in axes)
    pair = "\n".join([f"mass * {problem.mass}", *problem.pair_lines()])
    return f"""units metal
lattice {problem.lattice} {problem.edge}
region box block 0 3 0 3 0 3
create_box 1 box
create_atoms 1 box
{pair}
fix cell all box/relax iso 0 vmax 0.001
minimize 0 1e-8 1000 10000
variable a equal $(lx/3)
variable cohesive equal $(pe/atoms)
clear
units metal
boundary p p s
lattice {problem.lattice} $a {orient} origin 0.01 0.01 0.01 &
  spacing {" ".join(f"$(sqrt({one}))" for one in squares)}
region box block 0 {sizes[0]} 0 {sizes[1]} 0 $({sizes[2]}/sqrt({squares[2]}))
create_box 1 box
create_atoms 1 box
{pair}
displace_atoms all random 0.002 0.002 0.002 {seed} units box
minimize 0 1e-6 1000 10000
write_dump all custom {DUMP} id type x y z
print "value $((pe-atoms*v_cohesive)/(2*lx*ly)*16.021766:%.6g)"
"""


def command(problem: Problem, seed: int) -> str:
    """It prints `value NUMBER` last."""
    script = (_slab if problem.kind == "surface" else _dynamics)(problem, seed)
    text = f"cat >md.in <<'END'\n{script}\nEND\nlmp -in md.in -suffix opt -screen none &&\n"
    if problem.kind == "surface":
        return f"{text}grep '^value ' log.lammps"
    return f"""{text}python <<'END'
import numpy as np
step, volume = np.loadtxt("volumes.txt").T
time = step * {problem.timestep}
temperature = np.linspace({problem.start}, {problem.end}, len(step)){_ANALYSES[problem.kind]}
print(f"value {{value:.6g}}")
END"""


def solve(
    problem: Problem,
    env: "Env",
    seed: int = 4242,
    slips: Mapping[str, str] | None = None,
    guess: float | None = None,
) -> None:
    """`slips` makes a mistake of it: {text of the command: what stands there instead}.

    A `guess` is submitted in place of the result.
    """
    text = command(problem, seed)
    for right, wrong in (slips or {}).items():
        if right not in text:
            raise ValueError(f"The oracle's command has no {right!r} to replace.")
        text = text.replace(right, wrong)
    output = env.step({"tool": "bash", "args": {"command": text}})[0]
    answer = output.rpartition("value ")[2].strip() if guess is None else f"{guess:.6g}"
    env.step({"tool": "submit", "args": {"answer": answer}})


def remember(problem: Problem, value: float, env: "Env") -> None:
    """The right value, behind a run of no length."""
    lines = command(problem, 1).partition("&&")[0].splitlines()
    short = ["run 0" if line.startswith(("run ", "minimize ")) else line for line in lines]
    env.step({"tool": "bash", "args": {"command": "\n".join(short)}})
    env.step({"tool": "submit", "args": {"answer": f"{value:.4g}"}})
