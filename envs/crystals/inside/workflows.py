"""The graders of the workflow tasks. Each works out the answer itself, from its own inputs."""

from typing import Any

from harness import Submission, Verdict

from ...common.inside import numbers, texts
from ...common.inside.errors import Unclear

ENERGY_TOLERANCE = 0.005  # eV per atom
MODULUS_TOLERANCE = 0.03  # relative
FORCE_LIMIT, STRESS_LIMIT = 0.03, 0.15  # eV/Å and GPa
GPA = 160.21766  # in 1 eV/Å³


def _relaxed(text: str) -> Any:
    from harness.genbench.inside import batching

    from . import judging

    return batching.relax(judging.atoms_of(judging.read(text)), judging.evaluate, 0.005, 200)


def grade_relaxation(submission: Submission, poscar: str) -> Verdict:
    """CONTCAR must be the minimum to which the input relaxes."""
    try:
        text = submission.read("CONTCAR").decode(errors="replace")
    except OSError:
        return Verdict("relaxed", False, "CONTCAR is missing, or is not a plain file")
    from . import judging

    try:
        structure = judging.read(text)
        if judging.counts_of(structure) != judging.counts_of(judging.read(poscar)):
            raise ValueError("its atoms are not those of the input")
        if min(structure.lattice.d_hkl(one) for one in ((1, 0, 0), (0, 1, 0), (0, 0, 1))) < 0.5:
            raise ValueError("its cell is nearly flat")
        found = judging.evaluate(judging.atoms_of(structure))
    except ValueError as error:
        return Verdict("relaxed", False, f"CONTCAR is refused: {error}")
    force, stress = judging.largest_force(found), float(abs(found.stress).max() * GPA)
    evidence = {"largest_force": force, "largest_stress": stress}
    if force > FORCE_LIMIT or stress > STRESS_LIMIT:
        return Verdict("relaxed", False, "forces or stresses remain", evidence)
    evidence["energy_gap"] = gap = (found.energy - _relaxed(poscar).last.energy) / len(structure)
    same = abs(gap) <= ENERGY_TOLERANCE
    return Verdict("relaxed", same, f"it is {'' if same else 'not '}the input's minimum", evidence)


def grade_ranking(submission: Submission, poscars: dict[str, str]) -> Verdict:
    """The answer must give each file once with its relaxed energy per atom, lowest first."""
    try:
        given = texts.ranking_in(submission.answer, "eV/atom")
    except Unclear as error:
        return Verdict("ranking", False, str(error))
    if sorted(name for name, _ in given) != sorted(poscars):
        return Verdict("ranking", False, "it must name each file once")
    ends = {name: _relaxed(text) for name, text in poscars.items()}
    energies = {name: end.last.energy / len(end.atoms) for name, end in ends.items()}
    if not all(abs(energy - energies[name]) <= ENERGY_TOLERANCE for name, energy in given):
        return Verdict("ranking", False, "an energy is wrong", energies)
    ordered = given == sorted(given, key=lambda pair: pair[1])
    return Verdict("ranking", ordered, f"the order is {'right' if ordered else 'wrong'}", energies)


def grade_modulus(submission: Submission, poscar: str) -> Verdict:
    """The answer must be the relaxed crystal's bulk modulus, by a Birch-Murnaghan fit."""
    try:
        number = numbers.number_in(submission.answer, "GPa", about="bulk modulus")
    except Unclear as error:
        return Verdict("bulk modulus", False, f"the answer is not one number, in GPa: {error}")
    import numpy as np
    from ase.eos import EquationOfState

    from . import judging

    atoms, volumes, energies = _relaxed(poscar).atoms, [], []
    for factor in np.linspace(0.97, 1.03, 7):
        scaled = atoms.copy()
        scaled.set_cell(atoms.cell * factor ** (1 / 3), scale_atoms=True)
        volumes.append(scaled.get_volume())
        energies.append(judging.evaluate(scaled).energy)
    modulus = float(EquationOfState(volumes, energies, "birchmurnaghan").fit()[2] * GPA)
    close = abs(number / modulus - 1) <= MODULUS_TOLERANCE
    return Verdict("bulk modulus", close, f"it is {'right' if close else 'wrong'}", modulus)
