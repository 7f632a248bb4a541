"""The workflow tasks: the agent has a shell, ASE and the model, and no budget of calls."""

import functools
import math
import random
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from harness import Contract, Limits, Secret, Task

from .inside import workflows

if TYPE_CHECKING:
    from harness import Env

Rows = Sequence[Sequence[float]]

_MODEL = (
    "Use the SevenNet-0 model, which is installed with ASE and pymatgen: "
    "`sevenn.calculator.SevenNetCalculator('7net-0')` is its ASE calculator."
)
_RELAX = f"""\
Relax the positions and the cell of the crystal in POSCAR, and write the result to CONTCAR in the \
same format. No force may exceed {workflows.FORCE_LIMIT} eV/Å, and no stress component \
{workflows.STRESS_LIMIT} GPa."""
_RANK = f"""\
The .vasp files hold polymorphs of one compound. Relax the positions and the cell of each, keeping \
its symmetry, and rank them. Submit a JSON list of [file name, relaxed energy in eV/atom], the \
most stable first. Each energy must be within {workflows.ENERGY_TOLERANCE} eV/atom."""
_MODULUS = f"""\
Find the bulk modulus of the crystal in POSCAR: relax it, and fit the Birch-Murnaghan equation to \
its energies at seven evenly spaced volumes from 97% to 103% of the relaxed one. Submit the number \
alone, in GPa. It must be within {workflows.MODULUS_TOLERANCE:.0%}."""

_SCRIPT = """python 2>/dev/null <<'END' | tail -n 1
import glob, json
import numpy as np
from ase.eos import EquationOfState
from ase.filters import FrechetCellFilter
from ase.io import read
from ase.optimize import LBFGS
from ase.units import GPa
from sevenn.calculator import SevenNetCalculator

model = SevenNetCalculator("7net-0")

def relaxed(path):
    atoms = read(path, format="vasp")
    atoms.calc = model
    LBFGS(FrechetCellFilter(atoms), logfile=None).run(0.005, 300)
    return atoms
{}
END"""
_SOLVE_RELAX = 'relaxed("POSCAR").write("CONTCAR", format="vasp")'
_SOLVE_RANK = """
ends = {path: relaxed(path) for path in glob.glob("*.vasp")}
pairs = [[path, atoms.get_potential_energy() / len(atoms)] for path, atoms in ends.items()]
print(json.dumps(sorted(pairs, key=lambda pair: pair[1])))"""
_SOLVE_MODULUS = """
atoms = relaxed("POSCAR")
cell, volumes, energies = atoms.cell.copy(), [], []
for factor in np.linspace(0.97, 1.03, 7):
    atoms.set_cell(cell * factor ** (1 / 3), scale_atoms=True)
    volumes.append(atoms.get_volume())
    energies.append(atoms.get_potential_energy())
print(round(EquationOfState(volumes, energies, "birchmurnaghan").fit()[2] / GPa, 2))"""

_CUBE: Rows = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_FCC: Rows = ((0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0))
_HEXAGONAL: Rows = ((1, 0, 0), (-0.5, math.sqrt(3) / 2, 0), (0, 0, math.sqrt(8 / 3)))
_UP, _DOWN = (1 / 3, 2 / 3), (2 / 3, 1 / 3)
# {name: (the cell, its edge in bonds, the positions of each element)}
_PROTOTYPES: dict[str, tuple[Rows, float, Sequence[Rows]]] = {
    "rock salt": (_FCC, 2, [[(0, 0, 0)], [(0.5, 0.5, 0.5)]]),
    "zinc blende": (_FCC, 2.2, [[(0, 0, 0)], [(0.25, 0.25, 0.25)]]),
    "cesium chloride": (_CUBE, 1.22, [[(0, 0, 0)], [(0.5, 0.5, 0.5)]]),
    "nickel arsenide": (
        _HEXAGONAL,
        1.41,
        [[(0, 0, 0), (0, 0, 0.5)], [(*_UP, 0.25), (*_DOWN, 0.75)]],
    ),
    "tungsten carbide": (((1, 0, 0), _HEXAGONAL[1], (0, 0, 1)), 1.32, [[(0, 0, 0)], [(*_UP, 0.5)]]),
    "heusler": (_FCC, 2.31, [[(0.25,) * 3, (0.75,) * 3], [(0, 0, 0)], [(0.5, 0.5, 0.5)]]),
    "perovskite": (_CUBE, 2, [[(0, 0, 0)], [(0.5, 0.5, 0.5)], _FCC]),
}


def poscar(prototype: str, elements: str, bond: float, noise: float = 0.0) -> str:
    """`bond` is in Å. `noise` strains the cell and moves the atoms, the same way each time."""
    cell, edge, sites = _PROTOTYPES[prototype]
    chance = random.Random(elements)

    def lines(rows: Rows, scale: float) -> list[str]:
        moved = [[scale * (x + noise * (2 * chance.random() - 1)) for x in row] for row in rows]
        return [" ".join(f"{x:12.8f}" for x in row) for row in moved]

    counts = " ".join(str(len(group)) for group in sites)
    positions = lines([row for group in sites for row in group], 1)
    parts = [elements, "1.0", *lines(cell, edge * bond), elements, counts, "Direct", *positions]
    return "\n".join(parts) + "\n"


def _solve(script: str, env: "Env") -> None:
    output = env.step({"tool": "bash", "args": {"command": _SCRIPT.format(script)}})[0]
    env.step({"tool": "submit", "args": {"answer": output.strip()}})


def _task(name: str, prompt: str, files: dict[str, str], grader: Any, script: str) -> Task:
    writes = script == _SOLVE_RELAX
    return Task(
        id=f"crystals-{name}",
        prompt=f"{prompt}\n\n{_MODEL}",
        image="mlip",
        files={path: text.encode() for path, text in files.items()},
        limits=Limits(memory_mb=4096, command_seconds=600, grading_seconds=600),
        contract=Contract(files=["CONTCAR"] if writes else [], unchanged=list(files)),
        labels={"kind": "workflow"},
        secret=Secret(
            grader=grader,
            reference=files.get("POSCAR", files),
            solution=functools.partial(_solve, script),
            answers=() if writes else None,
        ),
    )


def tasks() -> Iterator[Task]:
    """Two tasks of each kind: relax a crystal, rank five, and find a bulk modulus."""
    for name, prototype, elements, bond in (
        ("relax_perovskite", "perovskite", "K Mg F", 2.08),
        ("relax_heusler", "heusler", "Ru Ti Ge", 2.55),
    ):
        files = {"POSCAR": poscar(prototype, elements, bond, 0.025)}
        yield _task(name, _RELAX, files, workflows.grade_relaxation, _SOLVE_RELAX)
    for name, elements, bond in (("rank_selenide", "Mg Se", 2.75), ("rank_nitride", "Nb N", 2.2)):
        order = sorted(list(_PROTOTYPES)[:5], key=lambda one: random.Random(one + name).random())
        files = {
            f"{x}.vasp": poscar(one, elements, bond) for x, one in zip("abcde", order, strict=True)
        }
        yield _task(name, _RANK, files, workflows.grade_ranking, _SOLVE_RANK)
    for name, prototype, elements, bond in (
        ("modulus_heusler", "heusler", "Rh Sc Ga", 2.6),
        ("modulus_antiperovskite", "perovskite", "Sn C Sc", 2.35),
    ):
        files = {"POSCAR": poscar(prototype, elements, bond)}
        yield _task(name, _MODULUS, files, workflows.grade_modulus, _SOLVE_MODULUS)
