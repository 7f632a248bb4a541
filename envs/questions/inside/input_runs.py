"""Verifiers that hand an input to the program itself, and check what the program made of it."""

from __future__ import annotations

import math
import os
import re
import shutil
from xml.etree import ElementTree

from ...common.inside import confined
from ...common.inside.errors import Unreadable
from ...common.inside.files import read_text
from . import structures
from .common import judged
from .vasp_files import element

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission

    from .common import Result

_SAME_CELL = {"ltol": 0.002, "stol": 0.005, "angle_tol": 0.2, "scale": False}
_HOTTEST = 3000  # K
# Later versions take any tilt. Force field sections are skipped, since no force field is known.
_READ_DATA = """
units {units}
atom_style {atom_style}
box tilt large
pair_style zero 2 nocoeff
read_data given.data
pair_coeff * *
run 0
write_data read.data nocoeff
"""

_BOHR = 0.529177210903  # Å
_MESH = re.compile(
    r"(?im)^([ \t]*K_POINTS[ \t{(]*automatic\b.*\n(?:[ \t]*(?:[#!].*)?\n)*)"
    r"[ \t]*((?:\d{1,4}[ \t,]+){5}\d{1,4})(?![\w.])"
)
_PLACES = re.compile(r"""(?i)\b(pseudo_dir|outdir|wfcdir|prefix)\s*=\s*('[^'\n]*'|"[^"\n]*")""")
_SAME_TEXT = (
    *("control_variables/calculation", "bands/occupations", "bands/smearing"),
    *("spin/lsda", "spin/noncolin", "spin/spinorbit"),
)
# Each is in the XML's units, hartrees or seconds.
_SOUND = {
    "electron_control/conv_thr": (0, 5e-5),
    "electron_control/max_nstep": (20, math.inf),
    "control_variables/max_seconds": (600, math.inf),
}


def lammps_data(
    submission: Submission,
    *,
    filename: str,
    target: str,
    target_name: str = "",
    repeat: tuple[int, int, int] = (1, 1, 1),
    types: list[str],
    charges: list[float] | None = None,
    atom_style: Literal["atomic", "charge", "full"] = "atomic",
    units: Literal["metal", "real"] = "metal",
) -> Result:
    """LAMMPS reads the data file as that crystal, with these elements and charges by type."""
    import numpy
    from ase.data import atomic_masses, atomic_numbers
    from ase.io.lammpsdata import read_lammps_data
    from pymatgen.core import Structure

    expected = structures.parse(target, target_name) * repeat
    with confined.scratch() as folder:
        (folder / "given.data").write_text(read_text(submission, filename, False), "utf-8")
        script = _READ_DATA.format(units=units, atom_style=atom_style)
        done = confined.run(["lmp", "-log", "none"], folder, stdin=script)
        if done.exit_code:
            return False, f"LAMMPS cannot read {filename}", done.output[-500:]
        header = (folder / "read.data").read_text()[:500]
        if f"\n{len(expected)} atoms\n{len(types)} atom types\n" not in header:
            return judged(False, "the number of atoms or of types", header, len(expected))
        numbers = {kind: atomic_numbers[symbol] for kind, symbol in enumerate(types, 1)}
        options = {"Z_of_type": numbers, "units": units, "atom_style": atom_style}
        atoms = read_lammps_data(folder / "read.data", **options)
    if len(set(atoms.arrays["id"])) < len(atoms):  # LAMMPS notices only once it maps them
        return False, "two atoms have the same id", None
    if not numpy.allclose(atoms.get_masses(), atomic_masses[atoms.numbers], atol=0.1):
        return judged(False, "a mass", sorted(set(atoms.get_masses())), types)
    wanted = numpy.array(charges or [0] * len(types))[atoms.arrays["type"] - 1]
    if not numpy.allclose(atoms.get_initial_charges(), wanted, atol=1e-4):
        return judged(False, "a charge", sorted(set(atoms.get_initial_charges())), charges)
    if not atoms.get_temperature() < _HOTTEST:
        return False, "the velocities would destroy the crystal", atoms.get_temperature()
    found = Structure(atoms.cell[:], atoms.numbers, atoms.get_scaled_positions())
    passed = structures.fits(found, expected, either_hand=False, **_SAME_CELL)
    return judged(passed, "the structure", found.lattice.parameters, expected.lattice.parameters)


