"""Write pw.x's input, run it, and read its forces and stress. It holds nothing hidden."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Structure = Mapping[str, Any]  # an entry of structures.json

PSEUDOPOTENTIALS = {
    "B": "B.pz-vbc.UPF",
    "Mg": "Mg.pz-n-vbc.UPF",
    "Al": "Al.pz-vbc.UPF",
    "Si": "Si.pz-vbc.UPF",
    "As": "As.pz-bhs.UPF",
}
VALENCE = {"B": 3, "Mg": 2, "Al": 3, "Si": 4, "As": 5}
SMEARING = 0.025  # Ry
_FORCE = re.compile(r"^ +atom +\d+ type +\d+ +force = +(\S+) +(\S+) +(\S+)$", re.MULTILINE)


class Label(NamedTuple):
    """As pw.x prints them: forces in Ry/bohr, and stress in kbar, positive if compressed."""

    forces: Array
    stress: Array


def mesh(cell: Any, spacing: float) -> list[int]:
    """The divisions that put k-points about `spacing` apart, in 1/Å with the factor 2π."""
    lengths = 2 * np.pi * np.linalg.norm(np.linalg.inv(cell), axis=0)
    return [max(1, round(length / spacing)) for length in lengths]


def automatic(divisions: Sequence[int]) -> str:
    """The card for a mesh that is shifted by half a step."""
    return "K_POINTS automatic\n{} {} {} 1 1 1".format(*divisions)


def text(
    structure: Structure,
    points: str,
    system: Mapping[str, Any],
    electrons: Mapping[str, Any],
    **control: Any,
) -> str:
    """An SCF run with the card `points`, and these additions to the namelists."""
    symbols = structure["symbols"]
    species = list(dict.fromkeys(symbols))
    fixed = {"ibrav": 0, "nat": len(symbols), "ntyp": len(species), "occupations": "smearing"}
    namelists = {
        "control": {"tprnfor": True, "tstress": True, "disk_io": "none", **control},
        "system": {**fixed, **system},
        "electrons": electrons,
    }
    lines = []
    for name, values in namelists.items():
        lines += [f"&{name}", *(f"  {key} = {_fortran(v)}" for key, v in values.items()), "/"]
    lines += ["ATOMIC_SPECIES", *(f"{one} 0 {PSEUDOPOTENTIALS[one]}" for one in species)]
    lines += ["CELL_PARAMETERS angstrom", *("{} {} {}".format(*row) for row in structure["cell"])]
    atoms = zip(symbols, structure["positions"], strict=True)
    lines += ["ATOMIC_POSITIONS angstrom", *("{} {} {} {}".format(s, *at) for s, at in atoms)]
    return "\n".join([*lines, points, ""])


def _fortran(value: Any) -> str:
    if isinstance(value, bool):
        return ".true." if value else ".false."
    return f"'{value}'" if isinstance(value, str) else f"{value:g}"


def run(given: str, folder: str) -> Label | None:
    """The result of this input, or None if pw.x gave none. `folder` takes its scratch files."""
    return parsed(printed(given, folder))


def printed(given: str, folder: str) -> str:
    """All that pw.x prints for this input."""
    # Open MPI loads what a file under HOME names, and the agent may have written one.
    env = os.environ | {"HOME": folder, "TMPDIR": folder, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        ["/usr/bin/pw.x"], input=given, cwd=folder, env=env, capture_output=True, text=True
    )
    return done.stdout


def gave_up(output: str) -> bool:
    """Whether pw.x itself says that it cannot do this input. One that is killed says nothing."""
    return "convergence NOT achieved" in output or "Error in routine" in output


def parsed(output: str) -> Label | None:
    """The last forces and stress in pw.x's output, or None if it lacks either."""
    _, found, last = output.rpartition("Forces acting on atoms")
    total = last.partition("Total force")[0].partition("contrib")[0]  # verbose runs list terms too
    rows = last.partition("(kbar)")[2].split("\n", 4)[1:4]
    try:
        # The columns in Ry/bohr³ have more digits than those in kbar.
        stress = np.array([row.split()[:3] for row in rows], float).reshape(3, 3) * 147105.08
        forces = np.array(_FORCE.findall(total), float)
    except ValueError:
        return None
    return Label(forces, stress) if found and len(forces) else None


def bands(structure: Structure, empty: int) -> int:
    """The bands that the valence electrons fill, and `empty` more."""
    return (sum(VALENCE[one] for one in structure["symbols"]) + 1) // 2 + empty


def reference(structure: Structure, cutoff: float, spacing: float, threshold: float = 1e-7) -> str:
    """The data set's kind of calculation, with this cutoff in Ry and spacing of k-points."""
    system = {
        "ecutwfc": cutoff,
        "ecutrho": 2.25 * cutoff,  # enough for norm-conserving potentials, at half the cost of 4
        "nbnd": bands(structure, 3),
        "smearing": "gaussian",
        "degauss": SMEARING,
    }
    points = automatic(mesh(structure["cell"], spacing))
    return text(structure, points, system, {"conv_thr": threshold, "electron_maxstep": 30})