def pw_input(
    submission: Submission, *, filename: str, target: str, pseudopotentials: dict[str, str]
) -> Result:
    """pw.x takes the input for the same calculation as `target`, and converges to its energy.

    Both are run on one coarse mesh, with the image's `pseudopotentials` under the names asked for.
    The energy shows any setting that changes the physics, whatever it is called.
    """
    given = read_text(submission, filename, False)
    if not (mesh := _mesh(target)):
        raise RuntimeError("pw_input needs a target with an automatic mesh")
    if _mesh(given) != mesh:
        return judged(False, "the mesh", _mesh(given), mesh)
    try:
        expected = _run_pw(target, pseudopotentials)
    except Unreadable as problem:
        raise RuntimeError(f"the target of pw_input does not run: {problem}") from None
    found = _run_pw(given, pseudopotentials)
    for path in _SAME_TEXT:
        ours, theirs = (one.findtext(f"input/{path}") for one in (found, expected))
        if ours != theirs:
            return judged(False, os.path.basename(path), ours, theirs)
    for name, value in _basis(expected).items():
        if not math.isclose(_basis(found)[name], value, rel_tol=0.005):
            return judged(False, name, _basis(found)[name], value)
    for path, (low, high) in _SOUND.items():
        if not low <= (value := _number(found, f"input/{path}")) <= high:
            return False, f"{os.path.basename(path)} would end the run too soon", value
    bands, electrons = (_number(found, f"output/band_structure/{x}") for x in ("nbnd", "nelec"))
    if _basis(found)["degauss"] and bands < electrons / 2 + 1:  # a coarse mesh may not show it
        return False, "nbnd leaves no empty band to smear into", bands
    if not _same_crystal(found, expected):
        return False, "the cell, its atoms or their pseudopotentials are wrong", None
    energy, wanted = (_number(one, "output/total_energy/etot") for one in (found, expected))
    error = _number(found, "output/convergence_info/scf_conv/scf_error")
    slack = 2.5e-4 * len(expected.findall("input//atom"))
    passed = error <= _SOUND["electron_control/conv_thr"][1] and abs(energy - wanted) <= slack
    return judged(passed, "the energy that it gives", energy, wanted)


def _mesh(text: str) -> list[int] | None:
    found = _MESH.search(text)
    return [int(word) for word in re.findall(r"\d+", found[2])] if found else None


def _run_pw(text: str, pseudopotentials: dict[str, str]) -> ElementTree.Element:
    """pw.x's own record of the run. Its printed output could hold lines from the input's title."""
    text = _MESH.sub(r"\g<1>2 2 2 1 1 1", text, count=1)
    text = _PLACES.sub(r"\1='run'", text)
    text = re.sub(r"""(?i)\bdisk_io\s*=\s*['"](none|nowf|minimal)['"]""", "disk_io='low'", text)
    # These come first, so that a functional which the input names still wins.
    text = re.sub(
        r"(?im)^\s*&control\b", r"\g<0> pseudo_dir='run', outdir='run', prefix='run' ", text
    )
    text = re.sub(r"(?im)^\s*&system\b", r"\g<0> input_dft='PBE' ", text)
    with confined.scratch() as folder:
        (folder / "run").mkdir()
        for name, source in pseudopotentials.items():
            shutil.copy(os.path.join(os.environ["ESPRESSO_PSEUDO"], source), folder / "run" / name)
        (folder / "pw.in").write_text(text + "\n", "utf-8")
        done = confined.run(["pw.x", "-in", "pw.in"], folder)
        if done.exit_code or not (folder / "run/run.xml").is_file():
            message = re.search(r"Error in routine.*\n.*", done.output)
            why = " ".join(message[0].split())[:200] if message else "it does not converge"
            raise Unreadable(f"pw.x does not finish: {why}")
        try:
            return ElementTree.parse(folder / "run/run.xml").getroot()
        except ElementTree.ParseError:
            raise Unreadable("pw.x leaves no readable record of the run") from None


def _number(record: ElementTree.Element, path: str) -> float:
    return float(record.findtext(path) or "nan")


def _basis(record: ElementTree.Element) -> dict[str, float]:
    smearing = record.find("input/bands/smearing")
    found = {name: _number(record, f"input/basis/{name}") for name in ("ecutwfc", "ecutrho")}
    return found | {"degauss": 0 if smearing is None else float(smearing.get("degauss", "nan"))}


def _same_crystal(found: ElementTree.Element, expected: ElementTree.Element) -> bool:
    """The cell's vectors must keep their order, since the mesh follows them."""
    import numpy

    (ours, setting), (theirs, wanted) = _crystal(found), _crystal(expected)
    return bool(
        setting == wanted
        and numpy.allclose(ours.lattice.parameters, theirs.lattice.parameters, rtol=1e-3)
        and structures.fits(ours, theirs, either_hand=False, **_SAME_CELL)
    )


def _crystal(record: ElementTree.Element) -> tuple[Any, Any]:
    """The structure, and apart from it ibrav and each element's pseudopotential."""
    from pymatgen.core import Structure

    def vectors(path: str) -> list[list[float]]:
        rows = record.findall(f"input/atomic_structure/{path}")
        return [[float(x) * _BOHR for x in (row.text or "").split()] for row in rows]

    species = [element(atom.get("name", "")) for atom in record.findall("input//atom")]
    files = {
        (element(one.get("name", "")), one.findtext("pseudo_file"))
        for one in record.findall("input/atomic_species/species")
    }
    ibrav = [one.get("bravais_index") for one in record.findall("input/atomic_structure")]
    structure = Structure(vectors("cell/*"), species, vectors("*/atom"), coords_are_cartesian=True)
    return structure, (ibrav, files)
